"""What a record has earned, as factors on its relevance. They reorder the relevant and lift nothing else."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from afterword.ledger.kinds.conditions import holds
from afterword.ledger.times import to_micros
from afterword.projections.state import Entry
from afterword.projections.view import View
from afterword.retrieval.bundles.caveats import conditions_of
from afterword.retrieval.index.column import Positions, Scores
from afterword.retrieval.index.contents import CODE_OF, KINDS, Contents
from afterword.retrieval.index.states import STATUSES, Offer
from afterword.retrieval.policy import Policy, utility
from afterword.retrieval.ranking.matching import DAY
from afterword.retrieval.ranking.question import Question
from afterword.retrieval.results import Request

_USES_FOR_HALF = 5
_ENDED = 0.5
_LIMITED = STATUSES.index("limited")


def standing(
    contents: Contents,
    view: View,
    request: Request,
    policy: Policy,
    positions: Positions,
    question: Question,
    closeness: Scores,
) -> dict[str, Scores]:
    """A factor below 1 counts in full. One above counts as far as `closeness`, from 0 to 1, lets it.

    One that would be 1 for all may be left out.
    """
    kinds, states = contents.kinds.values.take(positions), contents.states.of(positions, view.position)
    present, now = {KINDS[code] for code in set(kinds.tolist())}, to_micros(request.at)
    factors: dict[str, Scores] = {}

    def by_kind(number_for: Callable[[str], float]) -> Scores:
        return np.array([number_for(kind) if kind in present else 1.0 for kind in KINDS]).take(kinds)

    if states["position"].any():
        factors["outcomes"] = 1 + policy.utility * utility(states, policy)
        factors["citations"] = 1 + policy.citations * states["used"] / (states["used"] + _USES_FOR_HALF)
        factors["status"] = np.array([policy.statuses.get(status, 1) for status in STATUSES])[states["status"]]
    if not present.isdisjoint(policy.kinds):
        factors["kind"] = by_kind(lambda kind: policy.kinds.get(kind, 1))
    age = np.maximum(now - contents.at.values.take(positions), 0)
    halvings = age / by_kind(lambda kind: policy.half_lives.get(kind, np.inf) * DAY)
    factors["age"] = 1 - policy.ageing * (1 - np.exp2(-halvings))
    if not present.isdisjoint(question.kinds):
        factors["intent"] = by_kind(lambda kind: 1 + policy.intent * (kind in question.kinds))
    until = contents.rows.values["valid_until"][positions]
    if until.any() and not (question.periods or question.of_the_past):
        factors["ended"] = np.where((until != 0) & (until < now), _ENDED, 1.0)
    if "procedure" in present:
        factors["episodes"] = np.ones(len(positions))
        for place in np.flatnonzero(kinds == CODE_OF["procedure"]):
            quality = _episode_quality(contents, int(positions[place]), view.position)
            factors["episodes"][place] = 1 + policy.episode_quality * quality
    if request.context:
        factors["context"] = np.ones(len(positions))
        conditional = contents.rows.values["conditional"][positions] | (states["status"] == _LIMITED)
        places = np.flatnonzero(conditional | (kinds == CODE_OF["procedure"]))
        for place, entry in zip(places, view.entries(positions[places].tolist()).values(), strict=True):
            factors["context"][place] = _fit(view, entry, request.context, policy)

    table = np.array(list(factors.values()))
    return dict(zip(factors, np.minimum(table, 1 + np.maximum(table - 1, 0) * closeness), strict=True))


def _fit(view: View, entry: Entry, context: Mapping[str, Any], policy: Policy) -> float:
    fits = {condition.fit for condition in conditions_of(view.entry, entry, context)}
    if "unmet" in fits:
        return policy.conditions_unmet
    # A procedure that was learnt in the same circumstances fits too. One learnt elsewhere may still do.
    learnt_in = entry.payload.get("context", {})
    familiar = bool(learnt_in.keys() & context.keys()) and holds(learnt_in, context) is not False
    return policy.conditions_met if "met" in fits or familiar else 1.0


def _episode_quality(contents: Contents, procedure: int, as_of: int) -> float:
    """A cautious mean, from -1 to 1, over the episodes that still stand."""
    episodes = np.array([one for one in contents.episodes.get(procedure, ()) if one <= as_of], dtype=int)
    offers = contents.states.of(episodes, as_of)["offer"]
    qualities = contents.rows.values["quality"][episodes[(offers == Offer.OPEN) | (offers == Offer.DORMANT)]]
    return float(qualities.sum(dtype=float)) / (len(qualities) + 1)
