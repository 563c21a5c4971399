"""`POST /v1/VERB` for each verb. The verb itself checks the arguments in the body."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from pydantic import TypeAdapter, ValidationError
from starlette.requests import HTTPConnection
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from afterword.ledger.errors import InvalidInput
from afterword.ledger.interruptions import caller_has_gone
from afterword.ledger.turns import in_turns
from afterword.memory import Memory, scope_behind
from afterword.projections.view import AllowanceSpent, within_allowance
from afterword.registry import VERBS, Verb
from afterword.server import bodies
from afterword.server.guard import header, memory_for

_YES_OR_NO = TypeAdapter(bool)
_SHORT_BODY, _AT_ONCE = 2**10, 2**16  # bytes asked and read, in a look-up that needs no thread
_JSON = (b"content-type", b"application/json")


def verb_routes() -> list[Route]:
    return [Route(f"/v1/{verb.name}", _Endpoint(verb), methods=["POST"]) for verb in VERBS.values()]


def can_run_again(verb: Verb) -> bool:
    return verb.access == "read" or verb.name in ("prepare", "rehearse")


def memory_in(state: dict[str, Any], verb: Verb) -> Memory:
    """The store as this request may use it."""
    trusted = _is_trusted(state["query"])
    memory: Memory = state["store"].with_key(state["key"], state["query"].get("scope"))
    state["key"].require(verb.access, memory.scope, verb.name)
    return memory if trusted else memory.acting(trusted_with_outcomes=False)


def memory_for_a_tool(request: HTTPConnection, scope: str | None) -> Memory:
    """By default, in the scope that the URL names."""
    _refuse_unknown(query := request.state.query)
    return memory_for(request, query.get("scope") if scope is None else scope)


class _Endpoint:
    """Its errors are for `Admission` to answer."""

    def __init__(self, verb: Verb) -> None:
        self._verb = verb
        # Only what can be run again has an allowance, since that is what follows when a small one is spent.
        self._is_read = can_run_again(verb)
        self._is_look_up = verb.name in ("get", "head")
        self._searches = verb.name in ("recall", "recall_across", "prepare", "volunteer")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        state, received, retry_key = scope["state"], await receive(), header(scope, b"idempotency-key")
        if self._is_look_up and len(received["body"]) < _SHORT_BODY and scope_behind(state["store"]).store.folder:
            # A SQLite reader waits for no lock, and a change of threads would cost twice what the look-up does.
            with suppress(AllowanceSpent):
                return await self._answer_at_once(state, dict(received), send)
        # An admin's verb may have several steps, and is left to finish them.
        gone = state["gone"]() if self._verb.access == "write" else None
        caller_has_gone.set(gone and gone.done)
        answer = partial(in_turns, self._answer) if self._searches else self._answer
        try:
            most = state["allowance"] if self._is_read else None
            first = await state["in_thread"](answer, state, received, most, retry_key)
        finally:
            caller_has_gone.set(None)  # the connection's next request may inherit this context
        return await _send(state, send, *first)

    async def _answer_at_once(self, state: dict[str, Any], received: Any, send: Send) -> None:
        started = time.monotonic()
        first = self._answer(state, received, _AT_ONCE, None)
        used = time.monotonic() - started
        await _send(state, send, *first)
        await asyncio.sleep(0)  # it keeps its place while others arrive, so that a flood still forms a queue
        state["charge"](started, used)

    def _answer(self, state: dict[str, Any], received: Any, most: int | None, retry_key: str | None) -> "_Part":
        if confirm := state.pop("confirm_key", None):
            state["key"] = confirm()
        memory, verb = memory_in(state, self._verb), self._verb
        arguments = bodies.arguments_in(received.pop("body"))  # which frees a large one
        result = within_allowance(most, bodies.result_of, memory, verb, arguments, retry_key)
        return _next_part(bodies.pieces_of(verb, result))


async def _send(state: dict[str, Any], send: Send, part: bytes, rest: Iterator[bytes] | None) -> None:
    headers = [_JSON] if rest else [_JSON, (b"content-length", b"%d" % len(part))]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    while rest and not state["gone"]().done():
        await send({"type": "http.response.body", "body": part, "more_body": True})
        part, rest = await state["in_thread"](_next_part, rest)
    await send({"type": "http.response.body", "body": part})


_Part = tuple[bytes, Iterator[bytes] | None]


def _next_part(pieces: Iterator[bytes]) -> _Part:
    """Also gives the rest, if any may be left. A long answer is written only as fast as the client takes it."""
    taken, size = [], 0
    for piece in pieces:
        taken.append(piece)
        if (size := size + len(piece)) > bodies.SMALL:
            return b"".join(taken), pieces
    return b"".join(taken), None


def _refuse_unknown(query: dict[str, str]) -> None:
    """A misspelt `scope` would otherwise write to the wrong one."""
    if unknown := query.keys() - {"scope", "self_reported"}:
        raise InvalidInput(f"{min(unknown):.40}: unknown query parameter; arguments go in the body")


def _is_trusted(query: dict[str, str]) -> bool:
    _refuse_unknown(query)
    try:
        return "self_reported" not in query or not _YES_OR_NO.validate_python(query["self_reported"])
    except ValidationError:
        raise InvalidInput("self_reported: expected true or false") from None
