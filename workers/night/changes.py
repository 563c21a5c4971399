"""Describing an appended event for the report."""

from collections.abc import Callable

from afterword.ledger.kinds.catalogue import RECORDS
from afterword.projections.state import Entry
from afterword.workers.night.report import Change


def change_of(entry: Entry, get: Callable[[int], Entry], why: str = "") -> Change:
    event = entry.event
    about = [get(position) for position in event.about or event.supersedes or event.evidence]
    quoted = about[0] if event.kind not in RECORDS and len(about) == 1 else entry
    return Change(
        action=event.verdict or event.kind,
        event=entry.id,
        record=quoted.id if quoted.kind in RECORDS else None,
        about=tuple(one.id for one in about),
        text=quoted.payload.get("text", ""),
        reason=why or reason_of(entry),
    )


def reason_of(entry: Entry) -> str:
    reason, would_settle = entry.payload.get("reason", ""), entry.payload.get("would_settle")
    return f"{reason} What would settle it? {would_settle}" if would_settle else str(reason)


def without_ids(change: Change, after: int) -> Change:
    """For a dry run: the events past `after` were rolled back, so their ids name nothing."""

    def exists(event_id: str) -> bool:
        return int(event_id.partition("-")[0]) <= after

    record = change.record if change.record and exists(change.record) else None
    return change.model_copy(update={"event": None, "record": record, "about": tuple(filter(exists, change.about))})
