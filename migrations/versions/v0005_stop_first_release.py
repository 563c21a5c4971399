"""Stops a process of the first release that is still running from writing, for it knows nothing of rules.

It checked the format only when it opened the store. But each of its appends names this column.
"""

from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade(parts: tuple[str, ...]) -> None:
    if "ledger" in parts:
        op.execute("ALTER TABLE states RENAME COLUMN waiting TO queued")
