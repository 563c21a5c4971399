"""Stored values as text for people, in terminals and on pages."""

import re
from collections.abc import Mapping
from datetime import datetime

from afterword.retrieval.text import sentences

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_EXCERPT = 240


def plain(value: object) -> str:
    """As text that cannot drive the terminal."""
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}"
    if isinstance(value, Mapping):
        return ", ".join(f"{plain(name)}: {plain(item)}" for name, item in value.items())
    if isinstance(value, list | tuple):
        return "\n".join(map(plain, value))
    return "" if value is None else _CONTROL.sub(lambda found: ascii(found[0])[1:-1], str(value))


def excerpt(text: str) -> str:
    return sentences.excerpt(text, _EXCERPT)


def count(number: int, one: str, many: str | None = None) -> str:
    return f"{number:,} {one if number == 1 else many or f'{one}s'}"
