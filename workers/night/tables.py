"""The night's own bookkeeping. No belief depends on it: if it is lost, the jobs read the ledger again."""

from sqlalchemy import BigInteger, Column, Index, Integer, LargeBinary, Table, Text

from afterword.ledger.tables import metadata

# How far each version of each job has read.
cursors = Table(
    "night_cursors",
    metadata,
    Column("scope", Integer, primary_key=True),
    Column("method", Text, primary_key=True),
    Column("position", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

# What a job must look at again when a time comes, so that it never has to search the ledger for it.
reminders = Table(
    "night_reminders",
    metadata,
    Column("scope", Integer, primary_key=True),
    Column("method", Text, primary_key=True),
    Column("position", BigInteger, primary_key=True),
    Column("due", BigInteger, nullable=False),
    Index("night_reminders_by_due", "scope", "method", "due"),
    sqlite_with_rowid=False,
)

# The same for a topic that may come up. Topics are tokens, like the names in an envelope.
watches = Table(
    "night_watches",
    metadata,
    Column("scope", Integer, primary_key=True),
    Column("method", Text, primary_key=True),
    Column("topic", Text, primary_key=True),
    Column("position", BigInteger, primary_key=True),
    sqlite_with_rowid=False,
)

# The latest report, with none of its records' text: that stays in the ledger, where erasure finds it.
reports = Table(
    "night_reports",
    metadata,
    Column("scope", Integer, primary_key=True),
    Column("at", BigInteger, nullable=False),
    Column("report", LargeBinary, nullable=False),
)
