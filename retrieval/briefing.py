"""What a new session should know before it has asked anything.

Only a preference or a decision, which a later statement may have changed, makes it load the index and the model.
"""

from collections.abc import Callable, Mapping
from datetime import timedelta
from itertools import islice, zip_longest
from operator import attrgetter
from typing import Any, NamedTuple

from afterword.ledger.errors import ModelError
from afterword.projections.lineage import confined_to, has_lapsed, is_offered
from afterword.projections.scope import Scope
from afterword.projections.state import Entry
from afterword.projections.view import AsOf, View, subject_key
from afterword.projections.write.transaction import Author
from afterword.retrieval.advice_cache import Summaries
from afterword.retrieval.bundles.assembly import bundled_fields
from afterword.retrieval.bundles.caveats import conditions_of
from afterword.retrieval.index.manner import may_be_changed
from afterword.retrieval.policy import balance, default_policy, utility_of
from afterword.retrieval.recall import deliver, request_in
from afterword.retrieval.results import Hit, Recalled, Request

IsKnown = Callable[[str], bool]  # whether the reader has those words before it already

_READ_AT_ONCE = 12


class _Section(NamedTuple):
    reason: str
    kinds: tuple[str, ...]
    most: int
    merit: Callable[[Entry], tuple[Any, ...]]


def _recency(entry: Entry) -> tuple[Any, ...]:
    return entry.event.at, entry.position


def _foundation(entry: Entry) -> tuple[Any, ...]:
    """By independent outcomes alone, or a model's praise of other lessons would push a rule out."""
    earned = balance(entry.state.helped, entry.state.harmed, default_policy())
    return entry.status in ("supported", "limited"), earned, len(entry.sources), *_recency(entry)


_SECTIONS = (
    _Section("among the best-founded lessons", ("lesson", "procedure"), 6, _foundation),
    _Section("a standing preference", ("preference",), 6, _recency),
    _Section("a standing decision", ("decision",), 5, _recency),
    _Section("a recent session", ("capsule",), 3, _recency),
)
_SECTION_OF = {kind: section for section in _SECTIONS for kind in section.kinds}


class _Candidate(NamedTuple):
    merit: tuple[Any, ...]
    position: int
    kind: str
    subject: str | None
    confined_to: str | None


def _candidate(entry: Entry) -> _Candidate | None:
    if entry.state.pinned or not is_offered(entry.status, entry.state):
        return None
    event = entry.event
    merit = _SECTION_OF[event.kind].merit(entry)
    return _Candidate(merit, event.position, event.kind, subject_key(entry), confined_to(event))


_CANDIDATES = Summaries(tuple(_SECTION_OF), _candidate)


def briefing(
    scope: Scope,
    author: Author,
    as_of: AsOf | None,
    subject: str | None,
    *,
    rules: bool = True,
    is_known: IsKnown = lambda _text: False,
    in_haste: bool = False,
    **asked: Any,
) -> Recalled:
    """`in_haste`, it does not wait for a backlog to be embedded, and counts that as `pending`."""
    view = scope.view(as_of)
    request = request_in(view, as_of, query="", **asked)
    chosen, notice = _best(view, request, subject, is_known), None
    changeable = [one.position for one in chosen if may_be_changed(one.kind, one.payload["text"])]
    try:
        later, pending = _changes_to(scope, view, request, changeable, in_haste=in_haste or scope.store.serving)
    except ModelError as error:  # the rules must still reach the model
        later, pending, notice = {}, 0, f"Preferences and decisions were not checked for later changes: {error}"
    is_about = _is_about(view, subject)
    later = {old: [n for n in new if is_about(subject_key(view.entry(n)))] for old, new in later.items()}
    hits = [*(rule_hits(view, request, subject) if rules else ()), *_hits(view, request, chosen, later)]
    return deliver(scope, author, view, request, hits, notice, briefing=True, pending=pending)


def _changes_to(
    scope: Scope, view: View, request: Request, positions: list[int], *, in_haste: bool
) -> tuple[dict[int, list[int]], int]:
    """Also how many records were not embedded in time to be read."""
    if not positions:
        return {}, 0
    from afterword.retrieval.index.index import SERVER_BACKLOG, index_of
    from afterword.retrieval.ranking.changes import later_statements

    if not (index := index_of(scope, view)).covers(view):
        index.catch_up(view.position, most_pending=SERVER_BACKLOG if in_haste else None)
    later = later_statements(index, view, positions, request.session, request.context)
    return later, index.snapshot.pending(view.position)


def _is_about(view: View, subject: str | None) -> Callable[[str | None], bool]:
    """A test of a `subject_key`. What is about nobody passes."""
    return (lambda _key: True) if subject is None else {None, *view.subject_tokens(subject)}.__contains__


def rules_for(view: View, request: Request, subject: str | None = None) -> list[Entry]:
    """The rules that hold at that time and in that context, oldest first."""
    is_about = _is_about(view, subject)
    return [one for one in view.rules() if is_about(subject_key(one)) and _applies(view, request, one)]


def rule_hits(view: View, request: Request, subject: str | None = None) -> list[Hit]:
    return _hits(view, request, rules_for(view, request, subject))


def _best(view: View, request: Request, subject: str | None, is_known: IsKnown) -> list[Entry]:
    """All but the rules. The sections take turns, so that a tight budget keeps the best of each."""
    session = None if request.session is None else view.token("session", request.session)
    is_about = _is_about(view, subject)
    candidates = [
        one for one in _CANDIDATES.of(view).values() if is_about(one.subject) and one.confined_to in (None, session)
    ]
    columns = [_choose(view, request, section, candidates, is_known) for section in _SECTIONS]
    return [entry for row in zip_longest(*columns) for entry in row if entry]


def _hits(
    view: View, request: Request, entries: list[Entry], later: Mapping[int, list[int]] | None = None
) -> list[Hit]:
    policy = default_policy()
    hits = []
    bundled = bundled_fields(view, entries, request.session, request.context, later)
    for entry, fields in zip(entries, bundled, strict=True):
        utility = utility_of(entry.state, policy)
        score = 1 + policy.utility * utility
        ranking = {
            "score": score,
            "confidence": (1 + utility) / 2,
            "reasons": ["a rule" if entry.state.pinned else _SECTION_OF[entry.kind].reason],
            "age": max(request.at - fields["at"], timedelta(0)),
            "fit": fields["bundle"].conditions,
            "breakdown": {"relevance": 1, "similarity": 0, "parts": {}, "factors": {"outcomes": score}},
        }
        hits.append(Hit.model_validate(fields | ranking))
    return hits


def _choose(
    view: View, request: Request, section: _Section, candidates: list[_Candidate], is_known: IsKnown
) -> list[Entry]:
    kinds = section.kinds
    ranked = sorted([one for one in candidates if one.kind in kinds], key=attrgetter("merit"), reverse=True)
    best_first = (
        entry
        for start in range(0, len(ranked), _READ_AT_ONCE)
        for entry in view.entries(one.position for one in ranked[start : start + _READ_AT_ONCE]).values()
    )
    apt = (one for one in best_first if _applies(view, request, one) and not is_known(one.payload["text"]))
    return list(islice(apt, section.most))


def _applies(view: View, request: Request, entry: Entry) -> bool:
    is_unmet = any(one.fit == "unmet" for one in conditions_of(view.entry, entry, request.context))
    return not (entry.state.erased or is_unmet or has_lapsed(entry.payload, request.at))
