"""A summary of every record of some kinds, which a process keeps between calls and brings up to date at each.

It is for calls that must choose among all such records, and would otherwise read them all each time.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from sqlalchemy import bindparam, func, select

from afterword.ledger.statements import among
from afterword.ledger.tables import events
from afterword.projections.scope import Scope
from afterword.projections.state import Entry
from afterword.projections.tables import in_scope, states
from afterword.projections.view import View

_T = TypeVar("_T")

_MOST_KEPT = 512
_MOST_BYTES = 256 * 2**20

LATEST_ERASURE = select(func.max(states.c.position)).where(in_scope, states.c.kind == "erasure")
_MARKS = select(
    LATEST_ERASURE.scalar_subquery(),
    *(
        select(events.c.hash)
        .where(events.c.scope == bindparam("scope"), events.c.position == bindparam(position))
        .scalar_subquery()
        for position in ("kept", "as_of")
    ),
)
_BORN = select(states.c.position).where(
    in_scope, among(states.c.kind, "kinds"), states.c.position.between(bindparam("a"), bindparam("as_of"))
)
# Kind and position are expressions, so that the index of changes is used.
_CHANGED = select(states.c.position).where(
    in_scope,
    states.c.since > states.c.position,
    states.c.since.between(bindparam("a"), bindparam("z")),
    states.c.position + 0 < bindparam("a"),
    among(states.c.kind + "", "kinds"),
)


class _Kept(NamedTuple):
    """Never changed once made, so threads share it with no lock."""

    summaries: dict[int, Any]
    position: int = 0
    hash: bytes | None = None  # of the event there, since another ledger may take this one's place
    erasure: int | None = None  # the latest
    size: int = 0
    used: float = 0


_NOTHING = _Kept({})
_kept: dict[tuple[str, str, "Summaries[Any]"], _Kept] = {}


@dataclass(frozen=True)
class Summaries(Generic[_T]):
    kinds: tuple[str, ...]
    summarise: Callable[[Entry], _T | None]  # from the entry alone, never an erased one. None leaves it out
    weight: int = 2  # roughly how many bytes a summary takes for each of its record's

    def of(self, scope: Scope, view: View) -> Mapping[int, _T]:
        """By position, as they stand in a committed view. It reads only what differs from the last view."""
        key = scope.store.location, scope.name, self
        kept = _kept.get(key, _NOTHING)
        ((erasure, hash_then, hash_now),) = view.run(_MARKS, kept=kept.position)
        if (erasure, hash_then) != (kept.erasure, kept.hash):
            forget_erased(scope)
            kept = _NOTHING
        summaries, size = self._moved(kept, view)
        if view.position >= kept.position:
            _kept[key] = _Kept(summaries, view.position, hash_now, erasure, size, time.monotonic())
            _make_room()
            if summaries is not kept.summaries and view.run(LATEST_ERASURE)[0][0] != erasure:
                forget_erased(scope)  # the erasure's own call may have come just too early
        return summaries

    def _moved(self, kept: _Kept, view: View) -> tuple[dict[int, _T], int]:
        if view.position == kept.position:
            return kept.summaries, kept.size
        first, last = sorted((kept.position, view.position))
        changed = view.run(_CHANGED, a=first + 1, z=last, kinds=list(self.kinds)) if first else []
        if view.position > kept.position:
            summaries, new = kept.summaries.copy(), born_after(view, kept.position, self.kinds)
        else:
            summaries, new = {n: one for n, one in kept.summaries.items() if n <= view.position}, []
        size = kept.size
        for position, entry in view.entries([*(n for (n,) in changed), *new]).items():
            allowance = self.weight * (200 + len(entry.body or b""))
            size -= allowance if summaries.pop(position, None) is not None else 0
            if entry.body and (summary := self.summarise(entry)) is not None:
                summaries[position] = summary
                size += allowance
        return summaries, size


def born_after(view: View, position: int, kinds: Sequence[str]) -> list[int]:
    return sorted({n for (n,) in view.run(_BORN, a=position + 1, kinds=list(kinds))})


def forget_erased(scope: Scope) -> None:
    """Drops the scope's summaries if they were made before its latest erasure."""
    ((erasure,),) = scope.view().run(LATEST_ERASURE)
    for key, kept in _kept.copy().items():
        if key[:2] == (scope.store.location, scope.name) and kept.erasure != erasure:
            _kept.pop(key, None)


def _make_room() -> None:
    """Those used last stay. One that could never fit is made afresh for each call."""
    count, room = 0, _MOST_BYTES
    for key, kept in sorted(_kept.copy().items(), key=lambda item: -item[1].used):
        if count < _MOST_KEPT and kept.size <= room:
            count, room = count + 1, room - kept.size
        else:
            _kept.pop(key, None)
