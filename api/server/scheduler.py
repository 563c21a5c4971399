"""Whose work runs when. Each scope has its own queues and its own share of memory, so none can stall another.

All of this state belongs to the event loop, so it needs no lock.
"""

import asyncio
import math
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from starlette.requests import ClientDisconnect

from afterword.ledger.errors import AfterwordError, RateLimited, StoreError

_T = TypeVar("_T")
_MIB = 2**20

# Reads have a lane of their own, so that a scope can be read while its writes wait for a lock.
LaneKind = Literal["read", "write", "bulk"]
WIDTHS: dict[LaneKind, int] = {"read": 8, "write": 8, "bulk": 1}
SHARED_THREADS = 32  # past these, a lane starts work only if it has none running
THREADS = 64
SCOPE_REQUESTS, PROCESS_REQUESTS = 512, 4096  # running or waiting
SCOPE_BYTES, PROCESS_BYTES = 32 * _MIB, 128 * _MIB  # of bodies that are held in memory
BULK_BYTES = 160 * _MIB  # of large bodies that are being worked on. One is let through whatever its size
WAIT_SECONDS = 120
SLOW_CLIENT_SECONDS = 30  # for which large work waits for its client, while another scope's waits for room

_LEAST_BULK = 32 * _MIB  # what a process of its own is counted as, however small its body
_FAIR_CPU = 0.25  # the share of a core above which a scope gives way to others
_BUSY_DEBT, _ONE_CALLS_DEBT = 0.5, 0.2  # in seconds. One slow call, such as a first recall, makes no scope busy
_SHORT_CALL = 0.02
_LONG_QUEUE, _LONG_WAIT = 4, 0.2  # these make a scope busy too, since a starved process uses little CPU time
_COMPANY_SECONDS = 2  # after another scope's request, for which a busy one's lanes are narrowed
_ASIDE_SECONDS = 600  # the same, for which it is served by a helper process
_NARROWED = 1
_PAUSE, _CALM_SECONDS = 0.003, 0.02  # before a busy scope's request, for so long after one of a scope that is not
_BYTES_A_SECOND = 100 * _MIB  # at which one request's bytes pass through, while other scopes are active
_HANDED_OVER_SECONDS = 60


class Refused(Exception):
    """The request did nothing, and may well succeed in a moment."""

    def __init__(self, error: AfterwordError) -> None:
        self.error = error


@dataclass(eq=False)
class _Lane:
    share: "_Share"
    kind: LaneKind
    running: int = 0
    waiting: "deque[Ticket]" = field(default_factory=deque)


class _Share:
    def __init__(self) -> None:
        self.requests = self.size = 0
        self.paid_up_at = 0.0  # when the CPU time that it has used will have come down to its fair share
        self.aside_until = 0.0
        self.lanes = {kind: _Lane(self, kind) for kind in WIDTHS}

    @property
    def is_busy(self) -> bool:
        return self.paid_up_at > time.monotonic() + _BUSY_DEBT

    def charge(self, started: float, used: float) -> None:
        if self.requests == 1:  # one client that makes short calls, one at a time, is no burden
            used = max(0, used - _SHORT_CALL)
        now = time.monotonic()
        owed = min(used / _FAIR_CPU, now - started + _ONE_CALLS_DEBT)
        self.paid_up_at = min(max(self.paid_up_at, started) + owed, now + 10)


@dataclass(eq=False)
class Ticket:
    """One request's claim, from `Scheduler.enter` to `Scheduler.leave`."""

    share: _Share
    size: int = 0
    bulk_size: int = 0
    lane: _Lane | None = None  # once it runs
    turn: "asyncio.Future[None] | None" = None
    queued_at: float = 0.0
    in_the_way: float = 0.0  # seconds
    is_aside: bool = False  # it is for a helper process


class Scheduler:
    def __init__(self, sets_aside: bool = False) -> None:
        self._sets_aside = sets_aside
        self.threads = ThreadPoolExecutor(THREADS, "afterword-verb")
        self._shares: dict[str, _Share] = {}
        self._queued: dict[_Lane, None] = {}  # the lanes that have someone waiting, longest unserved first
        self.requests = self.size = self._running = self._bulk_size = 0
        self._latest: str | None = None
        self._company_at = self._calm_at = self._swept_at = -math.inf

    def enter(self, scope: str) -> Ticket:
        now = time.monotonic()
        if now - self._swept_at > 60:
            self._swept_at = now
            self._shares = {
                name: one
                for name, one in self._shares.items()
                if one.requests or max(one.paid_up_at, one.aside_until) > now
            }
        share = self._shares.get(scope) or self._shares.setdefault(scope, _Share())
        if share.requests >= SCOPE_REQUESTS:
            raise Refused(RateLimited(f"this scope has {SCOPE_REQUESTS} requests in flight; try again shortly"))
        # The last places are kept for scopes that have none.
        if self.requests >= (PROCESS_REQUESTS * 3 // 4 if share.requests else PROCESS_REQUESTS):
            raise Refused(StoreError("the server has too many requests in flight; try again shortly"))
        if self._latest not in (None, scope) or self.requests > share.requests:
            self._company_at = now
        self._latest = scope
        if not share.is_busy:
            self._calm_at = now
        share.requests += 1
        self.requests += 1
        return Ticket(share)

    def hold(self, ticket: Ticket, size: int) -> None:
        """Counts more of its body."""
        if ticket.share.size + size > SCOPE_BYTES:
            raise Refused(RateLimited(f"this scope has {SCOPE_BYTES:,} bytes in flight; try again shortly"))
        if self.size + size > (PROCESS_BYTES * 3 // 4 if ticket.share.size else PROCESS_BYTES):
            raise Refused(StoreError("the server has too many bytes in flight; try again shortly"))
        ticket.size += size
        ticket.share.size += size
        self.size += size

    async def start(
        self, ticket: Ticket, kind: LaneKind, size: int, gone: "Callable[[], asyncio.Future[Any]]"
    ) -> None:
        """Waits for its turn, but not once its client is `gone`. It gives up any turn that it had."""
        self._unseat(ticket)
        lane = ticket.share.lanes[kind]
        ticket.bulk_size = max(size, _LEAST_BULK) if kind == "bulk" else 0
        if not lane.waiting and self._has_room(lane, ticket):
            return self._seat(lane, ticket)
        ticket.turn = turn = asyncio.get_running_loop().create_future()
        ticket.queued_at = time.monotonic()
        lane.waiting.append(ticket)
        self._queued[lane] = None
        deadline, left = ticket.queued_at + WAIT_SECONDS, gone()
        try:
            while True:
                await asyncio.wait((turn, left), timeout=1, return_when=asyncio.FIRST_COMPLETED)
                if left.done():
                    raise ClientDisconnect
                if turn.done():
                    return None
                if time.monotonic() > deadline:
                    raise Refused(StoreError(f"this request waited {WAIT_SECONDS} s behind others; try again"))
                if lane.waiting[0] is ticket:
                    self._serve_waiting()  # a lane that was narrowed may have widened
        finally:
            with suppress(ValueError):
                lane.waiting.remove(ticket)
            if not lane.waiting:
                self._queued.pop(lane, None)

    async def run(self, ticket: Ticket, work: Callable[..., _T], *arguments: Any) -> _T:
        """In a thread, whose CPU time is charged to the scope."""
        used, began = 0.0, time.monotonic()

        def timed() -> _T:
            nonlocal used
            started = time.thread_time()
            try:
                return work(*arguments)
            finally:
                used = time.thread_time() - started

        try:
            return await asyncio.get_running_loop().run_in_executor(self.threads, copy_context().run, timed)
        finally:
            ticket.share.charge(began, used)

    async def keep_pace(self, ticket: Ticket, size: int, waited: float) -> None:
        """After each piece of a large body or answer, for which it has `waited` on its client.

        At full speed the copying would fill the event loop. At a trickle it would keep others out for hours.
        """
        if ticket.bulk_size and any(one.kind == "bulk" and one.share is not ticket.share for one in self._queued):
            ticket.in_the_way += waited
            if ticket.in_the_way > SLOW_CLIENT_SECONDS:
                raise Refused(RateLimited("this large body came too slowly while others waited; send it in parts"))
        if self._sets_aside and self._has_company(time.monotonic()):
            await asyncio.sleep(size / _BYTES_A_SECOND)

    async def give_way(self, ticket: Ticket) -> None:
        """Short requests, one after another, would fill the event loop even from a helper."""
        if self.can_set_aside() and ticket.share.is_busy and time.monotonic() < self._calm_at + _CALM_SECONDS:
            await asyncio.sleep(_PAUSE)

    def leave(self, ticket: Ticket) -> None:
        ticket.share.requests -= 1
        ticket.share.size -= ticket.size
        self.requests -= 1
        self.size -= ticket.size
        self._unseat(ticket)

    def _unseat(self, ticket: Ticket) -> None:
        if lane := ticket.lane:
            ticket.lane = None
            lane.running -= 1
            self._running -= 1
            self._bulk_size -= ticket.bulk_size
            self._serve_waiting()

    def _has_room(self, lane: _Lane, ticket: Ticket) -> bool:
        if self._running >= THREADS:
            return False
        if ticket.bulk_size and self._bulk_size and self._bulk_size + ticket.bulk_size > BULK_BYTES:
            return False
        if not lane.running:
            return True
        gives_way = self._has_company(time.monotonic()) and lane.share.is_busy
        return lane.running < (_NARROWED if gives_way else WIDTHS[lane.kind]) and self._running < SHARED_THREADS

    def _has_company(self, now: float) -> bool:
        return now < self._company_at + _COMPANY_SECONDS

    def can_set_aside(self) -> bool:
        return self._sets_aside and time.monotonic() < self._company_at + _ASIDE_SECONDS

    def set_aside(self, ticket: Ticket) -> None:
        """With the scope's next requests, which would meet the same long work."""
        ticket.share.aside_until = time.monotonic() + _HANDED_OVER_SECONDS
        ticket.is_aside = self.can_set_aside()

    def _seat(self, lane: _Lane, ticket: Ticket) -> None:
        ticket.lane, share = lane, lane.share
        ticket.is_aside = self.can_set_aside() and (share.is_busy or share.aside_until > time.monotonic())
        lane.running += 1
        self._running += 1
        self._bulk_size += ticket.bulk_size

    def _serve_waiting(self) -> None:
        """One from each lane in turn, for as long as there is room."""
        while lane := next((one for one in self._queued if self._has_room(one, one.waiting[0])), None):
            ticket, now = lane.waiting.popleft(), time.monotonic()
            if len(lane.waiting) >= _LONG_QUEUE and now - ticket.queued_at > _LONG_WAIT:
                lane.share.paid_up_at = max(lane.share.paid_up_at, now + 2 * _BUSY_DEBT)
            self._seat(lane, ticket)
            assert ticket.turn
            ticket.turn.set_result(None)
            del self._queued[lane]
            if lane.waiting:
                self._queued[lane] = None
