"""The ASGI app. Whatever is added or mounted here is behind the guard."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from functools import cache, partial
from importlib.metadata import version

from anyio.to_thread import current_default_thread_limiter
from fastapi import FastAPI, Request, Response
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from starlette.exceptions import HTTPException
from starlette.responses import PlainTextResponse
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from afterword.desk.routes import desk_routes
from afterword.keys import Key
from afterword.ledger.errors import AfterwordError, Forbidden
from afterword.mcp.server import create_server
from afterword.memory import Memory, scope_behind
from afterword.server import Settings
from afterword.server.admission import Admission
from afterword.server.guard import Guard, Lookups, header
from afterword.server.helpers import Helpers
from afterword.server.monitoring import Monitor, figures
from afterword.server.openapi import describe
from afterword.server.problems import problem, problem_of
from afterword.server.rates import Rates
from afterword.server.routes import memory_for_a_tool, verb_routes
from afterword.server.scheduler import THREADS, Scheduler


def create_app(memory: Memory, settings: Settings | None = None) -> FastAPI:
    """Serves every scope of the store that `memory` has open."""
    settings = settings or Settings()
    store = scope_behind(memory).store
    store.serving = True
    rates, lookups = Rates(settings.rate_limit, settings.shared), Lookups(memory)
    scheduler = Scheduler(settings.sets_aside)
    helpers = None if settings.password else Helpers(store, settings.max_body)
    counted, shown = figures(settings.shared)
    # With no sessions, any API process can take any call, and none outlives its key.
    tools = StreamableHTTPSessionManager(
        create_server(memory_for_a_tool, lambda request: request.state.in_thread),
        stateless=True,
        json_response=True,
        max_request_body_size=settings.max_body,
    )

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        current_default_thread_limiter().total_tokens = 2 * THREADS  # the scheduler is what makes work wait
        with closing(rates), closing(lookups):
            async with tools.run():
                yield
            if helpers:
                await helpers.close()
        scheduler.threads.shutdown(wait=False)

    app = FastAPI(
        title="Afterword",
        summary="An event-sourced memory ledger for AI agents.",
        version=version("afterword"),
        lifespan=lifespan,
        docs_url=None,  # these two pages would load scripts from elsewhere
        redoc_url=None,
        # Its traces would carry queries and the messages of errors, which may quote a record.
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
    )
    app.openapi = cache(partial(describe, app))  # type: ignore[method-assign]
    app.state.scheduler = scheduler
    routes = [*verb_routes(), Route("/mcp", _Tools(tools), methods=["POST"])]
    app.add_middleware(Admission, scheduler, helpers, settings.max_body, routes)
    app.add_middleware(Guard, memory, settings, lookups, None if settings.password else rates)
    app.add_middleware(Monitor, counted)
    _add_service_routes(app, lookups, shown)
    app.router.routes += [*desk_routes(), *routes]
    _answer_errors_as_problems(app)
    return app


def _add_service_routes(app: FastAPI, lookups: Lookups, registry: CollectorRegistry) -> None:
    @app.get("/v1/key", operation_id="key", tags=["service"])
    async def key(request: Request) -> Key:
        """The actor, role and scopes of the key that was presented."""
        presented: Key = request.state.key
        return presented

    @app.get("/health", operation_id="health", tags=["service"], status_code=204)
    async def health() -> None:
        """The process is alive."""

    @app.get("/ready", operation_id="ready", tags=["service"], status_code=204, responses={503: {}})
    async def ready() -> Response:
        """The store can be read."""
        return Response(status_code=204 if await lookups.is_ready() else 503)

    @app.get("/metrics", operation_id="metrics", tags=["service"], response_class=PlainTextResponse)
    def metrics(request: Request) -> Response:
        """The server's figures for Prometheus. They need an auditor's or an admin's key."""
        request.state.key.require("audit", request.state.key.home, "metrics")
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)


def _answer_errors_as_problems(app: FastAPI) -> None:
    @app.exception_handler(AfterwordError)
    async def refused(_request: Request, error: AfterwordError) -> Response:
        return problem_of(error)

    @app.exception_handler(HTTPException)
    async def unrouted(_request: Request, error: HTTPException) -> Response:
        return problem(error.status_code, f"{error.detail}; /openapi.json lists the routes", error.headers)


class _Tools:
    def __init__(self, manager: StreamableHTTPSessionManager) -> None:
        self._manager = manager

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # The SDK's own check needs a list of origins, and a server does not know the names that it is reached by.
        origin = header(scope, b"origin")
        hosts = header(scope, b"host"), header(scope, b"x-forwarded-host")
        if origin is not None and not _is_at(origin, [host for host in hosts if host]):
            raise Forbidden("Origin: a page of another site cannot use the tools")
        await self._manager.handle_request(scope, receive, send)


def _is_at(origin: str, hosts: list[str]) -> bool:
    return origin.lower().partition("://")[2] in map(str.lower, hosts)
