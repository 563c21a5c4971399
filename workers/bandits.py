"""Two rules for choosing among strategies. Each gives the chance with which every strategy is to be picked."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_DRAWS = 1000


class Trials(NamedTuple):
    successes: int
    n: int


def ucb1(arms: Sequence[Trials], _random: np.random.Generator) -> NDArray[np.float64]:
    """The highest mean + sqrt(2 ln t / n), after each has been tried. Equals share the chance."""
    successes, n = np.array(arms, dtype=float).T
    if n.all():
        bounds = successes / n + np.sqrt(2 * np.log(n.sum()) / n)
        best = bounds == bounds.max()
    else:
        best = n == 0
    return np.asarray(best / best.sum())


def thompson(arms: Sequence[Trials], random: np.random.Generator) -> NDArray[np.float64]:
    """How often each comes top when rates are drawn from their Beta posteriors."""
    successes, n = np.array(arms, dtype=float).T
    rates = random.beta(1 + successes, 1 + n - successes, size=(_DRAWS, len(arms)))
    return np.bincount(rates.argmax(axis=1), minlength=len(arms)) / _DRAWS


RULES = {"ucb1": ucb1, "thompson": thompson}


def pick(rule: str, arms: Sequence[Trials], random: np.random.Generator) -> tuple[int, list[float]]:
    """One strategy, and the very chances by which it was drawn."""
    chances = RULES[rule](arms, random)
    return int(random.choice(len(arms), p=chances)), chances.tolist()
