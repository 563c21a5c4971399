"""One SQLite file or one PostgreSQL database, and what differs between the two."""

import math
import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any
from weakref import WeakSet

from filelock import lock_descriptor, unlock_descriptor
from sqlalchemy import URL, ClauseElement, Engine, PoolProxiedConnection, create_engine, event, exc
from sqlalchemy.pool import ConnectionPoolEntry

from afterword.ledger.errors import StoreError
from afterword.ledger.statements import Connection, Row

_LOCK_SECONDS = 120
_TRUSTED_SECONDS = 1


class Database:
    begin = "BEGIN ISOLATION LEVEL READ COMMITTED"
    _begin_reading = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"

    def __init__(self, engine: Engine, name: str) -> None:
        self.engine = engine
        self.name = name  # for messages, so with no password
        self._failures = (
            engine.dialect.loaded_dbapi.Error,
            exc.DBAPIError,
            exc.InvalidRequestError,
            exc.TimeoutError,
        )
        _OPEN.add(self)

    def run(self, statement: ClauseElement, /, **parameters: Any) -> list[Row]:
        """Runs one statement outside any transaction. For reading: writes need the lock."""
        with self.connect() as connection:
            return connection.run(statement, **parameters)

    def write(self, statement: ClauseElement, /, **parameters: Any) -> list[Row]:
        """Runs one statement as a transaction of its own."""
        with self.write_lock():
            return self.run(statement, **parameters)

    def run_sql(self, sql: str, parameters: Sequence[object]) -> list[Row]:
        """For a query that must also run where SQLAlchemy is not imported. Parameters are marked `?`."""
        with self.connect() as connection:
            marked = sql if self.engine.dialect.paramstyle == "qmark" else sql.replace("?", "%s")
            connection.cursor.execute(marked, parameters)
            return list(connection.cursor.fetchall())

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        try:
            pooled = self._take()
            try:
                yield Connection(pooled.cursor(), self.engine.dialect)
            finally:
                self._give_back(pooled)
        except self._failures as error:
            raise self.failure(error) from error

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """Commits all that the block writes, or none of it."""
        with self.write_lock(), self.connect() as connection:
            connection.cursor.execute(self.begin)
            yield connection
            connection.cursor.execute("COMMIT")

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """For a long read that no other process's commit may show in, not even an erasure."""
        with self.connect() as connection:
            connection.cursor.execute(self._begin_reading)
            yield connection

    def failure(self, error: BaseException) -> StoreError:
        cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
        return StoreError(f"the store at {self.name} failed: {cause}")

    def write_lock(self) -> AbstractContextManager[object]:
        return nullcontext()

    def scrub(self) -> None:
        """Leaves no copy of deleted rows in the database's files, where that is in a client's power."""

    def close(self) -> None:
        self.engine.dispose()

    def _take(self) -> PoolProxiedConnection:
        return self.engine.raw_connection()

    def _give_back(self, pooled: PoolProxiedConnection) -> None:
        pooled.close()  # rolls back whatever was left open


class Postgres(Database):
    def __init__(self, url: URL) -> None:
        engine = create_engine(
            url.set(drivername="postgresql+psycopg"),
            paramstyle="format",
            isolation_level="AUTOCOMMIT",
            pool_size=10,
            # A plan prepared while a table was small stays in use when it is large.
            connect_args={"prepare_threshold": None, "connect_timeout": url.query.get("connect_timeout", 10)},
        )

        @event.listens_for(engine, "checkout")
        def check(connection: Any, record: ConnectionPoolEntry, _proxy: object) -> None:
            """As `pool_pre_ping`, which would double a recall's round trips. Here only an idle one is pinged."""
            last, record.info["used"] = record.info.get("used", math.inf), time.monotonic()
            try:
                # Neither waits. A server that has hung up sent its reason first, and then the end.
                connection.pgconn.consume_input()
                connection.pgconn.consume_input()
                if time.monotonic() - last > _TRUSTED_SECONDS:
                    connection.execute("")
            except engine.dialect.loaded_dbapi.Error as error:
                raise exc.DisconnectionError from error

        super().__init__(engine, url.set(query={}).render_as_string(hide_password=True))


class Sqlite(Database):
    # A plain BEGIN would fail at its first write, without waiting, if another writer had gone first.
    begin = "BEGIN IMMEDIATE"
    _begin_reading = "BEGIN"

    def __init__(self, path: Path, *, durable: bool, if_damaged: str = "") -> None:
        engine = create_engine(
            URL.create("sqlite", database=str(path)),
            isolation_level="AUTOCOMMIT",
            max_overflow=-1,
            connect_args={"timeout": _LOCK_SECONDS},
        )

        @event.listens_for(engine, "connect")
        def configure(connection: sqlite3.Connection, _record: object) -> None:
            connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            connection.execute("PRAGMA secure_delete = ON")

        super().__init__(engine, str(path))
        self.path = path
        self._if_damaged = if_damaged
        self._lock_file = f"{path}.lock"
        self._thread_locks: dict[int, threading.Lock] = {}
        # Going through the pool costs more than most reads, so the last connection used stays out of it.
        self._spare: list[PoolProxiedConnection] = []

    def failure(self, error: BaseException) -> StoreError:
        failure = super().failure(error)
        code = getattr(getattr(error, "orig", error), "sqlite_errorcode", 0) & 0xFF
        if self._if_damaged and code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return StoreError(f"{failure}; {self._if_damaged}")
        return failure

    @contextmanager
    def write_lock(self) -> Iterator[None]:
        """Puts writers in a queue, first among threads and then among processes.

        SQLite before 3.51.3 can lose a commit that overlaps another connection's checkpoint. Checkpoints
        run inside COMMIT, so under this lock the two never overlap.
        """
        # A forked child must not inherit a lock that one of its parent's threads held.
        with self._thread_locks.setdefault(os.getpid(), threading.Lock()):
            try:
                descriptor = os.open(self._lock_file, os.O_RDWR | os.O_CREAT, 0o666)
            except OSError as error:
                raise StoreError(f"cannot lock {self.name} for writing: {error}") from error
            try:
                deadline = time.monotonic() + _LOCK_SECONDS
                while not lock_descriptor(descriptor, blocking=False):
                    if time.monotonic() > deadline:
                        raise StoreError(f"another process has been writing to {self.name} for {_LOCK_SECONDS} s")
                    time.sleep(0.001)
                yield
            finally:
                unlock_descriptor(descriptor)
                os.close(descriptor)

    def scrub(self) -> None:
        # `secure_delete` zeroes a deleted row, but not the copies left where rows moved between pages.
        with self.write_lock(), self.connect() as connection:
            connection.cursor.execute("VACUUM")
            connection.cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            busy, *_ = connection.cursor.fetchall()[0]
        if busy:
            raise StoreError(f"a long read of {self.name} keeps erased text in its log; opening it again retries")

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._spare.pop().close()
        super().close()

    def _take(self) -> PoolProxiedConnection:
        try:
            return self._spare.pop()
        except IndexError:
            return super()._take()

    def _give_back(self, pooled: PoolProxiedConnection) -> None:
        if self._spare or pooled.in_transaction:
            pooled.close()
        else:
            self._spare.append(pooled)


_OPEN: WeakSet[Database] = WeakSet()


def _close_idle_connections() -> None:
    """Neither driver's connections survive being shared with a forked child."""
    for database in list(_OPEN):
        database.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_close_idle_connections)
