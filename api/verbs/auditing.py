"""Verbs that check the ledger, sign its head, and make the read tables again from it."""

import tempfile
from contextlib import closing

from afterword.ledger import log
from afterword.ledger.checkpoints import Checkpoint, GivenCheckpoint, Hex32, sign
from afterword.ledger.errors import Conflict
from afterword.ledger.kinds.fields import Model
from afterword.ledger.log import Progress
from afterword.ledger.store import Store
from afterword.ledger.verification import Verification, Verifier
from afterword.migrations import bring_up_to_date
from afterword.projections.rebuilding import differences, rebuild
from afterword.projections.scope import Scope
from afterword.verbs.base import Verbs, verb


class Rebuilt(Model):
    position: int


class Auditing(Verbs):
    @verb("read")
    def verify(
        self,
        checkpoint: GivenCheckpoint | None = None,
        *,
        public_key: Hex32 | None = None,
        tables: bool = False,
        receipts: bool = False,
        progress: Progress | None = None,
    ) -> Verification:
        """Check every hash and payload. The report names the position of any fault.

        A `checkpoint` also catches a cut tail or a rewritten chain, and `public_key` says who must have
        signed it. With `tables`, the read tables are compared with what the ledger gives. With `receipts`,
        those are compared with the digests that the nights have chained.
        """
        verifier = Verifier(checkpoint, public_key)
        with self._scope.store.ledger.snapshot() as connection:
            head = log.read_head(connection, self._scope.name)
            verifier.check_ledger(connection, head, progress)
            if tables and not verifier.faults:
                with tempfile.TemporaryDirectory() as folder, closing(Store(folder, bring_up_to_date)) as scratch:
                    unlike = set(differences(connection, head, Scope(scratch, "scratch")))
                verifier.faults += [(at, "the read tables differ from the ledger; rebuild them") for at in unlike]
        if receipts and not verifier.faults:
            from afterword.workers.usage import receipt_faults

            verifier.faults += receipt_faults(self._scope, self._scope.view(head.position))
        return verifier.finish(head.position, head.hash)

    @verb("read")
    def checkpoint(self, *, progress: Progress | None = None) -> Checkpoint:
        """Verify the ledger and sign its head. Keep the result where the store's owner cannot change it."""
        report = self.verify(progress=progress)
        for fault in report.faults[:1]:
            raise Conflict(f"will not sign a damaged ledger: at {fault.position}, {fault.problem}")
        return sign(self._scope.name, report.position, report.hash)

    @verb("admin")
    def rebuild(self, *, progress: Progress | None = None) -> Rebuilt:
        """Drop the read tables and fill them again from the ledger."""
        return Rebuilt(position=rebuild(self._scope, progress))
