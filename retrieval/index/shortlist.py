"""A search among the few records that have some trait, such as telling of a change."""

from collections.abc import Callable
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from afterword.retrieval.index.column import Column, Mask, Positions, Scores, distinct, largest

_COMPARISONS = 6_000


class Shortlist:
    """It compares only the signs of vectors, which is rough, and quicker than any scan of the whole scope."""

    def __init__(self, width: int) -> None:
        self.position = 0  # all that have the trait are here, up to this one
        self._bytes = -(-width // 64) * 8  # FAISS compares whole words
        self._signs = Column(np.dtype((np.uint8, (self._bytes,))))
        self._owners = Column(np.intp)  # extended after the signs, so that readers need no lock
        self._records = Column(np.intp)

    def extend(self, records: Positions, owners: Positions, vectors: NDArray[Any]) -> None:
        """`owners` are the records' positions, once for each of their vectors."""
        self._signs.extend(self._signs_of(vectors))
        self._owners.extend(owners)
        self._records.extend(records)

    def among(self, allowed: Mask) -> Positions:
        records = _within(self._records.values, allowed)
        return np.asarray(records[allowed.take(records)])

    def nearest(
        self, queries: Scores, count: int, allowed: Mask, test: Callable[[Positions], Mask] | None = None
    ) -> Positions:
        """In order of position: the records of the `count` passages that are nearest to any of the queries.

        The longer the list, the fewer of them it has time for, so the first should stand for all.
        """
        owners = _within(self._owners.values, allowed)
        places = (allowed.take(owners) & test(owners) if test else allowed.take(owners)).nonzero()[0]
        if len(places) > count:
            own, signs = self._signs_of(queries[: max(_COMPARISONS // len(owners), 1)]), self._signs.values
            distances = np.empty((len(own), len(owners)), np.int32)
            given = faiss.swig_ptr(own), faiss.swig_ptr(signs), len(own), len(owners), self._bytes
            faiss.hammings(*given, faiss.swig_ptr(distances))  # type: ignore[attr-defined]
            places = places.take(largest(-distances.min(axis=0).take(places), count))
        return distinct(owners.take(places))

    def _signs_of(self, vectors: NDArray[Any]) -> NDArray[np.uint8]:
        bits = np.zeros((len(vectors), 8 * self._bytes), dtype=bool)
        np.greater(vectors, 0, out=bits[:, : vectors.shape[1]])
        return np.packbits(bits, axis=1)


def _within(ordered: Positions, allowed: Mask) -> Positions:
    return ordered[: ordered.searchsorted(len(allowed))]
