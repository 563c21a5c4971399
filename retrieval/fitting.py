"""Fits the weights of relevance to examples of what should have come first."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from afterword.retrieval.index.column import Positions, Scores
from afterword.retrieval.policy import FEATURES
from afterword.retrieval.relevance import Candidates

_MOST_STEPS = 50


class Example(NamedTuple):
    """One query's candidates, and each one's share of the credit."""

    features: Scores
    credit: Scores


def example(candidates: Candidates, useful: Collection[int], weight: float = 1.0) -> Example:
    """`useful` holds positions. One that is no candidate teaches nothing."""
    credit = np.isin(candidates.positions, list(useful)) * (weight / max(len(useful), 1))
    return Example(candidates.features.astype(float), credit)


def fit_weights(
    examples: Sequence[Example], *, prior: Mapping[str, float] | None = None, pull: float = 0.0005
) -> dict[str, float]:
    """Minimises the mean softmax loss by Newton's method. `pull` draws the weights towards `prior`."""
    centre = np.array([(prior or {}).get(name, 0.0) for name in FEATURES])
    weights = centre.copy()
    if usable := [one for one in examples if one.credit.any()]:
        features = np.concatenate([one.features for one in usable])
        credit = np.concatenate([one.credit for one in usable])
        credit /= credit.sum()
        sizes = np.array([len(one.credit) for one in usable])
        weights = _minimise(features, credit, sizes, centre, pull)
    return {name: round(float(weight), 3) for name, weight in zip(FEATURES, weights, strict=True)}


def _minimise(features: Scores, credit: Scores, sizes: Positions, centre: Scores, pull: float) -> Scores:
    starts = sizes.cumsum() - sizes
    mass = np.add.reduceat(credit, starts)

    def log_chances(weights: Scores) -> Scores:
        scores = features @ weights
        return np.asarray(scores - np.repeat(np.logaddexp.reduceat(scores, starts), sizes))

    def loss(weights: Scores) -> float:
        return float(pull / 2 * np.square(weights - centre).sum() - credit @ log_chances(weights))

    weights = centre.copy()
    for _ in range(_MOST_STEPS):
        weighted = features * np.exp(log_chances(weights))[:, None]
        expected = np.add.reduceat(weighted, starts)
        slope = mass @ expected - credit @ features + pull * (weights - centre)
        curve = (weighted.T * np.repeat(mass, sizes)) @ features - (expected.T * mass) @ expected
        step = np.linalg.solve(curve + pull * np.eye(len(weights)), slope)
        before = loss(weights)
        while loss(weights - step) > before and np.abs(step).max() > 1e-6:
            step /= 2
        weights = weights - step
        if np.abs(step).max() < 1e-4:
            break
    return weights
