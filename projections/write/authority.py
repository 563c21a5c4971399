"""What an agent may not do: alter a rule, undo a person's ruling, or change what trusted outcomes say.

It is decided when an event is appended and never by the fold, so that stored events keep their meaning.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from afterword.ledger.errors import Forbidden
from afterword.ledger.kinds.catalogue import INTERPRETATIONS
from afterword.projections import lineage
from afterword.projections.fold import Entries
from afterword.projections.state import Entry, latest_wording

# These decide which advice a measurement of an intervention counts for, from which source, and where.
_ATTRIBUTING = ("source", "context", "concurrent_changes")


@dataclass(frozen=True)
class Author:
    actor: str
    trusted_with_outcomes: bool = True
    onlooker: bool = False  # may only read this scope, so its recalls never count as usage
    may_rule: bool = True  # false of every key but an admin's
    home: str | None = None  # the scope whose sessions these are, if it reads this one from there

    @property
    def is_agent(self) -> bool:
        """True of a model, and of a harness that is trusted with outcomes but not with rulings."""
        return not (self.trusted_with_outcomes and self.may_rule)


def check(agent: Author, born: Entry, changes: Iterable[tuple[Entry, Entry]], entries: Entries) -> None:
    """Refuses an agent's new event for what it is aimed at, or for what it did to an entry however far away."""
    event = born.event
    _check_effects(agent, changes, on_a_quote=event.quoted)
    for earlier in map(entries.get, event.supersedes):
        if _moves_the_credit(born, earlier) and (
            earlier.event.actor != event.actor or is_measured(earlier, entries)
        ):
            raise _refusal(earlier, "says what was tried, and others rely on it")
    for target in map(entries.get, event.about if event.kind == "correction" and not event.method else ()):
        if not _may_take_back(agent, target):
            raise Forbidden(f"the {target.kind} {target.id} is another's word, which an agent cannot take back")


def _check_effects(author: Author, changes: Iterable[tuple[Entry, Entry]], *, on_a_quote: bool) -> None:
    for before, after in changes:
        was, now = before.state, after.state
        replaced = was.successors != now.successors and was.next_wording == now.next_wording
        unsettled = (was.withdrawn, was.disputes) != (now.withdrawn, now.disputes)
        if before.is_rule and (was.successors != now.successors or unsettled):
            if on_a_quote:
                continue
            raise _refusal(before, "is a person's rule")
        is_anothers = before.status == "suggested" and before.event.actor != author.actor
        if is_anothers and (replaced or (now.withdrawn and not now.wrong)) and not on_a_quote:
            raise _refusal(before, "awaits a person")
        # A ruled version that is out of use may follow its evidence, but must not come back.
        if was.ruled and (replaced or (unsettled and before.is_current)):
            raise _refusal(before, "has a person's ruling")
        if (replaced or unsettled) and is_trusted_report(before) and not author.trusted_with_outcomes:
            raise _refusal(before, "is a trusted outcome")


def check_retelling(author: Author, report: Entry, earlier: Entry, later: Entry) -> None:
    """An episode's outcome is passed on to its report when the episode is next corrected, by anyone."""
    differs = earlier.payload.get("outcome") != later.payload.get("outcome")
    if differs and report.is_current and is_trusted_report(report) and not author.trusted_with_outcomes:
        raise _refusal(report, "is a trusted outcome")


def may_reword(earlier: Entry, changes: Mapping[str, Any], entries: Entries) -> bool:
    """Whether an agent's change of wording is stored as one. If not, it is an ordinary revision.

    Wordings share all their outcomes, even later ones, and nothing can check that the meaning is the same.
    """
    given = changes.keys() - {"reason", "key"}
    if all((changes[name] or None) == earlier.payload.get(name) for name in given):
        return True
    state = latest_wording(entries.get, earlier.position).state
    if state.verdict or state.ruled or state.helped or state.harmed:
        raise Forbidden(
            f"wording_only: an agent cannot give new words the standing of the {earlier.kind} {earlier.id};"
            " revise it without `wording_only`, or ask a person"
        )
    return earlier.kind not in INTERPRETATIONS


def was_archived(entry: Entry, entries: Entries) -> bool:
    state = entry.state
    return bool(state.dormant and state.ruled and entries.get(state.ruled).kind == "decay")


def is_trusted_report(entry: Entry) -> bool:
    return bool(entry.event.outcomes) and not entry.event.self_reported


def _may_take_back(author: Author, target: Entry) -> bool:
    if target.kind == "alias":
        return target.event.self_reported
    if target.kind == "defeater" or (target.kind == "feedback" and not author.trusted_with_outcomes):
        return target.event.actor == author.actor
    return True


def _moves_the_credit(later: Entry, earlier: Entry) -> bool:
    return earlier.kind in ("intervention", "proposal") and (
        not set(later.event.about) <= set(earlier.event.about)
        or any(later.payload.get(name) != earlier.payload.get(name) for name in _ATTRIBUTING)
    )


def is_measured(version: Entry, entries: Entries) -> bool:
    """Whether it, or a version before it, has a trusted measurement."""
    versions = lineage.line_before(entries.get, version)
    return any(is_trusted_report(report) for one in versions for report in entries.linked(one.position, "evidence"))


def _refusal(entry: Entry, why: str) -> Forbidden:
    return Forbidden(
        f"this would change the {entry.kind} {entry.id}, which {why}; an agent can `challenge` a record instead,"
        " and a person will review it"
    )
