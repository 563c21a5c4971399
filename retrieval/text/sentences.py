"""Cutting text into sentences, into passages for an embedding model, and down to an excerpt."""

import re
from bisect import bisect_left
from itertools import pairwise
from typing import Literal

from afterword.retrieval.text.scripts import STOPS
from afterword.retrieval.text.terms import token_matches

LONGEST = 400  # characters; more than this with no full stop is a paste, not a sentence
_QUALIFYING = 160  # the most characters that a quote gains for its heading, or for what takes it back
PASSAGE_PIECES = 128

# What ends a sentence. Each rule has shaped something stored, so changing one changes what that means.
Rule = Literal["prose", "passage", "mark"]
_ENDS: dict[Rule, re.Pattern[str]] = {
    # For quoting, where an abbreviation ends nothing. Lessons and patterns are named after their quotes.
    "prose": re.compile(rf"[.!?](?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?<!\b[DM]r\.)(?<!\bMs\.)(?=\s)|[\n{STOPS}]"),
    # For stored vectors, where a cut in the wrong place costs little.
    "passage": re.compile(rf"[.!?](?=\s)|[\n{STOPS}॥]"),
    # For the index's measure of how much a message asks. People who chat leave out the space.
    "mark": re.compile(r"[.!?？؟。۔।\n]"),
}
_FENCED = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_TAKES_BACK = (  # compiled when it is first used, which in a hook is never
    r"(?i)[\s(]*(?:(?:actually|sorry|oh|well|wait|no|but)\W+)*?"
    r"(?:no\W+wait|wait\W+no|actually\W+no|no, (?:I|that)|not (?:really|any ?more|true)|scratch that"
    r"|(?:just|only) (?:kidd|jok)ing|none of (?:that|this)|that(?:['’]s| is| was) (?:wrong|not (?:true|right))"
    r"|but only|except|unless)\b"
)
_BULLET = re.compile(r"^(?:[-*•]|\d{1,2}[.)])\s+")


def sentence_ends(text: str, rule: Rule = "prose") -> list[int]:
    """The offset after each mark or line break that ends a sentence."""
    return [end.end() for end in _ENDS[rule].finditer(text)]


def sentences(text: str, rule: Rule = "prose") -> list[str]:
    """They add up to the text, spaces included."""
    return [text[start:end] for start, end in pairwise([0, *sentence_ends(text, rule), len(text)])]


def quotable_sentences(text: str) -> list[str]:
    """Each exactly as written. Code blocks, tables, headings and lines quoted from others are left out."""
    lines = (line.strip() for line in _FENCED.sub("\n", text).splitlines())
    prose = (_BULLET.sub("", line) for line in lines if not line.startswith((">", "|", "#")))
    parts = (part.strip() for line in prose for part in sentences(line))
    return [part for part in parts if 0 < len(part) <= LONGEST]


def with_its_retraction(text: str, end: int) -> int:
    """Where a quote must end that would end there, if "Just kidding!" or "But only if ..." comes next."""
    last = min(len(text), end + _QUALIFYING)
    while found := re.compile(_TAKES_BACK).match(text, end, last):
        next_end = _ENDS["prose"].search(text, found.end(), last)
        end = next_end.end() if next_end else last
    return end


def lead_in(text: str, start: int) -> tuple[int, int] | None:
    """The line that heads the list whose item is at `start`, such as "Never do these:"."""
    at = start + len(text[start:]) - len(text[start:].lstrip())
    first = text.rfind("\n", 0, at) + 1
    if not _BULLET.match(text[first : at + 4].lstrip()):
        return None
    for line in reversed(text[:first].splitlines(keepends=True)):
        first -= len(line)
        if line.strip() and not (_BULLET.match(line) or line[0].isspace()):
            is_heading = line.startswith("#") or line.rstrip().endswith((":", "**"))
            end = first + len(line)
            return (max(first, end - _QUALIFYING), end) if is_heading else None
    return None


def passages(text: str) -> list[str]:
    """Parts of about equal length that an embedding model reads whole, cut between sentences if possible."""
    if len(text) <= PASSAGE_PIECES:
        return [text]
    starts = [piece.start() for piece in token_matches(text, "model")]
    if len(starts) <= PASSAGE_PIECES:
        return [text.strip()]
    openings = {bisect_left(starts, end) for end in sentence_ends(text, "passage")}

    def harm_of_cut(piece: int) -> int:
        """0 between sentences or lines, 1 between words, 2 inside a word."""
        return 0 if piece in openings else 1 if text[starts[piece] - 1].isspace() else 2

    cuts = [0]
    first = 0
    while (left := len(starts) - first) > PASSAGE_PIECES:
        parts = -(-left // PASSAGE_PIECES)
        even = first + left // parts
        choices = range((first + even) // 2, first + PASSAGE_PIECES + 1)
        first = min(choices, key=lambda piece: (harm_of_cut(piece), abs(piece - even)))
        cuts.append(starts[first])
    return [text[start:end].strip() for start, end in pairwise([*cuts, len(text)])]


def excerpt(text: str, length: int = 200) -> str:
    """On one line, and marked if it is cut."""
    line = " ".join(text.split(maxsplit=length)[:length])
    return line if len(line) <= length else f"{line[:length]}…"
