"""Where a store's tables are in a PostgreSQL database that it may share. Hooks use this too, so it imports little.

In a database of its own they are on the search path. Beside other tables they have a schema of their own, which
each statement names, because a pooler would not keep a search path from one transaction to the next.
"""

import re

OWN_SCHEMA = "afterword"
TABLES = (
    *("afterword_version", "api_keys", "scopes", "events", "payloads", "unfinished_erasures", "states", "links"),
    *("vectors", "receipts", "draws"),
    *("night_cursors", "night_reminders", "night_watches", "night_reports", "night_leases"),
)

# A store that is on the search path stays there, and so does a new one if the path was chosen for it.
# Default privileges count as sharing, as they would open new tables to other roles.
USES_OWN_SCHEMA = f"""
SELECT to_regclass('afterword_version') IS NULL AND coalesce(current_schema(), 'public') = 'public' AND (
    to_regnamespace('{OWN_SCHEMA}') IS NOT NULL
    OR has_database_privilege(current_database(), 'CREATE') AND (
        EXISTS (SELECT FROM pg_class WHERE relnamespace = to_regnamespace('public') AND (
            relkind IN ('r', 'p') OR relname IN {TABLES}
        ))
        OR EXISTS (SELECT FROM pg_default_acl WHERE defaclnamespace IN (0, to_regnamespace('public')))
    )
)
"""

HAS_STORE = f"""
SELECT 1 FROM pg_class WHERE relname = 'afterword_version'
    AND (pg_table_is_visible(oid) OR relnamespace = to_regnamespace('{OWN_SCHEMA}'))
"""

_TABLE = rf"((?:\b(?:FROM|JOIN|INTO|UPDATE)|,)\s+|_(?:privilege|sequence)\(')({'|'.join(TABLES)})(?![\w.])"


def in_own_schema(sql: str) -> str:
    """For Afterword's own statements, whose values are all parameters."""
    return re.sub(_TABLE, rf"\1{OWN_SCHEMA}.\2", sql)
