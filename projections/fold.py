"""The one fold from events to state. It reads envelopes alone: no payload, clock, model or chance."""

import heapq
from collections.abc import Callable, Iterable
from typing import Any, Protocol

from msgspec.structs import replace

from afterword.ledger.envelope import Envelope, Outcome
from afterword.projections.lineage import REGISTER
from afterword.projections.outcomes import Finding, finding, source_of, stands
from afterword.projections.state import UNTOUCHED, Entry, State, latest_wording

_QUEUE_REASONS_KEPT = 10
_RECENT_REPORTS = 8
_REACTIONS = ("used", "ignored", "accepted", "rejected")


class Entries(Protocol):
    """The state so far, wherever it is kept."""

    def get(self, position: int) -> Entry: ...
    def put(self, entry: Entry) -> None: ...
    def link(self, target: int, relation: str, position: int, source: str = "") -> None: ...
    def linked(self, target: int, relation: str, source: str = "", latest: int | None = None) -> list[Entry]: ...


def fold(entries: Entries, event: Envelope, event_hash: bytes, body: bytes | None = None) -> list[Entry]:
    """Brings `entries` from the position before `event` to its own. Gives those that it changed, as they were."""
    born = Entry(event, event_hash, UNTOUCHED, event.position, body)
    entries.put(born)
    is_linked = event.evidence or event.supersedes or event.about or event.contradicts or event.shown
    if not (is_linked or event.pinned or event.suggested):
        return []
    step = _Step(entries, event)
    step.apply(born)
    return step.changed


class _Step:
    """What one event does to the entries before it."""

    def __init__(self, entries: Entries, event: Envelope) -> None:
        self.entries = entries
        self.event = event
        self.get = entries.get
        self.changed: list[Entry] = []

    def apply(self, born: Entry) -> None:
        event = self.event
        for relation in ("evidence", "about", "contradicts"):
            for target in getattr(event, relation):
                self.entries.link(target, relation, event.position)
        born = self.change(born.position, first_state=True, **self.initial_state())
        if event.suggested:
            born = self.change(born.position, first_state=True, suggested=True)
            self.entries.link(REGISTER, "suggested", born.position)
        elif event.pinned and event.kind != "acceptance":
            self.pin(born.position)
        for position in event.supersedes:
            self.supersede(position)
        for position in () if event.suggested else event.evidence:
            self.wake(position)
        for position in event.about if event.kind == "defeater" else event.contradicts:
            self.change(position, contested=True)
        for position, times in event.shown:
            state = self.get(position).state
            self.change(position, shown=state.shown + times, unheeded=state.unheeded + times)
        self.recount(None, born)
        if effect := _EFFECTS.get(event.kind):
            for position in event.about:
                effect(self, position)

    def change(self, position: int, *, first_state: bool = False, **changes: Any) -> Entry:
        before = self.get(position)
        state = replace(before.state, **changes)
        if state == before.state:
            return before
        after = Entry(before.event, before.hash, state, self.event.position, before.body)
        self.entries.put(after)
        if before.since < after.since:
            self.changed.append(before)
        if not first_state:
            self.recount(before, after)
        return after

    # Versions

    def initial_state(self) -> dict[str, Any]:
        """What a new record takes from its evidence and from the versions that it replaces."""
        evidence = [self.get(position) for position in self.event.evidence]
        earlier = [self.get(position) for position in self.event.supersedes]
        state: dict[str, Any] = {"version": 1 + max((one.state.version for one in earlier), default=0)}
        if self.event.wording_only:
            (same,) = earlier
            kept = {name: getattr(same.state, name) for name in State.__struct_fields__}
            return kept | state | {"first_wording": same.claim, "inherited": tuple(sorted(same.sources))}

        if self.event.pinned and not (self.event.suggested or self.event.quoted):  # a person's edit of a rule
            state |= {name: sum(getattr(one.state, name) for one in earlier) for name in ("restated", "broken")}
            state["binding"] = next(
                (one.state.binding for one in earlier if one.is_rule and one.state.binding), None
            )
        sources = set[str]().union(*(one.sources for one in evidence + earlier)) - {self.event.source}
        doubts = {cause for one in evidence for cause in _doubts(one.state)}
        still_open = {cause for one in earlier for cause in one.state.disputes}
        if not evidence:  # only sound evidence ends a dispute, and none is not sound
            doubts = still_open
        elif doubts and earlier and self.event.inputs:  # a revision, naming the ruling that answered its doubts
            doubts = still_open | {cause for cause in doubts if cause > self.event.inputs[0]}
        return state | {"inherited": tuple(sorted(sources)), "disputes": tuple(sorted(doubts))}

    def supersede(self, position: int) -> None:
        successors = (*self.get(position).state.successors, self.event.position)
        self.change(position, successors=successors)
        if self.event.wording_only:
            self.change(position, next_wording=self.event.position)
            self.change(self.get(position).claim, last_wording=self.event.position)
            return
        for wording in self.wordings(position):
            for dependent in self.entries.linked(wording, "evidence"):
                if dependent.position != self.event.position:
                    self.queue(dependent.position)

    def wordings(self, position: int) -> list[int]:
        found = [self.get(position).claim]
        while later := self.get(found[-1]).state.next_wording:
            found.append(later)
        return found

    def queue(self, position: int) -> None:
        reasons = dict.fromkeys((*self.get(position).state.queued, self.event.position))
        self.change(position, queued=tuple(reasons)[-_QUEUE_REASONS_KEPT:])

    # Feedback

    def react(self, position: int, step: int = 1, signal: str | None = None) -> None:
        signal = signal or self.event.signal
        if signal in _REACTIONS:
            record = latest_wording(self.get, position)
            self.change(record.position, **{signal: getattr(record.state, signal) + step})
            if signal == "used" and step > 0:
                self.wake(record.position)

    def recount(self, before: Entry | None, report: Entry) -> None:
        """Moves tallies by the difference that a new or changed report makes to what its source says."""
        for outcome in report.event.outcomes:
            just_erased = report.state.erased == self.event.position
            if before and not just_erased and stands(before, outcome) == stands(report, outcome):
                continue
            record = latest_wording(self.get, outcome.record)
            # A source says the worst of its reports. So what changes nothing beside a few changes nothing at all.
            was, now = self.findings(record, before, report, outcome, _RECENT_REPORTS)
            if was != now:
                was, now = self.findings(record, before, report, outcome)
                self.count(record.position, was, -1)
                self.count(record.position, now, +1)
            self.change(record.position, last_outcome=self.event.position)
            if before:
                self.void_verdict(record, report.position)
            else:
                self.entries.link(record.claim, "outcome", report.position, source_of(report))
                self.wake(record.position)
                if report.event.self_reported:
                    self.queue(record.position)

    def findings(
        self, record: Entry, before: Entry | None, report: Entry, outcome: Outcome, latest: int | None = None
    ) -> tuple[Finding | None, Finding | None]:
        """What a report's source said before and says now, with all its other reports or the `latest` few."""
        others = [
            (other, theirs)
            for other in self.entries.linked(record.claim, "outcome", source_of(report), latest)
            for theirs in other.event.outcomes
            if other.position != report.position and self.get(theirs.record).claim == record.claim
        ]
        was = finding(record, [*others, (before, outcome)] if before else others)
        return was, finding(record, [*others, (report, outcome)])

    def count(self, position: int, found: Finding | None, step: int) -> None:
        if found and found.score:
            name = found.counted_as
            self.change(position, **{name: getattr(self.get(position).state, name) + step})

    def void_verdict(self, record: Entry, report: int) -> None:
        verdict, given_by = record.state.verdict, record.state.verdict_event
        if given_by and verdict in ("supported", "limited") and report in self.get(given_by).event.inputs:
            self.change(record.position, verdict=None, verdict_event=None, voided=given_by)
        self.queue(record.position)

    # Corrections and erasure

    def correct(self, position: int) -> None:
        target = self.get(position)
        if target.kind == "feedback":
            self.react(target.event.about[0], -1, target.event.signal)
        self.cascade(self.mark_wrong(position, self.event.replacement), may_withdraw=True)

    def mark_wrong(self, position: int, replacement: int | None = None) -> list[int]:
        """Withdraws every wording of a claim as wrong, and gives the entries that this unsettles."""
        unsettled = []
        for wording in self.wordings(position):
            entry = self.change(wording, withdrawn=self.event.position, wrong=True, replacement=replacement)
            unsettled += self.dependents(wording)
            # It may have been the last outcome that a disputed record had left.
            for outcome in entry.event.outcomes:
                judged = latest_wording(self.get, outcome.record)
                if judged.state.disputes and judged.event.evidence and not self.has_support(judged):
                    unsettled.append(judged.position)
        # What leant on it as the replacement of something wrong has lost that too.
        earlier = list(self.get(self.get(position).claim).event.supersedes)
        while earlier:
            if (replaced := self.get(earlier.pop())).state.replacement:
                unsettled += self.dependents(replaced.position)
                earlier += replaced.event.supersedes
        return unsettled

    def erase(self, position: int) -> None:
        if self.get(position).state.erased:
            return
        erased = self.change(position, erased=self.event.position).event
        self.cascade(self.dependents(position), may_withdraw=False)
        # A favourable verdict cannot outlive its grounds, or the conditions that limited it.
        if erased.verdict in ("supported", "limited"):
            judged = latest_wording(self.get, erased.about[0])
            if judged.state.verdict_event == position:
                self.change(judged.position, verdict=None, verdict_event=None)
                self.queue(judged.position)

    def cascade(self, unsettled: list[int], *, may_withdraw: bool) -> None:
        """Carries this event's doubt along evidence links, oldest record first."""
        heapq.heapify(unsettled)
        while unsettled:
            entry = self.get(heapq.heappop(unsettled))
            if entry.state.wrong:
                continue
            reached = []
            # A person has vouched for a rule, so it outlasts its evidence, unless that was their own giving of it.
            is_vouched_for = entry.state.pinned and not entry.event.quoted
            if may_withdraw and not (is_vouched_for or self.has_support(entry)):
                reached = self.mark_wrong(entry.position)
            elif self.event.position not in entry.state.disputes:
                self.change(entry.position, disputes=(*entry.state.disputes, self.event.position))
                reached = self.dependents(entry.position)
            for position in reached:
                heapq.heappush(unsettled, position)

    def dependents(self, position: int) -> list[int]:
        return [entry.position for entry in self.entries.linked(position, "evidence")]

    def has_support(self, entry: Entry) -> bool:
        """Whether any evidence, replacement or outcome is left to it."""
        if entry.kind == "episode":  # it only retells its feedback, and a replacement tells something else
            return not any(self.get(position).state.wrong for position in entry.event.evidence)
        tally = latest_wording(self.get, entry.position).state
        return bool(tally.helped or tally.harmed) or any(map(self.is_left, entry.event.evidence))

    def is_left(self, position: int) -> bool:
        state = self.get(position).state
        while state.replacement:
            state = self.get(state.replacement).state
        return not (state.wrong or state.erased)

    # Rules and suggestions

    def pin(self, position: int) -> None:
        self.change(position, pinned=True, dormant=False, unheeded=0)
        # Filed by this event too, since a record may be pinned more than once.
        self.entries.link(REGISTER, "pinned", position, str(self.event.position))

    def unpin(self, position: int) -> None:
        if self.get(position).state.pinned:
            self.change(position, pinned=False, binding=None, unheeded=0)  # nobody cites a rule

    def accept(self, position: int) -> None:
        self.change(position, suggested=False, queued=())
        if self.event.pinned:
            self.pin(position)

    def bind(self, position: int) -> None:
        self.change(position, binding=self.event.position if self.event.signal else None)

    def restate(self, position: int) -> None:
        self.change(position, restated=self.get(position).state.restated + 1)

    def breach(self, position: int) -> None:
        self.change(position, broken=self.get(position).state.broken + 1)

    # The rest

    def withdraw(self, position: int) -> None:
        self.change(position, withdrawn=self.event.position)

    def judge(self, position: int) -> None:
        self.change(position, verdict=self.event.verdict, verdict_event=self.event.position, voided=None)
        if self.event.ruling:
            self.change(position, disputes=(), queued=(), ruled=self.event.position)
            self.wake(position)

    def see(self, position: int) -> None:
        self.change(position, seen=self.event.position)

    def wake(self, position: int) -> None:
        self.change(position, dormant=False, unheeded=0)

    def decay(self, position: int) -> None:
        if self.event.ruling:
            self.change(position, queued=(), ruled=self.event.position)
            self.unpin(position)
        self.change(position, dormant=not self.get(position).state.pinned)


_EFFECTS: dict[str, Callable[[_Step, int], None]] = {
    "feedback": _Step.react,
    "correction": _Step.correct,
    "withdrawal": _Step.withdraw,
    "defeater": _Step.queue,
    "nomination": _Step.queue,
    "verdict": _Step.judge,
    "seen": _Step.see,
    "decay": _Step.decay,
    "waking": _Step.wake,
    "erasure": _Step.erase,
    "pin": _Step.pin,
    "unpin": _Step.unpin,
    "acceptance": _Step.accept,
    "binding": _Step.bind,
    "restatement": _Step.restate,
    "breach": _Step.breach,
}


def _doubts(state: State) -> Iterable[int]:
    """The events that make a record unsound as evidence."""
    causes = (
        *state.disputes,
        state.erased,
        state.withdrawn if state.wrong else None,
        state.verdict_event if state.verdict == "disputed" else None,
    )
    return filter(None, causes)
