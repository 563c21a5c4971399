"""`Memory` for asyncio. Each call runs in a thread, so there is no second copy of any verb."""

import asyncio
import os
from collections.abc import Callable, Coroutine, Generator
from functools import wraps
from typing import Any, Self

from afterword.memory import Memory


class AsyncMemory:
    """Has every verb of `Memory`, to be awaited. Cancelling a call stops the wait, not the work."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    @staticmethod
    def open(store: str | os.PathLike[str] | None = None, **options: Any) -> "_Opening":
        """Takes the arguments of `Memory.open`. Await it, or use it in `async with`."""
        return _Opening(lambda: Memory.open(store, **options))

    def acting(self, **options: Any) -> "AsyncMemory":
        return AsyncMemory(self._memory.acting(**options))

    @property
    def scope(self) -> str:
        return self._memory.scope

    @property
    def actor(self) -> str:
        return self._memory.actor

    @property
    def position(self) -> Coroutine[Any, Any, int]:
        return asyncio.to_thread(lambda: self._memory.position)

    def __getattr__(self, name: str) -> Callable[..., Coroutine[Any, Any, Any]]:
        if name.startswith("_") or not callable(getattr(Memory, name, None)):
            raise AttributeError(f"AsyncMemory has no verb {name!r}")
        method = getattr(self._memory, name)

        @wraps(method)
        async def call(*arguments: Any, **named: Any) -> Any:
            return await asyncio.to_thread(lambda: method(*arguments, **named))

        return call

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_error: object) -> None:
        await self.close()


class _Opening:
    def __init__(self, open_memory: Callable[[], Memory]) -> None:
        self._open = open_memory

    def __await__(self) -> Generator[Any, None, AsyncMemory]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> AsyncMemory:
        self._opened = AsyncMemory(await asyncio.to_thread(self._open))
        return self._opened

    async def __aexit__(self, *_error: object) -> None:
        await self._opened.close()
