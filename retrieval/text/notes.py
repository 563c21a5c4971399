"""What a note is about, and how two notes compare in their words. A note is a short text with no "I" in it."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher

from afterword.retrieval.text.terms import terms, tokens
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
        if (end.start() <= _NAMING or end[0] == ". ") and (named := _without_times(terms(line[: end.start()]))):
            return frozenset(named)
    return frozenset([one for one in _without_times(terms(line[:_NAMING])) if not one[0].isdigit()][:2])


def _without_times(named: list[str]) -> list[str]:
    """The 12 of "room 12" tells it from another, and that of "12 March" does not."""
    if _TERMS_OF_TIME.isdisjoint(named):
        return named
    return [one for one in named if not (one[0].isdigit() or one in _TERMS_OF_TIME)]


def answer_alike(old: str, new: str, asked: Iterable[str]) -> bool:
    """They are on one thing, and both speak of what is asked about it: its name alone would fit all its facts.

    Siblings, such as the Lisbon and the Oslo office, each lack a part of the other's name.
    """
    was, now, name, new_name = set(terms(old)), set(terms(new)), name_in(old), name_in(new)
    if not (name and new_name and (name <= now or new_name <= was)):
        return False
    is_one_field = len(name) > 1 and _are_entries(old, new) and is_restated(old, new)
    return is_one_field or bool(was.intersection(now, asked) - name)


def is_restated(old: str, new: str) -> bool:
    """It is the same sentence, under the same name, but for a part."""
    was, now = (tokens(_DATE.sub("", one).lower(), "characters") for one in (old, new))
    if was[:1] != now[:1] or name_in(old) != name_in(new):
        return False
    return SequenceMatcher(None, was, now, autojunk=False).ratio() >= _SAME_SENTENCE


def tells_of(old: str, new: str) -> bool:
    """The new one has half of the old one's name, and they are not two entries of a list."""
    name = name_in(old)
    return 2 * len(name.intersection(terms(new))) >= max(len(name), 1) and not _are_entries(old, new)


def _are_entries(*notes: str) -> bool:
    """Each has a label, as in "Owner: Ines"."""
    return all(": " in _DATE.sub("", note[:_NAMING]).lstrip(": ") for note in notes)
