"""How a server's threads share Python's one lock: searches take turns, and long work is handed to another process.

Each array operation lets go of that lock for a few microseconds. Left to themselves, eight threads hand it over 350
times in a recall, which nearly doubles its cost. So a search passes its turn on only when it waits for a model or a
database. A turn protects no data, and one that lasts is simply ignored.
"""

import threading
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar

_T = TypeVar("_T")
_LONGEST = 0.02  # seconds

_turn = threading.Lock()
_taken_at = 0.0
_holder: int | None = None
_players: set[int] = set()

can_hand_over = ContextVar("can_hand_over", default=False)  # set for a call that can be run again elsewhere


class HandOver(Exception):
    """The call has long work ahead, which would hold up other scopes."""


def hand_over() -> None:
    """Before long work. It returns if there is nobody to hand that to, or nobody to hold up."""
    if can_hand_over.get():
        raise HandOver


def in_turns(work: Callable[..., _T], *arguments: Any) -> _T:
    _players.add(me := threading.get_ident())
    try:
        _take(me)
        return work(*arguments)
    finally:
        _players.discard(me)
        _pass_on(me)


def out_of_turn(wait: Callable[..., _T], /, *arguments: Any, **named: Any) -> _T:
    """For a call that needs Python's lock little or not at all."""
    if (me := threading.get_ident()) != _holder:
        return wait(*arguments, **named)
    _pass_on(me)
    try:
        return wait(*arguments, **named)
    finally:
        _take(me)


def is_crowded() -> bool:
    """If so, a second thread would not make a search any quicker."""
    return len(_players) > 1


def _take(me: int) -> None:
    global _taken_at, _holder
    while not _turn.acquire(timeout=max(0, _taken_at + _LONGEST - time.monotonic())):
        if time.monotonic() >= _taken_at + _LONGEST:
            return
    _taken_at, _holder = time.monotonic(), me


def _pass_on(me: int) -> None:
    global _taken_at, _holder
    if _holder == me:
        _taken_at, _holder = time.monotonic(), None
        _turn.release()
