"""What a night changed, and why."""

from datetime import datetime

from pydantic import Field

from afterword.ledger.kinds.fields import Model


class Change(Model):
    """One event that a job appended, or that it would append."""

    action: str = Field(description="A verdict, or else the kind of the event.")
    event: str | None = Field(None, description="Its id. None in a dry run.")
    record: str | None = Field(None, description="The new record, or the one record that it concerns.")
    about: tuple[str, ...] = Field((), description="The records that it concerns, or that it rests on.")
    text: str = Field("", description="That record's.")
    reason: str = ""


class JobReport(Model):
    job: str
    method: str
    changes: tuple[Change, ...] = ()
    notes: tuple[str, ...] = ()
    postponed: tuple[str, ...] = Field((), description="Writes that were refused. The next night tries again.")
    error: str | None = None


class NightReport(Model):
    scope: str
    at: datetime
    position: int = Field(description="Where the ledger ended when the night did.")
    dry_run: bool = False
    jobs: tuple[JobReport, ...] = ()

    @property
    def changes(self) -> list[Change]:
        return [change for job in self.jobs for change in job.changes]

    @property
    def ok(self) -> bool:
        return not any(job.error for job in self.jobs)
