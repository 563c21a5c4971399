"""Starting and stopping trials, and closing a session with the outcome that they learn from."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from afterword.ledger.errors import InvalidInput, NotFound
from afterword.ledger.kinds.catalogue import OBSERVATIONS
from afterword.ledger.kinds.housekeeping import Closure, Odds
from afterword.projections.records import Record, record_of
from afterword.projections.scope import Scope
from afterword.projections.state import Entry
from afterword.projections.trials import RUNNING, STOPPED, first_started, latest_odds
from afterword.projections.view import AsOf, View
from afterword.projections.write.transaction import Author, Transaction
from afterword.retrieval import draws, receipts
from afterword.retrieval.draws import Drawn, Participant
from afterword.workers.review.trial_report import TrialReport


def report(scope: Scope, as_of: AsOf | None = None) -> TrialReport:
    from afterword.workers.review import trials

    return trials.report(scope.view(as_of), scope.store if as_of is None else None)


def switch(scope: Scope, author: Author, *, running: bool) -> TrialReport:
    def append(tx: Transaction) -> None:
        if (odds := latest_odds(tx.view())).running != running:
            content = Odds(reason=f"Trials are {'started' if running else 'stopped'}.")
            tx.append(author, content, signal=RUNNING if running else STOPPED, chances=tuple(odds.chances.items()))

    scope.write(append)
    return report(scope)


def close_session(scope: Scope, author: Author, closure: Closure) -> Record:
    """The outcome goes to each scope whose lessons the session drew for. If that is cut short, a retry ends it."""
    view = scope.view()
    is_observed = _latest(view, closure.session) is not None
    here, elsewhere = (
        _drawn_here(scope, view, closure.session, is_observed),
        _drawn_elsewhere(scope, closure.session),
    )
    if not (is_observed or here or elsewhere or receipts.listed(scope, session=closure.session, limit=1)):
        raise NotFound(
            f"session: nothing was observed or recalled in {closure.session!r:.80}, or its receipts have expired"
        )
    outcome = closure.score if author.trusted_with_outcomes else None

    def file(drawn: Mapping[str, Drawn], tx: Transaction) -> None:
        for name, its_draws in drawn.items() if outcome is not None else ():
            draws.file(tx, author, name, its_draws, outcome)

    def append(tx: Transaction) -> Entry:
        latest = _latest(tx.view(), closure.session)
        file(here, tx)
        if latest and _is_closed(latest, author, closure):
            return latest
        return tx.append(author, closure, self_reported=closure.outcome is not None and outcome is None)

    entry, view = scope.write(append)
    for other, drawn in elsewhere.items() if outcome is not None else ():
        other.write(partial(file, drawn))
    return record_of(view, entry)


def _latest(view: View, session: str) -> Entry | None:
    found = view.select(kinds=[*OBSERVATIONS, "closure"], session=session, limit=1, newest_first=True)
    return found[0] if found else None


def _is_closed(latest: Entry, author: Author, closure: Closure) -> bool:
    """Whether this closure would say nothing new."""
    if latest.kind != "closure":
        return False
    said: dict[str, Any] = closure.model_dump(include={"outcome", "context"}, exclude_defaults=True)
    vouches = latest.event.self_reported and author.trusted_with_outcomes and "outcome" in said
    return not vouches and all(latest.payload.get(name) == value for name, value in said.items())


def _drawn_here(scope: Scope, view: View, session: str, is_observed: bool) -> dict[str, Drawn]:
    """By the scope's own session, or else by the one session of that name that came from another scope."""
    if first_started(view) is None:
        return {}
    if (own := _drawn(scope, view, Participant.of(view, session))) or is_observed:
        return own
    visitors = draws.called(scope.store, view, session)
    if len(visitors) > 1:
        raise InvalidInput(f"session: several scopes have one called {session!r:.80}; close each in its own")
    return _drawn(scope, view, visitors[0]) if visitors else {}


def _drawn_elsewhere(scope: Scope, session: str) -> dict[Scope, dict[str, Drawn]]:
    found = {}
    for other in (Scope.of(scope.store, name) for name in draws.visited_from(scope.store, scope.name)):
        view = other.view()
        if drawn := _drawn(other, view, Participant.of(view, session, scope.name)):
            found[other] = drawn
    return found


def _drawn(scope: Scope, view: View, who: Participant) -> dict[str, Drawn]:
    """Under its name, if it drew."""
    drawn = draws.drawn_by(scope.store, view, who)
    return {who.name(view): drawn} if drawn.draws else {}
