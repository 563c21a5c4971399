"""Checking a chain, from a database or from an export, and signing its head.

A signed head, kept elsewhere, catches what a chain alone cannot: a cut tail, or a rewrite of it all.
"""

import json
import os
from collections.abc import Iterable, Iterator
from itertools import chain as joined
from pathlib import Path
from typing import Annotated, Literal

import platformdirs
from pydantic import BeforeValidator, Field, ValidationError

from afterword.ledger import chain, log, times
from afterword.ledger.chain import StoredEvent
from afterword.ledger.envelope import Envelope, decode_envelope
from afterword.ledger.errors import InvalidInput, StoreError
from afterword.ledger.kinds.fields import Model, explain
from afterword.ledger.private import MASK

Hex32 = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class Checkpoint(Model):
    format: Literal["afterword checkpoint 1"] = "afterword checkpoint 1"
    scope: str
    position: int = Field(ge=0)
    hash: Hex32
    signed_at: str
    public_key: Hex32
    signature: str = Field(pattern="^[0-9a-f]{128}$")

    @property
    def message(self) -> bytes:
        return f"{self.format}\n{self.scope}\n{self.position}\n{self.hash}\n{self.signed_at}".encode()

    def doubts(self, public_key: str | None) -> Iterator[str]:
        """Why it cannot be trusted. Without `public_key`, only against the key that it names itself."""
        from cryptography.exceptions import InvalidSignature
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

        if public_key and public_key != self.public_key:
            yield f"the checkpoint was signed by another key, {self.public_key}"
        try:
            signer = Ed25519PublicKey.from_public_bytes(bytes.fromhex(self.public_key))
            signer.verify(bytes.fromhex(self.signature), self.message)
        except InvalidSignature:
            yield "the checkpoint's signature does not hold"


def read_checkpoint(given: object) -> Checkpoint:
    """From itself, its fields, its JSON, or the `Path` of its file."""
    try:
        given = given.read_text("utf-8-sig") if isinstance(given, Path) else given
        return Checkpoint.model_validate_json(given) if isinstance(given, str) else Checkpoint.model_validate(given)
    except ValidationError as error:
        raise InvalidInput(f"not a checkpoint: {explain(error)}") from None
    except (OSError, UnicodeError) as error:
        raise InvalidInput(f"cannot read the checkpoint: {error}") from None


GivenCheckpoint = Annotated[Checkpoint, BeforeValidator(read_checkpoint)]


def signing_key_file() -> Path:
    default = platformdirs.user_config_path("afterword", appauthor=False) / "signing-key.pem"
    return Path(os.environ.get("AFTERWORD_SIGNING_KEY") or default)


def refuse_overwriting_the_key(path: str | os.PathLike[str]) -> None:
    if Path(path).resolve() == signing_key_file().resolve():
        raise InvalidInput(f"{path}: it is the signing key")


def sign(scope: str, position: int, head_hash: str) -> Checkpoint:
    """With an Ed25519 key, which is made on first use."""
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    path = signing_key_file()
    try:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            pem = Ed25519PrivateKey.generate().private_bytes(
                serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
            )
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                file.write(pem)
        key = serialization.load_pem_private_key(path.read_bytes(), password=None)
    except (OSError, ValueError, TypeError) as error:
        raise InvalidInput(f"cannot use the signing key {path}: {error}") from None
    if not isinstance(key, Ed25519PrivateKey):
        raise InvalidInput(f"the signing key {path} is not an Ed25519 key")

    unsigned = Checkpoint.model_construct(
        scope=scope,
        position=position,
        hash=head_hash,
        signed_at=times.from_micros(times.now()).isoformat(),
        public_key=key.public_key().public_bytes_raw().hex(),
        signature="",
    )
    return unsigned.model_copy(update={"signature": key.sign(unsigned.message).hex()})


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
        self.secret: bytes | None = None  # if it is set, the first token that can be made again is checked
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
            elif self.secret is not None and (envelope.session or envelope.key):
                self._check_secret(self.secret, envelope, payload)

    def _check_secret(self, secret: bytes, envelope: Envelope, payload: bytes) -> None:
        """With another, nothing could be found or erased by its session or subject."""
        purpose: chain.Purpose = "session" if envelope.session else "key"
        if isinstance(name := json.loads(payload).get(purpose), str) and MASK not in name:
            self.secret = None
            if chain.token(secret, purpose, name) != getattr(envelope, purpose):
                self.faults.append((envelope.position, "its tokens were not made with the scope's secret"))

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
