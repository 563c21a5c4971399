"""A rule and its one line. Light to import, for the hooks."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from afterword.retrieval.prompts.markers import defuse

HEADING = "Follow the user's rules:"

_DOUBTED = " (The user now doubts this rule.)"
_DAY = re.compile(r"\d{4}-\d\d-\d\d")


class BoundTo(NamedTuple):
    decision: Literal["ask", "deny"]
    commands: Sequence[str] = ()
    files: Sequence[str] = ()


class RuleInForce(NamedTuple):
    id: str
    position: int
    text: str
    line: str
    binding: BoundTo | None
    file: str | None  # that it was imported from


def line_of(fields: Mapping[str, Any], conditions: Iterable[str] = (), *, doubted: bool = False) -> str:
    """From a rule's payload. It has no tag, since obeying a rule calls for no citation.

    Only a person's ruling makes it `doubted`: poor outcomes must not tell a model that it may break a rule.
    """
    trigger = fields.get("trigger")
    if file_of(fields):  # then the trigger is all the headings above it
        trigger = fields["meta"].get("topic")
    topics = "".join(f"{one.rstrip(':.')}: " for one in (fields.get("subject"), trigger) if one)
    steps = "".join(f" ({n}) {step}" for n, step in enumerate(fields.get("steps", ()), 1))
    limits = "".join(f" Only if: {condition}" for condition in conditions)
    limits += "".join(f" Not when: {exception}" for exception in fields.get("when_not_to_use", ()))
    return (
        "- "
        + defuse(" ".join(f"{topics}{fields['text']}{steps}{limits}{_when_said(fields)}".split()))
        + _DOUBTED * doubted
    )


def own_words(line: str) -> str:
    """What of a rule's line is copied to a file or another scope. A doubt comes and goes, and is no part of it."""
    return line.removeprefix("- ").removesuffix(_DOUBTED)


def _when_said(fields: Mapping[str, Any]) -> str:
    """A fact can go out of date, "Friday" is one day, and of two rivals a reader must know the later."""
    meta = fields.get("meta", {})
    is_as_said = _DAY.fullmatch(day := str(meta.get("said"))) and fields["text"] in (fields.get("quote") or "")
    notes = [f"said {day}"] if is_as_said else []
    notes += ["it holds over any earlier rule that conflicts"] if meta.get("rival") is True else []
    return f" ({'; '.join(notes)})" if notes else ""


def file_of(fields: Mapping[str, Any]) -> str | None:
    """The file that a rule was imported from, unless it has been revised here since."""
    origin = fields.get("meta", {}).get("origin")
    is_as_imported = isinstance(origin, dict) and str(fields.get("key")).startswith("import/")
    return origin.get("file") if is_as_imported else None
