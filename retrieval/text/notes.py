"""What a note is about, and how two notes compare in their words. A note is a short text with no "I" in it."""

import re
from difflib import SequenceMatcher

from afterword.retrieval.text.terms import STOP_WORDS, terms, tokens
from afterword.retrieval.text.vocabulary import MONTHS, WEEKDAYS

TIMES = frozenset(
    ("yesterday", "today", "tonight", "tomorrow", "ago", "recently", "days", "weeks", "months", "years")
).union(WEEKDAYS, MONTHS) - {"may"}
_TERMS_OF_TIME = frozenset(terms(" ".join(TIMES)))

_NAMING, _TITLE = 60, 160  # characters
_VERB = r" (?i:(?:is|are|was|were|ha[sd]|have|will|must|should|can(?:not)?|do|does)(?:n['’]t)?)\b"
# Before a whole sentence, as in "Glossary: a tenant is", a colon ends only a heading.
_END_OF_A_NAME = re.compile(rf":(?![^.:;,]{{2,40}}{_VERB}) |[=.] |{_VERB}")
_DATE = re.compile(r"\b\d+[-/:]\d[\d/:-]*")
_SAME_SENTENCE = 0.5  # the share of their words that two notes have in the same order


def name_in(note: str) -> frozenset[str]:
    """The terms of what it is about, which come before its verb or colon, or are its title."""
    line = _DATE.sub("", note[:_TITLE].partition("\n")[0])
    for end in _END_OF_A_NAME.finditer(line, 1):
        if (end.start() <= _NAMING or end[0] == ". ") and (named := _naming(line[: end.start()])):
            return frozenset(named)
    return frozenset(_naming(line[:_NAMING])[:2])


def _naming(text: str) -> list[str]:
    """A figure there may tell one room from another, but as often it is the value, or the day in a series."""
    return [one for one in terms(text) if not (one[0].isdigit() or one in _TERMS_OF_TIME)]


def is_restated(old: str, new: str) -> bool:
    """It is the same sentence, under the same name, but for a part."""
    was, now = (tokens(_DATE.sub("", note).lower(), "characters") for note in (old, new))
    if _opening(was) != _opening(now) or name_in(old) != name_in(new):
        return False
    return SequenceMatcher(None, was, now, autojunk=False).ratio() >= _SAME_SENTENCE


def tells_of(old: str, new: str) -> bool:
    """The new one has half of the old one's name, and is no entry under another label."""
    name = name_in(old)
    if _are_entries(old, new):
        return name == name_in(new)
    return 2 * len(name.intersection(terms(new))) >= max(len(name), 1)


def _opening(words: list[str]) -> str:
    """As it is spelt, since "admire" and "admired" have one term."""
    return next((word for word in words if word not in STOP_WORDS and not word[0].isdigit()), "")


def _are_entries(*notes: str) -> bool:
    """Each has a label, as in "Owner: Ines"."""
    return all(": " in _DATE.sub("", note[:_NAMING]).lstrip(": ") for note in notes)
