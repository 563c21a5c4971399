"""What must hold for an event to be appended. The fold trusts that it did."""

from collections.abc import Callable

from msgspec.structs import replace

from afterword.ledger.envelope import Envelope
from afterword.ledger.errors import Conflict, InvalidInput
from afterword.ledger.kinds.catalogue import INTERPRETATIONS, RECORDS
from afterword.projections.state import Entry

Get = Callable[[int], Entry]
_USAGE = dict.fromkeys(("used", "ignored", "accepted", "rejected", "shown", "unheeded", "restated", "broken"), 0)


class Stale(Conflict):
    """What a writer read has changed since. It can read again and retry."""


def check(event: Envelope, get: Get, *, revision: bool, cites_anew: bool) -> None:
    """A `revision` replaces the latest version only. Unless it `cites_anew`, its evidence is carried over."""
    if event.read is not None:
        for entry in map(get, (*event.about, *event.evidence, *event.supersedes, *event.inputs)):
            if entry.since > event.read:
                raise Stale(f"{entry.id} has changed since position {event.read}, where it was read")
    for position in (*event.supersedes, *event.replaces):
        _may_supersede(event, get(position), get, revision)
    if cites_anew:
        for position in event.evidence:
            _may_cite(get(position))
    if event.kind != "erasure":
        for position in (*event.about, *event.contradicts):
            _may_respond(event, get(position), get)


def unchanged(then: Entry, now: Entry, position: int) -> None:
    """For a decision that was taken on a record as it stood at a position. Mere use is no change."""
    if replace(then.state, **_USAGE) != replace(now.state, **_USAGE):
        raise Stale(f"{_named(now)} has changed since position {position}, where it was read")


def _may_cite(evidence: Entry) -> None:
    if evidence.kind not in (*RECORDS, "feedback", "correction", "defeater"):
        raise InvalidInput(f"evidence: {_named(evidence)} is housekeeping")
    if evidence.status in ("withdrawn", "erased", "suggested"):
        raise Conflict(f"evidence: {_named(evidence)} is {evidence.status}")


def _may_supersede(event: Envelope, earlier: Entry, get: Get, revision: bool) -> None:
    if not revision and earlier.kind not in INTERPRETATIONS:
        raise InvalidInput(f"supersedes: {_named(earlier)} is not an interpretation; revise or correct it")
    if earlier.state.erased:
        raise Conflict(f"{_named(earlier)} is erased")
    if revision and earlier.state.successors:
        later = ", ".join(get(position).id for position in earlier.state.successors)
        raise Stale(f"{_named(earlier)} is a stale version: it was superseded by {later}")
    if event.wording_only and earlier.state.withdrawn:
        raise Conflict(f"{_named(earlier)} is withdrawn")


def may_revise(earlier: Entry, *, cites_anew: bool) -> None:
    if earlier.kind not in RECORDS or earlier.kind == "measurement":
        raise InvalidInput(f"{_named(earlier)} cannot be revised; if it was wrong, correct it")
    # A stale version is left to `check`, so that a retry with the same key still gets its first result.
    if earlier.state.withdrawn and not cites_anew and not earlier.state.successors:
        raise Conflict(f"{_named(earlier)} is withdrawn; only a revision with new evidence can follow it")


def _may_respond(event: Envelope, target: Entry, get: Get) -> None:
    correctable = event.kind == "correction" and target.kind in ("feedback", "defeater", "alias")
    if target.kind not in RECORDS and not correctable:
        raise InvalidInput(f"{_named(target)} is not a record")
    state = target.state
    if state.erased:
        raise Conflict(f"{_named(target)} is erased")
    if state.suggested and event.kind not in ("acceptance", "withdrawal", "correction", "restatement"):
        raise Conflict(f"{_named(target)} is a suggestion that no person has accepted")
    if event.kind == "correction" and state.wrong and state.withdrawn:
        raise Conflict(f"{_named(target)} was already found wrong, by {get(state.withdrawn).id}")
    if event.kind == "withdrawal" and target.kind == "measurement":
        raise InvalidInput(f"{_named(target)} cannot be withdrawn; if it was wrong, correct it")
    if event.kind in ("withdrawal", "verdict") and state.withdrawn:
        raise Conflict(f"{_named(target)} is already withdrawn")
    if (event.kind == "withdrawal" and state.successors) or (event.kind == "verdict" and state.next_wording):
        raise Stale(f"{_named(target)} is a stale version: it was superseded by {get(state.successors[-1]).id}")


def _named(entry: Entry) -> str:
    return f"the {entry.kind} {entry.id}"
