"""Why a past `prepare` or recall did or did not show a record, worked out again from its receipt."""

from afterword.ledger.errors import Conflict, InvalidInput
from afterword.ledger.kinds.fields import Ref
from afterword.projections.scope import Scope
from afterword.projections.state import Entry
from afterword.retrieval.index.index import Index
from afterword.retrieval.prepare import prepare_again
from afterword.retrieval.ranking.explanation import explain_recall
from afterword.retrieval.recall import ready
from afterword.retrieval.receipts import Arrangement, Receipt, view_of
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
        found = _in_a_prepare(scope, index, receipt, receipt.prepared, entry)
    else:
        found = explain_recall(index, then, receipt, entry)
    if found.stage == "shown":
        raise Conflict("it was not shown, but the same call would show it now; `replay` says what has changed")
    return found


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


def _in_a_prepare(scope: Scope, index: Index, receipt: Receipt, arranged: Arrangement, entry: Entry) -> Explanation:
    view = scope.view()
    again = prepare_again(index, view, receipt, arranged)
    if entry.id in again.layout.items:
        return Explanation(record=entry.id, stage="shown", reason="")
    if why := again.passed_over.get(entry.id):
        return Explanation(record=entry.id, stage="passed over", reason=why)
    if entry.id in again.left_out:
        return Explanation(record=entry.id, stage="budget", reason=f"{receipt.budget:,} tokens had no room for it")
    request = again.request.model_copy(update={"budget": None})
    return explain_recall(index, view.at(receipt.position), request, entry, without=again.held)
