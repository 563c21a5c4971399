"""Testing by betting, which stays valid however often one looks.

A gambler starts with 1 and stakes a fixed share of it on each score, a number from -1 to 1. If the scores
are no higher than `level` on average, the game is at best fair, and the chance that the wealth ever reaches
20 is at most 1 in 20. No one stake suits every size of effect, so the wealth is averaged over many.
All wealth here is a natural logarithm. SciPy has no such test: its own assume a single look.
"""

import math
from bisect import bisect_left
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

_STAKES = np.linspace(0.025, 0.975, 20)
_LEVELS = [step / 100 for step in range(-99, 100)]


def gains(scores: ArrayLike, level: float = 0.0) -> Floats:
    """What each score wins or loses at each stake. Rows can be added up."""
    odds = (np.asarray(scores) - level) / (1 + level)
    return np.asarray(np.log1p(np.multiply.outer(odds, _STAKES)))


def wealth(gained: Floats) -> Floats:
    """From summed `gains`."""
    return np.asarray(np.logaddexp.reduce(gained, axis=-1) - math.log(len(_STAKES)))


def above(scores: ArrayLike, level: float = 0.0) -> float:
    """The evidence that the mean is above `level`. The order of the scores does not matter."""
    values, counts = np.unique(scores, return_counts=True)
    return float(wealth(counts @ gains(values, level)))


def lately_above(scores: Floats) -> float:
    """The evidence that the mean has been above zero from some point on, averaged over all such points."""
    if not len(scores):
        return 0.0
    from_each_point = wealth(np.cumsum(gains(scores[::-1]), axis=0))
    return float(np.logaddexp.reduce(from_each_point) - math.log(len(scores)))


def are_apart(higher: Floats, lower: Floats, bar: float) -> bool:
    """Whether the evidence against a common mean reaches `bar`, whatever that mean might be."""
    steps, likeliest = _LEVELS[::6], np.concatenate([higher, lower]).mean()
    # A mean between two steps is granted the easier of them on each side.
    spans = sorted(pairwise(steps), key=lambda span: abs(sum(span) / 2 - likeliest))
    if any(above(higher, top) + above(-lower, -bottom) < bar for bottom, top in spans):
        return False
    return min(above(higher, steps[0]), above(-lower, -steps[-1])) >= bar


def interval(scores: Floats, bar: float) -> tuple[float, float]:
    """For the mean, however often it is looked at."""
    return least_mean(scores, bar), 0 - least_mean(-scores, bar)


def least_mean(scores: Floats, bar: float) -> float:
    """The highest level that the evidence, at `bar`, puts the mean above."""
    ruled_out = bisect_left(_LEVELS, True, key=lambda level: above(scores, level) < bar)
    return _LEVELS[ruled_out - 1] if ruled_out else -1.0


def wins_needed(scores: Floats, bar: float, most: int) -> int | None:
    """How many more wins would take the evidence to `bar`, if `most` are enough."""
    so_far, each = gains(scores).sum(axis=0), gains(1.0)
    needed = bisect_left(range(most + 1), True, key=lambda more: bool(wealth(so_far + more * each) >= bar))
    return needed if needed <= most else None
