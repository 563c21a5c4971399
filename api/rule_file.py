"""The marked part of AGENTS.md: reading and rewriting its lines, and nothing else in the file."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from shutil import copymode

from afterword.ledger.errors import InvalidInput
from afterword.retrieval.text.markup import is_struck

NAME = "AGENTS.md"

_HEADING = "## Rules"
_BEGIN = "<!-- afterword:rules (one rule to a line; Afterword reads your edits) -->"
_MARKER = re.compile(r"^\ufeff?<!-- (/?)afterword:rules\b *(\w+(?:-\w+)*|)[^\n]*?-->[ \t]*(?=\r?$)", re.MULTILINE)
_FENCED = re.compile(r"^(```+|~~~+).*?^\1", re.MULTILINE | re.DOTALL)
_BULLET = r"(?:[-*+]|\d+[.)])[ \t]+"
# A comment is matched only so that the items in it are passed over. A wrapped sentence need not be indented.
_ITEM = re.compile(
    rf"^[ \t]*<!--(?s:.*?)-->|^([ \t]*){_BULLET}"
    rf"(?P<text>\S.*(?:\n(?:\1[ \t]+|(?<![.!?]\n)(?![ \t]*(?:{_BULLET}|#+ |<!--|```|[-*_]{{3}}))[ \t]*)\S.*)*)\n",
    re.MULTILINE,
)
_LEADS_IN = re.compile(r":[*_]*$")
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

    def stray(self) -> str | None:
        """A line that is no whole rule, such as "Never do these:". New rules would be added under it."""
        others = map(str.strip, _ITEM.sub("", self.body).splitlines())
        return next(chain(filter(None, others), filter(_LEADS_IN.search, self.items)), None)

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


def reads_back(rule: str) -> bool:
    """Whether its line would be read as that rule, and not as struck out or as a lead-in."""
    part = MarkedPart("", f"- {rule}\n", "", "")
    return part.items == [rule] and not part.stray()


def marked_part(text: str) -> MarkedPart | None:
    examples = [range(*fence.span()) for fence in _FENCED.finditer(text)]
    if not (markers := [one for one in _MARKER.finditer(text) if not any(one.start() in at for at in examples)]):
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
    return MarkedPart(f"{opening}{_HEADING}{end * 2}{_BEGIN}", "", "", end)


def without_marked_part(text: str) -> tuple[str, int]:
    """And how many rules it held. The other lines keep their numbers."""
    try:
        part = marked_part(text)
    except InvalidInput:
        part = None
    if not part:
        return text, 0
    before = re.sub(rf"(?m)^{_HEADING}(?=\s*<!--.*\Z)", "", part.before)  # it does not head what follows the part
    return before + "\n" * part.body.count("\n") + part.after, len(part.items)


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
