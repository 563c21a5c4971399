"""What the queue, the lists of changes, events and nights, the doctor's page and the search are filled with."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, timedelta
from functools import partial

from afterword.desk import wording
from afterword.desk.decisions import open_to
from afterword.desk.visits import FEW, Values, Visit, position_of
from afterword.hooks.findings import hook_failures
from afterword.ledger import times
from afterword.ledger.errors import InvalidInput, NotFound
from afterword.ledger.kinds.catalogue import INTERPRETATIONS
from afterword.ledger.kinds.fields import Model
from afterword.operations.diagnosis import Finding
from afterword.operations.listing import Listing
from afterword.projections.changes import Standing, belief, changes_of, is_blank, moves_between
from afterword.projections.records import records_of
from afterword.projections.search import holding
from afterword.projections.view import AsOf, Since, View
from afterword.retrieval.recall import now_in
from afterword.workers.night.bookkeeping import reports_of, runs
from afterword.workers.night.report import Change, in_full
from afterword.workers.review.queue import Waiting, described, waiting_in

# Bad news comes first, so that it is never the part of a list that is cut.
_WEIGHTIEST = (
    *("disputed", "withdrawn", "limited", "supported", "suggested", "rule", "erased", "nomination"),
    *("inconclusive", "superseded", "provisional", "recorded", "dormant"),
)
ROUTINE = ("capsule", "decay", "extraction", "usage")
_WEIGHTS = {what: place for place, what in enumerate((*_WEIGHTIEST, "any other", *ROUTINE))}
_WEEK = timedelta(days=7)
_DAYS = 7  # of nights, to a page


def weight(what: str) -> int:
    return _WEIGHTS.get(what, len(_WEIGHTIEST))


def became(move: Standing) -> str:
    """Its status, unless being a rule or dormant says more."""
    if move.stored and move.status in ("provisional", "recorded", "inconclusive"):
        status, dormant, pinned = belief(move)
        return "rule" if pinned else "dormant" if dormant else status
    return move.status


def weightiest(moves: Sequence[Standing]) -> list[tuple[Standing, str]]:
    """The beliefs among them, each with what it became."""
    beliefs = [(one, became(one)) for one in moves if not is_blank(one)]
    return sorted(beliefs, key=lambda one: (one[0].kind in ROUTINE, weight(one[1]), -one[0].since))


def view_before(visit: Visit, span: timedelta, end: AsOf | None = None) -> View:
    """The span ends at `end`, or at the moment that the visit is as of if that is earlier."""
    view = visit.view
    ends = [now_in(view, visit.as_of), *([] if end is None else [now_in(view.at(end), end)])]
    return view.at(min(view.at(min(ends) - span).position, view.position))


class _Span(Model):
    start: Since | None = None
    end: AsOf | None = None


def changes(visit: Visit) -> Values:
    view, given = visit.view, visit.given
    span = _Span(**visit.only("start", "end"))
    later = view if span.end is None else view.at(min(view.at(span.end).position, view.position))
    earlier = view_before(visit, _WEEK, span.end) if span.start is None else later.at(span.start)
    if earlier.position > later.position:
        raise InvalidInput("start: it is after the end")
    moves = moves_between(earlier, later)
    beliefs = weightiest(moves)
    chosen = [one for one, what in beliefs if given.get("became") in (None, what)]
    if given.get("became") == "blank":
        chosen = list(filter(is_blank, moves))
    return {
        "became": Counter(what for _, what in beliefs),
        "blanked": len(moves) - len(beliefs),
        "changed": visit.slice("changes", chosen, partial(changes_of, earlier, later)),
    }


def waiting(visit: Visit) -> list[Waiting]:
    """The gravest first, and among equals the one that has waited longest."""
    _, found = waiting_in(visit.scope, times.from_micros(times.now()), visit.when)
    return sorted(found, key=lambda one: min(wording.rank(concern.ground) for concern in one[1]))


def queued(visit: Visit, some: Sequence[Waiting]) -> list[Values]:
    return [{"record": one, "decisions": open_to(one, queued=True)} for one in described(visit.view, list(some))]


def queue(visit: Visit) -> Values:
    every = [(one, dict.fromkeys(concern.ground for concern in one[1])) for one in waiting(visit)]
    chosen = [one for one, grounds in every if visit.given.get("ground") in (None, *grounds)]
    return {
        "total": len(every),
        "oldest": min((concern.at for one, _ in every for concern in one[1]), default=None),
        "grounds": Counter(sorted((ground for _, grounds in every for ground in grounds), key=wording.rank)),
        "waiting": visit.slice("queue", chosen, partial(queued, visit), size=2 * FEW),
    }


def timeline(visit: Visit) -> Values:
    filters = visit.only("text", "kind", "status", "actor", "session", "person", "since", "until")
    every: Sequence[int] = range(visit.view.position, 0, -1)
    if filters:
        every = Listing(**filters, newest_first=True).positions(visit.view)
    return {"events": visit.slice("events", every, visit.records), "is_filtered": bool(filters)}


def search(visit: Visit) -> Values:
    asked = Listing(text=visit.given.get("q")).text or ""
    values: Values = {"asked": asked, "record": None, "receipt": None}
    with suppress(NotFound):
        values["record"] = visit.memory.get(asked, as_of=visit.when) if asked else None
    with suppress(NotFound, InvalidInput):
        receipt = visit.memory.receipt(asked)
        values["receipt"] = None if visit.until and receipt.recorded_at > visit.until else receipt
    found = holding(visit.view, asked)[::-1] if asked else []
    beliefs = {n for kind in INTERPRETATIONS if found for n in visit.view.positions(kinds=[kind])}
    return values | {
        "beliefs": visit.slice("beliefs", [n for n in found if n in beliefs], visit.records, size=2 * FEW),
        "events": visit.slice("events", [n for n in found if n not in beliefs], visit.records, size=2 * FEW),
    }


def nights(visit: Visit) -> Values:
    """A day's runs are told together, since the end of each coding session starts one."""
    by_day: dict[date, list[int]] = defaultdict(list)
    for number, at in runs(visit.view, until=visit.until).items():
        by_day[at.date()].append(number)
    asked = times.parse_time(visit.given["day"]).date() if "day" in visit.given else None

    def read(day: date) -> Values:
        reports = [one for one in reports_of(visit.view, by_day[day], 0) if one.position <= visit.view.position]
        jobs = [job for report in reports for job in report.jobs]
        made: list[Change] = [change for job in jobs for change in job.changes if change.action != "usage"]
        made.sort(key=lambda one: weight(one.action))
        notes = [line for job in jobs for line in (*job.notes, *(f"Put off: {one}" for one in job.postponed))]
        return {
            "day": day,
            "runs": len(reports),
            "actions": Counter(change.action for change in made),
            "failures": list(dict.fromkeys(f"The {job.job} job failed: {job.error}" for job in jobs if job.error)),
            "notes": visit.slice("notes", list(dict.fromkeys(notes)), size=FEW),
            "changes": visit.slice("changes", made, partial(in_full, visit.view), size=5 * FEW if asked else 5),
        }

    days = [day for day in by_day if asked in (None, day)]
    return {"days": visit.slice("days", days, lambda some: list(map(read, some)), size=_DAYS), "asked": asked}


def local_findings(visit: Visit) -> list[Finding]:
    """The hooks of this machine's user are no business of a server's visitors."""
    return list(hook_failures()) if visit.request.state.is_guest else []


def doctor(visit: Visit) -> Values:
    diagnosis = visit.memory.doctor().plus(*local_findings(visit))
    now = visit.scope.view()
    findings = sorted(diagnosis.findings, key=lambda one: ("warning", "note", "ok").index(one.level))

    def with_records(some: Sequence[Finding]) -> list[Values]:
        return [
            {"finding": one, "records": records_of(now, now.entries(map(position_of, one.records)).values())}
            for one in some
        ]

    warnings = [one for one in findings if one.level == "warning"]
    return {"warnings": warnings, "findings": visit.slice("findings", findings, with_records)}
