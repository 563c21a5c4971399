"""How advice has fared in each domain, counted as its tally is: one finding for each independent source."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from afterword.ledger.envelope import Outcome
from afterword.projections.outcomes import finding, source_of
from afterword.projections.state import Entry
from afterword.retrieval.bundles.parts import DomainRecord
from afterword.retrieval.bundles.surroundings import Surroundings

TrackRecord = tuple[DomainRecord, ...]


def track_records(around: Surroundings, entries: Sequence[Entry]) -> dict[int, tuple[TrackRecord, TrackRecord]]:
    """By position: that of the version itself, and that of the versions which it replaced."""
    lineages = {entry.position: [around[n] for n in around.lineage(entry)] for entry in entries}
    tried = [one.claim for lineage in lineages.values() for one in lineage if one.state.last_outcome]
    filed = around.view.linked(tried, "outcome")
    around.load(position for positions in filed.values() for position in positions)

    def by_domain(versions: list[Entry]) -> TrackRecord:
        positions = {one.position for one in versions}
        reports = sorted({n for one in versions for n in filed.get(one.claim, ())})
        outcomes = [(around[n], one) for n in reports for one in around[n].event.outcomes]
        return _count(versions[-1], (pair for pair in outcomes if pair[1].record in positions)) if reports else ()

    return {
        entry.position: (
            by_domain([one for one in lineages[entry.position] if one.claim == entry.claim]),
            by_domain([one for one in lineages[entry.position] if one.claim != entry.claim]),
        )
        for entry in entries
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
