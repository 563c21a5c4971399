"""The floor below which recall says nothing."""

import numpy as np

from afterword.retrieval.index.column import Mask
from afterword.retrieval.policy import Policy
from afterword.retrieval.question import Question
from afterword.retrieval.relevance import Candidates

_RARE_IDENTIFIER = 0.1


def above_floor(candidates: Candidates, question: Question, policy: Policy) -> Mask:
    """None are, unless one is clearly on the topic. Then the rest need only bear on it."""
    feature = candidates.feature
    clear = (
        (feature("meaning") >= policy.floor)
        | (feature("identifier") >= _RARE_IDENTIFIER)
        | (candidates.coverage >= policy.keyword_floor)
    )
    if not question.has_topic and (question.periods or question.speakers):
        # "What did Dana say yesterday?" is answered by who and when alone.
        in_time = feature("near_date") > 0.5 if question.periods else True
        clear |= in_time & (feature("other_speaker") == 0)
    if not clear.any():
        return clear
    bearing = np.maximum(feature("best_nearby"), candidates.coverage / 2) >= policy.hit_floor
    return np.asarray(clear | bearing)
