"""Alembic's entry point. `bring_up_to_date` passes the connection, already in a transaction."""

from alembic import context

_given = context.config.attributes
context.configure(connection=_given["connection"], version_table=_given["version_table"])
context.run_migrations(parts=_given["parts"])
