"""Verbs that run the night's jobs, and that tell what they did."""

from afterword.verbs.base import Verbs, verb
from afterword.workers.night.report import NightReport


class Night(Verbs):
    @verb("admin")
    def consolidate(self, *, dry_run: bool = False) -> NightReport:
        """Run the night's jobs now: consolidation, review and decay. The report says what changed and why."""
        from afterword.workers.jobs import tonights_jobs
        from afterword.workers.night.runner import run_night

        return run_night(self._scope, tonights_jobs(), dry_run=dry_run)

    @verb("read")
    def last_night(self) -> NightReport | None:
        """The report of the latest night, if there has been one."""
        from afterword.workers.night.bookkeeping import last_report

        return last_report(self._scope.view())
