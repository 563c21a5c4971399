"""One night at a time in each scope. The lock dies with its process, so a killed worker blocks nobody."""

import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from filelock import FileLock, Timeout
from sqlalchemy import text

from afterword.ledger.database import Database, Sqlite
from afterword.ledger.errors import Conflict

_TRY_LOCK = text("SELECT pg_try_advisory_xact_lock(hashtext('afterword night'), CAST(:scope AS integer))")
_POLL_SECONDS = 0.2
# A night keeps one pooled connection for its lock and needs others, so nights must not take the whole pool.
_at_once = threading.Semaphore(4)


class Busy(Conflict):
    """Another night is running in this scope."""

    def __init__(self, message: str = "another night is running in this scope") -> None:
        super().__init__(message)


def turn(database: Database, scope: int, *, wait: bool) -> AbstractContextManager[None]:
    if isinstance(database, Sqlite):
        return _by_file(FileLock(f"{database.path}.night-{scope}.lock"), wait)
    return _by_advisory_lock(database, scope, wait)


@contextmanager
def _by_file(lock: FileLock, wait: bool) -> Iterator[None]:
    try:
        held = lock.acquire(blocking=wait, poll_interval=_POLL_SECONDS)
    except Timeout:
        raise Busy from None
    with held:
        yield


@contextmanager
def _by_advisory_lock(database: Database, scope: int, wait: bool) -> Iterator[None]:
    """A transaction's lock, which unlike a session's works through PgBouncer.

    A waiter polls, because if it blocked it would keep a pooled connection that the running night may need.
    """
    while True:
        with _at_once, database.transaction() as connection:
            if connection.run(_TRY_LOCK, scope=scope)[0][0]:
                yield
                return
        if not wait:
            raise Busy
        time.sleep(_POLL_SECONDS)
