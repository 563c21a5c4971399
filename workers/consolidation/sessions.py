"""Which sessions have finished: they were closed, or have long been idle."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from itertools import chain

from afterword.ledger.kinds.catalogue import OBSERVATIONS
from afterword.projections.state import Entry
from afterword.projections.view import View
from afterword.workers.consolidation.transcript import in_order, is_quotable
from afterword.workers.night.shift import Shift, time_after

IDLE = timedelta(hours=6)

_ACTIVITY = (*OBSERVATIONS, "closure")
_LATEST = 10


@dataclass(frozen=True)
class Session:
    view: View
    token: str
    last: Entry  # its latest observation or closure, of whatever status

    def observations(self, at_each_end: int | None = None) -> list[Entry]:
        """Those that may be quoted, in order: all of them, or so many from the start and from the end."""
        select = partial(self.view.select, kinds=list(OBSERVATIONS), session_token=self.token, limit=at_each_end)
        entries = select()
        if len(entries) == at_each_end:
            entries += select(after=entries[-1].position, newest_first=True)
        return in_order(filter(is_quotable, entries))


def finished_sessions(shift: Shift) -> Iterator[Session]:
    """Those that have finished, or whose observations have changed, since the job last ran."""
    fallen = (entry for entry in shift.changed() if entry.status != "recorded")
    touched = chain(shift.due(), fallen, shift.new())
    tokens = dict.fromkeys(one.event.session for one in touched if one.event.session and one.kind in _ACTIVITY)
    for token in tokens:
        latest = shift.view.select(kinds=_ACTIVITY, session_token=token, limit=_LATEST, newest_first=True)
        # A replacement for something said earlier does not open the session again.
        last = next((one for one in latest if not one.event.supersedes), latest[0])
        idle_from = time_after(last, IDLE)
        if last.kind == "closure" or idle_from <= shift.now:
            yield Session(shift.view, token, last)
        else:
            shift.remind(last.position, idle_from)
