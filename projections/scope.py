"""One tenant's memory in a store: views to read it, and transactions to write it."""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

from afterword.ledger import log
from afterword.ledger.errors import InvalidInput, StoreError
from afterword.ledger.store import Store
from afterword.projections.transaction import Transaction
from afterword.projections.view import AsOf, View

_T = TypeVar("_T")
_NAME = re.compile(r"\w[\w.@:+\-]{0,199}")


@dataclass
class _Job:
    command: Callable[[Transaction], Any]
    done: bool = False
    result: Any = None
    error: BaseException | None = None


def scope_name(name: str) -> str:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise InvalidInput(f"scope: {name!r:.60} is not a name of 1 to 200 letters, digits and _ . @ : + -")
    return name


class Scope:
    def __init__(self, store: Store, name: str) -> None:
        self.store = store
        self.name = scope_name(name)
        self._turn = threading.Condition()
        self._waiting: list[_Job] = []
        self._committing = False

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
        job, group = _Job(command), []
        with self._turn:
            self._waiting.append(job)
            while self._committing and not job.done:
                self._turn.wait()
            if not job.done:
                group, self._waiting, self._committing = self._waiting, [], True
        if group:
            self._lead(group)
        if job.error:
            raise job.error
        return cast(tuple[_T, View], job.result)

    def _lead(self, group: list[_Job]) -> None:
        try:
            while any(job.error is None for job in group) and not self._commit(group):
                pass
        except BaseException as error:
            failure = error if isinstance(error, Exception) else StoreError("the write was interrupted")
            for job in group:
                job.error = job.error or failure
            if failure is not error:
                raise
        finally:
            with self._turn:
                for job in group:
                    job.done = True
                self._committing = False
                self._turn.notify_all()

    def _jobs_of(self, group: list[_Job]) -> Iterator[_Job]:
        """Those that arrive meanwhile join the group. Each thread has one at most, so this ends."""
        joined = group.copy()
        while joined:
            yield from (job for job in joined if job.error is None)
            with self._turn:
                joined, self._waiting = self._waiting, []
                group += joined

    def _commit(self, group: list[_Job]) -> bool:
        """False if one of them failed, which undoes the others too."""
        running = None
        try:
            with self.transaction() as transaction:
                for running in self._jobs_of(group):
                    result = running.command(transaction)
                    running.result = result, View(self.store.ledger, self.name, transaction.head)
                running = None
        except Exception as error:
            if running is None:
                raise
            running.error = error
            return False
        return True


_SHARED: WeakValueDictionary[tuple[Store, str], Scope] = WeakValueDictionary()
