"""The night on Celery. The store knows which scopes have had theirs, so Redis holds nothing that matters.

Beat asks at nightfall, and again at short intervals, for each scope that has not. A message that is lost, or
a task that is killed, is sent again at the next asking; one that comes twice finds its work done or under way.
"""

from collections.abc import Callable
from datetime import UTC, datetime, time, timedelta
from functools import cache
from urllib.parse import urlsplit

from celery import Celery
from celery.schedules import crontab

from afterword.ledger import times
from afterword.ledger.errors import InvalidInput
from afterword.ledger.logs import get_logger
from afterword.ledger.store import Store
from afterword.projections.scope import Scope
from afterword.workers.night import bookkeeping
from afterword.workers.night.runner import run_night
from afterword.workers.night.turns import Busy

_log = get_logger(__name__)


def create_app(open_store: Callable[[], Store], broker: str, *, at: time = time(3), catch_up: int = 60) -> Celery:
    """Its tasks are `afterword.nightfall()` and `afterword.consolidate(scope)`."""
    if not broker.startswith(("redis://", "rediss://", "redis+socket://")):
        raise InvalidInput("broker: expected a redis:// URL")
    try:
        for url in broker.split(";"):  # Celery takes alternatives to fail over to
            _ = urlsplit(url).port
    except ValueError:  # its message may quote the password
        raise InvalidInput("broker: its host or port is malformed; percent-encode any password") from None
    store = cache(open_store)  # on first use, so in each process of the pool and never before it forks
    app = Celery("afterword", broker=broker, set_as_current=False)
    app.conf.update(
        task_default_queue="afterword",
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

    def nightfall() -> None:
        """Sends a task for each scope that has not had its night."""
        since = latest_nightfall(times.from_micros(times.now()), at)
        for scope in bookkeeping.scopes_behind(store().ledger, since):
            # What no worker has reached by the next asking is sent afresh, so the queue cannot pile up.
            app.send_task("afterword.consolidate", (scope, since.isoformat()), expires=max(catch_up, 10))

    app.task(consolidate, name="afterword.consolidate", shared=False)
    app.task(nightfall, name="afterword.nightfall", shared=False)
    return app


def latest_nightfall(now: datetime, at: time) -> datetime:
    today = datetime.combine(now.astimezone(UTC).date(), at, UTC)
    return today if today <= now else today - timedelta(days=1)
