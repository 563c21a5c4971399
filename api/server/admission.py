"""A request for a verb, a tool or a page: its body is read within the budget, and then it waits for its turn."""

import time
from functools import partial
from typing import Any
from urllib.parse import parse_qsl

import msgspec
from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from afterword.keys import Key
from afterword.ledger.errors import AfterwordError, InvalidInput, StoreError, TooLarge
from afterword.ledger.turns import HandOver, can_hand_over
from afterword.mcp.tools import TOOLS
from afterword.projections.view import AllowanceSpent, within_allowance
from afterword.registry import VERBS, Verb
from afterword.server import bodies, heap
from afterword.server.exchange import Exchange
from afterword.server.guard import VERB_AT, header, refuse
from afterword.server.helpers import IS_LARGE, OUTGROWN, Helpers
from afterword.server.routes import can_run_again, memory_in
from afterword.server.scheduler import LaneKind, Refused, Scheduler, Ticket

_LARGEST_CALL = 16 * 2**20  # that a tool or a form sends or reads: the longest text, at twelve bytes a character
_VALUES_IN_A_CALL = 100_000
_LONG_VERBS = {"consolidate", "doctor", "evaluate", "index", "rebuild", "replay", "replay_review", "verify"}
_PLAIN_WRITES = {name for name, verb in VERBS.items() if verb.access == "write"} - {"prepare", "index"}
_TOOL_SECONDS = 0.001  # that the SDK takes for a call, outside its thread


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
        exchange = Exchange(scope, receive, send)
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

    async def _admit(self, exchange: Exchange, verb: Verb | None) -> None:
        """The turn lasts until the answer is sent, which bounds what clients that stop reading can hold."""
        scope, state, scheduler = exchange.scope, exchange.scope["state"], self._scheduler
        query = state["query"] = _parameters(scope["query_string"])
        declared = int(header(scope, b"content-length") or 0)
        ticket = scheduler.enter(name := _own(state["key"], query.get("scope")))
        try:
            # A helper takes a large body as it comes. Even to find a tool's name in one would hold up the loop.
            passes_on = verb or (self._helpers and scope["path"] == "/mcp" and declared <= _LARGEST_CALL)
            await exchange.read(scheduler, ticket, declared, bodies.SMALL if passes_on else _LARGEST_CALL)
            if exchange.more and not passes_on:
                raise TooLarge(f"a tool call or a form takes at most {_LARGEST_CALL:,} bytes")
            kind: LaneKind = "read" if scope["method"] != "POST" else "write"
            called = None
            is_told_so = not self._helpers and header(scope, IS_LARGE)  # by the parent
            if passes_on and (exchange.is_large or is_told_so):
                if verb:
                    memory_in(state, verb)  # so that no process starts for a request that must be refused
                kind = "bulk"
            elif verb:
                kind, called = "read" if verb.access in ("read", "audit") else "write", verb.name
            elif scope["path"] == "/mcp":
                kind, called, wanted = _tool_call(exchange.body)
                if (own := _own(state["key"], wanted or query.get("scope"))) != name:
                    ticket, first = scheduler.enter(own), ticket
                    scheduler.leave(first)
                    scheduler.hold(ticket, len(exchange.body))
            state["only_writes"] = called in _PLAIN_WRITES
            await scheduler.start(ticket, kind, declared or self._max_body, exchange.gone)
            exchange.keep_pace = partial(scheduler.keep_pace, ticket)
            await scheduler.give_way(ticket)
            await self._see_through(exchange, verb, ticket)
        finally:
            scheduler.leave(ticket)

    async def _see_through(self, exchange: Exchange, verb: Verb | None, ticket: Ticket) -> None:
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

    async def _run(self, exchange: Exchange, verb: Verb | None, ticket: Ticket) -> None:
        scope, started = exchange.scope, time.monotonic()
        is_large = scope["state"]["is_large"] = bool(ticket.bulk_size)
        if self._helpers and (is_large or ticket.is_aside) and scope["method"] != "HEAD":
            is_bulk = verb and exchange.is_large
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
        # What is handed over is run again, so it must have changed nothing yet.
        is_read = ticket.lane and ticket.lane.kind == "read"
        if verb:
            is_read = can_run_again(verb) and verb.name != "recall_across"  # whose first scopes leave receipts
        token = can_hand_over.set(bool(is_read) and self._scheduler.can_set_aside())
        try:
            if verb:
                return await self._run_verb(exchange, ticket)
            if scope["path"] == "/mcp":
                return await self._run_tool(exchange, ticket)
            await self._app(scope, exchange.receive, exchange.send)
            return ticket.share.charge(started, time.monotonic() - started)
        finally:
            can_hand_over.reset(token)  # the connection's next request may inherit this context

    async def _run_verb(self, exchange: Exchange, ticket: Ticket) -> None:
        exchange.scope["state"].update(
            gone=exchange.gone,
            in_thread=partial(self._scheduler.run, ticket),
            allowance=bodies.LARGE_READ if ticket.bulk_size else bodies.SMALL_READ,
            charge=ticket.share.charge,
        )
        # Its route is called directly: the router would try each in turn, which costs more than a `get`.
        route: Route = exchange.scope["route"]
        await route.app(exchange.scope, exchange.receive, exchange.send)

    async def _run_tool(self, exchange: Exchange, ticket: Ticket) -> None:
        """The SDK makes an answer of any error. If the call is to be handed over, that answer is dropped."""
        bodies.check_values(exchange.body, _VALUES_IN_A_CALL)
        started, is_handed_over = time.monotonic(), False

        async def in_thread(*work: Any) -> Any:
            nonlocal is_handed_over
            try:
                return await self._scheduler.run(ticket, within_allowance, _LARGEST_CALL, *work)
            except HandOver:
                is_handed_over = True
                raise StoreError("it was handed over") from None

        async def send(message: Message) -> None:
            if not is_handed_over:
                await exchange.send(message)

        exchange.scope["state"]["in_thread"] = in_thread
        await self._app(exchange.scope, exchange.receive, send)
        ticket.share.charge(started, _TOOL_SECONDS)
        if is_handed_over:
            raise HandOver


def _parameters(query: bytes) -> dict[str, str]:
    """Replacing bad bytes would give two scopes one name."""
    try:
        return dict(parse_qsl(query.decode(), keep_blank_values=True, errors="strict"))
    except UnicodeError:
        raise InvalidInput("the URL's parameters are not UTF-8") from None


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


def _tool_call(body: bytes) -> tuple[LaneKind, str | None, str | None]:
    """Its lane, its tool and its scope. What is malformed is for the SDK to refuse."""
    try:
        call = msgspec.json.decode(body, type=_Message).params
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return "read", None, None
    writes = call.name in TOOLS and not TOOLS[call.name].only_reads
    return "write" if writes else "read", call.name, call.arguments.scope if call.arguments else None
