"""A reminder with its receipt, for a process that lasts beyond one call. A hook does not import this."""

from collections.abc import Collection

from afterword.projections.lineage import OFFERED
from afterword.projections.scope import Scope
from afterword.projections.view import AsOf
from afterword.projections.write.transaction import Author
from afterword.retrieval import receipts
from afterword.retrieval.advice_cache import Summaries
from afterword.retrieval.recall import now_in
from afterword.retrieval.reminders.breaches import broken_by, decide
from afterword.retrieval.reminders.lessons import KINDS, Lessons, reminder
from afterword.retrieval.reminders.matching import Action
from afterword.retrieval.reminders.screening import Advice
from afterword.retrieval.results import Reminder, Request
from afterword.retrieval.withholding import Withholding

ADVICE = Summaries(
    KINDS, lambda entry: Advice(entry.payload).stemmed() if entry.status in OFFERED else None, weight=8
)


def remind(
    scope: Scope, author: Author, as_of: AsOf | None, action: Action, session: str | None, skip: Collection[str]
) -> Reminder:
    view = scope.view(as_of)
    at, trial = now_in(view), Withholding(scope, author, view, session)
    lessons = Lessons(scope.store.ledger.run_sql, scope.name, view.position, trial.among, at)
    found = lessons.bearing_on(action, ADVICE.of(view), session, skip)
    rules = lessons.rules()
    broken = broken_by(rules, action)
    decided = decide(rules, action) if broken else None
    _, decision, reason = decided or (None, None, None)
    judged = Reminder(text="", broken=tuple(broken), decision=decision, reason=reason)
    if not (found or trial.withheld):
        return judged
    # The step itself is not kept: commands, edits and errors can hold secrets.
    request = Request(query="", at=at, session=session)
    scores = [(lesson.id, lesson.score) for lesson in found]
    receipt = receipts.issue(
        scope, author, request, scores, position=view.position, reminder=True, withheld=trial.withheld
    )
    shown = tuple(lesson.id for lesson in found)
    return judged.model_copy(update={"text": reminder(found), "shown": shown, "receipt": receipt.id})
