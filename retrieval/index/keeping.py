"""The indexes that a process keeps in memory: those used last, up to a total size."""

import os
import threading
from collections import OrderedDict

from afterword.projections.scope import Scope
from afterword.retrieval.embedding.loading import load_model
from afterword.retrieval.index.following import Index

# The one in use is kept whatever its size.
_MOST_BYTES = int(os.environ.get("AFTERWORD_INDEX_MEGABYTES") or 512) * 2**20
_MOST_INDEXES = 256

_kept: OrderedDict[tuple[str, str, str], Index] = OrderedDict()
_keeping = threading.Lock()


def index_of(scope: Scope) -> Index:
    """It outlives the `Memory`, so that opening a store again costs nothing. Call `catch_up` before use."""
    model = load_model(scope.store.model)
    key = (scope.store.location, scope.name, model.name)
    _ = model.width  # may ask an endpoint, so not under the lock
    with _keeping:
        was_last = bool(_kept) and next(reversed(_kept)) == key
        index = _kept[key] = _kept.pop(key) if key in _kept else Index(scope, model)
        index.scope = scope
        size = 0 if was_last else sum(kept.size for kept in _kept.values())
        while len(_kept) > 1 and (size > _MOST_BYTES or len(_kept) > _MOST_INDEXES):
            size -= _kept.popitem(last=False)[1].size
        return index


def forget_all() -> None:
    """As in a new process. A forked child needs this: no thread of its own would release the parent's locks."""
    global _keeping
    _keeping = threading.Lock()
    _kept.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=forget_all)
