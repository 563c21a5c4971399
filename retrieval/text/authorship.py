"""Which part of a person's turn is in their own voice."""

import re

_NOT_TYPED = re.compile(
    r"```.*?(?:```|\Z)|^[ \t]*>[^\n]*|<pasted_content\b.*?(?:</pasted_content[^<>]*>|\Z)"
    r"|^[ \t]*<([a-z]+[_-][\w-]+)(?: [^<>]*)?>.*?(?:</\1>|\Z)",
    re.DOTALL | re.MULTILINE,
)
# A text is handed over to be worked on, or is said to be somebody else's.
_HANDS_OVER = re.compile(
    r"\b(?:(?:proofread|translate|summari[sz]e|rewrite|rephrase|edit|check|fix|improve|answer|(?:reply|respond) to)"
    r" (?:this|these|the following)|(?:e-?mail|message|letter|text|note|post|review)s? (?:I got )?from(?! me\b)"
    r"|(?<!\bI )(?<!\bwe )(?:wrote|writes|sent me))\b[^\n:.?!]{0,80}:(?=\s)",
    re.IGNORECASE,
)


def typed_in(turn: str) -> str:
    """Less what is marked as pasted or quoted, and what a client inserted."""
    return _NOT_TYPED.sub("[…]", turn)


def own_voice_in(turn: str) -> str:
    """Where "I" is the speaker. Nothing marks the end of a text that is handed over, so it takes the rest."""
    typed = typed_in(turn) if ">" in turn or "```" in turn else turn
    handed = _HANDS_OVER.search(typed) if ":" in typed else None
    return typed[: handed.end()] if handed else typed
