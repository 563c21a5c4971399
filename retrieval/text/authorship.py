"""Which part of a person's turn is in their own voice."""

import re
from collections.abc import Mapping
from typing import Any

ATTACHED = "attached_spans"  # in a turn's `meta`: where its text is a document's

_GAP = "[…]"
_QUOTED = r"```.*?(?:```|\Z)|^[ \t]*>[^\n]*|<pasted_content\b.*?(?:</pasted_content[^<>]*>|\Z)"
_INSERTED = r"^[ \t]*<([a-z]+[_-][\w-]+)(?: [^<>]*)?>.*?(?:</\1>|\Z)"
# A text is handed over to be worked on, or is said to be somebody else's, and is then set apart.
_HANDS_OVER = (
    r"(?i)\b(?:(?:proofread|translate|summari[sz]e|rewrite|rephrase|(?:reply|respond) to)"
    r" (?:this|these|the following)|(?:e-?mail|message|letter|post|review)s? (?:I got )?from(?! me\b| my side)"
    r"|(?<!\bI )(?<!\bwe )(?:wrote|writes|sent me(?: this)?)(?=:))[^\n:.?!]{0,80}:[ \t]*(?=[\n\"“])"
)


def typed_in(turn: Mapping[str, Any]) -> str:
    """Less what is attached, pasted or quoted, and what a client inserted."""
    return re.sub(f"(?sm){_QUOTED}|{_INSERTED}", _GAP, _unattached(turn))


def own_voice_in(turn: Mapping[str, Any]) -> str:
    """Where "I" is the speaker. Nothing marks the end of a text that is handed over, so it takes the rest."""
    text = _unattached(turn)
    text = re.sub(f"(?sm){_QUOTED}", _GAP, text) if ">" in text or "```" in text else text
    handed = re.search(_HANDS_OVER, text) if ":" in text else None
    return text[: handed.end()] if handed else text


def _unattached(turn: Mapping[str, Any]) -> str:
    text, spans = str(turn.get("text", "")), turn.get("meta", {}).get(ATTACHED)
    for span in reversed(spans) if isinstance(spans, list) else ():
        match span:
            case [int(start), int(end)]:
                text = f"{text[:start]}{_GAP}{text[end:]}"
    return text
