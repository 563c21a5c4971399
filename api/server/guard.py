"""What every request must pass, whichever route or mounted app it is for: a key, its rate, and a size."""

import asyncio
import secrets
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar
from urllib.parse import quote

from starlette.requests import HTTPConnection
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from afterword.desk import sessions
from afterword.desk.rendering import page, sign_in_page
from afterword.desk.wording import of_error
from afterword.keys import Key, Keys, digest_of
from afterword.ledger import log
from afterword.ledger.errors import AfterwordError, RateLimited, StoreError, TooLarge, Unauthorized
from afterword.ledger.logging import get_logger
from afterword.memory import Memory, scope_behind
from afterword.registry import VERBS
from afterword.server import Settings
from afterword.server.helpers import PASSWORD
from afterword.server.problems import problem_of
from afterword.server.rates import Rates

# Probes carry no key, and must be answered when the keys cannot be read. They get a status and no body.
OPEN_PATHS = ("/health", "/ready")
VERB_AT = {f"/v1/{name}": verb for name, verb in VERBS.items()}

_KEY_SECONDS = 10
_PROBE_SECONDS = 3
_KEY_THREADS = 4
_RECENT_SECONDS, _RECENT_KEYS = 10, 10_000

_T = TypeVar("_T")
_log = get_logger(__name__)


def memory_for(request: HTTPConnection, scope: str | None = None) -> Memory:
    """The store as the holder of this request's key, by default in the key's first scope."""
    store: Memory = request.state.store
    return store.with_key(request.state.key, scope)


def header(scope: Scope, name: bytes) -> str | None:
    for given, value in scope["headers"]:
        if given == name:
            return str(value.decode("latin-1"))
    return None


class Lookups:
    """Keys and `/ready` have threads and database connections of their own, so they never wait behind a verb."""

    def __init__(self, memory: Memory) -> None:
        self._ledger = scope_behind(memory).store.ledger
        self._database = self._ledger.for_quick_reads(_KEY_THREADS + 1, _KEY_SECONDS)
        self.keys = Keys(self._database)
        self._threads = ThreadPoolExecutor(_KEY_THREADS, "afterword-keys")
        self._probe: asyncio.Future[bool] | None = None
        self._recent: dict[bytes, tuple[Key, float]] = {}  # by digest

    def authenticate(self, secret: str | None) -> Key:
        digest = digest_of(secret or "")
        try:
            key = self.keys.authenticate(secret)
        except AfterwordError as error:
            self._recent.pop(digest, None)
            raise _for_a_stranger(error) from None
        if len(self._recent) >= _RECENT_KEYS:
            self._recent.clear()
        self._recent[digest] = key, time.monotonic() + _RECENT_SECONDS
        return key

    def recent(self, secret: str) -> Key | None:
        """It may have been revoked since, so it is good only for a place in a queue."""
        key, until = self._recent.get(digest_of(secret), (None, 0))
        return key if time.monotonic() < until else None

    async def run(self, look_up: Callable[..., _T], *arguments: Any) -> _T:
        try:
            async with asyncio.timeout(_KEY_SECONDS):
                return await asyncio.get_running_loop().run_in_executor(self._threads, look_up, *arguments)
        except TimeoutError:
            raise StoreError(f"the store did not answer within {_KEY_SECONDS} s") from None

    async def is_ready(self) -> bool:
        """Anyone may ask, so those who ask at once share one read."""
        if self._probe is None or self._probe.done():
            self._probe = asyncio.get_running_loop().run_in_executor(None, self._can_read)
        done, _ = await asyncio.wait([self._probe], timeout=_PROBE_SECONDS)
        return any(probe.result() for probe in done)

    def _can_read(self) -> bool:
        with suppress(StoreError):
            log.read_head(self._database, "default")
            return True
        return False

    def close(self) -> None:
        self._threads.shutdown(wait=False)
        if self._database is not self._ledger:
            self._database.close()


class Guard:
    def __init__(
        self, app: ASGIApp, memory: Memory, settings: Settings, lookups: Lookups, rates: Rates | None
    ) -> None:
        self._app = app
        self._memory = memory
        self._guest = settings.guest
        self._max_body = settings.max_body
        self._password = settings.password
        self._lookups = lookups
        self._rates = rates

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        request = HTTPConnection(scope)
        if self._password and not _is_same(header(scope, PASSWORD), self._password):
            return await Response(status_code=403)(scope, receive, send)
        if scope["path"] == sessions.SIGN_IN:
            request.state.authenticate = self._authenticate
        elif scope["path"] not in OPEN_PATHS and (refusal := await self._refusal(request)):
            return await refusal(scope, receive, send)
        return await self._app(scope, self._bounded(receive), send)

    async def _refusal(self, request: HTTPConnection) -> Response | None:
        secret, state = _bearer(request.scope), request.scope.setdefault("state", {})
        is_verb = request.scope["path"] in VERB_AT and request.scope["method"] == "POST"
        try:
            if is_verb and secret and (key := self._lookups.recent(secret)):
                # The verb's own thread looks it up again before any work, which saves a change of threads.
                state.update(key=key, store=self._memory, confirm_key=partial(self._lookups.authenticate, secret))
            else:
                key = await self._lookups.run(self._admit, request, secret)
            self._check_size(int(header(request.scope, b"content-length") or 0))
        except AfterwordError as error:
            return refuse(request, error)
        if self._rates and (wait := self._rates.wait(key.id)):
            limited = RateLimited(f"this key is past its limit of {self._rates.rate}; try again in {wait} s")
            return refuse(request, limited, {"Retry-After": str(wait)})
        return None

    def _admit(self, request: HTTPConnection, secret: str | None) -> Key:
        # Another site can make a browser send a cookie, so it opens only the desk, whose forms carry a token.
        if secret is None and _is_page(request):
            try:
                secret = sessions.secret_in(request, self._digest)
            except StoreError as error:
                raise _for_a_stranger(error) from None
        key, state = self._authenticate(secret), request.state
        state.key, state.secret, state.store = key, secret, self._memory
        state.is_guest = self._guest is not None and key.id == self._guest.id
        if state.is_guest and not _is_page(request):
            raise Unauthorized("this key opens only the desk")
        return key

    def _digest(self, key_id: str) -> bytes | None:
        guest = self._guest
        return digest_of(guest.secret) if guest and key_id == guest.id else self._lookups.keys.digest(key_id)

    def _authenticate(self, secret: str | None) -> Key:
        guest = self._guest
        if guest and _is_same(secret, guest.secret):
            return Key(**guest.model_dump(exclude={"secret"}))
        return self._lookups.authenticate(secret)

    def _bounded(self, receive: Receive) -> Receive:
        """For a body that is sent in chunks, with no length declared."""
        size = 0

        async def counting() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            self._check_size(size)
            return message

        return counting

    def _check_size(self, size: int) -> None:
        if size > self._max_body:
            raise TooLarge(f"the request is larger than this server's limit of {self._max_body:,} bytes")


def _bearer(scope: Scope) -> str | None:
    scheme, _, secret = (header(scope, b"authorization") or "").partition(" ")
    return secret if scheme.lower() == "bearer" else None


def _is_same(given: str | None, secret: str) -> bool:
    return secrets.compare_digest((given or "").encode(errors="replace"), secret.encode())


def _for_a_stranger(error: AfterwordError) -> AfterwordError:
    """A store's error names the database."""
    if not isinstance(error, StoreError):
        return error
    _log.warning("keys cannot be read", cause=str(error))
    return StoreError("the server cannot reach its store")


def refuse(request: HTTPConnection, error: AfterwordError, headers: dict[str, str] | None = None) -> Response:
    """A program gets problem details, and a person in a browser gets a page."""
    refusal, path = problem_of(error, headers), request.scope["path"]
    is_browsing = "text/html" in request.headers.get("Accept", "") and "Authorization" not in request.headers
    if _is_page(request) and isinstance(error, Unauthorized):
        query = request.scope["query_string"].decode("latin-1")
        return sign_in_page(quote(path) + (f"?{query}" if query else ""))
    if path == "/" and is_browsing:
        return RedirectResponse("/desk")
    if not (_is_page(request) or is_browsing):
        return refusal
    said = (
        of_error(error)
        if _is_page(request)
        else "There is no page here. Programs reach this server with an API key."
    )
    response = page("notice.html", refusal.status_code, problem=said)
    response.headers.update({name: value for name, value in refusal.headers.items() if "content" not in name})
    return response


def _is_page(request: HTTPConnection) -> bool:
    return f"{request.scope['path']}/".startswith("/desk/")
