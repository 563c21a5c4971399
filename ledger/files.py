"""A store's files and lock files, which are private to its owner whatever the umask."""

import os
import stat
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from afterword.ledger.errors import StoreError
from afterword.ledger.interruptions import no_fork

# Closing a file drops all of the process's POSIX locks on it, so SQLite must not find one half made.
_creating = threading.Lock()


def create_private(path: Path, *, folder: bool = False) -> None:
    """Makes an empty file or folder, unless there is one. What root makes in a store goes to the store's owner."""
    with no_fork(), _creating, suppress(FileExistsError):
        if folder:
            path.mkdir(0o700)
        else:
            path.touch(0o600, exist_ok=False)
        if hasattr(os, "geteuid") and os.geteuid() == 0:
            with suppress(OSError):  # there is no ledger, or the file system has no owners
                ledger = path.with_name("ledger.db").stat()
                os.chown(path, ledger.st_uid, ledger.st_gid, follow_symlinks=False)


def make_private(path: Path) -> None:
    """Takes away the rights of the group and of others, where this user may."""
    with suppress(OSError):
        mode = path.lstat().st_mode
        if mode & 0o077 and not stat.S_ISLNK(mode):
            path.chmod(stat.S_IMODE(mode) & ~0o077)


@contextmanager
def file_lock(path: str | Path, seconds: float, poll: float) -> Iterator[bool]:
    """Gives whether the lock was had in that time. It dies with its process, so a killed one blocks nobody."""
    opened = _opened(path)
    try:
        held = _wait_for(opened, seconds, poll)
        try:
            yield held
        finally:
            if held:
                _unlock(opened)  # closing is not enough if a forked child has it open too
    finally:
        os.close(opened)


def _wait_for(lock_file: int, seconds: float, poll: float) -> bool:
    """A process that writes back to back would leave no gap to poll in. So one that has waited says so, by giving
    the file a length, and newcomers let it go first. A mark that a killed process left costs one pause.
    """
    if not (is_marked := os.lseek(lock_file, 0, os.SEEK_END)) and _try_lock(lock_file):
        return True
    deadline, pause = time.monotonic() + seconds, poll / 16
    time.sleep(max(0, min(2 * poll if is_marked else pause, seconds)))
    while not (held := _try_lock(lock_file)) and time.monotonic() < deadline:
        if (pause := min(2 * pause, poll)) == poll:
            _mark(lock_file, 1)
        time.sleep(pause)
    _mark(lock_file, 0)
    return held


def _mark(lock_file: int, length: int) -> None:
    with suppress(OSError):  # it is another user's
        if os.lseek(lock_file, 0, os.SEEK_END) != length:
            os.ftruncate(lock_file, length)


def _opened(lock_file: str | Path) -> int:
    """Reading is enough to lock it, so a lock file that another user left is no obstacle."""
    try:
        try:
            return os.open(lock_file, os.O_RDWR)  # NFS locks only for writers
        except OSError:
            create_private(Path(lock_file))
            return os.open(lock_file, os.O_RDWR if os.access(lock_file, os.W_OK) else os.O_RDONLY)
    except OSError as error:
        raise StoreError(f"cannot lock {lock_file}: {error.strerror}") from error


if sys.platform == "win32":
    from filelock import lock_descriptor
    from filelock import unlock_descriptor as _unlock

    _try_lock = partial(lock_descriptor, blocking=False)
else:  # the same lock as filelock's, which is slow to import
    import fcntl

    def _try_lock(descriptor: int) -> bool:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def _unlock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_UN)
