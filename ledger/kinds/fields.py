"""The field types that the kinds share, and the base of every payload."""

import math
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import Annotated, Any, Literal, Protocol

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    PlainValidator,
    StringConstraints,
    ValidationError,
)
from pydantic_core import from_json, to_json

from afterword.ledger import limits
from afterword.ledger.errors import InvalidInput
from afterword.ledger.private import without_private
from afterword.ledger.times import parse_time

_TOO_LARGE = 10**limits.DIGITS


class Model(BaseModel):
    """Frozen, and strict about unknown fields. Built on first use, to keep start-up quick."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Identified(Protocol):
    @property
    def id(self) -> str: ...


def id_of(reference: object) -> str:
    found = getattr(reference, "id", reference)
    if not isinstance(found, str):
        raise InvalidInput(f"expected a record or its id, not {type(reference).__name__}")
    return found


def _listed(value: object) -> object:
    """Lets one item stand for a list of one."""
    if value is None:
        return ()
    if isinstance(value, BaseModel):
        return tuple(value) if isinstance(value, Sequence) else (value,)  # a recall's result is a sequence
    return (value,) if isinstance(value, str | Mapping) else value


def _not_blank(text: str) -> str:
    if text.isspace():
        raise ValueError("must not be blank")
    return text


def _plain_json(value: Any, depth: int = 1) -> Any:
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        if isinstance(item, int):
            if abs(item) >= _TOO_LARGE:
                raise ValueError(f"a number has more than {limits.DIGITS:,} digits")
        elif isinstance(item, (dict, list)):
            if depth >= limits.META_DEPTH:
                raise ValueError(f"is nested more than {limits.META_DEPTH} deep")
            _plain_json(item, depth + 1)
        elif isinstance(item, float) and not math.isfinite(item):
            raise ValueError(f"{item} is not a finite number")
    return value


def spelt(**synonyms: str) -> BeforeValidator:
    """Lets a fixed word be written in any letter case, or as one of its synonyms."""

    def usual_spelling(value: object) -> object:
        if not isinstance(value, str | bool):
            return value
        word = "_".join(str(value).lower().replace("-", " ").replace("/", " ").split())
        return synonyms.get(word, word)

    return BeforeValidator(usual_spelling)


Listed = BeforeValidator(_listed)
Bounded = Field(max_length=limits.ITEMS)

Text = Annotated[str, StringConstraints(min_length=1, max_length=limits.TEXT), AfterValidator(_not_blank)]
Texts = Annotated[tuple[Text, ...], Bounded, Listed]
Name = Annotated[
    str,
    StringConstraints(min_length=1, max_length=limits.NAME),
    Field(coerce_numbers_to_str=True),
    AfterValidator(_not_blank),
]
# An actor stands in the envelope as it is, and so outlives erasure.
Actor = Annotated[str, StringConstraints(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f\x7f]+$")]
Time = Annotated[datetime, BeforeValidator(parse_time)]
EndTime = Annotated[datetime, BeforeValidator(partial(parse_time, day_end=True))]
Scalar = bool | int | float | str
PlainJson = BeforeValidator(_plain_json)
# NumPy's integers and booleans would otherwise be taken as floats.
Value = Annotated[Scalar, BeforeValidator(lambda one: one.item() if getattr(one, "shape", None) == () else one)]
Context = Annotated[dict[Name, Value], PlainJson]
Meta = Annotated[dict[str, JsonValue], PlainJson]
Reach = Literal["scope", "session"]

# A record, its id or its short id. Links go in the envelope, as positions, and not in the payload.
Ref = Annotated[str | Identified, PlainValidator(id_of, json_schema_input_type=str)]
Refs = Annotated[tuple[Ref, ...], Bounded, Listed]
Link = Annotated[Ref | None, Field(exclude=True)]
Links = Annotated[Refs, Field(exclude=True)]
# A receipt or its id.
ReceiptId = Annotated[Name, BeforeValidator(lambda receipt: getattr(receipt, "id", receipt))]


class Content(Model):
    """What a caller says in one event. Its JSON, less what the envelope holds, is the payload."""

    kind: str = Field(exclude=True)
    at: Time | None = Field(None, exclude=True, description="When it happened. Default: now.")
    session: Name | None = None
    source: Name | None = Field(None, description="Where it finally comes from. Default: the session.")
    subject: Name | None = Field(None, description="Who or what it is about.")
    context: Context = Field(default_factory=dict, description="Circumstances, as a flat mapping.")
    meta: Meta = Field(default_factory=dict)
    key: Name | None = Field(None, description="Makes a retry return the first result.")

    def payload(self) -> bytes:
        try:
            body = self.__pydantic_serializer__.to_json(self, exclude_defaults=True)
        except ValueError as error:
            raise InvalidInput("context or meta holds half a surrogate pair, which is not text") from error
        if len(body) > limits.PAYLOAD:
            raise InvalidInput(f"the event takes {len(body):,} bytes; the limit is {limits.PAYLOAD:,}")
        has_private = body.find(b"</") >= 0 and b"</private>" in body.lower()  # `in` is slower on bytes
        return to_json(without_private(from_json(body))) if has_private else body


def explain(error: ValidationError, names: tuple[str, ...] = ()) -> str:
    """One line that names the fields at fault. `names` are those of positional arguments."""
    faults: dict[str, str] = {}
    for fault in error.errors(include_url=False, include_input=False):
        path = [str(part) for part in fault["loc"] if not str(part).startswith("function-")]
        if path and fault["loc"][0] in range(len(names)):
            path[0] = names[int(path[0])]
        unknown = fault["type"] in ("extra_forbidden", "unexpected_keyword_argument")
        message = "unknown field" if unknown else fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "bool_type" and path[-1:] == ["bool"]:  # the first of `Scalar`'s types to fail
            path, message = path[:-1], "expected text, a number, true or false"
        where = ".".join(path)[:80]
        faults.setdefault(path[0] if path else "", f"{where}: {message}" if where else message)
    return "; ".join(list(faults.values())[:3])
