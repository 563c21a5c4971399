"""Checking a scope's ledger, read tables and receipts, and signing its head."""

import tempfile
from contextlib import closing

from afterword.ledger import log
from afterword.ledger.errors import Conflict
from afterword.ledger.kinds.fields import Model
from afterword.ledger.log import Progress
from afterword.ledger.store import Store
from afterword.ledger.verification import Checkpoint, Verification, Verifier, sign
from afterword.migrations import bring_up_to_date
from afterword.projections.rebuild import differences
from afterword.projections.scope import Scope


class Rebuilt(Model):
    position: int


class Retained(Model):
    days: int | None  # for which receipts are kept; None is for good


def verify(
    scope: Scope, verifier: Verifier, progress: Progress | None, *, tables: bool = False, receipts: bool = False
) -> Verification:
    with scope.store.ledger.snapshot() as connection:
        head = log.read_head(connection, scope.name)
        verifier.secret = head.secret
        verifier.check_ledger(connection, head, progress)
        if tables and not verifier.faults:
            with tempfile.TemporaryDirectory() as folder, closing(Store(folder, bring_up_to_date)) as scratch:
                unlike = set(differences(connection, head, Scope(scratch, "scratch")))
            verifier.faults += [(at, "the read tables differ from the ledger; rebuild them") for at in unlike]
    if receipts and not verifier.faults:
        from afterword.workers.usage import receipt_faults

        verifier.faults += receipt_faults(scope, scope.view(head.position))
    return verifier.finish(head.position, head.hash)


def checkpoint(scope: Scope, progress: Progress | None) -> Checkpoint:
    report = verify(scope, Verifier(None, None), progress)
    for fault in report.faults[:1]:
        raise Conflict(f"will not sign a damaged ledger: at {fault.position}, {fault.problem}")
    return sign(scope.name, report.position, report.hash)
