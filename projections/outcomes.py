"""Which reports count for a record, and what each source says in the end."""

from collections.abc import Iterable
from typing import NamedTuple

from afterword.ledger.envelope import Outcome
from afterword.projections.state import Entry

# A guardrail wobbles like any metric. It is breached when its fall is significant at 2.5%, one-sided.
GUARDRAIL_BREACH = -0.95


class Finding(NamedTuple):
    """All that one source says of one claim."""

    score: float
    self_reported: bool

    @property
    def counted_as(self) -> str:
        """The name of the tally that it adds to, unless its score is zero."""
        return ("self_" if self.self_reported else "") + ("helped" if self.score > 0 else "harmed")


def source_of(report: Entry) -> str:
    """Reports that name neither a source nor a session share one."""
    return report.event.source or ""


def stands(report: Entry, outcome: Outcome) -> bool:
    """Only a correction takes back bad news. Any doubt, and erasure too, takes back good news."""
    if report.state.withdrawn or report.state.successors:
        return False
    return outcome.score < 0 or report.status not in ("erased", "disputed")


def bears_on_claim(outcome: Outcome) -> bool:
    if outcome.weak or outcome.role == "other":
        return False
    return outcome.role == "objective" or outcome.score <= GUARDRAIL_BREACH


def finding(record: Entry, reports: Iterable[tuple[Entry, Outcome]]) -> Finding | None:
    """The worst that one source's standing reports say, unless `record` was drawn from that source."""
    drawn_from = record.sources
    findings = [
        Finding(outcome.score, report.event.self_reported)
        for report, outcome in reports
        if stands(report, outcome) and bears_on_claim(outcome) and report.event.source not in drawn_from
    ]
    return worst(findings)


def worst(findings: list[Finding]) -> Finding | None:
    """A model's word on itself counts only where there is no other."""
    trusted = [one for one in findings if not one.self_reported]
    return min(trusted or findings, default=None)
