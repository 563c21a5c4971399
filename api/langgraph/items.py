"""LangGraph's items as records, and records as items."""

import json
from collections.abc import Mapping
from copy import deepcopy
from hashlib import sha256
from typing import Any, Literal

from langgraph.store.base import PutOp, SearchItem, get_text_at_path
from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from afterword.ledger import limits
from afterword.ledger.errors import InvalidInput
from afterword.ledger.kinds.fields import explain
from afterword.ledger.kinds.interpretations import Fact
from afterword.projections.records import Record

Address = tuple[tuple[str, ...], str]  # a namespace and a key
Index = Literal[False] | list[str] | None

# Records that were not put through LangGraph are read under (RECORDS, their kind), with their id as key.
RECORDS = "afterword"
_ITEM = "langgraph"  # the field of `meta` that holds an item
# The field of `meta` by which recall is kept to what a search allows: an item, and each namespace above it.
HANDLES = "langgraph_handles"


def fields_of(put: PutOp) -> dict[str, Any]:
    """The text, subject and meta of the fact that holds an item."""
    address = (tuple(put.namespace), put.key)
    try:
        value = to_jsonable_python(dict(put.value or {}))
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"value: {error}") from None
    item = {"namespace": list(put.namespace), "key": put.key, "value": value, "index": put.index}
    prefixes = [address[0][: depth + 1] for depth in range(len(put.namespace))]
    fields = {
        "text": _text(address, value, put.index),
        "subject": ".".join(put.namespace)[: limits.NAME].strip() or None,
        "meta": {_ITEM: item, HANDLES: [] if put.index is False else [*map(handle, [address, *prefixes])]},
    }
    try:
        Fact.model_validate(fields).payload()  # now, so that one bad put stops its batch before any is written
    except ValidationError as error:
        raise InvalidInput(explain(error)) from None
    return fields


def handle(address: tuple[object, ...]) -> str:
    return sha256(json.dumps(address).encode()).hexdigest()[:20]


def address_of(record: Record) -> Address | None:
    """None unless it was put through LangGraph."""
    match record.meta.get(_ITEM):
        case {"namespace": [*labels], "key": str(key), "value": dict()}:
            return tuple(map(str, labels)), key
    return None


def value_of(record: Record) -> dict[str, Any]:
    address = address_of(record)
    if address is None:
        shown = {"text", "kind", "status", "cause", "subject", "context", "evidence", "tally"}
        return record.model_dump(mode="json", include=shown) | record.details
    item = record.meta[_ITEM]
    value: dict[str, Any] = item["value"]
    if record.text == _text(address, value, item.get("index")):
        return value
    # Its text was revised or corrected through another face, so what was put is out of date.
    return {_only_text_field(value) or "text": record.text}


def item_of(record: Record, first: Record | None = None, score: float | None = None) -> SearchItem:
    namespace, key = address_of(record) or ((RECORDS, record.kind), record.id)
    created_at = (first or record).recorded_at
    return SearchItem(namespace, key, deepcopy(value_of(record)), created_at, record.recorded_at, score)


def _text(address: Address, value: Mapping[str, Any], index: Index) -> str:
    """What recall searches and shows. An item with nothing to index goes by its address."""
    if index is not None:
        lines = [text for path in index or () for text in get_text_at_path(value, path)]
    elif name := _only_text_field(value):
        lines = [value[name]]
    else:
        lines = [f"{name}: {_spelt_out(field)}" for name, field in value.items()]
    return "\n".join(lines).strip() or f"{'.'.join(address[0])}/{address[1]}"


def _only_text_field(value: Mapping[str, Any]) -> str | None:
    name = next(iter(value), "")
    return name if len(value) == 1 and isinstance(value[name], str) else None


def _spelt_out(field: object) -> str:
    return field if isinstance(field, str) else json.dumps(field, ensure_ascii=False)
