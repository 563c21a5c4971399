"""Keeps copies, and records that say much the same, from taking all the hits."""

import math
from collections import Counter
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from afterword.ledger.kinds.catalogue import INTERPRETATIONS
from afterword.retrieval.index.column import Mask, Positions, Scores, largest
from afterword.retrieval.index.contents import CLAIM, CODE_OF, Contents
from afterword.retrieval.policy import Policy
from afterword.retrieval.ranking.question import Question

_AS_RELEVANT = 0.9  # a newer copy stands for the rest, unless the turns around an older one say more
_ALIKE = 0.85  # texts on one topic reach this. Beyond it they begin to be copies
_LEAST_CAP = 3


class _Copy(NamedTuple):
    place: int
    position: int
    wording: int  # 0 for what is never folded
    at: int
    relevance: float
    shape: int


def without_repeats(
    contents: Contents, positions: Positions, relevance: Scores, question: Question, k: int
) -> tuple[Positions, dict[int, int]]:
    """The places worth a hit, best first. And for each record that is folded into another, that other.

    Copies of a message count once, unless they are being counted. A capsule gives way to the turns that it was
    cut from, unless the question has no topic. Past the first `k`, those that differ only in numbers go last.
    """
    order = largest(relevance, len(relevance))
    positions = positions[order]
    rows, shapes = contents.rows.values, contents.shapes.values[positions]
    quotes, kept = rows["quotes"][positions], np.ones(len(order), dtype=bool)
    folded: dict[int, int] = {}
    if question.has_topic and quotes.any():
        turns = dict(zip(rows["session"][positions[::-1]].tolist(), positions[::-1].tolist(), strict=True))
        is_capsule = contents.kinds.values[positions] == CODE_OF["capsule"]
        for place in np.flatnonzero(is_capsule & (quotes > 0)).tolist():
            if (session := rows["session"][quotes[place]]) and session in turns:
                kept[place], folded[int(positions[place])] = False, turns[session]
        for place in _crowded_out(positions, np.where(is_capsule, 0, quotes), kept, k):
            kept[place], folded[int(positions[place])] = False, int(quotes[place])
    if question.wants_all or len(set(shapes.tolist())) == len(shapes):
        return order[kept], folded

    order, positions = order[kept], positions[kept]
    wordings = rows["wording"][positions] * (contents.kinds.values[positions] == CODE_OF["message"])
    columns = (order, positions, wordings, contents.at.values[positions], relevance[order], shapes[kept])
    standing_for: dict[int, list[_Copy]] = {}
    for one in map(_Copy._make, zip(*(column.tolist() for column in columns), strict=True)):
        standing_for.setdefault(one.wording or one.position, []).append(one)
    seen: Counter[int] = Counter()
    places: tuple[list[int], list[int]] = ([], [])
    for same in standing_for.values():
        own = same[0]
        if len(same) > 1:
            close = [one for one in same if one.relevance >= _AS_RELEVANT * own.relevance]
            if not question.periods:
                pick = min if _is_document(contents, own.position) and not question.wants_recent else max
                own = pick(close, key=attrgetter("at", "position"))
            folded |= {one.position: own.position for one in same if one is not own}
        seen[own.shape] += 1
        places[seen[own.shape] > k].append(own.place)
    return np.array([*places[0], *places[1]]), folded


def _is_document(contents: Contents, position: int) -> bool:
    """Its original stands for its copies. Of what someone says, it is the latest telling that matters."""
    row = contents.rows.values[position]
    return not (row["speaker"] or row["session"] or contents.traits.values[position] & CLAIM)


def _crowded_out(positions: Positions, quotes: Positions, kept: Mask, k: int) -> list[int]:
    """Extracted facts get the room that others leave. One that beats them all stays, unless its turn is a hit."""
    others = np.flatnonzero(kept & (quotes == 0))[:k]
    extracted = np.flatnonzero(quotes)
    if not len(others):
        return []
    adds = (extracted < others[0]) & ~np.isin(quotes[extracted], positions[others])
    adds &= adds.cumsum() == 1
    return list(extracted[~adds][max(k - len(others) - int(adds.sum()), 0) :])


def choose(
    scores: Scores, vectors: Scores, kinds: list[str], close: Mask, k: int, policy: Policy, baseline: float
) -> dict[int, float]:
    """Maximal marginal relevance. Gives the places chosen, each with its factor for repeating others.

    A kind of interpretation that has had its share of the hits gives way to any other record that is `close`.
    """
    cap = max(_LEAST_CAP, math.ceil(k * policy.kind_share))
    alike = baseline + _ALIKE * (1 - baseline)
    best = (-scores).argsort(kind="stable")[:k]
    first = best.tolist()
    # The best are diverse most of the time, and then there is nothing to choose.
    of_a_kind = Counter(kinds[place] for place in first if kinds[place] in INTERPRETATIONS)
    leading = vectors.take(best, axis=0)
    among_best = np.vecdot(leading[:, None], leading)
    among_best.flat[:: len(first) + 1] = 0
    if max(of_a_kind.values(), default=0) <= cap and among_best.max() <= alike:
        return dict.fromkeys(first, 1.0)

    chosen: dict[int, float] = {}
    taken: Counter[str] = Counter()
    factors, left = np.ones(len(scores)), np.array(scores, dtype=float)
    preferred = None
    for _ in first:
        offers = left * factors
        if preferred is not None and (offers[preferred] > 0).any():
            offers *= preferred
        place = int(offers.argmax())
        chosen[place], left[place] = float(factors[place]), -1
        cosines = np.vecdot(vectors, vectors[place])
        cosines[place] = 0
        if cosines.max() > alike:
            factors *= 1 - policy.redundancy * (np.minimum(np.maximum(cosines, alike), 1) - alike) / (1 - alike)
        taken[kinds[place]] += 1
        if kinds[place] in INTERPRETATIONS and taken[kinds[place]] == cap:
            preferred = (close if preferred is None else preferred) & (np.array(kinds) != kinds[place])
    return chosen
