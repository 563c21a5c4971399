"""The job that puts records before a person. It nominates, and never decides."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import partial
from typing import Any, Literal, NamedTuple

from sqlalchemy import bindparam, select

from afterword.ledger.kinds.catalogue import INTERPRETATIONS, KINDS, OBSERVATIONS
from afterword.ledger.kinds.conditions import passes
from afterword.ledger.kinds.housekeeping import Nomination
from afterword.ledger.kinds.measurements import Arm
from afterword.ledger.kinds.policies import ReviewPolicy
from afterword.ledger.statements import for_each
from afterword.ledger.times import from_micros, parse_time
from afterword.projections import lineage
from afterword.projections.outcomes import GUARDRAIL_BREACH, bears_on_claim, stands
from afterword.projections.state import Entry, latest_wording
from afterword.projections.tables import in_scope, state_of, states
from afterword.projections.view import View, subject_key
from afterword.projections.write import commands
from afterword.projections.write.attribution import advice_behind
from afterword.projections.write.checks import Stale
from afterword.projections.write.transaction import Transaction
from afterword.retrieval.advice_cache import Kept, kept_up
from afterword.retrieval.policy import policy_in
from afterword.workers.night.bookkeeping import is_ahead
from afterword.workers.night.context import Job, JobContext

Ground = Literal["due", "overdue", "conditions", "surprise", "guardrail"]

_CLEAR = 0.9  # a measurement that scores less than this either way is too unsure to surprise
_LONG_BACKLOG = 2_000  # events
_BYTES_EACH = 100

_PAST_STATES = for_each(
    select(states.c.position, states.c.state).where(in_scope, states.c.since <= bindparam("as_of")),
    states.c.position,
    "positions",
)


class Nominee(NamedTuple):
    record: Entry
    ground: Ground
    reason: str
    prompt: Entry  # the event that prompted it
    key: str


def nominate(night: JobContext) -> None:
    by_record = defaultdict(list)
    for nominee in nominees(night):
        by_record[nominee.record.position].append(nominee)
    for together in by_record.values():
        night.write(partial(_append, night, together))


def _append(night: JobContext, together: list[Nominee], tx: Transaction) -> None:
    """Each nomination changes the record, so what they all read is checked once, before the first."""
    for entry in (together[0].record, *(one.prompt for one in together)):
        if tx.entries.get(entry.position).since > night.view.position:
            raise Stale(f"{entry.id} has changed since position {night.view.position}, where it was read")
    for record, ground, reason, prompt, key in together:
        options = night.stamp | {"read": tx.position, "signal": ground, "inputs": (prompt.position,)}
        commands.respond(tx, night.author, record, Nomination(reason=reason, key=key), **options)


NOMINATE = Job("nominate", 1, nominate)


def nominees(night: JobContext, select_new: Callable[[list[str]], list[Entry]] | None = None) -> list[Nominee]:
    """Those that no nomination names yet."""
    view, policy = night.view, policy_in(night.view).review

    def read(kinds: list[str]) -> list[Entry]:
        entries = select_new(kinds) if select_new else view.select(kinds=kinds, after=night.cursor)
        return [entry for entry in entries if entry.body and not entry.state.withdrawn]

    new = read([kind for kind in KINDS if kind not in ("message", "trial")])  # the two most numerous
    found = [*_dates(night, new), *_changed_conditions(night, new, read), *_surprises(view, new, policy)]
    waiting = [
        nominee
        for nominee in {one.key: one for one in found}.values()
        if nominee.record.is_current and not is_answered(view, nominee.record, nominee.ground, nominee.prompt)
    ]
    return [nominee._replace(key=key) for nominee in waiting if (key := _unused_key(night, nominee))]


def foreseen(night: JobContext) -> list[Nominee]:
    """`nominees`, for readers of the queue. They move no cursor, so a process notes what is worth reading again."""
    view, found = night.view, list[Nominee]()
    if view.position - night.cursor < _LONG_BACKLOG:
        return nominees(night)

    def move(kept: Kept) -> tuple[dict[int, str], int]:
        fresh: list[Entry] = []

        def select_new(kinds: list[str]) -> list[Entry]:
            old = sorted(n for n, kind in kept.summaries.items() if kind in kinds and n <= view.position)
            fresh.extend(new := view.select(kinds=kinds, after=max(night.cursor, kept.position)))
            return [*view.entries(old).values(), *new]

        found.extend(nominees(night, select_new))
        prompts = {one.prompt.position for one in found}
        noted = {one.position: one.kind for one in fresh if one.position in prompts or _may_yet_prompt(one)}
        return kept.summaries | noted, kept.size + _BYTES_EACH * len(noted)

    kept_up(view, (NOMINATE.method, night.cursor), move)
    return found


def _may_yet_prompt(entry: Entry) -> bool:
    """An outcome surprises at once or never. The rest depend on the time, or on what comes later."""
    is_seen = entry.kind in OBSERVATIONS and not entry.event.outcomes and entry.payload.get("context")
    return bool(entry.kind == "correction" or is_seen or date_of(entry) or _tests(entry))


def _unused_key(night: JobContext, nominee: Nominee) -> str | None:
    """None if it was nominated already, unless that was under a false clock and a ruling swept it away."""
    first = night.view.with_key(nominee.key, JobContext.author.actor)
    if not first:
        return nominee.key
    again = f"{nominee.key} again"
    is_lost = is_ahead(first.event.at, night.now) and first.position < nominee.record.answered
    return again if is_lost and not night.view.with_key(again, JobContext.author.actor) else None


def is_early(nomination: Entry, prompt: Entry, now: datetime) -> bool:
    """Whether a clock that ran ahead made it for a date that has not come yet."""
    date = date_of(prompt) if nomination.event.signal in ("due", "overdue") else None
    return date is not None and date > now and is_ahead(nomination.event.at, now)


def is_answered(view: View, record: Entry, ground: str, prompt: Entry) -> bool:
    """Whether what prompted a nomination has since been dealt with."""
    if not prompt.is_current and prompt.claim != record.claim:
        return True
    answered = record.answered
    date = date_of(prompt) if ground in ("due", "overdue") else None
    if answered > prompt.position and (date is None or from_micros(view.entry(answered).event.at) >= date):
        return True
    if ground == "overdue":
        about = view.linked([one.position for one in lineage.versions(view, prompt)], "about")
        responses = view.entries(position for found in about.values() for position in found).values()
        measured = (one for one in responses if one.kind == "measurement")
        return any(not (one.state.withdrawn or one.event.self_reported) for one in measured)
    return prompt.kind == "verdict" and (record.state.dormant or _was_judged_anew(view, record, prompt))


def _was_judged_anew(view: View, record: Entry, verdict: Entry) -> bool:
    """A verdict is also said again when a model reports on itself, and that weighs nothing new."""
    if record.state.verdict_event in (None, verdict.position):
        return record.state.verdict_event is None
    latest = view.entry(record.state.verdict_event or 0)
    weighed = [(one.event.verdict, *map(one.payload.get, ("sources", "effect"))) for one in (verdict, latest)]
    return weighed[0] != weighed[1]


def asked_by(view: View, records: Iterable[Entry]) -> dict[int, set[int]]:
    """For each record, every unanswered event that asked for a person to look at it.

    A state holds only the latest few, so that it stays small. The others are in its past states.
    """
    by_position = {record.position: record for record in records}
    found = {at: {n for n in one.state.queued if n > one.answered} for at, one in by_position.items()}
    owners = {
        wording.position: record
        for record in by_position.values()
        if len(record.state.queued) > 1  # else none can have been dropped
        for wording in lineage.wordings(view.entry, record)
    }
    for position, stored in view.run(_PAST_STATES, positions=list(owners)) if owners else ():
        record = owners[position]
        found[record.position].update(n for n in state_of(stored).queued if n > record.answered)
    return found


def date_of(entry: Entry) -> datetime | None:
    given = entry.payload.get("review_at") or entry.payload.get("plan", {}).get("due")
    return parse_time(given) if given else None


def _dates(night: JobContext, new: list[Entry]) -> Iterator[Nominee]:
    """Review dates, a record's own or its verdict's, and the dates by which interventions were to be measured."""
    view = night.view
    for entry in (*night.due(), *new, *_measured_wrongly(view, new)):
        date = date_of(entry)
        if date is None:
            continue
        if date > night.now:
            night.remind(entry.position, date)
        elif entry.kind == "intervention":
            if entry.is_current and not is_answered(view, entry, "overdue", entry):
                night.remind(entry.position, date)  # the advice that is queued for it may yet be retired
            reason = f"It was tried out, and the measurement of that was due on {date:%Y-%m-%d}."
            tried = [latest_wording(view.entry, one.position) for one in advice_behind(view.entry, entry)]
            for record in [one for one in tried if one.is_current] or [entry]:
                yield Nominee(record, "overdue", reason, entry, f"overdue {entry.id} {record.claim}")
        else:
            record = latest_wording(view.entry, entry.event.about[0]) if entry.kind == "verdict" else entry
            reason = f"It was due for review on {date:%Y-%m-%d}."
            yield Nominee(record, "due", reason, entry, f"due {entry.claim} {date.isoformat()}")


def _measured_wrongly(view: View, new: list[Entry]) -> list[Entry]:
    """The interventions, in all their versions, that have just had a measurement corrected."""
    wrong = view.entries(n for one in new if one.kind == "correction" for n in one.event.about).values()
    measured = view.entries(n for one in wrong if one.kind == "measurement" for n in one.event.about).values()
    return [version for one in measured if one.kind == "intervention" for version in lineage.versions(view, one)]


def _tests(entry: Entry) -> list[tuple[str, Any]]:
    conditions = (*entry.payload.get("conditions", ()), *entry.payload.get("preconditions", ()))
    return [test for condition in conditions for test in condition.get("test", {}).items()]


def _changed_conditions(
    night: JobContext, new: list[Entry], read: Callable[[list[str]], list[Entry]]
) -> list[Nominee]:
    """A condition has changed if the latest observation of its field, on the same subject or none, fails it."""
    view = night.view
    for entry in new:
        if entry.kind in INTERPRETATIONS:
            for name, _ in _tests(entry):
                night.watch(entry.position, name)
    if not night.is_watching():  # which spares reading the messages, most of any ledger
        return []

    seen = [*new, *read(["message"])]
    failed = list(_failed_conditions(night, seen))
    if not failed:
        return []
    # What failed may be back-dated, to before an observation that an earlier night read.
    since = from_micros(min(one.prompt.event.at for one in failed))
    later = view.select(kinds=list(OBSERVATIONS), since=since, before=night.cursor + 1)
    return list(_failed_conditions(night, [*seen, *later])) if later else failed


def _failed_conditions(night: JobContext, entries: list[Entry]) -> Iterator[Nominee]:
    view = night.view
    latest: dict[str, dict[str | None, Entry]] = {}  # by field, then by subject
    for entry in entries:
        if entry.kind in OBSERVATIONS and not (entry.event.outcomes or entry.state.withdrawn):
            for name in entry.payload.get("context", ()):
                seen = latest.setdefault(name, {})
                subject = subject_key(entry)
                seen[subject] = max(seen.get(subject, entry), entry, key=_when)

    for record in night.watchers(latest):
        subject = record.payload.get("subject")
        for name, test in _tests(record):
            seen = latest.get(name, {})
            subjects = {None, *view.subject_tokens(subject)} if subject else seen.keys()
            observation = max((seen[one] for one in subjects if one in seen), key=_when, default=None)
            if observation is None or _when(observation) < _when(record):
                continue
            value = observation.payload["context"][name]
            if not passes(test, value) and not conditions_changed(view, record):
                reason = f"{name} was seen to be {value!r:.80} in {observation.id}, which fails its condition."
                # A value that a person has once ruled on does not bring it back.
                key = f"conditions {record.claim} {view.token('key', repr((name, value)))}"
                if (first := view.with_key(key, JobContext.author.actor)) and first.position > record.answered:
                    key += f" {observation.id}"  # nobody has: the earlier observation was taken back
                yield Nominee(record, "conditions", reason, observation, key)


def conditions_changed(view: View, record: Entry) -> bool:
    """Whether it is in the queue for that."""
    asking = view.entries(asked_by(view, [record])[record.position]).values()
    causes = [one for one in asking if one.event.signal == "conditions"]
    return any(not is_answered(view, record, "conditions", view.entry(one.event.inputs[0])) for one in causes)


def _when(entry: Entry) -> tuple[int, int]:
    return entry.event.at, entry.position


def _surprises(view: View, new: list[Entry], policy: ReviewPolicy) -> Iterator[Nominee]:
    said = [(report, outcome) for report in new for outcome in report.event.outcomes if stands(report, outcome)]
    judged = view.entries(outcome.record for _, outcome in said)
    records = {n: latest_wording(view.entry, n) if one.state.next_wording else one for n, one in judged.items()}
    filed = view.linked({record.claim for record in records.values()}, "outcome")
    for report, outcome in said:
        record = records[outcome.record]
        key = f"outcome {report.id} {record.claim}"
        if outcome.role == "guardrail" and outcome.score <= GUARDRAIL_BREACH:
            yield Nominee(record, "guardrail", _breach(report), report, key)
        elif bears_on_claim(outcome) and abs(outcome.score) >= _CLEAR and not report.event.self_reported:
            if _bits(0, bisect_left(filed[record.claim], report.position)) < policy.surprise_bits:
                continue  # even if every earlier report had said the opposite
            before = latest_wording(view.at(report.position - 1).entry, outcome.record).state
            alike = before.helped if outcome.score > 0 else before.harmed
            bits = _bits(alike, before.helped + before.harmed)
            if bits >= policy.surprise_bits:
                reason = (
                    f"It {'helped' if outcome.score > 0 else 'harmed'} this time, after {before.helped} sources"
                    f" found help and {before.harmed} harm. That is a surprise: its chance was 1 in {2**bits:.0f}."
                )
                yield Nominee(record, "surprise", reason, report, key)


def _breach(measurement: Entry) -> str:
    said = measurement.payload
    figures = f"{Arm(**said['treated']).in_words} with it, against {Arm(**said['baseline']).in_words} without"
    return f"It made {said['metric']} worse, which it must not (a guardrail): {figures}."


def _bits(alike: int, sources: int) -> float:
    return -math.log2((alike + 0.5) / (sources + 1))
