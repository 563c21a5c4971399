"""The night's jobs, in the order that they run."""

from afterword.workers.consolidation.capsules import CAPSULES
from afterword.workers.consolidation.lessons import QUOTED_LESSONS
from afterword.workers.night.shift import Job
from afterword.workers.review.nominations import NOMINATE
from afterword.workers.review.verdicts import REVIEW

JOBS: tuple[Job, ...] = (
    # What is drawn from observations comes first,
    QUOTED_LESSONS,
    CAPSULES,
    # then what judges and ages it,
    REVIEW,
    NOMINATE,
    # and last what learns from the judgments.
)
