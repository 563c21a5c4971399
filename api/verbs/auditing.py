"""Verbs that check the ledger, and that make the read tables again from it."""

from collections.abc import Iterator

from afterword.ledger import log
from afterword.ledger.chain import StoredEvent
from afterword.ledger.kinds.fields import Model
from afterword.ledger.verification import Verification, verify_chain
from afterword.projections.rebuilding import Progress, rebuild
from afterword.verbs.base import Verbs, verb


class Rebuilt(Model):
    position: int


class Auditing(Verbs):
    @verb("read")
    def verify(self, *, progress: Progress | None = None) -> Verification:
        """Check every hash and payload. The report names the position of any fault."""
        with self._scope.store.ledger.snapshot() as connection:
            head = log.read_head(connection, self._scope.name)

            def events() -> Iterator[StoredEvent]:
                for event in log.read_events(connection, head):
                    if progress and event.position % log.PAGE == 0:
                        progress(event.position, head.position)
                    yield event
                yield from log.read_strays(connection, head)

            return verify_chain(events(), head.position, head.hash)

    @verb("admin")
    def rebuild(self, *, progress: Progress | None = None) -> Rebuilt:
        """Drop the read tables and fill them again from the ledger."""
        return Rebuilt(position=rebuild(self._scope, progress))
