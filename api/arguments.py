"""What the verbs of `Memory` accept, as an editor and a type checker see it.

A caller may write a value in more ways than the ledger keeps it: a time as text, or one item for a list of one.
The types here name those ways. What is checked when a call runs is the ledger's own schema, and a test holds each
`TypedDict` to the fields of its schema.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Required, TypedDict

from pydantic import Field, GetPydanticSchema, StringConstraints

from afterword.keys import ScopeNames
from afterword.ledger import limits
from afterword.ledger.kinds import fields
from afterword.ledger.kinds.conditions import Condition
from afterword.ledger.kinds.fields import Identified, Reach, Ref, Scalar, spelt
from afterword.ledger.kinds.interpretations import Aim, Conditions, Rejected
from afterword.ledger.verification import Checkpoint, GivenCheckpoint
from afterword.retrieval import results
from afterword.workers.tuning.gold import GoldQuery


def _checked_as(schema: Any) -> GetPydanticSchema:
    return GetPydanticSchema(lambda _accepted, handler: handler.generate_schema(schema))


Time = Annotated[date | str | float, _checked_as(fields.Time)]
LocalTime = Annotated[date | str | float, _checked_as(results.LocalTime)]
EndTime = Annotated[date | str | float, _checked_as(fields.EndTime)]
Context = Annotated[Mapping[str, Scalar], _checked_as(fields.Context)]
Meta = Annotated[Mapping[str, Any], _checked_as(fields.Meta)]
Texts = str | Sequence[str]
Patterns = Annotated[Texts, _checked_as(fields.Texts)]
Records = Annotated[Iterable[Ref], _checked_as(fields.Refs)]
Refs = Ref | Records
OneOrMore = Annotated[Refs, _checked_as(fields.Refs)]
Ids = Annotated[Collection[str], _checked_as(Annotated[tuple[str, ...], fields.Bounded])]
Messages = Annotated[Sequence[Any], _checked_as(list[Any])]
Turns = Annotated[Sequence[Any] | str, _checked_as(list[Any] | str)]
ReceiptRef = Annotated[str | Identified, _checked_as(fields.ReceiptId)]
LongText = Annotated[str, StringConstraints(max_length=limits.TEXT)]
Scopes = Annotated[Texts, _checked_as(ScopeNames)]
Kinds = Annotated[Texts, _checked_as(results.Kinds)]
Where = Annotated[Mapping[str, Any], _checked_as(results.Where)]

_Condition = str | Mapping[str, Any] | Condition
ConditionList = Annotated[_Condition | Sequence[_Condition], _checked_as(Conditions)]
# A metric that should rise, or a metric and its direction.
Objective = Annotated[str | tuple[str, str] | Mapping[str, str] | Aim, _checked_as(Aim)]
# (hits, n) or (mean, sd, n).
Figures = Sequence[float] | Mapping[str, float]
# An offer or its id, or the numbers that are to differ from the live policy's.
Candidate = Annotated[
    Mapping[str, Any] | Ref, _checked_as(Annotated[fields.Meta | Ref, Field(union_mode="left_to_right")])
]
GoldQueries = Annotated[
    Sequence[Mapping[str, Any] | GoldQuery],
    _checked_as(Annotated[list[GoldQuery], Field(min_length=1, max_length=limits.ITEMS)]),
]
AnyCheckpoint = Annotated[Checkpoint | Mapping[str, Any] | str | Path, _checked_as(GivenCheckpoint)]

ObservationKind = Literal["message", "episode", "proposal", "intervention", "measurement"]
InterpretationKind = Literal[
    "lesson", "fact", "preference", "decision", "pattern", "procedure", "cause", "capsule", "note"
]
Ruling = Annotated[
    Literal["promote", "limit", "dispute", "archive", "supported", "limited", "disputed", "inconclusive"],
    spelt(promote="supported", limit="limited", dispute="disputed", archived="archive"),
]
Signal = Literal["used", "ignored", "accepted", "rejected", "helped", "harmed"]
Design = Literal["randomised", "control", "before_after"]


class Common(TypedDict, total=False):
    """What every write takes."""

    at: Time | None
    session: str | None
    source: str | None
    context: Context
    meta: Meta
    key: str | None


class About(Common, total=False):
    subject: str | None


class _Statement(About, total=False):
    reach: Reach
    valid_until: Time | None


class _Episode(TypedDict, total=False):
    unit: str | None
    outcome: Literal["success", "partial", "failure", "unknown"] | bool
    worked: Texts
    failed: Texts
    root_cause: str | None
    lessons: Texts
    metrics: Mapping[str, float]
    related: Refs


class _Comparison(TypedDict, total=False):
    direction: Literal["up", "down"] | None
    baseline: Figures | None
    design: Design | None
    window: tuple[Time, Time] | None
    baseline_window: tuple[Time, Time] | None
    concurrent_changes: Texts


class _Procedure(TypedDict, total=False):
    preconditions: ConditionList
    postconditions: Texts
    when_not_to_use: Texts
    defeaters: Texts


class _Observed(_Episode, _Comparison, total=False):
    speaker: str | None
    task: str | None
    target: str | None
    target_version: str | None
    plan: str | Mapping[str, Any] | None
    metric: str
    treated: Figures


class _Interpreted(_Procedure, total=False):
    contradicts: Refs
    pinned: bool | None
    suggested: bool
    quote: str | None
    alternatives: Texts
    conditions: ConditionList
    review_at: Time | None
    objective: Objective | None
    guardrails: Objective | Sequence[Objective]
    trigger: str | None
    reasoning: str | None
    rationale: str | None
    rejected: str | Sequence[str | tuple[str, str] | Mapping[str, str] | Rejected]
    domains: Texts
    limits: Texts
    effect: str | None
    because: str | None


class _AnyRecord(_Statement, total=False):
    evidence: Refs
    steps: Texts


class ObservationFields(_AnyRecord, _Observed, total=False):
    record: Ref | None
    reason: str | None


class InterpretationFields(_AnyRecord, _Interpreted, total=False):
    supersedes: Refs
    reason: str | None


class RevisionFields(_AnyRecord, _Observed, _Interpreted, total=False):
    """Those of the record's own kind."""


class FeedbackFields(About, total=False):
    receipt: ReceiptRef | None
    note: str | None
    task: str | None
    worked: Texts
    failed: Texts
    root_cause: str | None


class CorrectionFields(RevisionFields, total=False):
    text: str
    signal: Signal
    receipt: ReceiptRef | None
    note: str | None


class MeasurementFields(_Statement, _Comparison, total=False):
    metric: Required[str]
    treated: Required[Figures]
    text: str
    speaker: str | None
    reason: str | None


class AttemptFields(_Statement, _Episode, _Procedure, total=False):
    text: str
    speaker: str | None
    reason: str | None
    steps: Texts
    procedure: Ref | None


class RecallOptions(TypedDict, total=False):
    """Those of `Memory.recall`."""

    k: int
    session: str | None
    context: Context | None
    kinds: Kinds
    where: Where | None
    budget: int | None
    dormant: bool
    floor: results.Floor | None
    at: LocalTime | None


class _Listed(TypedDict, total=False):
    session: str | None
    actor: str | None
    since: Time | None
    until: Time | None
    after: int
    before: int | None
    limit: int | None
    newest_first: bool


class RecordFilters(_Listed, total=False):
    kind: Texts
    status: Texts
    subject: str | None
    person: str | None
    about: Ref | None
    text: str | None


class ReceiptFilters(_Listed, total=False):
    record: Ref | None
    audits: bool
