"""One tenant's memory in a store: views to read it, and transactions to write it."""

import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeVar
from uuid import UUID
from weakref import WeakValueDictionary

from afterword.ledger import limits, log
from afterword.ledger.errors import InvalidInput, StoreError
from afterword.ledger.interruptions import after_fork, caller_has_gone, release_abandoned, thread_lock
from afterword.ledger.store import Store
from afterword.projections.view import AsOf, View
from afterword.projections.write.transaction import Draft, NeedsTheLock, Transaction

_T = TypeVar("_T")
_DRAFTED = 100  # events. A smaller batch gains more from sharing a commit than others lose by waiting for it
_LONGEST_NAME = 255  # as OpenID Connect allows a user's id
# No name is ever read as a pattern or a path, so one that looks like either is a mistake.
_PATTERN_OR_PATH = re.compile(r"\*|%$|(?:^|/)\.\.(?:/|$)")

ScopeId = str | int | UUID


@dataclass(eq=False)
class _Job:
    command: Callable[[Transaction], Any]
    is_unwanted: Callable[[], bool] | None
    outcome: tuple[Any, View] | BaseException | None = None
    has_begun: bool = False
    reached_commit: bool = False


def scope_name(given: ScopeId) -> str:
    """Any user's id will do. Its spelling is exact, and the number 7 is the same scope as "7"."""
    name = str(given) if isinstance(given, Integral | UUID) and not isinstance(given, bool) else given
    if not (
        isinstance(name, str) and 0 < len(name) <= _LONGEST_NAME and name.isprintable() and name == name.strip()
    ):
        raise InvalidInput(
            f"scope: {name!r:.60} is not 1 to {_LONGEST_NAME} printable characters with no space at either end"
        )
    if _PATTERN_OR_PATH.search(name):
        raise InvalidInput(f"scope: {name!r:.60} looks like a pattern or a path; give one scope's name")
    return name


class Scope:
    def __init__(self, store: Store, name: str) -> None:
        self.store = store
        self.name = scope_name(name)
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._turn = threading.RLock()
        # The first to join the next group holds this. The rest wait here, and never behind a later group's turn.
        self._next_group = threading.RLock()
        self._waiting: list[_Job] = []  # any thread may append; only the one whose turn it is removes

    @staticmethod
    def of(store: Store, name: str) -> "Scope":
        """The one that this process's threads share, so that their writes can be committed together."""
        scope = Scope(store, name)
        return _SHARED.setdefault((store, name), scope)

    def view(self, as_of: AsOf | None = None) -> View:
        latest = View(self.store.ledger, self.name, log.read_head(self.store.ledger, self.name))
        return latest if as_of is None else latest.at(as_of)

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        """Holds the scope's write lock for the block. `write` is the way for short commands."""
        with self.store.ledger.transaction() as connection:
            transaction = Transaction(connection, self.name)
            yield transaction
            transaction.flush()

    def write(self, command: Callable[[Transaction], _T]) -> tuple[_T, View]:
        """Runs `command` atomically and durably, and gives its result with a view that includes it.

        Commands that arrive during a commit share the next one, and so one wait for the disk. A command
        may run again if another in its group fails, so it must change nothing outside the transaction.
        """
        job, deadline = _Job(command, caller_has_gone.get()), time.monotonic() + limits.LOCK_SECONDS
        try:
            self._waiting.append(job)
            with thread_lock(self._next_group, deadline) as in_time:
                if in_time and job.outcome is None:
                    self._lead(job, deadline)
            if job.outcome is None:
                job.is_unwanted = lambda: True  # first, so that it cannot begin after the next line has looked
                outcome = "this one may still be kept" if job.has_begun else "nothing was written"
                raise self.store.ledger.busy("thread", outcome)
        except BaseException as error:
            job.outcome = error  # so that no other thread runs it later
            release_abandoned(error)
            raise
        if isinstance(job.outcome, BaseException):
            raise job.outcome
        return job.outcome

    def _lead(self, job: _Job, deadline: float) -> None:
        with thread_lock(self._turn, deadline) as in_time:
            if in_time:
                while job.outcome is None:
                    self._commit_waiting()
                for done in [one for one in self._waiting if one.outcome is not None]:
                    self._waiting.remove(done)

    def write_drafted(self, command: Callable[[Transaction], _T], events: int) -> tuple[_T, View] | None:
        """As `write`, for a batch that other scopes would wait for: the command runs before the lock is taken.

        None means that nothing was written, and `write` is the way: nobody would wait long, or the command
        needed the lock, or another process wrote to the scope meanwhile.
        """
        ledger, is_unwanted = self.store.ledger, caller_has_gone.get()
        if events < _DRAFTED or not ledger.has_one_writer:
            return None
        with thread_lock(self._turn, time.monotonic() + limits.LOCK_SECONDS) as in_time:
            if not in_time:
                raise ledger.busy("thread")
            with ledger.connect() as connection:
                draft = Draft(connection, self.name)
                try:
                    result = command(draft)
                except NeedsTheLock:
                    return None
                except Exception:
                    if draft.follows(log.read_head(connection, self.name)):
                        raise
                    return None
            with ledger.transaction() as connection:
                _refuse_if(is_unwanted)
                if not draft.store(connection):
                    return None
        return result, View(ledger, self.name, draft.head)

    def _commit_waiting(self, until: _Job | None = None) -> None:
        """Gives an outcome to every waiting job, or to the one that fails. The others then run again."""
        results: dict[_Job, tuple[Any, View]] = {}
        running = None
        try:
            with self.transaction() as transaction:
                # The loop also meets jobs that arrive meanwhile. Each thread has one at most, so it ends.
                for running in (job for job in self._waiting if job.outcome is None):
                    if running is until:
                        break
                    if running.reached_commit:
                        raise StoreError("the write was interrupted as it was committed, and may have been kept")
                    running.has_begun = True
                    _refuse_if(running.is_unwanted)
                    result = running.command(transaction)
                    results[running] = result, View(self.store.ledger, self.name, transaction.head)
                running, self._next_group = None, threading.RLock()
                for job in results:
                    job.reached_commit = True
        except Exception as error:
            release_abandoned(error)
            if running and results:  # it may have failed for what they wrote, so that is committed first
                return self._commit_waiting(until=running)
            for job in [running] if running else results or [one for one in self._waiting if one.outcome is None]:
                job.outcome = error
        else:
            for job, outcome in results.items():
                job.outcome = outcome


def _refuse_if(is_unwanted: Callable[[], bool] | None) -> None:
    if is_unwanted and is_unwanted():
        raise StoreError("the write was dropped, because its caller had gone")


_SHARED: WeakValueDictionary[tuple[Store, str], Scope] = WeakValueDictionary()


def _forget_parents_writes() -> None:
    for scope in list(_SHARED.values()):
        scope._start_afresh()


after_fork(_forget_parents_writes)
