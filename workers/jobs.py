"""The night's jobs, in the order that they run."""

from afterword.workers.consolidation.capsules import CAPSULES
from afterword.workers.consolidation.lessons import QUOTED_LESSONS
from afterword.workers.night.shift import Job, Shift
from afterword.workers.review.nominations import NOMINATE
from afterword.workers.review.verdicts import REVIEW


def _tune(shift: Shift) -> None:
    from afterword.workers.replay.tuning import tune  # it brings FAISS with it

    tune(shift)


JOBS: tuple[Job, ...] = (
    # What is drawn from observations comes first,
    QUOTED_LESSONS,
    CAPSULES,
    # then what judges and ages it,
    REVIEW,
    NOMINATE,
    # and last what learns from the judgments.
    Job("tuning", 1, _tune),
)
