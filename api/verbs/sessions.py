"""Saying that a session is over."""

from afterword.ledger.errors import NotFound
from afterword.ledger.kinds.catalogue import OBSERVATIONS
from afterword.ledger.kinds.fields import Name
from afterword.ledger.kinds.housekeeping import Closure
from afterword.projections.records import Record, record_of
from afterword.projections.transaction import Transaction
from afterword.verbs.base import Verbs, verb


class Sessions(Verbs):
    @verb("write")
    def close_session(self, session: Name) -> Record:
        """Say that a session is over, so that the next night sums it up without waiting for it to go idle.

        Closing it twice changes nothing, and a later observation in it opens it again.
        """
        view = self._scope.view()
        latest = view.select(kinds=[*OBSERVATIONS, "closure"], session=session, limit=1, newest_first=True)
        if not latest:
            raise NotFound(f"session: nothing was observed in {session!r:.80}")
        if latest[0].kind == "closure":
            return record_of(view, latest[0])
        return self._write(Transaction.append, Closure(session=session, key=f"closure/{latest[0].id}"))
