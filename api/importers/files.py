"""From the paths that were named to the files to read."""

import gzip
import os
import shutil
import sys
import tempfile
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

from afterword.ledger.errors import InvalidInput

JSON = (".json", ".jsonl", ".ndjson")
MARKDOWN = (".md", ".markdown", ".mdc")
TABLES = (".csv", ".tsv")

_NOT_ENTERED = (".git", ".venv", "venv", "node_modules", "__pycache__", "site-packages")
_PROJECT_PAPERS = ("readme", "changelog", "license", "licence", "contributing", "code_of_conduct", "security")


@dataclass(frozen=True)
class File:
    name: str
    size: int
    named: bool  # by the user, and not merely found in a folder
    path: Path | None = None
    stream: Callable[[], Any] | None = None  # for what cannot be read twice in place

    @property
    def suffix(self) -> str:
        return _suffix(self.name)

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        if self.stream:
            with tempfile.TemporaryDirectory(prefix="afterword-") as folder:
                copy = Path(folder) / "copy"
                with self.stream() as stream, copy.open("wb") as file:
                    shutil.copyfileobj(stream, file)
                yield copy
        elif self.path:
            yield self.path


def find_files(paths: Iterable[str | os.PathLike[str]], skipped: Counter[str]) -> list[File]:
    found: list[File] = []
    for path in map(Path, paths):
        if str(path) == "-":
            found.append(File("standard input", 0, True, stream=_standard_input))
        elif not path.exists():
            raise InvalidInput(f"{path}: there is no such file or folder")
        elif path.is_dir():
            found += [_file(one, named=False) for one in _walk(path) if _is_wanted(one.name, skipped)]
        elif path.suffix.lower() == ".zip":
            found += _members(path, skipped)
        else:
            found.append(_file(path, named=True))
    return found


def unpacked(path: Path) -> Path:
    """Its name before it was gzipped."""
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def _file(path: Path, *, named: bool) -> File:
    if not path.is_file():  # a pipe
        return File(str(path), 0, named, stream=partial(path.open, "rb"))
    path = path.resolve()
    name, size = os.fsencode(path).decode(errors="replace"), path.stat().st_size
    return File(name, size, named, path, partial(gzip.open, path) if path != unpacked(path) else None)


def _walk(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InvalidInput(f"{error.filename}: {error.strerror}")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if name not in _NOT_ENTERED)
        yield from filter(Path.is_file, (Path(parent, name) for name in sorted(names)))


def _members(path: Path, skipped: Counter[str]) -> list[File]:
    @contextmanager
    def member(name: str) -> Iterator[IO[bytes]]:
        with zipfile.ZipFile(path) as archive, archive.open(name) as stream:
            yield stream

    try:
        with zipfile.ZipFile(path) as archive:
            listed = [one for one in archive.infolist() if not one.is_dir()]
    except zipfile.BadZipFile as error:
        raise InvalidInput(f"{path}: {error}") from None
    wanted = [one for one in listed if _suffix(one.filename) in JSON and "__MACOSX" not in one.filename]
    skipped["files in an archive that are not JSON"] += len(listed) - len(wanted)
    return [
        File(f"{path.resolve()}/{one.filename}", one.file_size, False, stream=partial(member, one.filename))
        for one in wanted
    ]


@contextmanager
def _standard_input() -> Iterator[IO[bytes]]:
    yield sys.stdin.buffer


def _is_wanted(name: str, skipped: Counter[str]) -> bool:
    if _suffix(name) not in (*JSON, *MARKDOWN, *TABLES) or name.startswith("._"):
        skipped["files that are not JSON, Markdown or CSV"] += 1
        return False
    if _suffix(name) in MARKDOWN and unpacked(Path(name)).stem.lower() in _PROJECT_PAPERS:
        skipped["READMEs, changelogs and the like (name one to import it)"] += 1
        return False
    return True


def _suffix(name: str) -> str:
    return Path(name.lower().removesuffix(".gz")).suffix
