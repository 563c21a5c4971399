"""The read tables as the fold sees them: changes gather in memory and are written together."""

from collections import defaultdict
from collections.abc import Iterable

from sqlalchemy import bindparam, delete, insert, select, update

from afterword.ledger.statements import Connection, Row, among, for_each
from afterword.projections.state import Entry
from afterword.projections.tables import BY_KEY, ENTRIES_AT, STILL, entry_of, in_scope, links, row_of, states

_ADD_STATE = insert(states)
_ADD_LINK = insert(links)
_END_STATE = (
    update(states)
    .values(until=bindparam("ends"))
    .where(in_scope, states.c.position == bindparam("which"), states.c.until == bindparam("still"))
)
_ERASE_PAST = (
    update(states)
    .values(erased=bindparam("erasure"), status="erased")
    .where(in_scope, among(states.c.position, "positions"))
)
_LINKED = (
    select(links.c.position)
    .where(*(links.c[name] == bindparam(name) for name in ("scope", "target", "relation", "source")))
    .order_by(links.c.position.desc())
    .limit(bindparam("most"))
)
_USED_KEYS = for_each(select(states.c.key).where(in_scope), states.c.key, "keys")
_CLEAR = [delete(table).where(table.c.scope == bindparam("scope")) for table in (states, links)]


class Workspace:
    """The latest state of one scope, for the writer that holds its lock."""

    def __init__(self, connection: Connection, scope: int) -> None:
        self._unused_keys: set[str] = set()
        self.move_to(connection, scope)
        self._forget()

    def move_to(self, connection: Connection, scope: int) -> None:
        self._connection, self._scope = connection, scope

    def _forget(self) -> None:
        self._latest: dict[int, Entry] = {}
        self._unwritten: dict[tuple[int, int], Entry] = {}  # by position and since
        self._new_links: defaultdict[tuple[int, str, str], list[int]] = defaultdict(list)
        self._new_keys: defaultdict[str, list[int]] = defaultdict(list)

    def forget_read(self) -> None:
        """Frees the entries that were only read, for a writer that looks up many and appends few."""
        self._latest = {position: entry for (position, _), entry in self._unwritten.items()}

    def get(self, position: int) -> Entry:
        if position not in self._latest:
            self.load([position])
        return self._latest[position]

    def load(self, positions: Iterable[int]) -> None:
        if missing := [position for position in set(positions) if position not in self._latest]:
            rows = self._connection.run(ENTRIES_AT, scope=self._scope, positions=missing, as_of=STILL - 1)
            self._latest.update((entry.position, entry) for entry in map(entry_of, rows))

    def put(self, entry: Entry) -> None:
        position, key = entry.event.position, entry.event.key
        self._latest[position] = self._unwritten[position, entry.since] = entry
        if key and position not in self._new_keys[key]:
            self._new_keys[key].append(position)
            self._unused_keys.discard(key)

    def link(self, target: int, relation: str, position: int, source: str = "") -> None:
        self._new_links[target, relation, source].append(position)

    def linked(self, target: int, relation: str, source: str = "", latest: int | None = None) -> list[Entry]:
        """All of them or the `latest` few, oldest first."""
        most = latest or STILL
        link = {"target": target, "relation": relation, "source": source}
        stored = [position for (position,) in self._connection.run(_LINKED, scope=self._scope, most=most, **link)]
        positions = (stored[::-1] + self._new_links[target, relation, source][-most:])[-most:]
        self.load(positions)
        return [self._latest[position] for position in positions]

    def find_keys(self, keys: Iterable[str]) -> None:
        """Notes which of these tokens no event has."""
        wanted = set(keys).difference(self._new_keys)
        used = self._connection.run(_USED_KEYS, scope=self._scope, keys=list(wanted)) if wanted else []
        self._unused_keys = wanted.difference(key for (key,) in used)

    def keyed(self, key: str) -> list[Entry]:
        """Every actor's event with this key's token, oldest first."""
        if key in self._unused_keys:
            return []
        stored = [position for (position,) in self._connection.run(BY_KEY, scope=self._scope, key=key)]
        positions = sorted({*stored, *self._new_keys.get(key, ())})
        self.load(positions)
        return [self._latest[position] for position in positions]

    def clear(self) -> None:
        for statement in _CLEAR:
            self._connection.run(statement, scope=self._scope)

    def flush(self) -> None:
        """Writes the changes. Their events must be stored by now."""
        scope, connection = self._scope, self._connection
        rows: list[Row] = []
        next_since: dict[int, int] = {}
        erased: defaultdict[int, list[int]] = defaultdict(list)
        for (position, since), entry in reversed(self._unwritten.items()):
            rows.append(row_of(scope, entry, next_since.get(position, STILL)))
            if since > position:
                next_since[position] = since
            if entry.state.erased == since:
                erased[since].append(position)
        rows.reverse()

        if next_since:
            stored = [(one, since) for one, since in next_since.items() if (one, one) not in self._unwritten]
            connection.run_many(_END_STATE, [(since, scope, position, STILL) for position, since in stored])
        connection.run_many(_ADD_STATE, rows)
        if new := self._new_links:
            connection.run_many(_ADD_LINK, [(scope, *link, one) for link, found in new.items() for one in found])
        for erasure, positions in erased.items():
            connection.run(_ERASE_PAST, scope=scope, erasure=erasure, positions=positions)
        self._forget()
