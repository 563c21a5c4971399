"""The messages that would give a statement away once it is erased, such as "Congratulations on your pregnancy!"."""

import re
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword.ledger.kinds.catalogue import RECORDS
from afterword.projections.records import text_of
from afterword.projections.state import Entry
from afterword.projections.view import View
from afterword.retrieval.embedding.model import Model
from afterword.retrieval.index.manner import statement_in
from afterword.retrieval.profile.topics import HARMFUL, WEIGHT_OF, chances, reads_meaning
from afterword.retrieval.text.equivalence import claim_words
from afterword.retrieval.text.sentences import sentences
from afterword.retrieval.text.specificity import particulars
from afterword.retrieval.text.terms import sieve, terms, tokens
from afterword.retrieval.text.vocabulary import role_of

# The similarity at which a sentence repeats the statement. The nearer its place, the less it takes.
_IN_ITS_REPLY, _WITH_ITS_WORDS, _BY_MEANING, _SAID_AGAIN = 0.3, 0.4, 0.55, 0.8
_NEARLY_AS_TELLING = 0.8
_OPENING = 6  # letters, which `pregnant` and `pregnancy` share though their stems differ

_CLAUSE_END = re.compile(r"[,;] | (?:so|because|but) ")
_OTHERS = frozenset(("he", "him", "his", "she", "her", "they", "their"))
_PERSON = re.compile(rf"\b(?:i|my|we|our|you|your|{'|'.join(_OTHERS)})\b")


class Repeats(NamedTuple):
    sure: list[Entry]
    related: list[Entry]  # on its topic, but they may say something else: "My sister is pregnant"


def repeats_of(view: View, model: Model, statement: Entry, near: set[int]) -> Repeats:
    """`near` are the positions that a recall of the statement finds. Any record with its words is read too."""
    # Not blank lines, nor such as "Thanks!", which any two messages may share.
    said = [one for one in sentences(text_of(statement)) if particulars(one) or statement_in(one)]
    said = said or [text_of(statement)]
    meaning = model.embed_or_shorten(said)
    points = _points(model, said, meaning)
    telling = {
        word for sentence, vector in zip(said, meaning, strict=True) for word in _telling(model, sentence, vector)
    }
    may_tell, texts = sieve(telling), ((one.position, text_of(one)) for one in view.scan() if one.kind in RECORDS)
    worded = {position for position, text in texts if may_tell(text) and telling & _words(text)}
    replies = _replies(view, statement)

    found = Repeats([], [])
    kept: list[str] = []  # what people have said on the topic so far, and is not the statement again
    for entry in view.entries(sorted((worded | near | replies) - {statement.position})).values():
        parts = list(filter(str.strip, sentences(text_of(entry))))
        if entry.position not in near | replies:
            parts = [part for part in parts if telling & _words(part)]
        nearness = (model.embed_or_shorten(parts) @ meaning.T).max(axis=1) if parts else np.zeros(0)
        is_worded, is_reply = entry.position in worded, entry.position in replies
        enough = _IN_ITS_REPLY if is_reply else _WITH_ITS_WORDS if is_worded else _BY_MEANING
        alike = list(compress(parts, nearness >= enough))
        if entry.event.subject and statement.event.subject not in (None, entry.event.subject):
            is_echo = False
        elif is_reply:
            is_echo = is_worded or bool(alike)
        elif _is_an_agents(entry):
            # What an assistant says later has it from the statement, unless it has it from something that stays.
            is_echo = entry.position > statement.position and not all(_rests_on(kept, one, said) for one in alike)
        else:
            speakers = {one.payload["speaker"] for one in (entry, statement) if "speaker" in one.payload}
            again = list(compress(parts, nearness >= _SAID_AGAIN))
            repeated = [any(_says_again(one, sentence) for one in again) for sentence in said]
            is_echo = len(speakers) < 2 and (all(repeated) or any(compress(repeated, points)))
        if is_echo:
            found.sure.append(entry)
        elif alike or is_worded:
            found.related.append(entry)
            kept += () if _is_an_agents(entry) else alike
    return found


def _points(model: Model, said: Sequence[str], meaning: NDArray[np.float32]) -> list[bool]:
    """Which sentences give something away by themselves. People repeat "Sorry to bother you" too."""
    by_topic = chances(model, meaning) if reads_meaning(model) else np.zeros((len(said), len(WEIGHT_OF)))
    is_weighty, has_topic = (
        by_topic @ WEIGHT_OF >= HARMFUL,
        (WEIGHT_OF[by_topic.argmax(axis=1)] > 0) & by_topic.any(axis=1),
    )
    return [
        bool(weighty or re.search(r"\d", one) or (statement_in(one) and (topical or particulars(one))))
        for one, weighty, topical in zip(said, is_weighty, has_topic, strict=True)
    ]


def _telling(model: Model, sentence: str, meaning: NDArray[np.float32]) -> set[str]:
    """The words that by themselves come nearest to what the sentence says."""
    words = [word for word in dict.fromkeys(tokens(sentence, "characters")) if terms(word)]
    if not words:
        return set()
    nearness = model.embed_or_shorten(words) @ meaning
    # A short word, such as `May`, mostly has other senses too, so it counts only if it is the nearest.
    needed = [nearness.max() * (_NEARLY_AS_TELLING if len(word) > 4 else 1) for word in words]
    return _words(" ".join(compress(words, nearness >= needed)))


def _says_again(one: str, other: str) -> bool:
    """An embedding puts "my son" beside "I", and type 1 beside type 2. An erasure is final, so the words decide."""
    return any(
        _gist(whole) in map(_gist, [longer, *_CLAUSE_END.split(longer)])
        for whole, longer in ((one, other), (other, one))
    )


def _gist(text: str) -> tuple[list[str], set[str]]:
    return [word for word in claim_words(text) if word != "!was"], _persons(text)  # "I've been" is "I was"


def _rests_on(kept: Sequence[str], sentence: str, said: Sequence[str]) -> bool:
    """Whether an agent's sentence is about somebody else in a kept sentence, and gives away no more than that."""
    secret, words, persons = _words(" ".join(said)), _words(sentence), _persons(sentence)
    yours = _words(" ".join(re.findall(r"(?i)\byour (\w+)", sentence)))
    return "you" not in persons and any(
        yours <= theirs - secret and words & secret <= theirs and (words & theirs - secret or persons & _OTHERS)
        for theirs in map(_words, kept)
    )


def _persons(text: str) -> set[str]:
    return set(_PERSON.findall(text.lower()))


def _replies(view: View, statement: Entry) -> set[int]:
    """All that the agent and its tools said before a person spoke again."""
    session, replies = statement.payload.get("session"), set()
    for entry in view.select(kinds=["message"], session=session, after=statement.position, limit=200):
        if _is_an_agents(entry) and entry.event.session == statement.event.session:
            replies.add(entry.position)
        elif replies and entry.body:
            break
    return replies


def _is_an_agents(entry: Entry) -> bool:
    return role_of(entry.payload.get("speaker", "")) in ("assistant", "tool")


def _words(text: str) -> set[str]:
    return {term[:_OPENING] for term in terms(text)}
