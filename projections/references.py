"""From what a caller holds (a record, its id or its short id) to the entry."""

from collections.abc import Callable

from afterword.ledger import chain
from afterword.ledger.errors import NotFound
from afterword.ledger.kinds.fields import Ref, id_of
from afterword.projections.state import Entry


def resolve(reference: Ref, get: Callable[[int], Entry], last: int) -> Entry:
    """`get` knows the positions from 1 to `last`."""
    given = id_of(reference)
    match = chain.ID.fullmatch(given.strip().lower())
    if match and 1 <= int(match[1]) <= last:
        entry = get(int(match[1]))
        if entry.hash.hex().startswith(match[2]):
            return entry
    raise NotFound(f"nothing has the id {given!r:.90} in this scope, up to position {last}")
