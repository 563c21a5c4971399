"""Which part of a person's turn is in their own voice."""

import re
from collections.abc import Mapping
from typing import Any

from afterword.ledger.attachments import GAP, without_attachments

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
    return re.sub(f"(?sm){_QUOTED}|{_INSERTED}", GAP, without_attachments(turn))


def own_voice_in(turn: Mapping[str, Any]) -> str:
    """Where "I" is the speaker. Nothing marks the end of a text that is handed over, so it takes the rest."""
    text = without_attachments(turn)
    text = re.sub(f"(?sm){_QUOTED}", GAP, text) if ">" in text or "```" in text else text
    handed = re.search(_HANDS_OVER, text) if ":" in text else None
    return text[: handed.end()] if handed else text
