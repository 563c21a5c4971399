"""From the paths that were named to the files to read."""

import gzip
import lzma
import math
import os
import sys
import tempfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

from afterword.ledger.errors import InvalidInput

JSON = (".json", ".jsonl", ".ndjson")
MARKDOWN = (".md", ".markdown", ".mdc")
TABLES = (".csv", ".tsv")
# zipfile raises NotImplementedError for a method of compression that it lacks.
UNREADABLE = (OSError, EOFError, NotImplementedError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)

# The last holds long outputs of Claude Code's tools, beside the transcript that has their openings.
_NOT_ENTERED = (".git", ".venv", "venv", "node_modules", "__pycache__", "site-packages", "tool-results")
_MOST_NESTED = 3  # archives within an archive
# Text shrinks some tens of times. What unpacks to both of these was made to fill the disk.
_MOST_GROWTH, _ALWAYS_ROOM_FOR = 200, 256_000_000
_SMALLEST_FILE = 4_096
_PROJECT_PAPERS = ("readme", "changelog", "license", "licence", "contributing", "code_of_conduct", "security")


@dataclass(frozen=True)
class File:
    name: str
    size: int
    named: bool  # by the user, and not merely found in a folder
    path: Path | None = None
    stream: Callable[[], Any] | None = None  # for what cannot be read twice in place
    room: float = math.inf  # the most bytes that the stream may give
    link: Path | None = None  # by which it was reached, and which says what it is

    @property
    def suffix(self) -> str:
        return _suffix(self.link.name if self.link else "") or _suffix(self.name)

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        if self.stream:
            with tempfile.TemporaryDirectory(prefix="afterword-") as folder:
                copy = Path(folder) / "copy"
                with self.stream() as stream, copy.open("wb") as file:
                    while chunk := stream.read(1 << 20):
                        if file.tell() + len(chunk) > self.room:
                            raise InvalidInput(_too_large(self.room))
                        file.write(chunk)
                yield copy
        elif self.path:
            yield self.path


def find_files(path: Path, skipped: Counter[str], cleanup: ExitStack) -> list[File]:
    """Archives within an archive are on disk until `cleanup` closes."""
    if str(path) == "-":
        return [File("standard input", 0, True, stream=_standard_input)]
    if not os.path.exists(path):
        raise InvalidInput(f"{path}: there is no such file or folder")
    if path.is_dir():
        return [file_at(one, named=False) for one in _walk(path) if _is_wanted(one.name, skipped)]
    if path.suffix.lower() != ".zip":
        return [file_at(path, named=True)]
    try:
        return list(_Archive(_room_for(path.stat().st_size), skipped, cleanup).members(path, _name(path.resolve())))
    except (*UNREADABLE, InvalidInput) as error:
        raise InvalidInput(f"{path}: {error}") from None


def unpacked(path: Path) -> Path:
    """Its name before it was gzipped."""
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def file_at(path: Path, *, named: bool) -> File:
    if not path.is_file():  # a pipe
        return File(str(path), 0, named, stream=partial(path.open, "rb"))
    link, path = path.parent.resolve() / path.name if path.is_symlink() else None, path.resolve()
    size = path.stat().st_size
    stream = partial(gzip.open, path) if path != unpacked(path) else None
    return File(_name(path), size, named, path, stream, _room_for(size), link)


def _name(path: Path) -> str:
    return os.fsencode(path).decode(errors="replace")


def _room_for(packed: int) -> int:
    return max(_ALWAYS_ROOM_FOR, _MOST_GROWTH * packed)


def _too_large(room: float) -> str:
    return f"it unpacks to more than {room / 1e6:,.0f} MB; if that is right, unpack it yourself"


def _walk(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InvalidInput(f"{error.filename}: {error.strerror}")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if name not in _NOT_ENTERED)
        yield from filter(Path.is_file, (Path(parent, name) for name in sorted(names)))


@dataclass
class _Archive:
    """A zip file with those inside it, which share its room."""

    room: int
    skipped: Counter[str]
    cleanup: ExitStack
    taken: int = 0

    def members(self, path: Path, name: str, depth: int = 0) -> Iterator[File]:
        if depth > _MOST_NESTED:
            raise InvalidInput(f"its archives are nested more than {_MOST_NESTED} deep; unpack it yourself")
        with zipfile.ZipFile(path) as archive:
            listed = [one for one in archive.infolist() if not one.is_dir()]
        for one in listed:
            suffix = _suffix(one.filename)
            if suffix not in (*JSON, ".zip") or "__MACOSX" in one.filename:
                self.skipped["files in an archive that are not JSON"] += 1
                continue
            self.taken += max(one.file_size, _SMALLEST_FILE)  # zipfile gives no more than is declared
            if self.taken > self.room:
                raise InvalidInput(_too_large(self.room))
            stream = partial(_member, path, one)
            file = File(f"{name}/{one.filename}", one.file_size, False, None, stream, _room_for(one.file_size))
            if suffix == ".zip":
                yield from self.members(self.cleanup.enter_context(file.on_disk()), file.name, depth + 1)
            else:
                yield file


@contextmanager
def _member(path: Path, member: zipfile.ZipInfo) -> Iterator[Any]:
    if member.flag_bits & 1:
        raise InvalidInput("it is encrypted; unpack it yourself")
    with zipfile.ZipFile(path) as archive, archive.open(member) as stream:
        yield gzip.GzipFile(fileobj=stream) if member.filename.lower().endswith(".gz") else stream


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
