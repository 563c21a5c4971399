"""Keeps stored text from posing as one of a prompt's tags, markers or lines. Light to import, for the hooks."""

import re

from afterword.retrieval.block import NAME

DOT = "[·•∙⋅‧・･]"
QUOTED = "quoted tag:"

_FORGED = re.compile(
    rf"[\[【［] ?(\w{{1,20}}) *{DOT} *([\w-]{{1,90}}) ?[\]】］]"
    r"|[\[【［] ?([a-z]{4,12})\W{1,4}(\d+-[0-9a-f]{6,}|\d+-(?=\d*[a-f])[0-9a-f]+) ?[\]】］]"
    rf"|\b([a-z]{{4,12}}) *{DOT} *(\d+-[0-9a-f]{{6,}}|\d+-(?=\d*[a-f])[0-9a-f]+)",
    re.IGNORECASE,
)
_MARKER = re.compile(rf"<(?=\s{{0,9}}/?\s{{0,9}}{NAME})", re.IGNORECASE)


def defuse(text: str) -> str:
    """Stored text, with whatever could pass for one of our tags or markers spelt another way."""
    text = _MARKER.sub("&lt;", text)
    return _FORGED.sub(lambda found: f"({QUOTED} {' '.join(filter(None, found.groups()))})", text)


def quote(text: object) -> str:
    """Defused, and with a mark on each further line."""
    return "\n    | ".join(defuse(str(text)).strip().splitlines())
