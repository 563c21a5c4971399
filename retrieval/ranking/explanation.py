"""Why a recall did or did not show a record."""

from collections.abc import Collection
from typing import Any

import numpy as np

from afterword.ledger.kinds.catalogue import RECORDS
from afterword.ledger.kinds.fields import Ref
from afterword.projections.lineage import in_reach, why_unrecalled
from afterword.projections.scope import Scope
from afterword.projections.state import Entry
from afterword.projections.view import AsOf, View
from afterword.retrieval.index.index import Index
from afterword.retrieval.policy import FEATURES, Policy
from afterword.retrieval.prompts.packing import pack, tokens_of
from afterword.retrieval.ranking.eligibility import passing_test
from afterword.retrieval.ranking.hits import hits_of
from afterword.retrieval.ranking.pipeline import Ranking, rank
from afterword.retrieval.ranking.relevance import relevance_of
from afterword.retrieval.recall import ready, request_in
from afterword.retrieval.results import Explanation, Request, Stage


def why_not(scope: Scope, record: Ref, as_of: AsOf | None, **asked: Any) -> Explanation:
    index, view = ready(scope, as_of)
    request, entry = request_in(view, as_of, **asked), scope.view().find(record)
    if entry.position > view.position:
        return Explanation(record=entry.id, stage="status", reason="it had not been recorded yet")
    return explain_recall(index, view, request, view.entry(entry.position))


def explain_recall(
    index: Index,
    view: View,
    request: Request,
    entry: Entry,
    policy: Policy | None = None,
    without: Collection[int] = (),
) -> Explanation:
    if barred := _barred(index, view, request, entry):
        return Explanation(record=entry.id, stage=barred[0], reason=barred[1])
    ranking = rank(index, view, request, policy, without=without)
    proposed = entry.position in ranking.candidates.positions or _place(ranking, entry) is not None
    scored = ranking if proposed else rank(index, view, request, policy, consider=entry.position, without=without)
    if not len(scored.candidates.positions):
        return Explanation(record=entry.id, stage="floor", reason="the query is blank")

    found, place = scored.candidates, _place(scored, entry)
    finalists = scored.finalists if place is not None else None
    row = finalists.matched[place] if finalists else found.positions.searchsorted(entry.position)
    parts = found.parts(scored.policy)[row]
    numbers = {
        "similarity": float(found.feature("meaning")[row]),
        "best_similarity": float(found.feature("meaning").max()),
        "keyword_share": float(found.coverage[row]),
        "relevance": float(finalists.relevance[place] if finalists else relevance_of(parts)),
    }
    if finalists:
        numbers["score"] = float(finalists.scores[place])
    if ranking.hits:
        numbers["lowest_score_shown"] = ranking.hits[-1].score
    if any(hit.position == entry.position for hit in ranking.hits):
        stage, reason = _among_finalists(ranking, request, entry, numbers)
    elif entry.position in scored.folded:
        stage, reason = (
            "diversity",
            f"it repeats {view.entry(scored.folded[entry.position]).id}, which stands for it",
        )
    elif not scored.relevant[row]:
        stage, reason = _below_floor(scored, numbers, embedded=entry.position <= index.snapshot.vectors.position)
    elif not proposed:
        stage, reason = "candidates", f"{len(ranking.candidates.positions)} others are nearer in meaning or words"
    else:
        stage, reason = _among_finalists(ranking, request, entry, numbers)
    if stage == "shown" and request.budget is not None:
        stage, reason = _over_budget(view, request, ranking, entry, numbers) or (stage, reason)
    factors = {name: float(values[place]) for name, values in finalists.factors.items()} if finalists else {}
    return Explanation(
        record=entry.id,
        stage=stage,
        reason=reason,
        numbers=numbers,
        parts={name: float(part) for name, part in zip(FEATURES, parts, strict=True) if part},
        factors={name: factor for name, factor in factors.items() if factor != 1},
    )


def _barred(index: Index, view: View, request: Request, entry: Entry) -> tuple[Stage, str] | None:
    event = entry.event
    if entry.kind not in RECORDS:
        return "status", f"it is {entry.kind}, and only observations and interpretations are recalled"
    if entry.status == "superseded":
        successors = ", ".join(one.id for one in view.entries(entry.state.successors).values())
        return "status", f"it is superseded by {successors}"
    if entry.status in ("erased", "withdrawn", "suggested"):
        return "status", f"it is {entry.status}"
    if why := why_unrecalled(entry):
        return "status", why
    if entry.state.dormant and not request.dormant:
        return "status", "it is dormant, and dormant records were not asked for"
    if not in_reach(event, None if request.session is None else view.token("session", request.session)):
        return "reach", "it stays in its own session"
    if request.kinds and entry.kind not in request.kinds:
        return "filter", f"its kind, {entry.kind}, is not among {', '.join(request.kinds)}"
    for name, test in request.where.items():
        if not passing_test(index.snapshot.contents, view, name, test)[entry.position]:
            return "filter", f"its {name} does not pass {test!r}"
    return None


def _place(ranking: Ranking, entry: Entry) -> int | None:
    positions = ranking.finalists.positions.tolist() if ranking.finalists else []
    return positions.index(entry.position) if entry.position in positions else None


def _below_floor(ranking: Ranking, numbers: dict[str, float], *, embedded: bool) -> tuple[Stage, str]:
    if not embedded:
        return "pending", "it is not embedded yet, and holds too few of the keywords"
    if ranking.relevant.any():
        policy, similarity = ranking.policy, numbers["similarity"]
        least = policy.trailing * float(relevance_of(ranking.candidates.parts(policy))[ranking.relevant].max())
        if similarity >= policy.hit_floor:
            numbers["floor"] = least
            return "floor", f"its relevance, {numbers['relevance']:.2f}, trails the best: the floor is {least:.2f}"
        numbers["floor"] = policy.hit_floor
        return "floor", f"its similarity, {similarity:.2f}, is below the floor of {policy.hit_floor:.2f}"
    floor = numbers["floor"] = float(ranking.needed[ranking.candidates.feature("meaning").argmax()])
    best = numbers["best_similarity"]
    return "floor", f"recall abstained: the best similarity, {best:.2f}, is below the floor of {floor:.2f}"


def _among_finalists(
    ranking: Ranking, request: Request, entry: Entry, numbers: dict[str, float]
) -> tuple[Stage, str]:
    for number, hit in enumerate(ranking.hits, start=1):
        if hit.position == entry.position:
            numbers.update(rank=number, score=hit.score)
            return "shown", f"it is hit {number} of {len(ranking.hits)}, with a score of {hit.score:.2f}"
    finalists, k, relevance = ranking.finalists, request.k, numbers["relevance"]
    assert finalists is not None  # it passed the floor
    place = _place(ranking, entry)
    if place is None:
        return "relevance", f"at least {len(finalists.positions)} others are more relevant than its {relevance:.2f}"
    by_score = numbers["rank"] = 1 + int(np.count_nonzero(finalists.scores > finalists.scores[place]))
    if by_score <= k:
        return (
            "diversity",
            f"it comes {by_score} by score, but gives way to a hit that it repeats, or to another sort",
        )
    if place < k:
        return "standing", f"it comes {place + 1} by relevance but {by_score} with standing, and k is {k}"
    return "relevance", f"its relevance, {relevance:.2f}, comes {place + 1}, and k is {k}"


def _over_budget(
    view: View, request: Request, ranking: Ranking, entry: Entry, numbers: dict[str, float]
) -> tuple[Stage, str] | None:
    hits = hits_of(view, request, ranking)
    fitted = {hit.id for hit in pack(hits, request.budget).hits}
    for hit in hits:
        if hit.id == entry.id and hit.id not in fitted:
            tokens = tokens_of(hit)
            numbers.update(tokens=tokens, budget=request.budget or 0)
            return "budget", f"with its caveats it takes {tokens} tokens, more than was left of {request.budget}"
    return None
