"""A desk on loopback, for one owner. Most pages that they see are a process's first, so it opens them ahead."""

import socket
import sys
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import UTC, datetime
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlencode

import uvicorn
from starlette.types import Receive, Scope, Send

from afterword.desk.rendering import compile_templates
from afterword.desk.sessions import SIGN_IN
from afterword.keys import NewKey
from afterword.ledger.errors import AfterwordError
from afterword.memory import Memory, scope_behind
from afterword.operations.doctor import diagnose, index_lag
from afterword.server import Settings, heap
from afterword.server.app import create_app
from afterword.server.running import OPTIONS

_HOST = "127.0.0.1"
_LATEST_RECALLS = 100


class LocalDesk:
    def __init__(self, memory: Memory, guest: NewKey, port: int) -> None:
        self._memory, self._secret = memory, guest.secret
        self._app = create_app(memory, Settings(guest=guest))
        self._listener = socket.create_server((_HOST, port))
        # asyncio does this only for sockets that it made itself, and each page would wait 40 ms for an ACK.
        self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._port = self._listener.getsockname()[1]
        self._is_reading = threading.Event()
        self.link = (
            f"http://{_HOST}:{self._port}{SIGN_IN}?{urlencode({'key': guest.secret, 'scope': memory.scope})}"
        )

    def run(self, when_ready: Callable[[], object]) -> None:
        sys.setswitchinterval(0.0002)  # or a page would wait 5 ms at each query, behind one that is opened ahead
        heap.tune()
        threading.Thread(target=self._open_ahead, args=[when_ready], daemon=True).start()
        with self._listener, suppress(KeyboardInterrupt):
            uvicorn.Server(uvicorn.Config(self._serve, interface="asgi3", **OPTIONS)).run([self._listener])

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, receive, send)
        if scope.get("path") == "/desk" and b"cookie" in dict(scope["headers"]):
            self._is_reading.set()

    def _open_ahead(self, when_ready: Callable[[], object]) -> None:
        """Today, while the browser starts. What the other pages need, while the owner reads Today."""
        compile_templates()
        self._open("")
        when_ready()
        self._is_reading.wait()
        self._open("/trials")
        self._open("/doctor")
        with suppress(AfterwordError):  # the page that needs it will say what is wrong
            if self._has_an_index():
                self._open("/profile")
                self._open("/recall", query="today")

    def _has_an_index(self) -> bool:
        """Nobody has asked for a model to be downloaded, or for a backlog to be embedded."""
        recalls = self._memory.receipts(limit=_LATEST_RECALLS, newest_first=True)
        lag = diagnose(scope_behind(self._memory), datetime.now(UTC), [index_lag])
        return lag.ok and any(one.model for one in recalls)

    def _open(self, path: str, **query: str) -> None:
        with suppress(OSError, HTTPException), closing(HTTPConnection(_HOST, self._port)) as connection:
            address = f"/desk{path}?{urlencode(query | {'scope': self._memory.scope})}"
            connection.request("GET", address, headers={"Authorization": f"Bearer {self._secret}"})
            connection.getresponse().read()
