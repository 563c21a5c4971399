"""The least that a PostgreSQL role needs to serve a store and run its workers."""

from sqlalchemy import text

from afterword.ledger.database import Database, Postgres
from afterword.ledger.errors import InvalidInput

# The other tables hold projections and receipts, which come and go.
_USUAL = "SELECT, INSERT, UPDATE, DELETE"
_NARROWER = {
    "afterword_version": "SELECT",
    "api_keys": "SELECT",
    "events": "SELECT, INSERT",
    "payloads": "SELECT, INSERT, DELETE",  # erasure deletes
    "scopes": "SELECT, INSERT, UPDATE",
}
_OWNED = text(
    "SELECT relname, relkind = 'S' FROM pg_class WHERE relkind IN ('r', 'S')"
    " AND relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = 'afterword_version'::regclass)"
)


def grant_least(database: Database, role: str) -> None:
    """On every table in the store's schema. The role can then change no event and make no API key."""
    from psycopg.sql import SQL, Identifier

    if not isinstance(database, Postgres):
        raise InvalidInput("grant: only a PostgreSQL store has roles")
    with database.transaction() as connection:
        for name, is_sequence in connection.run(_OWNED):
            privileges = "USAGE" if is_sequence else _NARROWER.get(name, _USUAL)
            grant = SQL("GRANT {} ON {} TO {}").format(SQL(privileges), Identifier(name), Identifier(role))
            connection.cursor.execute(grant.as_string())
