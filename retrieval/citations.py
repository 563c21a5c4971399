"""Makes a receipt's prompt again, and records which of its records an answer cited."""

from collections.abc import Iterable
from itertools import product

from afterword.ledger.errors import NotFound
from afterword.ledger.kinds.catalogue import RECORDS
from afterword.ledger.kinds.responses import Feedback
from afterword.projections.scope import Scope
from afterword.projections.state import Entry
from afterword.projections.view import View
from afterword.projections.write import commands
from afterword.projections.write.transaction import Author, Transaction
from afterword.retrieval.bundles.assembly import bundled_fields
from afterword.retrieval.prompts.layout import Item, Layout
from afterword.retrieval.prompts.lines import Moment, erased
from afterword.retrieval.prompts.packing import Packed, pack
from afterword.retrieval.prompts.tags import find_citations
from afterword.retrieval.receipt_model import Arrangement, Receipt
from afterword.retrieval.receipts import view_of
from afterword.retrieval.reminders.lessons import Lesson, Lessons, reminder
from afterword.retrieval.results import Bundled, Citations
from afterword.retrieval.withholding import without

_MOST_LOOKED_UP = 1_000  # ids in one output; any further tags are taken as invented


class _ErasedSince(Entry):
    """It keeps the place in a prompt that it had."""

    @property
    def is_current(self) -> bool:
        return not (self.state.withdrawn or self.state.successors or self.state.suggested)


class _AsShown(View):
    """Any other view passes over what was erased later, as though it had never been."""

    def entries(self, positions: Iterable[int]) -> dict[int, Entry]:
        return {
            position: _ErasedSince(one.event, one.hash, one.state, one.since, None, {"text": "(erased)"})
            if (one.state.erased or 0) > self.position
            else one
            for position, one in super().entries(positions).items()
        }


def prompt_of(scope: Scope, receipt: Receipt) -> Packed[Bundled]:
    """The same text as was shown, with `(erased)` in the place of each record that has been erased since."""
    then = view_of(scope, receipt)
    view = _AsShown(then.reader, then.scope, then.head, then.position)
    entries = list(view.entries(shown.position for shown in receipt.shown).values())
    later = {one.position: [int(n.partition("-")[0]) for n in one.later] for one in receipt.shown if one.later}
    fields = bundled_fields(view, entries, receipt.session, receipt.context, None if receipt.prepared else later)
    hits = without(list(map(Bundled.model_validate, fields)), receipt.withheld)
    moment = Moment(receipt.at, receipt.session)
    if receipt.prepared:
        return _laid_out(receipt, receipt.prepared, hits, moment)
    packed = _packed(receipt, hits, moment)
    if len(packed.hits) < len(hits):  # they fitted in the words of their time
        packed = _packed(receipt.model_copy(update={"budget": None}), hits, moment)
    if receipt.situated and any(one.status == "erased" for one in packed.shown):
        # The room that erased words have left is not for records that the budget kept out.
        held = {*receipt.bundled, *(shown.position for shown in receipt.shown)}
        while unseen := [one.id for one in packed.shown if one.position not in held]:
            packed = _packed(receipt, without(packed.hits, unseen), moment)
    if receipt.reminder:
        withheld = [int(one.partition("-")[0]) for one in receipt.withheld]
        lessons = Lessons(scope.store.ledger.run_sql, scope.name, receipt.position, lambda _all: withheld)
        text = reminder(
            [lessons.at(hit.position, receipt.session) or Lesson(hit.id, 0.0, erased(hit)) for hit in packed.hits]
        )
        return Packed(text, packed.hits, list(packed.hits))
    return packed


def _packed(receipt: Receipt, hits: list[Bundled], moment: Moment) -> Packed[Bundled]:
    return pack(
        hits,
        receipt.budget,
        left_out=receipt.left_out,
        rules=receipt.briefing,
        rules_left_out=receipt.rules_left_out,
        more=receipt.more,
        moment=moment if receipt.situated else None,
    )


def _laid_out(receipt: Receipt, arranged: Arrangement, hits: list[Bundled], moment: Moment) -> Packed[Bundled]:
    places = {shown.id: place for place, shown in enumerate(receipt.shown)}
    changed = arranged.changed or [()] * len(places)
    links = arranged.links or [tuple(product(changed[n], one.later)) for n, one in enumerate(receipt.shown)]
    layout = Layout(moment, arranged.citations, None if hits else receipt.budget, arranged.compact)
    layout.take(
        [
            Item(hit, arranged.parts[n], arranged.spans[n], receipt.shown[n].later, links[n])
            for hit in hits
            for n in [places[hit.id]]
        ]
    )
    shown = [record for hit in hits for record in (hit, *hit.bundle.replacements, *hit.bundle.contradictions)]
    return Packed(layout.text(receipt.rules_left_out, receipt.left_out + receipt.more), hits, shown)


def cite(scope: Scope, author: Author, receipt: Receipt, output: str) -> Citations:
    """A record counts once for a receipt, however often it is cited and however often this is called."""
    mentions = find_citations(output, prompt_of(scope, receipt).shown)

    def record_use(tx: Transaction) -> None:
        # Evidence can also be a correction, a defeater or feedback, and those take no feedback.
        for record in (one for one in mentions.cited if one.kind in RECORDS):
            key = f"cite/{receipt.id}/{record.id}"
            if not tx.find(record).state.erased and not tx.with_key(key):
                used = Feedback(signal="used", receipt=receipt.id, session=receipt.session, key=key)
                commands.respond(tx, author, record, used)

    if mentions.cited and not receipt.audit:
        scope.write(record_use)
    view = scope.view()
    real = {written: _id_of(view, written) for written in (*mentions.tags, *mentions.bare)[:_MOST_LOOKED_UP]}
    return Citations(
        receipt=receipt.id,
        cited=tuple(record.id for record in mentions.cited),
        not_shown=tuple(dict.fromkeys(filter(None, real.values()))),
        invented=tuple(written for written in mentions.tags if not real.get(written)),
    )


def _id_of(view: View, written: str) -> str | None:
    try:
        return view.find(written).id
    except NotFound:
        return None
