"""The copy of a LangGraph item that its fact holds in `meta`, which must follow a change made through any face."""

import json
from collections.abc import Mapping
from typing import Any

from afterword.ledger.errors import InvalidInput

ITEM = "langgraph"  # the field of `meta` that holds an item


def only_text_field(value: Mapping[str, Any]) -> str | None:
    name = next(iter(value), "")
    return name if len(value) == 1 and isinstance(value[name], str) else None


def is_same(one: object, other: object) -> bool:
    """As JSON, where 1 is neither 1.0 nor true, and the order of keys means nothing."""
    return json.dumps(one, sort_keys=True, default=str) == json.dumps(other, sort_keys=True, default=str)


def merged(carried: dict[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A next version's fields, with no words of the old value if its text is new."""
    fields = {**carried, **changes}
    item = carried.get("meta", {}).get(ITEM)
    if not (isinstance(item, dict) and isinstance(item.get("value"), dict)):
        return fields
    if ITEM not in (fields["meta"] or ()):
        raise InvalidInput("meta: this record is a LangGraph item, so give its present meta with your additions")
    if fields["text"] in (None, carried["text"]) or not is_same(fields["meta"][ITEM], item):
        return fields
    value = {only_text_field(item["value"]) or "text": fields["text"]}
    return fields | {"meta": {**fields["meta"], ITEM: item | {"value": value}}}
