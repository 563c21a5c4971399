"""The app under uvicorn, in one process or several, with a limit on every wait for a client."""

import asyncio
import json
import logging
import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import uvicorn
from starlette.responses import Response
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from afterword.memory import Memory, scope_behind
from afterword.server import Settings, heap
from afterword.server.admission import Admission
from afterword.server.guard import Guard, Lookups
from afterword.server.monitoring import Monitor, figures
from afterword.server.rates import parse_rate
from afterword.server.routes import verb_routes
from afterword.server.scheduler import Scheduler
from afterword.server.spreading import Spreading

# Idle connections outlast a client's, so that the server never closes one just as a write is sent on it.
IDLE_SECONDS = 75
STALL_SECONDS = 30  # for a client to send or take the next 64 KiB of a body
SHUTDOWN_SECONDS = 20
_PROGRESS = 2**16
_LONGEST_HEAD = 2**17
_HANDED_OVER = "_AFTERWORD_SERVER"


class Connection(HttpToolsProtocol):
    """uvicorn itself limits only the silence between two requests, and takes headers of any length."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        # asyncio sets this only if it made the listener. Without it, a body waits 40 ms behind its headers.
        with suppress(OSError):
            transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._received, self._unsent, self._in_body = 0, 0, False
        self._progress_at = self.loop.time()
        self._watch()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: Any) -> None:  # bytes; later releases of uvicorn take a memoryview too
        if self._in_body and self._received >= _PROGRESS:
            self._progressed()
        self._received += len(data)
        super().data_received(data)
        if self._received > _LONGEST_HEAD and not self._in_body:
            self.transport.abort()

    def on_headers_complete(self) -> None:
        self._in_body = True
        self._progressed()
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._in_body = False
        self._progressed()
        super().on_message_complete()

    def on_response_complete(self) -> None:
        self._progressed()
        super().on_response_complete()

    def resume_writing(self) -> None:
        self._progressed()
        super().resume_writing()

    def _progressed(self) -> None:
        self._received, self._progress_at = 0, self.loop.time()

    def _watch(self) -> None:
        cycle, unsent = self.cycle, self.transport.get_write_buffer_size()
        is_idle = cycle is None or cycle.response_complete
        owes_body = self._in_body and not (self.flow.read_paused or (cycle and cycle.waiting_for_100_continue))
        if not (unsent or is_idle or owes_body) or abs(unsent - self._unsent) >= _PROGRESS:
            self._progress_at, self._unsent = self.loop.time(), unsent  # it is the client that waits, or it reads
        if self.loop.time() - self._progress_at > (IDLE_SECONDS if is_idle and not unsent else STALL_SECONDS):
            self.transport.abort()
        self._timer = self.loop.call_later(STALL_SECONDS / 6, self._watch)


# uvicorn's own access log would hold paths and queries.
OPTIONS: dict[str, Any] = {
    "http": Connection,
    "ws": "none",
    "log_config": None,
    "access_log": False,
    "timeout_keep_alive": IDLE_SECONDS,
    "timeout_graceful_shutdown": SHUTDOWN_SECONDS,
    "timeout_worker_healthcheck": 120,  # or on a busy machine each process is killed before it has started
}


def serve(memory: Memory, settings: Settings, host: str, port: int, processes: int) -> None:
    if processes == 1:
        return uvicorn.run(_app_of_this_process(memory, settings), host=host, port=port, **OPTIONS)
    parse_rate(settings.rate_limit)
    _log_to_stderr()
    # The folder holds counts alone: each key's requests, and each process's metrics.
    with tempfile.TemporaryDirectory(prefix="afterword-") as shared:
        given = [scope_behind(memory).store.location, settings.rate_limit, settings.max_body]
        os.environ.update({_HANDED_OVER: json.dumps(given), "PROMETHEUS_MULTIPROC_DIR": shared})
        memory.close()
        uvicorn.run(f"{__name__}:_app_of_a_child", factory=True, workers=processes, host=host, port=port, **OPTIONS)
    return None


def _app_of_a_child() -> ASGIApp:
    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            signal.raise_signal(signal.SIGTERM)

    threading.Thread(target=end_with_parent, daemon=True).start()
    location, rate_limit, max_body = json.loads(os.environ[_HANDED_OVER])
    settings = Settings(rate_limit, max_body, shared=Path(os.environ["PROMETHEUS_MULTIPROC_DIR"]))
    return Spreading(_app_of_this_process(Memory.open(location), settings))


def _app_of_this_process(memory: Memory, settings: Settings) -> ASGIApp:
    from afterword.server.app import create_app

    app = create_app(memory, replace(settings, sets_aside=not settings.password))
    _log_to_stderr(logging.WARNING if settings.password else logging.INFO)  # a helper's parent logs each request
    _tune_python()
    return app


def help_parent() -> None:
    """A helper process. It is told its settings on stdin, prints its port, and ends when stdin closes."""
    location, model, max_body, password, only_verbs = json.loads(sys.stdin.buffer.readline())
    to_parent = os.dup(1)
    os.dup2(2, 1)  # what a library prints must not be taken for the port

    def end_with_parent() -> None:
        os.read(0, 1)
        os._exit(0)

    threading.Thread(target=end_with_parent, daemon=True).start()
    memory, settings = Memory.open(location, model=model), Settings(max_body=max_body, password=password)
    scope_behind(memory).store.ledger.keep_commits_short()
    app = _verbs_alone(memory, settings) if only_verbs else _app_of_this_process(memory, settings)
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        os.write(to_parent, b"%d\n" % listener.getsockname()[1])
        # Its parent keeps the time limits, and closes the connections.
        own: dict[str, Any] = {"http": "httptools", "timeout_keep_alive": 2**20}
        own["lifespan"] = "off" if only_verbs else "on"
        uvicorn.Server(uvicorn.Config(app, **OPTIONS | own)).run([listener])


def _verbs_alone(memory: Memory, settings: Settings) -> ASGIApp:
    """It starts in half the time of the whole app, and takes half the memory."""
    scope_behind(memory).store.serving = True
    _log_to_stderr(logging.WARNING)
    _tune_python()
    admission = Admission(Response(status_code=404), Scheduler(), None, settings.max_body, verb_routes())
    return Monitor(Guard(admission, memory, settings, Lookups(memory), None), figures(None)[0])


def _tune_python() -> None:
    # A request gives up Python's lock a few dozen times, and waits this long for it whenever a thread is busy.
    sys.setswitchinterval(0.0002)
    heap.tune()


def _log_to_stderr(level: int = logging.INFO) -> None:
    logging.basicConfig(stream=sys.stderr, format="%(asctime)s %(levelname)s %(message)s", force=True)
    for name in ("afterword", "uvicorn"):
        logging.getLogger(name).setLevel(level)
