"""A request for a verb, a tool or a page: its body is read within the budget, and then it waits for its turn."""

import asyncio
import io
import time
from functools import partial
from urllib.parse import parse_qsl

import msgspec
from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from afterword.keys import Key
from afterword.ledger.errors import AfterwordError, TooLarge
from afterword.ledger.turns import HandOver
from afterword.mcp.tools import TOOLS
from afterword.projections.view import AllowanceSpent, within_allowance
from afterword.registry import Verb
from afterword.server import bodies, heap
from afterword.server.guard import VERB_AT, header, refuse
from afterword.server.helpers import IS_LARGE, OUTGROWN, Helpers
from afterword.server.routes import memory_in
from afterword.server.scheduler import LaneKind, Refused, Scheduler, Ticket

_LARGEST_CALL = 16 * 2**20  # that a tool or a form sends or reads: the longest text, at twelve bytes a character
_VALUES_IN_A_CALL = 100_000
_LONG_VERBS = {"consolidate", "doctor", "evaluate", "index", "rebuild", "replay", "replay_review", "verify"}
_TOOL_SECONDS = 0.001  # that the SDK takes for a call, outside its thread


class _Exchange:
    """A request whose body has been read, or its start if that is large."""

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.scope, self._receive, self._send = scope, receive, send
        self.body, self.more = b"", True
        self._is_unread = True
        self._gone: asyncio.Future[Message] | None = None

    async def read(self, scheduler: Scheduler, ticket: Ticket, declared: int, most: int) -> None:
        pieces = []
        while self.more and max(declared, ticket.size) <= most:
            pieces.append(await self._next_piece())
            scheduler.hold(ticket, len(pieces[-1]))
        self.body = b"".join(pieces)

    async def read_the_rest(self) -> None:
        whole = io.BytesIO()  # which hands its bytes over without a copy
        whole.write(self.body)
        while self.more:
            whole.write(await self._next_piece())
        self.body = whole.getvalue()

    async def _next_piece(self) -> bytes:
        message = await self._receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        self.more = message.get("more_body", False)
        return bytes(message.get("body", b""))

    def gone(self) -> "asyncio.Future[Message]":
        """After a whole body, all that can be received is that the client has gone. Most reads never ask."""
        if self.more:
            return asyncio.Future()
        self._gone = self._gone or asyncio.ensure_future(self._receive())
        return self._gone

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
            await self._send({"type": "http.response.body", "body": piece, "more_body": True})
        await self._send({**message, "body": body[last:]} if last else message)

    def close(self) -> bool:
        """Gives whether the client is known to have gone."""
        return bool(self._gone) and not self.gone().cancel()


class Admission:
    """It leaves in the request's state what its work needs, such as `query`, `gone` and `in_thread`.

    A helper process has no `helpers`, and does all of its work itself.
    """

    def __init__(
        self, app: ASGIApp, scheduler: Scheduler, helpers: Helpers | None, max_body: int, routes: list[Route]
    ) -> None:
        self._routes = {route.path: route for route in routes}
        self._app = app
        self._scheduler = scheduler
        self._helpers = helpers
        self._max_body = max_body

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "")
        verb = VERB_AT.get(path) if scope.get("method") == "POST" else None
        if "key" not in scope.get("state", ()) or not (verb or path.startswith(("/mcp", "/desk"))):
            return await self._app(scope, receive, send)
        scope["route"] = self._routes.get(path)  # so that a refusal is counted under it
        exchange = _Exchange(scope, receive, send)
        try:
            await self._admit(exchange, verb)
        except Refused as refused:
            await refuse(HTTPConnection(scope), refused.error, {"Retry-After": "1"})(scope, receive, send)
        except AfterwordError as error:
            if not exchange.close():
                await refuse(HTTPConnection(scope), error)(scope, receive, send)
        finally:
            exchange.close()
        return None

    async def _admit(self, exchange: _Exchange, verb: Verb | None) -> None:
        """The turn lasts until the answer is sent, which bounds what clients that stop reading can hold."""
        scope, state, scheduler = exchange.scope, exchange.scope["state"], self._scheduler
        query = state["query"] = dict(parse_qsl(scope["query_string"].decode("latin-1"), keep_blank_values=True))
        declared = int(header(scope, b"content-length") or 0)
        ticket = scheduler.enter(name := _own(state["key"], query.get("scope")))
        try:
            await exchange.read(scheduler, ticket, declared, bodies.SMALL if verb else _LARGEST_CALL)
            if exchange.more and not verb:
                raise TooLarge(f"a tool call or a form takes at most {_LARGEST_CALL:,} bytes")
            kind: LaneKind = "read" if scope["method"] != "POST" else "write"
            is_told_so = not self._helpers and header(scope, IS_LARGE)  # by the parent
            if verb and (exchange.more or ticket.size > bodies.SMALL or is_told_so):
                memory_in(state, verb)  # so that no process starts for a request that must be refused
                kind = "bulk"
            elif verb:
                kind = "read" if verb.access in ("read", "audit") else "write"
            elif scope["path"] == "/mcp":
                bodies.check_values(exchange.body, _VALUES_IN_A_CALL)
                kind, wanted = _tool_call(exchange.body)
                if (own := _own(state["key"], wanted)) != name:
                    ticket, first = scheduler.enter(own), ticket
                    scheduler.leave(first)
                    scheduler.hold(ticket, len(exchange.body))
            await scheduler.start(ticket, kind, declared or self._max_body, exchange.gone)
            await self._see_through(exchange, verb, ticket)
        finally:
            scheduler.leave(ticket)

    async def _see_through(self, exchange: _Exchange, verb: Verb | None, ticket: Ticket) -> None:
        """A read that proves long or large is run again, where it holds up nobody."""
        if verb and verb.name in _LONG_VERBS:
            ticket.is_aside = self._scheduler.can_set_aside()
        while True:
            try:
                return await self._run(exchange, verb, ticket)
            except HandOver:
                self._scheduler.set_aside(ticket)
            except AllowanceSpent:
                if ticket.bulk_size:
                    raise
                if not self._helpers:
                    return await Response(status_code=OUTGROWN)(exchange.scope, exchange.receive, exchange.send)
                await self._scheduler.start(ticket, "bulk", bodies.LARGE_READ, exchange.gone)
            finally:
                if ticket.bulk_size and not (self._helpers or ticket.size > bodies.SMALL):
                    heap.trim()
            exchange.rewind()

    async def _run(self, exchange: _Exchange, verb: Verb | None, ticket: Ticket) -> None:
        scope, state, started = exchange.scope, exchange.scope["state"], time.monotonic()
        is_large = state["is_large"] = bool(ticket.bulk_size)
        if self._helpers and (is_large or ticket.is_aside) and scope["method"] != "HEAD":
            is_bulk = verb and (exchange.more or ticket.size > bodies.SMALL)
            answer = self._helpers.answer_bulk if is_bulk else self._helpers.answer_busy
            # An admin's verb may have several steps, and is left to finish them.
            gone = None if verb and verb.access == "admin" else exchange.gone
            try:
                return await answer(scope, exchange.receive, exchange.send, gone)
            finally:
                if is_bulk:
                    self._scheduler.set_aside(ticket)  # what it stored has yet to be indexed
                else:
                    ticket.share.charge(started, time.monotonic() - started)
        if exchange.more:
            await exchange.read_the_rest()
        in_thread = partial(self._scheduler.run, ticket)
        if verb:
            allowance = bodies.LARGE_READ if is_large else bodies.SMALL_READ
            state.update(gone=exchange.gone, in_thread=in_thread, allowance=allowance, charge=ticket.share.charge)
            state["can_hand_over"] = self._scheduler.can_set_aside()
            # Its route is called directly: the router would try each in turn, which costs more than a `get`.
            route: Route = scope["route"]
            return await route.app(scope, exchange.receive, exchange.send)
        state["in_thread"] = partial(in_thread, within_allowance, _LARGEST_CALL)
        await self._app(scope, exchange.receive, exchange.send)
        return ticket.share.charge(
            started, _TOOL_SECONDS if scope["path"] == "/mcp" else time.monotonic() - started
        )


def _own(key: Key, scope: str | None) -> str:
    """A request that names another tenant's scope must not take that tenant's place in the queue."""
    try:
        return scope if scope and len(scope) < 1_000 and key.reaches(scope) else key.home
    except (AfterwordError, UnicodeError):
        return key.home


class _Arguments(msgspec.Struct):
    scope: str | None = None


class _Params(msgspec.Struct):
    name: str
    arguments: _Arguments | None = None


class _Message(msgspec.Struct):
    params: _Params


def _tool_call(body: bytes) -> tuple[LaneKind, str | None]:
    """Its lane and its scope. What is malformed is for the SDK to refuse."""
    try:
        call = msgspec.json.decode(body, type=_Message).params
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return "read", None
    writes = call.name in TOOLS and not TOOLS[call.name].only_reads
    return "write" if writes else "read", call.arguments.scope if call.arguments else None
