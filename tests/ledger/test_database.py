import gc

import psycopg
import pytest

from afterword import InvalidInput, Memory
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
