"""An event-sourced memory ledger for AI agents."""

from importlib import import_module
from typing import TYPE_CHECKING

from afterword.ledger.errors import (
    AfterwordError,
    Conflict,
    Forbidden,
    InvalidInput,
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

__all__ = [
    "AfterwordError",
    "AsyncMemory",
    "Conflict",
    "Event",
    "Forbidden",
    "InvalidInput",
    "Memory",
    "NewerStore",
    "NotFound",
    "RateLimited",
    "Record",
    "StoreError",
    "TooLarge",
    "Unauthorized",
]

# Imported on first use, so that `afterword --help` and the hooks start quickly.
_HOMES = {
    "AsyncMemory": "afterword.asynchronous",
    "Event": "afterword.projections.records",
    "Memory": "afterword.memory",
    "Record": "afterword.projections.records",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'afterword' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
