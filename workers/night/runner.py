"""Running the jobs over one scope, one night at a time."""

from collections.abc import Sequence
from contextlib import nullcontext
from datetime import datetime

from afterword.ledger import times
from afterword.ledger.errors import AfterwordError, StoreError
from afterword.ledger.logging import get_logger
from afterword.projections.scope import Scope
from afterword.workers.night import bookkeeping
from afterword.workers.night.context import Job, JobContext
from afterword.workers.night.lock import Busy, turn
from afterword.workers.night.report import Change, JobReport, NightReport

_TRIES = 3
_log = get_logger(__name__)


def run_night(
    scope: Scope, jobs: Sequence[Job], *, dry_run: bool = False, now: datetime | None = None, wait: bool = True
) -> NightReport:
    """One night runs in a scope at a time. Another waits its turn, or without `wait` raises `Busy`."""
    now = now or times.from_micros(times.now())
    head = scope.view().head
    if not head.position:
        return NightReport(scope=scope.name, at=now, position=0, dry_run=dry_run)
    with nullcontext() if dry_run else turn(scope.store.ledger, head.id, wait=wait) as lost:
        # A night under a clock that ran ahead has spent its reminders, and set new ones far too late.
        afresh = bookkeeping.last_night_was_ahead(scope.view(), now)
        if afresh and not dry_run:
            bookkeeping.start_over(scope)
        done: tuple[JobReport, ...] = ()
        for job in jobs:
            done += (_run_job(scope, job, now, dry_run, afresh),)
            if lost and lost.is_set():
                raise Busy("another night took over this scope while this one was held up")
        report = NightReport(scope=scope.name, at=now, position=scope.view().position, dry_run=dry_run, jobs=done)
        if not dry_run:
            bookkeeping.save_report(scope, report)
    return report


def _run_job(scope: Scope, job: Job, now: datetime, dry_run: bool, afresh: bool) -> JobReport:
    """It is tried again if the ledger moved meanwhile and refused a write, or a connection was dropped."""
    changes: list[Change] = []
    for _ in range(1 if dry_run else _TRIES):
        night, error, may_pass = JobContext(scope, job.method, now, dry_run=dry_run), None, False
        if afresh:
            night.cursor = 0
        try:
            job.run(night)
            if not (dry_run or night.refused):
                bookkeeping.save_progress(scope, job.method, night.view.position, night.reminders, night.watches)
        except Exception as failure:
            _log.error("night job failed", scope=scope.name, job=job.name, exc_info=True)
            may_pass = isinstance(failure, StoreError)
            # Another library's message may quote a record, and reports are out of erasure's reach.
            error = (
                str(failure) if isinstance(failure, AfterwordError) else f"{type(failure).__name__}; see the log"
            )
        changes += night.changes
        if not (may_pass if error else night.refused):
            break
    return JobReport(
        job=job.name,
        method=job.method,
        changes=tuple(changes),
        notes=tuple(night.notes),
        postponed=tuple(night.refused),
        error=error or night.error,
    )
