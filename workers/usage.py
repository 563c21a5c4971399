"""The job that folds receipts into usage events, which also chain their digest, and then deletes the expired.

And the check of that chain.
"""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from hashlib import sha256
from itertools import chain, groupby, islice

from pydantic import ValidationError
from sqlalchemy import bindparam, select

from afterword.ledger.errors import NotFound
from afterword.ledger.kinds.housekeeping import Expiry, Retention, Usage
from afterword.ledger.times import from_micros, to_micros
from afterword.projections.scope import Scope
from afterword.projections.state import Entry
from afterword.projections.tables import as_of, in_scope, states
from afterword.projections.view import View
from afterword.projections.write.transaction import Author, Transaction
from afterword.retrieval import receipts
from afterword.retrieval.receipt_model import Receipt
from afterword.workers.night.bookkeeping import CLOCK_SLACK, is_ahead
from afterword.workers.night.context import Job, JobContext

_BATCH = 1_000
_EVENTS_AT_ONCE = 10
_EVER = datetime.max.replace(tzinfo=UTC)
# The time is an expression, so that the index of kinds is used.
_USAGE_SINCE = select(states.c.at, states.c.position).where(
    in_scope, as_of, states.c.kind == "usage", states.c.at + 0 >= bindparam("start")
)


def fold_usage(night: JobContext) -> None:
    """Each event's `at` is that of the latest receipt in it."""
    days = retention_days(night.view)
    cutoff = night.now - timedelta(days=days) if days else from_micros(0)
    waiting = _unchained(night)
    while batch := list(islice(waiting, _BATCH)):
        # Receipts that share a digest can only go together.
        for _, alike in groupby(receipts.with_ids(night.scope, batch), lambda one: one.recorded_at <= cutoff):
            night.write(partial(_append, night, list(alike)))
    if days and not night.refused:
        _expire(night, cutoff)


USAGE = Job("usage", 1, fold_usage)


def retention_days(view: View) -> int | None:
    latest = view.select(kinds=["retention"], newest_first=True, limit=1)
    return latest[0].payload.get("days") if latest else None


def set_retention(scope: Scope, author: Author, days: int | None) -> None:
    reason = f"Days for which receipts are kept: {days:,}." if days else "Receipts are kept for good."
    with scope.transaction() as tx:
        if retention_days(tx.view()) != days:
            tx.append(author, Retention(reason=reason, days=days))


def _expire(night: JobContext, cutoff: datetime) -> None:
    """The ledger says that they may go before any does, so a night that is killed leaves no gap unexplained."""
    scope, view = night.scope, night.scope.view()
    oldest = receipts.listed(scope, until=cutoff, limit=1, audits=True)
    if not oldest:
        return
    since = view.run(_USAGE_SINCE, start=to_micros(oldest[0].recorded_at))
    due = sorted((at, position) for at, position in since if at <= to_micros(cutoff))
    expiries = _expiries(view)
    if not all(_has_expired(expiries, *one) for one in due):
        expiry = Expiry(
            reason=f"Receipts up to {cutoff:%Y-%m-%d} are past their retention.", at=from_micros(due[-1][0])
        )
        if not night.write(lambda tx: tx.append(night.author, expiry, **night.stamp)):
            return
    for _, position in () if night.dry_run else due:
        receipts.remove(scope, view.entry(position).payload.get("receipts", ()))


def _expiries(view: View) -> list[tuple[int, int]]:
    """From envelopes alone, which no erasure takes."""
    return [(one.event.at, one.position) for one in view.select(kinds=["expiry"], newest_first=True)]


def _has_expired(expiries: Sequence[tuple[int, int]], at: int, position: int) -> bool:
    return any(at <= until and position < said_at for until, said_at in expiries)


def _unchained(night: JobContext) -> Iterator[str]:
    """It walks the latest usage events and receipts side by side, and so holds only those that were passed over."""
    start = _settled_until(night)
    late: set[str] = set()
    for event in _usage_since(night.view, start):
        late.update(receipts.ids(night.scope, start, from_micros(event.event.at)))
        late.difference_update(event.payload.get("receipts", ()))
        # An erased one no longer names its receipts, so all up to its time are taken as counted.
        if event.state.erased and not is_ahead(event.event.at, night.now):
            late.clear()
        start = from_micros(event.event.at + 1)
    ahead = max(filter(None, (start, night.now + CLOCK_SLACK)))
    return chain(sorted(late), receipts.ids(night.scope, start, night.now), receipts.ids(night.scope, ahead, _EVER))


def _settled_until(night: JobContext) -> datetime | None:
    """A time before which every receipt is chained.

    It goes by the last two nights that are not dated in the future. The last alone will not do: its clock may have
    run ahead by less than the time that has passed since.
    """
    latest = partial(night.view.select, kinds=["usage"], until=night.now + CLOCK_SLACK, newest_first=True, limit=1)
    last = latest()
    before = latest(before=(last[0].event.read or 0) + 1) if last else []
    return from_micros(min(last[0].event.at, before[0].event.at)) - CLOCK_SLACK if before else None


def _usage_since(view: View, since: datetime | None) -> Iterator[Entry]:
    """In order of time, and a few at once, as each lists thousands of records."""
    positions = [position for _, position in sorted(view.run(_USAGE_SINCE, start=to_micros(since) if since else 0))]
    for first in range(0, len(positions), _EVENTS_AT_ONCE):
        yield from view.entries(positions[first : first + _EVENTS_AT_ONCE]).values()


def _append(night: JobContext, batch: Sequence[Receipt], tx: Transaction) -> Entry:
    # What is only obeyed, or could not be cited, must not fade for being shown and never used.
    citable = [one for one in batch if not one.briefing and (one.prepared is None or one.prepared.citations)]
    totals = tuple(sorted(_showings(tx.view(), citable).items()))
    usage = Usage(
        reason=f"Recalls: {len(batch):,}. Records that they showed: {len(totals):,}.",
        receipts=tuple(receipt.id for receipt in batch),
        digest=_digest(batch),
        at=batch[-1].recorded_at,
        key=f"usage {batch[0].id} {batch[-1].id}",
    )
    tx.entries.load(position for position, _ in totals)
    return tx.append(night.author, usage, shown=totals, **night.stamp)


def _showings(view: View, batch: Sequence[Receipt]) -> Counter[int]:
    """A ledger restored from a backup may hold other records, or none, where its receipts remember theirs."""
    ours = receipts.of_this_ledger(view, batch)
    return Counter(one.position for receipt in ours if not receipt.audit for one in receipt.shown)


def _digest(batch: Sequence[Receipt]) -> str:
    """Neither an erasure nor a restore under another scope's name changes it."""
    kept = [
        receipts.without_words(receipt).model_dump(mode="json", exclude={"scope"}, exclude_defaults=True)
        for receipt in batch
    ]
    return sha256(json.dumps(kept, sort_keys=True).encode()).hexdigest()


def receipt_faults(scope: Scope, view: View) -> Iterator[tuple[int, str]]:
    """Each usage event whose receipts are no longer what it chained, and what is wrong."""
    expiries = _expiries(view)
    for event in _usage_since(view, None):
        ids = event.payload.get("receipts", ())
        try:
            batch = [receipts.get(scope, one) for one in ids]
            intact = not ids or (
                _digest(batch) == event.payload["digest"] and not receipts.are_misfiled(scope, ids)
            )
        except NotFound as missing:
            if not _has_expired(expiries, event.event.at, event.position):
                expiries = _expiries(scope.view())  # a night may have run since the check began
            if not _has_expired(expiries, event.event.at, event.position):
                yield event.position, f"a receipt that it chained is gone: {missing}"
            continue
        except ValidationError:
            intact = False
        if not intact:
            yield event.position, f"a receipt from {ids[0]} to {ids[-1]} was changed"
        elif ids and Counter(dict(event.event.shown)) - _showings(view, batch):
            yield event.position, "it counts showings of records that its receipts did not show"
