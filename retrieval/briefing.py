"""What a new session should know before it has asked anything. It needs no index and no model."""

from collections.abc import Callable
from datetime import timedelta
from itertools import islice, zip_longest
from typing import Any, NamedTuple

from afterword.projections.state import Entry
from afterword.projections.view import View
from afterword.retrieval.bundles.assembly import bundled_fields
from afterword.retrieval.bundles.caveats import conditions_of
from afterword.retrieval.bundles.surroundings import Surroundings
from afterword.retrieval.policy import Policy
from afterword.retrieval.request import Request
from afterword.retrieval.results import Hit
from afterword.retrieval.utility import utility_of

# What is disputed waits for a query that needs it, and then comes with its correction.
_SOUND = ("supported", "limited", "provisional", "inconclusive")


class _Section(NamedTuple):
    reason: str
    kinds: tuple[str, ...]
    most: int
    merit: Callable[[Entry, float], tuple[Any, ...]]  # of an entry and its utility


def _recency(entry: Entry, _utility: float) -> tuple[Any, ...]:
    return entry.event.at, entry.position


def _foundation(entry: Entry, utility: float) -> tuple[Any, ...]:
    return entry.status in ("supported", "limited"), utility, len(entry.sources), *_recency(entry, utility)


_SECTIONS = (
    _Section("among the best-founded lessons", ("lesson", "procedure"), 6, _foundation),
    _Section("a standing preference", ("preference",), 6, _recency),
    _Section("a standing decision", ("decision",), 5, _recency),
    _Section("a recent session", ("capsule",), 3, _recency),
)


def brief(view: View, request: Request, policy: Policy, subject: str | None = None) -> list[Hit]:
    """The sections take turns, so that a tight budget keeps the best of each."""
    columns = [_choose(view, request, policy, section, subject) for section in _SECTIONS]
    reasons = {kind: section.reason for section in _SECTIONS for kind in section.kinds}
    entries = [entry for row in zip_longest(*columns) for entry in row if entry]
    hits = []
    for entry, fields in zip(entries, bundled_fields(view, entries, request.session, request.context), strict=True):
        utility = utility_of(entry.state, policy)
        score = 1 + policy.utility * utility
        ranking = {
            "score": score,
            "confidence": (1 + utility) / 2,
            "reasons": [reasons[entry.kind]],
            "age": max(request.at - fields["at"], timedelta(0)),
            "fit": fields["bundle"].conditions,
            "breakdown": {"relevance": 1, "similarity": 0, "parts": {}, "factors": {"outcomes": score}},
        }
        hits.append(Hit.model_validate(fields | ranking))
    return hits


def _choose(view: View, request: Request, policy: Policy, section: _Section, subject: str | None) -> list[Entry]:
    around = Surroundings(view, request.session)
    subjects = None if subject is None else {None, *view.subject_tokens(subject)}

    def belongs(entry: Entry) -> bool:
        return (
            around.may_show(entry)
            and not entry.state.dormant
            and (subjects is None or entry.event.subject in subjects)
            and utility_of(entry.state, policy) >= 0
            and all(one.fit != "unmet" for one in conditions_of(view.entry, entry, request.context))
        )

    entries = view.select(kinds=section.kinds, statuses=_SOUND)
    entries.sort(key=lambda entry: section.merit(entry, utility_of(entry.state, policy)), reverse=True)
    return list(islice(filter(belongs, entries), section.most))
