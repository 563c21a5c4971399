"""Whether two texts are the same: as text, as claims, as things that happened, or as procedures.

An embedding puts "always" beside "never" and 30 s beside 300 s, so this is decided on the words. A missed
twin costs little and a false one misleads, so in doubt the answer is no.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import cache, lru_cache
from itertools import pairwise

from afterword.retrieval.text.sentences import passages
from afterword.retrieval.text.terms import is_identifier, terms, token_matches, tokens
from afterword.retrieval.text.vocabulary import NUMBER_WORDS, SENSE_OF, is_negative, uncontracted

Words = tuple[str, ...]

_FIXED = "!"  # marks a word that neither text may have without the other
_LONGEST = 2_000  # characters; longer texts are the same only if they are equal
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
_TURNING = SENSE_OF | _by_first(
    f"""skip skipped, refuse refuses refused, fail fails failed, rarely seldom hardly barely sparingly,
    sometimes occasionally, usually mostly often, only, except unless, if when whenever, before, after, until,
    since, while during, may might could maybe perhaps, can, some, more most, less least fewer, over above,
    under below, up, down, off, out, from, or, but, too, first, last, he him his, she her, was were,
    formerly previously, false, true, wrong, myth, {",".join(NUMBER_WORDS[:11])}, one once, two twice, half"""
)
# Stems that can stand for each other. Stored patterns are named from the claims' table, so it cannot grow.
_SAME = _by_first("run execut, check verifi confirm")
_SAME_IN_CLAIMS = _SAME | _by_first(
    "edit modifi chang alter, delet remov, larg big, quick fast, begin start, config configur, repo repositori,"
    " db databas, prod product, app applic, doc document, s sec second, min minut, h hr hour, ms millisecond"
)
_SAME_IN_STEPS = _SAME | _by_first("check inspect examin review, find identifi locat, fix repair, not never")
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


_FOREIGN_SIGN = re.compile(r"[^\w\x00-\x7f]")
_STEP_NUMBER = re.compile(r"^\s*(?:step\s*)?\d+[.):]\s+", re.IGNORECASE)
_ARTICLE = re.compile(r"\b(?:a|an|^A|^An) (?!(?:and|or|to|from|with|before|after)\b)")
_FILLERS = "the and then please carefully finally its it their your our this that is are be".split()  # noqa: SIM905
_QUALIFIERS = "except unless only all before after"
_DISTINCTIVE = 6  # words of steps that identify a procedure, whatever the task is called


def unwrapped(text: str) -> str:
    """The same however the words are wrapped or encoded. The keys of imported records rest on it."""
    return " ".join(unicodedata.normalize("NFKC", text).split())


def folded(text: str) -> str:
    """Also the same in any letter case, and with either apostrophe."""
    return unwrapped(text).casefold().replace("’", "'")


def overlap(one: Iterable[str], other: Iterable[str]) -> float:
    """The share of their distinct words that both have."""
    ours, theirs = set(one), set(other)
    return len(ours & theirs) / max(1, len(ours | theirs))


@lru_cache(maxsize=1_000)
def claim_words(text: str) -> Words:
    """The words that carry its meaning, in order, with a leading "If ...," moved to the end."""
    if len(text) > _LONGEST:
        return (_FIXED + " ".join(text.split()),)
    text = _LEADING_CLAUSE.sub(r"\2 \1", text.strip().replace("’", "'"))
    return tuple(word for piece in token_matches(text, "claim") for word in _claim_words_of(piece))


def _claim_words_of(found: re.Match[str]) -> Iterator[str]:
    piece, lower = found[0], found[0].lower()
    stems = [_SAME_IN_CLAIMS.get(stem, stem) for stem in terms(piece)]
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
    shorter, longer = sorted((claim_words(one), claim_words(other)), key=len)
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
    first, second = claim_words(one), claim_words(other)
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


def is_near_copy(one: str, other: str) -> bool:
    """Looser than `same_claim`: a clause may have moved, and the longer may add a word here and there.

    It adds no "not", and no step or condition, which a trial would credit to the shorter.
    """
    ours, theirs = _claim_set(one), _claim_set(other)
    if not (ours <= theirs or theirs <= ours):
        return False
    shorter, longer = sorted((claim_words(one), claim_words(other)), key=len)
    if len(shorter) < max(3, len(longer) / 2):
        return bool(shorter) and shorter == longer
    if any(word[1:] in SENSE_OF for word in ours ^ theirs if word.startswith(_FIXED)):
        return False
    added = ours ^ theirs
    if any(added.issuperset(pair) for pair in pairwise(longer)) or (added and _joints(one) != _joints(other)):
        return False
    return any(_is_within(shorter[n:] + shorter[:n], longer) for n in range(len(shorter)))


def _joints(text: str) -> int:
    return len(re.findall(r"(?i)\b(?:and|if|unless)\b", text))


@lru_cache(maxsize=4_000)
def _claim_set(text: str) -> frozenset[str]:
    return frozenset(claim_words(text))


def _is_within(words: Words, others: Words) -> bool:
    rest = iter(others)
    return all(word in rest for word in words)


def repeats(text: str, sayings: Iterable[str]) -> bool:
    """Whether some passage of the text has nearly all the words of one of the sayings, in any order."""
    lower = text.lower()
    for stems in map(_stems, sayings):
        enough = max(2, 0.8 * len(stems))
        # Stemming the text is slow, and is seldom needed. A stem may end otherwise than its word.
        is_likely = not text.isascii() or sum(stem[:-1] in lower for stem in stems) >= enough
        if is_likely and any(len(stems.intersection(terms(part))) >= enough for part in passages(text)):
            return True
    return False


@lru_cache(maxsize=1_000)
def _stems(text: str) -> frozenset[str]:
    return frozenset(term for term in terms(text) if not is_identifier(term)) - _IDLE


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


def same_procedure(task: str, steps: Sequence[str], other_task: str, other_steps: Sequence[str]) -> bool:
    """The same steps in the same order, give or take grammar and the words of the task that they share."""
    mine, theirs = _flattened(steps), _flattened(other_steps)
    my_task, their_task = set(procedure_words(task)), set(procedure_words(other_task))
    qualifiers = _qualifiers()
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
    return step_words(steps).difference(procedure_words(task))


def _only_adds(shorter: list[str], longer: list[str], allowed: set[str]) -> bool:
    """As "read the pipeline logs" does to "read the logs". No word may move, or take the place of another."""
    matched = 0
    for word in longer:
        if matched < len(shorter) and word == shorter[matched]:
            matched += 1
        elif word not in allowed:
            return False
    return matched == len(shorter)


def _flattened(steps: Sequence[str]) -> list[str]:
    return [word for step in steps for word in procedure_words(_STEP_NUMBER.sub("", step))]


def procedure_words(text: str) -> tuple[str, ...]:
    """Unlike search terms, these keep small words such as "before" and "to", on which a step can turn."""
    text = _ARTICLE.sub("", uncontracted(text))
    words = tokens(_FOREIGN_SIGN.sub(_unless_punctuation, text), "step")
    stems = [_stem(word) for word in words if word.lower() not in _FILLERS]
    return tuple(_SAME_IN_STEPS.get(stem, stem) for stem in stems)


@cache
def _qualifiers() -> frozenset[str]:
    """Two tasks that differ in one of these are not alike, whatever else they share."""
    negations = [word for word in SENSE_OF if is_negative(word, "without")]
    return frozenset(map(_stem, [*negations, *_QUALIFIERS.split()]))


def _unless_punctuation(sign: re.Match[str]) -> str:
    return sign[0] if unicodedata.category(sign[0])[0] in "MS" else " "


def _stem(word: str) -> str:
    if word.startswith("-"):
        return word  # -d is not -D
    stems = terms(word.lower()) if word.isascii() and word.isalpha() else []
    return stems[0] if stems else word.casefold()
