"""Checking a chain, from a database or from an export."""

from collections.abc import Iterable
from itertools import chain as joined

from pydantic import Field

from afterword.ledger import chain, log
from afterword.ledger.chain import StoredEvent
from afterword.ledger.checkpoints import Checkpoint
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
    signed_by: str | None = Field(None, description="The public key of the checkpoint, if one was given.")

    def __bool__(self) -> bool:
        return self.ok


class Verifier:
    """Is given events in order, and then the head that they should end at."""

    def __init__(self, checkpoint: Checkpoint | None = None, public_key: str | None = None) -> None:
        self.faults: list[tuple[int, str]] = []
        self._checkpoint = checkpoint
        self._position, self._hash, self._recorded_at = 0, chain.GENESIS, 0
        self._without_payload: set[int] = set()
        self._erased: set[int] = set()
        if checkpoint:
            self.faults += [(checkpoint.position, doubt) for doubt in checkpoint.doubts(public_key)]
        elif public_key:
            self.faults.append((0, "a public key was given, but no checkpoint to check against it"))

    def check_ledger(self, reader: log.Reader, head: log.Head, progress: log.Progress | None = None) -> None:
        self.check(joined(log.read_events(reader, head, progress=progress), log.read_strays(reader, head)))

    def check(self, events: Iterable[StoredEvent]) -> None:
        fault, checkpoint = self.faults.append, self._checkpoint
        for position, stored, event_hash, salt, payload in events:
            if position != self._position + 1:
                fault((self._position + 1, f"the event is missing; the next is at {position}"))
            elif chain.link(self._hash, stored) != event_hash:
                fault((position, "the hash does not follow from the envelope and the event before"))
            if checkpoint and checkpoint.position == position and checkpoint.hash != event_hash.hex():
                fault((position, "the hash is not the checkpoint's: the chain up to here was rewritten"))
            self._position, self._hash = position, event_hash

            try:
                envelope = decode_envelope(stored)
            except StoreError as error:
                fault((position, str(error)))
                continue
            if envelope.position != position:
                fault((position, f"the envelope belongs at position {envelope.position}"))
            if envelope.recorded_at < self._recorded_at:
                fault((position, "it was recorded earlier than the event before"))
            self._recorded_at = envelope.recorded_at
            if envelope.kind == "erasure":
                self._erased.update(envelope.about)

            if salt is None or payload is None:
                self._without_payload.add(position)
            elif len(salt) != chain.SALT_BYTES or chain.digest(salt, payload) != envelope.digest:
                fault((position, "the payload does not match its digest"))

    def finish(self, position: int, head_hash: bytes) -> Verification:
        faults, checkpoint = self.faults, self._checkpoint
        faults += [
            (n, "the payload is missing, and no erasure names it") for n in self._without_payload - self._erased
        ]
        faults += [(n, "the payload was erased, but is there") for n in self._erased - self._without_payload]
        if self._position < position:
            faults.append((self._position + 1, f"the event is missing; the head is at {position}"))
        elif self._position > position:
            faults.append((position + 1, f"the event lies beyond the head, which is at {position}"))
        elif self._hash != head_hash:
            faults.append((position, "the hash is not the head's"))
        if checkpoint and checkpoint.position > self._position:
            faults.append((self._position + 1, f"the tail was cut: the checkpoint is at {checkpoint.position}"))
        return Verification(
            ok=not faults,
            position=position,
            hash=head_hash.hex(),
            erased=len(self._erased),
            faults=tuple(Fault(position=at, problem=problem) for at, problem in sorted(faults)),
            signed_by=checkpoint.public_key if checkpoint else None,
        )
