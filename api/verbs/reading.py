"""Verbs that look up, list and trace. With `as_of`, each answers as the ledger stood then."""

from collections.abc import Collection
from functools import partial
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from afterword.ledger import limits
from afterword.ledger.kinds import catalogue
from afterword.ledger.kinds.fields import Actor, EndTime, Listed, Model, Name, Ref, Time
from afterword.projections import lineage
from afterword.projections.records import Event, Record, event_of, record_of, records_of
from afterword.projections.state import Entry, Status
from afterword.projections.view import AsOf, View
from afterword.verbs.base import Verbs, verb

Position = Annotated[int, Field(ge=0, le=limits.POSITION)]


class Listing(Model):
    """The filters of `records` and `events`."""

    kind: Annotated[tuple[Name, ...], AfterValidator(partial(catalogue.named, known=catalogue.KINDS)), Listed] = ()
    status: Annotated[tuple[Status, ...], Listed] = ()
    subject: Name | None = None
    session: Name | None = None
    actor: Actor | None = None
    since: Time | None = Field(None, description="The earliest `at`.")
    until: EndTime | None = Field(None, description="The latest `at`.")
    after: Position = Field(0, description="Only positions past this one.")
    before: Position | None = None
    limit: Position | None = Field(None, description="Default: all of them.")
    newest_first: bool = False

    def run(self, view: View, default: Collection[str] = ()) -> list[Entry]:
        filters = {name: value for name, value in self if name not in ("kind", "status")}
        return view.select(kinds=[*(self.kind or default)], statuses=self.status, **filters)


class Head(Model):
    scope: str
    position: int
    hash: str


class Reading(Verbs):
    @property
    def position(self) -> int:
        """That of the latest event. Pass it as `as_of` later to see this moment again."""
        return self.head().position

    @verb("read")
    def head(self) -> Head:
        """Where the ledger ends."""
        head = self._scope.view().head
        return Head(scope=self._scope.name, position=head.position, hash=head.hash.hex())

    @verb("read")
    def get(self, record: Ref, *, as_of: AsOf | None = None) -> Record:
        """A record, with its status and the cause of that status."""
        view = self._scope.view(as_of)
        return record_of(view, view.find(record))

    @verb("read")
    def history(self, record: Ref, *, as_of: AsOf | None = None) -> list[Record]:
        """A record's versions, oldest first."""
        view = self._scope.view(as_of)
        return records_of(view, lineage.versions(view, view.find(record)))

    @verb("read")
    def provenance(self, record: Ref, *, as_of: AsOf | None = None) -> list[Record]:
        """All that a record rests on, through any number of steps."""
        view = self._scope.view(as_of)
        return records_of(view, lineage.provenance(view, view.find(record)))

    @verb("read")
    def impact(self, record: Ref, *, as_of: AsOf | None = None) -> list[Record]:
        """All that rests on a record, through any number of steps."""
        view = self._scope.view(as_of)
        return records_of(view, lineage.impact(view, view.find(record)))

    @verb("read", fields=Listing, cursor="position")
    def records(self, *, as_of: AsOf | None = None, **filters: Any) -> list[Record]:
        """List records by kind, status, subject, actor, session and time."""
        view = self._scope.view(as_of)
        return records_of(view, Listing(**filters).run(view, default=catalogue.RECORDS))

    @verb("read", fields=Listing, cursor="position")
    def events(self, *, as_of: AsOf | None = None, **filters: Any) -> list[Event]:
        """List events as the ledger holds them, with the filters of `records`."""
        return [event_of(entry) for entry in Listing(**filters).run(self._scope.view(as_of))]
