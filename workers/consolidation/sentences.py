"""Cutting prose into sentences that can be quoted."""

import re

LONGEST = 400  # characters; more than this with no full stop is a paste, not a sentence

_FENCED = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_BULLET = re.compile(r"^(?:[-*•]|\d{1,2}[.)])\s+")
_END = re.compile(r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?<!\b[DM]r\.)(?<!\bMs\.)\s+|(?<=[。！？])")


def sentences(text: str) -> list[str]:
    """Each exactly as written. Code blocks, tables, headings and lines quoted from others are left out."""
    lines = (line.strip() for line in _FENCED.sub("\n", text).splitlines())
    prose = (_BULLET.sub("", line) for line in lines if not line.startswith((">", "|", "#")))
    parts = (part.strip() for line in prose for part in _END.split(line))
    return [part for part in parts if 0 < len(part) <= LONGEST]


def excerpt(text: str, length: int = 200) -> str:
    """On one line, and marked if it is cut."""
    line = " ".join(text.split())
    return line if len(line) <= length else f"{line[:length]}…"
