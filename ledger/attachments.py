"""Where in a user's turn the text is a document's, and so not their own words. Its `meta` says so."""

from collections.abc import Mapping
from typing import Any

ATTACHED = "attached_spans"  # each is a start, an end, and the length of the text that they hold for
GAP = "[…]"


def without_attachments(turn: Mapping[str, Any]) -> str:
    """A corrected turn keeps its `meta`, whose spans are then of another text."""
    text, spans = str(turn.get("text", "")), turn.get("meta", {}).get(ATTACHED)
    whole = len(text)
    for span in reversed(spans) if isinstance(spans, list) else ():
        match span:
            case [int(start), int(end), length] if length == whole:
                text = f"{text[:start]}{GAP}{text[end:]}"
    return text
