"""What awaits a person."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime

from pydantic import Field
from sqlalchemy import select

from afterword.ledger import times
from afterword.ledger.kinds.fields import Model
from afterword.ledger.times import from_micros
from afterword.projections import lineage
from afterword.projections.records import Record, record_fields, text_of
from afterword.projections.scope import Scope
from afterword.projections.state import Entry
from afterword.projections.tables import as_of, in_scope, states
from afterword.projections.view import AsOf, View, moment_of
from afterword.workers.night.context import JobContext
from afterword.workers.review.nominations import NOMINATE, asked_by, date_of, foreseen, is_answered, is_early

_WAITING = select(states.c.position).where(in_scope, states.c.queued.is_not(None), as_of)


class Concern(Model):
    """One reason to look at a record."""

    ground: str = Field(
        description="suggestion, correction, erasure, revision, defeater, self_report, conditions, due, overdue,"
        " surprise or guardrail."
    )
    text: str
    event: str = Field(description="What prompted it.")
    at: datetime


class Queued(Record):
    """A record in the review queue."""

    concerns: tuple[Concern, ...]

    @property
    def reasons(self) -> list[str]:
        return list(dict.fromkeys(concern.text for concern in self.concerns))


Waiting = tuple[Entry, list[Concern]]


def review_queue(scope: Scope, now: datetime, as_of: AsOf | None = None) -> list[Queued]:
    return described(*waiting_in(scope, now, as_of))


def waiting_in(
    scope: Scope, now: datetime, as_of: AsOf | None = None, only: int | None = None
) -> tuple[View, list[Waiting]]:
    """Longest waiting first. It includes what the next night will nominate, so it never waits for one."""
    night = JobContext(scope, NOMINATE.method, now, dry_run=True)
    view = night.view if as_of is None else night.view.at(as_of)
    now = min(now, moment_of(view, as_of) or now)
    waiting = view.entries(position for (position,) in view.run(_WAITING) if only in (None, position))
    asking = {n: {*asked, *waiting[n].state.disputes} for n, asked in asked_by(view, waiting.values()).items()}
    near = _causes(view, (n for positions in asking.values() for n in positions))
    concerns = defaultdict(
        list, {n: list(_concerns(view, near, one, asking[n], now)) for n, one in waiting.items()}
    )
    for record, concern in _not_yet_nominated(night, view, now):
        waiting[record.position] = record
        concerns[record.position].append(concern)

    listed = [one for position, one in waiting.items() if concerns[position] and only in (None, position)]
    listed.sort(key=lambda one: (concerns[one.position][0].at, one.position))
    return view, [(one, concerns[one.position]) for one in listed]


def concerns_of(scope: Scope, position: int, as_of: AsOf | None) -> list[Concern]:
    _, found = waiting_in(scope, from_micros(times.now()), as_of, only=position)
    return [concern for _, concerns in found for concern in concerns]


def _not_yet_nominated(night: JobContext, view: View, now: datetime) -> Iterator[tuple[Entry, Concern]]:
    """What already called for a look in `view`, though only a later night has said so, or none has."""
    found = [(one.record.position, str(one.ground), one.reason, one.prompt.position) for one in foreseen(night)]
    for one in night.view.select(kinds=["nomination"], after=view.position):
        found.append((one.event.about[0], *_describe(one), one.event.inputs[0]))
    found = [one for one in found if max(one[0], one[3]) <= view.position]
    near = view.entries(position for one in found for position in (one[0], one[3]))
    for position, ground, reason, prompted_by in found:
        record, prompt = near[position], near[prompted_by]
        arose = from_micros(prompt.event.recorded_at)
        date = date_of(prompt) if ground in ("due", "overdue") else None
        if record.is_current and not (date and date > now) and not is_answered(view, record, ground, prompt):
            yield (
                record,
                Concern(ground=ground, text=reason, event=prompt.id, at=min(max(arose, date or arose), now)),
            )


def described(view: View, waiting: list[Waiting]) -> list[Queued]:
    records = record_fields(view, (entry for entry, _ in waiting))
    return [Queued(**fields, concerns=tuple(found)) for fields, (_, found) in zip(records, waiting, strict=True)]


def _causes(view: View, positions: Iterable[int]) -> dict[int, Entry]:
    """All that these events' concerns are told from, in three queries however many there are."""
    causes = view.entries(positions)
    prompts = [one.event.inputs[0] for one in causes.values() if one.kind == "nomination"]
    near = causes | view.entries([*prompts, *(n for one in causes.values() for n in one.event.supersedes)])
    return near | view.entries({_with_its_reason(near, one) for one in causes.values()} - near.keys())


def _concerns(
    view: View, near: dict[int, Entry], record: Entry, asking: set[int], now: datetime
) -> Iterator[Concern]:
    if record.state.suggested:
        who = "The nightly review" if record.event.actor == JobContext.author.actor else record.event.actor
        text = f"{who} suggests it{' as a rule' * record.event.pinned}"
        replaced = lineage.to_be_replaced(view.entry, record)
        text += "".join(f", in place of: {text_of(one)}" for one in replaced[:1]) or "."
        since = min(from_micros(record.event.recorded_at), now)
        yield Concern(ground="suggestion", text=text, event=record.id, at=since)
    # Archiving answers a dispute without ending it.
    causes = {_with_its_reason(near, near[n]) for n in asking}
    for cause in (near[position] for position in sorted(causes)):
        if cause.position <= record.answered or (cause.state.wrong and cause.kind in ("defeater", "feedback")):
            continue
        prompt, ground, text = cause, *_describe(cause)
        if cause.kind == "nomination":
            prompt = near[cause.event.inputs[0]]
            if is_early(cause, prompt, now) or is_answered(view, record, ground, prompt):
                continue
        yield Concern(ground=ground, text=text, event=prompt.id, at=min(from_micros(cause.event.recorded_at), now))


def _with_its_reason(near: dict[int, Entry], cause: Entry) -> int:
    """A replacement stands for the correction that it came with."""
    for earlier in (near[position] for position in cause.event.supersedes):
        if earlier.state.replacement == cause.position and earlier.state.withdrawn:
            return earlier.state.withdrawn
    return cause.position


def _describe(cause: Entry) -> tuple[str, str]:
    said = cause.payload.get("reason") or text_of(cause) or "(erased)"
    if cause.kind == "nomination":
        return cause.event.signal or "", said
    if cause.kind == "correction":
        return "correction", f"Something that it rests on was corrected: {said}"
    if cause.kind == "erasure":
        return "erasure", "Something that it rests on was erased."
    if cause.kind == "defeater":
        return "defeater", f"It was challenged: {said}"
    if cause.kind == "verdict":
        return "correction", f"It rests on a disputed record: {said}"
    if cause.event.self_reported and not cause.event.supersedes:
        return "self_report", f"A model reported an outcome of its own: {cause.event.signal or said}"
    return "revision", f"Something that it rests on now reads: {text_of(cause) or '(erased)'}"
