"""What an import did."""

from pydantic import Field

from afterword.ledger.errors import InvalidInput
from afterword.projections.intake import Intake


class ImportReport(Intake):
    """Totals over the files that were imported."""

    masked: int = Field(0, description="Secrets masked in what was read.")
    files: dict[str, int] = Field(default_factory=dict, description="How many of each format.")
    skipped: dict[str, int] = Field(default_factory=dict, description="How much was left out, by reason.")
    failures: tuple[str, ...] = Field((), description="A line for each file of which nothing was kept.")


class ImportFailed(InvalidInput):
    """Some files were refused. The others were imported, as `report` says."""

    def __init__(self, report: ImportReport) -> None:
        others = len(report.failures) - 1
        super().__init__(report.failures[0] + (f" (and {others} more)" if others else ""))
        self.report = report
