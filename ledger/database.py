"""One SQLite file or one PostgreSQL database, and what differs between the two."""

import math
import os
import sqlite3
import sys
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, cast
from weakref import WeakSet

from sqlalchemy import URL, ClauseElement, Engine, NullPool, create_engine, event, exc
from sqlalchemy.engine.interfaces import DBAPICursor
from sqlalchemy.pool import ConnectionPoolEntry

from afterword.ledger import limits
from afterword.ledger.errors import StoreError
from afterword.ledger.files import create_private, file_lock
from afterword.ledger.interruptions import around_forks, no_fork, release_abandoned, thread_lock
from afterword.ledger.logging import get_logger
from afterword.ledger.schema import in_own_schema
from afterword.ledger.statements import Connection, Row

_log = get_logger(__name__)

_TRUSTED_SECONDS = 1
_PING_SECONDS = 3
_SILENCE_SECONDS = 300  # for PostgreSQL to answer one statement
_IDLE_CONNECTIONS = 6
_SCRUB_SECONDS = 2  # how long an erasure waits for readers, before it leaves the rest for later
_SCRUB_RETRY_SECONDS = 1
_LOG_PAGES, _FEW_LOG_PAGES = 1_000, 250  # at which a commit copies the log into the file. The first is SQLite's own
_REWRITTEN_BYTES = 2 * 2**20  # a file this small is written again sooner than a process starts
# The URL's own settings come first. Without the encoding, a SQL_ASCII database would give bytes for text.
_LIBPQ_DEFAULTS = {
    "client_encoding": "utf8",
    "connect_timeout": 10,
    "keepalives_idle": 15,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,  # the same limit for what was sent and never acknowledged, on Linux
}


class Database(ABC):
    read_only = False
    has_one_writer = False  # for all of its scopes
    own_schema = False  # set when it is opened, if the store is in a shared PostgreSQL database
    begin = (
        "BEGIN ISOLATION LEVEL READ COMMITTED;"
        f"SELECT set_config('lock_timeout', '{limits.LOCK_SECONDS}s', true)"
        " WHERE current_setting('lock_timeout') = '0'"
    )
    # A long read is idle for as long as its consumer makes it wait.
    _begin_reading = (
        "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = 0"
    )

    def __init__(self, engine: Engine, name: str) -> None:
        self.engine = engine
        self.name = name  # for messages, so with no password
        with no_fork():
            _OPEN.add(self)

    def run(self, statement: ClauseElement, /, **parameters: Any) -> list[Row]:
        """Runs one statement outside any transaction. For reading: writes need the lock."""
        try:
            with self.connect() as connection:
                return connection.run(statement, **parameters)
        except BaseException as error:
            release_abandoned(error)
            raise

    def write(self, statement: ClauseElement, /, **parameters: Any) -> list[Row]:
        """Runs one statement as a transaction of its own."""
        try:
            with self.write_lock():
                return self.run(statement, **parameters)
        except BaseException as error:
            release_abandoned(error)
            raise

    def run_sql(self, sql: str, parameters: Sequence[object]) -> list[Row]:
        """For a query that must also run where SQLAlchemy is not imported. Parameters are marked `?`."""
        with self.connect() as connection:
            marked = sql if self.engine.dialect.paramstyle == "qmark" else sql.replace("?", "%s")
            connection.cursor.execute(in_own_schema(marked) if self.own_schema else marked, parameters)
            return list(connection.cursor.fetchall())

    @abstractmethod
    def connect(self) -> AbstractContextManager[Connection]:
        """Lends a connection for the block, and then rolls back whatever was left open on it."""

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

    def for_quick_reads(self, connections: int, seconds: float) -> "Database":
        """The same database, where a read never waits for a connection that other work has."""
        return self

    def keep_commits_short(self) -> None:
        """For a process that writes much, while others wait for the same lock."""
        return

    def failure(self, error: BaseException) -> StoreError:
        cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
        lacks_a_right = getattr(getattr(error, "orig", error), "sqlstate", "") == "42501"
        remedy = "; if it is a server's role, have the store's owner run `afterword migrate --grant ROLE`"
        return StoreError(f"the store at {self.name} failed: {cause}{remedy * lacks_a_right}")

    def busy(self, holder: str, outcome: str = "nothing was written") -> StoreError:
        return StoreError(
            f"another {holder}'s write to {self.name} did not end within {limits.LOCK_SECONDS} s; {outcome}"
        )

    def write_lock(self) -> AbstractContextManager[object]:
        return nullcontext()

    def scrub(self) -> None:
        """Leaves no copy of deleted rows in the database's files, where that is in a client's power."""
        return

    def close(self) -> None:
        self.engine.dispose()


class Postgres(Database):
    def __init__(self, url: URL, connections: int = 10, silence: float = _SILENCE_SECONDS) -> None:
        from afterword.ledger.postgres_driver import Driver

        self._url, self._silence = url, silence
        engine = create_engine(
            url.set(drivername="postgresql+psycopg"),
            paramstyle="format",
            isolation_level="AUTOCOMMIT",
            pool_size=connections,
            # A plan prepared while a table was small stays in use when it is large.
            connect_args={"prepare_threshold": None},
        )

        @event.listens_for(engine, "do_connect")
        def open_driver(_dialect: object, _record: object, arguments: Any, named: Any) -> Driver:
            return Driver.connect(*arguments, **_LIBPQ_DEFAULTS | named)

        @event.listens_for(engine, "checkout")
        def check(connection: Any, record: ConnectionPoolEntry, _proxy: object) -> None:
            """As `pool_pre_ping`, which would double a recall's round trips. Here only an idle one is pinged."""
            last, record.info["used"] = record.info.get("used", math.inf), time.monotonic()
            try:
                # Neither waits. A server that has hung up sent its reason first, and then the end.
                connection.pgconn.consume_input()
                connection.pgconn.consume_input()
                if time.monotonic() - last > _TRUSTED_SECONDS:
                    connection.silence = _PING_SECONDS
                    connection.execute("")
                connection.silence = math.inf  # a migration takes as long as it takes
            except engine.dialect.loaded_dbapi.Error as error:
                raise exc.InvalidatePoolError from error  # whatever ended this one has likely ended the rest

        super().__init__(engine, url.set(query={}).render_as_string(hide_password=True))

    def for_quick_reads(self, connections: int, seconds: float) -> Database:
        other = Postgres(self._url, connections, seconds)
        other.own_schema = self.own_schema
        return other

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        handled = sys.exception()
        try:
            pooled = self.engine.raw_connection()
            try:
                cast(Any, pooled.dbapi_connection).silence = self._silence
                yield Connection(pooled.cursor(), self.engine.dialect, self.own_schema)
            finally:
                if cast(Any, pooled.dbapi_connection).closed:
                    pooled.invalidate()  # or the pool would try a rollback, and log its traceback
                pooled.close()
        except BaseException as error:
            # An interrupt can make the driver's own tidying fail, whose error then hides it.
            cause: BaseException | None = error
            while isinstance(cause, Exception) and cause is not handled:
                cause = cause.__context__
            if isinstance(cause, KeyboardInterrupt) and cause is not handled:
                self.engine.dispose()  # it may have struck inside the pool, and left that locked
                raise cause from None
            driver_error = self.engine.dialect.loaded_dbapi.Error
            if isinstance(error, (driver_error, exc.DBAPIError, exc.InvalidRequestError, exc.TimeoutError)):
                raise self.failure(error) from error
            raise


class Sqlite(Database):
    has_one_writer = True
    # A plain BEGIN would fail at its first write, without waiting, if another writer had gone first.
    begin = "BEGIN IMMEDIATE"
    _begin_reading = "BEGIN"

    def __init__(self, path: Path, *, durable: bool, if_damaged: str = "") -> None:
        self.path = path
        self._durable = durable
        self._log_pages = _LOG_PAGES
        self._if_damaged = if_damaged
        self._lock_file = f"{path}.lock"
        self._scrub_file = f"{path}.scrub"  # exists while the files may hold erased text
        self._writing = threading.RLock()
        self._scrubber: threading.Thread | None = None
        # A pool would cost more than most reads, and an interrupt can leave one locked.
        self._idle: list[sqlite3.Connection] = []
        try:
            create_private(path)  # SQLite gives its side files the same mode and owner
            self._file = path.stat()
        except OSError as error:
            raise StoreError(f"cannot open {path}: {error.strerror}") from error
        self.read_only = not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK))
        engine = create_engine("sqlite://", creator=self._open, poolclass=NullPool, isolation_level="AUTOCOMMIT")
        super().__init__(engine, str(path))
        self._resume_scrub()

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        try:
            with no_fork():
                try:
                    driver = self._idle.pop()
                except IndexError:
                    driver = self._open()
                cursor = driver.cursor()
                try:
                    yield Connection(cast(DBAPICursor, cursor), self.engine.dialect)
                finally:
                    # Each step is one call into C, before which no signal's handler can run.
                    try:
                        cursor.close()
                    finally:
                        driver.rollback()
                    if self.read_only or len(self._idle) >= _IDLE_CONNECTIONS:
                        driver.close()
                    else:
                        self._idle.append(driver)
        except sqlite3.Error as error:
            raise self.failure(error) from error

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        try:
            with super().snapshot() as connection:
                yield connection
        finally:
            self._resume_scrub()

    def keep_commits_short(self) -> None:
        """It then copies the log in small steps, and never leaves that work to another process's commit."""
        self._log_pages = _FEW_LOG_PAGES
        self._close_idle()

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
        self._check_usable()
        if self.read_only:
            raise StoreError(f"cannot write to {self.name}: it is read-only for this user")
        deadline = (
            time.monotonic() + limits.LOCK_SECONDS
        )  # or each thread in the queue would wait that long in turn
        with no_fork(), thread_lock(self._writing, deadline) as is_first:
            if not is_first:
                raise self.busy("thread")
            with file_lock(self._lock_file, deadline - time.monotonic(), 0.001) as held:
                if not held:
                    raise self.busy("process")
                yield
            self._check_usable()  # or the write went to a file that nobody will open again
            if os.access(self._scrub_file, os.F_OK):
                self._scrub_in_background()

    def scrub(self) -> None:
        """A long read keeps the old pages in use. They go once it ends, and nobody waits for that."""
        with self.write_lock(), self.connect() as connection:
            create_private(Path(self._scrub_file))
            if self._clear_files(connection):
                return
        deadline = time.monotonic() + _SCRUB_SECONDS
        while time.monotonic() < deadline:
            time.sleep(0.1)
            if self._try_to_finish_scrub():
                return
        _log.warning("erased text stays in the file until a long read of it ends", path=self.name)

    def close(self) -> None:
        scrubber, self._scrubber = self._scrubber, None
        if scrubber and scrubber.is_alive():
            scrubber.join()  # or a try that is under way would leave a connection open
        self._close_idle()

    def _close_idle(self) -> None:
        with no_fork(), suppress(IndexError):
            while True:
                self._idle.pop().close()

    def _open(self) -> sqlite3.Connection:
        self._check_usable()
        mode = "ro" if self.read_only else "rw"
        if self.read_only and not os.path.exists(f"{self.path}-wal"):
            mode += "&immutable=1"  # nothing has it open, and SQLite could not make its side files
        driver = sqlite3.connect(
            f"{self.path.absolute().as_uri()}?mode={mode}",
            uri=True,
            timeout=limits.LOCK_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        try:
            driver.executescript(
                f"PRAGMA synchronous = {'FULL' if self._durable else 'NORMAL'};"
                # On macOS a plain fsync leaves the data in the drive's cache.
                "PRAGMA fullfsync = ON; PRAGMA checkpoint_fullfsync = ON;"
                f"PRAGMA secure_delete = ON; PRAGMA wal_autocheckpoint = {self._log_pages};"
                # The log grows during a long read, and would otherwise keep that size.
                f"PRAGMA journal_size_limit = {16 * 2**20};"
            )
        except BaseException:
            driver.close()
            raise
        return driver

    def _check_usable(self) -> None:
        if self.name in _INHERITED_IN_USE:
            raise StoreError(
                f"this process was forked during a long call on {self.name}, whose locks SQLite cannot"
                " share with it; fork at another time, or use the `spawn` start method"
            )
        try:
            same = os.path.samestat(self._file, os.stat(self.name))
        except OSError:
            same = False
        if not same:
            raise StoreError(f"{self.name} was moved, replaced or deleted while it was open; open the store again")

    def _clear_files(self, connection: Connection) -> bool:
        """Under the write lock. It gives up if a reader is in the way."""
        from afterword.ledger.unused_space import zero_unused_space

        if not self._empty_log(connection):
            return False
        if self.path.stat().st_size <= _REWRITTEN_BYTES or not zero_unused_space(str(self.path.absolute())):
            connection.cursor.execute("VACUUM")
            if not self._empty_log(connection):
                return False
        Path(self._scrub_file).unlink(missing_ok=True)
        return True

    def _empty_log(self, connection: Connection) -> bool:
        """Under the write lock, so it waits only a moment for readers."""
        try:
            connection.cursor.execute("PRAGMA busy_timeout = 20")
            connection.cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            busy, *_ = connection.cursor.fetchall()[0]
        finally:
            connection.cursor.execute(f"PRAGMA busy_timeout = {limits.LOCK_SECONDS * 1000}")
        return not busy

    def _try_to_finish_scrub(self) -> bool:
        """Whether none is left to finish. It never waits for a writer, and never raises."""
        if self.read_only or not os.access(self._scrub_file, os.F_OK):
            return True
        with suppress(StoreError, OSError), no_fork(), file_lock(self._lock_file, 0.05, 0.001) as held:
            if held:
                with self.connect() as connection:
                    return self._clear_files(connection)
        return False

    def _resume_scrub(self) -> None:
        if not self._try_to_finish_scrub():
            self._scrub_in_background()

    def _scrub_in_background(self) -> None:
        def retry() -> None:
            time.sleep(_SCRUB_RETRY_SECONDS)
            while self._scrubber is threading.current_thread() and not self._try_to_finish_scrub():
                time.sleep(_SCRUB_RETRY_SECONDS)

        if not (self._scrubber and self._scrubber.is_alive()):
            self._scrubber = thread = threading.Thread(target=retry, name="afterword-scrub", daemon=True)
            with suppress(RuntimeError):  # Python is exiting, and the next process to open the store carries on
                thread.start()


_OPEN: WeakSet[Database] = WeakSet()
# Files that a fork could not wait for, with connections that this child must neither use nor close.
_INHERITED_IN_USE: dict[str, list[sqlite3.Connection]] = {}


def _close_files() -> None:
    """A child that inherited an open SQLite file would believe that it held its parent's locks."""
    for database in list(_OPEN):
        if isinstance(database, Sqlite):
            database._close_idle()


def _leave_parents_connections(files_were_closed: bool) -> None:
    for database in list(_OPEN):
        database.engine.dispose(close=False)
        if isinstance(database, Sqlite) and not files_were_closed:
            _INHERITED_IN_USE.setdefault(database.name, []).extend(database._idle)
            database._idle = []


around_forks(_close_files, _leave_parents_connections)
