"""The one pipeline behind recall, its explanations and its replay. It writes nothing."""

import math
import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import compress
from typing import NamedTuple, TypeVar

import numpy as np

from afterword.ledger.errors import NotFound
from afterword.ledger.times import to_micros
from afterword.ledger.turns import is_crowded
from afterword.projections.view import View
from afterword.retrieval.index.column import Mask, Positions, Scores, distinct, largest
from afterword.retrieval.index.contents import CHANGE, CLAIM, KINDS
from afterword.retrieval.index.index import Index
from afterword.retrieval.policy import FEATURES, Policy, default_policy, policy_set_by
from afterword.retrieval.ranking.catalogues import are_only_entries
from afterword.retrieval.ranking.changes import Changes
from afterword.retrieval.ranking.diversity import choose, without_repeats
from afterword.retrieval.ranking.eligibility import Eligibility, eligibility, follow_leads
from afterword.retrieval.ranking.matching import Matcher, candidates
from afterword.retrieval.ranking.question import Parted, Question, part, read_question
from afterword.retrieval.ranking.relevance import (
    Candidates,
    Crowding,
    above_floor,
    crowding_of,
    describe,
    relevance_of,
    similarity_needed,
)
from afterword.retrieval.ranking.standing import standing
from afterword.retrieval.results import Request
from afterword.retrieval.text.sentences import passages

_T = TypeVar("_T")

_CANDIDATES = 64  # from each search, and more for a large k
_FINALISTS = 40
_QUERY_PASSAGES = 4
_CONTEXT = 1_000  # characters, from its end
_ID = re.compile(r"\b\d{1,18}-[0-9a-fA-F]{6,64}\b")
_AS_GOOD = 0.7  # of the best score: what belongs in a list, and what a later statement is put ahead of
_LEADING = 3
_MOST_TERMS = 0.75
# Standing counts for nothing below the first share of the best relevance, and in full above the second.
_CLOSE, _AS_CLOSE = 0.4, 0.6
_NEAR_FLOOR = 0.85  # nor does it count below this share of the floor


class Ranked(NamedTuple):
    """A hit as numbers. Its score is its relevance times each factor."""

    position: int
    score: float
    relevance: float
    matched: int  # the record that matched: itself, an earlier version or statement, or an episode under it
    similarity: float
    has_neighbours: bool
    parts: dict[str, float]  # of the matched record's relevance, by feature
    factors: dict[str, float]
    copies: int = 0
    later: tuple[int, ...] = ()  # statements that may have changed it


@dataclass
class Ranking:
    """The hits, and what each stage made of the rest."""

    policy: Policy
    policy_version: str
    pending: int
    vector: Scores | None = None  # the query's
    candidates: Candidates = field(
        default_factory=lambda: Candidates(
            np.zeros(0, int), np.zeros((0, len(FEATURES))), np.zeros(0), np.zeros(0, bool)
        )
    )
    needed: Scores = field(default_factory=lambda: np.zeros(0))  # by candidate: the floor
    relevant: Mask = field(default_factory=lambda: np.zeros(0, bool))  # by candidate: above the floor
    finalists: "Finalists | None" = None
    hits: list[Ranked] = field(default_factory=list)
    folded: dict[int, int] = field(default_factory=dict)  # copies and capsules, each with what stands for it
    more: int = 0  # for a list or a count: records as good as the hits, for which `k` had no room
    event: int = 0  # the record that dates the event in "before the move"


@dataclass(frozen=True)
class Finalists:
    positions: Positions
    matched: Positions  # places among the candidates
    relevance: Scores
    factors: dict[str, Scores]
    scores: Scores  # before diversity


def live_policy(index: Index, view: View) -> Policy:
    """As `policy_in`, but the index knows where the changes are, which spares each recall a query."""
    latest = max((one for one in index.snapshot.contents.policies if one <= view.position), default=None)
    return policy_set_by(view.entry(latest) if latest else None)


@cache
def _default_version() -> str:
    return default_policy().version


def rank(
    index: Index,
    view: View,
    request: Request,
    policy: Policy | None = None,
    *,
    consider: int | None = None,
    breadth: int = _CANDIDATES,
    without: Collection[int] = (),
    embed: Callable[[list[str]], Scores] | None = None,
    read: tuple[Parted, Question] | None = None,
) -> Ranking:
    """Ranks as the ledger stood in `view`, which the index must have caught up with.

    `consider` is a position to score even if no search proposes it. Those in `without` are not shown.
    `embed` stands in for the model's own, when the caller has had its vectors made beforehand.
    `read` is the query, if the caller has read it already.
    """
    count = max(breadth, 2 * request.k)
    contents, vectors = snapshot = index.snapshot
    pending = snapshot.pending(view.position)
    parted, question = read or (parted_query(index, view, request), None)
    baseline = index.model.baseline

    def without_the_vector() -> tuple[Ranking, Eligibility, Matcher, Positions, Crowding]:
        in_force = policy or live_policy(index, view)
        version = _default_version() if in_force is default_policy() else in_force.version
        if (floor := request.floor) is not None:
            floors = {"floor": floor, "floor_rise": 0, "hit_floor": min(floor, in_force.hit_floor)}
            in_force = in_force.model_copy(update=floors)
        eligible = eligibility(contents, view, request, without)
        matcher = Matcher(contents, vectors, question or read_question(parted), baseline, view.position)
        by_keyword = matcher.nearest_in_keywords(count, eligible.searched)
        matcher.place_event(by_keyword, to_micros(request.at))
        crowding = crowding_of(contents, vectors, eligible.shown)
        return Ranking(in_force, version, pending, event=matcher.anchor), eligible, matcher, by_keyword, crowding

    if not (view.position and request.query.strip()):
        return without_the_vector()[0]
    begun = without_the_vector if embed else meanwhile(without_the_vector)
    vector = vector_of(embed or index.model.embed_or_shorten, parted)
    ranking, eligible, matcher, by_keyword, crowding = begun()
    matcher.vector = ranking.vector = vector
    positions = candidates(matcher, by_keyword, count, eligible.shown, eligible.searched)
    named = [one for one in _named(view, request.query) if eligible.searched[one]]
    if added := named if consider is None else [*named, consider]:
        positions = distinct(np.append(positions, added))
    if len(positions):
        ranking.candidates = describe(matcher, positions, eligible.current, named)
        ranking.needed = similarity_needed(matcher, ranking.candidates, crowding, ranking.policy)
        _finish(ranking, matcher, view, request, eligible, baseline)
    if ranking.hits:
        changes = Changes(snapshot, view, eligible.current, baseline, vector, request.context)
        _add_changes(ranking, changes, matcher, eligible.shown, request.k)
    return ranking


def parted_query(index: Index, view: View, request: Request) -> Parted:
    called = partial(index.snapshot.contents.speakers_called, request.query, view.position)
    return part(request.query, request.at, called)


def _named(view: View, query: str) -> Iterator[int]:
    """The records whose ids the query holds."""
    for written in _ID.findall(query)[:_FINALISTS]:
        with suppress(NotFound):
            yield view.find(written).position


def vector_of(embed: Callable[[list[str]], Scores], parted: Parted) -> Scores:
    vector = _unit(embed(_to_embed(parted.topic)).sum(axis=0))
    if parted.context:
        around = _unit(embed(passages(parted.context[-_CONTEXT:])[-2:]).sum(axis=0))
        vector = _unit(vector + parted.context_weight * around)
    return vector


def _unit(vector: Scores) -> Scores:
    return vector / (math.sqrt(vector @ vector) or 1)  # a query that the model refuses has none


def meanwhile(work: Callable[[], _T]) -> Callable[[], _T]:
    """Another core works while the model runs. The call for the result does the work if none has begun."""
    if is_crowded():
        return work
    try:
        begun = _pool(os.getpid()).submit(work)
    except RuntimeError:  # pools take no more work once the main thread has ended, but other threads go on
        return work
    return lambda: work() if begun.cancel() else begun.result()


@cache
def _pool(_process: int) -> ThreadPoolExecutor:
    """A forked child has none of its parent's threads, and so needs a pool of its own."""
    return ThreadPoolExecutor(os.cpu_count(), "afterword-keywords")


def _to_embed(topic: str) -> list[str]:
    """A long query is read at its start and its end, where people say what they want."""
    parts = passages(topic)
    if len(parts) > _QUERY_PASSAGES:
        return parts[: _QUERY_PASSAGES // 2] + parts[-_QUERY_PASSAGES // 2 :]
    return parts


def _finish(
    ranking: Ranking, matcher: Matcher, view: View, request: Request, eligible: Eligibility, baseline: float
) -> None:
    contents, policy, found = matcher.contents, ranking.policy, ranking.candidates
    parts = found.parts(policy)
    own_relevance = relevance_of(parts)
    ranking.relevant = above_floor(matcher, found, ranking.needed, own_relevance, policy)
    offered = follow_leads(contents, found.positions, own_relevance * ranking.relevant, eligible.shown, policy)
    if not len(offered.positions):
        return
    question = matcher.question
    kept, ranking.folded = without_repeats(contents, offered.positions, offered.relevance, question, request.k)
    best = kept[: max(_FINALISTS, 2 * request.k)]
    quotes = contents.rows.values["quotes"]
    copies = Counter(kept for one, kept in ranking.folded.items() if not quotes[one])
    positions, relevance, matched = (column.take(best) for column in offered)

    similarity = found.feature("meaning")[matched]
    on_topic = np.maximum(similarity / policy.floor if policy.floor else 1, found.coverage[matched] * 2)
    closeness = np.minimum(
        (relevance / relevance[0] - _CLOSE) / (_AS_CLOSE - _CLOSE), (on_topic - _NEAR_FLOOR) / (1 - _NEAR_FLOOR)
    )
    closeness = np.minimum(np.maximum(closeness, 0), 1)
    factors = standing(contents, view, request, policy, positions, question, closeness)
    table = np.array(list(factors.values()))
    scores = relevance * table.prod(axis=0)
    ranking.finalists = Finalists(positions, matched, relevance, factors, scores)

    kinds = [KINDS[code] for code in contents.kinds.values[positions].tolist()]
    vectors = matcher.vectors.first_passages(positions)
    if question.wants_all:  # the items of a list are alike
        policy = policy.model_copy(update={"redundancy": 0, "kind_share": 1})
        ranking.more = max(int(np.count_nonzero(offered.relevance >= _AS_GOOD * relevance[0])) - request.k, 0)
    chosen = choose(scores, vectors, kinds, closeness > 0, request.k, policy, baseline)
    own_scores = scores.tolist()
    places = sorted(chosen, key=lambda place: -own_scores[place] * chosen[place])
    order = np.array(places)
    among = matched.take(order)
    columns = (
        *(positions[order], relevance[order], similarity[order], table.T[order]),
        *(found.positions[among], found.has_neighbours[among], parts[among]),
    )
    rows = zip(places, *(column.tolist() for column in columns), strict=True)
    for place, position, relevant, similar, own_factors, match, has_neighbours, own_parts in rows:
        named = (*zip(factors, own_factors, strict=True), ("repetition", chosen[place]))
        hit = Ranked(
            position=position,
            score=own_scores[place] * chosen[place],
            relevance=relevant,
            matched=match,
            similarity=similar,
            has_neighbours=has_neighbours,
            parts=dict(compress(zip(FEATURES, own_parts, strict=True), own_parts)),
            factors={name: factor for name, factor in named if factor != 1},
            copies=copies[position],
        )
        ranking.hits.append(hit)


def _add_changes(ranking: Ranking, changes: Changes, matcher: Matcher, shown: Mask, k: int) -> None:
    """Each hit gets the statements that may have changed it. One that is brought in so may have its own."""
    meaning = ranking.candidates.feature("meaning")
    as_good = int(np.count_nonzero(meaning >= _AS_GOOD * meaning.max()))
    near = ranking.candidates.positions.take(largest(meaning, as_good))
    links: dict[int, dict[int, bool]] = {}
    for brings_in in (True, True, False):
        if not (unread := [hit.position for hit in ranking.hits if hit.position not in links]):
            return
        links |= {one: {} for one in unread} | _links(changes, matcher, unread, near)
        if any(links.values()):
            ranking.hits = _in_order_of_change(ranking.hits, links, matcher, shown if brings_in else None)[:k]


def _links(changes: Changes, matcher: Matcher, hits: list[int], near: Positions) -> dict[int, dict[int, bool]]:
    """For each hit, its later statements, and whether each is sure enough to be put ahead of it."""
    if not (later := changes.of(np.array(hits), near)):
        return {}
    old, new = np.array([(old, one) for old, new in later.items() for one in new]).T
    kept, same_figures = matcher.terms_kept(old, new)
    # What is said of room 12, or of billing, is not changed by a like sentence on room 14, or on payroll.
    restates = matcher.contents.traits.values[new] & (CLAIM | CHANGE) == CLAIM
    holds = same_figures & ((kept > _MOST_TERMS) | ~restates)
    holds[holds] = ~are_only_entries(matcher.contents, changes.view, changes.current, old[holds], new[holds])
    holds |= changes.are_revisions(old, new)
    sure = (kept >= 0.5) | (kept < 1e-6)  # it has the query's words, or is all in other words
    links: dict[int, dict[int, bool]] = {}
    for earlier, one, is_sure in compress(zip(old.tolist(), new.tolist(), sure.tolist(), strict=True), holds):
        links.setdefault(earlier, {})[one] = is_sure
    return links


def _in_order_of_change(
    ranked: list[Ranked], links: dict[int, dict[int, bool]], matcher: Matcher, shown: Mask | None
) -> list[Ranked]:
    """The later goes ahead of the earlier if the present is asked about, and behind it if how things used to be.

    The one that moves up takes the other's score. A record that is `shown` is brought in for a leading hit.
    """
    question, hits = matcher.question, {hit.position: hit for hit in ranked}
    ordered: dict[int, Ranked] = {}
    for place, hit in enumerate(ranked):
        if hit.position in ordered:
            continue
        ahead = []
        if question.looks_back:
            ahead = [one for one in hits if hit.position in links[one]]
        elif not (question.of_the_past or matcher.periods):
            leads = place < _LEADING and hit.score >= _AS_GOOD * ranked[0].score
            for one, is_sure in list(links[hit.position].items())[-1:]:
                ahead = [one] * (is_sure and (one in hits or (leads and shown is not None and bool(shown[one]))))
        for one in ahead:
            ordered.setdefault(one, hit._replace(position=one, copies=hits[one].copies if one in hits else 0))
        ordered[hit.position] = hit
    return [hit._replace(later=tuple(links.get(hit.position, ()))) for hit in ordered.values()]
