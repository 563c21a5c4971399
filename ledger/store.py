"""Where a store's parts live: four SQLite files in a folder, or one PostgreSQL database."""

import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable
from contextlib import closing, suppress
from hashlib import sha256
from pathlib import Path
from typing import Literal

from sqlalchemy import exc, make_url

from afterword.ledger.background import Background
from afterword.ledger.database import Database, Postgres, Sqlite
from afterword.ledger.errors import InvalidInput, StoreError
from afterword.ledger.files import create_private, make_private
from afterword.ledger.interruptions import no_fork
from afterword.ledger.locations import cache_home
from afterword.ledger.schema import HAS_STORE

Part = Literal["ledger", "vectors", "receipts", "draws"]
PARTS: tuple[Part, ...] = ("ledger", "vectors", "receipts", "draws")
_FILES = tuple(f"{part}.db" for part in PARTS)  # how the names of a folder store's files begin

# No process replaces a damaged file by itself, because others may have it open.
_IF_DAMAGED: dict[Part, str] = {
    "ledger": "move the folder aside, and use `afterword restore` with a backup or `import` with an export",
    "vectors": "stop what uses the store and delete it, and the next recall makes it again",
    "receipts": "restore it from a backup, or stop what uses the store and delete it, which loses only receipts",
    "draws": "stop what uses the store and delete it, which loses only the draws of sessions that are still open",
}

Prepare = Callable[[Database, tuple[Part, ...]], None]


class Store:
    """`prepare` is called once on each database before its first use, with the parts that it holds."""

    def __init__(self, location: str | os.PathLike[str], prepare: Prepare | None = None) -> None:
        self.location = os.fspath(location)
        self.folder: Path | None = None
        self.serving = False  # set by a server, whose recalls must not wait for a large backlog
        self.model: str | None = None  # the embedding model, unless it is the default
        self.background = Background()
        self._prepare = prepare
        self._opening = threading.Lock()
        self._databases: dict[Part, Database] = {}
        self._copies: list[Callable[[], object]] = []  # each removes one
        if "://" in self.location:
            database = self._prepared(_postgres(self.location), PARTS)
            self._databases = dict.fromkeys(PARTS, database)
            name = sha256(database.name.encode()).hexdigest()[:16]
            self.cache = cache_home() / name
            with suppress(OSError):  # a store works without its cache
                cache_home().mkdir(0o700, parents=True, exist_ok=True)
                self.cache.mkdir(0o700, exist_ok=True)
            make_private(self.cache)
        else:
            self.folder = _folder(self.location)
            self.location = str(self.folder)
            self.cache = self.folder / "cache"
        self.ledger = self._database("ledger")
        if self.folder:
            _keep_private(self.folder)

    @property
    def vectors(self) -> Database:
        return self._database("vectors")

    @property
    def receipts(self) -> Database:
        return self._database("receipts")

    @property
    def draws(self) -> Database:
        return self._database("draws")

    def close(self) -> None:
        self.background.settle()
        for database in list(self._databases.values()):
            database.close()
        for remove in self._copies:
            remove()

    def _database(self, part: Part) -> Database:
        if part in self._databases:
            return self._databases[part]
        with no_fork(), self._opening:
            if part not in self._databases:
                self._databases[part] = self._file(part)
            return self._databases[part]

    def _file(self, part: Part) -> Database:
        assert self.folder is not None
        path = self.folder / f"{part}.db"
        try:
            # Only the ledger waits for the disk: a power cut may cost the last rows of the others.
            return self._prepared(Sqlite(path, durable=part == "ledger", if_damaged=_IF_DAMAGED[part]), (part,))
        except StoreError:
            is_writable = os.access(self.folder, os.W_OK) and (os.access(path, os.W_OK) or not os.path.exists(path))
            if is_writable or not os.access(self.folder / "ledger.db", os.R_OK):
                raise
        return self._migrated_copy(path, part)

    def _migrated_copy(self, path: Path, part: Part) -> Database:
        """A read-only store of an older format cannot be migrated where it lies, and must still be readable."""
        try:
            aside = tempfile.mkdtemp(prefix="afterword-")
            self._copies.append(weakref.finalize(self, shutil.rmtree, aside, ignore_errors=True))
            for file in filter(os.path.exists, (path, path.with_suffix(".db-wal"))):
                shutil.copyfile(file, Path(aside, file.name))
        except OSError as error:
            raise StoreError(f"cannot copy {path}, which is read-only, to migrate it: {error.strerror}") from error
        copy = self._prepared(Sqlite(Path(aside, path.name), durable=False), (part,))
        copy.close()
        copy.read_only = True
        return copy

    def _prepared(self, database: Database, parts: tuple[Part, ...]) -> Database:
        if self._prepare:
            with no_fork():
                self._prepare(database, parts)
        return database


def _postgres(location: str) -> Postgres:
    try:
        url = make_url(location)
    except (exc.ArgumentError, ValueError):
        raise InvalidInput("store: the URL is malformed") from None
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise InvalidInput(f"store: expected a folder or a postgresql:// URL, not {url.drivername}://")
    return Postgres(url)


def refuse_overwriting_a_store(path: str | os.PathLike[str]) -> None:
    """For a file that is about to be written."""
    real = Path(os.path.realpath(path))
    if real.name.lower().startswith(_FILES) and os.path.exists(real.with_name("ledger.db")):
        raise InvalidInput(f"{path}: it is one of a store's own files")


def has_store(url: str) -> bool:
    """Whether that PostgreSQL database holds one. Opening it would make one."""
    with closing(Store(url)) as unprepared:
        return bool(unprepared.ledger.run_sql(HAS_STORE, ()))


def _folder(location: str) -> Path:
    if not location.strip():
        raise InvalidInput("store: the location is empty")
    try:
        folder = Path(location).expanduser().resolve()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except FileExistsError:
        raise InvalidInput(f"store: {location} is a file; a store is a folder") from None
    except (OSError, ValueError) as error:
        raise StoreError(f"cannot make the store's folder: {error}") from error
    return folder


def _keep_private(folder: Path) -> None:
    """Earlier releases left modes to the umask. The folder itself may hold the user's own files, so it stays."""
    with suppress(OSError):
        create_private(folder / "cache", folder=True)
    with suppress(OSError):
        for name in os.listdir(folder):
            if name == "cache" or name.startswith(_FILES):
                make_private(folder / name)
