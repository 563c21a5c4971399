"""What mem0's `get_all()` returns, hosted or open source. Each memory becomes a fact about its user."""

from collections.abc import Iterator
from typing import Any

from afterword.conversations import Fields
from afterword.importers.reading import Placed, Reading, as_typed, at_place
from afterword.importers.versions import OVERRULED, Versions, as_edit_of, identity_of, unchanged
from afterword.ledger.times import parse_time
from afterword.projections.intake import Step

_LISTS = ("results", "memories")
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
        memories = [(place, page)] if listed is None else [(f"memory {n}", one) for n, one in enumerate(listed, 1)]
        for where, memory in memories:
            with at_place(where):
                # OpenMemory's backup names its user once, and has an internal id on each memory.
                user = {"user_id": page["user"]["user_id"]} if isinstance(page.get("user"), dict) else {}
                yield from _steps(memory | user, where, versions, reading)


def _steps(memory: Fields, where: str, versions: Versions, reading: Reading) -> Iterator[Step]:
    text = reading.masker(as_typed((memory["content"] if "content" in memory else memory["memory"]) or ""))
    if not text.strip() or memory.get("state") == "deleted" or memory.get("event") == "DELETE":
        reading.skipped["memories that are empty or deleted"] += 1
        return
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
    name = str(memory.get("id") or identity_of(str(subject), text))
    earlier = versions.latest(name)
    if earlier is None:
        yield versions.version(name, fields, (), where)
    elif identity_of(earlier.text) == identity_of(text):
        yield unchanged(earlier)
    elif versions.is_overruled(earlier):
        reading.skipped[OVERRULED] += 1
    elif at and parse_time(at) < earlier.at:
        reading.skipped["memories older than the version already imported"] += 1
    else:
        yield versions.version(name, as_edit_of(earlier, fields), [str(earlier.key)], where)


def _listed(page: Fields) -> list[Any] | None:
    return next((page[name] for name in _LISTS if isinstance(page.get(name), list)), None)
