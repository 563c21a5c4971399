"""The Alembic history of the tables."""
