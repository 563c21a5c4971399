"""A signed head to keep elsewhere. It catches what a chain alone cannot: a cut tail, or a rewrite of it all."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

import platformdirs
from pydantic import BeforeValidator, Field, ValidationError

from afterword.ledger import times
from afterword.ledger.errors import InvalidInput
from afterword.ledger.kinds.fields import Model, explain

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


def sign(scope: str, position: int, head_hash: str) -> Checkpoint:
    """With the Ed25519 key in the file $AFTERWORD_SIGNING_KEY, or in the user's config folder."""
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    default = platformdirs.user_config_path("afterword", appauthor=False) / "signing-key.pem"
    path = Path(os.environ.get("AFTERWORD_SIGNING_KEY") or default)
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
