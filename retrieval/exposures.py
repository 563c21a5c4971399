"""Which recalls showed a record before it was found wrong."""

from datetime import datetime

from afterword.ledger.kinds.fields import Model
from afterword.projections import lineage
from afterword.projections.scope import Scope
from afterword.projections.state import Entry, State, Status
from afterword.projections.view import View
from afterword.retrieval.receipts import holding_any, numbered, of_this_ledger


class Exposure(Model):
    """One recall that showed one record with no warning of what is now known."""

    receipt: str
    at: datetime
    actor: str
    session: str | None
    record: str
    status: Status  # the record's, now


def doubts_of(state: State) -> list[int]:
    """The events by which it stands withdrawn as wrong, or disputed."""
    by_verdict = state.verdict_event if state.verdict == "disputed" else None
    return list(filter(None, (*state.disputes, state.wrong and state.withdrawn, by_verdict)))


def found_wrong_at(entry: Entry) -> int | None:
    return min(doubts_of(entry.state), default=None)


def exposures(scope: Scope, view: View, record: Entry) -> list[Exposure]:
    """Of the record and of all that rests on it, oldest first."""
    wordings = (one for one in lineage.versions(view, record) if one.claim == record.claim)
    wrong = {
        one.position: (one, at) for one in (*wordings, *lineage.impact(view, record)) if (at := found_wrong_at(one))
    }
    held = holding_any(scope, wrong) if wrong else {}
    return [
        Exposure(
            receipt=receipt.id,
            at=receipt.recorded_at,
            actor=receipt.actor,
            session=receipt.session,
            record=wrong[position][0].id,
            status=wrong[position][0].status,
        )
        for receipt in of_this_ledger(view, numbered(scope, list(held)))
        for position in held[receipt.number]
        if not receipt.audit and receipt.position < wrong[position][1]
    ]
