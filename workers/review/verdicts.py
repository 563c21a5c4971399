"""The job that reviews each record whose outcomes have changed."""

import math
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from afterword.ledger.envelope import VerdictName
from afterword.ledger.kinds.catalogue import INTERPRETATIONS
from afterword.ledger.kinds.housekeeping import Verdict
from afterword.ledger.kinds.policies import ReviewPolicy
from afterword.ledger.kinds.responses import Defeater
from afterword.ledger.times import from_micros, now
from afterword.projections.outcomes import bears_on_claim, filed_by_source
from afterword.projections.state import Entry, latest_wording
from afterword.projections.trials import BY_TRIAL
from afterword.projections.view import View
from afterword.projections.write import commands
from afterword.projections.write.transaction import Transaction
from afterword.retrieval.policy import policy_in
from afterword.workers.night.bookkeeping import is_ahead
from afterword.workers.night.context import Job, JobContext
from afterword.workers.review import betting, trials
from afterword.workers.review.effects import Effect
from afterword.workers.review.explanation import explain
from afterword.workers.review.judgment import Judgment, judge, judge_after_erasure
from afterword.workers.review.sources import Evidence, evidence_of


def review(night: JobContext) -> None:
    policy = policy_in(night.view).review
    # New numbers in the policy, or a first night, unsettle them all.
    afresh = not night.cursor or policy_in(night.view.at(night.cursor)).review != policy
    unsettled = _with_outcomes(night.view) if afresh else _with_news(night)
    paced = not afresh and is_heavy(night.view.entries(unsettled).values())
    found = trials.run_trials(night, policy)
    on_trial = {latest_wording(night.view.entry, claim).position for claim in found.effects}
    for position in sorted(unsettled | on_trial | {record.position for record in night.due()}):
        # A fresh view for each, so that a busy record has little time to change under its review.
        view = night.scope.view()
        record = view.entry(position)
        if not is_reviewable(record):
            continue
        until = may_wait_until(view, record, policy) if paced and position not in on_trial else None
        if until and until > night.now:
            night.remind(position, until)
        else:
            _review(night, view, record, policy, found)


REVIEW = Job("review", 2, review)


def is_reviewable(record: Entry) -> bool:
    state = record.state
    return not (state.erased or state.withdrawn or state.disputes or state.next_wording)


def _with_outcomes(view: View) -> set[int]:
    return {one.position for one in view.select(kinds=list(INTERPRETATIONS)) if one.state.last_outcome}


def _with_news(night: JobContext) -> set[int]:
    new = night.view.select(kinds=list(INTERPRETATIONS), after=night.cursor)
    changed = night.changed()
    reasons_erased = {one.event.about[0] for one in changed if one.kind == "verdict" and not one.event.ruling}
    with_news = {one.position for one in (*changed, *new) if _has_news(one, night.cursor)}
    # A report on one lesson can show that an earlier one on another only said how the task went.
    reports = (*changed, *night.view.select(kinds=["feedback"], after=night.cursor))
    filed = filed_by_source(night.view, (one for one in reports if one.event.signal and one.event.outcomes))
    claims = {claim for said in filed.values() for _, claim in said}
    return reasons_erased | with_news | {latest_wording(night.view.entry, claim).position for claim in claims}


def _has_news(record: Entry, cursor: int) -> bool:
    """A change of wording counts, because it takes over outcomes that may be waiting."""
    last_outcome = record.state.last_outcome
    return record.kind in INTERPRETATIONS and bool(last_outcome and max(last_outcome, record.position) > cursor)


def _review(night: JobContext, view: View, record: Entry, policy: ReviewPolicy, found: trials.Findings) -> None:
    state = record.state
    evidence = evidence_of(view, record)
    last = _last_verdict(view, record)
    standing = _standing(last, state.verdict, evidence)
    judgment = judge_after_erasure(evidence.sources, policy, standing, last.event.verdict if last else None)
    if last and last.event.ruling and not _overturns(last, judgment, evidence, policy):
        return

    def give(verdict: Verdict, name: VerdictName, **options: Any) -> None:
        def append(tx: Transaction) -> None:
            tx.entries.load(options.get("inputs", ()))
            stamp = night.stamp | {"read": view.position}
            commands.respond(tx, night.author, record, verdict, verdict=name, **stamp, **options)
            if record.is_rule and name == "disputed" != state.verdict:
                doubt = Defeater(text="Its outcomes go against it. It stays in force until a person ends it.")
                commands.respond(tx, night.author, record, doubt, method=night.stamp["method"])

        night.write(append)

    is_misdated = last and is_ahead(last.event.at, night.now)  # and then so is its `review_at`
    by_trial = last is not None and last.event.signal == BY_TRIAL
    effect = found.effects.get(record.claim)
    if effect and _trial_decides(effect, judgment, evidence, policy, by_trial):
        if is_misdated or not (last and by_trial and state.verdict and trials.says_the_same(last, effect)):
            give(trials.verdict_of(effect, found.as_of, policy, night.now), effect.verdict, signal=BY_TRIAL)
    elif state.verdict or evidence.set_aside or any(one.deciding or one.guardrails for one in evidence.sources):
        verdict = explain(judgment, evidence, policy, night.now, has_an_aim="objective" in record.payload)
        name = judgment.verdict
        if record.is_rule and name == "limited" != state.verdict:  # only a person narrows a rule
            name, verdict = "disputed", verdict.model_copy(update={"conditions": ()})
        already_said = last and (state.verdict, last.event.inputs, last.payload.get("reason"))
        if is_misdated or already_said != (name, evidence.inputs, verdict.reason):
            give(verdict, name, inputs=evidence.inputs)


def _trial_decides(
    effect: Effect, judgment: Judgment, evidence: Evidence, policy: ReviewPolicy, by_trial: bool
) -> bool:
    """A trial's verdict outweighs anyone's word. Where measurements disagree, the more wary one holds."""
    if effect.verdict == "inconclusive":
        has_news = by_trial or effect.ground != "unproven"
        return has_news and judgment.ground == "unproven"
    if effect.verdict == "disputed" or judgment.ground in ("helps", "unproven"):
        return True
    measured = [one for one in evidence.sources if one.is_measured or one.guardrails or one.erased]
    return judgment.ground != "split" and judge(measured, policy).ground in ("helps", "unproven")


def _last_verdict(view: View, record: Entry) -> Entry | None:
    """Even if it was voided. A person's limit that was erased still keeps help alone from earning support."""
    state = record.state
    if given := state.verdict_event or state.voided:
        return view.entry(given)
    ruling = view.entry(state.ruled) if state.ruled else None
    return ruling if ruling and ruling.state.erased and ruling.event.verdict == "limited" else None


def _standing(last: Entry | None, verdict: VerdictName | None, evidence: Evidence) -> VerdictName | None:
    """Only what outcomes that count have earned is kept on less evidence."""
    if last and (last.event.signal == BY_TRIAL or not evidence.results.isdisjoint(last.event.inputs)):
        return None
    return None if last and last.event.ruling and verdict != "disputed" else verdict


def _overturns(ruling: Entry, judgment: Judgment, evidence: Evidence, policy: ReviewPolicy) -> bool:
    """A ruling stands until the sources that came after it settle the question by themselves."""
    since = judge([one for one in evidence.sources if one.first > ruling.position], policy)
    # Help found within a person's limit says nothing of what lies beyond it.
    if since.verdict == "inconclusive" or (ruling.event.verdict, since.verdict) == ("limited", "supported"):
        return False
    return since.verdict != ruling.event.verdict or since.verdict == judgment.verdict


_HEAVY = 1_000  # sources behind all the records that have news
_LONG = 50  # inputs to one verdict
_GROWTH = 0.1
_AT_MOST = timedelta(days=30)


def is_heavy(records: Iterable[Entry]) -> bool:
    """On a light night, nothing waits."""
    return sum(record.state.helped + record.state.harmed for record in records) > _HEAVY


def may_wait_until(view: View, record: Entry, policy: ReviewPolicy) -> datetime | None:
    """None, unless its verdict rests on many reports, and the few that have come since give no cause for alarm."""
    state = record.state
    if not state.verdict_event:
        return None
    verdict = view.entry(state.verdict_event)
    weighed, read = len(verdict.event.inputs), verdict.event.read or 0
    # Whatever changes an earlier report also queues the record.
    if weighed < _LONG or verdict.state.erased or max(state.queued, default=0) > read:
        return None
    if verdict.event.at > now():  # a clock that ran ahead dated it
        return None

    new = [position for position in view.linked([record.claim], "outcome")[record.claim] if position > read]
    if len(new) >= _GROWTH * weighed:
        return None
    said = [
        outcome
        for report in view.entries(new).values()
        for outcome in report.event.outcomes
        if view.entry(outcome.record).claim == record.claim and bears_on_claim(outcome)
        if not report.event.self_reported
    ]
    against = -np.array([outcome.score for outcome in said], dtype=float)
    if any(outcome.role == "guardrail" for outcome in said) or betting.lately_above(against) >= math.log(
        policy.keep
    ):
        return None
    return from_micros(verdict.event.at) + _AT_MOST
