"""MCP for a client that starts us as its child."""

import threading
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

import anyio
from mcp.server.stdio import stdio_server

from afterword.ledger.errors import Forbidden
from afterword.mcp.server import create_server

if TYPE_CHECKING:
    from afterword.memory import Memory


def serve(open_memory: Callable[[], "Memory"]) -> None:
    """The store is opened on first use, so that a fault in it reaches the model and the next call tries again."""
    opened, opening = cache(open_memory), threading.Lock()

    def memory_for(_request: object, scope: str | None) -> "Memory":
        with opening:
            memory = opened()
        # A server's key decides for itself. Without one, a model would have every project's memory.
        if scope not in (None, memory.scope) and memory._key is None:
            raise Forbidden(f"scope: this server has only {memory.scope}; leave it out")
        return memory.acting(scope=scope)

    async def run() -> None:
        server = create_server(memory_for)
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    anyio.run(run)
