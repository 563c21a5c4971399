"""A server's limits. The defaults are well above real use."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from afterword.keys import NewKey


@dataclass(frozen=True)
class Settings:
    rate_limit: str = "120000/minute"  # requests, for each key in each process
    max_body: int = 128 * 2**20  # bytes
    guest: "NewKey | None" = None  # a key that is not in the store, and ends with this process
