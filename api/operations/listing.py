"""The filters by which records, events and receipts are listed."""

from collections.abc import Collection
from datetime import datetime
from functools import partial
from typing import Annotated, Any

from pydantic import AfterValidator, Field
from sqlalchemy import Table, select

from afterword.ledger import limits
from afterword.ledger.kinds import catalogue
from afterword.ledger.kinds.fields import Actor, EndTime, Listed, Model, Name, Ref, Time
from afterword.ledger.log import Reader
from afterword.projections import lineage, search
from afterword.projections.scope import Scope
from afterword.projections.state import Entry, Status
from afterword.projections.tables import states
from afterword.projections.view import Filters, View
from afterword.retrieval import receipts, tables
from afterword.retrieval.receipt_model import Receipt

Position = Annotated[int, Field(ge=0, le=limits.POSITION)]


class Listing(Model):
    """The filters of `records` and `events`."""

    kind: Annotated[tuple[Name, ...], AfterValidator(partial(catalogue.named, known=catalogue.KINDS)), Listed] = ()
    status: Annotated[tuple[Status, ...], Listed] = ()
    subject: Name | None = None
    person: Name | None = Field(None, description="What is about this subject, and what they spoke.")
    about: Ref | None = Field(None, description="A record's id, for its challenges, feedback and the like.")
    text: Name | None = Field(None, description="Words that it must hold, in any field and any letter case.")
    session: Name | None = None
    actor: Actor | None = None
    since: Time | None = Field(None, description="The earliest `at`.")
    until: EndTime | None = Field(None, description="The latest `at`.")
    after: Position = Field(0, description="Only positions past this one.")
    before: Position | None = None
    limit: Position | None = Field(None, description="Default: all of them.")
    newest_first: bool = False

    def run(self, view: View, default: Collection[str] = ()) -> list[Entry]:
        return view.select(limit=self.limit, **self._filters(view, default))

    def positions(self, view: View, default: Collection[str] = ()) -> list[int]:
        """Of all that pass, whatever the `limit`."""
        return view.positions(**self._filters(view, default))

    def sizes(self, view: View, default: Collection[str] = ()) -> list[int]:
        return view.sizes(limit=self.limit, **self._filters(view, default))

    def _filters(self, view: View, default: Collection[str]) -> dict[str, Any]:
        filters = {name: value for name, value in self if name in Filters.__annotations__}
        found = [set(search.holding(view, self.text))] if self.text else []
        found += [set(search.of_person(view, self.person))] if self.person else []
        if self.about is not None:
            wordings = [one.position for one in lineage.wordings(view.entry, view.find(self.about))]
            found.append(set[int]().union(*view.linked(wordings, "about", self.kind).values()))
        return filters | {
            "kinds": [*(self.kind or (() if self.about else default))],
            "statuses": self.status,
            "actor": _as_stored(self.actor, states, view.reader, view.head.id),
            "within": sorted(set.intersection(*found)) if found else None,
        }


def _as_stored(actor: str | None, table: Table, reader: Reader, scope: int | str) -> str | None:
    """A name that no actor has stands for the one that differs from it only in letter case."""
    # With a bound on the key SQLite reads the table in order, and does not look each row up from an index.
    actors = select(table.c.actor).where(table.c.scope == scope, table.primary_key.columns[1] >= 0)
    if actor is None or reader.run(actors.where(table.c.actor == actor).limit(1)):
        return actor
    return min(
        (one for (one,) in reader.run(actors.distinct()) if one.casefold() == actor.casefold()), default=actor
    )


class ListedScope(Model):
    name: str
    position: int = Field(description="How many events it holds.")
    written_at: datetime = Field(description="When the latest was recorded.")


class Head(Model):
    scope: str
    position: int
    hash: str


class ReceiptListing(Model):
    """The filters of `receipts`."""

    actor: Actor | None = None
    session: Name | None = None
    record: Ref | None = Field(None, description="Only those that showed this record, as a hit or in a bundle.")
    since: Time | None = None
    until: EndTime | None = None
    after: Position = Field(0, description="Only numbers past this one.")
    before: Position | None = None
    limit: Position | None = Field(None, description="Default: all of them.")
    newest_first: bool = False
    audits: bool = Field(False, description="Include auditors' recalls.")

    def run(self, scope: Scope) -> list[Receipt]:
        return receipts.listed(scope, limit=self.limit, newest_first=self.newest_first, **self._filters(scope))

    def numbers(self, scope: Scope) -> list[int]:
        """Of all that pass, whatever the `limit`."""
        return sorted(receipts.numbers(scope, **self._filters(scope)), reverse=self.newest_first)

    def sizes(self, scope: Scope) -> list[int]:
        return receipts.sizes(scope, limit=self.limit, newest_first=self.newest_first, **self._filters(scope))

    def _filters(self, scope: Scope) -> dict[str, Any]:
        filters = {name: value for name, value in self if name not in ("record", "limit", "newest_first")}
        return filters | {
            "showing": None if self.record is None else scope.view().find(self.record).id,
            "actor": _as_stored(self.actor, tables.receipts, scope.store.receipts, scope.name),
        }
