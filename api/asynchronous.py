"""`Memory` for asyncio. Each call runs in a thread, so there is no second copy of any verb."""

import asyncio
from collections.abc import Callable, Coroutine, Generator
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from afterword.memory import Memory

_P = ParamSpec("_P")
_T = TypeVar("_T")


def _awaited(
    verb: Callable[Concatenate[Memory, _P], _T],
) -> Callable[Concatenate["AsyncMemory", _P], Coroutine[Any, Any, _T]]:
    @wraps(verb)
    async def call(self: "AsyncMemory", /, *arguments: _P.args, **named: _P.kwargs) -> _T:
        return await asyncio.to_thread(verb, self._memory, *arguments, **named)

    return call


def _rebound(
    method: Callable[Concatenate[Memory, _P], Memory],
) -> Callable[Concatenate["AsyncMemory", _P], "AsyncMemory"]:
    @wraps(method)
    def call(self: "AsyncMemory", /, *arguments: _P.args, **named: _P.kwargs) -> "AsyncMemory":
        return AsyncMemory(method(self._memory, *arguments, **named))

    return call


def _opener(open_memory: Callable[_P, Memory]) -> Callable[_P, "_Opening"]:
    @wraps(open_memory)
    def call(*arguments: _P.args, **named: _P.kwargs) -> "_Opening":
        return _Opening(lambda: open_memory(*arguments, **named))

    return call


class AsyncMemory:
    """Has every verb of `Memory`, to be awaited. Cancelling a call stops the wait, not the work.

    Await `AsyncMemory.open(...)`, or use it in `async with`.
    """

    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    open = staticmethod(_opener(Memory.open))
    acting = _rebound(Memory.acting)
    close = _awaited(Memory.close)

    async def with_key(self, key: str, scope: str | None = None) -> "AsyncMemory":
        return AsyncMemory(await asyncio.to_thread(self._memory.with_key, key, scope))

    @property
    def scope(self) -> str:
        return self._memory.scope

    @property
    def actor(self) -> str:
        return self._memory.actor

    @property
    def position(self) -> Coroutine[Any, Any, int]:
        return asyncio.to_thread(lambda: self._memory.position)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_error: object) -> None:
        await self.close()

    # Named one by one, so that a type checker sees each signature.
    observe = _awaited(Memory.observe)
    observe_many = _awaited(Memory.observe_many)
    observe_messages = _awaited(Memory.observe_messages)
    interpret = _awaited(Memory.interpret)
    learn = _awaited(Memory.learn)
    revise = _awaited(Memory.revise)
    correct = _awaited(Memory.correct)
    withdraw = _awaited(Memory.withdraw)
    challenge = _awaited(Memory.challenge)
    feedback = _awaited(Memory.feedback)
    measure = _awaited(Memory.measure)
    alias = _awaited(Memory.alias)
    close_session = _awaited(Memory.close_session)
    take_in = _awaited(Memory.take_in)
    rules = _awaited(Memory.rules)
    pin = _awaited(Memory.pin)
    unpin = _awaited(Memory.unpin)
    restate = _awaited(Memory.restate)
    bind = _awaited(Memory.bind)
    unbind = _awaited(Memory.unbind)
    note_breach = _awaited(Memory.note_breach)
    accept = _awaited(Memory.accept)
    dismiss = _awaited(Memory.dismiss)
    unread_turns = _awaited(Memory.unread_turns)
    take_rules = _awaited(Memory.take_rules)
    quote_rules = _awaited(Memory.quote_rules)
    recall = _awaited(Memory.recall)
    recall_across = _awaited(Memory.recall_across)
    prepare = _awaited(Memory.prepare)
    profile = _awaited(Memory.profile)
    briefing = _awaited(Memory.briefing)
    remind = _awaited(Memory.remind)
    volunteer = _awaited(Memory.volunteer)
    cite = _awaited(Memory.cite)
    prompt = _awaited(Memory.prompt)
    why_not = _awaited(Memory.why_not)
    explain = _awaited(Memory.explain)
    rehearse = _awaited(Memory.rehearse)
    receipts = _awaited(Memory.receipts)
    receipt = _awaited(Memory.receipt)
    retention = _awaited(Memory.retention)
    keep_receipts = _awaited(Memory.keep_receipts)
    follow_up = _awaited(Memory.follow_up)
    index = _awaited(Memory.index)
    head = _awaited(Memory.head)
    scopes = _awaited(Memory.scopes)
    get = _awaited(Memory.get)
    history = _awaited(Memory.history)
    provenance = _awaited(Memory.provenance)
    impact = _awaited(Memory.impact)
    records = _awaited(Memory.records)
    events = _awaited(Memory.events)
    diff = _awaited(Memory.diff)
    exposures = _awaited(Memory.exposures)
    consolidate = _awaited(Memory.consolidate)
    last_night = _awaited(Memory.last_night)
    nights = _awaited(Memory.nights)
    review_queue = _awaited(Memory.review_queue)
    rule = _awaited(Memory.rule)
    mark_seen = _awaited(Memory.mark_seen)
    doctor = _awaited(Memory.doctor)
    start_trials = _awaited(Memory.start_trials)
    stop_trials = _awaited(Memory.stop_trials)
    trials = _awaited(Memory.trials)
    withheld = _awaited(Memory.withheld)
    choose = _awaited(Memory.choose)
    policy = _awaited(Memory.policy)
    offers = _awaited(Memory.offers)
    replay = _awaited(Memory.replay)
    replay_review = _awaited(Memory.replay_review)
    promote = _awaited(Memory.promote)
    undo_promotion = _awaited(Memory.undo_promotion)
    opt_in = _awaited(Memory.opt_in)
    evaluate = _awaited(Memory.evaluate)
    keep_gold_set = _awaited(Memory.keep_gold_set)
    drop_gold_set = _awaited(Memory.drop_gold_set)
    gold_sets = _awaited(Memory.gold_sets)
    verify = _awaited(Memory.verify)
    checkpoint = _awaited(Memory.checkpoint)
    rebuild = _awaited(Memory.rebuild)
    erase = _awaited(Memory.erase)
    forget = _awaited(Memory.forget)


class _Opening:
    def __init__(self, open_memory: Callable[[], Memory]) -> None:
        self._open = open_memory

    def __await__(self) -> Generator[Any, None, AsyncMemory]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> AsyncMemory:
        self._opened = AsyncMemory(await asyncio.to_thread(self._open))
        return self._opened

    async def __aexit__(self, *_error: object) -> None:
        await self._opened.close()
