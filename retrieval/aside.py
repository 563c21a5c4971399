"""Work that another core does while the caller waits for the model, which releases the GIL."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

_T = TypeVar("_T")


def aside(work: Callable[[], _T], pool: ThreadPoolExecutor | None = None) -> Callable[[], _T]:
    """Gives a call for the result. Work that no thread has begun by then is done by the caller."""
    try:
        begun = (pool or _shared_pool(os.getpid())).submit(work)
    except RuntimeError:  # pools take no more work once the main thread has ended, but other threads go on
        return work
    return lambda: work() if begun.cancel() else begun.result()


@cache
def _shared_pool(_process: int) -> ThreadPoolExecutor:
    """A forked child has none of its parent's threads, and so needs a pool of its own."""
    return ThreadPoolExecutor(os.cpu_count(), "afterword-aside")
