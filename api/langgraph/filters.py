"""LangGraph's tests on an item's value and on a namespace."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

from langgraph.store.base import MatchCondition

from afterword.ledger.errors import InvalidInput

_ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    "$gt": operator.gt,
    "$gte": operator.ge,
    "$lt": operator.lt,
    "$lte": operator.le,
}


def has_fields(value: object, wanted: Mapping[str, Any]) -> bool:
    return isinstance(value, Mapping) and all(_fits(value.get(name), test) for name, test in wanted.items())


def in_path(namespace: tuple[str, ...], condition: MatchCondition) -> bool:
    path = condition.path
    if len(path) > len(namespace):
        return False
    start = 0 if condition.match_type == "prefix" else len(namespace) - len(path)
    return all(wanted in ("*", namespace[start + offset]) for offset, wanted in enumerate(path))


def _fits(value: Any, test: Any) -> bool:
    if isinstance(test, Mapping):
        if any(str(name).startswith("$") for name in test):
            return all(_compare(value, sign, bound) for sign, bound in test.items())
        return has_fields(value, test)
    if isinstance(test, list | tuple):
        return isinstance(value, list) and len(value) == len(test) and all(map(_fits, value, test))
    return bool(value == test)


def _compare(value: Any, sign: str, bound: Any) -> bool:
    if sign in ("$eq", "$ne"):
        return bool(value == _as_stored(bound)) == (sign == "$eq")
    if sign not in _ORDERINGS:
        raise InvalidInput(f"filter: {sign!r:.40} is not one of $eq, $ne, {', '.join(_ORDERINGS)}")
    try:
        return _ORDERINGS[sign](*(one if isinstance(one, int) else float(one) for one in (value, bound)))
    except (TypeError, ValueError):
        # Text such as ISO dates is ordered as text. A missing field passes no bound.
        return isinstance(value, str) and isinstance(bound, str) and _ORDERINGS[sign](value, bound)


def _as_stored(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _as_stored(one) for name, one in value.items()}
    return [*map(_as_stored, value)] if isinstance(value, list | tuple) else value
