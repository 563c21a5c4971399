"""Running logged recalls again, each as of its own position, and scoring their order by the feedback given."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

from afterword.ledger.log import Progress
from afterword.projections.state import Entry
from afterword.projections.view import View
from afterword.retrieval.index.index import Index
from afterword.retrieval.policy import Policy
from afterword.retrieval.prepare import prepare_again
from afterword.retrieval.profile.listing import asked_about
from afterword.retrieval.ranking.pipeline import Ranking, live_policy, rank
from afterword.retrieval.recall import find, ready
from afterword.retrieval.receipt_model import Receipt
from afterword.retrieval.receipts import of_this_ledger
from afterword.retrieval.text.equivalence import folded
from afterword.workers.tuning.reports import Difference, Moved, Replayed, difference

# By position: above zero if the record was worth showing, below if it was not.
Labels = Mapping[int, float]

# The first that was reported decides: an outcome before a reaction, and bad news before good.
_GAINS = {"harmed": -1.0, "helped": 1.0, "rejected": -0.5, "accepted": 0.5, "used": 0.5}

Signals = dict[str, dict[int, set[str]]]


def signals_by_receipt(feedback: Iterable[Entry]) -> Signals:
    """Feedback that was corrected or erased says nothing."""
    signals: Signals = defaultdict(lambda: defaultdict(set))
    for entry in feedback:
        if entry.status == "recorded" and entry.event.signal in _GAINS and "receipt" in entry.payload:
            signals[entry.payload["receipt"].strip().lower()][entry.event.about[0]].add(entry.event.signal)
    return dict(signals)


def labels_of(receipt: Receipt, signals: Signals) -> Labels:
    reported = signals.get(receipt.id, {})
    return {
        shown.position: next(gain for signal, gain in _GAINS.items() if signal in reported[shown.position])
        for shown in receipt.shown
        if shown.position in reported
    }


def agreement(order: Sequence[int], labels: Labels) -> float:
    """Discounted cumulative gain, scaled to lie from -1 to 1. A record with no label adds nothing."""
    most = _discounted(sorted(map(abs, labels.values()), reverse=True))
    return _discounted(labels.get(position, 0) for position in order) / most


def _discounted(gains: Iterable[float]) -> float:
    return sum(gain / math.log2(rank + 1) for rank, gain in enumerate(gains, start=1))


def why_skipped(receipt: Receipt, view: View) -> str | None:
    if receipt.erased:
        return "touched by an erasure"
    if receipt.briefing:
        return "a briefing"
    if receipt.reminder:
        return "a reminder"
    if receipt.volunteered:
        return "offered unasked"
    if receipt.withheld:
        return "a trial withheld some of its hits"
    if receipt.audit:
        return "an auditor's recall"
    if receipt.position > view.position or not of_this_ledger(view, [receipt]):
        return "is later than the ledger's end"
    return None


def ranked_again(index: Index, view: View, receipt: Receipt) -> Ranking:
    """Under its own policy."""
    if receipt.prepared:
        return prepare_again(index, view, receipt, receipt.prepared).ranking
    return rank(index, view.at(receipt.position), receipt)


def shown_again(index: Index, view: View, receipt: Receipt, policy: Policy) -> list[int]:
    if receipt.prepared:
        return [hit.position for hit in prepare_again(index, view, receipt, receipt.prepared, policy).shown]
    then = view.at(receipt.position)
    # Bundles take longer than ranking, and matter only for their size.
    if receipt.budget is None and asked_about(receipt.query) is None:
        return [hit.position for hit in rank(index, then, receipt, policy).hits]
    return [hit.position for hit in find(index, then, receipt, policy)]


def by_question(gains: Iterable[tuple[Receipt, float]]) -> Difference:
    """A query asked a hundred times is one piece of evidence."""
    grouped = defaultdict(list)
    for receipt, gain in gains:
        grouped[folded(receipt.query)].append(gain)
    return difference(map(fmean, grouped.values()))


def replay(
    index: Index,
    view: View,
    receipts: Sequence[Receipt],
    signals: Signals,
    candidate: Policy,
    progress: Progress | None = None,
) -> Replayed:
    live = live_policy(index, view)
    skipped = Counter(filter(None, (why_skipped(receipt, view) for receipt in receipts)))
    usable = [receipt for receipt in receipts if not why_skipped(receipt, view)]
    last_erasure = max((one.position for one in view.select(kinds=["erasure"])), default=0)
    not_reproduced: Counter[str] = Counter()
    gains: list[tuple[Receipt, float]] = []
    changed = never_shown = 0

    for done, receipt in enumerate(usable, start=1):
        own = live_policy(index, view.at(receipt.position))
        policies = {policy.version: policy for policy in (own, live, candidate)}
        same_model = receipt.model == index.model.name
        then = index if same_model else ready(index.scope, receipt.position, patient=True)[0]
        orders = {version: shown_again(then, view, receipt, policy) for version, policy in policies.items()}
        logged, before, after = (
            [one.position for one in receipt.shown],
            orders[live.version],
            orders[candidate.version],
        )
        if orders[own.version] != logged:
            not_reproduced[_why_different(receipt, then, own, last_erasure)] += 1
        changed += after != before
        if labels := labels_of(receipt, signals):
            gains.append((receipt, agreement(after, labels) - agreement(before, labels)))
            never_shown += len(set(after) - set(logged))
        if progress:
            progress(done, len(usable))

    moved = [Moved(receipt=receipt.id, query=receipt.query, difference=gain) for receipt, gain in gains if gain]
    return Replayed(
        live=live.version,
        candidate=candidate.version,
        receipts=len(usable),
        skipped=skipped,
        reproduced=len(usable) - not_reproduced.total(),
        not_reproduced=not_reproduced,
        changed=changed,
        difference=by_question(gains),
        never_shown=never_shown,
        moved=tuple(sorted(moved, key=lambda one: one.difference)),
    )


def _why_different(receipt: Receipt, index: Index, own: Policy, last_erasure: int) -> str:
    if receipt.model != index.model.name:
        return "the embedding model has changed"
    if receipt.policy != own.version:
        return "the default policy has changed with a release"
    if receipt.pending:
        return "some records were not embedded yet"
    if last_erasure > receipt.position:
        return "other records have been erased since"
    return "the index or the release has changed"
