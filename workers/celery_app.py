"""The night on Celery. The store knows which scopes have had theirs, so Redis holds nothing that matters.

Beat asks at nightfall, and again at short intervals, for each scope that has not. A message that is lost, or
a task that is killed, is sent again at the next asking; one that comes twice finds its work done or under way.
Scopes are queued a page at a time, so the queue stays short however many are behind.
"""

import logging
import os
import sys
from collections.abc import Callable
from datetime import UTC, datetime, time, timedelta
from functools import cache, partial
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

import billiard
from celery import Celery
from celery.beat import EmbeddedService
from celery.loaders.app import AppLoader
from celery.schedules import crontab
from celery.signals import worker_ready

from afterword.ledger import times
from afterword.ledger.errors import InvalidInput
from afterword.ledger.logging import get_logger
from afterword.ledger.store import Store
from afterword.projections.scope import Scope
from afterword.workers.night import bookkeeping
from afterword.workers.night.lock import Busy
from afterword.workers.night.runner import run_night

_QUEUE = "afterword"
_PAGE = 200
_log = get_logger(__name__)


class _Loader(AppLoader):  # type: ignore[misc]
    def read_configuration(self, env: str = "") -> None:
        """Celery would import the module that `CELERY_CONFIG_MODULE` names."""


class _App(Celery):  # type: ignore[misc]
    """Takes nothing from `CELERY_*` variables or Django's settings, which belong to the user's own Celery."""

    backend_cls = "disabled"

    def __init__(self, broker: str, remake: Callable[[], Celery]) -> None:
        self._broker, self._remake = broker, remake
        super().__init__("afterword", broker=broker, loader=_Loader, fixups=[], set_as_current=False)

    def connection_for_read(self, url: str | None = None, **options: Any) -> Any:
        return super().connection_for_read(self._broker, **options)

    def connection_for_write(self, url: str | None = None, **options: Any) -> Any:
        return super().connection_for_write(self._broker, **options)

    def __reduce__(self) -> tuple[Callable[[], Celery], tuple[()]]:
        """A process that is spawned, as on macOS, is sent the app. Celery would send it without its tasks."""
        return self._remake, ()


def create_app(open_store: Callable[[], Store], broker: str, *, at: time = time(3), catch_up: int = 60) -> Celery:
    """Its tasks are `afterword.nightfall()` and `afterword.consolidate(scope)`."""
    checked = ";".join(map(_checked, broker.split(";")))  # Celery takes alternatives to fail over to
    store = cache(open_store)  # on first use, so in each process of the pool and never before it forks
    app = _App(checked, partial(create_app, open_store, broker, at=at, catch_up=catch_up))
    app.conf.update(
        task_default_queue=_QUEUE,
        task_ignore_result=True,
        worker_prefetch_multiplier=1,  # or a slow scope would keep others waiting behind it
        task_acks_late=True,
        broker_connection_max_retries=None,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        beat_scheduler="celery.beat:Scheduler",  # it keeps no file, because the store is the record
        beat_schedule={
            "nightfall": {"task": "afterword.nightfall", "schedule": crontab(minute=at.minute, hour=at.hour)},
            "catch up": {"task": "afterword.nightfall", "schedule": catch_up, "options": {"expires": catch_up}},
        },
    )

    def consolidate(scope: str, unless_since: str | None = None) -> None:
        """Brings one scope up to date, unless it has had a night since the time given."""
        from afterword.workers.jobs import tonights_jobs

        found = Scope.of(store(), scope)
        if unless_since and not bookkeeping.is_behind(found, times.parse_time(unless_since)):
            return
        try:
            report = run_night(found, tonights_jobs(), wait=False)
        except Busy:
            return
        _log.info("night done", scope=scope, changes=len(report.changes), ok=report.ok)

    def nightfall(after: str = "") -> None:
        """Sends a task for each of the next scopes that have not had their night, and behind them one to go on."""
        with app.connection_for_write() as connection:
            if connection.default_channel.queue_declare(_QUEUE).message_count >= _PAGE // 2:
                return  # an earlier asking is still at work
        since = latest_nightfall(times.from_micros(times.now()), at)
        page = bookkeeping.scopes_behind(store().ledger, since, after, _PAGE)
        for scope in page:
            app.send_task("afterword.consolidate", (scope, since.isoformat()))
        if len(page) == _PAGE:
            app.send_task("afterword.nightfall", (page[-1],))

    app.task(consolidate, name="afterword.consolidate", shared=False, lazy=False)
    app.task(nightfall, name="afterword.nightfall", shared=False, lazy=False)
    return app


def run_worker(app: Celery, *, beat: bool, concurrency: int) -> int:
    """Works until it is stopped, and gives the exit status."""
    os.environ.pop("DJANGO_SETTINGS_MODULE", None)  # spawning a process would import the project that it names
    if billiard.get_start_method() != "fork":
        os.environ["FORKED_BY_MULTIPROCESSING"] = "1"  # before 5.7, Celery readies a spawned process only if told
    if beat:
        # Celery's own option starts a process, which Windows cannot do. The thread waits until the pool has forked.
        schedule = EmbeddedService(app, thread=True, scheduler_cls=app.conf.beat_scheduler)
        worker_ready.connect(lambda **_: schedule.start(), weak=False)
    logging.getLogger("afterword").setLevel(logging.INFO)  # a line for each scope's night
    worker = app.Worker(
        pool_cls="threads" if sys.platform == "win32" else "prefork",  # Celery supports no processes on Windows
        concurrency=concurrency,
        loglevel="INFO",
        without_mingle=True,
        without_gossip=True,
    )
    worker.start()
    return worker.exitcode or 0


def _checked(url: str) -> str:
    """A broker's URL. Over TLS it asks for the server's certificate to be verified, which Celery does not."""
    if not url.startswith(("redis://", "rediss://", "redis+socket://")):
        raise InvalidInput("broker: expected a redis:// URL")
    try:
        parts = urlsplit(url)
        _ = parts.port
    except ValueError:  # its message may quote the password
        raise InvalidInput("broker: its host or port is malformed; percent-encode any password") from None
    if parts.scheme != "rediss":
        return url
    options = dict(parse_qsl(parts.query))
    wanted = options.get("ssl_cert_reqs", "required").lower().removeprefix("cert_")
    if wanted not in ("required", "optional", "none"):  # Celery takes any other word for "none"
        raise InvalidInput("broker: ssl_cert_reqs must be required, optional or none")
    options["ssl_cert_reqs"] = wanted
    if wanted != "none":
        options.setdefault("ssl_check_hostname", "true")
    return parts._replace(query=urlencode(options)).geturl()


def latest_nightfall(now: datetime, at: time) -> datetime:
    today = datetime.combine(now.astimezone(UTC).date(), at, UTC)
    return today if today <= now else today - timedelta(days=1)
