"""Checking a chain, from a database or from an export."""

from collections.abc import Iterable, Iterator

from afterword.ledger import chain
from afterword.ledger.chain import StoredEvent
from afterword.ledger.envelope import decode_envelope
from afterword.ledger.errors import StoreError
from afterword.ledger.kinds.fields import Model


class Fault(Model):
    position: int
    problem: str


class Verification(Model):
    """What `verify` found. `faults` are in order, so the first is where the damage starts."""

    ok: bool
    position: int
    hash: str
    erased: int
    faults: tuple[Fault, ...]


def verify_chain(events: Iterable[StoredEvent], position: int, head_hash: bytes) -> Verification:
    """Checks that `events` are whole, and that they end at the given head."""
    checker = _Checker()
    found = [fault for event in events for fault in checker.check(event)]
    found += checker.finish(position, head_hash)
    return Verification(
        ok=not found,
        position=position,
        hash=head_hash.hex(),
        erased=len(checker.erased),
        faults=tuple(Fault(position=at, problem=problem) for at, problem in sorted(found)),
    )


class _Checker:
    def __init__(self) -> None:
        self.position = 0
        self.hash = chain.GENESIS
        self.recorded_at = 0
        self.without_payload: set[int] = set()
        self.erased: set[int] = set()

    def check(self, event: StoredEvent) -> Iterator[tuple[int, str]]:
        position, stored, event_hash, salt, payload = event
        if position != self.position + 1:
            yield self.position + 1, f"the event is missing; the next is at {position}"
        elif chain.link(self.hash, stored) != event_hash:
            yield position, "the hash does not follow from the envelope and the event before"
        self.position, self.hash = position, event_hash

        try:
            envelope = decode_envelope(stored)
        except StoreError:
            yield position, "the envelope cannot be read"
            return
        if envelope.position != position:
            yield position, f"the envelope belongs at position {envelope.position}"
        if envelope.recorded_at < self.recorded_at:
            yield position, "it was recorded earlier than the event before"
        self.recorded_at = envelope.recorded_at
        if envelope.kind == "erasure":
            self.erased.update(envelope.about)

        if salt is None or payload is None:
            self.without_payload.add(position)
        elif len(salt) != chain.SALT_BYTES or chain.digest(salt, payload) != envelope.digest:
            yield position, "the payload does not match its digest"

    def finish(self, position: int, head_hash: bytes) -> Iterator[tuple[int, str]]:
        for missing in self.without_payload - self.erased:
            yield missing, "the payload is missing, and no erasure names it"
        for kept in self.erased - self.without_payload:
            yield kept, "the payload was erased, but is there"
        if self.position < position:
            yield self.position + 1, f"the event is missing; the head is at {position}"
        elif self.position > position:
            yield position + 1, f"the event lies beyond the head, which is at {position}"
        elif self.hash != head_hash:
            yield position, "the hash is not the head's"
