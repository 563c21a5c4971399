"""The chained part of an event: its structure, with no free text. It outlives erasure."""

from typing import Literal, NamedTuple

import msgspec

from afterword.ledger.errors import NewerStore, StoreError

SCHEMA_VERSION = 2  # the latest. An event has the lowest that can hold it: see `kinds.catalogue.version_of`

VerdictName = Literal["supported", "limited", "disputed", "inconclusive"]


class Outcome(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What one report says of one version of an interpretation."""

    record: int
    score: float  # from -1 (surely harmed) to 1 (surely helped); zero on average if it has no effect
    role: Literal["objective", "guardrail", "other"] = "objective"  # of the metric, for that record
    weak: bool = False  # no baseline, only a before and after, concurrent changes, or other lessons tried too
    guardrail: int = 0  # which of the record's guardrails, counted from 0


class Draw(NamedTuple):
    """Whether chance showed a lesson to a session."""

    lesson: int  # its claim
    chance: float  # strictly between 0 and 1
    shown: bool
    turn: int = 0  # a draw that might not have been made had another fallen otherwise has a later turn


class Envelope(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """Times are microseconds since 1970 in UTC. Links are the positions of earlier events."""

    v: int  # the schema version, of the envelope and of its payload
    position: int
    kind: str
    actor: str
    at: int  # when it happened; by default the writer's clock
    recorded_at: int  # never falls, so it stays ahead after a clock that ran ahead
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

    pinned: bool = False  # it is a rule, or will be if it is accepted
    quoted: bool = False  # a rule that somebody else wrote down, on a person's words that were checked
    suggested: bool = False  # it is in no use until a person accepts it
    replaces: tuple[int, ...] = ()  # what a suggestion will supersede if it is accepted

    signal: str | None = None  # feedback's, or the ground of a nomination
    outcomes: tuple[Outcome, ...] = ()
    # An agent's own word: an outcome earns no support, an alias widens no erasure, and a message makes no rule.
    self_reported: bool = False
    verdict: VerdictName | None = None
    ruling: bool = False  # a person decided, not a method
    shown: tuple[tuple[int, int], ...] = ()  # usage: a record, and how many more times it was shown

    # Trials.
    chances: tuple[tuple[int, float], ...] = ()  # odds: a claim, and its chance of being shown
    draws: tuple[Draw, ...] = ()
    labels: tuple[str, ...] = ()  # the session's context before its first draw, as tokens
    result: float | None = None  # its outcome, from 0 to 1

    method: str | None = None  # with its version, if Afterword itself wrote the event
    read: int | None = None  # the position that a worker read up to
    # Of a worker's event, what it weighed; of a nomination, what prompted it. Of a revision, the ruling that
    # it keeps. Of an episode, the procedure that it followed.
    inputs: tuple[int, ...] = ()


encode_envelope = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(Envelope).decode


class _AnyVersion(msgspec.Struct):
    v: int


def decode_envelope(stored: bytes) -> Envelope:
    try:
        envelope = _decode(stored)
        if 1 <= envelope.v <= SCHEMA_VERSION:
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
