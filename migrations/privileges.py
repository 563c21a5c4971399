"""The least that a PostgreSQL role needs to serve a store and run its workers."""

from sqlalchemy import text

from afterword.ledger.database import Database, Postgres
from afterword.ledger.errors import Forbidden, InvalidInput
from afterword.ledger.schema import OWN_SCHEMA
from afterword.migrations import declared_tables

# The other tables hold projections and receipts, which come and go.
_USUAL = "SELECT, INSERT, UPDATE, DELETE"
_NARROWER = {
    "afterword_version": "SELECT",
    "api_keys": "SELECT",
    "events": "SELECT, INSERT",
    "payloads": "SELECT, INSERT, DELETE",  # erasure deletes
    "scopes": "SELECT, INSERT, UPDATE",
}
_SEQUENCE = text("SELECT pg_get_serial_sequence('scopes', 'id')")
_MAY_GRANT = text("SELECT has_table_privilege('events', 'INSERT WITH GRANT OPTION')")
# Every role may use `public`, but a schema made for the store is closed until its owner opens it.
_OWN_SCHEMA = text(
    "SELECT nspname FROM pg_namespace JOIN pg_class ON relnamespace = pg_namespace.oid"
    " WHERE pg_class.oid = 'afterword_version'::regclass AND nspname != 'public'"
)


def grant_least(database: Database, role: str) -> None:
    """On Afterword's own tables, and no others. The role can then change no event and make no API key."""
    if not isinstance(database, Postgres):
        raise InvalidInput("grant: only a PostgreSQL store has roles")
    from psycopg.sql import SQL, Identifier

    with database.transaction() as connection:
        if database.own_schema:
            connection.cursor.execute(f"SET LOCAL search_path = {OWN_SCHEMA}")
        # PostgreSQL only warns if a grant has no effect.
        if not connection.run(_MAY_GRANT)[0][0]:
            raise Forbidden("grant: this role cannot grant rights on the store's tables; run it as their owner")
        names = ["afterword_version", *(table.name for table in declared_tables())]
        grants = [SQL("{} ON {}").format(SQL(_NARROWER.get(name, _USUAL)), Identifier(name)) for name in names]
        grants.append(SQL("USAGE ON {}").format(SQL(connection.run(_SEQUENCE)[0][0])))  # quoted by the server
        grants += [SQL("USAGE ON SCHEMA {}").format(Identifier(name)) for (name,) in connection.run(_OWN_SCHEMA)]
        for grant in grants:
            connection.cursor.execute(SQL("GRANT {} TO {}").format(grant, Identifier(role)).as_string())
