"""What mem0's `get_all()` returns, hosted or open source. Each memory becomes a fact about its user."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from afterword.conversations import Fields
from afterword.importers.reading import (
    OVERRULED,
    Placed,
    Reading,
    Versions,
    as_edit_of,
    as_typed,
    at_place,
    identity_of,
    is_retired_by_import,
    unchanged,
    withdrawal,
)
from afterword.ledger.times import parse_time
from afterword.masking import Masker
from afterword.projections.records import Record
from afterword.projections.write.intake import Step

_LISTS = ("results", "memories")
_DEFAULT_LIMIT = 20  # of the open-source `get_all()`, which gives no sign that there are more
_CUT_SHORT = "mem0 lists of exactly 20, where get_all() stops unless told: export again with a large top_k"
_KEPT_IN_META = ("categories", "agent_id", "app_id", "actor_id", "role", "created_at", "expiration_date")


def recognises(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    listed = _listed(value)
    if listed is None:
        return "memory" in value or {"id", "content", "state"} <= value.keys()  # OpenMemory's
    return "memories" in value or not listed or any(isinstance(one, dict) and "memory" in one for one in listed)


def steps(pages: Iterator[Placed], reading: Reading) -> Iterator[Step]:
    versions = Versions(reading, "fact")
    for place, page in pages:
        with at_place(place):
            listed = _listed(page)
            reading.skipped["mem0's graph relations"] += len(page.get("relations") or ())
            reading.skipped["mem0 pages that name a next page: import that too"] += bool(page.get("next"))
            reading.skipped[_CUT_SHORT] += len(listed or ()) == _DEFAULT_LIMIT and not page.keys() & {
                "count",
                "user",
            }
        memories = [(place, page)] if listed is None else [(f"memory {n}", one) for n, one in enumerate(listed, 1)]
        for where, memory in memories:
            with at_place(where):
                # OpenMemory's backup names its user once, and has an internal id on each memory.
                user = {"user_id": page["user"]["user_id"]} if isinstance(page.get("user"), dict) else {}
                yield from _steps(memory | user, where, versions, reading)


def _steps(memory: Fields, where: str, versions: Versions, reading: Reading) -> Iterator[Step]:
    words = as_typed((memory["content"] if "content" in memory else memory["memory"]) or "")
    text, expiry = reading.masker(words), memory.get("expiration_date") or None
    subject = memory.get("user_id") or memory.get("agent_id")
    at = memory.get("updated_at") or memory.get("created_at")
    meta = {name: memory[name] for name in _KEPT_IN_META if memory.get(name)} | (memory.get("metadata") or {})
    fields = {
        "text": text,
        "subject": as_typed(subject).strip() if isinstance(subject, str) else subject,
        "session": memory.get("run_id") or memory.get("session_id"),
        "at": at,
        "meta": reading.masker(meta),
    }
    if expiry:  # nothing here expires by itself, so whoever recalls it must be told
        fields["conditions"] = [f"until {parse_time(expiry).date()}"]
    name = str(memory.get("id") or identity_of(str(subject), text))
    formerly = str(memory.get("id") or identity_of(str(subject), reading.masker.narrowed()(words)))
    earlier = versions.latest(name) or versions.latest(formerly)
    # An export from before it was deleted must not bring it back, so the withdrawal has the time of the deletion.
    ended = earlier.cause.at if earlier and earlier.cause and is_retired_by_import(earlier) else None
    is_older = earlier and at and parse_time(at) < earlier.at
    is_back = ended and at and parse_time(at) > ended

    is_deleted = memory.get("state") == "deleted" or memory.get("event") == "DELETE"
    if is_deleted or (expiry and parse_time(expiry, day_end=True) < datetime.now(UTC)):
        reading.skipped["memories that are empty or deleted" if is_deleted else "memories that have expired"] += 1
        if earlier and not is_older:
            reason = "it was deleted." if is_deleted else f"it expired on {expiry}."
            yield withdrawal(str(earlier.key), reason, memory.get("deleted_at") or at)
    elif not text.strip():
        reading.skipped["memories that are empty or deleted"] += 1
    elif earlier is None:
        yield versions.version(name, fields, (), where, formerly)
    elif _is_same(earlier, text, expiry, reading) and not is_back:
        reading.skipped["memories that were withdrawn, and have not been updated since"] += bool(ended)
        yield unchanged(earlier)
    elif versions.is_overruled(earlier):
        reading.skipped[OVERRULED] += 1
    elif is_older:
        reading.skipped["memories older than the version already imported"] += 1
    else:
        yield versions.version(name, as_edit_of(earlier, fields), [str(earlier.key)], where)


def _is_same(earlier: Record, text: str, expiry: object, reading: Reading) -> bool:
    stored = Masker(reading.masker.enabled)(earlier.text)  # it may have been stored when less was masked
    return identity_of(stored) == identity_of(text) and earlier.meta.get("expiration_date") == expiry


def _listed(page: Fields) -> list[Any] | None:
    return next((page[name] for name in _LISTS if isinstance(page.get(name), list)), None)
