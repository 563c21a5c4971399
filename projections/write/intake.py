"""Appending what an importer has read. Each step has a key, and a step whose key is known is passed over."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import Any

from pydantic import ConfigDict, Field, ValidationError

from afterword.ledger.errors import AfterwordError, InvalidInput
from afterword.ledger.kinds import catalogue
from afterword.ledger.kinds.fields import Model, Name, explain
from afterword.ledger.kinds.pinning import Pin
from afterword.ledger.kinds.responses import Correction, Withdrawal
from afterword.projections import lineage
from afterword.projections.state import Entry
from afterword.projections.write import commands
from afterword.projections.write.transaction import Author, Transaction

RETRACTIONS = ("withdrawal", "correction")

_DERIVED = "import/"
_QUOTED = ("lesson", "fact", "preference", "decision")


class Step(Model):
    """A record to add, a withdrawal, a pin, or the correction of a message that was rewound."""

    model_config = ConfigDict(ser_json_inf_nan="constants")  # or NaN would become null, and not be refused

    fields: dict[str, Any] = Field(description="Those of `observe` or `interpret`, a withdrawal or a correction.")
    follows: tuple[Name, ...] = Field((), description="The keys of what it supersedes, or withdraws.")
    former_keys: tuple[Name, ...] = Field((), description="Keys that it may be known by. They are not stored.")
    in_favour_of: Name | None = Field(None, description="A correction is not made if this has been withdrawn.")
    where: str = Field("", description="Its place in the file, for error messages.")


class Intake(Model):
    """What came of a run of steps."""

    added: int = 0
    revised: int = Field(0, description="New versions of entries that were edited.")
    withdrawn: int = 0
    known: int = Field(0, description="There already, or there once and erased.")


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


def key_of(*parts: object) -> str:
    return _DERIVED + "/".join(map(str, parts))


def is_derived(key: object) -> bool:
    return isinstance(key, str) and key.startswith(_DERIVED)


class Occurrences:
    """Names things that have no id by their content, so that two alike in one file stay two."""

    def __init__(self) -> None:
        self._seen: Counter[int] = Counter()

    def name(self, *content: object) -> str:
        name = digest(*content)
        short = int(name[:15], 16)
        self._seen[short] += 1
        return name if self._seen[short] == 1 else f"{name}-{self._seen[short]}"


def former_keys(steps: Iterable[Step], before: Iterable[Step]) -> dict[int, tuple[str, ...]]:
    """Compares two readings of the same entries, and gives the earlier keys of each that differs, by index."""
    keys = {}
    for index, (step, earlier) in enumerate(zip_longest(steps, before)):
        if step is None or earlier is None:
            return {}  # a very long text was split another way, and to pair the rest wrongly would lose some
        if step.fields != earlier.fields and isinstance(earlier.fields.get("key"), str):
            keys[index] = (earlier.fields["key"], *earlier.former_keys)
    return keys


def with_former_keys(steps: Iterable[Step], keys: dict[int, tuple[str, ...]]) -> Iterator[Step]:
    for index, step in enumerate(steps):
        if index in keys and step.fields.get("kind") == "correction":
            yield step.model_copy(update={"follows": (*step.follows, keys[index][0].rpartition("/")[0])})
        elif index in keys:
            yield step.model_copy(update={"former_keys": (*step.former_keys, *keys[index])})
        else:
            yield step


def take(tx: Transaction, author: Author, step: Step) -> Entry | None:
    """The step's event, new or not. None if all that it would withdraw is already out of use."""
    try:
        return _take(tx, author, step)
    except (AfterwordError, ValidationError) as error:
        kind, problem = (
            (InvalidInput, explain(error)) if isinstance(error, ValidationError) else (type(error), error)
        )
        raise kind(f"{step.where}: {problem}" if step.where else str(problem)) from None


def _take(tx: Transaction, author: Author, step: Step) -> Entry | None:
    fields, kind = step.fields, step.fields.get("kind")
    # A derived key stands for the origin, so the first reading stays although the file has moved.
    # A caller's own key must come with the same content, which `append` checks.
    for key in [*filter(is_derived, [fields.get("key")]), *step.former_keys]:
        if known := tx.imported(author, str(key), kind):
            return known
    earlier = [entry for entry in map(tx.with_key, step.follows) if entry and not entry.state.erased]
    is_binding = any(one.state.binding for one in earlier)  # then no file can lift or change it
    if kind == "pin":
        return _pin(tx, author, earlier[0], Pin.model_validate(fields)) if earlier else None
    if kind in RETRACTIONS:
        if not earlier or not earlier[0].is_current or is_binding:
            return None
        if kind == "withdrawal":
            return commands.respond(tx, author, earlier[0], Withdrawal.model_validate(fields), shared_key=True)
        if earlier[0].kind != "message" or not is_derived(earlier[0].payload.get("key")):
            raise InvalidInput("an import can correct only a message that was imported")
        if (kept := tx.with_key(step.in_favour_of)) and kept.status == "withdrawn":
            return None  # this is an older export, and a later one went the other way
        return _take_back(tx, author, earlier[0], Correction.model_validate(fields))
    if earlier:
        fields = {**fields, "supersedes": earlier}
    if is_binding or (author.is_agent and any(one.is_rule for one in earlier)):
        if earlier[0].is_current and earlier[0].payload["text"] == fields.get("text"):
            return earlier[0]  # it has only moved in its file, which is nothing to ask a person about
        fields = {**fields, "suggested": True}
    elif author.is_agent and fields.get("pinned"):  # as a suggestion it would be out of use, and it is no guess
        fields = {**fields, "pinned": False}
    return commands.record(tx, author, catalogue.parse(catalogue.RECORDS, "message", fields), shared_key=True)


def _pin(tx: Transaction, author: Author, record: Entry, pin: Pin) -> Entry | None:
    """Unless a person has already had their say on it."""
    versions = lineage.earlier(tx.entries.get, record)
    responses = (one for version in versions for one in tx.entries.linked(version.position, "about"))
    is_settled = record.state.ruled or any(one.kind == "unpin" for one in responses)
    if author.is_agent or is_settled or record.state.pinned or not record.is_current:
        return None
    return commands.respond(tx, author, record, pin)


def _take_back(tx: Transaction, author: Author, message: Entry, correction: Correction) -> Entry | None:
    """What the night drew from a message also cites the turn before, which would leave it merely disputed."""
    rules = [one for one in tx.entries.linked(message.position, "evidence") if one.is_rule]
    if any(author.is_agent or one.state.binding for one in rules):
        return None  # only a person can end such a rule
    entry = commands.respond(tx, author, message, correction, shared_key=True)
    for drawn in tx.entries.linked(message.position, "evidence"):
        is_open = drawn.is_current or drawn.status == "suggested"
        is_tried = drawn.state.ruled or drawn.state.verdict or drawn.state.last_outcome
        if drawn.kind in _QUOTED and drawn.event.method and is_open and not is_tried:
            # Under the night's method, so that the night may draw it again if it is said again.
            withdrawal = Withdrawal(reason="What it was drawn from was rewound or edited away.")
            commands.respond(tx, author, drawn, withdrawal, method=drawn.event.method)
    for rule in rules:
        if rule.event.quoted and not tx.entries.get(rule.position).is_current:
            _reinstate(tx, author, rule)
    return entry


def _reinstate(tx: Transaction, author: Author, reversal: Entry) -> None:
    """The rules that it replaced hold again, since the words that replaced them were taken back."""
    for rule in map(tx.entries.get, reversal.event.supersedes):
        if rule.state.pinned and rule.body and not rule.state.withdrawn:
            again = {"supersedes": [reversal], "pinned": True, "reason": "What replaced it was rewound."}
            content = catalogue.parse(catalogue.INTERPRETATIONS, rule.kind, commands.carried_over(tx, rule) | again)
            commands.record(tx, author, content, cites_anew=False)
