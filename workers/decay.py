"""The job that lets records go dormant: out of default recall, and no more than that.

It also wakes what it should not have let fade, as under an older rule or a clock that ran ahead.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from afterword.ledger.kinds.catalogue import RECORDS
from afterword.ledger.kinds.housekeeping import Decay, Waking
from afterword.ledger.kinds.policies import DecayPolicy
from afterword.ledger.times import from_micros
from afterword.projections import lineage
from afterword.projections.state import Entry, latest_wording
from afterword.projections.trials import TRIED, odds_in
from afterword.projections.view import View
from afterword.projections.write import commands
from afterword.projections.write.transaction import Transaction
from afterword.retrieval import receipts
from afterword.retrieval.policy import policy_in
from afterword.retrieval.text.vocabulary import is_person
from afterword.workers.night.bookkeeping import is_ahead
from afterword.workers.night.context import Job, JobContext, time_after
from afterword.workers.review.nominations import conditions_changed

# These are followed without being cited, and stand until someone changes them.
_STANDING = ("decision", "preference")
_GUESSES = ("lesson", "pattern", "procedure", "cause", "capsule", "note")
_BATCH = 200


class Fading(NamedTuple):
    when: datetime
    reason: str


def decay(night: JobContext) -> None:
    view, policy = night.view, policy_in(night.view).decay
    # New numbers in the policy reopen every case.
    after = night.cursor if policy_in(view.at(night.cursor)).decay == policy else 0
    ageing = view.select(kinds=list(policy.idle_days), after=after) if policy.idle_days else []
    changed = view.entries(entry.position for entry in view.changes(after)).values()
    # A new wording is born as dormant as the last one was, which is no change of its own.
    asleep = (one for one in changed if one.state.dormant and one.state.next_wording)
    reworded = [latest_wording(view.entry, one.position) for one in asleep]
    candidates = {entry.position: entry for entry in (*night.due(), *ageing, *changed, *reworded)}

    def first_fading(record: Entry, shown: datetime | None = None) -> Fading | None:
        return min(_fadings(view, record, policy, night.now, shown, waited=record.since <= after), default=None)

    fadings = {position: first_fading(one) for position, one in candidates.items() if not one.state.dormant}
    # A briefing, or a prompt that cannot be cited, leaves no mark on the record, which is still in use.
    due = [position for position, first in fadings.items() if first and first.when <= night.now]
    for position, shown in receipts.last_shown(night.scope, due).items():
        fadings[position] = first_fading(candidates[position], min(shown, night.now))

    events: list[tuple[Entry, Decay | Waking]] = []
    for _, record in sorted(candidates.items()):
        if record.state.dormant:
            if reason := _why_wake(night, record, policy):
                events.append((record, Waking(reason=reason)))
        elif first := fadings[record.position]:
            if first.when > night.now:
                night.remind(record.position, first.when)
            elif not _is_in_dispute(view, record):
                events.append((record, Decay(reason=first.reason, at=night.now)))
    for start in range(0, len(events), _BATCH):
        night.write(partial(_append, night, events[start : start + _BATCH]))


DECAY = Job("decay", 2, decay)


def _append(night: JobContext, events: Iterable[tuple[Entry, Decay | Waking]], tx: Transaction) -> None:
    for record, content in events:
        commands.respond(tx, night.author, record, content, **night.stamp)


def _why_wake(night: JobContext, record: Entry, policy: DecayPolicy) -> str | None:
    """It judges the record again as it stood just before it faded. What a person archived stays as it is."""
    view = night.view
    if not record.is_current:
        return None
    filed = view.linked((one.position for one in lineage.wordings(view.entry, record)), "about", ["decay"])
    faded = view.entry(max(position for positions in filed.values() for position in positions))
    if not (faded.event.method or "").startswith("decay/"):
        return None
    then, when = view.at(faded.position - 1), min(from_micros(faded.event.at), night.now)
    misdated = is_ahead(faded.event.at, night.now)
    grounds = _fadings(then, then.entry(faded.event.about[0]), policy, when, waited=not misdated)
    if any(one.when <= when for one in grounds):
        return None
    return "It faded under a clock that ran ahead." if misdated and grounds else "No rule lets it fade yet."


def _may_fade(view: View, record: Entry) -> bool:
    """Neither what has earned its place, nor what warns: a record that harmed is worth finding."""
    state = record.state
    if record.kind not in RECORDS or record.kind in _STANDING or state.pinned or record.event.outcomes:
        return False
    if record.status not in ("provisional", "inconclusive", "recorded") or state.harmed or state.self_harmed:
        return False
    if record.kind in TRIED and odds_in(view) is not None:  # what a trial withholds is never cited
        return False
    return not _quotes_a_rule(view, record)


def _is_drawn(record: Entry) -> bool:
    return record.event.actor == JobContext.author.actor and record.event.method is not None


def _quotes_a_rule(view: View, record: Entry) -> bool:
    """Advice that the night took from a person's own words, such as a correction, is that person's rule."""
    if not _is_drawn(record) or record.kind not in ("lesson", "procedure"):
        return False
    said = (one.payload for one in view.entries(record.event.evidence).values() if one.kind == "message")
    return any(is_person(one.get("speaker", "")) and not one.get("meta", {}).get("tool") for one in said)


def _is_in_dispute(view: View, record: Entry) -> bool:
    """If either side of a live conflict faded, the other would look stronger."""
    contested = lineage.contested(view.entry, record)

    def naming(relation: str, *kinds: str) -> Iterable[Entry]:
        return view.entries(n for found in view.linked(contested, relation, kinds).values() for n in found).values()

    is_challenged = any(not one.state.withdrawn for one in naming("about", "defeater"))
    return is_challenged or bool(lineage.rivals(view.entry, record, naming("contradicts")))


def _fadings(
    view: View, record: Entry, policy: DecayPolicy, now: datetime, shown: datetime | None = None, *, waited: bool
) -> list[Fading]:
    """`waited` says that it is here because its reminder came due, and has not changed since that was set."""
    if not _may_fade(view, record):
        return []
    state, found = record.state, []
    # Obeying a rule or relying on a fact leaves no citation, so its lack counts only against the night's guesses.
    never_used = not (state.used or state.accepted or state.helped or state.self_helped)
    if _is_drawn(record) and record.kind in _GUESSES and never_used and state.unheeded >= policy.showings:
        old_enough = time_after(record, timedelta(days=policy.grace_days))
        found.append(Fading(old_enough, f"It was shown {state.shown:,} times and never used."))

    def untouched_for(days: float, reason: str) -> Fading:
        touched = (record if record.since == record.position else view.entry(record.since)).event.recorded_at
        idle = timedelta(days=days)
        # If the ledger's clock is stuck ahead, the days are counted from first sight.
        since = (now - idle if waited else now) if is_ahead(touched, now) else from_micros(touched)
        return Fading(max(since, shown or since) + idle, reason)

    if (days := policy.idle_days.get(record.kind)) is not None:
        found.append(untouched_for(days, f"Nothing has touched this {record.kind} for {days:g} days."))
    if conditions_changed(view, record):
        days = policy.outdated_days
        found.append(untouched_for(days, f"Its conditions changed, and nothing has touched it for {days:g} days."))
    return found
