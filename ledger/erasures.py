"""Deleting payloads, and remembering that the rest is still to be cleared."""

from sqlalchemy import bindparam, delete, insert, select

from afterword.ledger.log import Head, Reader
from afterword.ledger.statements import Connection, among
from afterword.ledger.tables import payloads, scopes, unfinished_erasures

_DELETE_PAYLOADS = delete(payloads).where(
    payloads.c.scope == bindparam("scope"), among(payloads.c.position, "positions")
)
_BEGIN = insert(unfinished_erasures)
_UNFINISHED = select(scopes.c.name, unfinished_erasures.c.position).where(
    scopes.c.id == unfinished_erasures.c.scope
)
_END = delete(unfinished_erasures).where(
    unfinished_erasures.c.scope == bindparam("scope"), unfinished_erasures.c.position == bindparam("position")
)


def begin(connection: Connection, head: Head, positions: list[int]) -> None:
    """In the transaction of the erasure event, which is at `head`."""
    connection.run(_DELETE_PAYLOADS, scope=head.id, positions=positions)
    connection.run(_BEGIN, scope=head.id, position=head.position)


def unfinished(reader: Reader) -> list[tuple[str, int]]:
    """Each as its scope's name and its event's position."""
    return [(name, position) for name, position in reader.run(_UNFINISHED)]


def end(connection: Connection, head: Head, position: int) -> None:
    connection.run(_END, scope=head.id, position=position)
