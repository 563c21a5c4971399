"""What the status of a decision record says: whether it is in force, was once, or is still to be decided."""

import re

from afterword.retrieval.text.markup import unstruck
from afterword.retrieval.text.sentences import excerpt
from afterword.retrieval.text.vocabulary import MONTH

_BOX = re.compile(r"(?:[-*+] +)?\[([ xX])\] +((?:(?! \[[ xX]\] ).)*)")
_STATUSES = {
    "refused": r"rejected|declined|decided against|not (?:accepted|approved|adopted)|won['’]?t ?(?:do|fix)",
    "undecided": r"proposed|pending|draft|open|in review|under review|deferred|on hold",
    "taken": r"accepted|approved|adopted|agreed|decided|active|final|implemented|done|^amend\w+|^super[sc]e+des",
    "ended": r"(?:deprecated|obsoleted?|withdrawn|abandoned|retired|reverted|cancell?ed|super[sc]e+ded|replaced)"
    r"(?! (?:the|an?|our|in part)\b)",
}
_STATUS = re.compile(
    rf"(?:[\W\d]|\b(?:on|in|and|but|then|later|now|{MONTH})\b|(?<=\d)(?:st|nd|rd|th))*+"
    rf"(?:{'|'.join(f'(?P<{name}>{words})' for name, words in _STATUSES.items())})\b",
    re.IGNORECASE,
)
_OUT_OF_FORCE = ("refused", "ended")
_LONGEST_STATUS = 60  # characters


def as_it_stands(status: str) -> str:
    """Less what is struck through, and of a checklist only the last that is ticked."""
    boxes = _BOX.findall(status)
    ticked = [label for tick, label in boxes if tick != " "] or ["Draft"]
    status = "\n".join([ticked[-1], _BOX.sub("", status)]) if boxes else status.strip()
    return unstruck(status).strip() or (status and f"no longer {status.strip('~')}")


def _standing(status: str) -> tuple[str | None, str]:
    """A key of `_STATUSES`, and the word for it. Of a history, such as "Accepted in May, reverted", the last."""
    name, word, end = None, "", 0
    while name not in _OUT_OF_FORCE and (found := _STATUS.match(status, end)):
        name, word, end = found.lastgroup, found[found.lastgroup or 0], found.end()
    return name, word


def is_out_of_force(status: str) -> bool:
    return _standing(status)[0] in _OUT_OF_FORCE


def was_never_in_force(status: str) -> bool:
    return _standing(status)[0] in ("undecided", "refused")


def caveat_of(status: str) -> str:
    """To follow the record's title. A status that we do not know is shown, since a reader may know it."""
    standing, word = _standing(status)
    if standing == "undecided":
        return f" ({word.lower()}, not yet accepted)"
    return f" (status: {excerpt(status, _LONGEST_STATUS)})" if status and not standing else ""
