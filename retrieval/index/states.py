"""Each record's status and tally at every position, as far as ranking needs them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from afterword.projections.lineage import why_unrecalled
from afterword.projections.state import UNTOUCHED, Entry, Status
from afterword.retrieval.index.column import Column, Mask, Positions, distinct

STATUSES: tuple[Status, ...] = get_args(Status)
_COUNTS = ("helped", "harmed", "self_helped", "self_harmed", "used")
_CHANGE = np.dtype(
    [("position", "i4"), ("earlier", "i4"), ("offer", "u1"), ("status", "u1")] + [(name, "i4") for name in _COUNTS]
)


class Offer(IntEnum):
    """Whether a record is on offer to recall."""

    NEVER = 0  # withdrawn, erased, suggested, bookkeeping, or no record
    OPEN = 1
    DORMANT = 2
    REPLACED = 3  # it can still match, and leads to its successors


@dataclass
class States:
    """A log of changes, in which each points to the one before it. Row 0 stands for "untouched".

    Snapshots share it while it grows. A change is logged before anything points to it, and readers go the other
    way, so they can always undo what came after their position.
    """

    offers: Column = field(default_factory=lambda: Column(np.uint8, [Offer.NEVER]))  # by position, now
    latest: Column = field(default_factory=lambda: Column(np.int32, [0]))  # by position: its row in the log
    since: Column = field(default_factory=lambda: Column(np.int32, [0]))
    log: Column = field(
        default_factory=lambda: Column(_CHANGE, [(0, 0, Offer.OPEN, STATUSES.index("recorded"), *[0] * 5)])
    )

    def extend(self, are_records: list[bool]) -> None:
        self.offers.extend([Offer.OPEN if is_record else Offer.NEVER for is_record in are_records])
        self.latest.extend([0] * len(are_records))

    def change(self, entries: Iterable[Entry]) -> None:
        """Takes records' new states, in order of `since`."""
        for entry in entries:
            if entry.state is UNTOUCHED and not why_unrecalled(entry):
                continue
            position, earlier = entry.position, self.latest.values[entry.position]
            counts = (getattr(entry.state, name) for name in _COUNTS)
            state = (_offer(entry), STATUSES.index(entry.status), *counts)
            if state != self.log.values[earlier].item()[2:]:
                self.log.extend([(position, earlier, *state)])
                self.since.extend([entry.since])
                self.latest.values[position], self.offers.values[position] = len(self.log) - 1, state[0]

    def without(self, erased: Mask) -> "States":
        kept = ~erased.take(self.log.values["position"])
        renumbered = kept.cumsum() - 1
        offers = Column(np.uint8, np.where(erased, Offer.NEVER, self.offers.values))
        latest = Column(np.int32, renumbered[np.where(erased, 0, self.latest.values)])
        log = self.log.only(kept)
        log.values["earlier"] = renumbered[log.values["earlier"]]
        return States(offers, latest, self.since.only(kept), log)

    def of(self, positions: Positions, as_of: int) -> NDArray[Any]:
        rows, since = self.latest.values[positions], self.since.values
        if since[-1] > as_of:
            while (later := since[rows] > as_of).any():
                rows[later] = self.log.values["earlier"][rows[later]]
        return self.log.values.take(rows)

    def offers_as_of(self, as_of: int) -> NDArray[np.uint8]:
        """By position, up to `as_of`."""
        offers = self.offers.values[: as_of + 1].copy()
        if self.since.values[-1] > as_of:
            changed = self.log.values["position"][self.since.values.searchsorted(np.int32(as_of), "right") :]
            changed = distinct(changed[changed <= as_of])
            offers[changed] = self.of(changed, as_of)["offer"]
        return offers


def _offer(entry: Entry) -> Offer:
    if entry.state.successors:
        return Offer.REPLACED
    if entry.state.withdrawn or entry.state.erased or entry.state.suggested or why_unrecalled(entry):
        return Offer.NEVER
    return Offer.DORMANT if entry.state.dormant else Offer.OPEN
