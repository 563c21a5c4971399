"""The hashes that tie events together, and the ids and tokens made from them."""

import hmac
import os
import re
import struct
from collections.abc import Iterator
from functools import lru_cache
from hashlib import sha256
from typing import Literal, NamedTuple

GENESIS = bytes(32)
SALT_BYTES = 16
SECRET_BYTES = 32
_SALTS = struct.Struct(f"{SALT_BYTES}s" * 32)

# An id is a position and the start of that event's hash, so it names one event of one chain.
ID = re.compile(r"([0-9]{1,18})-([0-9a-f]{4,64})")

STAND_IN = re.compile(r"erased-[0-9a-f]{32}")

Purpose = Literal["session", "source", "subject", "key"]


class StoredEvent(NamedTuple):
    """An event as the bytes that are stored and hashed. An erased one has no salt and no payload."""

    position: int
    envelope: bytes
    hash: bytes
    salt: bytes | None
    payload: bytes | None


def salts() -> Iterator[bytes]:
    """After the first, drawn many at a time, since each draw is a system call that lets other threads in."""
    yield os.urandom(SALT_BYTES)
    while True:
        yield from _SALTS.unpack(os.urandom(_SALTS.size))


def link(previous: bytes, envelope: bytes) -> bytes:
    return sha256(previous + envelope).digest()


def digest(salt: bytes, payload: bytes) -> str:
    return sha256(salt + payload).hexdigest()


def token(secret: bytes, purpose: Purpose, name: str) -> str:
    """Stands for a name in envelopes, which can then group by it without holding it."""
    return hmac.digest(secret, f"{purpose}:{name}".encode(), "sha256")[:12].hex()


@lru_cache(maxsize=1024)
def stand_in(scope: str) -> str:
    """What a scope is filed under once everything in it is erased. Whoever knows the name still finds it."""
    return f"erased-{sha256(scope.encode(errors='replace')).hexdigest()[:32]}"


def event_id(position: int, event_hash: bytes) -> str:
    return f"{position}-{event_hash[:8].hex()}"


def short_id(full_id: str) -> str:
    return full_id[: full_id.index("-") + 7]
