"""How well each candidate answers the question, and the floor below which recall says nothing."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword.ledger.kinds.catalogue import INTERPRETATIONS
from afterword.retrieval.index.column import Mask, Positions, Scores, distinct, largest
from afterword.retrieval.index.contents import CODE_OF, HOLLOW, KINDS, STANCE, USER, Contents
from afterword.retrieval.index.vectors import Vectors
from afterword.retrieval.policy import FEATURES, Policy
from afterword.retrieval.ranking.matching import DAY, Matcher, neighbours

# Weights are log-odds. On this scale a close match has a relevance of about 1.
SCALE = 10.0
_FAIR_MATCH = 0.6  # keywords are measured against the best candidate's, unless that is poorer than this
_FEW = 4
_MESSAGE = CODE_OF["message"]
# Advice is asked for in other words than its own. What only restates, as a fact does, is less so.
_RESTATING = ("fact", "preference", "note", "capsule")
_DISTILLED = np.array([0.5 if kind in _RESTATING else kind in INTERPRETATIONS for kind in KINDS])
_COLUMN = {name: column for column, name in enumerate(FEATURES)}
_OF_THE_TOPIC = (
    *("meaning", "opening", "distilled", "stance", "keywords", "document_keywords", "identifier", "first_mention"),
    *("best_nearby", "meaning_nearby", "keywords_nearby", "answers_meaning", "answers_keywords"),
)


@dataclass(frozen=True)
class Candidates:
    positions: Positions  # in order
    features: Scores  # a row for each, with a column for each of `FEATURES`
    coverage: Scores  # its share of the query's keywords, counting those that no record holds
    has_neighbours: Mask

    def feature(self, name: str) -> Scores:
        return self.features[:, _COLUMN[name]]

    def parts(self, policy: Policy) -> Scores:
        """What each feature adds to each candidate's relevance."""
        weights: Scores = np.array([policy.weights.get(name, 0) for name in FEATURES]) / SCALE
        return self.features * weights


def relevance_of(parts: Scores) -> Scores:
    """The sum, bent at the bottom so that it stays above zero and standing can multiply it."""
    return np.asarray(np.logaddexp(0, parts.sum(axis=-1) * SCALE) / SCALE)


def describe(matcher: Matcher, positions: Positions, current: Mask, named: list[int]) -> Candidates:
    """`named` are those whose ids the query holds. A feature that is left out is 0."""
    contents, question = matcher.contents, matcher.question
    rows, kinds = contents.rows.values.take(positions), contents.kinds.values.take(positions)
    is_turn = rows["session"] > 0
    around = neighbours(contents, positions, current) if is_turn.any() else None
    everyone = positions if around is None else distinct(np.concatenate((positions, around.ravel())))
    own = slice(None) if around is None else everyone.searchsorted(positions)

    stances = contents.rows.values["stances"][everyone] if question.is_request else None
    similarities, by_term = matcher.similarities(everyone, stances), matcher.keywords(everyone)
    (meaning, opening, stance), own_terms = similarities[:, own], by_term[:, own]
    holds = own_terms > 0
    keywords, coverage = matcher.weights @ own_terms, matcher.weights @ holds
    against_best = keywords / max(keywords.max(), _FAIR_MATCH)
    features = {
        "meaning": meaning,
        "opening": opening,
        # A lesson is asked for in other words, and must not be buried by messages that share a stray one.
        "distilled": meaning * _DISTILLED.take(kinds) * (rows["quotes"] == 0),
        "hollow": contents.traits.values.take(positions) & HOLLOW > 0,
        "keywords": against_best,
        "document_keywords": against_best * ((kinds == _MESSAGE) & ~is_turn & (rows["speaker"] == 0)),
        "length": np.log2(np.minimum(np.maximum(contents.lengths.values.take(positions) / 64, 1), 8)),
        # A record with no turns around it stands in for them itself, so it loses nothing to one that has.
        "first_mention": coverage,
        "best_nearby": meaning,
        "meaning_nearby": meaning,
        "keywords_nearby": keywords,
        **_who(matcher, positions, rows),
        **_when(matcher, positions, rows),
    }
    if around is not None:
        near, all_rows = everyone.searchsorted(around), contents.rows.values
        meaning_near, terms_near = similarities[0].take(near), by_term.take(near, axis=1)
        is_reply = (all_rows["asking"][around[0]] > 0) & (around[0] != positions)
        is_first = ~is_turn | (all_rows["session"][matcher.last_holders(positions)] != rows["session"])
        features |= {
            "first_mention": matcher.weights @ (holds & is_first),
            "best_nearby": np.maximum(meaning, meaning_near.max(axis=0)),
            "meaning_nearby": (meaning_near[0] + meaning_near[1] + meaning_near[2]) / 3,
            "keywords_nearby": matcher.weights @ np.maximum(own_terms, terms_near.max(axis=1)),
            "answers_meaning": is_reply * np.maximum(meaning_near[0] - meaning, 0),
            "answers_keywords": is_reply * (matcher.weights @ terms_near[:, 0] - keywords),
            "asking": rows["asking"] * is_turn,
        }
    if question.is_request:
        features["stance"] = np.where(kinds == CODE_OF["preference"], meaning, stance)
    if identifiers := matcher.identifiers.sum():
        features["identifier"] = matcher.identifiers @ holds / max(identifiers, 1)
    wanted = {"time": question.wants_time, "name": question.wants_name, "number": question.wants_number}
    features |= {f"gives_{name}": rows[f"has_{name}"] for name, is_wanted in wanted.items() if is_wanted}
    if not question.has_topic and (matcher.periods or question.wants_recent):
        features = {name: values for name, values in features.items() if name not in _OF_THE_TOPIC}

    table = np.zeros((len(FEATURES), len(positions)), dtype=np.float32)
    for name, values in features.items():
        table[_COLUMN[name]] = values
    for name in _OF_THE_TOPIC if named else ():
        table[_COLUMN[name], positions.searchsorted(named)] = 1
    has_neighbours = is_turn if around is None else (around != positions).any(axis=0)
    return Candidates(positions, table.T, coverage, has_neighbours)


def _who(matcher: Matcher, positions: Positions, rows: NDArray[Any]) -> dict[str, Mask]:
    """Marks against a record, so that a lesson or a fact, which nobody said, is not passed over."""
    question, speaker = matcher.question, rows["speaker"]
    if question.speakers:
        speaks_of = matcher.mentions_names(positions) & ~(rows["addresses"] & (speaker != 0))
        said = [(speaker[:, None] == codes).any(axis=1) for codes in question.speakers]
        return {
            "other_speaker": ~(speaks_of | np.logical_or.reduce(said)),
            "not_first_named": ~(speaks_of | said[0]),
        }
    if question.about_user and (speaker == USER).any():
        return {"not_the_user": speaker > 0}
    return {}


def _when(matcher: Matcher, positions: Positions, rows: NDArray[Any]) -> dict[str, Scores]:
    question, found = matcher.question, {}
    if matcher.periods:
        starts, ends = np.array(matcher.spans()).T[:, :, None] / DAY
        day = matcher.contents.at.values[positions] / DAY
        early, late = np.maximum(starts - day, 0), np.maximum(day - ends, 0)
        near = np.exp(-early / 2 - late / 7).max(axis=0)
        # With no topic to go by, a near miss is simply another day.
        inside = (starts <= day) & (day < ends)
        within = inside.any(axis=0)
        if not question.has_topic and within.any():
            near = within * 1.0
        if matcher.anchor and question.has_topic:
            found["right_side"] = near
        else:
            found["near_date"], found["dated_near_date"] = near, near * rows["has_time"]
            # A day says more than a year does.
            closeness = np.exp(-early - late / 3) * np.where(inside, 1, 0.5)
            found["on_date"] = (closeness / np.log2(1 + np.maximum(ends - starts, 1))).max(axis=0)
    if question.wants_recent or (matcher.anchor and not question.has_topic):
        lateness = matcher.lateness(positions)
        among = np.flatnonzero(found["near_date"] > 0.5) if "near_date" in found else np.arange(len(positions))
        behind = np.full(len(positions), np.inf)
        behind[among[largest(lateness[among], len(among))]] = np.arange(len(among))
        if question.has_topic:
            found["recent"] = 1 / (1 + _FEW * behind / len(positions))
        else:
            found["latest"] = 1 / (1 + behind / _FEW)
    return found


_RARE_IDENTIFIER = 0.1
_ALONE = 0.75
_FEW_TERMS, _MANY_TERMS = 1_000, 50_000
_TERMS_IN_A_LESSON = 3  # in effect: lessons are short and distinct, so a few hundred are no crowd
_FOR_KEYWORDS, _FOR_UNKNOWN_WORDS, _FOR_NAME = 0.5, 0.2, 0.14


class Crowding(NamedTuple):
    """From 0 to 1. They are counted apart, so that a long chat log hides neither a lesson nor a preference."""

    messages: float
    stances: float
    others: float


def crowding_of(contents: Contents, vectors: Vectors, shown: Mask) -> Crowding:
    as_of = len(shown) - 1
    messages = int(np.count_nonzero(shown & (contents.kinds.values[: as_of + 1] == _MESSAGE)))
    others = int(np.count_nonzero(shown)) - messages
    stances = len(vectors.shortlist(contents.traits.values, STANCE).among(shown))
    mean_length = contents.terms_up_to.values[as_of] / max(contents.records_up_to.values[as_of], 1)
    return Crowding(
        _crowding(messages * mean_length),
        _crowding(stances * _TERMS_IN_A_LESSON),
        _crowding(others * min(mean_length, _TERMS_IN_A_LESSON)) / 2,
    )


def similarity_needed(matcher: Matcher, candidates: Candidates, crowded: Crowding, policy: Policy) -> Scores:
    """For each candidate, the similarity at which it is clearly on the topic.

    Among many records, one resembles any query by chance. So the floor rises with their number, and further
    if the query has words that the scope has never used. Shared keywords bring it down again.
    """
    if matcher.question.speakers:
        # A name says that the query belongs here, and was taken out of it before it was embedded.
        return np.full(len(candidates.positions), policy.floor - _FOR_NAME)
    contents, positions = matcher.contents, candidates.positions
    is_talk = (contents.kinds.values.take(positions) == _MESSAGE) | (contents.rows.values["quotes"][positions] > 0)
    crowding = np.where(is_talk, crowded.messages, crowded.others)
    if matcher.question.wants_help:
        crowding[candidates.feature("stance") >= policy.floor] = min(crowded.stances, crowded.messages)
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
    timed = matcher.periods and not (matcher.anchor and question.has_topic)
    if timed or question.speakers or (question.wants_recent and not question.has_topic):
        in_time = feature("near_date") > 0.5 if timed else True
        who_and_when = in_time & (feature("other_speaker") == 0)
        bearing |= who_and_when
        if not question.has_topic:  # "What did Dana say yesterday?"
            clear = (clear | who_and_when) & in_time
    if not clear.any():
        return clear
    bearing &= relevance >= policy.trailing * relevance[clear].max()
    # The risen floor decides whether to answer at all. It must not let unrelated records push out related ones.
    return np.asarray(clear | bearing | (feature("meaning") >= policy.floor))
