"""Whether two procedures are one, and whether advice says anything, from the words alone.

A write cannot wait for a model, and an embedding would put "enable" next to "disable" in any case.
Doubt leaves two procedures apart: a twin costs little, but a wrong merge credits one with the other's outcomes.
"""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache

from afterword.retrieval.words import terms

# A flag, a number, a word or an operator. Flags keep their case: -d is not -D.
# Beyond ASCII, all but punctuation is part of a word: `\w` alone leaves out vowel signs, tone marks and symbols.
_WORD = re.compile(r"(?<![\w-])--?\w+|\d+(?:\.\d+)+|(?:\w|[^\s\x00-\x7f])+|[<>=+*%$~#]|!=")
_FOREIGN_SIGN = re.compile(r"[^\w\x00-\x7f]")
_STEP_NUMBER = re.compile(r"^\s*(?:step\s*)?\d+[.):]\s+", re.IGNORECASE)
_NOT = re.compile(r"n['’]t\b", re.IGNORECASE)
_ARTICLE = re.compile(r"\b(?:a|an|^A|^An) (?!(?:and|or|to|from|with|before|after)\b)")
_PLACEHOLDER = re.compile(r"(?<!\w)(?:\[[a-z _-]+\]|<[a-z _-]+>|\{+[a-z _-]+\}+)", re.IGNORECASE)

_FILLERS = "the and then please carefully finally its it their your our this that is are be".split()  # noqa: SIM905
_SYNONYMS = (
    "check inspect examine review verify confirm",
    "run execute",
    "find identify locate",
    "fix repair",
    "not never",
)
_QUALIFIERS = "not no without except unless only all before after"
_GENERIC = """implement do make handle fix solve perform apply complete finish use work try execute process
task thing stuff something step problem issue solution approach action target good better best well right
properly correctly careful harder again next time for with to of on in as by"""
_DISTINCTIVE = 6  # words of steps that identify a procedure, whatever the task is called


def same_procedure(task: str, steps: Sequence[str], other_task: str, other_steps: Sequence[str]) -> bool:
    """The same steps in the same order, give or take grammar and the words of the task that they share."""
    mine, theirs = _flattened(steps), _flattened(other_steps)
    my_task, their_task = set(_words(task)), set(_words(other_task))
    qualifiers = _vocabulary(_QUALIFIERS)
    if (my_task ^ their_task) & qualifiers:
        return False
    shared = (my_task & their_task) - qualifiers
    if mine == theirs:
        return len(mine) >= _DISTINCTIVE or len(shared) * 2 >= len(my_task | their_task)
    shorter, longer = sorted((mine, theirs), key=len)
    return len(steps) == len(other_steps) and _only_adds(shorter, longer, shared)


def step_words(steps: Sequence[str]) -> set[str]:
    return set(_flattened(steps))


def essential_words(task: str, steps: Sequence[str]) -> set[str]:
    """Any procedure that is the same has all of these among its `step_words`."""
    return step_words(steps).difference(_words(task))


def _only_adds(shorter: list[str], longer: list[str], allowed: set[str]) -> bool:
    """As "read the pipeline logs" does to "read the logs". No word may move, or take the place of another."""
    matched = 0
    for word in longer:
        if matched < len(shorter) and word == shorter[matched]:
            matched += 1
        elif word not in allowed:
            return False
    return matched == len(shorter)


def is_empty(advice: str) -> bool:
    """True of "implement [target]" and of "do it properly": they would fit any task, and help with none."""
    words = set(_words(_PLACEHOLDER.sub(" ", advice)))
    return words <= _vocabulary(_GENERIC) or (has_placeholder(advice) and len(words) < 2)


def has_placeholder(text: str) -> bool:
    return bool(_PLACEHOLDER.search(text))


def _flattened(steps: Sequence[str]) -> list[str]:
    return [word for step in steps for word in _words(_STEP_NUMBER.sub("", step))]


def _words(text: str) -> tuple[str, ...]:
    """Unlike search terms, these keep small words such as "before" and "to", on which a step can turn."""
    text = _ARTICLE.sub("", _NOT.sub(" not", text))
    words = _WORD.findall(_FOREIGN_SIGN.sub(_unless_punctuation, text))
    stems = [_stem(word) for word in words if word.lower() not in _FILLERS]
    return tuple(_usual_words().get(stem, stem) for stem in stems)


def _unless_punctuation(sign: re.Match[str]) -> str:
    return sign[0] if unicodedata.category(sign[0])[0] in "MS" else " "


@cache
def _vocabulary(words: str) -> frozenset[str]:
    return frozenset(_words(words))


@cache
def _usual_words() -> dict[str, str]:
    return {_stem(word): _stem(group.split()[0]) for group in _SYNONYMS for word in group.split()}


def _stem(word: str) -> str:
    if word.startswith("-"):
        return word
    stems = terms(word.lower()) if word.isascii() and word.isalpha() else []
    return stems[0] if stems else word.casefold()
