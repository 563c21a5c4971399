"""The job that folds receipts into usage events, which also chain their digest. And the check of that chain."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from functools import partial
from hashlib import sha256
from itertools import chain, islice

from pydantic import ValidationError

from afterword.ledger.errors import NotFound
from afterword.ledger.kinds.housekeeping import Usage
from afterword.ledger.times import from_micros
from afterword.projections.scope import Scope
from afterword.projections.state import Entry
from afterword.projections.transaction import Transaction
from afterword.projections.view import View
from afterword.retrieval import receipts
from afterword.retrieval.receipts import Receipt
from afterword.workers.night.shift import Job, Shift

_BATCH = 1_000
_EVENTS_AT_ONCE = 10
# Receipts are stored in about the order of their times, by processes whose clocks about agree.
_LATENESS = timedelta(hours=1)


def fold_usage(shift: Shift) -> None:
    """Each event's `at` is that of the latest receipt chained so far."""
    last = shift.view.select(kinds=["usage"], newest_first=True, limit=1)
    reached = from_micros(last[0].event.at) if last else None
    for batch in _unchained(shift, reached):
        reached = max(batch[-1].recorded_at, reached or batch[-1].recorded_at)
        shift.write(partial(_append, shift, batch, reached))


USAGE = Job("usage", 1, fold_usage)


def _unchained(shift: Shift, reached: datetime | None) -> Iterator[list[Receipt]]:
    """It walks the last hour's usage events and receipts side by side, and so holds only those stored late."""
    start = reached - _LATENESS if reached else None
    late: set[str] = set()
    for event in _usage_since(shift.view, start):
        late.update(receipts.ids(shift.scope, start, from_micros(event.event.at)))
        late.difference_update(event.payload.get("receipts", ()))
        if event.state.erased:  # it no longer names its receipts, so all up to its time are taken as counted
            late.clear()
        start = from_micros(event.event.at + 1)
    waiting = chain(sorted(late), receipts.ids(shift.scope, start, shift.now))
    while batch := list(islice(waiting, _BATCH)):
        yield receipts.with_ids(shift.scope, batch)


def _usage_since(view: View, since: datetime | None) -> Iterator[Entry]:
    """A few at a time, as each lists thousands of records."""
    after = 0
    while some := view.select(kinds=["usage"], since=since, after=after, limit=_EVENTS_AT_ONCE):
        after = some[-1].position
        yield from some


def _append(shift: Shift, batch: Sequence[Receipt], reached: datetime, tx: Transaction) -> Entry:
    shown = Counter(one.position for receipt in batch if not receipt.audit for one in receipt.shown)
    # A ledger restored from a backup can be shorter than its receipts remember.
    totals = tuple(sorted(total for total in shown.items() if total[0] <= tx.position))
    usage = Usage(
        reason=f"Recalls: {len(batch):,}. Records that they showed: {len(totals):,}.",
        receipts=tuple(receipt.id for receipt in batch),
        digest=_digest(batch),
        at=reached,
        key=f"usage {batch[0].id}",
    )
    tx.entries.load(position for position, _ in totals)
    return tx.append(shift.author, usage, shown=totals, **shift.stamp)


def _digest(batch: Sequence[Receipt]) -> str:
    """Neither an erasure nor a restore under another scope's name changes it."""
    kept = [
        receipts.without_words(receipt).model_dump(mode="json", exclude={"scope"}, exclude_defaults=True)
        for receipt in batch
    ]
    return sha256(json.dumps(kept, sort_keys=True).encode()).hexdigest()


def receipt_faults(scope: Scope, view: View) -> Iterator[tuple[int, str]]:
    """Each usage event whose receipts are no longer what it chained, and what is wrong."""
    for event in _usage_since(view, None):
        ids = event.payload.get("receipts", ())
        try:
            intact = not ids or _digest([receipts.get(scope, one) for one in ids]) == event.payload["digest"]
        except NotFound as missing:
            yield event.position, f"a receipt that it chained is gone: {missing}"
            continue
        except ValidationError:
            intact = False
        if not intact:
            yield event.position, f"a receipt from {ids[0]} to {ids[-1]} was changed"
