"""Why a past `prepare` or recall did or did not show a record, worked out again from its receipt."""

from afterword.ledger.errors import Conflict, InvalidInput
from afterword.ledger.kinds.fields import Ref
from afterword.projections.scope import Scope
from afterword.projections.state import Entry
from afterword.retrieval.prepare import prepare_again
from afterword.retrieval.ranking.explanation import explain_recall
from afterword.retrieval.recall import find, ready
from afterword.retrieval.receipt_model import Receipt
from afterword.retrieval.receipts import view_of
from afterword.retrieval.results import Explanation, Stage

_PARTS = {"rule": "a rule", "profile": "in the profile", "record": "a record", "conversation": "an earlier message"}


def explain(scope: Scope, receipt: Receipt, record: Ref) -> Explanation:
    then, entry = view_of(scope, receipt), scope.view().find(record)
    if known := _on_the_receipt(receipt, entry):
        return Explanation(record=entry.id, stage=known[0], reason=known[1])
    if receipt.briefing or receipt.reminder or receipt.volunteered:
        raise InvalidInput("receipt: it did not show the record, but only a `prepare` or a `recall` can say why")
    if receipt.erased or receipt.audit:
        raise InvalidInput("receipt: it did not show the record, and it lacks the query that would say why")
    index, entry = ready(scope, receipt.position, patient=True)[0], then.entry(entry.position)
    if receipt.prepared:
        again = prepare_again(index, scope.view(), receipt, receipt.prepared)
        shown, request = again.shown, again.request.model_copy(update={"budget": None})
        found = explain_recall(index, then, request, entry, without=again.held)
        if found.stage not in ("status", "reach"):
            known = (
                ("budget", "there was no room for it") if entry.id in again.left_out else again.offer.why_not(entry)
            )
    else:
        shown, found = find(index, then, receipt), explain_recall(index, then, receipt, entry)
    if any(hit.id == entry.id for hit in shown):
        raise Conflict("it was not shown, but the same call would show it now; `replay` says what has changed")
    if found.stage == "shown" and not known:
        known = "budget", "it was found, but the profile or other hits took its place"
    return Explanation(record=entry.id, stage=known[0], reason=known[1]) if known else found


def _on_the_receipt(receipt: Receipt, entry: Entry) -> tuple[Stage, str] | None:
    arranged = receipt.prepared
    for place, shown in enumerate(receipt.shown):
        if shown.id == entry.id:
            what = _PARTS[arranged.parts[place]] if arranged else f"hit {place + 1} of {len(receipt.shown)}"
            return "shown", f"it was {what}"
    if entry.id in receipt.withheld:
        return "trial", "a trial withheld it"
    if arranged and entry.position in arranged.held_positions:
        return "passed over", "it was among the caller's own messages"
    if entry.position in receipt.bundled:
        return "shown", "it came with another record"
    if entry.position > receipt.position:
        return "status", "it had not been recorded yet"
    return None
