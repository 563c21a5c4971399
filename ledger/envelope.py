"""The chained part of an event: its structure, with no free text. It outlives erasure."""

from typing import Literal

import msgspec

from afterword.ledger.errors import NewerStore, StoreError

SCHEMA_VERSION = 1

VerdictName = Literal["supported", "limited", "disputed", "inconclusive"]


class Outcome(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What one report says of one version of an interpretation."""

    record: int
    score: float  # from -1 (surely harmed) to 1 (surely helped); zero on average if it has no effect
    role: Literal["objective", "guardrail", "other"] = "objective"  # of the metric, for that record
    weak: bool = False  # no baseline, only a before and after, or concurrent changes
    guardrail: int = 0  # which of the record's guardrails, counted from 0


class Envelope(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """Times are microseconds since 1970 in UTC. Links are the positions of earlier events."""

    v: int  # the schema version, of the envelope and of its payload
    position: int
    kind: str
    actor: str
    at: int
    recorded_at: int
    digest: str  # of the payload and its salt

    # Names, as tokens under the scope's secret.
    session: str | None = None
    source: str | None = None
    subject: str | None = None
    key: str | None = None
    same_as: str | None = None  # an alias's other subject

    evidence: tuple[int, ...] = ()  # what it rests on; corrections travel along these
    about: tuple[int, ...] = ()  # what it responds to or mentions; corrections do not
    supersedes: tuple[int, ...] = ()
    contradicts: tuple[int, ...] = ()
    replacement: int | None = None  # a correction's
    wording_only: bool = False
    session_only: bool = False

    signal: str | None = None
    outcomes: tuple[Outcome, ...] = ()
    self_reported: bool = False  # the outcome is a model's own word on its work
    verdict: VerdictName | None = None
    ruling: bool = False  # a person decided, not a method
    shown: tuple[tuple[int, int], ...] = ()  # usage: a record, and how many more times it was shown

    # A worker's stamp: its method and version, the position that it read up to, and what it weighed.
    # Unstamped, the one input is the ruling that a revision keeps, or the procedure that an episode followed.
    method: str | None = None
    read: int | None = None
    inputs: tuple[int, ...] = ()


encode_envelope = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(Envelope).decode


class _AnyVersion(msgspec.Struct):
    v: int


def decode_envelope(stored: bytes) -> Envelope:
    try:
        envelope = _decode(stored)
        if envelope.v == SCHEMA_VERSION:
            return envelope
    except (msgspec.DecodeError, TypeError, UnicodeError):
        pass
    try:
        version = msgspec.json.decode(stored, type=_AnyVersion).v
    except (msgspec.DecodeError, TypeError, UnicodeError):
        version = SCHEMA_VERSION
    if version > SCHEMA_VERSION:
        raise NewerStore(f"an event has schema version {version}, from a newer Afterword; upgrade to read it")
    raise StoreError("an event's envelope is damaged")
