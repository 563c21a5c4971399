"""`Lessons.advice`, for a process that lasts beyond one call. A hook does not import this."""

from afterword.retrieval.reminders.lessons import KINDS
from afterword.retrieval.reminders.screening import Advice
from afterword.retrieval.summaries import Summaries
from afterword.retrieval.unasked import STATUSES

ADVICE = Summaries(
    KINDS, lambda entry: Advice(entry.payload).stemmed() if entry.status in STATUSES else None, weight=8
)
