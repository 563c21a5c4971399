"""What feedback says of the records that a recall showed, and how well an order of hits agrees with it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from afterword.projections.state import Entry
from afterword.retrieval.receipts import Receipt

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
