"""Which records a decision record says that it supersedes, or is superseded by."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

_MARK = re.compile(
    r"\b(?:(?P<by>(?:super[sc]e+ded|replaced|obsoleted|deprecated)(?: in part)?[-_ ]by)"
    r"|super[sc]e+des|replaces|obsoletes)\b",
    re.IGNORECASE,
)
_LINK = re.compile(r"\[([^\]]*)\]\(([^)\s#]*)[^)]*\)")
_END_OF_CLAUSE = re.compile(
    r"\b(?:amend|relate|see\b|extend|refine|clarif|which)|;|\. |\n(?!\s*[-*] +(?:\[|ADR|\d))", re.IGNORECASE
)
_IN_PART = re.compile(r"\b(?:parts?|partly|partial(?:ly)?|sections?)\b", re.IGNORECASE)
_NAMED = re.compile(
    r"(?P<file>[\w.-]+\.md)|dr[-_ ]?#?(?P<number>\d+)"
    r"|(?:^|,|\band|\n)[\s:*\[#-]*(?P<bare>\d{1,5})(?=\s*(?:$|[,.\]\n]|and\b))",
    re.IGNORECASE,
)


def supersessions(fields: list[str], prose: list[str]) -> list[tuple[bool, str | int]]:
    """Whether this record is the one superseded, and the other's file name or number.

    In `prose` only a line that opens with the word counts. Replacing a part leaves a record in force.
    """
    lines = [line.lstrip("-*+>_ ") for text in prose for line in text.split("\n")]
    texts = [*fields, *filter(_MARK.match, lines)]
    return list(dict.fromkeys(found for text in texts for found in _declared(text)))


def _declared(text: str) -> Iterator[tuple[bool, str | int]]:
    # Links are blanked, so that the words of another record's title are not read as this one's.
    bare = _LINK.sub(lambda link: "[" * len(link[0]), text)
    marks = list(_MARK.finditer(bare))
    for mark, limit in zip(marks, [*(one.start() for one in marks[1:]), len(bare)], strict=False):
        start = limit - len(bare[mark.end() : limit].lstrip(":*_ \n"))
        stop = _END_OF_CLAUSE.search(bare, start, limit)
        end = stop.start() if stop else limit
        if _IN_PART.search(bare, bare.rfind("\n", 0, mark.start()) + 1, end):
            continue
        for found in _NAMED.finditer(_LINK.sub(_target, text[start:end])):
            yield bool(mark["by"]), found["file"] or int(found["number"] or found["bare"])


def _target(link: re.Match[str]) -> str:
    name = PurePosixPath(link[2]).name
    if name.endswith(".md"):
        return name
    return link[1] if "://" in link[2] or not name else f"{name}.md"
