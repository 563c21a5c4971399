"""Verbs for the person who reviews: what awaits them, and their ruling."""

from typing import Annotated, Literal

from afterword.ledger import times
from afterword.ledger.errors import InvalidInput
from afterword.ledger.kinds.conditions import Condition
from afterword.ledger.kinds.fields import Name, Ref, Text, Time, spelt
from afterword.ledger.kinds.housekeeping import Decay, Verdict
from afterword.ledger.kinds.interpretations import Conditions
from afterword.projections import commands
from afterword.projections.records import Record
from afterword.projections.state import Entry
from afterword.projections.transaction import Author, Transaction
from afterword.projections.view import AsOf
from afterword.verbs.base import Verbs, verb
from afterword.workers.review.queue import Queued, review_queue

Ruling = Annotated[
    Literal["supported", "limited", "disputed", "inconclusive", "archive"],
    spelt(promote="supported", limit="limited", dispute="disputed", archived="archive"),
]


class Reviewing(Verbs):
    @verb("read")
    def review_queue(self, *, as_of: AsOf | None = None) -> list[Queued]:
        """The records that a person should look at, each with its `concerns`, longest waiting first."""
        return review_queue(self._scope, times.from_micros(times.now()), as_of)

    @verb("admin")
    def rule(
        self,
        record: Ref,
        verdict: Ruling,
        *,
        reason: Text,
        conditions: Conditions = (),
        review_at: Time | None = None,
        key: Name | None = None,
    ) -> Record:
        """Rule on a record: promote, limit, dispute or archive. It is shown as a ruling, not as proof.

        A limit holds under its `conditions`, or else under its `reason`. An archived record is dormant.
        Gives the record as it now stands.
        """
        if conditions and verdict != "limited":
            raise InvalidInput("conditions: only a ruling to limit takes them")
        if review_at and verdict == "archive":
            raise InvalidInput("review_at: an archived record is not reviewed again")
        if verdict == "limited" and not conditions:
            conditions = (Condition(text=reason),)

        def append(tx: Transaction, author: Author) -> Entry:
            if verdict == "archive":
                commands.respond(tx, author, record, Decay(reason=reason, key=key), ruling=True)
            else:
                content = Verdict(reason=reason, conditions=conditions, review_at=review_at, key=key)
                commands.respond(tx, author, record, content, verdict=verdict, ruling=True)
            return tx.find(record)

        return self._write(append)
