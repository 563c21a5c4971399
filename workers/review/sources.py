"""What each independent source says of one version, in the form that the judgment weighs."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from afterword.ledger.envelope import Outcome
from afterword.projections.outcomes import bears_on_claim, source_of, stands
from afterword.projections.state import Entry
from afterword.projections.view import View

Report = tuple[Entry, Outcome]


@dataclass(frozen=True)
class Source:
    """Scores run from -1 (surely harmed) to 1 (surely helped)."""

    score: float  # its worst report, so that reporting again can never add support
    lenient: float  # the same, forgiven for being the worst of several: the case against rests on this
    guardrails: Mapping[int, float] = field(default_factory=dict)  # lenient scores
    context: Mapping[str, Any] = field(default_factory=dict)
    first: int = 0  # the position of its first report
    erased: int = 0  # that of the last erasure to touch it
    deciding: Entry | None = None  # the report that gave its score, unless none counts


@dataclass(frozen=True)
class Evidence:
    sources: list[Source]  # oldest first
    inputs: tuple[int, ...]  # all that they were made from
    set_aside: dict[str, int]  # the standing reports that do not count, by why


def evidence_of(view: View, record: Entry) -> Evidence:
    """As it stood at the view's position."""
    filed = view.entries(view.linked([record.claim], "outcome")[record.claim]).values()
    judged = view.entries(outcome.record for one in filed for outcome in one.event.outcomes)
    wordings = {n for n, one in judged.items() if one.claim == record.claim and n <= record.position}
    reports = [(one, outcome) for one in filed for outcome in one.event.outcomes if outcome.record in wordings]

    by_source: defaultdict[str, list[Report]] = defaultdict(list)
    set_aside: defaultdict[str, int] = defaultdict(int)
    drawn_from = record.sources
    for report, outcome in reports:
        if why := _why_not(report, outcome, drawn_from):
            if stands(report, outcome):
                set_aside[why] += 1
        elif not (report.state.withdrawn or report.state.successors):
            by_source[source_of(report)].append((report, outcome))

    counted = [report for said in by_source.values() for report, _ in said]
    interventions = view.entries(position for report in counted for position in report.event.evidence)
    sources = [_source(said, interventions) for said in by_source.values()]
    inputs = sorted(one.position for one in (*counted, *interventions.values()) if not one.state.erased)
    return Evidence(sources, tuple(inputs), dict(set_aside))


def _why_not(report: Entry, outcome: Outcome, drawn_from: set[str]) -> str | None:
    if report.event.self_reported:
        return "on a model's own word"
    if report.event.source in drawn_from:
        return "from a source that it was drawn from"
    if outcome.weak:
        return "with no baseline, only a before and after, or concurrent changes"
    return "of a metric that is not its aim" if outcome.role == "other" else None


def _source(said: list[Report], interventions: Mapping[int, Entry]) -> Source:
    """Good news that was erased or is in doubt earns nothing, but still caps what the source's others earn."""

    def with_intervention(report: Entry) -> list[Entry]:
        return [*(interventions[position] for position in report.event.evidence), report]

    bearing = [one for one in said if bears_on_claim(one[1])]
    deciding, worst = min(bearing or said, key=lambda one: one[1].score)
    counts = any(stands(*one) for one in bearing)
    guardrails = {outcome.guardrail for _, outcome in said if outcome.role == "guardrail"}
    contexts = [one.payload.get("context", {}) for one in with_intervention(deciding)]
    return Source(
        score=worst.score if counts else 0.0,
        lenient=_lenient(one for one in said if one[1].role == "objective"),
        guardrails={
            number: _lenient(one for one in said if one[1].role == "guardrail" and one[1].guardrail == number)
            for number in guardrails
        },
        context={name: value for context in contexts for name, value in context.items()},
        first=said[0][0].position,
        erased=max(one.state.erased or 0 for report, _ in said for one in with_intervention(report)),
        deciding=deciding if counts else None,
    )


def _lenient(reports: Iterable[Report]) -> float:
    """A score is twice a p-value less one, and the smallest of n p-values is worth n times itself."""
    said = list(reports)
    if not any(stands(*one) for one in said):
        return 0.0
    scores = {outcome.score for _, outcome in said}  # copies of one result are one look
    return min(len(scores) * (1 + min(scores)) - 1, 1.0)
