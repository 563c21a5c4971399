"""Zeroes the bytes of a SQLite file that hold no row, where copies of deleted rows can linger.

`secure_delete` zeroes a row where it is, but not where it was before it moved between pages. VACUUM would clear
those by writing every scope's data again. This reads the file and writes only zeros, to bytes that no reader looks
at, so it can be cut short at any point. The layout is that of https://sqlite.org/fileformat2.html. Like
SQLite, it assumes that a power cut changes no byte but those being written.

It runs as a program of its own, because a process that closes a file loses the locks that SQLite holds on it.
"""

import os
import sqlite3
import struct
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing
from io import FileIO

_HEADER_SIZES = {2: 12, 5: 12, 10: 8, 13: 8}  # of the pages of a b-tree, by their first byte
# Other pages begin with a page's number. Below this, its first byte is none of those.
_MOST_PAGES = 2**25
_PAGES_AT_ONCE = 256
_DONE = "zeroed"


def zero_unused_space(path: str) -> bool:
    """Whether it was done. If not, VACUUM is the way: the write-ahead log is in use, the file is damaged or
    has another layout, another program left rows in its free pages, or this program cannot start a Python.
    """
    if getattr(sys, "frozen", False) or not os.path.basename(sys.executable or "").lower().startswith("python"):
        return False
    try:
        done = subprocess.run([sys.executable, "-I", "-S", __file__, path], input=b"", capture_output=True)
    except OSError:
        return False
    return done.stdout.strip() == _DONE.encode()


def _zero(path: str) -> bool:
    with FileIO(path, "r+") as file, closing(sqlite3.connect(path, isolation_level=None)) as database:
        # With the write lock and an empty log, the file is the whole database and nothing else can write to it.
        # On macOS the commit below then empties the drive's cache, which `os.fsync` does not.
        database.executescript("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; BEGIN IMMEDIATE")
        size, pages, auto_vacuum, version = (
            database.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("page_size", "page_count", "auto_vacuum", "user_version")
        )
        header = file.read(100)
        has_other_layout = auto_vacuum or header[20] or pages >= _MOST_PAGES  # byte 20 counts reserved bytes
        if has_other_layout or os.path.getsize(f"{path}-wal"):
            return False
        free = dict(_free_pages(file, size, first=int.from_bytes(header[32:36])))
        if len(free) != int.from_bytes(header[36:40]):
            return False
        zeros = bytes(size)
        for first in range(2, pages + 1, _PAGES_AT_ONCE):  # the first page holds only the schema
            file.seek(offset := (first - 1) * size)
            run = file.read(size * min(_PAGES_AT_ONCE, pages + 1 - first))
            for number, at in enumerate(range(0, len(run), size), first):
                page = run[at : at + size]
                for start, end in [(free[number], size)] if number in free else _unused_in(page):
                    if zeros.startswith(page[start:end]):
                        continue
                    # One damaged byte can make rows that are still readable look like unused space.
                    if start == 0 or (number not in free and _has_rows(page, start, end)):
                        return False
                    file.seek(offset + at + start)
                    file.write(zeros[start:end])
        os.fsync(file.fileno())
        # A commit makes other connections forget the pages that they have read, which they might write back.
        database.execute(f"PRAGMA user_version = {version}")
        database.execute("COMMIT")
    return True


def _free_pages(file: FileIO, size: int, first: int) -> Iterator[tuple[int, int]]:
    """Each with the offset from which it is unused. Some list the others, which `secure_delete` leaves blank."""
    trunk, seen = first, set()
    while trunk:
        if trunk in seen:
            raise ValueError("the list of free pages is damaged")
        seen.add(trunk)
        file.seek((trunk - 1) * size)
        page = file.read(size)
        following, count = struct.unpack_from(">II", page)
        yield trunk, 8 + 4 * count
        yield from ((leaf, 0) for leaf in struct.unpack_from(f">{count}I", page, 8))
        trunk = following


def _unused_in(page: bytes) -> Iterator[tuple[int, int]]:
    """The gap between a page's pointers and its rows, and the holes among the rows."""
    if header_size := _HEADER_SIZES.get(page[0]):
        hole, cells, content = struct.unpack_from(">HHH", page, 1)
        end = content or 65536
        yield header_size + 2 * cells, end
        while hole >= end:
            following, length = struct.unpack_from(">HH", page, hole)
            end = hole + max(length, 4)
            yield hole + 4, end
            hole = following


def _has_rows(page: bytes, start: int, end: int) -> bool:
    pointers = struct.unpack_from(f">{int.from_bytes(page[3:5])}H", page, _HEADER_SIZES[page[0]])
    return end > len(page) or (min(pointers, default=end) < end and any(start - 4 <= one < end for one in pointers))


if __name__ == "__main__" and _zero(sys.argv[1]):
    print(_DONE)
