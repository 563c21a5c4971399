"""A server's limits. The defaults are well above real use."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    rate_limit: str = "120000/minute"  # requests, for each key in each process
    max_body: int = 128 * 2**20  # bytes
