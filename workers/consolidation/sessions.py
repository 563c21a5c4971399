"""Which sessions have finished: they were closed, or have long been idle."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from itertools import chain

from afterword.ledger.kinds.catalogue import OBSERVATIONS
from afterword.ledger.times import from_micros
from afterword.projections.state import Entry
from afterword.workers.consolidation.transcript import in_order, is_quotable
from afterword.workers.night.shift import Shift

IDLE = timedelta(hours=6)

_ACTIVITY = (*OBSERVATIONS, "closure")


@dataclass(frozen=True)
class Session:
    name: str
    token: str
    observations: list[Entry]  # those that may be quoted, in order
    last: Entry  # its latest observation or closure, of whatever status


def finished_sessions(shift: Shift) -> Iterator[Session]:
    """Those that have finished, or whose observations have changed, since the job last ran."""
    fallen = (entry for entry in shift.changed() if entry.status != "recorded")
    touched = chain(shift.due(), fallen, shift.new())
    tokens = dict.fromkeys(one.event.session for one in touched if one.event.session and one.kind in _ACTIVITY)
    for token in tokens:
        entries = shift.view.select(kinds=_ACTIVITY, session_token=token)
        observations = in_order(one for one in entries if one.kind != "closure" and is_quotable(one))
        if not observations:
            continue
        # A replacement for something said earlier does not open the session again.
        last = next((one for one in reversed(entries) if not one.event.supersedes), entries[-1])
        idle_from = from_micros(max(one.event.at for one in entries)) + IDLE
        if last.kind == "closure" or idle_from <= shift.now:
            yield Session(observations[0].payload["session"], token, observations, last)
        else:
            shift.remind(last.position, idle_from)
