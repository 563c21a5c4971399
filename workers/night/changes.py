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
        about=tuple(one.id for one in about),
        text=quoted.payload.get("text", ""),
        reason=why or entry.payload.get("reason", ""),
    )
