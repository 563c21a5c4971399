"""What a receipt says of one recall. `receipts` stores and finds them."""

from collections.abc import Sequence
from datetime import datetime

from pydantic import Field

from afterword.ledger.kinds.fields import Model
from afterword.retrieval.results import Part, Request, Span


class Shown(Model):
    id: str
    score: float
    later: tuple[str, ...] = Field((), description="The ids of the later statements that came with it.")

    @property
    def position(self) -> int:
        return int(self.id.partition("-")[0])


class Arrangement(Model):
    """How `prepare` laid out what it showed."""

    parts: tuple[Part, ...] = Field(description="For each that was shown, its part of the prompt.")
    spans: tuple[tuple[Span, ...], ...] = Field(description="For each, the stretches of its text. None means all.")
    links: tuple[tuple[tuple[int, str], ...], ...] = Field(
        (), description="For each, pairs of a span's start and the id among `later` that is about that span."
    )
    changed: tuple[tuple[int, ...], ...] = Field((), description="Older receipts have only the starts of those.")
    held: tuple[tuple[int, int], ...] = Field(
        (), description="The caller's own messages, as the first and last position of each run of them."
    )
    citations: bool
    compact: bool = Field(
        False, description="It had short headings, and no mark for sentences left out at a quote's ends."
    )

    @property
    def held_positions(self) -> list[int]:
        return [position for first, last in self.held for position in range(first, last + 1)]


def runs_of(positions: Sequence[int]) -> list[tuple[int, int]]:
    among = set(positions)
    firsts, lasts = (sorted(one for one in among if one + step not in among) for step in (-1, 1))
    return list(zip(firsts, lasts, strict=True))


class Receipt(Request):
    """One recall: its arguments, what it ran on, and what it showed."""

    id: str
    number: int = Field(description="Rises with time. Listings are paged by it.")
    scope: str
    recorded_at: datetime
    actor: str
    position: int = Field(description="The ledger was read as of here.")
    policy: str = Field("", description="The policy's version.")
    model: str = ""
    shown: tuple[Shown, ...] = ()
    bundled: tuple[int, ...] = Field((), description="The positions of the other records that its prompt held.")
    left_out: int = Field(0, description="Hits for which the budget had no room.")
    more: int = Field(0, description="Items of a list for which `k` had no room.")
    rules_left_out: int = Field(0, description="How many of those were rules.")
    withheld: tuple[str, ...] = Field((), description="The ids of what a trial kept from it.")
    briefing: bool = Field(False, description="A briefing's, which had no query and ranked nothing.")
    prepared: Arrangement | None = Field(None, description="Only for a `prepare`.")
    situated: bool = Field(False, description="Its prompt marked what was past, or from another conversation.")
    pending: int = 0
    reminder: bool = Field(False, description="It was a `remind`, which has no query.")
    volunteered: bool = Field(False, description="It was a `volunteer`, which shows less than a recall would.")
    audit: bool = Field(False, description="An auditor's recall, which never counts as usage.")
    erased: bool = Field(False, description="An erasure took away its query, session, context and filters.")
