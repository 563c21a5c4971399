"""An erasure from start to finish. `retrieval/erasure.py` lists every place that it has to clear."""

from typing import TYPE_CHECKING, Any

from pydantic import Field

from afterword.ledger import erasures, limits
from afterword.ledger.errors import InvalidInput
from afterword.ledger.kinds.fields import Model, Ref
from afterword.ledger.kinds.housekeeping import Erasure
from afterword.ledger.store import Store
from afterword.projections.records import Record, records_of, text_of
from afterword.projections.scope import Scope
from afterword.projections.state import Entry
from afterword.projections.view import View
from afterword.projections.write import checks
from afterword.projections.write.erasure import Sweep
from afterword.projections.write.transaction import Author
from afterword.retrieval import receipts

if TYPE_CHECKING:
    from afterword.retrieval.index.index import Index
    from afterword.retrieval.repeats import Repeats

_NEAREST = 100  # records that are read for repeats of a statement, beside all those that have its words


class Erased(Model):
    """What an erasure did, or after a preview what it would do."""

    event: str | None = Field(description="The erasure's id. None after a preview, or if nothing matched.")
    erased: tuple[Record, ...] = Field(description="Only a preview shows their text.")
    disputed: tuple[Record, ...] = Field(description="They rest on erased evidence, and on other evidence too.")
    other_versions: tuple[Record, ...] = Field(description="With another text or subject. They are kept.")
    receipts: int = Field(description="How many lose their query. With `everything` they are deleted.")
    aliases: tuple[Record, ...] = Field(
        (), description="A model's, so the other name's records are kept. Erase that name too if they are right."
    )
    keys: tuple[str, ...] = Field(
        (), description="After `everything`, API keys that still name the scope, as this role may not change keys."
    )


class Forgotten(Erased):
    related: tuple[Record, ...] = Field(description="On the same topic, and kept. Name any that should go too.")


def erase(
    scope: Scope,
    author: Author,
    chosen: tuple[Ref | None, str | None, str | None, bool],
    erasure: Erasure | None,
    unchanged_since: int | None = None,
) -> Erased:
    """`chosen` is a record, a subject, a session or everything. With no `erasure` to append, it is a preview."""
    if [*chosen[:3], chosen[3] or None].count(None) != 3:
        raise InvalidInput("give exactly one of record, subject, session and everything")
    view = scope.view()
    return _carry_out(scope, author, view, Sweep.of(view, *chosen), erasure, unchanged_since)


def forget(scope: Scope, author: Author, statements: Any, erasure: Erasure | None) -> Forgotten:
    """`statements` are ids."""
    from afterword.retrieval.recall import ready

    index, view = ready(scope, patient=True)
    named = [view.find(one) for one in statements]
    going, related = list(named), []
    for statement in filter(text_of, named):
        found = repeats(index, view, statement)
        going += found.sure
        related += found.related
    sweep = Sweep({position for one in going for position in Sweep.of(view, one, None, None, False).records})
    done = _carry_out(scope, author, view, sweep, erasure)
    kept = {one.position: one for one in related if one.position not in sweep.erased}
    return Forgotten(**vars(done), related=tuple(records_of(view, kept.values())))


def repeats(index: "Index", view: View, statement: Entry) -> "Repeats":
    from afterword.retrieval.recall import find, request_in
    from afterword.retrieval.repeats import repeats_of

    request = request_in(view, query=text_of(statement)[: limits.QUERY], k=_NEAREST, dormant=True)
    return repeats_of(view, index.model, statement, {hit.position for hit in find(index, view, request)})


def _carry_out(
    scope: Scope,
    author: Author,
    view: View,
    sweep: Sweep,
    erasure: Erasure | None,
    unchanged_since: int | None = None,
) -> Erased:
    from afterword.retrieval.erasure import revealing_receipts
    from afterword.workers.tuning import gold

    sweep.read(view)  # the long part, which writers need not wait for
    sweep.add(view, gold.expecting(view, sweep.erased))
    _hold_to_preview(view, sweep, unchanged_since)
    judged: set[int] = set()
    revealing = revealing_receipts(scope, view, sweep, judged)
    aliases, event = records_of(view, sweep.aliases_not_followed(view)), None
    if erasure:
        scope.store.background.settle(scope.name)  # or a vector might be stored just after it was erased
        # First, because after a crash nothing could tell which these were.
        receipts.blank_numbered(scope, revealing)
        before = len(sweep.erased)
        event = _append(scope, author, sweep, erasure, unchanged_since)
        view = scope.view()
        # Recalls went on meanwhile. One that ends later still sees the erasure, and blanks its own receipt.
        also = revealing_receipts(scope, view, sweep, judged if len(sweep.erased) == before else set())
        receipts.blank_numbered(scope, also)
        revealing += also
        if revealing and not event:
            scope.store.receipts.scrub()
        finish_erasures(scope.store)
    return Erased(
        event=event,
        erased=tuple(records_of(view, view.entries(sweep.erased).values())),
        disputed=tuple(records_of(view, view.entries(sweep.disputed).values())),
        other_versions=tuple(records_of(view, sweep.versions_kept(view))),
        receipts=len(revealing),
        aliases=tuple(aliases),
        keys=tuple(erasures.keys_naming(scope.store.ledger, scope.name) if erasure and sweep.everything else ()),
    )


def _hold_to_preview(view: View, sweep: Sweep, position: int | None) -> None:
    """An erasure must reach nothing that its preview, at that position, could not have listed."""
    if position is None:
        return
    if max([*sweep.erased, *sweep.disputed], default=0) > position:
        raise checks.Stale(f"it would now reach events after position {position}; preview it again")
    then = view.at(position).entries(sweep.records & sweep.erased.keys())
    for entry in view.entries(then).values():
        checks.unchanged(then[entry.position], entry, position)


def _append(
    scope: Scope, author: Author, sweep: Sweep, erasure: Erasure, unchanged_since: int | None
) -> str | None:
    from afterword.retrieval.policy import latest_change
    from afterword.workers.tuning import policies

    with scope.transaction() as tx:
        sweep.read(tx.view())
        _hold_to_preview(tx.view(), sweep, unchanged_since)
        if sweep.everything:
            erasures.begin_with_name(tx.connection, tx.head)
        if not sweep.erased:
            return None
        live = latest_change(tx.view())
        tx.entries.load(sweep.erased)
        event = tx.append(author, erasure, about=tuple(sweep.erased))
        if live and live.position in sweep.erased and not sweep.everything:
            policies.restate(tx, author, live)
        return event.id


def finish_erasures(store: Store) -> None:
    """Clears what erasures have left outside the ledger. It is safe to repeat, and to cut short."""
    if unfinished := erasures.unfinished(store.ledger):
        from afterword.retrieval.erasure import finish

        finish(store, unfinished)
