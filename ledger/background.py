"""Work that a call leaves for the pause after it. Nothing may depend on its being done."""

import threading
from collections.abc import Callable, Hashable

from afterword.ledger.interruptions import no_fork
from afterword.ledger.logging import get_logger

_PAUSE_SECONDS = 0.05


class Background:
    """It waits for a pause, so that it takes no core from calls that follow each other at once."""

    def __init__(self) -> None:
        self._timers: dict[threading.Timer, Hashable] = {}

    def later(self, key: Hashable, work: Callable[[], object]) -> None:
        timer = threading.Timer(_PAUSE_SECONDS, _attempt, [work])
        timer.name, timer.daemon = "afterword-background", False  # a model that is cut off at exit can crash
        try:
            timer.start()
        except RuntimeError:  # the program is ending, or may have no more threads
            return
        self._timers[timer] = key

    def cancel(self, key: Hashable) -> None:
        """Drops the work under that key, unless it has begun."""
        for timer, own in self._timers.copy().items():
            if not timer.is_alive():
                self._timers.pop(timer, None)
            elif own == key:
                timer.cancel()

    def settle(self, key: Hashable = None) -> None:
        """Drops what has not begun, and waits for the rest: under that key, or under any."""
        timers = [timer for timer, own in self._timers.copy().items() if key in (None, own)]
        for timer in timers:
            timer.cancel()
        for timer in timers:
            timer.join()


def _attempt(work: Callable[[], object]) -> None:
    try:
        with no_fork():
            work()
    except Exception as error:  # the call that needs the work does it, and so meets the error itself
        get_logger(__name__).debug("background work failed", cause=str(error))
