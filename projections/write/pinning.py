"""Who may make a rule, and what becomes of a suggestion.

A person's word makes a rule. What a model or an agent's key asks for is only suggested, unless it quotes them.
"""

import re
from typing import Any

from afterword.ledger.attachments import without_attachments
from afterword.ledger.envelope import Envelope
from afterword.ledger.errors import Conflict, Forbidden, InvalidInput
from afterword.ledger.kinds.fields import Ref
from afterword.ledger.kinds.interpretations import Interpretation
from afterword.ledger.kinds.pinning import Restatement
from afterword.ledger.speakers import is_person
from afterword.projections.lineage import REGISTER
from afterword.projections.records import text_of, wording
from afterword.projections.state import Entry
from afterword.projections.write.transaction import Author, Transaction

_BESIDE_THE_POINT = frozenset(("text", "quote", "session", "source", "context", "key", "reason"))
_APOSTROPHES = str.maketrans("‘’“”", "''\"\"")
_LONGEST_LINE = 300  # characters
# What marks a quotation, a paste, a question, or a command that the person ran.
_NOT_PLAIN = re.compile(r"""[\n\r"„«»「『<?\uff1f\uff1a]|:\s|```|(?<!\w)'|^[>!/\[]""")


def is_persons_turn(entry: Entry) -> bool:
    return entry.is_current and was_typed(entry)


def was_typed(entry: Entry) -> bool:
    """A model can record a message in anybody's name, so one that it recorded is not taken for a person's."""
    said = entry.payload
    is_tools = any(map(said.get("meta", {}).get, ("tool", "pasted")))
    is_typed = is_person(said.get("speaker", "")) and not (is_tools or entry.event.self_reported)
    return entry.kind == "message" and bool(entry.body) and is_typed


def is_quoted(quote: str, turn: Entry) -> bool:
    """Whether these words are in a person's turn, whatever the spacing and the letter case."""
    words = _plain(quote).rstrip(".!").split()
    if not words or not is_persons_turn(turn):
        return False
    start, end = (r"(?<!\w)", r"(?!\w)") if quote.isascii() else ("", "")  # some scripts put no space between words
    return bool(
        re.search(start + r"\s+".join(map(re.escape, words)) + end, _plain(without_attachments(turn.payload)))
    )


def _is_all_they_said(text: str, turn: Entry) -> bool:
    """Whether a person's turn is one plain line that says just this, give or take a "No." or a "Thanks."

    The rest of a turn may show that a sentence is somebody else's, or meant only for now, in any words and any
    language. So a caller who chooses the words is not allowed to cut them out of it.
    """
    said = _plain(text_of(turn))
    if len(said) > _LONGEST_LINE or _NOT_PLAIN.search(said) or not is_quoted(text, turn):
        return False
    words = r"\s+".join(map(re.escape, _plain(text).rstrip(".!。").split()))
    return bool(re.fullmatch(rf"(?:[a-z]+[.!] +)?{words}(?:[.!] +[a-z]+)?[.!。]*", said))


def standing(tx: Transaction, author: Author, content: Interpretation, links: dict[str, Any]) -> dict[str, Any]:
    """The envelope's fields that make an interpretation a rule, a suggestion or neither."""
    replaced = [tx.entries.get(position) for position in links["supersedes"]]
    rules = [one for one in replaced if one.is_rule]
    waiting = [one for one in replaced if one.state.suggested]
    meant_as_rule = any(one.state.pinned or (one.state.suggested and one.event.pinned) for one in replaced)
    pinned = meant_as_rule if content.pinned is None else content.pinned
    if pinned and links.get("session_only"):
        raise InvalidInput("pinned: a rule reaches every session, so it cannot have the reach `session`")

    first = tx.with_key(content.key, author.actor) if pinned or replaced else None
    if first and _asked_the_same(first.event, pinned, links["supersedes"]):  # a retry, though much may have changed
        return {name: getattr(first.event, name) for name in ("pinned", "suggested", "supersedes", "replaces")}

    is_worker = bool(links.get("method"))
    is_persons = not (author.is_agent or is_worker)
    # Afterword's own reading of a turn may word a rule to stand alone. A caller could give any words a true quote.
    is_model = not (is_worker and (author.trusted_with_outcomes or links["method"].startswith("quoted-")))
    suggested = content.suggested or (bool(waiting) and not links.get("ruling"))
    if not is_persons and (pinned or rules) and not content.suggested:
        if pinned and _is_vouched_for(tx, content, links["evidence"], replaced, is_model=is_model):
            return {"pinned": True, "quoted": True}
        # An agent that only means to revise is refused, and told what it can do instead.
        suggested = suggested or is_worker or content.pinned is True or not rules
    if not suggested:
        return {"pinned": pinned}
    # What is in force stays so until the suggestion is accepted.
    in_force = [one.position for one in replaced if not one.state.suggested]
    return {
        "pinned": pinned,
        "suggested": True,
        "wording_only": False,
        "supersedes": tuple(one.position for one in waiting),
        "replaces": tuple(dict.fromkeys([*in_force, *(n for one in waiting for n in one.event.replaces)])),
    }


def already_suggested(tx: Transaction, content: Interpretation, links: dict[str, Any]) -> Entry | None:
    """A person is not asked twice, and what they dismissed does not come back unless they say it again later."""
    if not (links.get("suggested") or links.get("quoted")) or (links.get("suggested") and links["supersedes"]):
        return None
    words, subject = wording(content.text), tx.token("subject", content.subject)
    for earlier in tx.entries.linked(REGISTER, "suggested"):
        if wording(text_of(earlier)) != words or earlier.event.subject != subject or not earlier.state.suggested:
            continue
        if links.get("quoted"):
            if earlier.state.withdrawn and earlier.state.withdrawn > max(links["evidence"]):
                return earlier
        elif not earlier.state.successors and earlier.event.replaces == links["replaces"]:
            return earlier
    return None


def restate(tx: Transaction, author: Author, rule: Ref, turn: Ref, quote: str, **stamp: Any) -> Entry:
    """Counts a person's turn as saying a rule or a suggestion again. A turn counts once. Gives that record."""
    said, record = tx.find(turn), tx.find(rule)
    if not is_quoted(quote, said):
        raise InvalidInput(f"quote: no person typed these words in {said.id}")
    earlier = (one for one in tx.entries.linked(record.position, "about") if one.kind == "restatement")
    if said.position not in {*record.event.evidence, *(one.event.inputs[0] for one in earlier)}:
        content = Restatement(session=said.payload.get("session"))
        tx.append(author, content, about=(record.position,), inputs=(said.position,), **stamp)
    return tx.find(rule)


def require_person(author: Author, action: str) -> None:
    if author.is_agent:
        raise Forbidden(f"only a person can {action}; an agent can `challenge` the record, and a person will look")


def waiting_suggestion(tx: Transaction, record: Ref) -> Entry:
    entry = tx.find(record)
    if entry.status != "suggested":
        standing = "a rule in force" if entry.is_rule else entry.status
        raise Conflict(f"the {entry.kind} {entry.id} is not a waiting suggestion: it is {standing}")
    return entry


def _is_vouched_for(
    tx: Transaction, content: Interpretation, evidence: tuple[int, ...], replaced: list[Entry], *, is_model: bool
) -> bool:
    """Whether a person's own words stand behind a rule that somebody else writes down."""
    quote = content.text if is_model else content.quote
    is_theirs = _is_all_they_said if is_model else is_quoted
    turns = [one for one in map(tx.entries.get, evidence) if is_theirs(quote or "", one)]
    if not turns:
        return False
    turn = turns[-1]
    drawn = tx.entries.linked(turn.position, "evidence")
    ended = [one for one in drawn if one.event.pinned and not one.is_rule and one.status != "suggested"]
    if any(is_model or _plain(one.payload.get("quote", "")) == _plain(quote or "") for one in ended):
        return False  # those words have had their day
    if is_model:
        # Any other field that a rule's line shows would put the model's words into the person's mouth.
        return not (replaced or content.model_dump(exclude_defaults=True).keys() - _BESIDE_THE_POINT)
    return all(
        one.is_current and not one.state.binding and one.event.at <= turn.event.at
        for one in replaced
        if one.status != "suggested"
    )


def _asked_the_same(first: Envelope, pinned: bool, supersedes: tuple[int, ...]) -> bool:
    same_links = {*first.supersedes} <= {*supersedes} <= {*first.supersedes, *first.replaces}
    return (first.pinned or first.suggested) and first.pinned == pinned and same_links


def _plain(text: str) -> str:
    return text.translate(_APOSTROPHES).casefold().strip()


def keep_bindings(tx: Transaction, links: dict[str, Any]) -> None:
    """A rule has one binding, so a merger of two that have theirs would drop one unseen."""
    bound = [
        one.id for one in map(tx.entries.get, links.get("supersedes", ())) if one.is_rule and one.state.binding
    ]
    if len(bound) > 1 and not links.get("suggested"):
        raise Conflict(
            f"{' and '.join(bound)} each have a binding; unbind them, and bind the rule that merges them"
        )
