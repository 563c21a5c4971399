"""What it knows: the tables of rules, lessons, facts and the profile, and the trials."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple, TypeVar

from afterword.desk import wording
from afterword.desk.pages import ROUTINE, became, weight
from afterword.desk.visits import FEW, Values, Visit, position_of
from afterword.ledger.errors import InvalidInput
from afterword.ledger.kinds.catalogue import INTERPRETATIONS
from afterword.ledger.speakers import is_person
from afterword.operations.doctor import RECENT_RECALLS
from afterword.operations.listing import Listing
from afterword.operations.rules import Rule
from afterword.projections.changes import Standing, standings
from afterword.projections.lineage import OUT_OF_USE
from afterword.projections.search import holding
from afterword.projections.state import latest_wording
from afterword.projections.trials import TRIED, first_started
from afterword.retrieval.receipts import outlines
from afterword.retrieval.results import Statement
from afterword.workers.review.trial_report import LessonTrial, TrialReport
from afterword.workers.review.trials import report as report_on

_T = TypeVar("_T")

FACTS = tuple(kind for kind in INTERPRETATIONS if kind not in TRIED)


class Effect(NamedTuple):
    """What was measured, as a share: by a trial, or else by the tests that the last review weighed."""

    size: float
    trial: LessonTrial | None = None


def _sorted(visit: Visit, rows: Iterable[_T], keys: Mapping[str, Callable[[_T], Any]]) -> list[_T]:
    """The largest first, or with a minus sign the smallest. The first of the keys is the default."""
    asked = visit.given.get("sort", next(iter(keys)))
    if (name := asked.removeprefix("-")) not in keys:
        raise InvalidInput(f"sort: expected one of {', '.join(keys)}")
    return sorted(rows, key=keys[name], reverse=name == asked)


def _holds(visit: Visit, *texts: str) -> bool:
    said = " ".join(texts).casefold()
    return all(word in said for word in visit.given.get("text", "").casefold().split())


def _showings(visit: Visit) -> Callable[[int, int], int]:
    """From a position and its tally's count, which leaves out today, and prompts that ask for no citations."""
    recalls = outlines(visit.scope, RECENT_RECALLS)
    if recalls and visit.until:
        last = visit.memory.receipts(until=visit.until, newest_first=True, limit=1)
        recalls = [one for one in recalls if last and one.id <= last[0].id]
    lately = Counter(chain.from_iterable(one.held for one in recalls))
    return lambda position, counted: max(counted, lately[position])


def rules(visit: Visit) -> Values:
    every, shown = visit.memory.rules(as_of=visit.when), _showings(visit)
    found = [one for one in every if _holds(visit, one.text, one.said_by)]
    keys: dict[str, Callable[[Rule], Any]] = {
        "attention": lambda one: (one.status == "disputed", one.broken, one.position),
        "newest": lambda one: one.position,
        "shown": lambda one: shown(one.position, one.tally.shown),
        "restated": lambda one: one.restated,
        "broken": lambda one: one.broken,
    }
    chosen = [one for one in found if visit.given.get("status") in (None, one.status)]
    suggested = visit.view.select(kinds=list(INTERPRETATIONS), statuses=["suggested"])
    return {
        "every": [one for one in every if not wording.is_past(one, visit.until)],
        "shown": shown,
        "suggested": sum(one.event.pinned for one in suggested),
        "rules": visit.slice("rules", _sorted(visit, chosen, keys)),
    }


def in_use(visit: Visit, kinds: Sequence[str]) -> list[Standing]:
    rules = {one.position for one in visit.view.rules()}
    return [
        one for one in standings(visit.view, kinds) if one.status not in OUT_OF_USE and one.position not in rules
    ]


def lessons(visit: Visit) -> Values:
    return _beliefs(visit, TRIED, lessons_tried(visit))


def facts(visit: Visit) -> Values:
    return _beliefs(visit, FACTS, {})


def _beliefs(visit: Visit, kinds: Sequence[str], tried: Mapping[int, LessonTrial]) -> Values:
    view, status = visit.view, visit.given.get("status")
    every, shown = in_use(visit, kinds), _showings(visit)
    found = standings(view, kinds) if status in OUT_OF_USE else every
    found = [one for one in found if status in (None, one.status, became(one))]
    found = [one for one in found if visit.given.get("kind") in (None, one.kind)]
    if text := Listing(**visit.only("text")).text:
        matching = set(holding(view, text, (one.position for one in found)))
        found = [one for one in found if one.position in matching]
    trials = {position: one for position, one in tried.items() if one.effect is not None}

    def effects(some: Sequence[Standing]) -> dict[int, Effect]:
        judged = {one.position: verdict for one in some if (verdict := one.state.verdict_event)}
        verdicts = view.entries(judged.values())
        lifts = {position: verdicts[verdict].payload.get("lift") for position, verdict in judged.items()}
        measured = {position: Effect(lift) for position, lift in lifts.items() if lift is not None}
        return measured | {position: Effect(one.effect or 0, one) for position, one in trials.items()}

    def read(some: Sequence[Standing]) -> list[Values]:
        measured, records = effects(some), visit.records([one.position for one in some])
        return [{"record": one, "effect": measured.get(one.position)} for one in records]

    sizes = effects(found) if visit.given.get("sort", "").endswith("effect") else {}
    keys: dict[str, Callable[[Standing], Any]] = {
        "attention": lambda one: (one.kind not in ROUTINE, -weight(became(one)), one.position),
        "newest": lambda one: one.position,
        "shown": lambda one: shown(one.position, one.state.shown),
        "cited": lambda one: one.state.used,
        "helped": lambda one: one.state.helped,
        "harmed": lambda one: one.state.harmed,
        "effect": lambda one: sizes.get(one.position, Effect(0)).size,
    }
    return {
        "counts": Counter(one.status for one in every),
        "shown": shown,
        "beliefs": visit.slice("beliefs", _sorted(visit, found, keys), read),
    }


def profile(visit: Visit) -> Values:
    from afterword.retrieval.profile.person import LISTED

    every = visit.memory.profile(**visit.only("subject", "as_of"))
    chosen = [one for one in every if _holds(visit, one.text) and visit.given.get("topic") in (None, one.topic)]
    keys: dict[str, Callable[[Statement], Any]] = {"weight": lambda one: one.weight, "newest": lambda one: one.at}

    def read(some: Sequence[Statement]) -> list[Values]:
        records = visit.records([position_of(one.record) for one in some])
        by_id = {record.id: record for record in records}
        return [{"statement": one, "record": by_id[one.record]} for one in some]

    return {
        "total": len(every),
        "people": visit.slice("people", _people(visit), size=2 * FEW),
        "shown": _showings(visit),
        "most_of_a_topic": LISTED,
        "topics": Counter(one.topic for one in every),
        "statements": visit.slice("statements", _sorted(visit, chosen, keys), read),
    }


def _people(visit: Visit) -> list[str]:
    from afterword.retrieval.index.contents import USER
    from afterword.retrieval.index.index import index_of

    # Each is coded by where they first spoke.
    speakers = index_of(visit.scope).snapshot.contents.speakers.copy()
    known = {name: code for name, code in speakers.items() if is_person(name) and code <= visit.view.position}
    return sorted({"user" if code == USER else name.title() for name, code in known.items()})


@lru_cache(maxsize=32)
def _kept(_latest_event: str) -> list[TrialReport]:
    return []


def trial_report(visit: Visit) -> TrialReport | None:
    """The figures of the lessons that were tried, for the pages that only mention them. None if no trial has run.

    They take long to work out and change only with a trial's own events, so they are kept, less any record's text.
    """
    if first_started(visit.view) is None:
        return None
    (latest,) = visit.view.select(kinds=["trial", "odds", "policy"], newest_first=True, limit=1)
    if not (kept := _kept(latest.id)):
        report = report_on(visit.view.at(latest.position), None, untried=False)
        tried = (one.model_copy(update={"text": ""}) for one in report.lessons if one.shown + one.withheld)
        kept.append(report.model_copy(update={"lessons": tuple(tried), "summary": ()}))
    return kept[0]


def lessons_tried(visit: Visit) -> dict[int, LessonTrial]:
    """By the position of each one's latest wording."""
    report, view = trial_report(visit), visit.view
    found = {position_of(one.record): one for one in (report.lessons if report else ())}
    reworded = {n for n, entry in view.entries(found).items() if entry.state.next_wording}
    return {latest_wording(view.entry, n).position if n in reworded else n: one for n, one in found.items()}


def trials(visit: Visit) -> Values:
    report = report_on(visit.view, None if visit.as_of else visit.scope.store, untried=False)
    tried = [one for one in report.lessons if one.shown + one.withheld]
    tried.sort(key=lambda one: (weight(one.verdict), -one.shown - one.withheld))
    return {
        "report": report,
        "verdicts": Counter(one.verdict for one in tried),
        "trials": visit.slice("trials", [one for one in tried if _holds(visit, one.text)], size=FEW),
    }
