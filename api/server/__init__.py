"""The HTTP face: a route for each verb, behind a guard that asks for an API key."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from afterword.keys import NewKey


@dataclass(frozen=True)
class Settings:
    rate_limit: str = "120000/minute"  # requests, for each key
    max_body: int = 128 * 2**20  # bytes
    guest: "NewKey | None" = None  # a key that is not in the store, and ends with this process
    shared: Path | None = None  # a folder for the counts that several processes share
    sets_aside: bool = False  # whether a busy scope is served by a helper process while others are active
    password: str | None = None  # in a helper process: what its parent sends with each request
