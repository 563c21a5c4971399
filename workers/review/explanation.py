"""A judgment as the figures and sentences that its verdict carries."""

import json
import math
from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np

from afterword.ledger.kinds.conditions import Condition
from afterword.ledger.kinds.housekeeping import Verdict
from afterword.ledger.kinds.measurements import Arm
from afterword.ledger.kinds.policies import ReviewPolicy
from afterword.projections.state import Entry
from afterword.projections.write.attribution import same_metric
from afterword.workers.review import betting
from afterword.workers.review.judgment import Ground, Judgment, judge
from afterword.workers.review.sources import Evidence, Source, Split

_GROUNDS: dict[Ground, str] = {
    "helps": "It helps more often than chance explains.",
    "harms": "It harms more often than chance explains.",
    "turned": "The latest outcomes have turned against it.",
    "guardrail": "A guardrail worsens more often than chance explains.",
    "breach": "A guardrail was breached.",
    "erasure": "Its outcomes conflict, and erased ones may have shown why.",
    "unproven": "Chance could explain its outcomes.",
}
_SIGNS = {"!=": "is not", "<=": "is at most", ">=": "is at least"}


def explain(
    judgment: Judgment, evidence: Evidence, policy: ReviewPolicy, now: datetime, *, has_an_aim: bool
) -> Verdict:
    """For a `limited` verdict, the effect is that within its condition."""
    split, bar = judgment.split, math.log(policy.threshold)
    counted = [one for one in evidence.sources if one.deciding]
    weighed = split.inside if split else counted
    scores = np.array([one.score for one in weighed], dtype=float)
    inconclusive = judgment.verdict == "inconclusive"
    lift = _change([one.objective for one in weighed if one.objective])

    if split:
        sentences = [f"It holds where {_prose(split)}: {_tally(weighed)}. Elsewhere {_tally(split.outside)}."]
    elif counted:
        sentences = [_GROUNDS[judgment.ground], f"{_tally(counted)}."]
    else:
        sentences = [_GROUNDS[judgment.ground] if judgment.ground != "unproven" else "No outcome counts yet."]
    if weighed:
        sentences.append(_basis(weighed))
    if lift:
        sentences.append(f"The measured change in {lift[0]} is {lift[1]:+.1%}.")
        if not has_an_aim and any("direction" not in one.objective.payload for one in weighed if one.objective):
            sentences.append("No direction was given for it, so a rise counts as help.")
    if judgment.ground in ("guardrail", "breach"):
        sentences += _guardrails(evidence.sources)
    if not inconclusive and judge(evidence.sources, policy).verdict != judgment.verdict:
        sentences.append("That would not earn this verdict afresh, but it is enough to keep it.")
    if evidence.set_aside:
        sentences.append(
            f"Reports not counted: {'; '.join(f'{n} {why}' for why, n in sorted(evidence.set_aside.items()))}."
        )

    return Verdict(
        reason=" ".join(sentences),
        conditions=(Condition(text=_prose(split), test={split.field: split.test}),) if split else (),
        review_at=now + timedelta(days=policy.inconclusive_days if inconclusive else policy.again_days),
        sources=len(counted),
        helped=sum(one.score > 0 for one in counted),
        harmed=sum(one.score < 0 for one in counted),
        effect=round(float(scores.mean()), 3) if weighed else None,
        interval=betting.interval(scores, bar) if weighed else None,
        lift=lift[1] if lift else None,
        would_settle=_would_settle(judgment.ground, scores, bar, evidence) if inconclusive else None,
    )


def _basis(sources: Sequence[Source]) -> str:
    measured = sum(one.is_measured for one in sources)
    if 0 < measured < len(sources):
        return f"That was measured against a baseline by {measured}, and only reported by the rest."
    return "That was measured against a baseline." if measured else "That was reported, not measured."


def _tally(sources: Sequence[Source]) -> str:
    helped, harmed = sum(one.score > 0 for one in sources), sum(one.score < 0 for one in sources)
    noun = "source" if len(sources) == 1 else "sources"
    return f"{helped} of {len(sources)} independent {noun} found help and {harmed} harm"


def _guardrails(sources: Sequence[Source]) -> list[str]:
    worsened = sorted({number for one in sources for number, score in one.guardrails.items() if score < 0})
    changes = (_change([one.readings[number] for one in sources if number in one.readings]) for number in worsened)
    return [f"The guardrail {metric} changed by {change:+.1%}." for metric, change in filter(None, changes)]


def _prose(split: Split) -> str:
    def shown(value: object) -> str:
        return value if isinstance(value, str) else json.dumps(value)

    if isinstance(split.test, dict):
        ((sign, bound),) = split.test.items()
        return f"{split.field} {_SIGNS[sign]} {shown(bound)}"
    values = split.test if isinstance(split.test, list) else [split.test]
    return f"{split.field} is {' or '.join(map(shown, values))}"


def _change(readings: Sequence[Entry]) -> tuple[str, float] | None:
    """The metric and its Mantel-Haenszel ratio less one, if all measured the same and none is erased."""
    measured = [one.payload for one in readings if "baseline" in one.payload]
    is_whole = measured and not any(one.state.erased for one in readings)
    if not (is_whole and all(same_metric(payload["metric"], measured[0]["metric"]) for payload in measured)):
        return None
    with_it = without_it = 0.0
    for payload in measured:
        treated, baseline = Arm(**payload["treated"]), Arm(**payload["baseline"])
        weight = treated.n * baseline.n / (treated.n + baseline.n)
        with_it += weight * treated.value
        without_it += weight * baseline.value
    ratio = with_it / without_it if without_it > 0 else math.inf
    return (measured[0]["metric"], round(ratio - 1, 4)) if math.isfinite(ratio) else None


def _would_settle(ground: Ground, scores: betting.Floats, bar: float, evidence: Evidence) -> str:
    if ground == "breach":
        return "More measurements of the guardrail, or a correction if the breach was a fault in measuring."
    if ground == "erasure":
        return "Enough new independent sources to earn a verdict by themselves, with their context recorded."
    most = 1_000
    to_support, to_dispute = (
        betting.wins_needed(side, bar, most) or f"over {most:,}" for side in (scores, -scores)
    )
    advice = f"More independent sources: {to_support} finding clear help, or {to_dispute} finding clear harm."
    if evidence.results:
        advice = f"A trial, which tells its effect from how tasks went: see `start_trials`. Or m{advice[1:]}"
    elif evidence.set_aside:
        advice += " Each must be new to it, and a measurement must set its objective against a concurrent baseline"
        advice += ", for a change that tried no other lesson."
    if min(sum(scores > 0), sum(scores < 0)) > 1:
        advice += " No recorded context separates help from harm: record the circumstances of each outcome."
    return advice
