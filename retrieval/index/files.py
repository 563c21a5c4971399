"""Index files: local, checksummed, and safe to delete at any time."""

import ast
import os
import shutil
import struct
import tempfile
import zlib
from dataclasses import dataclass
from hashlib import sha256
from io import BufferedReader, BufferedWriter
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import Stemmer

from afterword.ledger.logging import get_logger
from afterword.retrieval.index.column import Column
from afterword.retrieval.index.contents import KINDS, Contents

_log = get_logger(__name__)

# Raise the number when terms, passages or the arrays change: files of another format are then passed over.
_FORMAT = f"10 {KINDS} {Stemmer.version()}"
_HEADER = struct.Struct("<QI")  # the outline's length and checksum


@dataclass
class Saved:
    contents: Contents
    compressed: Column
    trained_on: int
    embedded: int  # the position that `compressed` reaches
    checksum: int  # of its rows


class IndexFile:
    def __init__(self, cache: Path, scope: str, model: str) -> None:
        self._path = _folder(cache, scope) / f"{_safe_name(f'{_FORMAT} {model}')}.index"

    def read(self) -> Saved | None:
        try:
            with self._path.open("rb") as file:
                return _read(file)
        except FileNotFoundError:
            return None
        except (OSError, ValueError, msgspec.DecodeError) as error:
            _log.info("making a damaged index file again", path=str(self._path), cause=str(error))
            return None

    def write(self, saved: Saved) -> None:
        """A failure costs only time at the next start, so it is logged and not raised."""
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self._path.parent, ignore_cleanup_errors=True) as aside:
                with Path(aside, "new").open("wb") as file:
                    _write(file, saved)
                os.replace(file.name, self._path)
        except FileNotFoundError:
            pass  # an erasure has just removed the folder
        except OSError as error:
            _log.warning("cannot save the index file", path=str(self._path), cause=str(error))


def remove_files(cache: Path, scope: str) -> None:
    shutil.rmtree(_folder(cache, scope), ignore_errors=True)


def _folder(cache: Path, scope: str) -> Path:
    return cache / "index" / _safe_name(scope)


def _safe_name(name: str) -> str:
    """`Lab` and `lab` are two scopes, even where they would be one file."""
    return sha256(name.encode()).hexdigest()[:24]


def _write(file: BufferedWriter, saved: Saved) -> None:
    """An outline, then each column's bytes straight from memory: a copy would outlast the save in the heap."""
    arrays = []

    def outline_of(column: Column) -> tuple[str, int, int]:
        arrays.append(column.values)
        return repr(np.lib.format.dtype_to_descr(column.values.dtype)), len(column), zlib.crc32(column.values.data)

    outline = msgspec.json.encode(saved, enc_hook=outline_of)
    file.writelines((_HEADER.pack(len(outline), zlib.crc32(outline)), outline, *(array.data for array in arrays)))


def _read(file: BufferedReader) -> Saved:
    def column_of(_type: type, outline: Any) -> Column:
        described, length, checksum = outline
        column = Column.unfilled(np.lib.format.descr_to_dtype(ast.literal_eval(described)), length)
        file.readinto(column.values.view(np.uint8).data)
        _check(column.values.data, checksum)
        return column

    length, checksum = _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size))
    _check(outline := file.read(min(length, os.fstat(file.fileno()).st_size)), checksum)
    return msgspec.json.decode(outline, type=Saved, dec_hook=column_of)


def _check(stored: bytes | memoryview, checksum: int) -> None:
    if zlib.crc32(stored) != checksum:
        raise ValueError("its checksum is wrong")
