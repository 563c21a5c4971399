"""The messages that would give a statement away once it is erased, such as "Congratulations on your pregnancy!"."""

from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword.ledger.kinds.catalogue import RECORDS
from afterword.projections.records import text_of
from afterword.projections.state import Entry
from afterword.projections.view import View
from afterword.retrieval.embedding.model import Model
from afterword.retrieval.text.sentences import sentences
from afterword.retrieval.text.terms import sieve, terms, tokens
from afterword.retrieval.text.vocabulary import role_of

# The similarity at which a sentence repeats the statement. The nearer its place, the less it takes.
_IN_ITS_REPLY, _WITH_ITS_WORDS, _BY_MEANING, _SAID_AGAIN = 0.3, 0.4, 0.55, 0.8
_NEARLY_AS_TELLING = 0.8
_OPENING = 6  # letters, which `pregnant` and `pregnancy` share though their stems differ


class Repeats(NamedTuple):
    sure: list[Entry]
    related: list[Entry]  # on its topic, but they may say something else: "My sister is pregnant"


def repeats_of(view: View, model: Model, statement: Entry, near: set[int]) -> Repeats:
    """`near` are the positions that a recall of the statement finds. Any record with its words is read too."""
    said = sentences(text_of(statement)) or [text_of(statement)]
    meaning = model.embed_or_shorten(said)
    telling = {
        word for sentence, vector in zip(said, meaning, strict=True) for word in _telling(model, sentence, vector)
    }
    may_tell, texts = sieve(telling), ((one.position, text_of(one)) for one in view.scan() if one.kind in RECORDS)
    worded = {position for position, text in texts if may_tell(text) and telling & _words(text)}
    replies = _replies(view, statement)

    found = Repeats([], [])
    for entry in view.entries(sorted((worded | near | replies) - {statement.position})).values():
        parts = sentences(text_of(entry))
        if entry.position not in near | replies:
            parts = [part for part in parts if telling & _words(part)]
        similarity = float((model.embed_or_shorten(parts) @ meaning.T).max()) if parts else 0.0
        if entry.position in replies:
            repeats = entry.position in worded or similarity >= _IN_ITS_REPLY
        else:
            repeats = similarity >= (_WITH_ITS_WORDS if entry.position in worded else _BY_MEANING)
        if repeats and _is_echo(entry, statement, similarity):
            found.sure.append(entry)
        elif repeats or entry.position in worded:
            found.related.append(entry)
    return found


def _telling(model: Model, sentence: str, meaning: NDArray[np.float32]) -> set[str]:
    """The words that by themselves come nearest to what the sentence says."""
    words = [word for word in dict.fromkeys(tokens(sentence, "characters")) if terms(word)]
    if not words:
        return set()
    nearness = model.embed_or_shorten(words) @ meaning
    # A short word, such as `May`, mostly has other senses too, so it counts only if it is the nearest.
    needed = [nearness.max() * (_NEARLY_AS_TELLING if len(word) > 4 else 1) for word in words]
    return _words(" ".join(compress(words, nearness >= needed)))


def _is_echo(entry: Entry, statement: Entry, similarity: float) -> bool:
    """What an assistant says later has it from the statement. What a person says must be the same thing again."""
    if entry.event.subject and statement.event.subject not in (None, entry.event.subject):
        return False
    if _is_an_agents(entry):
        return entry.position > statement.position
    speakers = {one.payload["speaker"] for one in (entry, statement) if "speaker" in one.payload}
    return len(speakers) < 2 and similarity >= _SAID_AGAIN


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
