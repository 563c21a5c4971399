"""A recall from start to finish, with or without a receipt."""

from afterword.projections.scope import Scope
from afterword.projections.view import AsOf, View
from afterword.retrieval.delivery import within_budget
from afterword.retrieval.hits import hits_of
from afterword.retrieval.index.following import Index
from afterword.retrieval.index.keeping import index_of
from afterword.retrieval.pipeline import Ranking, rank
from afterword.retrieval.policy import Policy
from afterword.retrieval.request import Request
from afterword.retrieval.results import Hit

_SERVER_BACKLOG = 128  # records that a server embeds while its caller waits


def ready(scope: Scope, as_of: AsOf | None = None, *, patient: bool = False) -> tuple[Index, View]:
    """The scope's index, caught up with the ledger, and the view to rank in."""
    index = index_of(scope)
    view = index.catch_up(most_pending=_SERVER_BACKLOG if scope.store.serving and not patient else None)
    return index, view if as_of is None else view.at(as_of)


def find(index: Index, view: View, request: Request, policy: Policy | None = None) -> list[Hit]:
    """The hits that a recall would give, with no receipt."""
    return within_budget(hits_of(view, request, rank(index, view, request, policy)), request)


def rerun(scope: Scope, request: Request, position: int | None = None, policy: Policy | None = None) -> Ranking:
    """Ranks as the ledger stood at `position`, under the policy that was live then or another.

    It leaves no receipt. `rerun(scope, receipt, receipt.position)` gives what that receipt showed.
    """
    return rank(*ready(scope, position, patient=True), request, policy)
