"""Index files: local, checksummed, and safe to delete at any time."""

import ast
import os
import shutil
import tempfile
import zlib
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import Stemmer

from afterword.ledger.logs import get_logger
from afterword.retrieval.index.column import Column
from afterword.retrieval.index.contents import KINDS, Contents

_log = get_logger(__name__)

# Raise the number when terms, passages or the arrays change: files of another format are then passed over.
_FORMAT = f"1 {KINDS} {Stemmer.version()}"
_CHECKSUM_BYTES = 4


@dataclass
class Saved:
    contents: Contents
    compressed: bytes
    trained_on: int


class IndexFile:
    def __init__(self, cache: Path, scope: str, model: str) -> None:
        self._path = _folder(cache, scope) / f"{_safe_name(f'{_FORMAT} {model}')}.index"

    def read(self) -> Saved | None:
        try:
            stored = memoryview(self._path.read_bytes())
            if stored[:_CHECKSUM_BYTES] != _checksum(stored[_CHECKSUM_BYTES:]):
                raise ValueError("its checksum is wrong")
            return msgspec.msgpack.decode(stored[_CHECKSUM_BYTES:], type=Saved, dec_hook=_column)
        except FileNotFoundError:
            return None
        except (OSError, ValueError, msgspec.DecodeError) as error:
            _log.info("making a damaged index file again", path=str(self._path), cause=str(error))
            return None

    def write(self, saved: Saved) -> None:
        """A failure costs only time at the next start, so it is logged and not raised."""
        try:
            body = msgspec.msgpack.encode(saved, enc_hook=_plain)
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self._path.parent, ignore_cleanup_errors=True) as aside:
                with Path(aside, "new").open("wb") as file:
                    file.writelines((_checksum(body), body))
                os.replace(file.name, self._path)
        except (OSError, OverflowError) as error:
            _log.warning("cannot save the index file", path=str(self._path), cause=str(error))


def remove_files(cache: Path, scope: str) -> None:
    shutil.rmtree(_folder(cache, scope), ignore_errors=True)


def _folder(cache: Path, scope: str) -> Path:
    return cache / "index" / _safe_name(scope)


def _safe_name(name: str) -> str:
    """`Lab` and `lab` are two scopes, even where they would be one file."""
    return sha256(name.encode()).hexdigest()[:24]


def _checksum(body: bytes | memoryview) -> bytes:
    return zlib.crc32(body).to_bytes(_CHECKSUM_BYTES)


def _plain(column: Column) -> tuple[str, bytes]:
    return repr(np.lib.format.dtype_to_descr(column.values.dtype)), column.values.tobytes()


def _column(_type: type, plain: Any) -> Column:
    dtype = np.lib.format.descr_to_dtype(ast.literal_eval(plain[0]))
    return Column(dtype, np.frombuffer(plain[1], dtype))
