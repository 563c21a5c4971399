"""Work that a call leaves for the pause after it. Nothing may depend on its being done."""

import threading
import time
from collections.abc import Callable, Hashable
from contextlib import suppress

from afterword.ledger.interruptions import no_fork
from afterword.ledger.logging import get_logger

_PAUSE_SECONDS = 0.05


class _Timer(threading.Thread):
    """Its work can be replaced and put off while it waits, which costs far less than a new thread."""

    def __init__(self, key: Hashable, work: Callable[[], object]) -> None:
        super().__init__(name="afterword-background", daemon=False)  # a model that is cut off at exit can crash
        self.key, self.stop = key, threading.Event()
        self._work: Callable[[], object] | None = work
        self._due = time.monotonic() + _PAUSE_SECONDS
        self._waits, self._lock = True, threading.Lock()

    def replace(self, work: Callable[[], object] | None) -> bool:
        """False if it is too late for that."""
        with self._lock:
            if self._waits:
                self._work, self._due = work, time.monotonic() + _PAUSE_SECONDS
            return self._waits

    def run(self) -> None:
        while self._waits:
            is_stopped = self.stop.wait(self._due - time.monotonic())
            with self._lock:
                self._waits = not is_stopped and time.monotonic() < self._due
        work, self._work = self._work, None
        if work and not is_stopped:
            _attempt(work)


class Background:
    """It waits for a pause, so that it takes no core from calls that follow each other at once."""

    def __init__(self) -> None:
        self._timers: set[_Timer] = set()

    def later(self, key: Hashable, work: Callable[[], object]) -> None:
        """It takes the place of any work that waits under that key."""
        if not self._replace(key, work):
            with suppress(RuntimeError):  # the program is ending, or may have no more threads
                (timer := _Timer(key, work)).start()
                self._timers.add(timer)

    def cancel(self, key: Hashable) -> None:
        """Drops the work under that key, unless it has begun."""
        self._replace(key, None)

    def _replace(self, key: Hashable, work: Callable[[], object] | None) -> bool:
        self._timers -= {timer for timer in self._timers.copy() if not timer.is_alive()}
        return any(timer.key == key and timer.replace(work) for timer in self._timers.copy())

    def settle(self, key: Hashable = None) -> None:
        """Drops what has not begun, and waits for the rest: under that key, or under any."""
        timers = [timer for timer in self._timers.copy() if key in (None, timer.key)]
        for timer in timers:
            timer.stop.set()
        for timer in timers:
            timer.join()


def _attempt(work: Callable[[], object]) -> None:
    try:
        with no_fork():
            work()
    except Exception as error:  # the call that needs the work does it, and so meets the error itself
        get_logger(__name__).debug("background work failed", cause=str(error))
