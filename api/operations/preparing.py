"""`prepare`: stores the messages that are new, and reads the latest turn with those before it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from afterword.conversations import Conversation, Fields, listed_observations
from afterword.ledger import limits
from afterword.ledger.errors import InvalidInput
from afterword.ledger.private import MASK
from afterword.masking import Masker
from afterword.operations.windows import SALT, Window, latest_turns, overlap, said_again
from afterword.projections.scope import Scope
from afterword.projections.state import Entry
from afterword.projections.view import View
from afterword.projections.write.intake import Step, is_derived
from afterword.projections.write.transaction import Author
from afterword.retrieval import recall
from afterword.retrieval.results import Prepared
from afterword.retrieval.text.sentences import sentences

if TYPE_CHECKING:
    from afterword.retrieval.index.index import Index

_LATEST, _EARLIER = 4_000, 300  # characters of a turn that go into the query
_AN_ANSWER = 40  # characters of a turn that may be no more than an answer to the assistant's question


def prepare(
    scope: Scope, author: Author, messages: Sequence[Any] | str, *, citations: bool, budget: int, **asked: Any
) -> Prepared:
    """`asked` are the session, the time and the context."""
    from afterword.retrieval import prepare as prompting
    from afterword.retrieval.index.index import index_of
    from afterword.workers.extraction.cues import keep_quoted, outright_rules

    if isinstance(messages, str):
        messages = [{"role": "user", "content": messages}]
    if len(messages) > limits.BATCH:
        raise InvalidInput(f"messages: a batch holds at most {limits.BATCH:,}")
    scope.store.background.cancel(scope.name)
    view = scope.view()
    request = recall.request_in(view, query="", budget=budget, **asked)
    newest = latest_turns(view, asked["session"], len(messages))

    def read(question: str = "") -> list[Fields]:
        conversation = Conversation(_OfNewTurns(newest), Counter(), question)
        listed = listed_observations(messages, conversation, opens_with="user", salt=SALT, **asked)
        # A system prompt is the application's, and no part of what was said.
        return [one.fields for one in listed if one.fields["speaker"] != "system"]

    given = read()
    if len(given) > len(messages):  # some had several parts
        newest = latest_turns(view, asked["session"], len(given))
    stored, run = [entry for entry in newest if entry.body], overlap(newest, given)
    if (run.start or not run.end) and (question := _question_before(stored, given)):
        run = overlap(newest, given := read(question))
    held = [entry.position for entry in stored[len(stored) - run.end + run.start :]]
    index = index_of(scope, view)

    def begin() -> prompting.Turn:
        query = _query([*(entry.payload for entry in stored if entry.position not in held), *given])
        name = next((one["meta"].get("name") for one in reversed(given) if one["speaker"] == "user"), None)
        return prompting.begin(index, view, recall.request_in(view, **request.__dict__ | {"query": query}), name)

    # It begins before the write, unless that may show that some of these turns have been erased.
    begun, entries = begin() if len(stored) == len(newest) else None, list[Entry]()
    index, searched = _searchable(scope, index, view, held)
    if run.end - run.start < len(given) or said_again(newest, given):
        steps = [Step(fields=fields) for fields in given]
        entries, written = scope.write(lambda tx: Window(tx, author, newest, steps).store_turns(view.position))
        known = [entry.position for entry in entries if entry.position <= view.position]
        on_record = {entry.payload["text"].strip() for entry in (*stored, *entries) if entry.body}
        # The receipt keeps the query, so that must not hold an erased turn which the caller still has.
        kept = [fields for fields in given if fields["text"].strip() in on_record]
        if known or len(kept) < len(given):
            held, given, begun = sorted({*held, *known}), kept, None
        new = [entry for entry in entries if entry.position > view.position]
        if found := outright_rules(written, new):
            scope.write(lambda tx: keep_quoted(tx, author, found))
            held, begun, (index, searched) = [*held, *(one.position for one in new)], None, recall.ready(scope)
    turn, held = begun or begin(), sorted({*held, *(entry.position for entry in entries)})
    prepared = prompting.prepare(scope, author, index, searched, turn, held, citations)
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
