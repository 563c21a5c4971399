"""The writes: what a caller gave is checked and masked before the write lock is taken, and then appended."""

import gc
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from pydantic import Field, ValidationError

from afterword.ledger import limits
from afterword.ledger.errors import AfterwordError, Conflict, InvalidInput
from afterword.ledger.interruptions import after_fork
from afterword.ledger.kinds import catalogue
from afterword.ledger.kinds.conditions import Condition
from afterword.ledger.kinds.fields import Content, Ref, explain
from afterword.ledger.kinds.housekeeping import Decay, Seen, Verdict
from afterword.ledger.kinds.interpretations import Attempt
from afterword.ledger.kinds.measurements import Measurement
from afterword.ledger.kinds.observations import Observation
from afterword.ledger.kinds.responses import Feedback
from afterword.ledger.private import without_private
from afterword.masking import mask_tool_output, mask_version
from afterword.projections.lineage import to_be_replaced
from afterword.projections.records import Record, record_fields, record_of, records_of
from afterword.projections.scope import Scope
from afterword.projections.state import Entry
from afterword.projections.view import View
from afterword.projections.write import checks, commands, episodes, pinning
from afterword.projections.write.commands import Amendment
from afterword.projections.write.transaction import Author, Transaction
from afterword.retrieval import receipts

_Given = TypeVar("_Given")
_Made = TypeVar("_Made")


class Learnt(Record):
    """An episode, with what it is bound to."""

    drawn: tuple[Record, ...] = Field((), description="Its lessons, as records.")
    procedure: Record | None = None


def write(
    scope: Scope,
    author: Author,
    command: Callable[..., Entry],
    /,
    *arguments: Any,
    unchanged_since: int | None = None,
    **options: Any,
) -> Record:
    """Runs `command(transaction, author, ...)` and gives the record that it returns.

    With `unchanged_since`, the first argument is a record, and must still be as it was at that position.
    """
    if unchanged_since is not None:
        command = partial(_if_unchanged, command, unchanged_since)
    entry, view = scope.write(lambda tx: command(tx, author, *arguments, **options))
    return record_of(view, entry)


def _if_unchanged(
    command: Callable[..., Entry],
    read: int,
    tx: Transaction,
    author: Author,
    record: Ref,
    /,
    *rest: Any,
    **options: Any,
) -> Entry:
    start, now = tx.position, tx.find(record)
    if not now.position <= read <= start:
        raise InvalidInput(f"unchanged_since: the {now.kind} {now.id} can be read at {now.position} to {start}")
    if now.status == "suggested" and any(one.position > read for one in to_be_replaced(tx.entries.get, now)):
        raise checks.Stale(f"what {now.id} would replace has changed since position {read}, where it was read")
    then = tx.view().at(read).entry(now.position)
    entry = command(tx, author, record, *rest, **options)
    if tx.position > start:  # a retry appends nothing, and gets its first result
        checks.unchanged(then, now, read)
    return entry


def observe_many(scope: Scope, author: Author, observations: Iterable[Mapping[str, Any]]) -> list[Record]:
    batch = _batch(observations)  # first, as a caller's generator is no bounded piece of work
    with collector_paused():
        entries, view = append_many(scope, author, batch)
        return records_of(view, entries)


def append_many(
    scope: Scope, author: Author, observations: Iterable[Mapping[str, Any]]
) -> tuple[list[Entry], View]:
    """For a caller that makes records of the entries a few at a time."""
    batch = _batch(observations)

    def draft(tx: Transaction) -> list[Entry]:
        tx.expect(fields.get("key") for fields in batch if isinstance(fields, dict))
        return _each(lambda fields: commands.record(tx, author, parse_observation(fields)), batch)

    def append(tx: Transaction) -> list[Entry]:
        tx.expect(content.key for content in contents)
        return _each(partial(commands.record, tx, author), contents)

    with collector_paused():
        if written := scope.write_drafted(draft, len(batch)):
            return written
        contents = _each(parse_observation, batch)
        return scope.write(append)


def _batch(observations: Iterable[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    if isinstance(observations, str | Mapping) or not isinstance(observations, Iterable):
        raise InvalidInput("observations: expected a list of mappings")
    batch = list(islice(observations, limits.BATCH + 1))
    if len(batch) > limits.BATCH:
        raise InvalidInput(f"observations: a batch holds at most {limits.BATCH:,}")
    return batch


def _each(work: Callable[[_Given], _Made], batch: list[_Given]) -> list[_Made]:
    made: list[_Made] = []
    try:
        made.extend(map(work, batch))
    except AfterwordError as error:
        raise type(error)(f"observations.{len(made)}: {error}") from None
    return made


def interpret(scope: Scope, author: Author, fields: Mapping[str, Any]) -> Record:
    return write(scope, author, commands.record, catalogue.parse(catalogue.INTERPRETATIONS, "lesson", fields))


def learn(scope: Scope, author: Author, fields: Mapping[str, Any]) -> Learnt:
    from afterword.operations import learning

    # Now, because a title that is cut from the task could lose a closing tag.
    told = mask_tool_output(without_private({**fields, "text": fields.get("text") or fields["task"]}))
    written, view = learning.learn(scope, author, catalogue.parse({"episode": Attempt}, "episode", told))
    return Learnt(
        **next(record_fields(view, [written.episode])),
        drawn=tuple(records_of(view, written.lessons)),
        procedure=record_of(view, written.procedure) if written.procedure else None,
    )


def revise(scope: Scope, author: Author, record: Ref, changes: dict[str, Any], **options: Any) -> Record:
    if changes.keys() <= {"reason", "key"}:
        raise InvalidInput("give the new text, or another field to change")
    commands.prepare_version(scope.view().find(record), changes, mask_version)
    return write(scope, author, episodes.revise, record, changes, mask_version, **options)


def correct(scope: Scope, author: Author, record: Ref, asked: Amendment) -> Record:
    if asked.changes:
        commands.prepare_version(scope.view().find(record), asked.changes, mask_version)
    return write(scope, author, episodes.correct, record, asked, mask_version)


def feedback(scope: Scope, author: Author, record: Ref, content: Feedback) -> Record:
    if content.receipt:
        is_a_retry = content.key and scope.view().with_key(
            content.key, author.actor
        )  # its receipt may have expired
        receipt = content.receipt.strip().lower() if is_a_retry else receipts.get(scope, content.receipt).id
        content = content.model_copy(update={"receipt": receipt})
    return write(scope, author, episodes.report, record, content)


def respond(
    scope: Scope, author: Author, record: Ref, content: Content, unchanged_since: int | None = None, **options: Any
) -> Record:
    """Appends an event about a record, and gives that record as it then stands."""

    def append(tx: Transaction, author: Author, record: Ref) -> Entry:
        commands.respond(tx, author, record, content, **options)
        return tx.find(record)

    return write(scope, author, append, record, unchanged_since=unchanged_since)


def rule(
    scope: Scope, author: Author, record: Ref, verdict: str, content: Verdict, unchanged_since: int | None
) -> Record:
    if content.conditions and verdict != "limited":
        raise InvalidInput("conditions: only a ruling to limit takes them")
    if verdict == "archive":
        if content.review_at:
            raise InvalidInput("review_at: an archived record is not reviewed again")
        return respond(
            scope, author, record, Decay(reason=content.reason, key=content.key), unchanged_since, ruling=True
        )
    if verdict == "limited" and not content.conditions:
        content = content.model_copy(update={"conditions": (Condition(text=content.reason),)})
    return respond(scope, author, record, content, unchanged_since, verdict=verdict, ruling=True)


def mark_seen(tx: Transaction, author: Author, record: Ref, reason: str | None) -> Entry:
    pinning.require_person(author, "mark a concern as seen")
    entry = tx.find(record)
    if not entry.is_current:
        instead = "; accept or dismiss it" if entry.status == "suggested" else ""
        raise Conflict(f"the {entry.kind} {entry.id} is {entry.status}{instead}")
    commands.respond(tx, author, entry, Seen(reason=reason))
    return tx.find(record)


def parse_observation(fields: Mapping[str, Any]) -> Observation:
    if type(fields) is not dict and not isinstance(fields, Mapping):
        raise InvalidInput(f"expected a mapping of fields, not {type(fields).__name__}")
    try:
        content = catalogue.parse(catalogue.OBSERVATIONS, "message", mask_tool_output(fields))
    except ValidationError as error:
        raise InvalidInput(explain(error)) from None
    if type(content) is Measurement and content.record is not None:
        _ = content.rise  # it is slow and is kept, so it is worked out before the write lock is taken
    return content


_paused = False


@contextmanager
def collector_paused() -> Iterator[None]:
    """For a bounded piece of work. Memory outside cycles is freed as usual, and the rest straight afterwards."""
    global _paused
    if not gc.isenabled():  # by the application, or by another thread that will enable it again
        yield
        return
    try:
        _paused = True
        gc.disable()
        yield
    finally:
        _resume()


def _resume() -> None:
    global _paused
    if _paused:
        _paused = False
        gc.enable()


after_fork(_resume)  # the thread that paused it is not in the child
