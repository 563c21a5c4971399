"""The verb that forgets."""

from pydantic import Field

from afterword.ledger import erasures
from afterword.ledger.errors import InvalidInput
from afterword.ledger.kinds.fields import Model, Name, Ref, Text
from afterword.ledger.kinds.housekeeping import Erasure
from afterword.ledger.store import Store
from afterword.projections import lineage
from afterword.projections.erasure import Sweep
from afterword.projections.records import Record, records_of
from afterword.projections.scope import Scope
from afterword.projections.view import View
from afterword.verbs.base import Verbs, verb


class Erased(Model):
    """What an erasure did, or after a preview what it would do."""

    event: str | None = Field(description="The erasure's id. None after a preview, or if nothing matched.")
    erased: tuple[Record, ...] = Field(description="Only a preview shows their text.")
    disputed: tuple[Record, ...] = Field(description="They rest on erased evidence, and on other evidence too.")
    other_versions: tuple[Record, ...] = Field(description="Of the record, with another text. They are kept.")
    receipts: int = Field(description="How many lose their query.")


class Erasing(Verbs):
    @verb("admin")
    def erase(
        self,
        record: Ref | None = None,
        *,
        subject: Name | None = None,
        session: Name | None = None,
        everything: bool = False,
        reason: Text,
        preview: bool = False,
    ) -> Erased:
        """Delete for good a record, a subject, a session or everything, and all that was written from it.

        The `reason` is kept, so it should name nobody. A `preview` changes nothing.
        """
        from afterword.retrieval import receipts
        from afterword.retrieval.policy import latest_change
        from afterword.retrieval.telltales import telltale_receipts
        from afterword.workers.replay import policies

        if [record, subject, session, everything or None].count(None) != 3:
            raise InvalidInput("give exactly one of record, subject, session and everything")
        scope, view, event = self._scope, self._scope.view(), None
        sweep = Sweep.of(view, record, subject, session, everything)
        sweep.read(view)  # the long part, which writers need not wait for
        telltales = telltale_receipts(scope, view, sweep, subject, session)
        if not preview:
            # First, because once the text is gone nothing could tell which these were.
            receipts.blank(scope, telltales)
            with scope.transaction() as tx:
                sweep.read(View(tx.connection, scope.name, tx.head))
                if sweep.erased:
                    live = latest_change(tx.view())
                    tx.entries.load(sweep.erased)
                    event = tx.append(self._author, Erasure(reason=reason), about=tuple(sweep.erased)).id
                    if live and live.position in sweep.erased and not everything:
                        policies.restate(tx, self._author, live)
            if telltales and not event:
                scope.store.receipts.scrub()
            finish_erasures(scope.store)
            view = scope.view()

        versions = [] if record is None else lineage.versions(view, view.find(record))
        return Erased(
            event=event,
            erased=tuple(records_of(view, view.entries(sweep.erased).values())),
            disputed=tuple(records_of(view, view.entries(sweep.disputed).values())),
            other_versions=tuple(
                records_of(view, (one for one in versions if one.body and one.position not in sweep.erased))
            ),
            receipts=len(telltales),
        )


def finish_erasures(store: Store) -> None:
    """Clears what erasures have left outside the ledger. It is safe to repeat, and to cut short."""
    unfinished = erasures.unfinished(store.ledger)
    if not unfinished:
        return
    from afterword.retrieval.purging import purge
    from afterword.workers.night.bookkeeping import forget

    scopes = [(Scope.of(store, name), position) for name, position in unfinished]
    for scope, position in scopes:
        erased = set(scope.view().entry(position).event.about)
        purge(scope, erased)
        forget(scope, erased)
    for database in {store.ledger, store.vectors, store.receipts}:
        database.scrub()
    for scope, position in scopes:
        head = scope.view().head
        with store.ledger.transaction() as connection:
            erasures.end(connection, head, position)
