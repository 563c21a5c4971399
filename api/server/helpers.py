"""Work that would hold up other scopes runs in a helper process, and the server only passes its bytes through.

Python runs one thread at a time, and nothing can interrupt a collection or the parsing of a large body. So one
helper serves the scopes that are busy, and each large body has another, whose memory goes back to the system when
it ends. On SQLite the busy scopes' plain writes have a third: beside their searches, each would hold every scope's
lock while it waited to run. A helper is the same server again, on a loopback port, and answers only its parent.
"""

import asyncio
import json
import os
import secrets
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress

from anyio.to_thread import run_sync
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope, Send
from structlog.contextvars import get_contextvars

from afterword.ledger.errors import StoreError
from afterword.ledger.store import Store
from afterword.projections.view import AllowanceSpent
from afterword.server.bodies import PIECE
from afterword.transport import Answer

PASSWORD = b"x-afterword-helper"
# Only the parent knows what large work is under way, so a read that outgrows a helper goes back to wait its turn.
IS_LARGE, OUTGROWN = b"x-afterword-large", 507
_IDLE_SECONDS = {"busy": 600, "writes": 30, "bulk": 30}  # for which each kind waits for another request
_KEPT_AFTER = 16 * 2**20  # bytes in a body. After a larger one its helper ends, to give its memory back
_NICENESS = 5  # no more, since it too takes locks
_OF_ONE_HOP = {b"connection", b"content-length", b"transfer-encoding", b"expect", b"upgrade", IS_LARGE}
_ADDED_HERE = {"connection", "transfer-encoding", "date", "server", "x-request-id"}

Gone = Callable[[], "asyncio.Future[Message]"]


def _leave_a_core(child: int, kind: str) -> None:
    """At once, since its imports are work too. The other kinds hold locks that all need, and go before the busy."""
    with suppress(OSError):
        cores = os.sched_getaffinity(0) if sys.platform == "linux" else set()
        if len(cores) > 1:
            os.sched_setaffinity(child, cores - {min(cores)})
        if sys.platform != "win32" and (kind == "busy" or len(cores) < 2):
            os.setpriority(os.PRIO_PROCESS, child, os.nice(0) + _NICENESS)


class _Helper:
    def __init__(self, store: Store, max_body: int, kind: str) -> None:
        self._password = secrets.token_hex(16)
        self._given = [store.location, store.model, max_body, self._password, kind == "bulk"]
        self._kind = kind
        self._child: subprocess.Popen[bytes] | None = None
        self._port = asyncio.get_running_loop().run_in_executor(None, self._start)
        self._idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []
        self.requests = 0
        self.timer: asyncio.TimerHandle | None = None

    def _start(self) -> int:
        """Gives 0 if it could not. It has a group of its own, so that Ctrl-C lets the server finish its work."""
        with suppress(OSError, ValueError):
            self._child = child = subprocess.Popen(
                [sys.executable, "-P", "-c", "from afterword.server.running import help_parent; help_parent()"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                bufsize=0,
                env={name: value for name, value in os.environ.items() if name != "PROMETHEUS_MULTIPROC_DIR"},
                process_group=0 if os.name == "posix" else None,
            )
            _leave_a_core(child.pid, self._kind)
            assert child.stdin
            assert child.stdout
            child.stdin.write(json.dumps(self._given).encode() + b"\n")
            with child.stdout:
                return int(child.stdout.readline())
        return 0

    def has_ended(self) -> bool:
        return self._port.done() and not (self._port.result() and self._child and self._child.poll() is None)

    async def end(self) -> None:
        """Its transaction, if it has one, is rolled back."""
        await self._port
        if child := self._child:
            child.kill()
            await run_sync(child.wait)
            assert child.stdin
            child.stdin.close()
        for _, writer in self._idle:
            writer.close()

    async def relay(self, scope: Scope, receive: Receive, send: Send, gone: Gone | None) -> int:
        """Gives the size of the body. With `gone`, it hangs up on the helper when the client does."""
        writer, answer = None, Answer()
        try:
            reader, writer = await self._connection()
            size = await self._pass_on(scope, receive, writer)
            if gone:
                gone().add_done_callback(lambda _: None if answer.is_whole else writer.transport.abort())
            while not answer.status:
                answer.feed(await reader.read(PIECE))
            if answer.status == OUTGROWN:
                raise AllowanceSpent
            headers = [(name, value) for name, value in answer.headers.items() if name not in _ADDED_HERE]
            raw = [(name.encode(), value.encode("latin-1")) for name, value in headers]
            await send({"type": "http.response.start", "status": answer.status, "headers": raw})
            while True:
                await send({"type": "http.response.body", "body": answer.body, "more_body": not answer.is_whole})
                if answer.is_whole:
                    return size
                answer.pieces.clear()
                answer.feed(await reader.read(PIECE))
        except OSError:
            if answer.status or (gone and gone().done()):
                raise ClientDisconnect from None  # an answer that has begun can only be broken off
            raise StoreError("the process that had this request ended, perhaps for lack of memory") from None
        finally:
            if writer and answer.is_whole and answer.keeps_alive:
                self._idle.append((reader, writer))
            elif writer:
                writer.transport.abort()

    async def _connection(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        while self._idle:
            reader, writer = self._idle.pop()
            if not (reader.at_eof() or writer.is_closing()):
                return reader, writer
            writer.close()
        if not await asyncio.shield(self._port):
            raise ConnectionError
        return await asyncio.open_connection("127.0.0.1", self._port.result())

    async def _pass_on(self, scope: Scope, receive: Receive, writer: asyncio.StreamWriter) -> int:
        headers = [(name, value) for name, value in scope["headers"] if name not in _OF_ONE_HOP]
        own = [(PASSWORD, self._password.encode()), (b"x-request-id", get_contextvars()["request_id"].encode())]
        own += [] if b"host" in dict(headers) else [(b"host", b"")]  # HTTP/1.1 needs one, and 1.0 did not
        own += [(IS_LARGE, b"1")] if scope["state"]["is_large"] else []
        unsent = b"%s %s?%s HTTP/1.1\r\n" % (scope["method"].encode(), scope["raw_path"], scope["query_string"])
        unsent += (
            b"".join(b"%s: %s\r\n" % header for header in own + headers) + b"transfer-encoding: chunked\r\n\r\n"
        )
        size, more = 0, True
        while more:
            message = await receive()
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            piece, more = message.get("body", b""), message.get("more_body", False)
            chunk = b"%x\r\n%s\r\n" % (len(piece), piece) if piece else b""
            writer.write(unsent + chunk + (b"" if more else b"0\r\n\r\n"))
            await writer.drain()
            unsent, size = b"", size + len(piece)
        return size


class Helpers:
    """Each starts when it is first needed."""

    def __init__(self, store: Store, max_body: int) -> None:
        self._store = store
        self._max_body = max_body
        self._waiting: dict[str, _Helper] = {}  # by kind. Of "bulk", at most one is kept for the next
        self._ending: set[asyncio.Task[None]] = set()

    async def answer_busy(self, scope: Scope, receive: Receive, send: Send, gone: Gone | None) -> None:
        kind = "writes" if scope["state"]["only_writes"] and self._store.ledger.has_one_writer else "busy"
        helper = self._waiting[kind] = self._take(kind)
        helper.requests += 1
        try:
            await helper.relay(scope, receive, send, gone)
        finally:
            helper.requests -= 1
            if not helper.requests and self._waiting.get(kind) is helper:
                self._keep(kind, helper)

    async def answer_bulk(self, scope: Scope, receive: Receive, send: Send, gone: Gone | None) -> None:
        helper, size = self._take("bulk"), None
        try:
            size = await helper.relay(scope, receive, send, gone)
        finally:
            if size is not None and size <= _KEPT_AFTER and "bulk" not in self._waiting:
                self._keep("bulk", helper)
            else:
                await helper.end()

    async def close(self) -> None:
        for kind in list(self._waiting):
            self._end(self._waiting.pop(kind))
        await asyncio.gather(*self._ending)

    def _take(self, kind: str) -> _Helper:
        if helper := self._waiting.pop(kind, None):
            if helper.timer:
                helper.timer.cancel()
            if not helper.has_ended():
                return helper
            self._end(helper)
        return _Helper(self._store, self._max_body, kind)

    def _keep(self, kind: str, helper: _Helper) -> None:
        self._waiting[kind], seconds = helper, _IDLE_SECONDS[kind]
        helper.timer = asyncio.get_running_loop().call_later(seconds, lambda: self._end(self._waiting.pop(kind)))

    def _end(self, helper: _Helper) -> None:
        if helper.timer:
            helper.timer.cancel()
        self._ending.add(task := asyncio.ensure_future(helper.end()))
        task.add_done_callback(self._ending.discard)
