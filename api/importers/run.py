"""An import from start to end: which format each file is in, their order, and the report."""

import os
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field

from afterword import exports
from afterword.importers import (
    chatgpt,
    claude_code,
    codex,
    cursor,
    gemini,
    json_values,
    mcp_memory,
    mem0,
    message_lists,
    tables,
)
from afterword.importers.files import JSON, MARKDOWN, TABLES, UNREADABLE, File, find_files, unpacked
from afterword.importers.reading import Reading, Unrecognised, open_text
from afterword.ledger.errors import Conflict, InvalidInput, NotFound
from afterword.ledger.log import Progress
from afterword.masking import Masker
from afterword.projections.records import Record
from afterword.projections.write.intake import Intake, Step, former_keys, with_former_keys

if TYPE_CHECKING:
    from afterword.importers.decision_records import Folder
    from afterword.memory import Memory

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_FAULTS_OF_A_FILE = (InvalidInput, Conflict, NotFound, *UNREADABLE)
# In the order in which they are tried, on the file's first value.
_JSON_FORMATS = {
    "gemini": (gemini.is_log, gemini.log_steps),
    "gemini-chat": (gemini.is_chat, gemini.chat_steps),
    "codex": (codex.recognises, codex.steps),
    "cursor": (cursor.recognises, cursor.steps),
    "mcp-memory": (mcp_memory.recognises, mcp_memory.steps),
    "claude-code": (claude_code.recognises, claude_code.steps),
    "chatgpt": (chatgpt.recognises, chatgpt.steps),
    "messages": (message_lists.recognises, message_lists.steps),
    "mem0": (mem0.recognises, mem0.steps),
    "observations": (json_values.recognises, json_values.steps),
}
# Other programs write these a line at a time, and a crash tears one. Any other file is read whole or not at all.
_LINE_BY_LINE = ("claude-code", "codex", "gemini-chat", "cursor", "messages", "mcp-memory")
_MOST_TORN_AT_START = 10
_TEMPLATE = re.compile(r"[\dx_-]*(?:adr[-_])?template(?:-bare|-minimal)*", re.IGNORECASE)
_KNOWN_BY_WORDS = ("claude-code", "messages", "observations", "measurements")  # where entries have no ids


class ImportReport(Intake):
    """Totals over the files that were imported."""

    masked: int = Field(0, description="Secrets masked in what was read.")
    files: dict[str, int] = Field(default_factory=dict, description="How many of each format.")
    skipped: dict[str, int] = Field(default_factory=dict, description="How much was left out, by reason.")
    failures: tuple[str, ...] = Field((), description="A line for each file of which nothing was kept.")


class ImportFailed(InvalidInput):
    """Some files were refused. The others were imported, as `report` says."""

    def __init__(self, report: ImportReport) -> None:
        others = len(report.failures) - 1
        super().__init__(report.failures[0] + (f" (and {others} more)" if others else ""))
        self.report = report


def import_paths(
    memory: "Memory", paths: Paths, *, mask: bool = True, progress: Progress | None = None
) -> ImportReport:
    """Imports files and folders, or standard input for "-". What is there already is not added again.

    Each file is kept whole or not at all. If any is refused, the rest are still imported, and then
    `ImportFailed` is raised with the report. It is raised too for a folder or an archive with nothing to read.
    """
    with ExitStack() as cleanup:
        named = [paths] if isinstance(paths, str | os.PathLike) else paths
        report = _Run(memory, list(map(Path, named)), mask, progress, cleanup).finish()
    if report.failures:
        raise ImportFailed(report)
    return report


class _Run:
    def __init__(
        self, memory: "Memory", paths: list[Path], mask: bool, progress: Progress | None, cleanup: ExitStack
    ) -> None:
        self._memory, self._mask, self._progress = memory, mask, progress
        self.counts: Counter[str] = Counter()
        self.read: Counter[str] = Counter()
        self.skipped: Counter[str] = Counter()
        self.failures: list[str] = []
        self._formats = _Formats()
        self._held: dict[str, list[Record]] = {}
        self._found: list[tuple[Path, list[File]]] = []
        for path in paths:
            try:
                self._found.append((path, find_files(path, self.skipped, cleanup)))
            except InvalidInput as error:
                self.failures.append(str(error))
        self._files = self._formats.in_order([file for _, files in self._found for file in files])
        self._passed_over: dict[File, str] = {}  # each with why
        self._paths = {file.path for file in self._files if file.path}
        self._folders = sorted(path.resolve() for path in paths if path.is_dir())
        self.done, self.total = 0, sum(file.size for file in self._files)

    def finish(self) -> ImportReport:
        for file in self._files:
            self._attempt(file)
        for path, files in self._found:
            # An empty file among others is no fault: it is a log that nothing has been written to yet.
            if all(file in self._passed_over for file in files) and not (self.read and files and files[0].named):
                self.failures.append(self._why_nothing(path, files))
        return ImportReport(**self.counts, files=self.read, skipped=+self.skipped, failures=tuple(self.failures))

    def _why_nothing(self, path: Path, files: list[File]) -> str:
        if not files:
            wanted = "JSON, Markdown or CSV files to import" if path.is_dir() else "JSON files"
            return f"{path}: nothing was read, as it holds no {wanted}"
        reason = f"{files[0].name}: {self._passed_over[files[0]]}"
        return reason if files[0].named else f"{path}: nothing in it could be read ({reason})"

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
                self._passed_over[file] = str(error)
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
                folder=next((one for one in self._folders if one in path.parents), None),
                link=file.link,
                records=self._records,
                reached=lambda offset: self._reached(file, offset),
            )
            opening = _opening(path)
            if exports.is_export(opening):
                reading.format = "export"
                intake = Intake(added=exports.restore(self._memory, path).events)
            else:
                intake = store(self._memory, partial(self._formats.steps, file, opening), reading)
        self.counts.update(dict(intake), masked=reading.masker.count)
        self.skipped += reading.skipped
        if intake.withdrawn or reading.format == "export":
            self._held.clear()
        if reading.format:
            self.read[reading.format] += 1
        else:
            self.skipped["empty files"] += 1
            self._passed_over[file] = "it is empty"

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


def store(memory: "Memory", read: Callable[[Reading], Iterator[Step]], reading: Reading) -> Intake:
    """The file is read and masked to the end first, so that the write lock is held only for writing."""
    with tempfile.SpooledTemporaryFile(max_size=8_000_000) as spool:
        for step in read(reading):
            try:
                spool.write(step.model_dump_json().encode() + b"\n")
            except ValueError:
                raise InvalidInput(
                    f"{step.where}: it holds half a surrogate pair, or is nested too deeply"
                ) from None
        if not spool.tell():
            return Intake()

        def steps() -> Iterator[Step]:
            spool.seek(0)
            return map(Step.model_validate_json, spool)

        may_be_known = reading.masker.went_further and reading.format in _KNOWN_BY_WORDS
        former = former_keys(steps(), read(reading.narrowed())) if may_be_known else {}
        return memory.take_in(with_former_keys(steps(), former))


class _Formats:
    """For one import, during which each folder of decision records is read once."""

    def __init__(self) -> None:
        self._folder = cache(_read_folder)

    def in_order(self, files: list[File]) -> list[File]:
        def rank(file: File) -> int:
            if file.path and file.suffix in MARKDOWN:
                return self._folder(file.path.parent).rank(file.path.name)
            return 0

        return sorted(files, key=rank)

    def steps(self, file: File, opening: str, reading: Reading) -> Iterator[Step]:
        """Sets `reading.format`, unless the file is empty."""
        if not opening:
            return iter(())
        if file.suffix in MARKDOWN:
            return self._markdown_steps(file, reading)
        if file.suffix in JSON or (opening.startswith(("{", "[")) and file.suffix not in TABLES):
            return json_steps(reading)
        if file.suffix in TABLES or re.search(r"[,;\t]\W*metric|metric\W*[,;\t]", opening, re.IGNORECASE):
            reading.format = "measurements"
            return tables.steps(reading)
        raise Unrecognised("line 1: it is not JSON, nor a table of measurements, nor named as Markdown (.md)")

    def _markdown_steps(self, file: File, reading: Reading) -> Iterator[Step]:
        from afterword.importers import chat_logs, decision_records, lesson_changes

        with reading.open() as opened:
            text = opened.read()
        if turns := chat_logs.turns(text, reading.known_as.name):
            reading.format = "chat-log"
            return chat_logs.steps(turns, text, reading)
        if file.path and (folder := self._folder(file.path.parent)).records:
            stem = unpacked(file.path).stem
            if _TEMPLATE.fullmatch(stem) or (stem.lower() == "index" and not file.named):
                raise Unrecognised("it is a template or an index, and no decision")
            if file.path.name in folder.records:
                reading.format = "decisions"
                return decision_records.steps(file.path.name, folder, reading)
        reading.format = "lessons"
        return lesson_changes.steps(text, reading)


def _opening(path: Path) -> str:
    with open_text(path, errors="replace") as text:
        opening = text.read(10_000).lstrip()
    if opening.startswith("{"):  # JSON Lines are decoded a line at a time, since one may be torn
        return opening
    with open_text(path) as text:
        return text.read(10_000).lstrip()


def _read_folder(path: Path) -> "Folder":
    # The Markdown and YAML parsers stay unloaded when a hook imports a transcript.
    from afterword.importers.decision_records import Folder

    return Folder(path)


def json_steps(reading: Reading) -> Iterator[Step]:
    entries, opening = json_values.entries(reading.path, reading.reached), []
    for where, value in islice(entries, _MOST_TORN_AT_START + 1):
        opening.append((where, value))
        if not isinstance(value, json_values.Torn):
            break
    if not opening:
        return iter(())
    found = chain(opening, entries)
    for name, (recognises, steps) in _JSON_FORMATS.items():
        if recognises(value):
            reading.format = name
            is_lenient = name in _LINE_BY_LINE
            return steps(
                json_values.readable(found, reading.skipped) if is_lenient else json_values.whole(found), reading
            )
    where, value = next(json_values.whole(opening))
    has = f"it has {', '.join(value):.80}" if isinstance(value, dict) and value else f"it is {value!r:.40}"
    raise Unrecognised(f"{where}: the field text is missing, and it is of no other known format ({has})")
