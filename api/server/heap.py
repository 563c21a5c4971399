"""Keeping a server's memory low and its pauses short."""

import ctypes
import gc
import platform
import sys

_GLIBC = ctypes.CDLL(None) if sys.platform == "linux" and platform.libc_ver()[0] == "glibc" else None
_M_ARENA_MAX = -8  # as in malloc.h


def tune() -> None:
    # A full collection stops every thread, and would go over all that was imported.
    gc.freeze()
    gc.set_threshold(200_000)
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, 1)  # or each thread has a heap of its own, as large as it ever needed


def trim() -> None:
    """After large work, gives the system back what is free."""
    gc.collect()
    if _GLIBC:
        _GLIBC.malloc_trim(0)
