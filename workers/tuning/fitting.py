"""The night's search for better weights: fitted on earlier receipts, and tested on later ones."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from afterword.ledger.errors import NotFound
from afterword.ledger.kinds.policies import Offer
from afterword.projections.view import View
from afterword.projections.write.checks import Stale
from afterword.projections.write.transaction import Transaction
from afterword.retrieval import receipts
from afterword.retrieval.index.column import Positions, Scores
from afterword.retrieval.index.index import Index
from afterword.retrieval.policy import FEATURES, Policy
from afterword.retrieval.ranking.pipeline import live_policy
from afterword.retrieval.recall import ready
from afterword.retrieval.receipt_model import Receipt
from afterword.retrieval.text.equivalence import folded
from afterword.workers.night.context import JobContext
from afterword.workers.tuning import gold, grading, policies
from afterword.workers.tuning.recalls import (
    Labels,
    agreement,
    labels_of,
    ranked_again,
    shown_again,
    signals_by_receipt,
    why_skipped,
)
from afterword.workers.tuning.reports import Difference, difference

_MOST_STEPS = 50


class Example(NamedTuple):
    """One query's candidates, and each one's share of the credit."""

    features: Scores
    credit: Scores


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


FEWEST_QUERIES = 60
_MOST_QUERIES = 1_500
_MOST_FEEDBACK = 20_000
_TESTED_SHARE = 1 / 3
# The live weights count as a prior with this precision, so that little feedback moves them little.
_PRIOR_PRECISION = 0.1


class Case(NamedTuple):
    receipt: Receipt
    labels: Labels


def tune(night: JobContext) -> None:
    view = night.view
    if not _has_news(view, night.cursor):
        return
    cases, skipped = _latest_cases(night)
    if len(cases) < FEWEST_QUERIES:
        unused = "".join(f"; {times} skipped ({why})" for why, times in skipped.items())
        night.note(f"{len(cases)} distinct queries have feedback; tuning needs {FEWEST_QUERIES}{unused}")
        return

    index, _ = ready(night.scope, patient=True)
    live = live_policy(index, view)
    candidate, gain = fit_and_test(index, view, cases, live)
    found = f"{gain} on {gain.n} later queries, with {gain.wins} wins and {gain.losses} losses"
    if not gain.is_gain:
        night.note(f"nothing offered: the candidate made {found}")
        return
    gold_sets = gold.kept(view)
    if objection := grading.objection(index, view, gold_sets, live, candidate, night.now):
        night.note(f"nothing offered: the candidate made {found}, but {objection}")
        return

    offer = Offer(
        reason=f"Fitted weights made {found}.",
        policy=candidate.model_dump(),
        against=live.version,
        difference=gain.model_dump(),
        gold_sets=len(gold_sets),
    )
    night.write(lambda tx: _offer(tx, night, offer, candidate))


def fit_and_test(index: Index, view: View, cases: Sequence[Case], live: Policy) -> tuple[Policy, Difference]:
    split = round(len(cases) * (1 - _TESTED_SHARE))
    examples = [_example(index, view, case) for case in cases[:split]]
    weights = fit_weights(examples, prior=live.weights, pull=_PRIOR_PRECISION / split)
    candidate = policies.changed(live, {"weights": weights})

    def marks(policy: Policy) -> Iterator[float]:
        return (agreement(shown_again(index, view, receipt, policy), labels) for receipt, labels in cases[split:])

    return candidate, difference(new - old for new, old in zip(marks(candidate), marks(live), strict=True))


def _has_news(view: View, cursor: int) -> bool:
    """Labels or gold sets, since the last offer too: a night that is run twice must not offer twice."""
    offers = view.select(kinds=["offer"], after=cursor, newest_first=True, limit=1)
    new = view.select(kinds=["feedback", "gold"], after=offers[0].position if offers else cursor)
    return any(one.kind == "gold" for one in new) or bool(signals_by_receipt(new))


def _latest_cases(night: JobContext) -> tuple[list[Case], Counter[str]]:
    """Oldest first. Each query comes once, so that none is both learnt from and tested on."""
    signals = signals_by_receipt(night.view.select(kinds=["feedback"], newest_first=True, limit=_MOST_FEEDBACK))
    cases, skipped = dict[str, Case](), Counter[str]()
    for name in sorted(signals, reverse=True):  # a receipt's id begins with its time
        with suppress(NotFound):
            receipt = receipts.get(night.scope, name)
            if why := why_skipped(receipt, night.view):
                skipped[why] += 1
            elif labels := labels_of(receipt, signals):
                cases.setdefault(folded(receipt.query), Case(receipt, labels))
        if len(cases) == _MOST_QUERIES:
            break
    return list(reversed(cases.values())), skipped


def _example(index: Index, view: View, case: Case) -> Example:
    """Only what was shown takes part. The rest had no chance of feedback, and would be learnt as bad."""
    receipt, labels = case
    found = ranked_again(index, view, receipt).candidates
    was_shown = np.isin(found.positions, [shown.position for shown in receipt.shown])
    credit = np.array([max(labels.get(position, 0), 0) for position in found.positions[was_shown].tolist()])
    return Example(found.features[was_shown].astype(float), credit / (credit.sum() or 1))


def _offer(tx: Transaction, night: JobContext, offer: Offer, candidate: Policy) -> None:
    if tx.view().select(kinds=["policy", "offer", "gold"], after=night.view.position):
        raise Stale("the policy or a gold set has changed since the candidate was tested")
    offered = tx.append(night.author, offer, **night.stamp)
    if policies.is_automatic(night.view):
        policies.promote(tx, night.author, candidate, f"Offer {offered.id}: the scope has opted in.", **night.stamp)
