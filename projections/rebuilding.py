"""Filling the read tables again from the ledger alone."""

from collections.abc import Callable

from afterword.ledger import log
from afterword.ledger.envelope import decode_envelope
from afterword.ledger.errors import StoreError
from afterword.ledger.verification import verify_chain
from afterword.projections.fold import fold
from afterword.projections.scope import Scope

# Told how much is done, and of how much.
Progress = Callable[[int, int], None]


def rebuild(scope: Scope, progress: Progress | None = None) -> int:
    """Gives the position reached. Readers see the old tables until the new ones are whole."""
    with scope.transaction() as tx:
        head = tx.head
        report = verify_chain(log.read_events(tx.connection, head), head.position, head.hash)
        if not report.ok:
            first = report.faults[0]
            raise StoreError(f"cannot rebuild from a damaged ledger: at {first.position}, {first.problem}")
        tx.entries.clear()
        for stored in log.read_events(tx.connection, head):
            fold(tx.entries, decode_envelope(stored.envelope), stored.hash)
            if stored.position % log.PAGE == 0 or stored.position == head.position:
                tx.entries.flush()
                if progress:
                    progress(stored.position, head.position)
    return head.position
