"""An array that grows."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Positions = NDArray[np.integer[Any]]
Scores = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]


class Column:
    def __init__(self, dtype: DTypeLike, first: Any = ()) -> None:
        self.values: NDArray[Any] = np.empty(0, dtype)
        self._room = self.values
        self._dtype = np.dtype(dtype)
        self.extend(list(first) if isinstance(first, tuple) else first)

    def __len__(self) -> int:
        return len(self.values)

    def extend(self, more: Any) -> None:
        start, end = len(self), len(self) + len(more)
        if end > start:
            self.reserve(end)
            self._room[start:end] = more
            self.values = self._room[:end]

    def reserve(self, length: int) -> None:
        if length > len(self._room):
            # The spare half costs no memory until it is written to.
            self._room = np.empty(length + length // 2, self._dtype)
            self._room[: len(self)] = self.values
            self.values = self._room[: len(self)]


def largest(scores: Scores, count: int) -> Positions:
    """Where the highest scores are, highest first. Of equals the later comes first, always."""
    if len(scores) > 4 * count:
        within: Positions = (scores >= np.partition(scores, -count)[-count]).nonzero()[0]
        return within.take(scores[within].argsort(kind="stable")[::-1][:count])
    return scores.argsort(kind="stable")[::-1][:count]


def distinct(positions: Positions) -> Positions:
    """In order. Several times quicker than `np.unique` on a few hundred."""
    ordered = np.sort(positions, axis=None)
    return ordered[starts_of_runs(ordered)]


def starts_of_runs(ordered: Positions) -> Mask:
    starts = np.empty(len(ordered), dtype=bool)
    starts[:1] = True
    np.not_equal(ordered[1:], ordered[:-1], out=starts[1:])
    return starts
