"""Entries as callers see them: records, events, and the beliefs that changed between two moments."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Literal

import msgspec
from pydantic import Field
from pydantic_core import from_json, to_json

from afterword.ledger import chain
from afterword.ledger.kinds.catalogue import RECORDS
from afterword.ledger.kinds.fields import Model, Reach, Scalar
from afterword.ledger.kinds.responses import Feedback
from afterword.ledger.times import from_micros
from afterword.projections.lineage import basis
from afterword.projections.state import UNTOUCHED, Entry, Status
from afterword.projections.view import View

_COMMON = frozenset({"text", "session", "source", "subject", "context", "meta", "key", "reach", "valid_until"})


class Tally(Model):
    """Outcomes by independent source, then reactions and showings one by one."""

    helped: int = 0
    harmed: int = 0
    self_helped: int = Field(0, description="By a model's own word, which moves rank and earns no support.")
    self_harmed: int = 0
    used: int = 0
    ignored: int = 0
    accepted: int = 0
    rejected: int = 0
    shown: int = 0


class Cause(Model):
    """An event that changed a record's status."""

    id: str
    kind: str
    text: str = Field(description="Its reason.")
    at: datetime
    actor: str
    about: str | None = Field(None, description="What it corrected, which may lie some steps back.")
    replacement: str | None = None
    replacement_text: str | None = Field(None, description="Left out if it is confined to a session.")
    ruling: bool = Field(False, description="A person's decision, not a finding.")


class Record(Model):
    """One version of an observation or an interpretation as it stands, or a response to one.

    The fields of its kind are in `details`, and can be read as attributes too: `lesson.trigger`.
    """

    id: str
    short_id: str
    scope: str
    position: int
    kind: str
    text: str
    status: Status
    cause: Cause | None = None
    disputes: tuple[Cause, ...] = Field((), description="Each correction or erasure that puts it in doubt.")
    dormant: bool = False
    pinned: bool = Field(False, description="It is a rule, or was one when it ended.")
    suggested_as: Literal["rule", "record"] | None = Field(None, description="Until a person accepts it.")
    replaces: tuple[str, ...] = Field((), description="What a suggestion will supersede if it is accepted.")
    valid_until: datetime | None = None
    at: datetime
    recorded_at: datetime
    actor: str
    session: str | None = None
    source: str | None = None
    subject: str | None = None
    reach: Reach = "scope"
    context: dict[str, Scalar] = Field(default_factory=dict)
    meta: dict[str, Any] = Field(default_factory=dict)
    key: str | None = None
    method: str | None = Field(None, description="The worker's method and version, if one wrote it.")
    version: int = 1
    evidence: tuple[str, ...] = ()
    about: tuple[str, ...] = ()
    contradicts: tuple[str, ...] = ()
    supersedes: tuple[str, ...] = ()
    successors: tuple[str, ...] = ()
    replacement: str | None = None
    tally: Tally = Tally.model_construct()
    details: dict[str, Any] = Field(default_factory=dict)

    def __hash__(self) -> int:
        return hash(self.id)

    if TYPE_CHECKING:  # each kind's own fields, which are read from `details`
        speaker: str | None
        reason: str | None
        task: str | None
        unit: str | None
        outcome: str
        steps: list[str]
        worked: list[str]
        failed: list[str]
        root_cause: str | None
        lessons: list[str]
        metrics: dict[str, float]
        target: str | None
        target_version: str | None
        plan: dict[str, Any] | None
        concurrent_changes: list[str]
        metric: str
        direction: str | None
        treated: dict[str, float]
        baseline: dict[str, float] | None
        design: str | None
        window: list[str] | None
        baseline_window: list[str] | None
        alternatives: list[str]
        conditions: list[dict[str, Any]]
        defeaters: list[str]
        review_at: str | None
        objective: dict[str, str] | None
        guardrails: list[dict[str, str]]
        quote: str | None
        trigger: str | None
        reasoning: str | None
        rationale: str | None
        rejected: list[dict[str, str]]
        domains: list[str]
        limits: list[str]
        preconditions: list[dict[str, Any]]
        postconditions: list[str]
        when_not_to_use: list[str]
        effect: str | None
        because: str | None
        signal: str
        receipt: str | None
        note: str | None
        self_reported: bool
        verdict: str
    else:  # hidden from checkers, or a misspelt field would pass

        def __getattr__(self, name):
            details = self.__dict__.get("details", {})
            return details[name] if name in details else super().__getattr__(name)


class Event(Model):
    """An event as the ledger holds it. An erased one has no payload."""

    id: str
    position: int
    kind: str
    at: datetime
    recorded_at: datetime
    actor: str
    hash: str
    envelope: dict[str, Any]
    payload: dict[str, Any] | None


def event_of(entry: Entry) -> Event:
    envelope = entry.event
    return Event(
        id=entry.id,
        position=entry.position,
        kind=entry.kind,
        at=from_micros(envelope.at),
        recorded_at=from_micros(envelope.recorded_at),
        actor=envelope.actor,
        hash=entry.hash.hex(),
        envelope=msgspec.json.decode(msgspec.json.encode(envelope)),
        payload=entry.payload if entry.body else None,
    )


def record_of(view: View, entry: Entry) -> Record:
    return records_of(view, [entry])[0]


def records_of(view: View, entries: Iterable[Entry]) -> list[Record]:
    return list(map(Record.__pydantic_validator__.validate_python, record_fields(view, entries)))


def record_fields(view: View, entries: Iterable[Entry]) -> Iterator[dict[str, Any]]:
    """For `Record`, or for a model that extends it. However many there are, it takes two queries at most."""
    entries = list(entries)
    linked = list(filter(_has_links, entries))
    if not linked:
        return map(partial(_own_fields, view), entries)
    near = view.entries(position for entry in linked for position in _mentions(entry))
    causes = [near[position] for entry in linked for position in _causes(entry)]
    near |= view.entries(position for cause in causes for position in _behind(cause))
    return (_own_fields(view, one) | (_linked_fields(one, near) if _has_links(one) else {}) for one in entries)


def text_of(entry: Entry) -> str:
    payload = entry.payload
    return str(payload.get("text") or payload.get("reason") or payload.get("note") or "")


def wording(text: str) -> str:
    """The same for texts that differ only in spacing, a final stop or an opening capital."""
    text = " ".join(text.split()).rstrip(".")
    return text[:1].lower() + text[1:]


def _own_fields(view: View, entry: Entry) -> dict[str, Any]:
    event = entry.event
    full_id, recorded_at = chain.event_id(event.position, entry.hash), from_micros(event.recorded_at)
    details = from_json(_defaults(event.kind))
    fields = {
        "id": full_id,
        "short_id": chain.short_id(full_id),
        "scope": view.scope,
        "position": event.position,
        "kind": event.kind,
        "status": entry.status,
        "at": recorded_at if event.at == event.recorded_at else from_micros(event.at),
        "recorded_at": recorded_at,
        "actor": event.actor,
        "method": event.method,
        "details": details,
    }
    for name, value in entry.payload.items():
        (fields if name in _COMMON else details)[name] = value
    if not fields.get("text"):
        fields["text"] = text_of(entry)
    fields["reach"] = "session" if event.session_only else "scope"
    if event.verdict:
        details |= {"verdict": event.verdict, "ruling": event.ruling}
    if event.outcomes:
        details["self_reported"] = event.self_reported
    return fields


@cache
def _defaults(kind: str) -> bytes:
    """A payload leaves out the fields that were not given. As JSON, which is the quickest to copy."""
    schema = Feedback if kind == "feedback" else RECORDS.get(kind)
    defaults = {
        name: None if field.is_required() else field.get_default(call_default_factory=True)
        for name, field in (schema.model_fields if schema else {}).items()
        if name not in _COMMON and not field.exclude
    }
    return to_json(defaults)


def _has_links(entry: Entry) -> bool:
    event = entry.event
    return entry.state is not UNTOUCHED or bool(event.evidence or event.about or event.contradicts)


def _linked_fields(entry: Entry, near: Mapping[int, Entry]) -> dict[str, Any]:
    event, state = entry.event, entry.state

    def ids(positions: Iterable[int]) -> tuple[str, ...]:
        return tuple(near[position].id for position in positions)

    replacement = state.replacement or event.replacement
    return {
        "cause": _cause(near[entry.cause], near) if entry.cause and entry.cause in near else None,
        "disputes": tuple(_cause(near[position], near) for position in state.disputes),
        "dormant": state.dormant,
        "pinned": state.pinned,
        "suggested_as": ("rule" if event.pinned else "record") if state.suggested else None,
        "replaces": ids(event.replaces),
        "version": state.version,
        "evidence": ids(basis(entry)),
        "about": ids(event.about),
        "contradicts": ids(event.contradicts),
        "supersedes": ids(event.supersedes),
        "successors": ids(state.successors),
        "replacement": near[replacement].id if replacement else None,
        "tally": {name: getattr(state, name) for name in Tally.model_fields},
    }


def _causes(entry: Entry) -> list[int]:
    # An erasure shows in views from before it, which cannot name it.
    latest = entry.cause if entry.cause and entry.cause <= entry.since else None
    return [*entry.state.disputes, *filter(None, [latest])]


def _mentions(entry: Entry) -> list[int]:
    event, state = entry.event, entry.state
    return [
        *(*event.evidence, *event.about, *event.contradicts, *event.supersedes, *event.replaces, *state.successors),
        *filter(None, (state.replacement, event.replacement)),
        *_causes(entry),
    ]


def _behind(cause: Entry) -> list[int]:
    return list(filter(None, (*cause.event.about[:1], cause.event.replacement)))


def _cause(entry: Entry, near: Mapping[int, Entry]) -> Cause:
    event = entry.event
    replacement = near[event.replacement] if event.replacement else None
    is_open = replacement and not (replacement.event.session_only or replacement.state.suggested)
    return Cause(
        id=entry.id,
        kind=event.kind,
        text=entry.payload.get("reason") or text_of(entry),
        at=from_micros(event.at),
        actor=event.actor,
        about=near[event.about[0]].id if event.about else None,
        replacement=replacement.id if replacement else None,
        replacement_text=text_of(replacement) if replacement and is_open else None,
        ruling=event.ruling,
    )


def causes_of(view: View, events: Iterable[Entry]) -> dict[int, Cause]:
    """By position. A later version is its own replacement, so that its words come with its reason."""
    events = list(events)
    near = view.entries(position for event in events for position in _behind(event))
    found = {event.position: _cause(event, near) for event in events}
    for event in (one for one in events if one.event.supersedes and one.kind in RECORDS):
        words = None if event.event.session_only else text_of(event)
        own = {"text": event.payload.get("reason", ""), "replacement": event.id, "replacement_text": words}
        found[event.position] = found[event.position].model_copy(update=own)
    return found


def texts_in(values: Iterable[object]) -> Iterator[str]:
    """Every string among them, however deeply it lies. What search can find, erasure must see too."""
    for value in values:
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict | list):
            yield from texts_in(value.values() if isinstance(value, dict) else value)
