"""The night's jobs, in the order that they run."""

from afterword.workers.consolidation.capsules import CAPSULES
from afterword.workers.consolidation.lessons import QUOTED_LESSONS
from afterword.workers.night.shift import Job

JOBS: tuple[Job, ...] = (
    # What is drawn from observations comes first,
    QUOTED_LESSONS,
    CAPSULES,
    # then what judges and ages it,
    # and last what learns from the judgments.
)
