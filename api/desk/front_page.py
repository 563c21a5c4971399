"""The front page: what has changed since the last look, what awaits them, what helps, and what is broken."""

from collections import Counter
from datetime import timedelta
from hashlib import sha256

from starlette.responses import RedirectResponse, Response

from afterword.desk import knowledge, pages, sessions
from afterword.desk.decisions import Form
from afterword.desk.sessions import Bookmark
from afterword.desk.visits import Values, Visit
from afterword.ledger import times
from afterword.operations import doctor
from afterword.operations.diagnosis import Finding
from afterword.projections.changes import changes_of, moves_between
from afterword.projections.trials import TRIED
from afterword.projections.view import View
from afterword.workers.night.bookkeeping import reports_of, runs
from afterword.workers.review.trials import Trials

_SHOWN = 5
_SITTING = 30 * 60  # seconds. Coming back to the page within them is the same look, and shows the same news
_FIRST_LOOK = timedelta(days=7)
_LATEST_RUNS = 50


def today(visit: Visit) -> Values:
    earlier, looked = _last_look(visit)
    moves = moves_between(earlier, visit.view)
    beliefs = pages.weightiest(moves)
    waiting = pages.waiting(visit)
    return {
        "start": earlier.position,
        "looked": times.from_micros(looked * 1_000_000) if looked else None,
        "today": times.from_micros(times.now()).date(),
        "changed": changes_of(earlier, visit.view, [one for one, _ in beliefs[:_SHOWN]]),
        "became": Counter(what for _, what in beliefs),
        "blanked": len(moves) - len(beliefs),
        "waiting": pages.queued(visit, waiting[:_SHOWN]),
        "waiting_count": len(waiting),
        "lessons": Counter(one.status for one in knowledge.in_use(visit, TRIED)),
        "trials": Trials(visit.view),
        "broken": [] if visit.as_of else _broken(visit, earlier),
    }


def mark_read(visit: Visit, form: Form) -> Response:
    """It is kept by the browser and not by the ledger, so an auditor can do it too."""
    response, read = RedirectResponse(visit.link(), 303), visit.view.at(form.get("read", "")).position
    now = _seconds()
    sessions.keep_bookmark(visit.request, response, _bookmark_name(visit), Bookmark(read, read, now, now))
    return response


def _last_look(visit: Visit) -> tuple[View, int]:
    """The ledger then, and when that was."""
    view, name = visit.view, _bookmark_name(visit)
    mark = None if visit.as_of else sessions.bookmarks(visit.request).get(name)
    if mark:
        start, looked = (mark.start, mark.before) if _seconds() - mark.at < _SITTING else (mark.end, mark.at)
        earlier = view.at(min(start, view.position))
    else:
        earlier, looked = pages.view_before(visit, _FIRST_LOOK), 0
    if not visit.as_of:
        visit.bookmark = name, Bookmark(earlier.position, view.position, _seconds(), looked)
    return earlier, looked


def _bookmark_name(visit: Visit) -> str:
    """By the first event's hash, which tells this ledger from another store's of the same name."""
    first = visit.scope.view().entries([1] if visit.view.head.position else []).values()
    return sha256(ascii(([one.id for one in first], visit.key.actor)).encode()).hexdigest()[:12]


def _seconds() -> int:
    return times.now() // 1_000_000


def _broken(visit: Visit, earlier: View) -> list[Finding]:
    """What has stopped working. A job that failed since the last look counts, even if a later run went well."""
    findings = [*doctor.diagnose(visit.scope, times.from_micros(times.now()), doctor.BREAKDOWNS).findings]
    findings += pages.local_findings(visit)
    _, *before_the_last = list(runs(visit.view))[:_LATEST_RUNS] or [0]
    for report in reports_of(visit.view, before_the_last, described=0):
        for job in (one for one in report.jobs if one.error and report.position >= earlier.position):
            summary = f"The {job.job} job failed on {report.at:%Y-%m-%d}: {job.error}"
            findings.append(Finding(check="worker", level="warning", summary=summary))
    return list({one.summary: one for one in findings if one.level == "warning"}.values())
