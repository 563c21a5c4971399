"""A recall from start to finish: catch up with the ledger, rank, read the hits, fit the budget, leave a receipt.

A briefing shares the last two steps and needs no index, so NumPy and FAISS are imported only where they are used.
"""

from datetime import datetime
from typing import TYPE_CHECKING, Any

from afterword.ledger import limits
from afterword.ledger.errors import InvalidInput
from afterword.ledger.log import Progress
from afterword.ledger.times import from_micros, now
from afterword.projections.scope import Scope
from afterword.projections.view import AsOf, View, moment_of
from afterword.projections.write.transaction import Author
from afterword.retrieval import receipts
from afterword.retrieval.policy import Policy
from afterword.retrieval.prompts.lines import Moment
from afterword.retrieval.prompts.packing import pack
from afterword.retrieval.results import Hit, Indexed, Recalled, Request, Statement
from afterword.retrieval.withholding import Withholding

if TYPE_CHECKING:
    from afterword.retrieval.index.index import Index
    from afterword.retrieval.profile.listing import Profile


def recall(scope: Scope, author: Author, as_of: AsOf | None, **asked: Any) -> Recalled:
    """`asked` are the fields of a `Request`."""
    from afterword.retrieval.embedding.selection import notice_of
    from afterword.retrieval.erasure import names_any
    from afterword.retrieval.profile.listing import with_profile
    from afterword.retrieval.ranking.hits import hits_of
    from afterword.retrieval.ranking.pipeline import rank

    index, view = ready(scope, as_of)
    request = request_in(view, as_of, **asked)
    ranking = rank(index, view, request)
    hits = with_profile(index, view, request, hits_of(view, request, ranking))
    facts = {
        "policy": ranking.policy_version,
        "model": index.model.name,
        "pending": ranking.pending,
        "more": ranking.more,
    }
    # Agents that were at work during an erasure still have the name in their context, and go on asking.
    erased = index.snapshot.contents.subjects_erased_lately()
    wordless = bool(erased) and names_any(view, request, erased)
    return deliver(
        scope, author, view, request, hits, wordless=wordless, notice=notice_of(scope, index.model), **facts
    )


def ready(scope: Scope, as_of: AsOf | None = None, *, patient: bool = False) -> tuple["Index", View]:
    """The view to rank in, and the scope's index by the model of that time, caught up with it."""
    from afterword.retrieval.index.index import SERVER_BACKLOG, index_of

    index = index_of(scope, view := scope.view(as_of))
    if not index.covers(view):
        most_pending = SERVER_BACKLOG if scope.store.serving and not patient else None
        view = index.catch_up(None if as_of is None else view.position, most_pending=most_pending)
    return index, view


def request_in(view: View, as_of: AsOf | None = None, **asked: Any) -> Request:
    """None stands for the default, which for `at` is now in this machine's zone."""
    given = {name: value for name, value in asked.items() if value is not None or name not in Request.model_fields}
    request = Request.model_validate(given if "at" in given else given | {"at": now_in(view, as_of).astimezone()})
    # A receipt keeps both whole. The model has no such rule, since receipts of any size must still be read.
    for name, value in (("context", request.context), ("where", request.where)):
        if value and len(repr(value)) > limits.TEXT:
            raise InvalidInput(f"{name}: it takes more than {limits.TEXT:,} characters")
    return request


def now_in(view: View, as_of: AsOf | None = None) -> datetime:
    """A recall from the past takes place then."""
    if as_of is not None and not isinstance(as_of, int):
        return moment_of(view, as_of) or from_micros(now())
    is_past = 0 < view.position < view.head.position
    return from_micros(min(view.entry(view.position).event.recorded_at, now()) if is_past else now())


def deliver(
    scope: Scope,
    author: Author,
    view: View,
    request: Request,
    hits: list[Hit],
    notice: str | None = None,
    **facts: Any,
) -> Recalled:
    """The last stage, which a briefing shares. `facts` are for the receipt."""
    trial = Withholding(scope, author, view, request.session, request.context)
    hits = trial.filter(hits)
    rules_first = bool(facts.get("briefing"))
    marks = {"more": facts.get("more", 0), "moment": Moment(request.at, request.session)}
    packed = None if request.budget is None else pack(hits, request.budget, rules=rules_first, **marks)
    fitted = packed.hits if packed else hits
    held = packed.shown if packed else [member for hit in hits for member in hit.bundle.members()]
    facts["bundled"] = sorted({record.position for record in held} - {hit.position for hit in fitted})
    shown = [(hit.id, hit.score) for hit in fitted]
    left_out = len(hits) - len(fitted)
    if rules_first:
        facts["rules_left_out"] = sum(hit.pinned for hit in hits) - sum(hit.pinned for hit in fitted)
    facts.update(position=view.position, head=view.head.position, left_out=left_out, withheld=trial.withheld)
    facts["later"] = {hit.id: [one.id for one in hit.bundle.later] for hit in fitted if hit.bundle.later}
    receipt = receipts.issue(scope, author, request, shown, situated=True, **facts)
    return Recalled(
        hits=tuple(fitted),
        receipt=receipt.id,
        query=request.query,
        at=request.at,
        session=request.session,
        position=view.position,
        budget=request.budget,
        left_out=left_out,
        rules_first=rules_first,
        rules_left_out=receipt.rules_left_out,
        more=receipt.more,
        pending=receipt.pending,
        notice=notice,
    )


def _within_budget(hits: list[Hit], request: Request) -> list[Hit]:
    return (
        hits
        if request.budget is None
        else pack(hits, request.budget, moment=Moment(request.at, request.session)).hits
    )


def find(index: "Index", view: View, request: Request, policy: Policy | None = None) -> list[Hit]:
    """The hits that a recall would give, with no receipt."""
    from afterword.retrieval.profile.listing import with_profile
    from afterword.retrieval.ranking.hits import hits_of
    from afterword.retrieval.ranking.pipeline import rank

    return _within_budget(
        with_profile(index, view, request, hits_of(view, request, rank(index, view, request, policy))), request
    )


def rehearse(scope: Scope, as_of: AsOf | None, **asked: Any) -> list[Hit]:
    index, view = ready(scope, as_of, patient=True)
    return find(index, view, request_in(view, as_of, **asked))


def profile(scope: Scope, as_of: AsOf | None, subject: str | None, at: object) -> list[Statement]:
    if not scope.view(as_of).position:
        return []
    found = unread_profile(scope, as_of, subject, at)
    return found.statements(found.lines)


def unread_profile(scope: Scope, as_of: AsOf | None, subject: str | None, at: object = None) -> "Profile":
    from afterword.retrieval.profile.listing import Profile

    index, view = ready(scope, as_of, patient=True)
    return Profile(index, view, request_in(view, as_of, query="", at=at), subject)


def catch_up(scope: Scope, progress: Progress | None) -> Indexed:
    from afterword.retrieval.index.index import caught_up_in_time

    index, view = caught_up_in_time(scope, progress)
    contents, vectors = index.snapshot
    records = int(contents.records_up_to.values[-1])
    return Indexed(position=view.position, records=records, passages=len(vectors), model=index.model.name)
