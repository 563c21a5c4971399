"""What the checks look at. Each part is read once, however many of them want it."""

from collections import Counter
from datetime import datetime
from functools import cached_property

from afterword.ledger.kinds.catalogue import INTERPRETATIONS
from afterword.projections.scope import Scope
from afterword.projections.state import Entry
from afterword.retrieval import receipts
from afterword.retrieval.receipts import Receipt

RECENT_RECALLS = 5_000


class Examination:
    def __init__(self, scope: Scope, now: datetime) -> None:
        self.scope = scope
        self.now = now
        # Before the view, so that it holds every record that they showed.
        self.recalls: list[Receipt] = receipts.listed(scope, limit=RECENT_RECALLS, newest_first=True)
        self.view = scope.view()

    @cached_property
    def showings(self) -> Counter[int]:
        """By position, in how many of the recent recalls."""
        shown = (hit.position for receipt in self.recalls for hit in receipt.shown)
        return Counter(position for position in shown if position <= self.view.position)

    @cached_property
    def advice(self) -> list[Entry]:
        """The interpretations that still stand."""
        return [entry for entry in self.view.select(kinds=list(INTERPRETATIONS)) if entry.is_current]
