"""The beliefs that changed between two moments."""

from sqlalchemy import bindparam, select

from afterword.ledger.kinds.catalogue import INTERPRETATIONS, RECORDS
from afterword.ledger.statements import for_each
from afterword.projections.records import Record, record_fields
from afterword.projections.state import Entry, Status
from afterword.projections.tables import as_of, in_scope, state_of, states
from afterword.projections.view import View

_TOUCHED = select(states.c.position).where(
    in_scope,
    states.c.since > states.c.position,
    states.c.since > bindparam("earlier"),
    states.c.since <= bindparam("as_of"),
    states.c.position + 0 <= bindparam("earlier"),  # as an expression, so that the index of changes is used
)
_STANDINGS = for_each(
    select(states.c.position, states.c.kind, states.c.status, states.c.state).where(in_scope, as_of),
    states.c.position,
    "positions",
)


class Changed(Record):
    """A record as it stood at the later moment."""

    new: bool
    was: Status | None  # None if it is new. An erased record's past shows only as erased
    was_dormant: bool


def changed_between(earlier: View, later: View, limit: int | None = None) -> list[Changed]:
    """New interpretations, and records whose status or dormancy moved, oldest first."""
    touched = list({position for (position,) in later.run(_TOUCHED, earlier=earlier.position)})
    was, now = _standings(earlier, touched), _standings(later, touched)
    before = earlier.entries(sorted(n for n in was if was[n] != now[n] or now[n][0] == "erased"))
    moved = [entry for entry in later.entries(before).values() if _moved(before[entry.position], entry, earlier)]
    moved += later.select(kinds=list(INTERPRETATIONS), after=earlier.position, limit=limit)
    found = []
    for fields in record_fields(later, moved[:limit]):
        old = before.get(fields["position"])
        past = {"new": not old, "was": old and old.status, "was_dormant": bool(old and old.state.dormant)}
        found.append(Changed.model_validate(fields | past))
    return found


def _standings(view: View, positions: list[int]) -> dict[int, tuple[str, bool]]:
    """Each record's status and dormancy, without reading its event: most changes move only a tally."""
    rows = view.run(_STANDINGS, positions=positions)
    return {n: (status, state_of(state).dormant) for n, kind, status, state in rows if kind in RECORDS}


def _moved(old: Entry, new: Entry, earlier: View) -> bool:
    if new.state.erased:
        return earlier.position < new.state.erased == new.since
    return (old.status, old.state.dormant) != (new.status, new.state.dormant)
