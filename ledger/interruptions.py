"""What keeps a store usable when a fork or a signal's exception, such as Ctrl-C, comes in the middle of a call."""

import contextlib
import os
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from weakref import WeakSet

from afterword.ledger.errors import StoreError

_FORK_WAIT_SECONDS = 30

# A server sets this, so that a write which has waited for its lock is dropped if nobody wants it any more.
caller_has_gone: ContextVar[Callable[[], bool] | None] = ContextVar("caller_has_gone", default=None)

_mine = threading.local()
_guards: "WeakSet[threading.RLock]" = WeakSet()
_forking = threading.RLock()


def no_fork() -> "threading.RLock":
    """A fork waits while any thread holds this. Each has its own, so threads never wait for each other."""
    try:
        guard: threading.RLock = _mine.guard
    except AttributeError:
        with _forking:
            _guards.add(guard := threading.RLock())
            _mine.guard = guard
    return guard


@contextlib.contextmanager
def thread_lock(lock: "threading.RLock", deadline: float) -> Iterator[bool]:
    """Gives whether the lock was had by then.

    An RLock knows its owner, so it can be released even if an interrupt hides whether it was taken.
    """
    if lock._is_owned():  # type: ignore[attr-defined]
        raise StoreError("a write cannot begin inside another write of the same thread")
    try:
        yield lock.acquire(False) or lock.acquire(timeout=max(0, deadline - time.monotonic()))
    finally:
        try:  # noqa: SIM105 - an interrupt could strike as `suppress` is entered
            lock.release()
        except RuntimeError:
            pass


def around_forks(before: Callable[[], None], in_child: Callable[[bool], None]) -> None:
    """`before` runs once no thread holds `no_fork`. `in_child` is told whether that came about in time."""
    held = contextlib.ExitStack()
    quiet = False

    def pause() -> None:
        nonlocal quiet
        _forking.acquire()
        held.callback(_forking.release)
        quiet, deadline = False, time.monotonic() + _FORK_WAIT_SECONDS
        if no_fork()._is_owned():  # type: ignore[attr-defined]
            return
        for guard in list(_guards):
            if not guard.acquire(timeout=max(0, deadline - time.monotonic())):
                return
            held.callback(guard.release)
        before()
        quiet = True

    def resume_in_parent() -> None:
        held.pop_all().close()  # emptied first, because the next fork may begin as soon as this one lets go

    def resume_in_child() -> None:
        held.close()
        _guards.intersection_update([no_fork()])
        in_child(quiet)

    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=pause, after_in_parent=resume_in_parent, after_in_child=resume_in_child)


def after_fork(reset: Callable[[], None]) -> None:
    """Runs `reset` in each forked child, which has its parent's locks but not the threads that held them."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=reset)


def release_abandoned(error: BaseException) -> None:
    """Ends the `with` blocks that `error` struck just as they were being entered or left.

    Their generators would keep their locks for as long as the traceback lives, and a notebook keeps the
    last one. Only contextlib's frames refer to them, so clearing those frames closes them.
    """
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if frame.f_globals is vars(contextlib):
            with contextlib.suppress(RuntimeError):  # it is still running
                frame.clear()
