"""Which records a recall may show, and what it offers in place of an old version or an episode that matched."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword.ledger.errors import InvalidInput
from afterword.ledger.times import parse_time, to_micros
from afterword.projections.view import View
from afterword.retrieval.index.column import Mask, Positions, Scores
from afterword.retrieval.index.contents import CODE_OF, Contents
from afterword.retrieval.index.states import Offer
from afterword.retrieval.policy import Policy
from afterword.retrieval.results import Request

_OPEN, _DORMANT, _REPLACED = (np.uint8(offer) for offer in (Offer.OPEN, Offer.DORMANT, Offer.REPLACED))
_NAMES = ("session", "source", "speaker", "actor")


class Eligibility(NamedTuple):
    """Masks by position, which end at the view's."""

    current: Mask  # stands, and is within reach: it may lend its words to a neighbour
    shown: Mask  # current, and passes the filters
    searched: Mask  # shown, or able to lead to a record that is


def eligibility(contents: Contents, view: View, request: Request, without: Collection[int] = ()) -> Eligibility:
    offers = contents.states.offers_as_of(view.position)
    current, leading = offers == _OPEN, offers == _REPLACED
    if request.dormant:
        current |= offers == _DORMANT
    if len(contents.all_private):
        reachable = within_reach(contents, view, request.session)
        current &= reachable
        leading &= reachable
    shown = current
    if request.kinds:
        wanted = of_kinds(contents, view, request.kinds)
        shown = current & wanted
        leading &= wanted
        if "procedure" in request.kinds:
            leading |= current & of_kinds(contents, view, ("episode",))
    for name, test in request.where.items():
        passing = passing_test(contents, view, name, test)
        shown = shown & passing
        leading &= passing
    if without:
        shown, left_out = shown.copy(), np.fromiter(without, np.intp, len(without))
        shown[left_out[left_out < len(shown)]] = False
    return Eligibility(current, shown, shown | leading)


def within_reach(contents: Contents, view: View, session: str | None) -> Mask:
    reachable = np.ones(contents.position + 1, dtype=bool)
    reachable[contents.all_private.values] = False
    if session is not None and (own := contents.private.get(view.token("session", session))):
        reachable[own.values] = True
    return reachable[: view.position + 1]


def of_kinds(contents: Contents, view: View, kinds: tuple[str, ...]) -> Mask:
    codes = contents.kinds.values[: view.position + 1]
    found: Mask = np.logical_or.reduce([codes == CODE_OF[kind] for kind in set(kinds)])
    return found


def passing_test(contents: Contents, view: View, name: str, test: Any) -> Mask:
    """A record passes if any value that it has under that name does, and none is one that `!=` rules out."""
    if name == "at":
        return _within_times(contents.at.values[: view.position + 1], test)
    if not isinstance(test, Mapping):
        return _equal(contents, view, name, test)
    bounds = {sign: bound for sign, bound in test.items() if sign not in ("==", "!=")}
    passing = _matching(contents, view, {name: bounds})
    if "==" in test:
        passing &= _equal(contents, view, name, test["=="])
    if "!=" in test:
        passing &= ~_equal(contents, view, name, test["!="])
    return passing


def _equal(contents: Contents, view: View, name: str, wanted: Any) -> Mask:
    tests, values = {name: wanted}, wanted if isinstance(wanted, list) else [wanted]
    if name == "subject":
        try:
            tests["subject token"] = sorted({token for one in values for token in view.subject_tokens(str(one))})
        except UnicodeEncodeError:
            raise InvalidInput("where.subject holds half a surrogate pair, which is not text") from None
    # A write takes the session 812 as "812".
    elif name in _NAMES and (spelt := [str(one) for one in values if type(one) in (int, float)]):
        tests[name] = [*values, *spelt]
    return _matching(contents, view, tests)


def _matching(contents: Contents, view: View, tests: Mapping[str, Any]) -> Mask:
    passing = np.zeros(contents.position + 1, dtype=bool)
    for field in tests.keys() & contents.facets.keys():
        passing[contents.facets[field].matching(tests[field])] = True
    return passing[: view.position + 1]


def _within_times(times: Any, test: Any) -> Mask:
    comparisons = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}
    if not isinstance(test, Mapping) or not test.keys() <= comparisons.keys():
        raise InvalidInput('where.at: give bounds, such as {">=": "2031-03-01", "<": "2031-04-01"}')
    passing = np.ones(len(times), dtype=bool)
    for sign, bound in test.items():
        passing &= comparisons[sign](times, to_micros(parse_time(bound, day_end=sign in ("<=", ">"))))
    return passing


class Offered(NamedTuple):
    positions: NDArray[Any]  # in order
    relevance: NDArray[Any]
    matched: NDArray[Any]  # the place, among the candidates, of the one that earned it


def follow_leads(
    contents: Contents, positions: Positions, relevance: Scores, shown: Mask, policy: Policy
) -> Offered:
    """`relevance` is 0 for a candidate below the floor."""
    matched = relevance.nonzero()[0]
    offered = Offered(positions[matched], relevance[matched], matched)
    if not contents.leads.keys().isdisjoint(offered.positions.tolist()):
        reached = sorted(_reached(contents, offered, len(shown) - 1, policy).items())
        offered = Offered(*map(np.array, zip(*((position, *earned) for position, earned in reached), strict=True)))
    kept = shown.take(offered.positions)
    return offered if kept.all() else Offered(*(column[kept] for column in offered))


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
