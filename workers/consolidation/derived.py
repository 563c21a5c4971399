"""Writing a derived record once, renewing it while it is still ours, and never against a person's word.

Each has a name. Its versions have the keys `name/1`, `name/2` and so on, which outlive erasure.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from hashlib import sha256
from typing import Any

from afterword.ledger.kinds.housekeeping import Waking
from afterword.ledger.kinds.interpretations import Interpretation
from afterword.ledger.kinds.responses import Withdrawal
from afterword.ledger.times import from_micros
from afterword.projections.state import Entry
from afterword.projections.view import View, subject_key
from afterword.projections.write import commands
from afterword.projections.write.transaction import Transaction
from afterword.workers.night.context import JobContext

_JUDGMENTS = ("correction", "withdrawal", "defeater", "decay", "acceptance", "unpin")


def name_for(kind: str, parts: Iterable[str]) -> str:
    return f"{kind}/{sha256(repr(list(parts)).encode()).hexdigest()[:24]}"


def name_of(entry: Entry) -> str:
    return str(entry.payload["key"]).rpartition("/")[0]


def versions(view: View, name: str) -> list[Entry]:
    found: list[Entry] = []
    while entry := view.with_key(f"{name}/{len(found) + 1}", JobContext.author.actor):
        found.append(entry)
    return found


def is_spoken_for(view: View, entry: Entry) -> bool:
    """Whether it has been revised, judged, tried or erased in its own right, and not just through its evidence."""
    state = entry.state
    if state.pinned or state.successors or state.verdict or state.last_outcome or state.rejected:
        return True
    responses = view.entries(view.linked([entry.position], "about")[entry.position]).values()
    if any(one.kind in _JUDGMENTS and not one.event.method for one in responses):
        return True
    inputs = (*entry.event.evidence, *entry.event.about)
    return bool(state.erased) and all(one.state.erased != state.erased for one in view.entries(inputs).values())


def draw(
    night: JobContext,
    name: str,
    content: Interpretation,
    *,
    why: str,
    outdates: Callable[[Entry], bool] = lambda _earlier: False,
    about: Sequence[int] = (),
) -> None:
    """Writes `content`, unless the name has a version that is spoken for, or sound and not outdated."""
    earlier = versions(night.view, name)
    if earlier and is_spoken_for(night.view, earlier[-1]):
        return
    if earlier and earlier[-1].status in ("provisional", "suggested") and not outdates(earlier[-1]):
        return
    replaced = tuple(one.id for one in earlier[-1:] if not one.state.erased)
    key = f"{name}/{len(earlier) + 1}"

    def append(tx: Transaction) -> None:
        if not tx.with_key(key, night.author.actor):  # or it was drawn earlier tonight
            version = content.model_copy(update={"key": key, "supersedes": replaced})
            commands.record(tx, night.author, version, about=tuple(about), **night.stamp)

    night.write(append, why)


def wake(night: JobContext, name: str, seen: Entry, reason: str) -> None:
    """Brings back one of our records that had faded before it was `seen` to be needed."""
    for entry in versions(night.view, name)[-1:]:
        if entry.is_current and entry.state.dormant and not entry.state.ruled and entry.since < seen.position:
            night.write(partial(_wake, night, entry.position, Waking(reason=reason)))


def _wake(night: JobContext, position: int, waking: Waking, tx: Transaction) -> None:
    if (entry := tx.entries.get(position)).state.dormant:  # or it was woken earlier tonight
        commands.respond(tx, night.author, entry, waking, **night.stamp)


def retire(night: JobContext, entry: Entry, reason: str) -> None:
    """Withdraws one of our records that has lost its grounds."""
    if entry.status in ("provisional", "suggested", "disputed") and not is_spoken_for(night.view, entry):
        withdrawal = Withdrawal(reason=reason)
        night.write(lambda tx: commands.respond(tx, night.author, entry, withdrawal, **night.stamp))


def resting_on(evidence: Sequence[Entry]) -> dict[str, Any]:
    """A derived record's links, its time, and the subject and context that all of its evidence shares."""
    first, *others = (entry.payload for entry in evidence)
    context = {
        field: value
        for field, value in first.get("context", {}).items()
        if all(other.get("context", {}).get(field) == value for other in others)
    }
    one_subject = len(set(map(subject_key, evidence))) == 1
    return {
        "evidence": list({entry.position: entry.id for entry in evidence}.values()),
        "at": from_micros(max(entry.event.at for entry in evidence)),
        "context": context,
        "subject": first.get("subject") if one_subject else None,
    }
