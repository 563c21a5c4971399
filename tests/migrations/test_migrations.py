import subprocess
import sys
from importlib import import_module
from pathlib import Path

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import text

from afterword import Memory, NewerStore, StoreError, migrations
from afterword.ledger.store import Store
from afterword.ledger.tables import metadata
from afterword.migrations.privileges import grant_least
from afterword.projections.tables import ENTRIES_AT
from afterword.projections.view import _LINKS
from tests.support.tampering import raw_sql


def test_the_known_head_is_the_historys():
    assert ScriptDirectory(Path(migrations.__file__).parent).get_current_head() == migrations.HEAD


def test_the_migrations_produce_the_declared_tables(postgres):
    package = Path(migrations.__file__).parent.parent
    for module in package.rglob("tables.py"):
        import_module(".".join(module.relative_to(package.parent).with_suffix("").parts))
    store = Store(postgres.new_database(), migrations.bring_up_to_date)
    with store.ledger.engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "afterword_version"})
        assert compare_metadata(context, metadata) == []
    store.close()


def test_a_grant_reaches_the_stores_own_tables_in_its_own_schema_and_no_others(postgres, scope):
    url, role = postgres.new_database(), scope.replace("-", "_")
    with psycopg.connect(url, autocommit=True) as owner:
        owner.execute(f"CREATE ROLE {role} LOGIN; CREATE SCHEMA mem; CREATE TABLE mem.customers (id serial)")
    url += "?options=-csearch_path%3Dmem"
    with Memory.open(url) as memory:
        grant_least(memory._scope.store.ledger, role)
    url = url.replace("postgres@", f"{role}@")
    with Memory.open(url, scope="new") as memory, psycopg.connect(url, autocommit=True) as app:
        memory.erase(memory.observe("Written and erased."), reason="Asked")
        assert memory.consolidate().ok
        for forbidden in ("SELECT * FROM customers", "SELECT nextval('customers_id_seq')", "DELETE FROM api_keys"):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                app.execute(forbidden)
        with pytest.raises(StoreError, match="migrate --grant"):
            memory.keys.create("bot", scopes=["new"])


def test_processes_that_open_a_new_store_at_once_all_succeed(new_store):
    program = "from afterword import Memory; import sys; print(flush=True); input()\n"
    program += "Memory.open(sys.argv[1]).observe('Hi')"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    processes = [subprocess.Popen([sys.executable, "-c", program, new_store], **pipes) for _ in range(3)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.write(b"\n")
        process.stdin.flush()
    assert [(process.communicate(), process.returncode)[1] for process in processes] == [0, 0, 0]
    with Memory.open(new_store) as memory:
        assert memory.position == 3


def test_a_store_from_a_newer_release_is_refused_by_name(new_store):
    Memory.open(new_store).close()
    with raw_sql(new_store) as run:
        run("UPDATE afterword_version SET version_num = '0999'")
    with pytest.raises(NewerStore, match="0999"):
        Memory.open(new_store)


def test_a_file_that_is_no_database_gets_a_clear_error(tmp_path):
    (tmp_path / "ledger.db").write_text("Not a database, but longer than a header is. " * 10)
    with pytest.raises(StoreError, match="not a database"):
        Memory.open(tmp_path)


@pytest.mark.parametrize("column", ["kind", "session", "subject", "key"])
def test_sqlite_finds_entries_by_an_index_and_not_by_walking_the_scope(local, column):
    query = f"SELECT position FROM states WHERE scope = 1 AND until > 9 AND since <= 9 AND {column} = 'x'"
    plan = local._scope.store.ledger.run(text(f"EXPLAIN QUERY PLAN {query}"))
    assert f"states_by_{column}" in plan[0][-1]


@pytest.mark.parametrize("query", [ENTRIES_AT, _LINKS], ids=["entries", "links"])
def test_postgresql_reads_only_the_rows_asked_for_in_a_scope_newer_than_its_statistics(postgres, query):
    def fill(memory):
        seen = memory.observe_many([{"text": "Seen."}] * 5000)
        memory.interpret("Concluded.", evidence=seen)
        return memory._scope.view()

    url = postgres.new_database()
    with Memory.open(url, scope="old") as old, psycopg.connect(url, autocommit=True) as connection:
        connection.execute("ALTER TABLE states SET (autovacuum_enabled = false)")
        fill(old)
        connection.execute("VACUUM ANALYZE")
        view, wanted = fill(old.acting(scope="new")), list(range(1, 5000, 50))
        connection.execute("VACUUM")
        compiled = query.compile(dialect=view.reader.engine.dialect)
        given = {"scope": view.head.id, "as_of": 5001, "relation": "evidence"}
        values = [given.get(name, wanted) for name in compiled.positiontup]
        plan = connection.execute(f"EXPLAIN ANALYZE {compiled}", values)
        assert not [line for (line,) in plan if "Rows Removed" in line]
