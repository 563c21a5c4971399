"""How advice has fared in each domain, counted as its tally is: one finding for each independent source."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence

from sqlalchemy import func, select

from afterword.ledger.envelope import Outcome
from afterword.projections.outcomes import finding, source_of
from afterword.projections.state import Entry
from afterword.projections.tables import in_scope, states
from afterword.retrieval.bundles.parts import DomainRecord
from afterword.retrieval.bundles.surroundings import Surroundings

TrackRecord = tuple[DomainRecord, ...]
Both = tuple[TrackRecord, TrackRecord]

_LATEST_ERASURE = select(func.max(states.c.position)).where(in_scope, states.c.kind == "erasure")

# The most-tried advice is recalled most, and would have every report read each time. A key names all that
# its count depends on, so none is ever out of date.
_counted: dict[Hashable, Both] = {}
_MOST_REMEMBERED = 10_000


def track_records(around: Surroundings, entries: Sequence[Entry]) -> dict[int, Both]:
    """By position: that of the version itself, and that of the versions which it replaced."""
    lineages = {entry.position: [around[n] for n in around.lineage(entry)] for entry in entries}
    tried = [n for n, lineage in lineages.items() if any(one.state.last_outcome for one in lineage)]
    # Erasing a report takes its domain away, even where the report goes on counting.
    erasure = around.view.run(_LATEST_ERASURE)[0][0] if tried else None
    keys = {n: (erasure, *((one.hash, one.state.last_outcome) for one in lineages[n])) for n in tried}
    found = {n: known for n in tried if (known := _counted.get(keys[n]))}
    found |= _read(around, {n: lineages[n] for n in tried if n not in found})
    if len(_counted) > _MOST_REMEMBERED:
        _counted.clear()
    _counted.update((keys[n], found[n]) for n in tried)
    return {position: found.get(position, ((), ())) for position in lineages}


def _read(around: Surroundings, lineages: dict[int, list[Entry]]) -> dict[int, Both]:
    tried = [one.claim for lineage in lineages.values() for one in lineage if one.state.last_outcome]
    filed = around.view.linked(tried, "outcome")
    around.load(position for positions in filed.values() for position in positions)

    def by_domain(versions: list[Entry]) -> TrackRecord:
        positions = {one.position for one in versions}
        reports = sorted({n for one in versions for n in filed.get(one.claim, ())})
        outcomes = [(around[n], one) for n in reports for one in around[n].event.outcomes]
        return _count(versions[-1], (pair for pair in outcomes if pair[1].record in positions)) if reports else ()

    return {
        position: (
            by_domain([one for one in lineage if one.claim == around[position].claim]),
            by_domain([one for one in lineage if one.claim != around[position].claim]),
        )
        for position, lineage in lineages.items()
    }


def _count(record: Entry, outcomes: Iterable[tuple[Entry, Outcome]]) -> TrackRecord:
    by_source: dict[str, list[tuple[Entry, Outcome]]] = defaultdict(list)
    for report, outcome in outcomes:
        by_source[source_of(report)].append((report, outcome))

    counts: dict[str | None, Counter[str]] = defaultdict(Counter)
    for reports in by_source.values():
        found = finding(record, reports)
        if found and found.score:
            # A source counts once, in the domain of the report that decided it, so the rows add up to the tally.
            deciding = next(pair[0] for pair in reports if len(reports) == 1 or finding(record, [pair]) == found)
            domain = deciding.payload.get("context", {}).get("domain")
            counts[None if domain is None else str(domain)][found.counted_as] += 1
    busiest_first = sorted(counts.items(), key=lambda row: -row[1].total())
    return tuple(DomainRecord(domain=domain, **count) for domain, count in busiest_first)
