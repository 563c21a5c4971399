"""The floor below which recall says nothing."""

import math
from typing import NamedTuple

import numpy as np

from afterword.retrieval.index.column import Mask, Scores
from afterword.retrieval.index.contents import CODE_OF, Contents
from afterword.retrieval.matching import Matcher
from afterword.retrieval.policy import Policy
from afterword.retrieval.relevance import Candidates

_RARE_IDENTIFIER = 0.1
_ALONE = 0.75
_FEW_TERMS, _MANY_TERMS = 1_000, 50_000
_TERMS_IN_A_LESSON = 3  # in effect: lessons are short and distinct, so a few hundred are no crowd
_FOR_KEYWORDS, _FOR_UNKNOWN_WORDS, _FOR_NAME = 0.5, 0.2, 0.14


class Crowding(NamedTuple):
    """From 0 to 1. Messages are counted apart, so that a long chat log does not hide a lesson."""

    messages: float
    others: float


def crowding_of(contents: Contents, shown: Mask) -> Crowding:
    as_of = len(shown) - 1
    messages = int(np.count_nonzero(shown & (contents.kinds.values[: as_of + 1] == CODE_OF["message"])))
    others = int(np.count_nonzero(shown)) - messages
    mean_length = contents.terms_up_to.values[as_of] / max(contents.records_up_to.values[as_of], 1)
    return Crowding(_crowding(messages * mean_length), _crowding(others * min(mean_length, _TERMS_IN_A_LESSON)) / 2)


def similarity_needed(matcher: Matcher, candidates: Candidates, crowded: Crowding, policy: Policy) -> Scores:
    """For each candidate, the similarity at which it is clearly on the topic.

    Among many records, one resembles any query by chance. So the floor rises with their number, and further
    if the query has words that the scope has never used. Shared keywords bring it down again.
    """
    if matcher.question.speakers:
        # A name says that the query belongs here, and was taken out of it before it was embedded.
        return np.full(len(candidates.positions), policy.floor - _FOR_NAME)
    crowding = np.where(matcher.contents.kinds.values[candidates.positions] == CODE_OF["message"], *crowded)
    unknown = 1 - matcher.weights.sum()
    rise = policy.floor_rise + _FOR_UNKNOWN_WORDS * unknown - _FOR_KEYWORDS * candidates.coverage
    return np.asarray(policy.floor + crowding * np.minimum(rise, 1.25 * policy.floor_rise))


def _crowding(terms: float) -> float:
    return min(math.log(max(terms / _FEW_TERMS, 1), _MANY_TERMS / _FEW_TERMS), 1)


def above_floor(
    matcher: Matcher, candidates: Candidates, needed: Scores, relevance: Scores, policy: Policy
) -> Mask:
    """None are, unless one is clearly on the topic. Then the rest need only bear on it, and not trail far."""
    feature, question = candidates.feature, matcher.question
    clear = (
        (feature("meaning") >= needed)
        | (feature("identifier") >= _RARE_IDENTIFIER)
        | (candidates.coverage >= policy.keyword_floor)
    )
    # A record with no turns around it has only its own meaning to go on, and one stray word is not enough.
    nearness = feature("best_nearby") * np.where(candidates.has_neighbours, 1, _ALONE)
    bearing = np.maximum(nearness, candidates.coverage / 3) >= policy.hit_floor
    if question.periods or question.speakers:
        in_time = feature("near_date") > 0.5 if question.periods else True
        who_and_when = in_time & (feature("other_speaker") == 0)
        bearing |= who_and_when
        if not question.has_topic:  # "What did Dana say yesterday?"
            clear |= who_and_when
    if not clear.any():
        return clear
    bearing &= relevance >= policy.trailing * relevance[clear].max()
    # The risen floor decides whether to answer at all. It must not let unrelated records push out related ones.
    return np.asarray(clear | bearing | (feature("meaning") >= policy.floor))
