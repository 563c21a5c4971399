"""Spreading clients over a server's processes, with nothing shared between them.

A connection stays with the process that accepted it, and one process often accepts all of a client's at once. So a
process that has a queue now and then asks a client to connect again, and whichever is free first accepts it.
"""

import time

from starlette.types import ASGIApp, Message, Receive, Scope, Send

_QUEUE = 3  # requests in flight. With fewer, it could run out of work
_EVERY_SECONDS = 0.02


class Spreading:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._requests = 0
        self._next_at = 0.0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def parting(message: Message) -> None:
            # A refusal may come before the whole request has, and closing then could lose it.
            if message.get("status") == 200 and self._requests >= _QUEUE and time.monotonic() >= self._next_at:
                self._next_at = time.monotonic() + _EVERY_SECONDS
                message["headers"] = [*message.get("headers", ()), (b"connection", b"close")]
            await send(message)

        self._requests += 1
        try:
            return await self._app(scope, receive, parting)
        finally:
            self._requests -= 1
