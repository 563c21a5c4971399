"""Removes what recall has kept of erased records."""

from collections.abc import Collection

import numpy as np

from afterword.projections.scope import Scope
from afterword.retrieval import receipts
from afterword.retrieval.index import stored
from afterword.retrieval.index.files import remove_files


def purge(
    scope: Scope, positions: Collection[int], *, sessions: Collection[str] = (), everything: bool = False
) -> int:
    """Deletes these records' vectors and the scope's index files, and gives how many receipts it blanked.

    Those are the receipts that showed one of the records or came from one of the `sessions`, or with
    `everything` all of them. It is safe to repeat. Other processes drop their own copies when they see
    the erasure in the ledger.
    """
    doomed = np.zeros(max(positions, default=0) + 2, dtype=bool)
    doomed[list(positions)] = True
    doomed |= everything
    stored.remove(scope.store.vectors, scope.view().head.id, lambda some: doomed.take(some, mode="clip"))
    remove_files(scope.store.cache, scope.name)
    return receipts.blank(scope, positions, sessions=sessions, everything=everything)
