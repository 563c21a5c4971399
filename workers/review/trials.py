"""The night's part in trials, and their findings in words."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from functools import lru_cache, partial
from typing import NamedTuple

from afterword.ledger import times
from afterword.ledger.kinds.housekeeping import Odds, Verdict
from afterword.ledger.kinds.policies import ReviewPolicy
from afterword.ledger.kinds.responses import Defeater
from afterword.ledger.store import Store
from afterword.projections.records import text_of
from afterword.projections.state import Entry, latest_wording
from afterword.projections.trials import (
    CHECKING,
    FIRST_CHANCE,
    HARM,
    RUNNING,
    TRIED,
    Session,
    first_started,
    latest_odds,
    may_be_tried,
    odds_in,
    sessions_in,
)
from afterword.projections.view import View
from afterword.projections.write.transaction import Transaction
from afterword.retrieval import draws
from afterword.retrieval.policy import policy_in
from afterword.retrieval.text.equivalence import is_near_copy
from afterword.retrieval.withholding import advice_in
from afterword.workers.night.context import JobContext
from afterword.workers.review.effects import Effect, Ground, Report, assess, too_little_traffic
from afterword.workers.review.trial_report import Estimate, LessonTrial, TrialReport

_AT_ONCE = 500  # sessions filed under one hold of the write lock
_USUALLY_NEEDED = 250  # sessions for a verdict on an effect of 15 points
_FEWEST_FOR_TOTALS = 30
_GROUNDS: dict[Ground, str] = {
    "helps": "A trial measured that it helps.",
    "harms": "A trial measured that it harms.",
    "turned": "A trial measured that it harms now, though it helped before.",
    "recovered": "A trial measured that it helps now, though it harmed before.",
    "lopsided": "More outcomes seem to be missing on one side of its trial, so that gives no verdict.",
    "incomplete": "The missing outcomes could explain what its trial measured, so that gives no verdict.",
    "unproven": "Chance could explain what its trial has measured.",
}


class Findings(NamedTuple):
    as_of: int
    effects: Mapping[int, Effect]  # by claim


def run_trials(night: JobContext, policy: ReviewPolicy) -> Findings:
    """Files the draws of open sessions, and then sets the chances by the ledger alone."""
    view = night.view
    if first_started(view) is None:
        return Findings(view.position, {})
    sessions, unfiled = _sessions(view, night.scope.store)
    if unfiled and not night.dry_run:
        waiting = list(unfiled.items())
        for start in range(0, len(waiting), _AT_ONCE):
            night.scope.write(partial(_file, night, waiting[start : start + _AT_ONCE]))
        night.note(f"Sessions on trial with no outcome yet, whose draws were filed: {len(waiting):,}.")
        sessions, _ = _sessions(view := night.scope.view())
    found = Findings(view.position, assess(sessions, policy.threshold, policy.keep).lessons)
    chances = {claim: effect.chance for claim, effect in found.effects.items() if effect.chance != FIRST_CHANCE}
    copies = [one for one in _copies_of_the_harmful(view, found.effects) if chances.get(one.claim) != CHECKING]
    chances |= {one.claim: CHECKING for one in copies}
    doubts = view.linked([one.position for one in copies], "about", ["defeater"])
    for copy in copies:
        if all(one.event.method != HARM for one in view.entries(doubts[copy.position]).values()):
            night.write(partial(_challenge, night, copy.position))
    if odds_in(view) not in (None, chances):
        night.write(partial(_set_chances, night, chances, view.position))
    return found


def _copies_of_the_harmful(view: View, effects: Mapping[int, Effect]) -> Iterator[Entry]:
    """Saying it again must not bring back what was shown to harm."""
    harmful = [claim for claim, effect in effects.items() if effect.chance == CHECKING]
    advice = [advice_in(latest_wording(view.entry, claim)) for claim in harmful]
    for lesson in _could_be_withheld(view) if harmful else ():
        is_proven = lesson.claim in effects and effects[lesson.claim].verdict == "supported"
        if not is_proven and any(is_near_copy(advice_in(lesson), one) for one in advice):
            yield lesson


def _challenge(night: JobContext, position: int, tx: Transaction) -> None:
    """Its low chance ends with the trials, and this does not."""
    if tx.entries.get(position).is_current:
        doubt = Defeater(text="A trial found that another lesson, in nearly the same words, does harm.")
        tx.append(night.author, doubt, about=(position,), method=HARM)


def _could_be_withheld(view: View) -> list[Entry]:
    return [one for one in view.select(kinds=TRIED) if not one.state.dormant and may_be_tried(view, one)]


def _sessions(view: View, store: Store | None = None) -> tuple[list[Session], dict[str, draws.Drawn]]:
    """Given the store, also those that the ledger does not yet know of."""
    filed = sessions_in(view)
    unfiled = draws.unfiled(store, view, filed) if store else {}
    filed |= {view.token("session", name): Session(one.draws, None, one.labels) for name, one in unfiled.items()}
    return list(filed.values()), unfiled


def _file(night: JobContext, sessions: list[tuple[str, draws.Drawn]], tx: Transaction) -> None:
    for name, drawn in sessions:
        draws.file(tx, night.author, name, drawn, None, method=night.method)


def _set_chances(night: JobContext, chances: Mapping[int, float], read: int, tx: Transaction) -> None:
    if latest_odds(tx.view()).running:  # or else they were stopped meanwhile
        odds = Odds(reason="The chances lean towards what seems to help.")
        tx.append(
            night.author, odds, signal=RUNNING, chances=tuple(chances.items()), method=night.method, read=read
        )


def verdict_of(effect: Effect, as_of: int, policy: ReviewPolicy, now: datetime) -> Verdict:
    is_open = effect.verdict == "inconclusive"
    return Verdict(
        reason=f"{_GROUNDS[effect.ground]} {_figures(effect)}",
        review_at=now + timedelta(days=policy.inconclusive_days if is_open else policy.again_days),
        sources=effect.shown + effect.withheld,
        effect=None if effect.effect is None else round(effect.effect, 3),
        interval=effect.interval,
        as_of=as_of,
        would_settle=_wanted(effect) if is_open else None,
    )


def says_the_same(last: Entry, effect: Effect) -> bool:
    """Its figures move every night, so a verdict is given again only once it rests on twice the sessions."""
    same_ground = str(last.payload.get("reason")).startswith(_GROUNDS[effect.ground])
    return same_ground and effect.shown + effect.withheld < 2 * max(last.payload.get("sources", 0), 1)


def _figures(effect: Effect) -> str:
    if effect.rates is None or effect.effect is None:
        return f"Sessions with an outcome: {effect.shown:,} with it and {effect.withheld:,} without."
    (with_it, without), (low, high) = effect.rates, effect.interval
    is_kept = effect.ground in ("helps", "harms") and low < 0 < high
    return (
        f"Tasks scored {with_it:.0%} with it and {without:.0%} without, in {effect.shown:,} and {effect.withheld:,}"
        f" sessions: {100 * effect.effect:+z.0f} points ({100 * low:+z.0f} to {100 * high:+z.0f})."
        + " That would not earn the verdict afresh, but it is enough to keep it."
        * is_kept
    )


def _wanted(effect: Effect) -> str:
    if effect.ground != "unproven":
        with_it, without = effect.missing
        return f"Outcomes are needed for the sessions that lack one: {with_it:,} with it and {without:,} without."
    if effect.needed is None:
        return "Over 7,000 more sessions are needed, if its effect is as small as it seems."
    return f"About {effect.needed:,} more sessions are needed."


@lru_cache(maxsize=4)
def _latest(_scope: int) -> deque[Report]:
    """It holds no words. Few sessions change between two looks, so the next assessment starts from it."""
    return deque(maxlen=1)


class Trials:
    """The findings in a view. Given the store, they take in the sessions that the ledger does not yet know of."""

    def __init__(self, view: View, store: Store | None = None) -> None:
        self._view, self.odds, self.started = view, latest_odds(view), first_started(view)
        policy, latest = policy_in(view).review, _latest(view.head.id)
        self.sessions = _sessions(view, store)[0] if self.started else []
        self.found = assess(self.sessions, policy.threshold, policy.keep, latest[0] if latest else None)
        if self.sessions:
            latest.append(self.found)
        self.closed = sum(one.outcome is not None for one in self.sessions)
        self.worth, self.net = (
            Estimate(**one._asdict()) if self.closed >= _FEWEST_FOR_TOTALS else None
            for one in (self.found.over_none, self.found.over_all)
        )
        until = times.now() if store or not view.position else view.entry(view.position).event.recorded_at
        self._days = max((until - (self.started or until)) / (86_400 * 10**6), 1)

    def wordings(self, claims: Iterable[int]) -> dict[int, Entry]:
        """By claim, its latest wording, unless that is erased."""
        get = self._view.entry
        found = {
            claim: latest_wording(get, claim) if first.state.next_wording else first
            for claim, first in self._view.entries(claims).items()
        }
        return {claim: one for claim, one in found.items() if not one.state.erased}

    def of(self, entry: Entry) -> LessonTrial:
        chance = float(entry.is_current)
        if may_be_tried(self._view, entry):
            chance = self.odds.chances.get(entry.claim, FIRST_CHANCE)
        return _lesson(entry, chance, self.found.lessons.get(entry.claim), self._days)

    def traffic(self, effects: Collection[Effect]) -> Iterator[str]:
        """Whether there are too few sessions to learn from."""
        if not self.started or any(one.verdict != "inconclusive" for one in effects):
            return
        tried = [one for one in effects if one.shown + one.withheld]
        busiest = max((one.shown + one.withheld for one in tried), default=0)
        if busiest < _USUALLY_NEEDED:
            yield (
                "There has been too little traffic to learn anything yet. An effect of 15 points shows after about"
                f" {_USUALLY_NEEDED} sessions in which the lesson comes up, and the busiest lesson has had"
                f" {busiest:,}."
            )
        if tried and all(too_little_traffic(one, self._days) for one in tried):
            yield "At this pace, no verdict is likely within half a year."


def report(view: View, store: Store | None) -> TrialReport:
    trials = Trials(view, store)
    found, running, closed = trials.found, trials.odds.running, trials.closed
    entries = {one.claim: one for one in _could_be_withheld(view)}
    entries |= trials.wordings(set(found.lessons) - entries.keys())
    lessons = [trials.of(entry) for _, entry in sorted(entries.items())]
    lessons.sort(key=lambda one: (one.verdict == "inconclusive", -one.shown - one.withheld))
    summary = [
        f"Trials are {'running' if running else 'stopped' if trials.started else 'off'}."
        f" Sessions with an outcome: {closed:,}. With none: {len(trials.sessions) - closed:,}.",
        *(_totals(found) if trials.worth else ()),
        *trials.traffic([effect for claim, effect in found.lessons.items() if claim in entries]),
    ]
    return TrialReport(
        running=running,
        sessions=closed,
        open_sessions=len(trials.sessions) - closed,
        lessons=tuple(lessons),
        worth=trials.worth,
        net=trials.net,
        cost=found.cost,
        summary=tuple(summary),
    )


def _lesson(entry: Entry, chance: float, effect: Effect | None, days: float) -> LessonTrial:
    untried = LessonTrial(record=entry.id, kind=entry.kind, text=text_of(entry), status=entry.status, chance=chance)
    if effect is None:
        return untried
    is_slow = too_little_traffic(effect, days)
    sentences = [_GROUNDS[effect.ground], _figures(effect), *[_wanted(effect)] * (effect.verdict == "inconclusive")]
    with_it, without = effect.rates or (None, None)
    same = ("verdict", "shown", "withheld", "missing", "effect", "interval", "needed")
    return untried.model_copy(
        update={name: getattr(effect, name) for name in same}
        | {"rate_with": with_it, "rate_without": without, "too_little_traffic": is_slow}
        | {"finding": " ".join(sentences + ["At its pace, that is over half a year."] * is_slow)}
    )


def _totals(found: Report) -> Iterator[str]:
    worth, net = (
        f"{100 * one.value:+.1f} ± {100 * one.margin:.1f} points" for one in (found.over_none, found.over_all)
    )
    yield f"Against showing none, the lessons together are worth {worth}."
    yield (
        f"Withholding lessons that seem to help has cost up to {100 * found.cost:.1f} points."
        f" In all, against showing every lesson, trials are worth {net}."
    )
