"""Which part of a turn to quote, as spans of its text. No spans means all of it."""

import re
from collections.abc import Collection, Mapping
from itertools import pairwise

from afterword.retrieval.results import Span
from afterword.retrieval.text.scripts import QUESTION_MARKS
from afterword.retrieval.text.sentences import lead_in, sentence_ends, with_its_retraction
from afterword.retrieval.text.terms import STOP_WORDS

_PASSAGE = 480  # characters around the best match, from which sentences are chosen
_WORD = re.compile(r"\w+")
_PLEASANTRIES = """absolutely ah agree agreed alright always amazing anything appreciate aw awesome beautiful bet
    bye cheers congrats congratulations cool course d definitely else exactly fantastic glad going good got great
    haha happy hear hello help helps hey hi hope know let letting ll long look looks lot lovely m means must nice
    noted oh ok okay please problem re really s see since sorry sound sounds sure talk talked telling thank thanks
    time totally understood up ve way welcome well whoa wonderful wow"""
_IDLE = STOP_WORDS.union(_PLEASANTRIES.split())
_OWN = frozenset(("i", "my", "we", "our", "me"))
_TELLING = re.compile(r"[a-z] [\"“]?[A-Z][a-z]|\d|ago\b|yesterday|tomorrow|(?:[Ll]ast|[Nn]ext) [wmynA-Z]")


def is_small_talk(text: str, names: Collection[str] = ()) -> bool:
    """Such as "Wow, that's great!", "Noted." and "Thanks, Dana", if `names` has "dana"."""
    return all(word in _IDLE or word in names for word in _WORD.findall(text.lower()))


def excerpt_of(text: str, terms: Mapping[str, float], length: int, names: Mapping[str, object]) -> tuple[Span, ...]:
    """The sentences that tell most, from around the best match for the query's terms.

    `terms` are the beginnings of words, each with what it counts for. `names` are speakers'.
    """
    spans = _sentences(text)
    if not spans or (len(spans) == 1 and len(text) <= length):
        return ()
    lower = [text[start:end].lower() for start, end in spans]
    whole, matches = "".join(lower), [0.0] * len(spans)
    words = [term for term in terms if term in whole and term not in names]
    for word in words:
        holders = [place for place, sentence in enumerate(lower) if word in sentence]
        for place in holders:
            matches[place] += terms[word] * len(holders) ** -0.5
    merits = {
        place: matches[place] + worth
        for place in _around(spans, matches.index(max(matches)), max(length, _PASSAGE))
        if (worth := _worth(text[slice(*spans[place])], lower[place], names)) or matches[place]
    } or {0: 0.0}
    best, *rest = sorted(merits, key=merits.__getitem__, reverse=True)
    start, end = spans[best]
    if end - start > max(length, _PASSAGE):  # one sentence, as in a paste
        found = min((at for word in words if (at := lower[best].find(word)) >= 0), default=0)
        start = max(start, min(start + found - length // 3, end - length))
        return ((start, start + length),)
    kept, room = [best], length - (end - start)
    for place in rest:
        if (size := spans[place][1] - spans[place][0]) <= room:
            kept.append(place)
            room -= size
    if len(kept) == len(spans):
        return ()
    return _joined(sorted(one for place in kept for one in _needed_by(text, spans[place])), text)


def _needed_by(text: str, sentence: Span) -> list[Span]:
    """Itself, and the words without which it would say something else."""
    start, end = sentence
    heading = lead_in(text, start)
    return [(start, with_its_retraction(text, end)), *filter(None, [heading])]


def question_in(text: str, length: int) -> tuple[Span, ...]:
    """The last question of a turn, with the sentence before it if that fits. Failing one, its last words."""
    spans = _sentences(text)
    if not spans:
        return ()
    last = next((n for n in reversed(range(len(spans))) if text[spans[n][1] - 1] in QUESTION_MARKS), len(spans) - 1)
    start, end = spans[last]
    if last and end - spans[last - 1][0] <= length and not is_small_talk(text[slice(*spans[last - 1])]):
        start = spans[last - 1][0]
    if end - start > length:
        start = text.find(" ", end - length, end) + 1 or end - length
    return ((start, end),)


def _sentences(text: str) -> list[Span]:
    every = pairwise([0, *sentence_ends(text), len(text)])
    return [(start, end) for start, end in every if text[start:end].strip()]


def _around(spans: list[Span], place: int, length: int) -> range:
    """What follows a match says more of it than what came before."""
    first = last = place
    while last + 1 < len(spans) and spans[last + 1][1] - spans[first][0] <= length:
        last += 1
    while first and spans[last][1] - spans[first - 1][0] <= length:
        first -= 1
    return range(first, last + 1)


def _worth(sentence: str, lower: str, names: Mapping[str, object]) -> float:
    """0 for small talk. Most for one that tells of its speaker, with a name, a number or a time."""
    words = set(_WORD.findall(lower))
    if not (content := words.difference(_IDLE, names.keys() & words)):
        return 0
    worth = min(len(content), 8) / 10 + 0.5 * bool(words & _OWN) + 0.7 * bool(_TELLING.search(sentence))
    return worth / (4 if sentence.endswith("?") else 2 if "you" in words or "your" in words else 1)


def _joined(spans: list[Span], text: str) -> tuple[Span, ...]:
    runs = spans[:1]
    for start, end in spans[1:]:
        first, last = runs[-1]
        runs[-1:] = [(first, last), (start, end)] if text[last:start].strip() else [(first, max(last, end))]
    return tuple(runs)
