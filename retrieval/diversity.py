"""Chooses hits one by one, so that they do not all say the same thing."""

import math
from collections import Counter

import numpy as np

from afterword.ledger.kinds.catalogue import INTERPRETATIONS
from afterword.retrieval.index.column import Mask, Scores
from afterword.retrieval.policy import Policy

_ALIKE = 0.85  # texts on one topic reach this. Beyond it they begin to be copies
_LEAST_CAP = 3


def choose(
    scores: Scores, vectors: Scores, kinds: list[str], close: Mask, k: int, policy: Policy, baseline: float
) -> dict[int, float]:
    """Maximal marginal relevance. Gives the places chosen, each with its factor for repeating others.

    A kind of interpretation that has had its share of the hits gives way to any other record that is `close`.
    """
    cap = max(_LEAST_CAP, math.ceil(k * policy.kind_share))
    alike = baseline + _ALIKE * (1 - baseline)
    first = np.argsort(-scores, kind="stable")[:k].tolist()
    if _are_diverse(vectors[first], [kinds[place] for place in first], alike, cap):
        return dict.fromkeys(first, 1.0)

    chosen: dict[int, float] = {}
    taken: Counter[str] = Counter()
    factors, left = np.ones(len(scores)), np.array(scores, dtype=float)
    preferred = None
    for _ in range(min(k, len(scores))):
        offers = left * factors
        if preferred is not None and (offers[preferred] > 0).any():
            offers *= preferred
        best = int(offers.argmax())
        chosen[best], left[best] = float(factors[best]), -1
        cosines = np.vecdot(vectors, vectors[best])
        np.minimum(factors, 1 - policy.redundancy * (np.minimum(cosines, 1) - alike) / (1 - alike), out=factors)
        taken[kinds[best]] += 1
        if kinds[best] in INTERPRETATIONS and taken[kinds[best]] == cap:
            preferred = (close if preferred is None else preferred) & (np.array(kinds) != kinds[best])
    return chosen


def _are_diverse(vectors: Scores, kinds: list[str], alike: float, cap: int) -> bool:
    """The best are so, most of the time, and then there is nothing to choose."""
    if any(count > cap for kind, count in Counter(kinds).items() if kind in INTERPRETATIONS):
        return False
    cosines = np.vecdot(vectors[:, None], vectors)
    np.fill_diagonal(cosines, 0)
    return bool(cosines.max() <= alike)
