"""What is worth adding to a coding agent's prompt unasked.

Someone who asks can pass over a weak match. An agent that did not ask takes it for guidance, so the bar is far
higher than recall's, and most prompts get nothing.
"""

import math
import re
from collections.abc import Callable, Collection
from functools import cache
from typing import TYPE_CHECKING, Any

from afterword.ledger.kinds.catalogue import RECORDS
from afterword.projections.scope import Scope
from afterword.projections.view import AsOf, View
from afterword.projections.write.transaction import Author
from afterword.retrieval.recall import deliver, ready, request_in
from afterword.retrieval.results import Hit, Recalled
from afterword.retrieval.text.assertions import says_how_things_are
from afterword.retrieval.text.sentences import quotable_sentences
from afterword.retrieval.text.specificity import particulars
from afterword.retrieval.text.terms import is_identifier

if TYPE_CHECKING:
    from afterword.retrieval.index.index import Index

_CONSIDERED, _MOST_LEARNT = 12, 3
# A pattern is a failure that keeps coming with no known fix: a mistake without its correction.
_LEARNT = tuple(kind for kind in RECORDS if kind not in ("message", "capsule", "pattern"))
# An agent's old words and calls hold its mistakes, and nothing in them says which were corrected.
_NOT_PEOPLE = ["assistant", "tool", "system"]
_LOOKS_BACK = re.compile(
    r"\b(?:last time|yesterday|(?:last|previous|earlier) session|where (?:were|did) we|le(?:ft|ave) off)\b",
    re.IGNORECASE,
)
_OF_ONESELF = re.compile(r"\b(?:i|me|my|mine)\b", re.IGNORECASE)
_RARE = 0.75  # of the weight of a word that no record has

Weight = Callable[[str], float]


def volunteer(
    scope: Scope,
    author: Author,
    as_of: AsOf | None,
    skip: Collection[str],
    is_known: Callable[[str], bool] = lambda _text: False,
    **asked: Any,
) -> Recalled:
    from afterword.retrieval.ranking.eligibility import of_kinds, passing_test
    from afterword.retrieval.ranking.hits import hits_of
    from afterword.retrieval.ranking.pipeline import rank

    index, view = ready(scope, as_of)
    contents, request = index.snapshot.contents, request_in(view, as_of, **asked)
    unwanted = passing_test(contents, view, "speaker", _NOT_PEOPLE)
    if request.session is not None:  # the agent has its own conversation before it
        unwanted |= passing_test(contents, view, "session", request.session)
    without = (unwanted & of_kinds(contents, view, ("message",))).nonzero()[0].tolist()

    def found(kinds: tuple[str, ...]) -> list[Hit]:
        wider = request.model_copy(update={"kinds": kinds, "k": _CONSIDERED})
        hits = hits_of(view, wider, rank(index, view, wider, without=without))
        return [hit for hit in hits if not hit.valid_until or hit.valid_until > request.at]

    # Apart, because transcripts hold far more messages than lessons, and would crowd them out.
    topic, weight = particulars(request.query), _rarity(index, view)
    learnt = [hit for hit in found(_LEARNT) if not hit.pinned and _bears(hit, topic, weight)][:_MOST_LEARNT]
    said = [
        hit for hit in found(("message",)) if _informs(hit, topic, weight) and not _is_drawn_on(index, view, hit)
    ]
    if scope.store.serving:  # then each key is another person, whose "my" is not the caller's
        said = [hit for hit in said if hit.actor == author.actor or not _OF_ONESELF.search(hit.text)]
    may_continue = any(map(is_identifier, topic)) or _LOOKS_BACK.search(request.query)
    sessions = [
        hit
        for hit in (found(("capsule",)) if may_continue else ())
        if _continues(hit, request.query, topic, weight)
    ]
    # Cut before skipping, or a prompt that is repeated would work its way down to the weakest matches.
    hits = [hit for hit in (*learnt, *said[:1], *sessions[:1]) if not (hit.id in skip or is_known(hit.text))]
    # The receipt does not keep the prompt, which can hold secrets.
    wordless = request.model_copy(update={"query": ""})
    return deliver(scope, author, view, wordless, hits, model=index.model.name, volunteered=True)


def _bears(hit: Hit, topic: set[str], weight: Weight) -> bool:
    """The closer it is in meaning, the fewer of the prompt's words it needs."""
    words = particulars(f"{hit.text} {hit.details.get('trigger') or ''}")
    closeness = hit.breakdown.similarity + max(_share(words, topic, weight), _share(topic, words, weight)) / 2
    if hit.kind == "lesson" and hit.method:  # mostly the fix of one command, for which a reminder will come
        return len(words & topic) > 1 and closeness >= 0.75
    return closeness >= 0.55


def _continues(capsule: Hit, prompt: str, topic: set[str], weight: Weight) -> bool:
    """Sessions are much alike, so it takes a ticket or a file that few have named, or a look back."""
    shared = filter(is_identifier, particulars(capsule.text) & topic)
    is_named = any(weight(term) >= _RARE * weight("") for term in shared)
    return (is_named or bool(_LOOKS_BACK.search(prompt))) and capsule.breakdown.similarity >= 0.5


def _informs(hit: Hit, topic: set[str], weight: Weight) -> bool:
    """A statement that stands alone, is on what the prompt is mostly about, and adds to it."""
    if hit.meta.keys() & {"tool", "pasted"} or not says_how_things_are(hit.text):
        return False
    words = particulars(" ".join(quotable_sentences(hit.text)))
    # All the words of a short prompt may turn up in a statement that is about something else.
    of_prompt, of_statement = _share(words, topic, weight), _share(topic, words, weight)
    shared = min(of_prompt, math.sqrt(of_prompt * of_statement))
    is_close = hit.breakdown.similarity >= 0.5 and hit.breakdown.similarity + shared / 2 >= 0.8
    return is_close and len(words & topic) > 1 and bool(words - topic)


def _is_drawn_on(index: "Index", view: View, hit: Hit) -> bool:
    """Then the rule or lesson speaks for it. That may have been reversed, or still await a person."""
    drawn = view.linked([hit.position], "evidence", ("lesson", "preference", "procedure", "decision"))
    said_again = (one for one in index.snapshot.contents.drawn.get(hit.position, ()) if one < hit.position)
    return bool(drawn.get(hit.position)) or any(said_again)


def _share(words: set[str], whole: set[str], weight: Weight) -> float:
    return sum(map(weight, words & whole)) / (sum(map(weight, whole)) or 1)


def _rarity(index: "Index", view: View) -> Weight:
    """A project's everyday words say little about which of its records is meant."""
    contents = index.snapshot.contents
    records = int(contents.records_up_to.values[view.position])
    holders = cache(lambda term: len(contents.keywords.postings(term, view.position).positions))
    return lambda term: math.log((records + 20) / max(holders(term), 1))
