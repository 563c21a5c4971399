"""An array that grows."""

import mmap
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Positions = NDArray[np.integer[Any]]
Scores = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]

_LARGE = 2**17  # bytes
_HUGE = 2**23  # bytes. In huge pages, rows that lie far apart are read sooner


class Column:
    def __init__(self, dtype: DTypeLike, first: Any = ()) -> None:
        self.values: NDArray[Any] = np.empty(0, dtype)
        self._room = self.values
        self._dtype = np.dtype(dtype)
        self.extend(list(first) if isinstance(first, tuple) else first)

    @classmethod
    def unfilled(cls, dtype: DTypeLike, length: int) -> "Column":
        made = cls(dtype)
        made.reserve(length)
        made.values = made._room[:length]
        return made

    def __len__(self) -> int:
        return len(self.values)

    def extend(self, more: Any) -> None:
        start, end = len(self), len(self) + len(more)
        if end > start:
            self.reserve(end)
            self._room[start:end] = more
            self.values = self._room[:end]

    def continued(self) -> "Column":
        """One to extend in this one's place. They share their rows, and this one's length stays as it is."""
        made = object.__new__(Column)
        made.values, made._room, made._dtype = self.values, self._room, self._dtype
        return made

    def copy(self) -> "Column":
        return Column(self._dtype, self.values)

    def only(self, kept: Mask) -> "Column":
        made = Column(self._dtype)
        made.reserve(len(self))
        for step in self._steps():
            made.extend(self.values[step][kept[step]])
        return made

    def with_inserted(self, places: Positions, more: NDArray[Any]) -> "Column":
        """As `np.insert`, for places that are in order."""
        made = Column(self._dtype)
        made.reserve(len(self) + len(more))
        for step in self._steps():
            within = slice(*places.searchsorted((step.start, step.stop)))
            made.extend(np.insert(self.values[step], places[within] - step.start, more[within]))
        return made

    def reserve(self, length: int) -> None:
        if length > len(self._room):
            self._room = _room_for(length + length // 2, self._dtype)
            self._room[: len(self)] = self.values
            self.values = self._room[: len(self)]

    def _steps(self) -> list[slice]:
        """Up to and including the end. A copy of the whole would stay in the heap long after its use."""
        rows = max(_LARGE // self._dtype.itemsize, 1)
        return [slice(start, start + rows) for start in range(0, len(self) + 1, rows)]


def _room_for(length: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    """A mapping of its own costs no memory until it is written to, and leaves no hole in the heap when it goes."""
    if (size := length * dtype.itemsize) < _LARGE:
        return np.empty(length, dtype)
    room = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    if size >= _HUGE and hasattr(mmap, "MADV_HUGEPAGE"):
        with suppress(OSError):  # a kernel can be built without them
            room.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(room, dtype)


def largest(scores: Scores | Positions, count: int) -> Positions:
    """Where the highest scores are, highest first. Of equals the later comes first, always."""
    if len(scores) > 4 * count:
        parted = scores.copy()
        parted.partition(-count)
        within: Positions = (scores >= parted[-count]).nonzero()[0]
        return within.take(scores.take(within).argsort(kind="stable")[: -count - 1 : -1])
    return scores.argsort(kind="stable")[: -count - 1 : -1]


def distinct(positions: Positions) -> Positions:
    """In order. Several times quicker than `np.unique` on a few hundred."""
    ordered = positions.flatten()
    ordered.sort()
    return ordered[starts_of_runs(ordered)]


def starts_of_runs(ordered: Positions) -> Mask:
    starts = np.empty(len(ordered), dtype=bool)
    starts[:1] = True
    np.not_equal(ordered[1:], ordered[:-1], out=starts[1:])
    return starts
