"""An event-sourced memory ledger for AI agents."""

from importlib import import_module
from typing import TYPE_CHECKING

from afterword.ledger.errors import (
    AfterwordError,
    Conflict,
    Forbidden,
    InvalidInput,
    ModelError,
    NewerStore,
    NotFound,
    RateLimited,
    StoreError,
    TooLarge,
    Unauthorized,
)

if TYPE_CHECKING:
    from afterword.asynchronous import AsyncMemory
    from afterword.memory import Memory
    from afterword.projections.records import Event, Record
    from afterword.retrieval.policy import Policy
    from afterword.retrieval.receipt_model import Receipt
    from afterword.retrieval.results import Hit, Prepared, Recalled, Statement

__all__ = [
    "AfterwordError",
    "AsyncMemory",
    "Conflict",
    "Event",
    "Forbidden",
    "Hit",
    "InvalidInput",
    "Memory",
    "ModelError",
    "NewerStore",
    "NotFound",
    "Policy",
    "Prepared",
    "RateLimited",
    "Recalled",
    "Receipt",
    "Record",
    "Statement",
    "StoreError",
    "TooLarge",
    "Unauthorized",
]

# Imported on first use, so that `afterword --help` and the hooks start quickly.
_HOMES = {
    "AsyncMemory": "afterword.asynchronous",
    "Event": "afterword.projections.records",
    "Hit": "afterword.retrieval.results",
    "Memory": "afterword.memory",
    "Policy": "afterword.retrieval.policy",
    "Prepared": "afterword.retrieval.results",
    "Statement": "afterword.retrieval.results",
    "Recalled": "afterword.retrieval.results",
    "Receipt": "afterword.retrieval.receipt_model",
    "Record": "afterword.projections.records",
}


if not TYPE_CHECKING:  # or a misspelt import would pass the type check

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'afterword' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)
