"""Lays out a record's outcomes: a dot for each independent source, and the interval as they came in."""

import math
from dataclasses import dataclass

import numpy as np

from afterword.projections.state import Entry
from afterword.projections.view import View
from afterword.retrieval.policy import policy_in
from afterword.workers.review import betting
from afterword.workers.review.sources import evidence_of

_LEFT, _RIGHT, _MIDDLE, _HALF = 84, 880, 100, 84
_MOST_INTERVALS = 16
_MOST_DOTS = 500


@dataclass(frozen=True)
class Plot:
    dots: list[tuple[float, float, Entry]]
    intervals: list[tuple[float, float, float, float]]  # x, then the y of the low end, the mean and the high end
    sources: int
    mean: float
    interval: tuple[float, float]
    set_aside: dict[str, int]


def plot_of(view: View, record: Entry) -> Plot | None:
    if not record.state.last_outcome:
        return None
    evidence, policy = evidence_of(view, record), policy_in(view).review
    sources = evidence.sources
    count = len(sources)
    if not count:
        return Plot([], [], 0, 0.0, (-1.0, 1.0), evidence.set_aside)

    def x(number: int) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * (number - 0.5) / count, 1)

    def y(score: float) -> float:
        return round(_MIDDLE - _HALF * score, 1)

    scores = np.array([source.score for source in sources])
    looks = range(count, 0, -math.ceil(count / _MOST_INTERVALS))
    bounds = {seen: betting.interval(scores[:seen], math.log(policy.threshold)) for seen in looks}
    dots = [(x(number), y(one.score), one.deciding) for number, one in enumerate(sources, 1) if one.deciding]
    return Plot(
        dots=dots[-_MOST_DOTS:],
        intervals=[(x(n), y(low), y(float(scores[:n].mean())), y(high)) for n, (low, high) in bounds.items()],
        sources=count,
        mean=float(scores.mean()),
        interval=bounds[count],
        set_aside=evidence.set_aside,
    )
