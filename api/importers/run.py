"""An import from start to end."""

import os
import tempfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from afterword import exports
from afterword.importers.files import File, find_files
from afterword.importers.formats import Formats
from afterword.importers.reading import Reading, Unrecognised
from afterword.importers.report import ImportFailed, ImportReport
from afterword.ledger.errors import Conflict, InvalidInput, NotFound
from afterword.ledger.log import Progress
from afterword.masking import Masker
from afterword.projections.intake import Intake, Step
from afterword.projections.records import Record

if TYPE_CHECKING:
    from afterword.memory import Memory

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_FAULTS_OF_A_FILE = (InvalidInput, Conflict, NotFound, OSError, EOFError, zipfile.BadZipFile, zlib.error)


def import_paths(
    memory: "Memory", paths: Paths, *, mask: bool = True, progress: Progress | None = None
) -> ImportReport:
    """Imports files and folders, or standard input for "-". What is there already is not added again.

    Each file is kept whole or not at all. If any is refused, the rest are still imported, and then
    `ImportFailed` is raised with the report.
    """
    report = _Run(memory, [paths] if isinstance(paths, str | os.PathLike) else paths, mask, progress).finish()
    if report.failures:
        raise ImportFailed(report)
    return report


class _Run:
    def __init__(
        self, memory: "Memory", paths: Iterable[str | os.PathLike[str]], mask: bool, progress: Progress | None
    ) -> None:
        self._memory, self._mask, self._progress = memory, mask, progress
        self.counts: Counter[str] = Counter()
        self.read: Counter[str] = Counter()
        self.skipped: Counter[str] = Counter()
        self.failures: list[str] = []
        self._formats = Formats()
        self._held: dict[str, list[Record]] = {}
        self._files = self._formats.in_order(find_files(paths, self.skipped))
        self._paths = {file.path for file in self._files if file.path}
        self.done, self.total = 0, sum(file.size for file in self._files)

    def finish(self) -> ImportReport:
        for file in self._files:
            self._attempt(file)
        return ImportReport(**self.counts, files=self.read, skipped=+self.skipped, failures=tuple(self.failures))

    def _attempt(self, file: File) -> None:
        try:
            self._import(file)
        except UnicodeDecodeError:
            self.failures.append(f"{file.name}: it is not UTF-8 text; save it as UTF-8")
        except RecursionError:
            self.failures.append(f"{file.name}: it is nested too deeply")
        except _FAULTS_OF_A_FILE as error:
            if isinstance(error, Unrecognised) and not file.named:
                self.skipped["files of no known format"] += 1
            else:
                self.failures.append(f"{file.name}: {error}")
        self._reached(file, file.size)
        self.done += file.size

    def _import(self, file: File) -> None:
        with file.on_disk() as path:
            reading = Reading(
                file.name,
                path,
                Masker(self._mask),
                others=self._paths,
                records=self._records,
                reached=lambda offset: self._reached(file, offset),
            )
            with reading.open() as text:
                opening = text.read(10_000).lstrip()
            if exports.is_export(opening):
                reading.format = "export"
                intake = Intake(added=exports.restore(self._memory, path).events)
            else:
                intake = self._store(self._formats.steps(file, opening, reading))
        self.counts.update(dict(intake), masked=reading.masker.count)
        self.skipped += reading.skipped
        if intake.withdrawn or reading.format == "export":
            self._held.clear()
        if reading.format:
            self.read[reading.format] += 1
        else:
            self.skipped["empty files"] += 1

    def _store(self, steps: Iterator[Step]) -> Intake:
        """The file is read and masked to the end first, so that the write lock is held only for writing."""
        with tempfile.SpooledTemporaryFile(max_size=8_000_000) as spool:
            for step in steps:
                try:
                    spool.write(step.model_dump_json().encode() + b"\n")
                except ValueError:
                    raise InvalidInput(
                        f"{step.where}: it holds half a surrogate pair, or is nested too deeply"
                    ) from None
            if not spool.tell():
                return Intake()
            spool.seek(0)
            return self._memory.take_in(map(Step.model_validate_json, spool))

    def _records(self, kind: str) -> list[Record]:
        """Listed once for a folder of many files, and again only when one has changed earlier records."""
        held = self._held.get(kind, [])
        new = self._memory.records(kind=kind, after=held[-1].position if held else 0)
        is_stale = held and any(record.supersedes for record in new)
        self._held[kind] = self._memory.records(kind=kind) if is_stale else held + new
        return self._held[kind]

    def _reached(self, file: File, offset: int) -> None:
        if self._progress:
            self._progress(self.done + min(offset, file.size), self.total)
