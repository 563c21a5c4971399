"""Formats whose entries are edited between imports. An edit becomes the next version of its record."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from afterword.importers.reading import Reading
from afterword.projections.intake import Step, digest, key_of
from afterword.projections.records import Record

OVERRULED = "edits to records that were corrected, withdrawn or replaced since"
_BY_IMPORT = "On import: "


def identity_of(*texts: str) -> str:
    """The same however the words are wrapped or encoded."""
    return digest([unicodedata.normalize("NFKC", text).split() for text in texts])


def identity(record: Record) -> str:
    return str(record.meta["origin"]["id"])


def file_of(record: Record) -> str:
    return str(record.meta["origin"]["file"])


def is_moved(record: Record) -> bool:
    """Whether the file that it came from is no longer there."""
    return not Path(file_of(record)).exists()


class Versions:
    """What earlier imports of one format wrote, and the steps that follow on from it.

    A key is the entry's identity and a count of its versions. An erased record is missing here, so its
    key is made again, and the ledger passes over it.
    """

    def __init__(self, reading: Reading, kind: str) -> None:
        self._reading, self._kind = reading, kind
        self._prefix = key_of(reading.format, "")
        imported = [one for one in reading.records(kind) if (one.key or "").startswith(self._prefix)]
        self._by_id = {record.id: record for record in imported}
        self._latest = {identity(record): record for record in imported}
        self._by_file: defaultdict[str, list[Record]] = defaultdict(list)
        for record in self._latest.values():
            self._by_file[file_of(record)].append(record)

    def latest(self, name: str) -> Record | None:
        return self._latest.get(name)

    def get(self, record_id: str) -> Record | None:
        return self._by_id.get(record_id)

    def last_edit(self, record: Record) -> Record:
        while edit := self._edit_of(record):
            record = edit
        return record

    @property
    def files(self) -> list[str]:
        return list(self._by_file)

    def of_file(self, file: str) -> list[Record]:
        """Its entries as they stood when it was last imported."""
        return [record for record in self._by_file.get(file, ()) if not self._edit_of(record)]

    def is_overruled(self, record: Record) -> bool:
        """Whether anything but an import has retired it, or a version that came after it."""
        if record.status == "withdrawn" and not is_retired_by_import(record):
            return True
        later = [self._by_id.get(successor) for successor in record.successors]
        return any(one is None or self.is_overruled(one) for one in later)

    def next_key(self, name: str) -> str:
        latest = self._latest.get(name)
        number = int(str(latest.key).rpartition("/")[2]) + 1 if latest else 1
        return f"{self._prefix}{digest(name)}/{number}"

    def version(self, name: str, fields: dict[str, Any], follows: Iterable[str], where: str) -> Step:
        meta = fields.get("meta", {}) | self._reading.origin(name)
        fields = fields | {"kind": self._kind, "key": self.next_key(name), "meta": meta}
        return Step(fields=fields, follows=tuple(follows), where=where)

    def _edit_of(self, record: Record) -> Record | None:
        later = filter(None, map(self.get, record.successors))
        return next((one for one in later if one.meta.get("edits") == record.key), None)


def as_edit_of(record: Record, fields: dict[str, Any]) -> dict[str, Any]:
    meta = fields.get("meta", {}) | {"edits": record.key}
    return fields | {"reason": "Edited where it was imported from.", "meta": meta}


def unchanged(record: Record) -> Step:
    return Step(fields={"key": record.key})


def withdrawal(key: str, reason: str) -> Step:
    fields = {"kind": "withdrawal", "reason": _BY_IMPORT + reason, "key": f"{key}/withdrawal"}
    return Step(fields=fields, follows=(key,))


def is_retired_by_import(record: Record) -> bool:
    cause = record.cause
    return cause is not None and cause.kind == "withdrawal" and cause.text.startswith(_BY_IMPORT)
