"""The beliefs that changed between two moments, and each step by which they did."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from pydantic import Field
from sqlalchemy import BigInteger, bindparam, select

from afterword.ledger.kinds.catalogue import INTERPRETATIONS, RECORDS
from afterword.ledger.kinds.fields import Model
from afterword.ledger.statements import among, for_each
from afterword.ledger.times import from_micros
from afterword.projections.records import Cause, Record, causes_of, record_fields
from afterword.projections.state import State, Status
from afterword.projections.tables import as_of, in_scope, state_of, states
from afterword.projections.view import View

_column = states.c
_STANDINGS = select(_column.position, _column.since, _column.kind, _column.status, _column.state, _column.erased)
_STANDINGS = _STANDINGS.where(in_scope)
_earlier, _later = bindparam("earlier", type_=BigInteger), bindparam("as_of", type_=BigInteger)
_other = states.alias().c
_USAGE = select(_other.position).where(_other.scope == bindparam("scope"), _other.kind == "usage")
_TOUCHED = _STANDINGS.where(
    _column.since > _column.position,
    _column.since > _earlier,
    _column.since <= _later,
    (_column.since + 0).not_in(_USAGE),  # most changes are counts of showings, which move no belief
    among(_column.kind + "", "kinds"),
    _column.position + 0 <= _earlier,  # as expressions, so that the index of changes is used
)
_AT = for_each(_STANDINGS.where(as_of), _column.position, "positions")
_DURING = for_each(
    _STANDINGS.where(_column.until > _earlier, _column.since <= _later), _column.position, "positions"
)
_NEW = _STANDINGS.where(as_of, among(_column.kind, "kinds"), _column.position + 0 > _earlier)


class Transition(Model):
    """One change of a record's status, dormancy or pin."""

    at: datetime = Field(description="When the ledger learnt of it.")
    status: Status
    dormant: bool
    pinned: bool
    cause: Cause


class Changed(Record):
    """A record as it stood at the later moment."""

    new: bool
    was: Status | None  # None if it is new. An erased record's past shows only as erased
    was_dormant: bool
    transitions: tuple[Transition, ...] = Field(
        (), description="Each change on the way, even those that were undone."
    )


class Standing(NamedTuple):
    """A record's state from one event on. It is read without the record, since most changes move only a tally."""

    position: int
    since: int
    kind: str
    status: Status
    stored: bytes | None
    erased: int | None

    @property
    def state(self) -> State:
        return state_of(self.stored)


def belief(standing: Standing) -> tuple[Status, bool, bool]:
    """Status, dormancy and pin. A stored state names only what is set, so it need not be decoded."""
    stored = bytes(standing.stored or b"")
    return standing.status, b'"dormant":' in stored, b'"pinned":' in stored


def standings(view: View, kinds: Iterable[str], after: int = 0) -> list[Standing]:
    """Of every record of those kinds past a position."""
    return list(map(Standing._make, view.run(_NEW, kinds=list(kinds), earlier=after)))


def standings_at(view: View, positions: Iterable[int]) -> list[Standing]:
    return list(map(Standing._make, view.run(_AT, positions=list(positions))))


def moves_between(earlier: View, later: View) -> list[Standing]:
    """New interpretations, and records that moved, as they ended up, oldest first.

    Erased observations come last: they have nothing left to say, and one erasure may take thousands.
    """
    rows = later.run(_TOUCHED, earlier=earlier.position, kinds=[*RECORDS]) if earlier.position else []
    touched = list(map(Standing._make, sorted(rows)))
    ends = {one.position: one for one in touched}
    was = {one.position: belief(one) for one in standings_at(earlier, ends)}
    moved = {
        one.position
        for one in touched
        if (one.erased == one.since if one.erased else belief(one) != was[one.position])
    }
    new = standings(later, INTERPRETATIONS, earlier.position)
    return sorted([*map(ends.__getitem__, moved), *new], key=lambda one: (is_blank(one), one.position))


def is_blank(move: Standing) -> bool:
    return move.status == "erased" and move.kind not in INTERPRETATIONS


def turns(
    view: View, positions: Iterable[int], after: int, seen_as: Callable[[Standing], Hashable] = belief
) -> dict[int, list[Standing]]:
    """For each record, the states past `after` in which it looks different from the state before."""
    found: dict[int, list[Standing]] = {position: [] for position in positions}
    last: dict[int, Hashable] = {}
    for one in map(Standing._make, sorted(view.run(_DURING, positions=list(found), earlier=after))):
        look = seen_as(one)
        if last.setdefault(one.position, look) != look or after < one.since == one.erased:
            found[one.position].append(one)
        last[one.position] = look
    # A correction and its replacement are two events, and one change.
    return {n: [one for one in each if one.since != each[-1].state.replacement] for n, each in found.items()}


def changes_of(earlier: View, later: View, moves: Sequence[Standing]) -> list[Changed]:
    positions = [one.position for one in moves]
    before = earlier.entries(position for position in positions if position <= earlier.position)
    turned = turns(later, positions, earlier.position)
    events = later.entries(one.since for each in turned.values() for one in each)
    causes = causes_of(later, events.values())

    def step(one: Standing) -> Transition:
        at, state = from_micros(events[one.since].event.recorded_at), one.state
        return Transition(
            at=at, status=one.status, dormant=state.dormant, pinned=state.pinned, cause=causes[one.since]
        )

    found = []
    for fields in record_fields(later, later.entries(positions).values()):
        old = before.get(fields["position"])
        past = {"new": not old, "was": old and old.status, "was_dormant": bool(old and old.state.dormant)}
        found.append(Changed(**fields | past, transitions=tuple(map(step, turned[fields["position"]]))))
    return found
