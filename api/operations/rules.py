"""Rules and suggestions: listing those in force, and what a person decides about them."""

from typing import Any, Literal

from pydantic import Field

from afterword.ledger.errors import Conflict, InvalidInput
from afterword.ledger.kinds import catalogue
from afterword.ledger.kinds.fields import Model, Ref
from afterword.ledger.kinds.pinning import Acceptance, Binding, Breach, Pin, Unpin
from afterword.ledger.kinds.responses import Withdrawal
from afterword.projections import lineage
from afterword.projections.records import Record, record_fields, text_of
from afterword.projections.scope import Scope
from afterword.projections.state import Entry
from afterword.projections.view import AsOf
from afterword.projections.write import commands, pinning
from afterword.projections.write.transaction import Author, Transaction

Enforcement = Literal["ask", "deny"]


class BindingTerms(Model):
    """What a binding rule stops, and how."""

    decision: Enforcement
    commands: tuple[str, ...] = ()
    files: tuple[str, ...] = ()


class Rule(Record):
    """A record that is pinned."""

    line: str = Field(description="As a model is shown it.")
    said_by: str = Field(description="Who spoke the turn that it rests on, or else who wrote it.")
    file: str | None = Field(None, description="The file that it was imported from.")
    restated: int = Field(0, description="How often it was said again.")
    broken: int = Field(0, description="How often a call went against it after it was shown.")
    binding: BindingTerms | None = None


def in_force(scope: Scope, as_of: AsOf | None) -> list[Rule]:
    from afterword.retrieval.recall import now_in
    from afterword.retrieval.reminders.lessons import Lessons

    view = scope.view(as_of)
    rules = Lessons(scope.store.ledger.run_sql, scope.name, view.position, now=now_in(view, as_of)).rules()
    entries = list(view.entries(rule.position for rule in rules).values())
    turns = view.entries(position for one in entries for position in one.event.evidence)
    found = []
    for rule, entry, fields in zip(rules, entries, record_fields(view, entries), strict=True):
        said = filter(pinning.was_typed, (turns[position] for position in entry.event.evidence[::-1]))
        speakers = (turn.payload.get("speaker") or "user" for turn in said)
        fields |= {"line": rule.line, "file": rule.file, "binding": rule.binding and rule.binding._asdict()}
        fields |= {"restated": entry.state.restated, "broken": entry.state.broken}
        found.append(Rule(**fields, said_by=next(speakers, entry.event.actor)))
    return found


def bind(
    tx: Transaction,
    author: Author,
    rule: Ref,
    decision: Enforcement,
    patterns: tuple[str, ...],
    files: tuple[str, ...],
) -> Entry:
    from afterword.retrieval.reminders.breaches import forbidden_by
    from afterword.retrieval.text.shell import steps

    pinning.require_person(author, "make a rule binding")
    entry = _rule(tx, rule)
    if own_words := not (patterns or files):
        patterns, files = forbidden_by(text_of(entry))
    if not (patterns or files):
        raise InvalidInput("commands: the rule names no command or file that it forbids; say which it covers")
    if empty := [pattern for pattern in patterns if not steps(pattern)]:
        raise InvalidInput(f"commands: {empty[0]!r:.80} names no program")
    commands.respond(
        tx, author, entry, Binding(commands=patterns, files=files, own_words=own_words), signal=decision
    )
    return tx.find(rule)


def unbind(tx: Transaction, author: Author, rule: Ref) -> Entry:
    pinning.require_person(author, "lift a binding")
    if (entry := _rule(tx, rule)).state.binding:
        commands.respond(tx, author, entry, Binding())
    return tx.find(rule)


def note_breach(tx: Transaction, author: Author, rule: Ref, breach: Breach) -> Entry:
    commands.respond(tx, author, _rule(tx, rule), breach)
    return tx.find(rule)


def _rule(tx: Transaction, record: Ref) -> Entry:
    if not (entry := tx.find(record)).is_rule:
        why = "not pinned" if entry.is_current else entry.status
        raise Conflict(f"the {entry.kind} {entry.id} is not a rule in force: it is {why}")
    return entry


def pin(tx: Transaction, author: Author, record: Ref, reason: str | None) -> Entry:
    entry = tx.find(record)
    if entry.kind not in catalogue.INTERPRETATIONS or entry.event.session_only:
        raise InvalidInput(f"the {entry.kind} {entry.id} cannot be a rule; use `interpret(..., pinned=True)`")
    if entry.is_rule or (entry.status == "suggested" and author.is_agent):
        return entry
    if entry.status == "suggested":
        return accept(tx, author, record, reason, True)
    if not entry.is_current:
        raise Conflict(f"the {entry.kind} {entry.id} is {entry.status}")
    if author.is_agent:
        return _again(
            tx, author, entry, {"supersedes": [entry], "pinned": True, "suggested": True, "reason": reason}
        )
    commands.respond(tx, author, entry, Pin(reason=reason))
    return tx.find(record)


def unpin(tx: Transaction, author: Author, record: Ref, reason: str | None) -> Entry:
    pinning.require_person(author, "unpin a rule")
    entry = tx.find(record)
    if not entry.is_current:
        raise Conflict(f"the {entry.kind} {entry.id} is {entry.status}")
    if entry.is_rule:
        commands.respond(tx, author, entry, Unpin(reason=reason))
    return tx.find(record)


def accept(tx: Transaction, author: Author, record: Ref, reason: str | None, pinned: bool | None) -> Entry:
    pinning.require_person(author, "accept a suggestion")
    entry = pinning.waiting_suggestion(tx, record)
    pinned = entry.event.pinned if pinned is None else pinned
    if pinned and entry.event.session_only:
        raise InvalidInput(f"pinned: the {entry.kind} {entry.id} stays in its own session, so it cannot be a rule")
    replaced = lineage.to_be_replaced(tx.entries.get, entry)
    if len(replaced) == 1 and pinned and _says(replaced[0]) == _says(entry):  # it only asks for a pin
        commands.respond(tx, author, entry, Withdrawal(reason=f"Accepted: {replaced[0].id} is now a rule."))
        return pin(tx, author, replaced[0], reason)
    if replaced:  # a version names what it supersedes when it is written, so this takes a new one
        fields = {"supersedes": [*replaced, entry], "pinned": pinned, "reason": reason or "A person accepted it."}
        return _again(tx, author, entry, fields, ruling=True)
    commands.respond(tx, author, entry, Acceptance(reason=reason), pinned=pinned)
    return tx.find(record)


def dismiss(tx: Transaction, author: Author, record: Ref, reason: str | None) -> Entry:
    pinning.require_person(author, "dismiss a suggestion")
    entry = pinning.waiting_suggestion(tx, record)
    commands.respond(tx, author, entry, Withdrawal(reason=reason or "A person dismissed it."))
    return tx.find(record)


def _says(entry: Entry) -> dict[str, Any]:
    return {name: value for name, value in entry.payload.items() if name not in ("key", "reason")}


def _again(tx: Transaction, author: Author, entry: Entry, changes: dict[str, Any], **options: Any) -> Entry:
    fields = {**commands.carried_over(tx, entry), **changes}
    content = catalogue.parse(catalogue.INTERPRETATIONS, entry.kind, fields)
    return commands.record(tx, author, content, cites_anew=False, **options)
