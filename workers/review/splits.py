"""Finding a context field that separates where a record helps from where it does not."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from afterword.ledger.kinds.conditions import passes
from afterword.workers.review import betting
from afterword.workers.review.sources import Source


class Split(NamedTuple):
    field: str
    test: Any  # as in a condition
    inside: list[Source]
    outside: list[Source]


class _Cut(NamedTuple):
    test: Any
    inside: betting.Floats  # summed gains


def find_split(sources: Sequence[Source], bar: float, keep: float) -> Split | None:
    """The record must help inside the split, not outside it, and the two sides must differ beyond chance.

    The bar rises with the fields and cuts tried. For the difference it rises by n(n + 1), whose reciprocals
    sum to 1, so that it holds however many more are yet to appear.
    """
    # Bad news whose context was erased may have come from anywhere, so it counts inside every cut.
    unplaced = [one for one in sources if one.erased and one.score < 0]
    burden = betting.gains([one.score for one in unplaced]).sum(axis=0)
    fields = _varying_fields([one for one in sources if not (one.erased and one.score <= 0)])
    found = []
    for name, by_value in fields.items():
        cuts = list(_cuts(by_value))
        evidence = betting.wealth(np.array([cut.inside for cut in cuts]) + burden)
        enough = bar + math.log(len(fields) * len(cuts))
        if evidence.max() < enough:
            continue
        split = _split(name, cuts[int(evidence.argmax())].test, by_value)
        allowance = math.log(len(fields) * (len(fields) + 1) * len(cuts) * (len(cuts) + 1))
        if not betting.are_apart(_scores(split.inside + unplaced), _scores(split.outside), bar + allowance):
            continue
        # The field matters. Each further value that earns support by itself belongs inside too.
        earning = [cut.test for cut, strength in zip(cuts, evidence, strict=True) if strength >= enough]
        values = [test for test in earning if not isinstance(test, dict)]
        if not isinstance(split.test, dict) and len(values) > 1:
            split = _split(name, values, by_value)
        if split.outside and betting.above(_scores(split.outside)) < keep:
            found.append((evidence.max(), split._replace(inside=split.inside + unplaced)))
    return max(found, key=lambda one: one[0])[1] if found else None


# Keyed by whether it is a truth value too, because True == 1 in Python and not in a condition.
_ByValue = dict[tuple[bool, Any], list[Source]]


def _varying_fields(sources: Sequence[Source]) -> dict[str, _ByValue]:
    fields: defaultdict[str, _ByValue] = defaultdict(dict)
    for source in sources:
        for name, value in source.context.items():
            fields[name].setdefault((isinstance(value, bool), value), []).append(source)
    return {name: by_value for name, by_value in fields.items() if len(by_value) > 1}


def _cuts(by_value: _ByValue) -> Iterator[_Cut]:
    """Numbers are cut between neighbours. Other values are taken, or left out, one at a time."""
    values = [value for _, value in by_value]
    gained = np.array([betting.gains(_scores(group)).sum(axis=0) for group in by_value.values()])
    total = gained.sum(axis=0)
    if len(values) > 2 and all(type(value) in (int, float) for value in values):
        order = sorted(range(len(values)), key=values.__getitem__)
        for low, high, below in zip(order, order[1:], np.cumsum(gained[order], axis=0), strict=False):
            yield _Cut({"<=": values[low]}, below)
            yield _Cut({">=": values[high]}, total - below)
        return
    for value, own in zip(values, gained, strict=True):
        yield _Cut(value, own)
        if len(values) > 2:
            yield _Cut({"!=": value}, total - own)


def _split(name: str, test: Any, by_value: _ByValue) -> Split:
    split = Split(name, test, [], [])
    for (_, value), group in by_value.items():
        (split.inside if passes(test, value) else split.outside).extend(group)
    return split


def _scores(sources: Sequence[Source]) -> betting.Floats:
    return np.array([one.score for one in sources], dtype=float)
