"""The Alembic history of the tables, and the step that brings a database up to date."""

import os
import threading
from contextlib import closing, suppress
from importlib import import_module
from pathlib import Path

from sqlalchemy import Table, exc, text

from afterword.ledger.database import Database, Sqlite
from afterword.ledger.errors import NewerStore, StoreError
from afterword.ledger.schema import OWN_SCHEMA, USES_OWN_SCHEMA
from afterword.ledger.store import Part, Store
from afterword.ledger.tables import metadata

# Known here so that opening a current store need not import Alembic. A test holds it to the history.
HEAD = "0005"

_VERSION = text("SELECT version_num FROM afterword_version")
_ADVISORY_LOCK = 0x61667465  # any number that is ours
_LEFT_BEHIND = "if an older dump was restored over this store, restore it into an empty database instead"
# By PostgreSQL's code: a table that exists, and a schema that this role cannot see.
_REMEDIES = {
    "42P07": f"make a schema `{OWN_SCHEMA}` that this role owns, and put it first on any search_path that you set",
    "3F000": "have the store's owner run `afterword migrate --grant ROLE`",
}
_alembic_in_use = threading.Lock()  # its context is global


def bring_up_to_date(database: Database, parts: tuple[Part, ...]) -> None:
    """Safe to call from many processes at once: one migrates, and the others wait and find it done."""
    if not isinstance(database, Sqlite):
        database.own_schema = database.run_sql(USES_OWN_SCHEMA, ())[0][0]
    found = []
    with suppress(StoreError):  # a new database has no such table; any other cause comes up again below
        if (found := database.run(_VERSION)) == [(HEAD,)]:
            return
    try:
        with _alembic_in_use, database.write_lock():
            _migrate(database, parts)
    except exc.DBAPIError as error:
        code = getattr(error.orig, "sqlstate", "")
        remedy = _LEFT_BEHIND if found and code == "42P07" else _REMEDIES.get(code)
        raise StoreError(f"{database.failure(error)}; {remedy}") if remedy else database.failure(error) from error


def is_older(location: str | os.PathLike[str]) -> bool:
    """Whether opening the store would migrate it, after which the release that wrote it would refuse it."""
    with closing(Store(location)) as unprepared:
        if not isinstance(ledger := unprepared.ledger, Sqlite):
            ledger.own_schema = ledger.run_sql(USES_OWN_SCHEMA, ())[0][0]
        return not ledger.read_only and bool(ledger.run(_VERSION)[0][0] < HEAD)


def declared_tables() -> list[Table]:
    """Afterword's own tables, but for the one that holds the format. A database may hold others too."""
    for module in ("projections.tables", "retrieval.tables", "workers.night.bookkeeping", "workers.night.lock"):
        import_module(f"afterword.{module}")
    return metadata.sorted_tables


def _migrate(database: Database, parts: tuple[Part, ...]) -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.runtime.migration import MigrationContext
    from alembic.script import ScriptDirectory

    config = Config()
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    with database.engine.connect() as connection:
        if isinstance(database, Sqlite):
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        connection.exec_driver_sql(database.begin)
        if not isinstance(database, Sqlite):
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_ADVISORY_LOCK})")
            database.own_schema = connection.exec_driver_sql(
                USES_OWN_SCHEMA
            ).scalar_one()  # another may have gone first
        if database.own_schema:
            if not connection.exec_driver_sql(f"SELECT to_regnamespace('{OWN_SCHEMA}')").scalar():
                connection.exec_driver_sql(f"CREATE SCHEMA {OWN_SCHEMA}")
            connection.exec_driver_sql(f"SET LOCAL search_path = {OWN_SCHEMA}")
        options = {"version_table": "afterword_version"}
        found = MigrationContext.configure(connection, opts=options).get_current_revision()
        if found and found not in known:
            raise NewerStore(
                f"the store at {database.name} has format {found}, from a newer Afterword;"
                f" this release reads formats up to {HEAD}"
            )
        config.attributes.update(connection=connection, parts=parts, **options)
        command.upgrade(config, "head")
        connection.exec_driver_sql("COMMIT")
