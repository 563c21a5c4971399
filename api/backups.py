"""Copying a whole store while it is in use, and putting the copy back.

A backup is itself a folder store, whichever database it came from. So it can be opened and verified where
it lies, and restored to either database.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from pathlib import Path

from sqlalchemy import Table, bindparam, delete, func, insert, select, text, tuple_

from afterword.ledger import log
from afterword.ledger.database import Database
from afterword.ledger.errors import Conflict, InvalidInput, StoreError
from afterword.ledger.kinds.fields import Model
from afterword.ledger.locations import is_server
from afterword.ledger.statements import Connection, Row
from afterword.ledger.store import PARTS, Part, Store, has_store
from afterword.ledger.tables import api_keys, events, payloads, scopes
from afterword.ledger.verification import Verifier
from afterword.migrations import bring_up_to_date, declared_tables, is_older

_ROWS_AT_ONCE = 200  # few, because one payload can be megabytes
_CONTINUE_SCOPE_IDS = text("SELECT setval(pg_get_serial_sequence('scopes', 'id'), max(id)) FROM scopes")

_Location = str | os.PathLike[str]
_Connections = dict[Part, Connection]


class Copied(Model):
    """What a backup holds."""

    scopes: int
    events: int
    receipts: int
    api_keys: int


def back_up(store: _Location, folder: _Location, progress: log.Progress | None = None) -> Copied:
    """Copies all that a store holds, as of one moment, into a new or empty folder, and verifies the copy."""
    if "://" in os.fspath(folder):
        raise InvalidInput("backup: expected a folder, not a URL")
    target = Path(folder).expanduser()
    try:
        if target.exists() and any(target.iterdir()):
            raise Conflict(f"{target} is not empty; give each backup a folder of its own")
        _require_a_store(store)
        if is_older(store):
            raise Conflict(
                "the store is of an older release, and reading it would upgrade it. For a copy to go back to,"
                " stop it and copy its folder, or use pg_dump. Then run `afterword migrate`"
            )
        with closing(_opened(store)) as source:
            target.mkdir(0o700, parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=target, prefix=".unfinished-") as aside:
                with closing(_opened(aside)) as copy, _writing(copy) as writers, _reading(source) as readers:
                    copied = _copy(readers, writers, progress)
                    damage = _damage_in(writers["ledger"], secrets=True)
                for part in reversed(PARTS):  # the ledger last, because without one it is no backup
                    Path(aside, f"{part}.db").replace(target / f"{part}.db")
        _sync(target)
    except OSError as error:
        raise StoreError(f"cannot write the backup to {target}: {error.strerror}") from error
    if damage:
        raise Conflict(f"the store is damaged {damage}. {target} has a copy, but keep your earlier backups")
    return copied


def restore_backup(folder: _Location, store: _Location, progress: log.Progress | None = None) -> Copied:
    """Verifies a backup and copies it into a store that is new or empty. Nothing is ever overwritten."""
    if Path(folder).is_file():
        raise InvalidInput(f"{folder} is a file, and a backup is a folder; `afterword import` restores an export")
    with _left_as_it_is(folder) as source, _reading(source) as readers:
        if damage := _damage_in(readers["ledger"]):
            raise InvalidInput(
                f"the backup is damaged {damage}. Sound scopes can be exported from it, and imported"
            )
        with closing(_opened(store)) as target, _writing(target) as writers:
            ledger = writers["ledger"]
            if any(ledger.run(select(table).limit(1)) for table in (events, api_keys)):
                remedy = "move that folder aside" if target.folder else "make a new database"
                raise Conflict(f"the store at {target.ledger.name} is not empty; {remedy}, and restore again")
            for table in declared_tables():
                if table not in (events, payloads):  # a store with no events may still have served recalls
                    writers[_part_of(table)].run(delete(table))
            copied = _copy(readers, writers, progress)
            if not target.folder:
                ledger.run(_CONTINUE_SCOPE_IDS)
    return copied


def _opened(location: _Location) -> Store:
    _refuse_a_server(location)
    return Store(location, bring_up_to_date)


def _refuse_a_server(location: _Location) -> None:
    if is_server(os.fspath(location)):
        raise InvalidInput("store: a backup needs the store's own folder or postgresql:// URL, not a server's")


def _require_a_store(location: _Location) -> None:
    """Opening a mistyped folder or database would make an empty store, and copy that."""
    _refuse_a_server(location)
    named, ledger = os.fspath(location), Path(location, "ledger.db").expanduser()
    if "://" in named and not has_store(named):
        raise InvalidInput("that database holds no store")
    if "://" not in named and not (ledger.is_file() and ledger.stat().st_size):
        raise InvalidInput(f"{location} holds no store: its ledger.db is missing or empty")


@contextmanager
def _left_as_it_is(backup: _Location) -> Iterator[Store]:
    """One that an older release made is migrated in a copy, so that it can still go back to that release."""
    _require_a_store(backup)
    with tempfile.TemporaryDirectory() as aside:
        if "://" not in os.fspath(backup) and is_older(backup):
            for file in (one for part in PARTS for one in Path(backup).expanduser().glob(f"{part}.db*")):
                shutil.copyfile(file, Path(aside, file.name))
            backup = aside
        with closing(_opened(backup)) as store:
            yield store


def _databases(store: Store) -> dict[Part, Database]:
    return {part: getattr(store, part) for part in PARTS}


@contextmanager
def _reading(store: Store) -> Iterator[_Connections]:
    """Snapshots of all the parts at one moment, so that no receipt or vector is newer than the ledger."""
    databases, snapshots = _databases(store), {}
    with ExitStack() as stack:
        # Writers wait only while the snapshots begin, which each does at its first read.
        with nullcontext() if store.ledger.read_only else store.ledger.write_lock():
            for database in dict.fromkeys(reversed(databases.values())):
                snapshots[database] = stack.enter_context(database.snapshot())
                snapshots[database].run(text("SELECT * FROM afterword_version"))
        yield {part: snapshots[database] for part, database in databases.items()}


@contextmanager
def _writing(store: Store) -> Iterator[_Connections]:
    """The ledger commits last, so a store that has the events has everything."""
    databases = _databases(store)
    with ExitStack() as stack:
        begun = {one: stack.enter_context(one.transaction()) for one in dict.fromkeys(databases.values())}
        yield {part: begun[database] for part, database in databases.items()}


def _damage_in(ledger: Connection, *, secrets: bool = False) -> str | None:
    """A changed secret cannot be mended, and is no reason to withhold the rest from a restore."""
    listed = 0
    for (name,) in ledger.run(select(scopes.c.name)):
        head, verifier = log.read_head(ledger, name), Verifier()
        verifier.secret = head.secret if secrets else None
        verifier.check_ledger(ledger, head)
        for fault in verifier.finish(head.position, head.hash).faults[:1]:
            return f"in the scope {name}, at {fault.position}: {fault.problem}"
        listed += head.position
    held = ledger.run(select(func.count()).select_from(events))[0][0]
    return None if held == listed else f"in its list of scopes, which accounts for {listed:,} of {held:,} events"


def _copy(readers: _Connections, writers: _Connections, progress: log.Progress | None) -> Copied:
    tables = declared_tables()
    counts = {one.name: readers[_part_of(one)].run(select(func.count()).select_from(one))[0][0] for one in tables}
    done, total = 0, sum(counts.values())
    for table in tables:
        part, add = _part_of(table), insert(table).inline()
        for page in _pages(readers[part], table):
            writers[part].run_many(add, page)
            done += len(page)
            if progress:
                progress(done, total)
    return Copied(**{name: counts[name] for name in Copied.model_fields})


def _pages(reader: Connection, table: Table) -> Iterator[list[Row]]:
    key, columns = list(table.primary_key), table.c.keys()
    first = select(table).order_by(*key).limit(_ROWS_AT_ONCE)
    later = first.where(tuple_(*key) > tuple_(*(bindparam(column.name, type_=column.type) for column in key)))
    page = reader.run(first)
    while page:
        yield page
        page = reader.run(later, **dict(zip(columns, page[-1], strict=True)))


def _part_of(table: Table) -> Part:
    return next((part for part in PARTS if part == table.name), "ledger")


def _sync(folder: Path) -> None:
    """A file's new name reaches the disk with its folder, which Windows cannot be asked for."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
