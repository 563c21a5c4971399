"""Reading and extending one scope's chain."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from sqlalchemy import ClauseElement, bindparam, insert, select, text, update

from afterword.ledger import chain, limits
from afterword.ledger.chain import StoredEvent
from afterword.ledger.errors import InvalidInput
from afterword.ledger.statements import Connection, Row
from afterword.ledger.tables import events, payloads, scopes

PAGE = 2_000

# Told how much is done, and of how much.
Progress = Callable[[int, int], None]


class Reader(Protocol):
    """A database, or a connection to one."""

    def run(self, statement: ClauseElement, /, **parameters: Any) -> list[Row]: ...


class Head(NamedTuple):
    """Where a scope's chain ends."""

    id: int
    secret: bytes
    position: int
    hash: bytes
    recorded_at: int
    name: str = ""  # as it is filed, which after an erasure of everything is a stand-in


# Reading a scope that nothing was written to finds nothing, and makes nothing.
EMPTY = Head(id=0, secret=b"", position=0, hash=chain.GENESIS, recorded_at=0)

_HEADS = select(*(scopes.c[name] for name in Head._fields))
# The second would always do, but SQLite makes a temporary table for it.
_HEAD = (
    _HEADS.where(scopes.c.name == bindparam("name")),
    _HEADS.where((scopes.c.name == bindparam("name")) | (scopes.c.name == bindparam("stand_in"))),
)
_SCOPES = select(scopes.c.name, scopes.c.position, scopes.c.recorded_at).where(scopes.c.position > 0)
_LOCK_HEAD = tuple(query.with_for_update() for query in _HEAD)
_ADD_SCOPE = text(
    "INSERT INTO scopes (name, secret, position, hash, recorded_at) VALUES (:name, :secret, 0, :hash, 0)"
    " ON CONFLICT (name) DO NOTHING"
)
_MOVE_HEAD = (
    update(scopes)
    .where(scopes.c.id == bindparam("id"))
    .values({name: bindparam(name) for name in ("secret", "position", "hash", "recorded_at")})
)
_ADD_EVENT = insert(events)
_ADD_PAYLOAD = insert(payloads)

payload_of_event = (payloads.c.scope == events.c.scope) & (payloads.c.position == events.c.position)
_PAGE = (
    select(events.c.position, events.c.envelope, events.c.hash, payloads.c.salt, payloads.c.payload)
    .select_from(events.outerjoin(payloads, payload_of_event))
    .where(events.c.scope == bindparam("scope"), events.c.position.between(bindparam("a"), bindparam("z")))
    .order_by(events.c.position)
)


def read_head(reader: Reader, name: str) -> Head:
    return _find_head(reader, _HEAD, name)


def _find_head(reader: Reader, queries: Sequence[ClauseElement], name: str) -> Head:
    rows = reader.run(queries[0], name=name) or reader.run(queries[1], name=name, stand_in=chain.stand_in(name))
    return Head._make(rows[0]) if rows else EMPTY


def read_scopes(reader: Reader) -> list[tuple[str, int, int]]:
    """Each one's name, position and last write, by name. One that was wholly erased has no name left to list."""
    return sorted((name, *rest) for name, *rest in reader.run(_SCOPES) if not chain.STAND_IN.fullmatch(name))


def lock_head(connection: Connection, name: str) -> Head:
    """Keeps other writers of this scope waiting until the transaction ends."""
    if (head := _find_head(connection, _LOCK_HEAD, name)) is EMPTY:
        if chain.STAND_IN.fullmatch(name):
            raise InvalidInput(f"scope: {name} stands for a name that was erased; give the name itself")
        connection.run(_ADD_SCOPE, name=name, secret=os.urandom(chain.SECRET_BYTES), hash=chain.GENESIS)
        head = _find_head(connection, _LOCK_HEAD, name)
    return head


def read_events(reader: Reader, head: Head, progress: Progress | None = None) -> Iterator[StoredEvent]:
    for first in range(1, head.position + 1, PAGE):
        last = min(first + PAGE - 1, head.position)
        yield from map(StoredEvent._make, reader.run(_PAGE, scope=head.id, a=first, z=last))
        if progress:
            progress(last, head.position)


def read_strays(reader: Reader, head: Head) -> Iterator[StoredEvent]:
    """Rows past the head. A sound ledger, read in one snapshot, has none."""
    return map(StoredEvent._make, reader.run(_PAGE, scope=head.id, a=head.position + 1, z=limits.POSITION))


def write_events(connection: Connection, new: Sequence[StoredEvent], head: Head) -> None:
    """Stores events that end at `head`. The caller holds the lock on it."""
    scope = head.id
    connection.run_many(_ADD_EVENT, [(scope, e.position, e.envelope, e.hash) for e in new])
    connection.run_many(_ADD_PAYLOAD, [(scope, e.position, e.salt, e.payload) for e in new if e.payload])
    connection.run_many(_MOVE_HEAD, [(head.secret, head.position, head.hash, head.recorded_at, scope)])
