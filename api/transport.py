"""HTTP for the remote client. A general library would spend as long on a request as the server does on a `get`."""

import gzip
import os
import socket
import ssl
import time
import zlib
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING
from urllib.parse import quote, urlsplit
from urllib.request import getproxies, proxy_bypass

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from afterword.ledger.errors import InvalidInput, StoreError

if TYPE_CHECKING:
    import httpx2

_CONNECT_SECONDS = 10
_IDLE_SECONDS = 5  # after which a connection is not used again, since a proxy may be about to close it
_PIECE = 2**16


class Answer:
    """Its `on_` methods are the parser's callbacks."""

    def __init__(self) -> None:
        self.status = 0  # until the headers have all come
        self.headers: dict[str, str] = {}  # by lower-case name
        self.pieces: list[bytes] = []
        self.is_whole = self.keeps_alive = False
        self._parser = HttpResponseParser(self)

    @property
    def body(self) -> bytes:
        return b"".join(self.pieces)

    def feed(self, data: bytes) -> None:
        """No data means that the connection has closed, which is how a body of no stated length ends."""
        if data:
            try:
                self._parser.feed_data(data)
            except (HttpParserError, HttpParserUpgrade):
                raise ConnectionError("what it sent is not HTTP") from None
        elif self.status and self.headers.keys().isdisjoint(("content-length", "transfer-encoding")):
            self.is_whole = True
        else:
            raise ConnectionError("it closed the connection")
        if self.is_whole:
            del self._parser  # which refers to this, so only a collection would free the body

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers[name.decode("latin-1").lower()] = value.decode("latin-1").strip()

    def on_headers_complete(self) -> None:
        if (status := self._parser.get_status_code()) >= 200:  # others only say that the answer is to come
            self.status, self.keeps_alive = status, self._parser.should_keep_alive()

    def on_body(self, piece: bytes) -> None:
        self.pieces.append(piece)

    def on_message_complete(self) -> None:
        self.is_whole = bool(self.status)


class Transport:
    """Connections to one server, for any number of threads. `headers` go with each request."""

    def __init__(self, url: str, headers: dict[str, str]) -> None:
        try:
            parts = urlsplit(url)
            self._host = (parts.hostname or "").encode("idna").decode()
            self._port = parts.port or (443 if parts.scheme == "https" else 80)
            self._prefix = quote(parts.path.rstrip("/"), safe="/%:@!$&'()*+,;=")
            if not (self._host and self._host.isprintable()) or parts.port == 0:
                raise ValueError  # or the key could be sent somewhere else
        except ValueError:
            raise InvalidInput("store: the URL is malformed") from None
        place = (f"[{self._host}]" if ":" in self._host else self._host) + (f":{parts.port}" if parts.port else "")
        self.url = f"{parts.scheme}://{place}{self._prefix}"  # with no password
        self._is_secure = parts.scheme == "https"
        self._is_proxied = bool(getproxies().keys() & {parts.scheme, "all"}) and not proxy_bypass(place)
        self._headers = {"Host": place, "User-Agent": "afterword", "Accept-Encoding": "gzip"} | headers
        self._head = "".join(f"{name}: {value}\r\n" for name, value in self._headers.items())
        # By process: a forked child on its parent's connections would read its parent's answers.
        self._idle: dict[int, list[tuple[socket.socket, float]]] = {}
        self._libraries: dict[int, httpx2.Client] = {}

    def request(self, method: str, target: str, body: bytes, seconds: float) -> Answer:
        """It is sent once. `seconds` limits each silence."""
        try:
            return (self._through_proxy if self._is_proxied else self._direct)(method, target, body, seconds)
        except (OSError, EOFError, zlib.error) as error:
            raise StoreError(f"the server at {self.url} did not answer: {error}") from error

    def close(self) -> None:
        for connection, _ in self._idle.pop(os.getpid(), ()):
            connection.close()
        if library := self._libraries.pop(os.getpid(), None):
            library.close()

    def _direct(self, method: str, target: str, body: bytes, seconds: float) -> Answer:
        head = f"{method} {self._prefix}{target} HTTP/1.1\r\n{self._head}Content-Length: {len(body)}\r\n\r\n"
        idle, answer, was_sent = self._idle.setdefault(os.getpid(), []), Answer(), False
        connection = _still_open(idle) or self._connect()
        try:
            connection.settimeout(seconds)
            with suppress(ConnectionError, ssl.SSLEOFError):  # a body can be refused before all of it has come
                for piece in (head.encode() + body,) if len(body) < _PIECE else (head.encode(), body):
                    connection.sendall(piece)
                was_sent = True
            while not answer.is_whole:
                answer.feed(connection.recv(_PIECE))
        finally:
            if was_sent and answer.is_whole and answer.keeps_alive:
                idle.append((connection, time.monotonic()))
            else:
                connection.close()
        if answer.headers.get("content-encoding") == "gzip":
            answer.pieces = [gzip.decompress(answer.body)]
        return answer

    def _connect(self) -> socket.socket:
        connection = socket.create_connection((self._host, self._port), _CONNECT_SECONDS)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return self._tls.wrap_socket(connection, server_hostname=self._host) if self._is_secure else connection

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        import httpx2

        return httpx2.create_ssl_context()  # the system's authorities, or those of SSL_CERT_FILE

    def _through_proxy(self, method: str, target: str, body: bytes, seconds: float) -> Answer:
        """The library knows every kind of proxy that the environment can name."""
        import httpx2

        library = self._libraries.get(os.getpid()) or self._libraries.setdefault(os.getpid(), httpx2.Client())
        timeout = httpx2.Timeout(seconds, connect=_CONNECT_SECONDS)
        try:
            got = library.request(method, self.url + target, content=body, headers=self._headers, timeout=timeout)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise ConnectionError(error) from error
        answer = Answer()
        answer.status, answer.headers, answer.pieces = got.status_code, dict(got.headers), [got.content]
        return answer


def _still_open(idle: list[tuple[socket.socket, float]]) -> socket.socket | None:
    """One that has something to read has been closed by the server."""
    with suppress(IndexError):
        while True:
            connection, since = idle.pop()
            if time.monotonic() - since < _IDLE_SECONDS:
                try:
                    connection.setblocking(False)
                    connection.recv(1)
                except (BlockingIOError, ssl.SSLWantReadError):
                    return connection
                except OSError:
                    pass
            connection.close()
    return None
