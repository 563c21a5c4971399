"""One request's traffic with its client: a body that can be read twice, and an answer that goes out in pieces."""

import asyncio
import io
import time
from collections.abc import Awaitable, Callable

from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope, Send

from afterword.server import bodies
from afterword.server.scheduler import Refused, Scheduler, Ticket


class Exchange:
    """A request whose body has been read, or its start if that is large."""

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.scope, self._receive, self._send = scope, receive, send
        self.body, self._size, self.more = b"", 0, True
        self.keep_pace: Callable[[int, float], Awaitable[None]] | None = None  # once it has its turn
        self._is_unread = True
        self._gone: asyncio.Future[Message] | None = None

    async def read(self, scheduler: Scheduler, ticket: Ticket, declared: int, most: int) -> None:
        pieces = []
        while self.more and max(declared, ticket.size) <= most:
            pieces.append(await self._next_piece())
            scheduler.hold(ticket, len(pieces[-1]))
        self.body, self._size = b"".join(pieces), ticket.size

    async def read_the_rest(self) -> None:
        whole = io.BytesIO()  # which hands its bytes over without a copy
        whole.write(self.body)
        while self.more:
            whole.write(await self._next_piece())
        self.body = whole.getvalue()

    async def _next_piece(self) -> bytes:
        started, message = time.monotonic(), await self._receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        self.more = message.get("more_body", False)
        piece = bytes(message.get("body", b""))
        if self.more and self.keep_pace:
            await self.keep_pace(len(piece), time.monotonic() - started)
        return piece

    def gone(self) -> "asyncio.Future[Message]":
        """After a whole body, all that can be received is that the client has gone. Most reads never ask."""
        if self.more:
            return asyncio.Future()
        self._gone = self._gone or asyncio.ensure_future(self._receive())
        return self._gone

    @property
    def is_large(self) -> bool:
        return self.more or self._size > bodies.SMALL

    def rewind(self) -> None:
        self._is_unread = True

    async def receive(self) -> Message:
        if self._is_unread:
            self._is_unread, body = False, self.body
            if len(body) > bodies.SMALL:
                self.body = b""  # it is not run again, and its memory is needed
        elif self.more:
            body = await self._next_piece()
        else:
            return await asyncio.shield(self.gone())
        return {"type": "http.request", "body": body, "more_body": self.more}

    async def send(self, message: Message) -> None:
        """The server takes whatever it is given at once, and only waits for the client before the next piece."""
        body = message.get("body", b"")
        last = max(0, len(body) - 1) // bodies.PIECE * bodies.PIECE
        for start in range(0, last, bodies.PIECE):
            piece = body[start : start + bodies.PIECE]
            await self._send_piece({"type": "http.response.body", "body": piece, "more_body": True})
        await self._send_piece({**message, "body": body[last:]} if last else message)

    async def _send_piece(self, message: Message) -> None:
        started = time.monotonic()
        await self._send(message)
        if message.get("more_body") and self.keep_pace:
            try:
                await self.keep_pace(len(message["body"]), time.monotonic() - started)
            except Refused:
                raise ClientDisconnect from None  # an answer that has begun can only be broken off

    def close(self) -> bool:
        """Gives whether the client is known to have gone."""
        return bool(self._gone) and not self.gone().cancel()
