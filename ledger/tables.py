"""The tables that hold the truth. Triggers made by the migrations refuse to change an event."""

from sqlalchemy import BigInteger, Column, Integer, LargeBinary, MetaData, Table, Text

metadata = MetaData()

# One row a scope. Locking it is what puts the scope's writers in order.
scopes = Table(
    "scopes",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("secret", LargeBinary, nullable=False),
    Column("position", BigInteger, nullable=False),
    Column("hash", LargeBinary, nullable=False),
    Column("recorded_at", BigInteger, nullable=False),
)

events = Table(
    "events",
    metadata,
    Column("scope", Integer, primary_key=True),
    Column("position", BigInteger, primary_key=True),
    Column("envelope", LargeBinary, nullable=False),
    Column("hash", LargeBinary, nullable=False),
    sqlite_with_rowid=False,
)

payloads = Table(
    "payloads",
    metadata,
    Column("scope", Integer, primary_key=True),
    Column("position", BigInteger, primary_key=True),
    Column("salt", LargeBinary, nullable=False),
    Column("payload", LargeBinary, nullable=False),
)

# Who may use the store through a server. A key's secret is kept only as a digest.
api_keys = Table(
    "api_keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("digest", LargeBinary, nullable=False, unique=True),
    Column("terms", Text, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("revoked_at", BigInteger),
)

# A row is added with each erasure event, and removed once vectors, index files and freed pages are cleared too.
unfinished_erasures = Table(
    "unfinished_erasures",
    metadata,
    Column("scope", Integer, primary_key=True),
    Column("position", BigInteger, primary_key=True),
)
