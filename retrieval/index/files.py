"""Index files: local, checksummed, and safe to delete at any time."""

import ast
import os
import shutil
import struct
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from hashlib import sha256
from io import BufferedReader, BufferedWriter
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import Stemmer
from numpy.typing import NDArray

from afterword.ledger.logging import get_logger
from afterword.retrieval.index.column import Column
from afterword.retrieval.index.contents import KINDS, Contents

_log = get_logger(__name__)

# Raise the number when terms, passages or the arrays change: files of another format are then passed over.
_FORMAT = f"19 {KINDS} {Stemmer.version()}"
_WORDS_AT_ONCE = 2**14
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
    arrays: list[Iterable[NDArray[Any]]] = []

    def outline_of(column: Column) -> tuple[str, int, int]:
        arrays.append(_without_zeros(column.values) if _is_sparse(column.values.dtype) else [column.values])
        return repr(np.lib.format.dtype_to_descr(column.values.dtype)), len(column), zlib.crc32(column.values.data)

    outline = msgspec.json.encode(saved, enc_hook=outline_of)
    file.writelines((_HEADER.pack(len(outline), zlib.crc32(outline)), outline))
    file.writelines(array.data for array in chain.from_iterable(arrays))


def _read(file: BufferedReader) -> Saved:
    def column_of(_type: type, outline: Any) -> Column:
        described, length, checksum = outline
        column = Column.unfilled(np.lib.format.descr_to_dtype(ast.literal_eval(described)), length)
        if _is_sparse(column.values.dtype):
            _read_without_zeros(file, column.values)
        else:
            file.readinto(column.values.view(np.uint8).data)
        _check(column.values.data, checksum)
        return column

    length, checksum = _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size))
    _check(outline := file.read(min(length, os.fstat(file.fileno()).st_size)), checksum)
    return msgspec.json.decode(outline, type=Saved, dec_hook=column_of)


def _is_sparse(dtype: np.dtype[Any]) -> bool:
    """A row has a field for all that can be known of a record, and half of them are zero in any one."""
    return bool(dtype.names) and dtype.itemsize % 8 == 0


def _without_zeros(rows: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """For each step, a bit for each eight bytes, and then those that are not zero."""
    for words in _steps(rows):
        kept = words != 0
        yield from (np.packbits(kept), words[kept])


def _read_without_zeros(file: BufferedReader, rows: NDArray[Any]) -> None:
    for words in _steps(rows):
        bits = np.frombuffer(file.read(-(-len(words) // 8)), np.uint8)
        places = np.flatnonzero(np.unpackbits(bits, count=len(words)).view(bool))
        words[:] = 0
        words[places] = np.frombuffer(file.read(8 * len(places)), np.uint64)


def _steps(rows: NDArray[Any]) -> list[NDArray[np.uint64]]:
    words = rows.view(np.uint64)
    return [words[start : start + _WORDS_AT_ONCE] for start in range(0, len(words), _WORDS_AT_ONCE)]


def _check(stored: bytes | memoryview, checksum: int) -> None:
    if zlib.crc32(stored) != checksum:
        raise ValueError("its checksum is wrong")
