"""The beliefs that changed between two moments."""

from afterword.ledger.kinds.catalogue import INTERPRETATIONS, RECORDS
from afterword.projections.records import Record, record_fields
from afterword.projections.state import Entry, Status
from afterword.projections.view import View


class Changed(Record):
    """A record as it stood at the later moment."""

    new: bool
    was: Status | None  # None if it is new. An erased record's past shows only as erased
    was_dormant: bool


def changed_between(earlier: View, later: View, limit: int | None = None) -> list[Changed]:
    """New interpretations, and records whose status or dormancy moved, oldest first."""
    touched = {
        entry.position
        for entry in later.changes(earlier.position)
        if entry.position <= earlier.position and entry.kind in RECORDS
    }
    before = earlier.entries(sorted(touched))
    moved = [entry for entry in later.entries(before).values() if _moved(before[entry.position], entry, earlier)]
    moved += later.select(kinds=list(INTERPRETATIONS), after=earlier.position, limit=limit)
    found = []
    for fields in record_fields(later, moved[:limit]):
        old = before.get(fields["position"])
        past = {"new": not old, "was": old and old.status, "was_dormant": bool(old and old.state.dormant)}
        found.append(Changed.model_validate(fields | past))
    return found


def _moved(old: Entry, new: Entry, earlier: View) -> bool:
    if new.state.erased:
        return earlier.position < new.state.erased == new.since
    return (old.status, old.state.dormant) != (new.status, new.state.dormant)
