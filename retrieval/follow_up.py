"""What became of a recall: which of its records were cited, and all that has happened to each since."""

from collections.abc import Hashable

from pydantic import Field

from afterword.ledger.errors import NotFound
from afterword.ledger.kinds.fields import Model
from afterword.projections.changes import Standing, belief, turns
from afterword.projections.records import Cause, Record, causes_of, record_fields
from afterword.projections.scope import Scope
from afterword.projections.search import responses_holding
from afterword.projections.state import Entry, Status
from afterword.projections.view import AsOf, View, moment_of
from afterword.retrieval.exposures import doubts_of
from afterword.retrieval.receipt_model import Receipt


class Followed(Record):
    """A record that a prompt held, as it stands now."""

    score: float | None = Field(description="None if it was no hit, and came in the bundle of one.")
    then: Status
    signals: tuple[str, ...] = Field(description="The feedback that names this receipt. `used` is a citation.")
    since: tuple[Cause, ...] = Field(description="Each later correction, revision, challenge, verdict or ruling.")
    found_wrong: bool = Field(description="It has been corrected or put in doubt since, even if that was answered.")


class FollowUp(Model):
    receipt: Receipt
    prompt: str = Field(description="As it was shown, less the records that have been erased.")
    records: tuple[Followed, ...]


def follow_up(scope: Scope, receipt: Receipt, as_of: AsOf | None) -> FollowUp:
    from afterword.retrieval.citations import prompt_of

    packed = prompt_of(scope, receipt)  # first, as it refuses a receipt of events that the ledger lacks
    view = scope.view(as_of)
    moment = moment_of(view, as_of)
    if receipt.position > view.position or (moment and receipt.recorded_at > moment):
        raise NotFound(f"the recall {receipt.id} had not been made yet")
    past, scores = view.at(receipt.position), {shown.position: shown.score for shown in receipt.shown}
    then = past.entries([*scores, *receipt.bundled, *(record.position for record in packed.shown)])
    now = view.entries(then)

    signals = _signals(view, receipt, now)
    turned = turns(view, now, receipt.position, _with_doubts)
    challenged = view.linked([n for n, entry in now.items() if entry.state.contested], "about", ["defeater"])
    later = {n: sorted({*(one.since for one in turned[n]), *challenged.get(n, ())}) for n in now}
    causes = causes_of(view, view.entries(n for each in later.values() for n in each if n > past.position).values())
    records = [
        Followed(
            **fields,
            score=scores.get(n),
            then=then[n].status,
            signals=tuple(dict.fromkeys(signals[n])),
            since=tuple(causes[at] for at in later[n] if at in causes),
            found_wrong=any(_is_new_doubt(one, past.position) for one in turned[n]),
        )
        for n, fields in zip(now, record_fields(view, now.values()), strict=True)
    ]
    return FollowUp(receipt=receipt, prompt=packed.text, records=tuple(records))


def _with_doubts(standing: Standing) -> Hashable:
    """A second correction leaves a status as it was, and is news all the same."""
    state = standing.state
    return belief(standing), state.disputes, state.withdrawn, state.successors, state.verdict


def _is_new_doubt(standing: Standing, after: int) -> bool:
    return max(doubts_of(standing.state), default=0) > after


def _signals(view: View, receipt: Receipt, records: dict[int, Entry]) -> dict[int, list[str]]:
    found: dict[int, list[str]] = {position: [] for position in records}
    for one in view.entries(responses_holding(view, records, receipt.id, receipt.position)).values():
        if one.event.signal and one.payload.get("receipt") == receipt.id and not one.state.withdrawn:
            found[one.event.about[0]].append(one.event.signal)
    return found
