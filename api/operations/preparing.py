"""`prepare`: stores the messages that are new, and reads the latest turn with those before it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from afterword.conversations import Conversation, Fields, key_after, listed_observations
from afterword.ledger import limits
from afterword.ledger.errors import InvalidInput
from afterword.ledger.private import MASK
from afterword.masking import Masker
from afterword.projections.lineage import confined_to
from afterword.projections.scope import Scope
from afterword.projections.state import Entry
from afterword.projections.view import View
from afterword.projections.write.intake import Step, is_derived, take
from afterword.projections.write.transaction import Author, Transaction
from afterword.retrieval import recall
from afterword.retrieval.results import Prepared
from afterword.retrieval.text.sentences import sentences

if TYPE_CHECKING:
    from afterword.retrieval.index.index import Index

_SALT = [None, None, None]  # that of `observe_messages`, so that each knows what the other has stored
_READ_BACK = 4  # stored turns, beyond as many as were given
_LATEST, _EARLIER = 4_000, 300  # characters of a turn that go into the query
_AN_ANSWER = 40  # characters of a turn that may be no more than an answer to the assistant's question
_SURELY_OLD = 3  # messages in a row that are all known
_IN_PLACE_OF_A_REPLY = "(a reply to a turn that was erased)"


def prepare(
    scope: Scope, author: Author, messages: Sequence[Any] | str, *, citations: bool, budget: int, **asked: Any
) -> Prepared:
    """`asked` are the session, the time and the context."""
    from afterword.retrieval import prepare as prompting
    from afterword.retrieval.index.index import index_of

    if isinstance(messages, str):
        messages = [{"role": "user", "content": messages}]
    if len(messages) > limits.BATCH:
        raise InvalidInput(f"messages: a batch holds at most {limits.BATCH:,}")
    scope.store.background.cancel(scope.name)
    view = scope.view()
    request = recall.request_in(view, query="", budget=budget, **asked)
    latest = partial(view.select, kinds=["message"], session=asked["session"], newest_first=True)
    newest = latest(limit=len(messages) + _READ_BACK)

    def read(question: str = "") -> list[Fields]:
        conversation = Conversation(_OfNewTurns(newest), Counter(), question)
        listed = listed_observations(messages, conversation, opens_with="user", salt=_SALT, **asked)
        # A system prompt is the application's, and no part of what was said.
        return [one.fields for one in listed if one.fields["speaker"] != "system"]

    given = read()
    if len(given) > len(messages):  # some had several parts
        newest = latest(limit=len(given) + _READ_BACK)
    stored = list(filter(_is_a_turn, reversed(newest)))
    overlap = _overlap(said := [entry.payload for entry in stored], given)
    if not overlap and (question := _question_before(stored, given)):
        overlap = _overlap(said, given := read(question))
    held = [entry.position for entry in stored[len(stored) - overlap :]]
    index = index_of(scope, view)

    def begin() -> prompting.Turn:
        query = _query([*(entry.payload for entry in stored if entry.position not in held), *given])
        return prompting.begin(index, view, recall.request_in(view, **request.__dict__ | {"query": query}))

    # It begins before the write, unless that may show that some of these turns have been erased.
    begun, entries = begin() if all(entry.body for entry in newest) else None, list[Entry]()
    index, searched = _searchable(scope, index, view, held)
    if overlap < len(given):
        entries, _ = scope.write(lambda tx: _store(tx, author, view, stored, given, overlap))
        known = [entry.position for entry in entries if entry.position <= view.position]
        on_record = {entry.payload["text"].strip() for entry in (*stored, *entries) if entry.body}
        # The receipt keeps the query, so that must not hold an erased turn which the caller still has.
        kept = [fields for fields in given if fields["text"].strip() in on_record]
        if known or len(kept) < len(given):
            held, given, begun = held + known, kept, None
    theirs = [position for position in held if position <= searched.position]
    prepared = prompting.prepare(scope, author, index, searched, begun or begin(), theirs, citations)
    held = [*held, *(entry.position for entry in entries)]
    scope.store.background.later(scope.name, partial(prompting.keep_up, index, request, held))
    return prepared


class _OfNewTurns(Masker):
    """Passes over a turn that is stored in the same words, and so has nothing left to mask."""

    def __init__(self, stored: list[Entry]) -> None:
        super().__init__()
        self._masked = {entry.payload["text"] for entry in stored if is_derived(entry.payload.get("key"))}

    def __call__(self, value: Any, name: object = "") -> Any:
        is_masked = not name and isinstance(value, str) and value in self._masked
        return value if is_masked else super().__call__(value, name)


def _is_a_turn(entry: Entry) -> bool:
    return bool(entry.body) and entry.payload.get("speaker") != "system" and not confined_to(entry.event)


def _searchable(scope: Scope, index: "Index", view: View, held: list[int]) -> tuple["Index", View]:
    """The caller's own turns are not shown, so nobody waits for them to be embedded if they are all that is new."""
    contents, vectors = index.snapshot
    embedded = min(contents.position, vectors.position)
    is_enough = (
        0 < embedded <= contents.position < view.position <= embedded + len(held)
        and held[embedded - view.position] == embedded + 1
        and view.entry(contents.position).hash == contents.head  # or it is of a ledger that has been replaced
    )
    if is_enough:
        return index, view.at(embedded)
    return recall.ready(scope)[0], view


def _question_before(stored: list[Entry], given: Sequence[Fields]) -> str:
    """What the first turn answered, if it was masked for that. The caller's window may have slid past it."""
    texts, second = [entry.payload["text"] for entry in stored], [one["text"] for one in given[1:2]]
    places = (n for n in range(len(texts) - 1, 0, -1) if texts[n] == MASK and texts[n + 1 : n + 2] in (second, []))
    return next((texts[n - 1] for n in places if second), "")


def _overlap(stored: Sequence[Mapping[str, Any]], given: Sequence[Fields]) -> int:
    """How many of the first that are given are the last that were stored."""
    old, new = ([(one.get("speaker"), one["text"].strip()) for one in some] for some in (stored, given))
    counts = range(min(len(old), len(new)), 0, -1)
    return next((count for count in counts if new[count - 1] == old[-1] and new[:count] == old[-count:]), 0)


def _store(
    tx: Transaction, author: Author, view: View, stored: list[Entry], given: list[Fields], overlap: int
) -> list[Entry]:
    """A turn is known by its words and those before it, which also holds for one that has been erased."""

    def known(key: str) -> Entry | None:
        return tx.imported(author, key, None)

    latest = tx.view().select(kinds=["message"], session=given[0]["session"], limit=1, newest_first=True)
    is_gone = any(one.state.erased or one.payload["text"] == _IN_PLACE_OF_A_REPLY for one in latest)
    erased = latest[0].position if is_gone else 0
    new = given[overlap:]
    goes_on = overlap > 0 or len(given) == 1
    if not overlap:
        first, *rest = given
        earlier = known(first["key"])
        is_the_erased = erased and rest and first["speaker"] == "user" != rest[0]["speaker"]  # it has its reply
        # A window that has slid, and then had a turn edited or erased, begins with one that is stored already.
        if rest and (earlier or is_the_erased or known(rest[0]["key"]) or _is_asked_again(stored, first)):
            seen = [one for one in stored if one.payload["text"].strip() == first["text"].strip()]
            return [*seen[-1:], *_take_all(tx, author, rest, erased)]
        if earlier and earlier.state.erased:
            return []
        if stored:
            new = [first | {"key": key_after(first["session"], _SALT, stored[-1].payload, first)}, *rest]
            goes_on = True
    taken = [known(fields["key"]) for fields in new]
    goes_on &= len(new) < _SURELY_OLD or not all(taken[:_SURELY_OLD])
    keyed = []
    for fields, entry in zip(new, taken, strict=True):
        # "Continue?" and "Yes" can come twice, and the second time is new.
        is_repeat = goes_on and stored and entry and entry.position <= view.position and not entry.state.erased
        keyed.append(fields | {"key": f"{fields['key']}@{stored[-1].position}"} if is_repeat else fields)
    return _take_all(tx, author, keyed, erased)


def _take_all(tx: Transaction, author: Author, turns: list[Fields], erased: int) -> list[Entry]:
    """A reply arrives one call after its turn. If that was erased in between, the reply would give it away.

    Its place is kept, since the next window is recognised by it. `erased` is where that exchange ends, or 0.
    """
    entries = []
    for fields in turns:
        is_reply = fields["speaker"] != "user"
        blank = {"text": _IN_PLACE_OF_A_REPLY, "meta": {}} if erased and is_reply else {}
        if entry := take(tx, author, Step(fields=fields | blank)):
            erased = erased if is_reply or entry.position <= erased else 0
            entries.append(entry)
    return entries


def _is_asked_again(stored: list[Entry], first: Fields) -> bool:
    """The reply to it was regenerated."""
    asked = [one.payload for one in stored if one.payload.get("speaker") == "user"][-1:]
    return first["speaker"] == "user" and any(one["text"].strip() == first["text"].strip() for one in asked)


def _query(turns: Sequence[Mapping[str, Any]]) -> str:
    """The user's latest turn, last, and before it their previous one and any question that it answers."""
    spoken = [
        one for one in turns if one.get("speaker") in ("user", "assistant") and "tool" not in one.get("meta", {})
    ]
    theirs = [place for place, one in enumerate(spoken) if one["speaker"] == "user"]
    if not theirs:
        return ""
    latest = theirs[-1]
    earlier = [spoken[place]["text"][:_EARLIER] for place in theirs[-2:-1]]
    text, before = spoken[latest]["text"], spoken[latest - 1]
    asked = (
        sentences(before["text"].rstrip()[-_EARLIER // 2 :]) if latest and before["speaker"] == "assistant" else []
    )
    if len(text) <= _AN_ANSWER and not text.rstrip().endswith("?"):
        earlier += [one for one in asked[-2:] if one.endswith("?")]
    text = text if len(text) <= _LATEST else f"{text[: _LATEST // 2]} {text[-_LATEST // 2 :]}"
    return "\n\n".join(" ".join(one.split()) for one in (*earlier, text))
