"""Whether AGENTS.md and the rules are as the last sync left them. Light to import, for the hooks."""

from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from os import fsencode
from pathlib import Path

from afterword.ledger.locations import cache_home


def note(file: Path, content: bytes, rule_ids: Iterable[str]) -> None:
    _note_of(file).write_bytes(_digest(content, rule_ids))


def still_holds(file: Path, content: bytes, rule_ids: Iterable[str]) -> bool:
    with suppress(FileNotFoundError):
        return _note_of(file).read_bytes() == _digest(content, rule_ids)
    return False


def folder() -> Path:
    return cache_home() / "rule-sync"


def _note_of(file: Path) -> Path:
    return folder() / f"{sha256(fsencode(file.resolve())).hexdigest()[:16]}.last"


def _digest(content: bytes, rule_ids: Iterable[str]) -> bytes:
    return sha256(" ".join(sorted(rule_ids)).encode() + b"\n" + content).digest()
