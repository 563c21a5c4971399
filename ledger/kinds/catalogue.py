"""The kinds of event by name."""

from collections.abc import Collection, Iterable, Mapping
from functools import cache
from typing import Any, TypeVar

from afterword.ledger.errors import InvalidInput
from afterword.ledger.kinds import interpretations, measurements, observations
from afterword.ledger.kinds.fields import Content

_C = TypeVar("_C", bound=Content)


def _by_name(*schemas: type[_C]) -> dict[str, type[_C]]:
    return {schema.model_fields["kind"].default: schema for schema in schemas}


OBSERVATIONS: dict[str, type[observations.Observation]] = _by_name(
    observations.Message,
    observations.Episode,
    observations.Proposal,
    observations.Intervention,
    measurements.Measurement,
)
INTERPRETATIONS: dict[str, type[interpretations.Interpretation]] = _by_name(
    interpretations.Fact,
    interpretations.Preference,
    interpretations.Decision,
    interpretations.Lesson,
    interpretations.Pattern,
    interpretations.Procedure,
    interpretations.Cause,
    interpretations.Capsule,
    interpretations.Note,
)
RECORDS: dict[str, type[observations.Statement]] = {**OBSERVATIONS, **INTERPRETATIONS}
KINDS = (
    *RECORDS,
    *("feedback", "correction", "withdrawal", "defeater"),
    *("closure", "extraction", "odds", "trial", "retention", "expiry"),
    *("pin", "unpin", "acceptance", "restatement", "binding", "breach"),
    *("alias", "verdict", "nomination", "seen", "usage", "decay", "waking", "policy", "offer", "gold", "erasure"),
)
# What version 1 lacks: kinds, fields of the envelope, and fields of a payload (`kind.field`, if of one kind only).
_SINCE_VERSION_2 = frozenset(
    {
        "waking",
        *("odds", "trial", "closure.outcome", "verdict.as_of"),
        "seen",
        *("retention", "expiry"),
        *("pin", "unpin", "acceptance", "restatement", "binding", "breach"),
        *("pinned", "quoted", "suggested", "replaces", "quote"),
        "valid_until",
    }
)
_FAMILIES = {"observation": tuple(OBSERVATIONS), "interpretation": tuple(INTERPRETATIONS)}


def version_of(content: Content, envelope: Mapping[str, Any]) -> int:
    """The lowest schema version that holds an event, so that an older release reads all that it can understand."""
    for name in envelope:
        if name in _SINCE_VERSION_2 and envelope[name]:
            return 2
    for name, default in _newer_fields(type(content)):
        if getattr(content, name) != default:
            return 2
    return 2 if content.kind in _SINCE_VERSION_2 else 1


@cache
def _newer_fields(schema: Any) -> list[tuple[str, Any]]:
    kind = schema.model_fields["kind"].default
    return [
        (name, field.get_default(call_default_factory=True))
        for name, field in schema.model_fields.items()
        if not field.exclude and not _SINCE_VERSION_2.isdisjoint((name, f"{kind}.{name}"))
    ]


def named(names: Iterable[str], known: Collection[str]) -> tuple[str, ...]:
    """The kinds that a filter names. `observation` and `interpretation` stand for all of theirs."""
    kinds = [kind for name in map(str.lower, names) for kind in _FAMILIES.get(name, (name,))]
    if unknown := [kind for kind in kinds if kind not in known]:
        raise ValueError(f"{unknown[0]!r:.40} is not one of {', '.join((*_FAMILIES, *known))}")
    return tuple(kinds)


def parse(kinds: Mapping[str, type[_C]], default: str, fields: Mapping[str, Any]) -> _C:
    """Validates `fields` by the schema of the kind that they name. None stands for "not given"."""
    given = {**fields}
    kind = str(given.pop("kind", None) or default).strip().lower()
    if kind not in kinds:
        raise InvalidInput(f"kind: {kind!r:.40} is not one of {', '.join(kinds)}")
    schema = kinds[kind]
    for name, value in fields.items():
        if value is None and name in schema.model_fields:
            given.pop(name, None)
    content: _C = schema.__pydantic_validator__.validate_python(given)
    return content
