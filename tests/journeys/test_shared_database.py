"""PostgreSQL as people have it: with their own tables and migrations in it, and behind PgBouncer."""

import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import Column, MetaData, NullPool, Table, Text, create_engine

from afterword import Forbidden, Memory, StoreError
from afterword.backups import back_up, restore_backup
from afterword.hooks.reminding import _postgres
from afterword.ledger.schema import TABLES
from afterword.migrations import declared_tables
from afterword.migrations.privileges import grant_least
from afterword.retrieval.reminders.lessons import Lessons
from afterword.workers.night.context import Job
from afterword.workers.night.runner import run_night
from tests.support.servers import PgBouncer
from tests.support.serving import Server


@pytest.fixture
def pgbouncer(postgres):
    pooler = PgBouncer(postgres)
    yield pooler
    pooler.stop()


def with_their_tables(url):
    """Each has the name of one of ours, so a statement that reached it would fail."""
    theirs, engine = MetaData(), create_engine(url.replace("://", "+psycopg://"), poolclass=NullPool)
    for name in set(TABLES) - {"afterword_version"}:
        Table(name, theirs, Column("theirs", Text))
    theirs.create_all(engine)
    return theirs, engine


def live_a_little(memory):
    seen = memory.observe("Dana said that the deploy failed on Friday.", subject="Dana", session="one")
    lesson = memory.interpret("Run the migrations before a deploy.", kind="lesson")
    memory.interpret("Never deploy on Fridays.", pinned=True)
    memory.start_trials()
    for n in range(7):  # the driver would prepare a statement at its sixth run
        memory.prepare("How do I deploy?", session=f"run-{n}")
        memory.close_session(f"run-{n}", outcome="success")
    memory.feedback(lesson, "helped")
    memory.revise(lesson, "Run every migration before a deploy.", reason="Clearer.")
    memory.remind(command="make deploy")
    assert seen in memory.recall("When did the deploy fail?")
    memory.briefing(), memory.doctor(), memory.scopes()
    assert memory.trials().running
    assert memory.consolidate().ok
    assert memory.erase(subject="Dana", reason="Asked.").event
    memory.rebuild()
    assert memory.verify(tables=True, receipts=True).ok


def test_every_table_is_known_by_name():
    assert set(TABLES) == {"afterword_version", *(table.name for table in declared_tables())}


def test_a_store_keeps_clear_of_their_tables_and_their_alembic_behind_pgbouncer(postgres, pgbouncer, tmp_path):
    url, second = postgres.new_database(), postgres.new_database()
    theirs, engine = with_their_tables(url)
    pooled = pgbouncer.in_front_of(url)
    with Server(pooled) as server, server.open(role="admin", all_scopes=True) as memory:
        live_a_little(memory)
    with _postgres(pooled) as query:
        assert len(Lessons(query, "default").rules()) == 1
    with engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), theirs) == []

    with_their_tables(second)
    assert back_up(pooled, tmp_path / "backup") == restore_backup(tmp_path / "backup", second)
    with Memory.open(second) as memory:
        assert memory.erase(everything=True, reason="Left.").event


def test_default_privileges_open_nothing_and_a_grant_opens_enough(postgres, scope):
    url, app = postgres.new_database(), scope.replace("-", "_")
    with psycopg.connect(url, autocommit=True) as owner:
        owner.execute(f"CREATE ROLE {app} LOGIN; ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC")
    as_app = url.replace("postgres@", f"{app}@")
    with Memory.open(url) as memory:
        with pytest.raises(StoreError, match="migrate --grant"):
            Memory.open(as_app)
        with psycopg.connect(as_app) as stranger, pytest.raises(psycopg.errors.InsufficientPrivilege):
            stranger.execute("SELECT * FROM afterword.payloads")
        grant_least(memory._scope.store.ledger, app)
    with Memory.open(as_app) as memory:
        with pytest.raises(Forbidden, match="owner"):
            grant_least(memory._scope.store.ledger, app)
        memory.observe("Written.")
        assert memory.consolidate().ok
        assert memory.erase(everything=True, reason="Left.").event


def test_a_name_that_is_taken_is_avoided_or_else_the_way_out_is_named(postgres):
    url = postgres.new_database()
    with psycopg.connect(url, autocommit=True) as owner:
        owner.execute("CREATE VIEW events AS SELECT 1; CREATE SCHEMA app; CREATE TABLE app.events (id int)")
    with pytest.raises(StoreError, match="make a schema `afterword`"):
        Memory.open(f"{url}?options=-csearch_path%3Dapp")
    with Memory.open(url) as memory:
        said = memory.observe("Written.")
    with Memory.open(f"{url}?options=-csearch_path%3Dafterword,app") as memory:
        assert memory.get(said) == said


def test_a_store_that_came_first_stays_where_it_is_and_can_be_moved(postgres):
    url = postgres.new_database()
    with Memory.open(url) as memory:
        said = memory.observe("Written first.")
    moves = "".join(f"ALTER TABLE {name} SET SCHEMA afterword;" for name in TABLES)
    for change in ("CREATE TABLE customers (id serial)", "CREATE SCHEMA afterword", moves):
        with psycopg.connect(url, autocommit=True) as owner:
            owner.execute(change)
        with Memory.open(url) as memory:
            assert memory.get(said).text == "Written first."
            assert memory.acting(scope=change[:8].replace(" ", "-")).observe("More.").position == 1


def test_more_nights_at_once_than_pgbouncer_has_connections_all_finish(postgres, pgbouncer):
    together = threading.Barrier(6)
    job = Job("meet", 1, lambda _night: together.wait(60))
    with Memory.open(pgbouncer.in_front_of(postgres.new_database())) as memory, ThreadPoolExecutor(6) as pool:
        scopes = [memory.acting(scope=f"tenant-{n}") for n in range(6)]
        for scope in scopes:
            scope.observe("Hello.")
        assert all(report.ok for report in pool.map(lambda one: run_night(one._scope, [job]), scopes))


def test_a_large_batch_keeps_every_character_and_is_written_whole_or_not_at_all(postgres, pgbouncer):
    url = postgres.new_database()
    with_their_tables(url)
    odd = ("a\tb", "\\N", "a\n\\.\nb", "C:\\new\r\nx", "Łódź '%s'")
    batch = [{"text": f"{text} {n}", "session": "s\\N", "key": f"{text}{n}"} for n in range(500) for text in odd]
    with Memory.open(pgbouncer.in_front_of(url)) as memory, psycopg.connect(url, autocommit=True) as owner:
        owner.execute("ALTER TABLE afterword.payloads ADD CONSTRAINT refusing CHECK (position < 2400)")
        with pytest.raises(StoreError, match="refusing"):
            memory.observe_many(batch)
        assert memory.position == 0
        owner.execute("ALTER TABLE afterword.payloads DROP CONSTRAINT refusing")
        memory.observe_many(batch)
        assert [one.text for one in memory.records(session="s\\N")] == [one["text"] for one in batch]
        memory.observe_many(batch)  # whose keys are known
        assert memory.position == len(batch)
        assert memory.verify(tables=True).ok
