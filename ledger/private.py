"""Text between `<private>` tags, which its writer has asked us not to keep."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

MASK = "[masked]"

Span = tuple[int, int]

_TAG = re.compile(r"<(/?)private>", re.IGNORECASE)


def without_private(value: Any) -> Any:
    """A text, or every text in a list or a mapping at any depth."""
    if isinstance(value, str):
        return covered(value, private_spans(value))[0] if "</" in value else value
    if type(value) is dict:
        return {without_private(name): without_private(item) for name, item in value.items()}
    return type(value)(map(without_private, value)) if type(value) in (list, tuple) else value


def private_spans(text: str) -> Iterator[Span]:
    """Each pair of tags with what is between them. A tag on its own is common in logs, and hides nothing."""
    opened = []
    for tag in _TAG.finditer(text):
        if not tag[1]:
            opened.append(tag.start())
        elif opened:
            yield opened.pop(), tag.end()


def covered(text: str, spans: Iterable[Span]) -> tuple[str, int]:
    """`text` with a mask in place of the spans, which may overlap, and how many masks that took."""
    kept, end = [], 0
    for start, stop in sorted(spans):
        if start >= end:
            kept.append(text[end:start])
        end = max(end, stop)
    return MASK.join([*kept, text[end:]]), len(kept)
