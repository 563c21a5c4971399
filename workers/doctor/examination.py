"""What the checks look at. Each part is read once, however many of them want it."""

from collections import Counter
from datetime import datetime
from functools import cached_property
from itertools import chain

from afterword.ledger.kinds.catalogue import INTERPRETATIONS
from afterword.projections.scope import Scope
from afterword.projections.state import Entry
from afterword.retrieval import receipts

RECENT_RECALLS = 5_000


class Examination:
    def __init__(self, scope: Scope, now: datetime) -> None:
        self.scope = scope
        self.now = now
        # Before the view, so that it holds every record that they showed.
        self.recalls = receipts.outlines(scope, RECENT_RECALLS)
        self.view = scope.view()

    @cached_property
    def showings(self) -> Counter[int]:
        """By position, in how many of the recent recalls."""
        counts = Counter(chain.from_iterable(recall.shown for recall in self.recalls))
        return Counter({position: times for position, times in counts.items() if position <= self.view.position})

    @cached_property
    def advice(self) -> list[Entry]:
        """The interpretations that still stand."""
        return [entry for entry in self.view.select(kinds=list(INTERPRETATIONS)) if entry.is_current]
