"""What went wrong in hooks, which have no other way to say so. It is kept outside the store, which may be why."""

import json
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from afterword.hooks.target import Target
from afterword.ledger.errors import AfterwordError
from afterword.ledger.locations import cache_home

DAYS = 7
_MOST_BYTES = 200_000


class Failure(NamedTuple):
    at: float
    step: str
    scope: str
    cause: str


@contextmanager
def noted(step: str, target: Target) -> Iterator[list[str]]:
    """Notes any error in the block, and goes on. The list then holds its cause."""
    causes: list[str] = []
    try:
        yield causes
    except Exception as error:
        # Another library's message may quote a record, and erasure does not reach this file.
        cause = str(error) if isinstance(error, AfterwordError | OSError) else type(error).__name__
        causes.append(cause[:300])
        with suppress(OSError, RuntimeError):
            _append(Failure(time.time(), step, target.scope or "default", cause[:300]))
        with suppress(OSError, ValueError):
            print(f"afterword hook: {step}: {cause}", file=sys.stderr, flush=True)


def recent() -> list[Failure]:
    found = []
    for line in log_file().read_bytes().splitlines() if log_file().exists() else ():
        with suppress(ValueError, TypeError):  # a line cut short by a full disk
            found.append(Failure(*json.loads(line)))
    return [failure for failure in found if failure.at > time.time() - DAYS * 86_400]


def _append(failure: Failure) -> None:
    file = log_file()
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if file.exists() and file.stat().st_size > _MOST_BYTES:
        file.write_bytes(file.read_bytes()[-_MOST_BYTES // 2 :].partition(b"\n")[2])
    with file.open("a") as lines:
        lines.write(f"{json.dumps(failure)}\n")


def log_file() -> Path:
    return cache_home() / "hooks" / "failures.jsonl"
