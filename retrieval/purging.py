"""Removes what recall has kept of erased records."""

from collections.abc import Collection

import numpy as np

from afterword.projections.scope import Scope
from afterword.retrieval import receipts
from afterword.retrieval.index import stored
from afterword.retrieval.index.files import remove_files
from afterword.retrieval.summaries import forget_erased


def purge(scope: Scope, positions: Collection[int]) -> None:
    """Deletes these records' vectors and the scope's index files, and blanks the receipts that showed them.

    It is safe to repeat. Other processes drop their own copies when they see the erasure in the ledger.
    """
    doomed = np.zeros(max(positions, default=0) + 2, dtype=bool)
    doomed[list(positions)] = True
    stored.remove(scope.store.vectors, scope.view().head.id, lambda some: doomed.take(some, mode="clip"))
    remove_files(scope.store.cache, scope.name)
    forget_erased(scope)
    receipts.blank(scope, receipts.showing_any(scope, positions))
