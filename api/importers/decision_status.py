"""What the status of a decision record says: whether it is in force, was once, or is still to be decided."""

import re
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from afterword.importers.markdown import DATE
from afterword.ledger.errors import InvalidInput
from afterword.ledger.times import parse_time
from afterword.retrieval.text.markup import unstruck
from afterword.retrieval.text.sentences import excerpt
from afterword.retrieval.text.vocabulary import MONTH

_BOX = re.compile(r"(?:[-*+] +)?\[([ xX])\] +((?:(?! \[[ xX]\] ).)*)")
_TAKEN_UP = r"(?:re-?)?(?:accepted|approved|adopted)|reinstated|restored"
_IN_FORCE = rf"{_TAKEN_UP}|active"
_STATUSES = {
    "refused": r"rejected|declined|decided against|not (?:accepted|approved|adopted)|won['’]?t ?(?:do|fix)",
    "undecided": r"proposed|pending|draft|open|in review|under review|deferred|on hold",
    "taken": rf"{_IN_FORCE}|agreed|decided|final|implemented|done|^amend\w+|^super[sc]e+des",
    "ended": r"(?:deprecated|obsoleted?|withdrawn|abandoned|retired|reverted|cancell?ed|super[sc]e+ded|replaced)"
    r"(?! (?:the|an?|our|in part)\b)",
}
_STATUS = re.compile(
    rf"(?:[\W\d]|\b(?:on|in|and|but|then|later|now|{MONTH})\b|(?<=\d)(?:st|nd|rd|th))*+"
    rf"(?:{'|'.join(f'(?P<{name}>{words})' for name, words in _STATUSES.items())})\b",
    re.IGNORECASE,
)
# A later status has no object, as "Replaced MySQL" and "Open questions" have.
_ALONE = re.compile(
    r" *(?:$|[^\w\s`'\"“]|\d+(?:[-/.]\d|st|nd|rd|th)|\d{4}|(?:by|with|on|in|at|as|for|after|since|because|due|until"
    rf"|following|before|from|last|now|v\d+|per|and|but|then|again|(?-i:[a-z]+ly)|(?:\d+ )?{MONTH})\b)",
    re.IGNORECASE,
)
_NEXT_CLAUSE = re.compile(r" by [^,;.]{1,80}?(?:[,;.]| and | then )|.{1,200}?(?:[.;] |→|->)")
_NEXT_LINE = re.compile(r"\n\s*\n|\n(?! *[a-z])")  # one that opens in lower case was only wrapped
_AFTERWARDS = re.compile(r"\b(?:then|later|now)\b|→|->", re.IGNORECASE)
_A_MONTH = re.compile(rf"\b{MONTH} \d{{4}}\b", re.IGNORECASE)
_OUT_OF_FORCE = ("refused", "ended")
_LONGEST_STATUS = 60  # characters


class _Entry(NamedTuple):
    standing: str  # a key of `_STATUSES`
    word: str
    line: str
    at: datetime | None


def as_it_stands(status: str) -> str:
    """Less what is struck through, and of a checklist only the last that is ticked."""
    boxes = _BOX.findall(status)
    ticked = [label for tick, label in boxes if tick != " "] or ["Draft"]
    status = "\n".join([ticked[-1], _BOX.sub("", status)]) if boxes else status.strip()
    return unstruck(status).strip() or (status and f"no longer {status.strip('~')}")


def _standing(status: str) -> tuple[str | None, str]:
    """A key of `_STATUSES`, and the word for it. Of a history, the latest by its dates, or else the last."""
    lines = [" ".join(line.split()) for line in _NEXT_LINE.split(status) if re.search(r"[^\W\d]", line)]
    read = [_entry(line, is_first=not number) for number, line in enumerate(lines)]
    entries = [one for one in read if one and (read[0] or one.at)]
    if not entries:
        return None, ""
    if entries[-1].word.lower() in ("proposed", "draft") and entries[0].standing != "undecided":
        entries.reverse()  # the newest came first
    if any(one.standing in _OUT_OF_FORCE for one in entries):  # "Implemented" may then tell of the removal
        entries = [one for one in entries if one.standing != "taken" or re.fullmatch(_IN_FORCE, one.word, re.I)]
    if all(one.at for one in entries):
        return max(reversed(entries), key=lambda one: one.at or 0)[:2]
    last = entries[0]
    for entry in entries[1:]:
        if last.standing not in _OUT_OF_FORCE or _brings_back(entry, last):
            last = entry
    return last[:2]


def _entry(line: str, *, is_first: bool) -> _Entry | None:
    """The last status of a line such as "Accepted by Ana in May, then reverted"."""
    last = _STATUS.match(line)
    if last is None or not (is_first or _is_a_later_status(last)):
        return None
    while found := _next_status(last):
        if last.lastgroup in _OUT_OF_FORCE:
            gap = line[last.end() : found.start(found.lastgroup or 0)]
            follows = _AFTERWARDS.search(gap) or (last.lastgroup == "refused" and "," in gap and "(" not in gap)
            if not (follows and re.fullmatch(_TAKEN_UP, found["taken"] or "", re.IGNORECASE)):
                break
        last = found
    at = None
    with suppress(InvalidInput):
        dates = DATE.findall(line) or [f"1 {month[0]}" for month in _A_MONTH.finditer(line)]
        at = parse_time(dates[-1]) if dates else None
    return _Entry(str(last.lastgroup), last[last.lastgroup or 0], line, at)


def _next_status(last: re.Match[str]) -> re.Match[str] | None:
    clause = _NEXT_CLAUSE.match(last.string, last.end())
    found = (_STATUS.match(last.string, start) for start in (last.end(), *([clause.end()] if clause else ())))
    return next((one for one in found if one and _is_a_later_status(one)), None)


def _is_a_later_status(found: re.Match[str]) -> bool:
    """That it amends or supersedes another says nothing new of its own standing, nor does "Rejected: MySQL"."""
    is_a_link = re.match(r"(?i)amend|super[sc]e+des", found["taken"] or "")
    is_a_field = (found["refused"] or found["undecided"]) and re.match(
        r"\W*: *[^\W\d]", found.string[found.end() :]
    )
    return not (is_a_link or is_a_field) and bool(_ALONE.match(found.string, found.end()))


def _brings_back(entry: _Entry, last: _Entry) -> bool:
    """Only an entry of the same history does. Below "Deprecated", "Approved by Ana" tells how it once began."""
    if not re.fullmatch(_IN_FORCE, entry.word, re.IGNORECASE):
        return False
    are_listed = all(re.match(r"[-+|\d]", one.line) for one in (entry, last))
    is_again = re.match(r"(?i)re", entry.word) or re.search(r"(?i)\bagain\b", entry.line)
    return bool(are_listed or is_again or entry.line.strip(".") == entry.word)


def is_out_of_force(status: str) -> bool:
    return _standing(status)[0] in _OUT_OF_FORCE


def was_never_in_force(status: str) -> bool:
    return _standing(status)[0] in ("undecided", "refused")


def caveat_of(status: str) -> str:
    """To follow the record's title. A status that we do not know is shown, since a reader may know it."""
    standing, word = _standing(status)
    if standing == "undecided":
        return f" ({word.lower()}, not yet accepted)"
    return f" (status: {excerpt(' '.join(status.split()), _LONGEST_STATUS)})" if status and not standing else ""
