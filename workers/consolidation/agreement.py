"""Whether two texts say the same thing.

An embedding puts "always" beside "never" and 30 s beside 300 s, so this is decided on the words. A missed
twin costs little and a false one misleads, so in doubt the answer is no.
"""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import lru_cache

from afterword.retrieval.words import is_identifier, terms

Words = tuple[str, ...]

_FIXED = "!"  # marks a word that neither text may have without the other
_LONGEST = 2_000  # characters; longer texts are the same only if they are equal
_PIECE = re.compile(
    r"(?<![\w.])[-+]?\d+(?:[.,:]\d+)*|\w+(?:[-_./:']+\w+)*(?:\+\+|#)?|--?\w[\w-]*|[^\w\s.,;:'\"“”`()—–-]"
)
_PAUSE = re.compile(r" *[,.!:;—–-]")
_LEADING_CLAUSE = re.compile(
    r"^((?:if|when|whenever|before|after|unless|for|in|on)\b[^,.]+), ([^.]+)", re.IGNORECASE
)
_ENGLISH = re.compile(
    r"\b(?:the|to|of|and|is|are|for|with|before|after|you|it|that|always|never|should)\b", re.IGNORECASE
)


def _by_first(groups: str) -> dict[str, str]:
    return {word: group.split()[0] for group in groups.split(",") for word in group.split()}


# Small words that turn a sentence round or narrow it, each with those that mean the same.
_TURNING = _by_first(
    """not no never don't dont doesn't didn't isn't aren't wasn't weren't won't shouldn't mustn't avoid,
    cannot can't couldn't unable, without, nor neither none nobody nothing, stop stopped quit, skip skipped,
    refuse refuses refused, fail fails failed, rarely seldom hardly barely sparingly, sometimes occasionally,
    usually mostly often, only, except unless, if when whenever, before, after, until, since, while during,
    may might could maybe perhaps, can, some, more most, less least fewer, over above, under below, up, down,
    off, out, from, or, but, instead rather, too, first, last, he him his, she her, was were, formerly previously,
    false, true, wrong, myth, zero, one once, two twice, three, four, five, six, seven, eight, nine, ten, half"""
)
_SAME = _by_first(
    "edit modifi chang alter, run execut, check verifi confirm, delet remov, larg big, quick fast, begin start,"
    " config configur, repo repositori, db databas, prod product, app applic, doc document, s sec second,"
    " min minut, h hr hour, ms millisecond"
)
_IDLE = frozenset(terms("always every make sure ensure remember please really"))
_OPPOSITES = [
    (frozenset(terms(one)), frozenset(terms(other)))
    for one, other in {
        "increase raise rise grow high long large": "decrease reduce lower fall drop shrink low short small",
        "enable allow accept approve include add": "disable deny reject block forbid exclude delete",
        "success succeed pass work help good better": "failure break harm hurt bad worse",
        "open early quick full hot heat new read win": "close late slow empty cold cool old write lose",
    }.items()
]


@lru_cache(maxsize=1_000)
def wording(text: str) -> Words:
    """The words that carry its meaning, in order, with a leading "If ...," moved to the end."""
    if len(text) > _LONGEST:
        return (_FIXED + " ".join(text.split()),)
    text = _LEADING_CLAUSE.sub(r"\2 \1", text.strip().replace("’", "'"))
    return tuple(word for piece in _PIECE.finditer(text) for word in _words(piece))


def _words(found: re.Match[str]) -> Iterator[str]:
    piece, lower = found[0], found[0].lower()
    stems = [_SAME.get(stem, stem) for stem in terms(piece)]
    if lower == "no" and _PAUSE.match(found.string, found.end()):
        yield _FIXED + "no,"  # "No, use npm" is the opposite of "Never use npm"
    elif lower in _TURNING:
        yield _FIXED + _TURNING[lower]
    elif piece in ("!", "。") or (piece == "I" and found.start() == 0):
        return
    elif not piece.replace("'", "").replace("-", "").isalpha() or piece[0] == "-" or any(map(is_identifier, stems)):
        yield _FIXED + piece
    elif not piece.isascii() or _is_not_grammar(found):
        yield _FIXED + lower
    elif found.string[: found.start()].rstrip()[-1:].isdigit():
        yield from (_FIXED + stem for stem in stems)  # a unit
    else:
        yield from (stem for stem in stems if stem not in _IDLE)


def _is_not_grammar(found: re.Match[str]) -> bool:
    """As in "plan A" and "leave it on"."""
    return found.start() > 0 and (found[0] == "A" or found.string[found.start() :].rstrip(".!") == "on")


def same_claim(one: str, other: str) -> bool:
    """The same words in the same order, but for a few plain ones that only the longer has."""
    shorter, longer = sorted((wording(one), wording(other)), key=len)
    if shorter == longer:
        return bool(shorter)
    extra = len(longer) - len(shorter)
    # In another language, the extra word might be its "not".
    if not 0 < extra <= len(shorter) / 4 or not (_ENGLISH.search(one) and _ENGLISH.search(other)):
        return False
    missing, added = _differences(shorter, longer)
    return not missing and not any(word.startswith(_FIXED) for word in added)


def same_happening(one: str, other: str) -> bool:
    """Looser: the things named may differ, since what recurs across domains recurs to different things."""
    first, second = wording(one), wording(other)
    shared = len(set(first) & set(second))
    if shared < 3 or shared * 3 < len(set(first)) + len(set(second)) or not _ENGLISH.search(one + " " + other):
        return same_claim(one, other)
    ours, theirs = _differences(first, second)
    if ours & theirs or any(word.startswith(_FIXED) for word in ours | theirs):
        return False
    opposed = any((ours & up and theirs & down) or (ours & down and theirs & up) for up, down in _OPPOSITES)
    # The stems of "safe" and "unsafe" end differently.
    negations = tuple(prefix + word[:3] for word in ours | theirs for prefix in ("un", "in", "im", "dis", "non"))
    negated = any(word.startswith(negations) for word in ours | theirs)
    return not opposed and not negated


def fixed_words(words: Words) -> list[str]:
    """Those that any text which agrees with it must have too."""
    return sorted({word for word in words if word.startswith(_FIXED)})


def _differences(first: Words, second: Words) -> tuple[set[str], set[str]]:
    """What each has where the other does not. A word that has moved is in both."""
    edits = [
        edit for edit in SequenceMatcher(None, first, second, autojunk=False).get_opcodes() if edit[0] != "equal"
    ]
    return (
        {word for _, start, end, _, _ in edits for word in first[start:end]},
        {word for _, _, _, start, end in edits for word in second[start:end]},
    )
