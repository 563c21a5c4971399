import os
import shutil
import sqlite3
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from sqlalchemy import text

from afterword import Memory, StoreError
from afterword.backups import back_up, restore_backup
from afterword.ledger import database
from afterword.ledger.files import file_lock
from tests.ledger.test_interruptions import in_a_child
from tests.support.old_stores import old_store
from tests.support.servers import wait_until

NOBODY = 65534


def open_to_others(folder):
    return [path.name for path in folder.iterdir() if path.stat().st_mode & 0o077]


def holds(folder, words):
    """Asked of another program, because closing a file here would drop SQLite's locks on it."""
    return subprocess.run(["grep", "-rqa", words, folder]).returncode == 0


@pytest.fixture
def no_umask():
    before = os.umask(0)
    yield
    os.umask(before)


@pytest.fixture
def shared_folder(no_umask):
    """One that any user can reach, unlike `tmp_path`."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        yield Path(folder)


def unprivileged(action):
    def run():
        if os.geteuid() == 0:
            os.setgid(NOBODY)
            os.setuid(NOBODY)
        action()

    return in_a_child(run)


@pytest.mark.parametrize("make", [Path.mkdir, old_store])
def test_a_store_and_its_backup_are_private_in_folders_that_are_not(tmp_path, no_umask, make):
    store, backup = tmp_path / "store", tmp_path / "backup"
    make(store)
    backup.mkdir()
    with Memory.open(store) as memory:
        memory.observe("The spare key is under the mat.")
        memory.recall("key")
        memory.consolidate()
        back_up(store, backup)
        assert {"ledger.db-wal", "receipts.db", "cache"} <= set(os.listdir(store))
        assert open_to_others(store) == open_to_others(backup) == []


def test_a_read_only_copy_verifies_restores_and_refuses_writes(shared_folder):
    def audit():
        with Memory.open(copy, scope="bakery") as memory:
            assert memory.verify(tables=True, receipts=True).position == said["bakery"]["head"]["position"]
            with pytest.raises(StoreError, match="read-only"):
                memory.observe("Refused.")
        assert restore_backup(copy, shared_folder / "restored").scopes == 2

    said = old_store(copy := shared_folder / "copy")
    with closing(sqlite3.connect(copy / "ledger.db", isolation_level=None)) as cut_short:
        cut_short.execute("INSERT INTO unfinished_erasures SELECT scope, position FROM states WHERE kind='erasure'")
    with Memory.open(shared_folder / "warm") as warm:  # the other user may be unable to import anything
        warm.erase(warm.observe("Gone."), reason="Asked")
        warm.verify(tables=True, receipts=True)
        database._log.info("imported")
    for path in (*copy.iterdir(), copy):
        path.chmod(0o555)
    assert unprivileged(audit) == 0


def test_what_root_leaves_in_a_store_does_not_stop_its_owner(shared_folder):
    def use():
        with Memory.open(store) as memory:
            memory.observe("Written.")
            assert (memory.consolidate().ok, memory.receipts()) == (True, [])

    store = shared_folder / "store"
    with Memory.open(shared_folder / "warm") as warm:
        warm.observe("Imports what a night needs.")
        warm.consolidate()
    assert unprivileged(lambda: Memory.open(store).close()) == 0
    use()
    assert unprivileged(use) == 0


@pytest.mark.parametrize("replaced", [True, False])
def test_a_write_to_a_folder_that_has_gone_is_not_acknowledged(local, tmp_path, replaced):
    def remove(_transaction):
        shutil.rmtree(tmp_path / "store")
        if replaced:
            shutil.copytree(tmp_path / "backup", tmp_path / "store")

    local.observe("Kept.")
    back_up(tmp_path / "store", tmp_path / "backup")
    for write in (lambda: local._scope.write(remove), lambda: local.observe("Lost.")):
        with pytest.raises(StoreError, match="replaced or deleted"):
            write()


def test_commits_and_checkpoints_ask_for_the_drives_cache_to_be_flushed(local):
    for pragma in ("fullfsync", "checkpoint_fullfsync"):
        assert local._scope.store.ledger.run(text(f"PRAGMA {pragma}")) == [(1,)]


@contextmanager
def erased_during_a_read(folder, monkeypatch):
    monkeypatch.setattr(database, "_SCRUB_SECONDS", 0)
    monkeypatch.setattr(database, "_SCRUB_RETRY_SECONDS", 0.02)
    with Memory.open(folder) as memory, closing(sqlite3.connect(folder / "ledger.db")) as reader:
        secret = memory.observe("The password is marmalade.")
        reader.executescript("BEGIN; SELECT * FROM payloads")
        assert memory.erase(secret, reason="Asked").event
        with Memory.open(folder, scope="other") as other:
            other.observe("Nobody waits.")
        assert holds(folder, "marmalade")
        yield memory, reader


def test_an_erasure_during_a_long_read_holds_nobody_up_and_ends_by_itself(tmp_path, monkeypatch):
    with erased_during_a_read(tmp_path, monkeypatch) as (_memory, reader):
        reader.rollback()
        wait_until(lambda: not holds(tmp_path, "marmalade"))


def test_if_the_eraser_has_gone_the_next_to_open_the_store_ends_it(tmp_path, monkeypatch):
    with erased_during_a_read(tmp_path, monkeypatch) as (memory, reader):
        memory.close()
        reader.rollback()
        assert holds(tmp_path, "marmalade")
        with Memory.open(tmp_path):
            assert not holds(tmp_path, "marmalade")


def test_a_newcomer_lets_a_writer_that_has_waited_go_first(tmp_path):
    def wait():
        with file_lock(path, 30, poll=0.05) as held:
            order.append(("waiter", held))

    path, order = tmp_path / "some.lock", []
    with ThreadPoolExecutor() as pool:
        with file_lock(path, 0, poll=0.05):
            pool.submit(wait)
            wait_until(lambda: path.stat().st_size)
        with file_lock(path, 30, poll=0.25) as held:
            order.append(("newcomer", held))
    assert (order, path.stat().st_size) == ([("waiter", True), ("newcomer", True)], 0)
