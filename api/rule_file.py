"""The marked part of AGENTS.md: reading and rewriting its lines, and nothing else in the file."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from shutil import copymode

from afterword.ledger.errors import InvalidInput
from afterword.retrieval.text.markup import heads_prohibitions, is_struck

NAME = "AGENTS.md"

_BEGIN = "<!-- afterword:rules (one rule to a line; Afterword reads your edits) -->"
_MARKER = re.compile(r"^\ufeff?<!-- (/?)afterword:rules\b *(\w*)[^\n]*?-->[ \t]*(?=\r?$)", re.MULTILINE)
# A comment is matched only so that the items in it are passed over.
_ITEM = re.compile(
    r"^[ \t]*<!--(?s:.*?)-->|^([ \t]*)(?:[-*+]|\d+[.)])[ \t]+(?P<text>\S.*(?:\n\1[ \t]+\S.*)*)\n", re.MULTILINE
)
_CONFLICT = re.compile(r"^(?:<{7}|>{7}) ", re.MULTILINE)


@dataclass
class MarkedPart:
    before: str  # up to the end of the opening marker
    body: str  # with plain line ends
    stamp: str  # in the closing marker: it names the lines as Afterword last left them
    after: str
    items: list[str] = field(init=False)

    def __post_init__(self) -> None:
        self.items = list(filter(None, map(_rule_in, _ITEM.finditer(self.body))))

    def lead_in(self) -> str | None:
        """Such as "Never do these:". New rules are added at the end of the list, and would fall under it too."""
        for line in map(str.strip, _ITEM.sub("", self.body).splitlines()):
            if re.search(r":\W*$", line) or (line.startswith(("#", "*", "_")) and heads_prohibitions(line)):
                return line
        return None

    def rewritten(self, keeps: Callable[[str], bool], new: Sequence[str], stamp: str) -> str:
        """The whole file. What stays keeps its place and its wrapping, so that a diff shows only the change."""
        kept = _ITEM.sub(lambda item: "" if (text := _rule_in(item)) and not keeps(text) else item[0], self.body)
        kept = kept.strip("\n")
        lines = "\n".join(filter(None, (kept, *(f"- {text}" for text in new))))
        part = "\n\n".join(("", *filter(None, [lines]), f"<!-- /afterword:rules {stamp} -->"))
        return self.before + part.replace("\n", _line_end(self.before + self.after)) + self.after


def _rule_in(item: re.Match[str]) -> str:
    """Nothing, if it is commented out or struck through."""
    text = " ".join((item["text"] or "").split())
    return "" if is_struck(text) or re.fullmatch("<!--.*-->", text) else text


def marked_part(text: str) -> MarkedPart | None:
    if not (markers := list(_MARKER.finditer(text))):
        return None
    if _CONFLICT.search(text):
        raise InvalidInput("it has a merge conflict")
    if [marker[1] for marker in markers] != ["", "/"]:
        raise InvalidInput("it needs one opening and one closing afterword:rules marker")
    begin, end = markers
    body = text[begin.end() : end.start()].replace("\r\n", "\n")
    return MarkedPart(text[: begin.end()], body, end[2], text[end.end() :])


def new_part(text: str) -> MarkedPart:
    """An empty one, at the end of `text`."""
    end = _line_end(text)
    opening = text.rstrip("\r\n") + end * 2 if text.strip() else ""
    return MarkedPart(f"{opening}## Rules{end * 2}{_BEGIN}", "", "", end)


def without_marked_part(text: str) -> tuple[str, int]:
    """And how many rules it held. The other lines keep their numbers."""
    try:
        part = marked_part(text)
    except InvalidInput:
        part = None
    return (part.before + "\n" * part.body.count("\n") + part.after, len(part.items)) if part else (text, 0)


def save(path: Path, text: str) -> None:
    """All or nothing, since the rest of the file is somebody's own work."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("xb") as file:
            file.write(text.encode())
        if path.exists():
            copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _line_end(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"
