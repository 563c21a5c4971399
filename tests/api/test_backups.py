import os
import sqlite3
from contextlib import closing

import pytest

from afterword import Conflict, InvalidInput, Memory
from afterword.backups import back_up, restore_backup
from afterword.migrations import declared_tables
from tests.journeys.test_old_stores import assert_reads_as
from tests.support.old_stores import old_store
from tests.support.tampering import raw_sql


def rows_in(folder):
    """Every row of every table that SQLite itself lists."""
    found = {}
    for file in folder.glob("*.db"):
        with closing(sqlite3.connect(file)) as database:
            names = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
            for (name,) in database.execute(names).fetchall():
                found[name] = set(database.execute(f"SELECT * FROM {name}"))
    return found


def test_a_backup_goes_to_either_database_and_back_with_every_row(new_store, tmp_path, monkeypatch):
    monkeypatch.setattr("afterword.backups._ROWS_AT_ONCE", 7)
    said = old_store(tmp_path / "first")
    Memory.open(tmp_path / "first").close()
    copied = back_up(tmp_path / "first", tmp_path / "backup")
    assert (copied.scopes, copied.api_keys) == (2, 1)
    with Memory.open(new_store) as unaware:  # such as a hook, which opens whatever is there
        assert not unaware.recall("anything")
    assert restore_backup(tmp_path / "backup", new_store) == copied == back_up(new_store, tmp_path / "again")
    assert rows_in(tmp_path / "again") == rows_in(tmp_path / "first")
    assert rows_in(tmp_path / "again").keys() == {"afterword_version", *(one.name for one in declared_tables())}
    with Memory.open(new_store, scope="bakery") as memory:
        assert_reads_as(said["bakery"], memory)
        assert memory.with_key(said["api_key"]).recall("When does flour come?")
        assert memory.acting(scope="third").observe("A new scope gets a number of its own.").position == 1


def test_a_backup_is_of_one_moment_and_holds_no_writer_up(new_store, tmp_path):
    with Memory.open(new_store) as memory:
        secret = memory.observe("The safe is behind the clock.")
        receipt, head = memory.recall("Where is the safe?").receipt, memory.head()

        def meanwhile(_done, _total):
            memory.observe("The safe was moved.")
            memory.recall("Where is the safe now?")

        back_up(new_store, tmp_path / "backup", meanwhile)
        assert memory.position > head.position
    with Memory.open(tmp_path / "backup") as copy:
        assert (copy.head(), [one.id for one in copy.receipts()]) == (head, [receipt])
        assert copy.verify(tables=True, receipts=True).ok
        assert [hit.id for hit in copy.recall("safe")] == [secret.id]


def test_a_backup_that_is_cut_short_leaves_nothing(local, tmp_path):
    local.observe("Kept.")
    with pytest.raises(ZeroDivisionError):
        back_up(tmp_path / "store", tmp_path / "backup", lambda _done, _total: 1 / 0)
    assert os.listdir(tmp_path / "backup") == []


def test_nothing_is_overwritten_and_a_damaged_backup_is_refused(new_store, tmp_path):
    with Memory.open(new_store) as memory:
        memory.observe("Kept.")
        back_up(new_store, tmp_path / "backup")
        memory.observe("Later.")
        with pytest.raises(Conflict, match="not empty"):
            back_up(new_store, tmp_path / "backup")
        with pytest.raises(Conflict, match="not empty"):
            restore_backup(tmp_path / "backup", new_store)
        assert memory.position == 2
    with raw_sql(tmp_path / "backup") as run:
        run("DELETE FROM payloads")
    with pytest.raises(InvalidInput, match="damaged in the scope default, at 1"):
        restore_backup(tmp_path / "backup", tmp_path / "elsewhere")


def test_the_commands_restore_beside_the_log_of_a_lost_ledger(cli, tmp_path):
    store, backup = tmp_path / "store", tmp_path / "backup"
    assert "holds no store" in cli("backup", backup, exit_code=1)
    cli("observe", "Kept.")
    assert cli("backup", backup, "--json")["events"] == 1
    with Memory.open(store) as memory:
        memory.observe_many([{"text": "Later."}] * 50)
        stale = {file: file.read_bytes() for file in store.glob("ledger.db-*")}
    for file, content in stale.items():
        file.write_bytes(content)
    (store / "ledger.db").unlink()
    assert "afterword import" in cli("restore", backup / "ledger.db", exit_code=1)
    assert "1 event," in cli("restore", backup)
    assert cli("verify", "--tables", "--json")["position"] == 1


def test_a_database_with_no_store_is_not_backed_up_or_given_one(postgres, tmp_path):
    empty = postgres.new_database()
    for _ in range(2):
        with pytest.raises(InvalidInput, match="no store"):
            back_up(empty, tmp_path / "copy")


def test_an_older_releases_store_is_not_upgraded_by_a_backup_or_a_restore(new_store, tmp_path):
    old_store(new_store)
    with pytest.raises(Conflict, match="older release"):
        back_up(new_store, tmp_path / "backup")
    old_store(tmp_path / "copy")
    assert restore_backup(tmp_path / "copy", tmp_path / "restored").scopes == 2
    for location in (new_store, tmp_path / "copy"):
        with raw_sql(location) as run:
            assert run("SELECT * FROM afterword_version").all() == [("0001",)]


@pytest.mark.parametrize(("table", "named"), [("payloads", "scope default, at 1"), ("scopes", "list of scopes")])
def test_damage_is_reported_when_the_backup_is_made_and_the_copy_is_kept(local, tmp_path, table, named):
    local.observe("Kept.")
    with closing(sqlite3.connect(tmp_path / "store/ledger.db")) as database, database:
        for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall():
            database.execute(f"DROP TRIGGER {name}")
        database.execute(f"DELETE FROM {table}")
    with pytest.raises(Conflict, match=named):
        back_up(tmp_path / "store", tmp_path / "backup")
    with pytest.raises(InvalidInput, match=named):
        restore_backup(tmp_path / "backup", tmp_path / "restored")
    (tmp_path / "backup/ledger.db").write_bytes(b"")
    with pytest.raises(InvalidInput, match="no store"):
        restore_backup(tmp_path / "backup", tmp_path / "restored")


def test_a_store_in_a_schema_that_the_url_does_not_reach_is_not_taken_for_an_empty_one(postgres, tmp_path):
    with raw_sql(url := postgres.new_database()) as run:
        run("CREATE SCHEMA mine")
    Memory.open(f"{url}{'&' if '?' in url else '?'}options=-csearch_path%3Dmine").close()
    with pytest.raises(InvalidInput, match="no store"):
        back_up(url, tmp_path / "copy")
