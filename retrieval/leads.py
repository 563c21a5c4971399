"""From what matched to what is offered: an old version leads to its successors, an episode to its procedure."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword.retrieval.index.column import Mask, Positions, Scores
from afterword.retrieval.index.contents import CODE_OF, Contents
from afterword.retrieval.policy import Policy


class Offered(NamedTuple):
    positions: NDArray[Any]  # in order
    relevance: NDArray[Any]
    matched: NDArray[Any]  # the place, among the candidates, of the one that earned it


def follow_leads(
    contents: Contents, positions: Positions, relevance: Scores, shown: Mask, policy: Policy
) -> Offered:
    """`relevance` is 0 for a candidate below the floor."""
    matched = np.flatnonzero(relevance)
    offered = Offered(positions[matched], relevance[matched], matched)
    if not contents.leads.keys().isdisjoint(offered.positions.tolist()):
        reached = sorted(_reached(contents, offered, len(shown) - 1, policy).items())
        offered = Offered(*map(np.array, zip(*((position, *earned) for position, earned in reached), strict=True)))
    return Offered(*(column[shown[offered.positions]] for column in offered))


def _reached(contents: Contents, offered: Offered, as_of: int, policy: Policy) -> dict[int, tuple[float, int]]:
    kinds = contents.kinds.values
    reached: dict[int, tuple[float, int]] = {}
    # The most relevant goes first, so that no line of versions is walked twice.
    waiting = sorted(
        zip(offered.relevance.tolist(), offered.positions.tolist(), offered.matched.tolist(), strict=True)
    )
    while waiting:
        relevance, position, place = waiting.pop()
        if relevance <= reached.get(position, (0.0, 0))[0]:
            continue
        reached[position] = relevance, place
        for lead in contents.leads.get(position, ()):
            if lead <= as_of:
                upwards = (kinds[position], kinds[lead]) == (CODE_OF["episode"], CODE_OF["procedure"])
                waiting.append((relevance * policy.episode_to_procedure if upwards else relevance, lead, place))
    return reached
