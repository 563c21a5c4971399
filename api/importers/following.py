"""Importing a transcript that is still being written, again and again, without reading it all each time.

Each import resumes at the person's last turn. It starts over if anything before that turn has changed, or if a new
line refers to what lies there, as a rewind does. So it stores just what an import of the whole file would.
"""

import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from afterword.importers.files import File, file_at
from afterword.importers.reading import NeedsWholeFile, Reading
from afterword.importers.run import json_steps, store
from afterword.ledger.errors import InvalidInput
from afterword.masking import Masker
from afterword.projections.write.intake import Step

if TYPE_CHECKING:
    from afterword.memory import Memory

_HEADER_LINES = {"claude-code": 0, "cursor": 0, "codex": 1, "gemini-chat": 1}  # of the formats that can be resumed


class Bookmark(NamedTuple):
    """It holds no words, but `named` holds digests of some."""

    key: str  # of the turn
    offset: int  # of its line
    checksum: str  # of all before that
    header: int  # how many of the first lines must be read again
    named: dict[str, int]  # as `Reading.earlier`
    position: int  # of the ledger


def import_new(memory: "Memory", path: Path, last: Bookmark | None) -> Bookmark | None:
    """Gives the bookmark for the next time, if there is a place to resume at."""
    file = file_at(path, named=True)
    if last and memory.position >= last.position and (rest := _rest(path, last)):
        # A fault is met again below, where it is reported with its true line.
        with suppress(NeedsWholeFile, InvalidInput):
            return _import(memory, path, replace(file, stream=lambda: io.BytesIO(rest)), last)
    return _import(memory, path, file, None)


def _rest(path: Path, last: Bookmark) -> bytes:
    """The header and the lines from the bookmark on. Nothing if the file is no longer the one that was marked."""
    if _checksum(path, last.offset) != last.checksum:
        return b""
    with path.open("rb") as lines:
        header = b"".join(islice(lines, last.header))
        lines.seek(last.offset)
        return header + rest if (rest := lines.read()) else b""


def _import(memory: "Memory", path: Path, file: File, last: Bookmark | None) -> Bookmark | None:
    turns: dict[int, str] = {}  # the key of each line that opens with a person's words

    def steps(reading: Reading) -> Iterator[Step]:
        calls, line, awaited = set(), 0, last and last.key
        for step in json_steps(reading):
            meta, speaker = step.fields.get("meta", {}), step.fields.get("speaker")
            if speaker == "assistant":
                calls.add(meta.get("call_id"))
            if awaited not in (None, step.fields["key"]) or ("call_id" in meta and meta["call_id"] not in calls):
                reading.look_back()
            if _line(step.where) != line and (speaker == "user" or meta.get("pasted")):
                turns[_line(step.where)] = step.fields["key"]
            line, awaited = _line(step.where), None
            yield step
        if awaited:
            reading.look_back()

    with file.on_disk() as copy:
        reading = Reading(file.name, copy, Masker(), set(), lambda kind: memory.records(kind=kind), lambda _: None)
        reading.earlier = Counter(last.named) if last else None
        store(memory, steps, reading)
    header, line = _HEADER_LINES.get(reading.format), max(turns, default=0)
    if header is None or line <= header or any(_line(where) <= header for where, _ in reading.named):
        return None
    with path.open("rb") as lines:
        start = lines.seek(last.offset if last else 0)
        offset = start + sum(map(len, islice(lines, line - 1 - (header if last else 0))))
    named = Counter(last and last.named) + Counter(name for where, name in reading.named if _line(where) < line)
    return Bookmark(turns[line], offset, _checksum(path, offset), header, named, memory.position)


def _line(where: str) -> int:
    return int(found[1]) if (found := re.match(r"line (\d+)", where)) else 0


def _checksum(path: Path, size: int) -> str:
    digest = sha256()
    with path.open("rb") as file:
        while chunk := file.read(min(size - file.tell(), 1 << 20)):
            digest.update(chunk)
    return digest.hexdigest()
