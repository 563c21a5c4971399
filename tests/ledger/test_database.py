import gc
import os
import signal
from contextlib import contextmanager

import psycopg
import pytest

from afterword import InvalidInput, Memory, StoreError
from afterword.hooks.reminding import _postgres
from afterword.ledger import database


@pytest.mark.parametrize("trusted_seconds", [0, 60])
def test_a_connection_that_postgresql_has_closed_is_replaced_unnoticed(postgres, monkeypatch, trusted_seconds):
    monkeypatch.setattr(database, "_TRUSTED_SECONDS", trusted_seconds)
    url = postgres.new_database()
    with Memory.open(url) as memory, psycopg.connect(url, autocommit=True) as admin:
        memory.observe("Before.")
        others = "FROM pg_stat_activity WHERE datname = current_database() AND pid != pg_backend_pid()"
        assert admin.execute(f"SELECT bool_and(pg_terminate_backend(pid, 60000)) {others}").fetchone() == (True,)
        assert memory.observe("After.").position == 2


@contextmanager
def frozen(url):
    """Stops the PostgreSQL processes behind the connections that are open. New ones work."""
    with psycopg.connect(url, autocommit=True) as admin:
        others = "FROM pg_stat_activity WHERE datname = current_database() AND backend_type = 'client backend'"
        backends = [pid for (pid,) in admin.execute(f"SELECT pid {others} AND pid != pg_backend_pid()")]
    assert backends
    try:
        for pid in backends:
            os.kill(pid, signal.SIGSTOP)
        yield
    finally:
        for pid in backends:
            os.kill(pid, signal.SIGCONT)


def test_an_idle_connection_that_has_gone_silent_is_replaced_unnoticed(postgres, monkeypatch):
    monkeypatch.setattr(database, "_TRUSTED_SECONDS", 0)
    monkeypatch.setattr(database, "_PING_SECONDS", 0.5)
    with Memory.open(url := postgres.new_database()) as memory:
        memory.observe("Before.")
        with frozen(url):
            assert memory.observe("After.").position == 2


def test_a_statement_that_gets_no_answer_fails_and_the_next_one_works(postgres, monkeypatch):
    monkeypatch.setattr(database, "_TRUSTED_SECONDS", 600)
    with Memory.open(url := postgres.new_database()) as memory:
        quick = memory._scope.store.ledger.for_quick_reads(1, 2)
        assert quick.run_sql("SELECT 1", ()) == [(1,)]
        with frozen(url):
            with pytest.raises(StoreError, match="did not answer for 2 s"):
                quick.run_sql("SELECT 1", ())
            assert quick.run_sql("SELECT 1", ()) == [(1,)]
        quick.close()


@pytest.mark.parametrize(("options", "limit"), [("", "2min"), ("?options=-clock_timeout%3D7s", "7s")])
def test_a_write_waits_for_a_lock_only_so_long(postgres_url, options, limit):
    with Memory.open(postgres_url + options) as memory, memory._scope.store.ledger.transaction() as connection:
        assert connection.cursor.execute("SHOW lock_timeout").fetchall() == [(limit,)]


def test_a_database_with_no_encoding_keeps_any_text(postgres):
    with psycopg.connect(postgres.url(), autocommit=True) as admin:
        admin.execute("CREATE DATABASE unencoded ENCODING 'SQL_ASCII' TEMPLATE template0")
    with Memory.open(postgres.url("unencoded"), scope="Łódź", actor="盘点") as memory:
        made = [memory.observe("Zażółć 🙂"), *memory.observe_many([{"text": "Zażółć 🙂"}] * 60)]
        assert memory.records(actor="盘点") == made
        assert [one.name for one in memory.scopes()] == ["Łódź"]
        assert memory.verify().ok
    with _postgres(postgres.url("unencoded")) as query:  # as a hook reads it
        assert query("SELECT name FROM scopes", ()) == [("Łódź",)]


def test_a_long_read_outlasts_a_hosts_limit_on_idle_transactions(postgres_url):
    url = f"{postgres_url}?options=-cidle_in_transaction_session_timeout%3D500"
    with Memory.open(url) as memory, memory._scope.store.ledger.snapshot() as connection:
        assert connection.cursor.execute("SHOW idle_in_transaction_session_timeout").fetchall() == [("0",)]


def test_a_long_read_leaves_no_snapshot_on_the_connection_that_is_used_next(local, tmp_path):
    local.observe("First.")
    assert local.verify().ok
    other = database.Sqlite(local._scope.store.ledger.path, durable=True)
    with other.transaction() as connection:
        connection.cursor.execute("UPDATE scopes SET recorded_at = 7")
    other.close()
    assert local._scope.view().head.recorded_at == 7


@pytest.mark.parametrize("enabled", [True, False])
def test_a_batch_leaves_the_garbage_collector_as_it_was_even_if_it_fails(local, enabled):
    (gc.enable if enabled else gc.disable)()
    try:
        local.observe_many([{"text": "Kept."}])
        with pytest.raises(InvalidInput):
            local.observe_many([{"txet": "Refused."}])
        assert gc.isenabled() == enabled
    finally:
        gc.enable()


def test_a_process_that_keeps_its_commits_short_lets_the_log_grow_less(tmp_path):
    def largest_log(folder, is_short):
        with Memory.open(folder) as memory:
            if is_short:
                memory._scope.store.ledger.keep_commits_short()
            for _ in range(60):
                memory.observe("The pump is loud. " * 5_000)
            return (folder / "ledger.db-wal").stat().st_size

    assert largest_log(tmp_path / "short", True) * 3 < largest_log(tmp_path / "usual", False)
