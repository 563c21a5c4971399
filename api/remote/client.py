"""Requests to a server, and its problems as the errors that they were."""

import json
import os
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import httpx2

from afterword.ledger.errors import AfterwordError, InvalidInput, StoreError, Unauthorized

_T = TypeVar("_T")
# A rebuild or an erasure of a large scope sends nothing until it is done.
_TIMEOUT = httpx2.Timeout(3600, connect=10)


class Client:
    def __init__(self, url: str, secret: str | None) -> None:
        self._url = _checked(url)
        secret = (secret or "").strip()
        if not secret:
            raise Unauthorized("a server needs an API key: pass api_key, or set AFTERWORD_API_KEY")
        if not (secret.isascii() and secret.isprintable()):
            raise Unauthorized("the API key holds characters that no key has")
        self._headers = {"Authorization": f"Bearer {secret}", "Content-Type": "application/json"}
        self._pools: dict[int, httpx2.Client] = {}

    def request(self, method: str, path: str, parse: Callable[[bytes], _T], **options: Any) -> _T:
        try:
            response = self._pool().request(method, path, **options)
        except httpx2.HTTPError as error:
            raise StoreError(f"the server at {self._url} did not answer: {error}") from error
        if not response.is_success:
            raise _error_of(response)
        try:
            return parse(response.content)
        except ValueError:
            raise StoreError(f"{response.url} did not answer as this release of Afterword does") from None

    def close(self) -> None:
        if pool := self._pools.pop(os.getpid(), None):
            pool.close()

    def _pool(self) -> httpx2.Client:
        process = os.getpid()  # a forked child on its parent's connections would read its parent's answers
        return self._pools.get(process) or self._pools.setdefault(
            process, httpx2.Client(base_url=self._url, headers=self._headers, timeout=_TIMEOUT)
        )


def _checked(url: str) -> httpx2.URL:
    """The library would take an empty host or a port past 65535, and send the key somewhere else."""
    try:
        parsed = httpx2.URL(url).copy_with(userinfo=b"")  # a password in it would take the key's place
        if parsed.host.encode("idna") and 0 < (parsed.port or 80) < 2**16:
            return parsed
    except (httpx2.InvalidURL, UnicodeError):
        pass
    raise InvalidInput("store: the URL is malformed")


def _error_of(response: httpx2.Response) -> AfterwordError:
    """Of the nearest class that this process has imported."""
    if response.headers.get("Content-Type") == "application/problem+json":
        problem = json.loads(response.content)
        known = {error.__name__: error for error in _descendants(AfterwordError)}
        for name in problem.get("errors", ()):
            if name in known:
                return known[name](problem["detail"])
    request_id = response.headers.get("X-Request-ID", "none")
    status = f"{response.status_code} {response.reason_phrase}"
    return StoreError(f"{response.url} answered {status} (request id {request_id})")


def _descendants(error: type[AfterwordError]) -> Iterator[type[AfterwordError]]:
    yield error
    for child in error.__subclasses__():
        yield from _descendants(child)
