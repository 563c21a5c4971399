"""What the recall playground is filled with. Its recalls leave no receipt."""

import json
from typing import Any

from afterword.desk.visits import Visit
from afterword.ledger.errors import InvalidInput
from afterword.ledger.kinds.catalogue import RECORDS
from afterword.retrieval.policy import FEATURES


def recall(visit: Visit) -> dict[str, Any]:
    values: dict[str, Any] = {"hits": None, "explanation": None, "kinds": RECORDS, "features": FEATURES}
    if "query" not in visit.given:
        return values
    request = visit.only("query", "k", "session", "kinds", "budget", "at", "dormant", "as_of")
    for name, text in visit.only("context", "where").items():
        try:
            request[name] = json.loads(text)
        except (ValueError, RecursionError):
            raise InvalidInput(f'{name}: write it as JSON, like {{"page": "pricing"}}') from None
    values["hits"] = visit.memory.rehearse(**request)
    if "record" in visit.given:
        values["explanation"] = visit.memory.why_not(record=visit.given["record"], **request)
    return values
