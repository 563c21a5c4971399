"""Appending what an importer has read. Each step has a key, and a step whose key is known is passed over."""

import hashlib
import json
from collections import Counter
from typing import Any

from pydantic import ConfigDict, Field, ValidationError

from afterword.ledger.errors import AfterwordError, InvalidInput
from afterword.ledger.kinds import catalogue
from afterword.ledger.kinds.fields import Model, Name, explain
from afterword.ledger.kinds.responses import Withdrawal
from afterword.projections import commands
from afterword.projections.state import Entry
from afterword.projections.transaction import Author, Transaction

_DERIVED = "import/"


class Step(Model):
    """A record to add, or a withdrawal."""

    model_config = ConfigDict(ser_json_inf_nan="constants")  # or NaN would become null, and not be refused

    fields: dict[str, Any] = Field(description="Those of `observe` or `interpret`, or `kind`: withdrawal.")
    follows: tuple[Name, ...] = Field((), description="The keys of what it supersedes, or withdraws.")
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
    def with_key(key: str) -> Entry | None:
        return tx.entries.with_key(str(tx.token("key", key)))

    fields = step.fields
    # A derived key stands for the origin, so the first reading stays although the file has moved.
    # A caller's own key must come with the same content, which `append` checks.
    if is_derived(fields.get("key")) and (known := with_key(fields["key"])):
        return known
    earlier = [entry for entry in map(with_key, step.follows) if entry and not entry.state.erased]
    if fields.get("kind") == "withdrawal":
        if not earlier or earlier[0].status in ("withdrawn", "superseded"):
            return None
        return commands.respond(tx, author, earlier[0], Withdrawal.model_validate(fields))
    if earlier:
        fields = {**fields, "supersedes": earlier}
    return commands.record(tx, author, catalogue.parse(catalogue.RECORDS, "message", fields))
