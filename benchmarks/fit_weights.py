"""Fits the default weights of relevance on all the labelled sets at once, and cross-validates them.

    python -m benchmarks.fit_weights DATA [--write]

Each fold holds out whole cases (or queries, in a set of few cases), and runs the whole pipeline on them.
"""

import json
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np

from afterword import Policy
from afterword.projections.scope import Scope
from afterword.retrieval.ranking.pipeline import rank
from afterword.retrieval.recall import ready
from afterword.retrieval.results import Request
from afterword.workers.tuning.fitting import Example, fit_weights
from benchmarks.labelled import arguments, cases, opened

FOLDS = 5
# The sets hardly ever ask by identifier or for what is recent, so they cannot fit these.
NOT_FITTED = {"identifier": 1.5, "recent": 2.0, "latest": 8.0}
# The sets that share their queries share one set's say. The preferences are all of one pattern, and so have less.
SAY = {"longmemeval": 1.5, "preferences": 0.1, "preferences-mid-chat": 0.25, "lessons": 0.5, "changed-facts": 0.2}
WEIGHTS = Path(__file__).parent.parent / "retrieval" / "weights.json"


class Labelled(NamedTuple):
    set: str
    fold: int
    scope: Scope
    request: Request
    relevant: set[int]
    example: Example


def example(candidates, useful, weight=1.0):
    """`useful` holds positions. One that is no candidate teaches nothing."""
    credit = np.isin(candidates.positions, list(useful)) * (weight / max(len(useful), 1))
    return Example(candidates.features.astype(float), credit)


def labelled(store, data: Path, name: str, night: bool) -> list[Labelled]:
    loaded = list(cases(store, data, name, night))
    # A large set counts for more than a small one, but not in proportion.
    weight = SAY.get(name, 1) * sum(len(case.queries) for case in loaded) ** -0.5
    found = []
    for number, (memory, queries) in enumerate(loaded):
        for place, query in enumerate(queries):
            request = Request(query=query.text, at=query.at or datetime.now(UTC))
            relevant = {record.position for record in query.relevant}
            one = example(rank(*ready(memory._scope), request).candidates, relevant, weight)
            fold = (number if len(loaded) >= FOLDS else place // 2) % FOLDS
            found.append(Labelled(name, fold, memory._scope, request, relevant, one))
    return found


def share_found(query: Labelled, policy: Policy) -> float:
    hits = rank(*ready(query.scope), query.request, policy).hits
    return len(query.relevant & {hit.position for hit in hits}) / len(query.relevant)


def fitted_policy(queries) -> Policy:
    return Policy(weights=fit_weights([query.example for query in queries]) | NOT_FITTED)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--write", action="store_true", help="save the weights as the default")
    given = parser.parse_args()
    with opened(given.store) as store:
        queries = [query for name in given.sets for query in labelled(store, given.data, name, given.night)]
        policies = [fitted_policy(query for query in queries if query.fold != fold) for fold in range(FOLDS)]
        for name in given.sets:
            shares = [share_found(query, policies[query.fold]) for query in queries if query.set == name]
            error = np.std(shares) / len(shares) ** 0.5
            print(f"{name:<22} held-out recall@10 {np.mean(shares):.3f} ± {error:.3f} (standard error)")
    weights = json.dumps(fitted_policy(queries).weights, indent=2)
    print(weights)
    if given.write:
        WEIGHTS.write_text(f"{weights}\n")


if __name__ == "__main__":
    main()
