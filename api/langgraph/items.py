"""LangGraph's items as records: their addresses, the tests on them, and which record holds each one now."""

import json
import operator
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from hashlib import sha256
from numbers import Number
from typing import Any, Literal

from langgraph.store.base import MatchCondition, PutOp, SearchItem, get_text_at_path
from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from afterword.ledger import limits
from afterword.ledger.errors import InvalidInput
from afterword.ledger.kinds.catalogue import INTERPRETATIONS
from afterword.ledger.kinds.fields import explain
from afterword.ledger.kinds.interpretations import Fact
from afterword.memory import Memory
from afterword.projections.records import Record
from afterword.projections.write.items import ITEM, only_text_field

Address = tuple[tuple[str, ...], str]  # a namespace and a key
Index = Literal[False] | list[str] | None

# Records that were not put through LangGraph are read under (RECORDS, their kind), with their id as key.
RECORDS = "afterword"
# The field of `meta` by which recall is kept to what a search allows: an item, and each namespace above it.
HANDLES = "langgraph_handles"


def fields_of(put: PutOp) -> dict[str, Any]:
    """The text, subject and meta of the fact that holds an item."""
    address = (tuple(put.namespace), put.key)
    if not all(isinstance(one, str) for one in (*put.namespace, put.key)):
        raise InvalidInput("key: it must be text, as must each part of the namespace")
    value, index = (
        _as_stored(dict(put.value or {}), "value"),
        list(put.index) if isinstance(put.index, tuple) else put.index,
    )
    if not (index in (None, False) or (isinstance(index, list) and all(isinstance(one, str) for one in index))):
        raise InvalidInput('index: give a list of fields, such as ["text"], or False')
    item = {"namespace": list(put.namespace), "key": put.key, "value": value, "index": index}
    prefixes = [address[0][: depth + 1] for depth in range(len(put.namespace))]
    fields = {
        "text": _text(address, value, index),
        "subject": ".".join(put.namespace)[: limits.NAME].strip() or None,
        "meta": {ITEM: item, HANDLES: [] if put.index is False else [*map(handle, [address, *prefixes])]},
    }
    try:
        Fact.model_validate(fields).payload()  # now, so that one bad put stops its batch before any is written
    except ValidationError as error:
        raise InvalidInput(explain(error)) from None
    return fields


def _as_stored(value: Any, name: str) -> Any:
    try:
        return to_jsonable_python(value)
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"{name}: {error}") from None


def as_filter(test: Any) -> Any:
    """In the form in which values are stored, but for numbers, which compare as they are."""
    if isinstance(test, Mapping):
        return {name: as_filter(one) for name, one in test.items()}
    if isinstance(test, list | tuple):
        return [*map(as_filter, test)]
    return test if isinstance(test, Number) else _as_stored(test, "filter")


def handle(address: tuple[object, ...]) -> str:
    return sha256(json.dumps(address).encode()).hexdigest()[:20]


def address_of(record: Record) -> Address | None:
    """None unless it was put through LangGraph."""
    match record.meta.get(ITEM):
        case {"namespace": [*labels], "key": str(key), "value": dict()}:
            return tuple(map(str, labels)), key
    return None


def value_of(record: Record) -> dict[str, Any]:
    address = address_of(record)
    if address is None:
        shown = {"text", "kind", "status", "cause", "subject", "context", "evidence", "tally"}
        return record.model_dump(mode="json", include=shown) | record.details
    item = record.meta[ITEM]
    value: dict[str, Any] = item["value"]
    if record.text == _text(address, value, item.get("index")):
        return value
    # Its text was revised or corrected through another face, so what was put is out of date.
    return {only_text_field(value) or "text": record.text}


def item_of(record: Record, first: Record | None = None, score: float | None = None) -> SearchItem:
    namespace, key = address_of(record) or ((RECORDS, record.kind), record.id)
    created_at = (first or record).recorded_at
    return SearchItem(namespace, key, deepcopy(value_of(record)), created_at, record.recorded_at, score)


def _text(address: Address, value: Mapping[str, Any], index: Index) -> str:
    """What recall searches and shows. An item with nothing to index goes by its address."""
    if index is not None:
        lines = [text for path in index or () for text in get_text_at_path(value, path)]
    elif name := only_text_field(value):
        lines = [value[name]]
    else:
        lines = [f"{name}: {_spelt_out(field)}" for name, field in value.items()]
    return "\n".join(lines).strip() or f"{'.'.join(address[0])}/{address[1]}"


def _spelt_out(field: object) -> str:
    return field if isinstance(field, str) else json.dumps(field, ensure_ascii=False)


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
    if isinstance(test, list):
        return isinstance(value, list) and len(value) == len(test) and all(map(_fits, value, test))
    return bool(value == test)


def _compare(value: Any, sign: str, bound: Any) -> bool:
    if sign in ("$eq", "$ne"):
        return bool(value == bound) == (sign == "$eq")
    if sign not in _ORDERINGS:
        raise InvalidInput(f"filter: {sign!r:.40} is not one of $eq, $ne, {', '.join(_ORDERINGS)}")
    try:
        return _ORDERINGS[sign](*(one if isinstance(one, int) else float(one) for one in (value, bound)))
    except (TypeError, ValueError):
        # Text such as ISO dates is ordered as text. A missing field passes no bound.
        return isinstance(value, str) and isinstance(bound, str) and _ORDERINGS[sign](value, bound)


# These can reach any number of records that they do not name.
_SWEEPING = ("correction", "erasure")
_GONE = ("withdrawn", "erased")


@dataclass
class Slot:
    first: Record
    # One, unless two processes made the item at the same moment. Then the later stands.
    versions: list[Record] = field(default_factory=list)

    @property
    def latest(self) -> Record:
        return self.versions[-1]


class KeyIndex:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._position = 0
        self._namespaces: dict[tuple[str, ...], dict[str, Slot]] = {}
        self._addresses: dict[str, Address] = {}

    def catch_up(self) -> None:
        head = self._memory.position
        if head == self._position:
            return None
        kinds = [*INTERPRETATIONS, "withdrawal", *_SWEEPING]
        new = self._memory.records(kind=kinds, after=self._position, as_of=head)
        if self._position and any(record.kind in _SWEEPING for record in new):
            self._position, self._namespaces, self._addresses = 0, {}, {}
            return self.catch_up()
        for record in new:
            if record.status not in _GONE or record.successors:
                self._add(record)
            for earlier in record.about if record.kind == "withdrawal" else record.supersedes:
                self._remove(earlier)
        for record in new:
            if record.successors:
                self._remove(record.id)
        self._position = head
        return None

    def get(self, address: Address) -> Slot | None:
        namespace, key = address
        return self._namespaces.get(namespace, {}).get(key)

    def namespaces(self) -> list[tuple[str, ...]]:
        return list(self._namespaces)

    def under(self, prefix: tuple[str, ...]) -> Iterator[tuple[Address, Slot]]:
        for namespace, slots in self._namespaces.items():
            if namespace[: len(prefix)] == prefix:
                yield from (((namespace, key), slot) for key, slot in slots.items())

    def _add(self, record: Record) -> None:
        if record.kind == "fact" and (address := address_of(record)):
            namespace, key = self._addresses[record.id] = address
            self._namespaces.setdefault(namespace, {}).setdefault(key, Slot(record)).versions.append(record)

    def _remove(self, record_id: str) -> None:
        if record_id not in self._addresses:
            return
        namespace, key = self._addresses.pop(record_id)
        slots = self._namespaces[namespace]
        slots[key].versions = [version for version in slots[key].versions if version.id != record_id]
        if not slots[key].versions:
            del slots[key]
        if not slots:
            del self._namespaces[namespace]
