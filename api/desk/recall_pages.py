"""What the pages of past recalls, and the page that tries one, are filled with."""

import json
from typing import Any

from afterword.desk.visits import FEW, PAGE, Slice, Values, Visit
from afterword.ledger.errors import InvalidInput
from afterword.operations.listing import ReceiptListing
from afterword.projections.trials import odds_in
from afterword.retrieval.policy import FEATURES
from afterword.retrieval.receipt_model import Receipt
from afterword.retrieval.receipts import numbered

_AS_JSON = ("context", "where")
_OPTIONS = ("query", "k", "session", "budget", "at", "dormant", "floor", "kinds", *_AS_JSON)


def receipts(visit: Visit) -> Values:
    filters = visit.only("actor", "session", "record", "since", "until")
    return {"receipts": receipts_then(visit, PAGE, **filters), "is_filtered": bool(filters)}


def receipts_then(visit: Visit, size: int, **filters: Any) -> Slice:
    """The latest first, among those made by the moment that the visit is as of."""
    listing = ReceiptListing(**filters, newest_first=True)
    listing = listing.model_copy(update={"until": min(filter(None, (listing.until, visit.until)), default=None)})
    every = listing.numbers(visit.scope)
    return visit.slice("recalls", every, lambda some: numbered(visit.scope, list(some))[::-1], size)


def receipt(visit: Visit, receipt: str) -> Values:
    found = visit.memory.follow_up(receipt, as_of=visit.when)
    # Every prompt holds the rules, so they tell least about this one.
    records = sorted(
        found.records, key=lambda one: (not one.found_wrong, not one.since, not one.signals, one.pinned)
    )
    return {
        "receipt": found.receipt,
        "prompt": found.prompt,
        "records": visit.slice("records", records),
        "since": {one.id: visit.slice(f"since{one.position}", one.since[::-1], size=FEW) for one in records},
        "cited": sum("used" in one.signals for one in records),
        "wrong": sum(one.found_wrong for one in records),
        "erased": sum(one.status == "erased" for one in records),
        "changed": sum(bool(one.since) and not one.found_wrong and one.status != "erased" for one in records),
        "again": _asked_again(found.receipt),
    }


def _asked_again(receipt: Receipt) -> Values | None:
    if not receipt.query:
        return None
    asked = receipt.model_dump(mode="json", include=set(_OPTIONS), exclude_defaults=True)
    asked |= {name: json.dumps(asked[name], ensure_ascii=False) for name in _AS_JSON if name in asked}
    return asked | {"kinds": ",".join(receipt.kinds) or None}


def recall(visit: Visit) -> Values:
    values: Values = {"hits": None, "explanation": None, "features": FEATURES, "left_out": 0}
    if "query" not in visit.given:
        return values
    request = visit.only(*_OPTIONS, "as_of")
    request["kinds"] = request["kinds"].split(",") if "kinds" in request else ()
    for name in (one for one in _AS_JSON if one in request):
        try:
            request[name] = json.loads(request[name])
        except (ValueError, RecursionError):
            raise InvalidInput(f'{name}: write it as JSON, like {{"page": "pricing"}}') from None
    hits = visit.memory.rehearse(**request)
    values |= {"hits": visit.slice("hits", hits), "best": max((hit.score for hit in hits), default=1)}
    values["is_on_trial"] = odds_in(visit.view) is not None
    if "budget" in request:
        unlimited = {name: value for name, value in request.items() if name != "budget"}
        values["left_out"] = len(visit.memory.rehearse(**unlimited)) - len(hits)
    if "record" in visit.given:
        values["explanation"] = visit.memory.why_not(record=visit.given["record"], **request)
        values["explained"] = visit.memory.get(visit.given["record"])
    return values
