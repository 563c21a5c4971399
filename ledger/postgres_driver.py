"""A PostgreSQL connection that gives up on a server that has fallen silent.

TCP's own limits notice a host that has gone, but not a frozen server or a stuck proxy, whose host still answers.
"""

import math
import time
from typing import Any

import psycopg

from afterword.ledger.turns import out_of_turn


class Driver(psycopg.Connection[Any]):
    silence = math.inf  # the seconds for which it waits for any one reply

    def wait(self, gen: Any, *arguments: Any, **named: Any) -> Any:
        return out_of_turn(super().wait, self._limited(gen), *arguments, **named)

    def _limited(self, steps: Any) -> Any:
        """psycopg resumes it with what the socket is ready for, and with nothing ten times a second."""
        try:
            wanted, heard_at = next(steps), time.monotonic()
            while True:
                if ready := (yield wanted):
                    heard_at = time.monotonic()
                elif time.monotonic() - heard_at > self.silence:
                    self.pgconn.finish()
                    raise psycopg.OperationalError(f"it did not answer for {self.silence:g} s")
                wanted = steps.send(ready)
        except StopIteration as end:
            return end.value
