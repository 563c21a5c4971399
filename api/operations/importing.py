"""Bringing in history. The same input can be given again, and only what is new is added."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from itertools import chain, islice
from typing import Any

from afterword.ledger import limits
from afterword.ledger.errors import InvalidInput
from afterword.projections.records import Record, records_of
from afterword.projections.scope import Scope
from afterword.projections.state import Entry
from afterword.projections.write.intake import RETRACTIONS, Intake, Step, former_keys, take, with_former_keys
from afterword.projections.write.transaction import Author, Transaction

# A transaction writes out by count. Tool output can be large, so an import goes by size too.
_BYTES_HELD = 4_000_000
_BYTES_OF_AN_ENTRY = 1_000


def observe_messages(
    scope: Scope, author: Author, messages: Sequence[Any], key: str | None, mask: bool, **shared: Any
) -> list[Record]:
    """`shared` are the fields that every record gets."""
    from afterword.conversations import Conversation, listed_observations
    from afterword.masking import Masker
    from afterword.operations.windows import SALT, Window, latest_turns

    if len(messages) > limits.BATCH:
        raise InvalidInput(f"messages: a batch holds at most {limits.BATCH:,}")

    salt, session = [key, shared["subject"], shared["source"]], shared["session"]

    def read(masker: Masker) -> list[Step]:
        conversation = Conversation(masker, Counter())
        listed = listed_observations(messages, conversation, opens_with="user", salt=salt, **shared)
        return [Step(fields=one.fields, former_keys=one.former_keys) for one in listed]

    steps = read(masker := Masker(mask))
    if masker.went_further:
        steps = list(with_former_keys(steps, former_keys(steps, read(masker.narrowed()))))

    def take_all(tx: Transaction) -> list[Entry | None]:
        return [take(tx, author, step) for step in steps]

    def follow_on(tx: Transaction) -> list[Entry | None]:
        stored = Window(tx, author, latest_turns(tx.view(), session, len(turns)), turns).store_conversation()
        return [take(tx, author, step) if step.fields["speaker"] == "system" else next(stored) for step in steps]

    turns = [step for step in steps if step.fields["speaker"] != "system"]
    if turns and session is not None and salt == SALT and latest_turns(scope.view(), session, 0):
        entries, view = scope.write(follow_on)
    else:
        entries, view = scope.write_drafted(take_all, len(steps)) or scope.write(take_all)
    return records_of(view, filter(None, entries))


def take_in(scope: Scope, author: Author, steps: Iterable[Step]) -> Intake:
    if isinstance(steps, str | Mapping) or not isinstance(steps, Iterable):
        raise InvalidInput("steps: expected a list")
    if isinstance(steps, list) and len(steps) > limits.BATCH:  # as it comes over HTTP; an iterator streams
        raise InvalidInput(f"steps: a batch holds at most {limits.BATCH:,}; split the file")
    checked = map(Step.model_validate, steps)
    first = list(checked if isinstance(steps, list) else islice(checked, 100))
    if any(step.fields.get("kind") == "measurement" for step in first):
        import_module("scipy.stats")  # which is too slow to load while the write lock is held
    if isinstance(steps, list) and (taken := scope.write_drafted(lambda tx: _take(tx, author, first), len(first))):
        return taken[0]
    with scope.transaction() as tx:
        return _take(tx, author, chain(first, checked), most_held=_BYTES_HELD)


def _take(tx: Transaction, author: Author, steps: Iterable[Step], most_held: float = math.inf) -> Intake:
    counts: Counter[str] = Counter()
    held = 0
    for step in steps:
        before = tx.position
        entry = take(tx, author, step)
        if entry is None or tx.position == before:
            counts["known"] += step.fields.get("kind") not in RETRACTIONS
        elif entry.kind in RETRACTIONS:
            counts["withdrawn"] += 1
        else:
            counts["revised" if step.follows and "reason" in step.fields else "added"] += 1
        held += _BYTES_OF_AN_ENTRY + len(entry.body or b"") if entry else 0
        if held > most_held:
            tx.flush()
            tx.entries.forget_read()
            held = 0
    return Intake(**counts)
