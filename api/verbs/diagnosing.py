"""The verb that looks for the ways in which a memory fails silently."""

from afterword.ledger.times import from_micros, now
from afterword.verbs.base import Verbs, verb
from afterword.workers.doctor.findings import Diagnosis


class Diagnosing(Verbs):
    @verb("read")
    def doctor(self) -> Diagnosis:
        """Report lag, one-sided actors, citation rates, unused and overlooked records, and look-alike subjects."""
        from afterword.workers.doctor.checks import diagnose

        return diagnose(self._scope, from_micros(now()))
