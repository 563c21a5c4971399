"""A log line and metrics for each request. Neither holds anything that a caller wrote or asked."""

import asyncio
import logging
import random
import re
import time
from collections.abc import Iterator
from pathlib import Path

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, ProcessCollector
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from structlog.contextvars import bind_contextvars

from afterword.ledger.logging import get_logger
from afterword.server.guard import header
from afterword.server.problems import problem

_REQUEST_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)
_HUNG_UP = 499  # the status that proxies log for a caller who left
_LINE = "event=request route=%s status=%d ms=%.1f key=%s request_id=%s"
_RANDOM = random.Random()
_log = get_logger(__name__)


def figures(shared: Path | None) -> tuple[CollectorRegistry, CollectorRegistry]:
    """The registry that this process counts in, and the one that `/metrics` shows."""
    own = CollectorRegistry()
    if shared is None:
        ProcessCollector(registry=own)
        return own, own
    everyones = CollectorRegistry()
    MultiProcessCollector(everyones, str(shared))  # type: ignore[no-untyped-call]
    everyones.register(_EachProcess(shared))
    return own, everyones


class _EachProcess:
    """The memory and CPU time of each process that has counted something and is still alive."""

    def __init__(self, shared: Path) -> None:
        self._shared = shared

    def collect(self) -> Iterator[Metric]:
        families: dict[str, Metric] = {}
        for file in self._shared.glob("counter_*.db"):
            pid = file.stem.partition("_")[2]
            for metric in ProcessCollector(pid=pid.__str__, registry=None).collect():
                samples, metric.samples = [one._replace(labels={"pid": pid}) for one in metric.samples], []
                families.setdefault(metric.name, metric).samples += samples
        yield from families.values()


class Monitor:
    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self._app = app
        self._requests = Counter("afterword_requests", "Requests.", ["route", "status"], registry=registry)
        self._seconds = Histogram(
            "afterword_request_seconds", "Time to answer.", ["route"], buckets=_BUCKETS, registry=registry
        )
        self._series: dict[tuple[str, int], tuple[Counter, Histogram]] = {}
        self._lines = logging.getLogger(__name__)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        given = header(scope, b"x-request-id")
        request_id = given if given and _REQUEST_ID.fullmatch(given) else f"{_RANDOM.getrandbits(128):032x}"
        started, status = time.perf_counter(), None

        async def noting(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", request_id.encode())]
            await send(message)

        bind_contextvars(request_id=request_id)  # each request is a task, with a context of its own
        try:
            await self._app(scope, receive, noting)
        except ClientDisconnect:
            pass
        except asyncio.CancelledError:  # the server is stopping, and has waited long enough
            if status is None:
                await problem(503, "the server stopped before it could answer")(scope, receive, noting)
            self._note(scope, request_id, status or _HUNG_UP, time.perf_counter() - started)
            raise
        except Exception:
            _log.error("request failed", exc_info=True)
            if status is None:
                await problem(500, f"the server failed on request {request_id}")(scope, receive, noting)
        self._note(scope, request_id, status or _HUNG_UP, time.perf_counter() - started)

    def _note(self, scope: Scope, request_id: str, status: int, seconds: float) -> None:
        route = getattr(scope.get("route"), "path", "none")  # the pattern: a path is the caller's text
        if (route, status) not in self._series:
            self._series[route, status] = self._requests.labels(route, status), self._seconds.labels(route)
        requests, times = self._series[route, status]
        requests.inc()
        times.observe(seconds)
        if self._lines.isEnabledFor(logging.INFO):
            # No field can need quoting, so the line skips structlog, and the search for who logged it.
            key = getattr(scope.get("state", {}).get("key"), "id", "")
            fields = route, status, seconds * 1000, key, request_id
            self._lines.handle(logging.LogRecord(__name__, logging.INFO, "", 0, _LINE, fields, None))
