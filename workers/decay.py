"""The job that lets records go dormant: out of default recall, and no more than that."""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from functools import cache, partial
from typing import NamedTuple

from afterword.ledger.kinds.catalogue import RECORDS
from afterword.ledger.kinds.housekeeping import Decay
from afterword.ledger.kinds.thresholds import DecayPolicy
from afterword.ledger.times import from_micros
from afterword.projections import commands, lineage
from afterword.projections.state import Entry
from afterword.projections.transaction import Transaction
from afterword.projections.view import View
from afterword.retrieval.policy import policy_in
from afterword.workers.night.shift import Job, Shift, time_after
from afterword.workers.review.nominations import conditions_changed

# These are followed without being cited, and stand until someone changes them.
_STANDING = ("decision", "preference")
# These are written to be acted on. Any other record may be shown as mere background.
_ADVICE = ("lesson", "pattern", "procedure", "cause", "capsule", "note")
_RECENT_FEEDBACK = 200
_BATCH = 200


class Fading(NamedTuple):
    when: datetime
    reason: str


def decay(shift: Shift) -> None:
    view, policy = shift.view, policy_in(shift.view).decay
    use_is_reported = cache(partial(_use_is_reported, view))
    faded = []
    for record in _candidates(shift, policy):
        found = _fadings(view, record, policy, use_is_reported) if _may_fade(record) else []
        first = min(found, default=None)
        if first and first.when > shift.now:
            shift.remind(record.position, first.when)
        elif first and not _is_in_dispute(view, record):
            faded.append((record, first.reason))
    for start in range(0, len(faded), _BATCH):
        shift.write(partial(_append, shift, faded[start : start + _BATCH]))


DECAY = Job("decay", 1, decay)


def _append(shift: Shift, faded: Iterable[tuple[Entry, str]], tx: Transaction) -> None:
    for record, reason in faded:
        commands.respond(tx, shift.author, record, Decay(reason=reason), **shift.stamp)


def _candidates(shift: Shift, policy: DecayPolicy) -> list[Entry]:
    """What is new, changed or due. New numbers in the policy reopen every case."""
    view = shift.view
    after = shift.cursor if policy_in(view.at(shift.cursor)).decay == policy else 0
    ageing = view.select(kinds=list(policy.idle_days), after=after) if policy.idle_days else []
    changed = view.entries(entry.position for entry in view.changes(after)).values()
    by_position = {entry.position: entry for entry in (*shift.due(), *ageing, *changed)}
    return [by_position[position] for position in sorted(by_position)]


def _may_fade(record: Entry) -> bool:
    """Neither what has earned its place, nor what warns: a record that harmed is worth finding."""
    state = record.state
    if record.kind not in RECORDS or record.kind in _STANDING or state.dormant or record.event.outcomes:
        return False
    return record.status in ("provisional", "inconclusive", "recorded") and not (state.harmed or state.self_harmed)


def _is_in_dispute(view: View, record: Entry) -> bool:
    """If either side of an open conflict faded, the other would look stronger."""
    # Revising answers neither a contradiction nor a defeater.
    named = [one.position for one in lineage.versions(view, record) if one.state.contested and not one.state.wrong]
    if record.event.contradicts or any(view.linked(named, "contradicts").values()):
        return True
    defeaters = view.entries(n for found in view.linked(named, "about", ["defeater"]).values() for n in found)
    return any(not one.state.withdrawn for one in defeaters.values())


def _fadings(view: View, record: Entry, policy: DecayPolicy, use_is_reported: Callable[[], bool]) -> list[Fading]:
    state, found = record.state, []
    never_used = not (state.used or state.accepted or state.helped or state.self_helped)
    if never_used and state.unheeded >= policy.showings and (record.kind in _ADVICE or use_is_reported()):
        old_enough = time_after(record, timedelta(days=policy.grace_days))
        found.append(Fading(old_enough, f"It was shown {state.shown:,} times and never used."))

    def untouched_for(days: float, reason: str) -> Fading:
        last_touch = record if record.since == record.position else view.entry(record.since)
        return Fading(from_micros(last_touch.event.recorded_at) + timedelta(days=days), reason)

    if (days := policy.idle_days.get(record.kind)) is not None:
        found.append(untouched_for(days, f"Nothing has touched this {record.kind} for {days:g} days."))
    if conditions_changed(view, record):
        days = policy.outdated_days
        found.append(untouched_for(days, f"Its conditions changed, and nothing has touched it for {days:g} days."))
    return found


def _use_is_reported(view: View) -> bool:
    """Where nobody cites anything, that a fact was never cited says nothing against it."""
    recent = view.select(kinds=["feedback"], newest_first=True, limit=_RECENT_FEEDBACK)
    return any(one.event.signal == "used" for one in recent)
