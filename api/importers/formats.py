"""Which format a file is in, and the order in which files must be imported."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from afterword.importers import (
    chatgpt,
    claude_code,
    json_values,
    measurement_tables,
    mem0,
    message_lists,
    observation_lines,
)
from afterword.importers.files import JSON, MARKDOWN, TABLES, File, unpacked
from afterword.importers.reading import Reading, Unrecognised
from afterword.projections.intake import Step

if TYPE_CHECKING:
    from afterword.importers.decision_chains import Folder

# In the order in which they are tried, on the file's first value.
_JSON_FORMATS = {
    "claude-code": (claude_code.recognises, claude_code.steps),
    "chatgpt": (chatgpt.recognises, chatgpt.steps),
    "messages": (message_lists.recognises, message_lists.steps),
    "mem0": (mem0.recognises, mem0.steps),
    "observations": (observation_lines.recognises, observation_lines.steps),
}
_TEMPLATE = re.compile(r"[\dx_-]*(?:adr[-_])?template(?:-bare|-minimal)*", re.IGNORECASE)


class Formats:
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
            return _json_steps(reading)
        if file.suffix in TABLES or re.search(r"[,;\t]\W*metric|metric\W*[,;\t]", opening, re.IGNORECASE):
            reading.format = "measurements"
            return measurement_tables.steps(reading)
        raise Unrecognised("line 1: it is not JSON, nor a table of measurements, nor named as Markdown (.md)")

    def _markdown_steps(self, file: File, reading: Reading) -> Iterator[Step]:
        from afterword.importers import decision_chains, lesson_files, markdown

        if file.path and (folder := self._folder(file.path.parent)).records:
            stem = unpacked(file.path).stem
            if _TEMPLATE.fullmatch(stem) or (stem.lower() == "index" and not file.named):
                raise Unrecognised("it is a template or an index, and no decision")
            if file.path.name in folder.records:
                reading.format = "decisions"
                return decision_chains.steps(file.path.name, folder, reading)
        reading.format = "lessons"
        with reading.open() as text:
            return lesson_files.steps(markdown.parse(text.read()), reading)


def _read_folder(path: Path) -> "Folder":
    # The Markdown and YAML parsers stay unloaded when a hook imports a transcript.
    from afterword.importers.decision_chains import Folder

    return Folder(path)


def _json_steps(reading: Reading) -> Iterator[Step]:
    values = json_values.values(reading.path, reading.reached)
    first = next(values, None)
    if first is None:
        return iter(())
    where, value = first
    for name, (recognises, steps) in _JSON_FORMATS.items():
        if recognises(value):
            reading.format = name
            return steps(chain([first], values), reading)
    has = f"it has {', '.join(value):.80}" if isinstance(value, dict) and value else f"it is {value!r:.40}"
    raise Unrecognised(f"{where}: the field text is missing, and it is of no other known format ({has})")
