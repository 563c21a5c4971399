"""Remembers what was worked out about a text, and none of its words. A profile's lines recur in every prompt."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar

_T = TypeVar("_T", int, bool)
_MOST = 16_384


def by_digest(read: Callable[[str], _T]) -> Callable[[str], _T]:
    """For a pure function. `lru_cache` would keep the text, which may be erased."""
    known: dict[int, _T] = {}

    @wraps(read)
    def remembered(text: str) -> _T:
        if (found := known.get(digest := hash(text))) is None:
            if len(known) >= _MOST:
                known.clear()
            found = known[digest] = read(text)
        return found

    return remembered
