"""A search among the few records that have some trait, such as telling of a change."""

from collections.abc import Callable
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from afterword.retrieval.index.column import Column, Mask, Positions, Scores, distinct
from afterword.retrieval.index.openmp import one_thread

_COMPARISONS = 6_000


class Shortlist:
    """It compares only the signs of vectors, which is rough, and quicker than any scan of the whole scope."""

    def __init__(self, width: int) -> None:
        self.position = 0  # all that have the trait are here, up to this one
        self._signs = Column(np.dtype((np.uint8, (-(-width // 8),))))
        self._owners = Column(np.intp)  # extended after the signs, so that readers need no lock
        self._records = Column(np.intp)

    def extend(self, records: Positions, owners: Positions, vectors: NDArray[Any]) -> None:
        """`owners` are the records' positions, once for each of their vectors."""
        self._signs.extend(_signs_of(vectors))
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
            own = _signs_of(queries[: max(_COMPARISONS // len(owners), 1)])
            places = places[::-1]  # of equals, FAISS keeps those that it meets first
            with one_thread():
                distances, found = faiss.knn_hamming(own, self._signs.values.take(places, axis=0), count)
            by_distance = found.ravel().take(distances.ravel().argsort(kind="stable"))
            places = places.take(list(dict.fromkeys(by_distance.tolist()))[:count])
        return distinct(owners.take(places))


def _signs_of(vectors: NDArray[Any]) -> NDArray[np.uint8]:
    return np.packbits(vectors > 0, axis=1)


def _within(ordered: Positions, allowed: Mask) -> Positions:
    return ordered[: ordered.searchsorted(len(allowed))]
