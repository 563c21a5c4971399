"""Tests on a flat mapping: a record's conditions against a context, and recall's `where` filters."""

import operator
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from afterword.ledger.kinds.fields import Model, Name, PlainJson, Text, Value

Operator = Literal["==", "!=", "<", "<=", ">", ">="]
# A value to equal, a list of allowed values, or bounds such as {">=": 20, "<": 50}.
Test = Value | list[Value] | Annotated[dict[Operator, Value], Field(min_length=1)]
Tests = Annotated[dict[Name, Test], PlainJson]

_ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class Condition(Model):
    """When a record holds: prose, and optionally a test that a context can pass or fail."""

    text: Text
    test: Tests = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _from_prose(cls, value: object) -> object:
        return {"text": value} if isinstance(value, str) else value


def holds(tests: Mapping[str, Any], values: Mapping[str, Any]) -> bool | None:
    """False if any test fails, None if none fails but some field has no value, and otherwise True."""
    if not all(passes(test, values[field]) for field, test in tests.items() if field in values):
        return False
    return True if all(field in values for field in tests) else None


def passes(test: Any, value: Any) -> bool:
    if isinstance(test, Mapping):
        return all(_compare(value, sign, bound) for sign, bound in test.items())
    allowed = test if isinstance(test, list | tuple) else [test]
    return any(_compare(value, "==", one) for one in allowed)


def _compare(value: Any, sign: str, bound: Any) -> bool:
    # Numbers compare with numbers and text with text: "100" is not 100, nor True 1.
    alike = type(value) is type(bound) or {type(value), type(bound)} == {int, float}
    if sign in _ORDERINGS:
        return alike and _ORDERINGS[sign](value, bound)
    return bool(alike and value == bound) == (sign == "==")
