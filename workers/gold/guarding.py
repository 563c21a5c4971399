"""Holding a candidate policy to the gold sets that are kept."""

from collections.abc import Sequence
from datetime import datetime

from afterword.projections.state import Entry
from afterword.projections.view import View
from afterword.retrieval.index.following import Index
from afterword.retrieval.policy import Policy
from afterword.workers.gold.grading import evaluate
from afterword.workers.gold.queries import GoldQuery
from afterword.workers.gold.results import Evaluation


def objection(
    index: Index, view: View, gold_sets: Sequence[Entry], live: Policy, candidate: Policy, now: datetime
) -> str | None:
    for gold_set in gold_sets:
        if gold_set.state.erased:
            return f"the gold set {gold_set.id} went with an erasure: keep it again, or drop it"
        queries = [GoldQuery.model_validate(one) for one in gold_set.payload["queries"]]
        before = evaluate(index, view, queries, live, now)
        if worse := _regression(before, evaluate(index, view, queries, candidate, now, previous=before)):
            return f"the gold set {gold_set.id} regresses in {worse}"
    return None


def _regression(before: Evaluation, after: Evaluation) -> str:
    return " and ".join(after.failures(before.completeness or 0, before.fabrication, min_stability=1))
