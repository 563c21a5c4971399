"""Which records hold each term, and how often."""

from collections import Counter
from dataclasses import dataclass, field
from hashlib import blake2b
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword.retrieval.index.column import Column, Mask, Positions, distinct

_COUNT_BITS = 8
_MOST_COUNTED = 2**_COUNT_BITS - 1


class Postings(NamedTuple):
    positions: Positions  # in order
    counts: NDArray[np.uint8]


@dataclass
class Keywords:
    """Settled postings lie in flat arrays, term after term. New ones wait in lists until `settle`."""

    digests: Column = field(default_factory=lambda: Column(np.uint64))
    starts: Column = field(default_factory=lambda: Column(np.int64, [0]))
    positions: Column = field(default_factory=lambda: Column(np.int32))
    counts: Column = field(default_factory=lambda: Column(np.uint8))
    recent: dict[str, list[int]] = field(default_factory=dict)

    def add(self, position: int, terms: list[str]) -> None:
        recent, shifted = self.recent, position << _COUNT_BITS
        for term, count in Counter(terms).items():
            recent.setdefault(term, []).append(shifted | min(count, _MOST_COUNTED))

    def postings(self, term: str, as_of: int) -> Postings:
        digest, digests = np.uint64(_digest(term)), self.digests.values
        slot = digests.searchsorted(digest)
        known = slot < len(digests) and digests[slot] == digest
        span = slice(*self.starts.values[slot : slot + 2]) if known else slice(0)
        positions, counts = self.positions.values[span], self.counts.values[span]
        if term in self.recent:
            new = _unpacked(np.array(self.recent[term]))
            positions = np.concatenate((positions, new.positions))
            counts = np.concatenate((counts, new.counts))
        if len(positions) and positions[-1] > as_of:
            end = positions.searchsorted(np.int32(as_of), "right")
            return Postings(positions[:end], counts[:end])
        return Postings(positions, counts)

    def settle(self) -> None:
        if not self.recent:
            return
        by_digest = sorted((_digest(term), packed) for term, packed in self.recent.items())
        new_digests = np.array([digest for digest, _ in by_digest], dtype=np.uint64)
        new_sizes = np.array([len(packed) for _, packed in by_digest])
        new = _unpacked(np.fromiter(chain.from_iterable(packed for _, packed in by_digest), np.int64))

        old_digests, old_starts = self.digests.values, self.starts.values
        places = np.repeat(old_starts[old_digests.searchsorted(new_digests, "right")], new_sizes)
        digests = np.union1d(old_digests, new_digests)
        sizes = np.zeros(len(digests) + 1, dtype=np.int64)
        sizes[1 + digests.searchsorted(old_digests)] += np.diff(old_starts)
        sizes[1 + digests.searchsorted(new_digests)] += new_sizes

        self.positions = self.positions.with_inserted(places, new.positions)
        self.counts = self.counts.with_inserted(places, new.counts)
        self.digests, self.starts = Column(np.uint64, digests), Column(np.int64, sizes.cumsum())
        self.recent = {}

    def forget(self, erased: Mask) -> None:
        self.settle()
        kept, starts = ~erased.take(self.positions.values), self.starts.values
        starts = starts - np.flatnonzero(~kept).searchsorted(starts)
        self.digests = self.digests.only(starts[1:] > starts[:-1])
        self.starts = Column(np.int64, distinct(starts))
        self.positions, self.counts = self.positions.only(kept), self.counts.only(kept)


def _digest(term: str) -> int:
    """Stands for a term, so that an index loads as plain arrays with no dictionary to build."""
    return int.from_bytes(blake2b(term.encode(), digest_size=8).digest())


def _unpacked(packed: NDArray[np.int64]) -> Postings:
    return Postings((packed >> _COUNT_BITS).astype(np.int32), (packed & _MOST_COUNTED).astype(np.uint8))
