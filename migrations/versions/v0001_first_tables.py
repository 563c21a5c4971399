"""The first tables."""

from alembic import op
from sqlalchemy import BigInteger, Column, Integer, LargeBinary, Text, text

revision = "0001"
down_revision = None


def upgrade(parts: tuple[str, ...]) -> None:
    if "ledger" in parts:
        _ledger()
        _guards()
        _api_keys()
        _read_tables()
        _planner_statistics()
        _night()
    if "vectors" in parts:
        _vectors()
    if "receipts" in parts:
        _receipts()


def _ledger() -> None:
    op.create_table(
        "scopes",
        Column("id", Integer, primary_key=True),
        Column("name", Text, nullable=False, unique=True),
        Column("secret", LargeBinary, nullable=False),
        Column("position", BigInteger, nullable=False),
        Column("hash", LargeBinary, nullable=False),
        Column("recorded_at", BigInteger, nullable=False),
    )
    op.create_table(
        "events",
        Column("scope", Integer, primary_key=True),
        Column("position", BigInteger, primary_key=True),
        Column("envelope", LargeBinary, nullable=False),
        Column("hash", LargeBinary, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "payloads",
        Column("scope", Integer, primary_key=True),
        Column("position", BigInteger, primary_key=True),
        Column("salt", LargeBinary, nullable=False),
        Column("payload", LargeBinary, nullable=False),
    )
    op.create_table(
        "unfinished_erasures",
        Column("scope", Integer, primary_key=True),
        Column("position", BigInteger, primary_key=True),
    )


def _vectors() -> None:
    op.create_table(
        "vectors",
        Column("scope", Integer, primary_key=True),
        Column("model", Text, primary_key=True),
        Column("width", Integer, primary_key=True),
        Column("last", BigInteger, primary_key=True),
        Column("first", BigInteger, primary_key=True),
        Column("block", LargeBinary, nullable=False),
    )


def _receipts() -> None:
    op.create_table(
        "receipts",
        Column("scope", Text, primary_key=True),
        Column("number", BigInteger, primary_key=True),
        Column("actor", Text, nullable=False),
        Column("audit", Integer, nullable=False),
        Column("session", Text),
        Column("shown", Text, nullable=False),
        Column("receipt", LargeBinary, nullable=False),
    )
    op.create_index("receipts_by_session", "receipts", ["scope", "session", "number"])


def _guards() -> None:
    refusal = "the ledger is append-only"
    if op.get_bind().dialect.name == "sqlite":
        for table, action in (("events", "UPDATE"), ("events", "DELETE"), ("payloads", "UPDATE")):
            op.execute(
                f"CREATE TRIGGER {table}_no_{action.lower()} BEFORE {action} ON {table}"
                f" BEGIN SELECT RAISE(ABORT, '{refusal}'); END"
            )
        # REPLACE fires no delete trigger on a connection that has not asked for recursive triggers.
        op.execute(
            "CREATE TRIGGER events_no_replace BEFORE INSERT ON events"
            " WHEN EXISTS (SELECT 1 FROM events WHERE scope = NEW.scope AND position = NEW.position)"
            f" BEGIN SELECT RAISE(ABORT, '{refusal}'); END"
        )
        return
    op.execute(
        "CREATE FUNCTION afterword_refuse() RETURNS trigger LANGUAGE plpgsql"
        f" AS $$ BEGIN RAISE EXCEPTION '{refusal}'; END $$"
    )
    for table, actions in (("events", "UPDATE OR DELETE OR TRUNCATE"), ("payloads", "UPDATE OR TRUNCATE")):
        op.execute(
            f"CREATE TRIGGER {table}_append_only BEFORE {actions} ON {table}"
            " FOR EACH STATEMENT EXECUTE FUNCTION afterword_refuse()"
        )


def _planner_statistics() -> None:
    """Either planner would take a scope for a few rows, and walk it whole where an index would do."""
    if op.get_bind().dialect.name != "sqlite":
        # PostgreSQL does so when the scope is newer than its statistics, and not when it has none.
        for table in ("events", "payloads", "links", "states"):
            op.execute(f"ALTER TABLE {table} ALTER COLUMN scope SET STATISTICS 0")
        return
    # The rows in an index, then those that share its first column, its first two, and so on.
    typical = (
        ("events", "events", "100000 100000 1"),
        ("payloads", "sqlite_autoindex_payloads_1", "100000 100000 1"),
        ("links", "links", "100000 100000 10 5 2 1"),
        ("states", "states", "100000 100000 1 1"),
        ("states", "states_by_kind", "100000 100000 1000 1"),
        ("states", "states_by_session", "100000 100000 20 1"),
        ("states", "states_by_subject", "100000 100000 20 1"),
        ("states", "states_by_key", "100000 100000 1"),
        ("states", "states_by_waiting", "100 100 10 1"),
        ("states", "states_by_change", "10000 10000 2"),
    )
    op.execute("ANALYZE sqlite_master")  # makes the table of statistics, and then loads it
    for table, index, rows in typical:
        op.execute(f"INSERT INTO sqlite_stat1 VALUES ('{table}', '{index}', '{rows}')")
    op.execute("ANALYZE sqlite_master")


def _night() -> None:
    op.create_table(
        "night_cursors",
        Column("scope", Integer, primary_key=True),
        Column("method", Text, primary_key=True),
        Column("position", BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "night_reminders",
        Column("scope", Integer, primary_key=True),
        Column("method", Text, primary_key=True),
        Column("position", BigInteger, primary_key=True),
        Column("due", BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index("night_reminders_by_due", "night_reminders", ["scope", "method", "due"])
    op.create_table(
        "night_watches",
        Column("scope", Integer, primary_key=True),
        Column("method", Text, primary_key=True),
        Column("topic", Text, primary_key=True),
        Column("position", BigInteger, primary_key=True),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "night_reports",
        Column("scope", Integer, primary_key=True),
        Column("at", BigInteger, nullable=False),
        Column("report", LargeBinary, nullable=False),
    )


def _api_keys() -> None:
    op.create_table(
        "api_keys",
        Column("id", Text, primary_key=True),
        Column("digest", LargeBinary, nullable=False, unique=True),
        Column("terms", Text, nullable=False),
        Column("created_at", BigInteger, nullable=False),
        Column("revoked_at", BigInteger),
    )


def _read_tables() -> None:
    op.create_table(
        "states",
        Column("scope", Integer, primary_key=True),
        Column("position", BigInteger, primary_key=True),
        Column("until", BigInteger, primary_key=True),
        Column("since", BigInteger, nullable=False),
        Column("state", LargeBinary),
        Column("erased", BigInteger),
        Column("status", Text, nullable=False),
        Column("kind", Text, nullable=False),
        Column("actor", Text, nullable=False),
        Column("at", BigInteger, nullable=False),
        Column("session", Text),
        Column("subject", Text),
        Column("key", Text),
        Column("waiting", Integer),
        sqlite_with_rowid=False,
    )
    op.create_index("states_by_kind", "states", ["scope", "kind", "position"])
    for name, columns, condition in (
        ("session", ["session", "position"], "session IS NOT NULL"),
        ("subject", ["subject", "position"], "subject IS NOT NULL"),
        ("key", ["key"], "key IS NOT NULL"),
        ("waiting", ["until", "position"], "waiting IS NOT NULL"),
        ("change", ["since"], "since > position"),
    ):
        only = text(condition)
        op.create_index(
            f"states_by_{name}", "states", ["scope", *columns], sqlite_where=only, postgresql_where=only
        )
    op.create_table(
        "links",
        Column("scope", Integer, primary_key=True),
        Column("target", BigInteger, primary_key=True),
        Column("relation", Text, primary_key=True),
        Column("source", Text, primary_key=True),
        Column("position", BigInteger, primary_key=True),
        sqlite_with_rowid=False,
    )
