"""What it knows: the tables of rules, lessons, facts and the profile, and the trials."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from afterword.desk import wording
from afterword.desk.pages import ROUTINE, became, weight
from afterword.desk.visits import FEW, Values, Visit, position_of
from afterword.ledger.errors import InvalidInput
from afterword.ledger.kinds.catalogue import INTERPRETATIONS
from afterword.ledger.kinds.fields import Model, Name
from afterword.ledger.speakers import is_person
from afterword.operations.doctor import RECENT_RECALLS
from afterword.operations.listing import Listing
from afterword.operations.rules import Rule
from afterword.projections.changes import Standing, standings, standings_at
from afterword.projections.lineage import OUT_OF_USE
from afterword.projections.records import text_of
from afterword.projections.search import holding
from afterword.projections.trials import TRIED
from afterword.retrieval.receipts import outlines
from afterword.workers.review import effects as trial_effects
from afterword.workers.review.trials import Trials

_T = TypeVar("_T")

FACTS = tuple(kind for kind in INTERPRETATIONS if kind not in TRIED)


class Effect(NamedTuple):
    """What was measured, as a share: by a trial, or else by the tests that the last review weighed."""

    size: float
    trial: trial_effects.Effect | None = None


def _sorted(visit: Visit, rows: Iterable[_T], keys: Mapping[str, Callable[[_T], Any]]) -> list[_T]:
    """The largest first, or with a minus sign the smallest. The first of the keys is the default."""
    asked = visit.given.get("sort", next(iter(keys)))
    if (name := asked.removeprefix("-")) not in keys:
        raise InvalidInput(f"sort: expected one of {', '.join(keys)}")
    return sorted(rows, key=keys[name], reverse=name == asked)


def _holds(visit: Visit, *texts: str) -> bool:
    if "text" not in visit.given:
        return True
    said = " ".join(texts).casefold()
    return all(word in said for word in visit.given["text"].casefold().split())


def _showings(visit: Visit) -> Callable[[int, int], int]:
    """From a position and its tally's count, which leaves out today, and prompts that ask for no citations."""
    recalls = outlines(visit.scope, RECENT_RECALLS)
    if recalls and visit.until:
        last = visit.memory.receipts(until=visit.until, newest_first=True, limit=1)
        recalls = [one for one in recalls if last and one.id <= last[0].id]
    lately = Counter("".join(one.summary for one in recalls).split())
    return lambda position, counted: max(counted, lately[str(position)])


def rules(visit: Visit) -> Values:
    every, shown = visit.memory.rules(as_of=visit.when), _showings(visit)
    found = [one for one in every if _holds(visit, one.text, one.said_by)]
    keys: dict[str, Callable[[Rule], Any]] = {
        "attention": lambda one: (one.status == "disputed", one.broken, one.position),
        "newest": lambda one: one.position,
        "shown": lambda one: shown(one.position, one.tally.shown),
        "restated": lambda one: one.restated,
        "broken": lambda one: one.broken,
    }
    chosen = [one for one in found if visit.given.get("status") in (None, one.status)]
    suggested = visit.view.select(kinds=list(INTERPRETATIONS), statuses=["suggested"])
    return {
        "every": [one for one in every if not wording.is_past(one, visit.until)],
        "shown": shown,
        "suggested": sum(one.event.pinned for one in suggested),
        "rules": visit.slice("rules", _sorted(visit, chosen, keys)),
    }


def in_use(visit: Visit, kinds: Sequence[str]) -> list[Standing]:
    rules = {one.position for one in visit.view.rules()}
    return [
        one for one in standings(visit.view, kinds) if one.status not in OUT_OF_USE and one.position not in rules
    ]


def lessons(visit: Visit) -> Values:
    return _beliefs(visit, TRIED, Trials(visit.view).found.lessons)


def facts(visit: Visit) -> Values:
    return _beliefs(visit, FACTS, {})


def _beliefs(visit: Visit, kinds: Sequence[str], tried: Mapping[int, trial_effects.Effect]) -> Values:
    view, status = visit.view, visit.given.get("status")
    every, shown = in_use(visit, kinds), _showings(visit)
    found = standings(view, kinds) if status in OUT_OF_USE else every
    found = [one for one in found if status in (None, one.status, became(one))]
    found = [one for one in found if visit.given.get("kind") in (None, one.kind)]
    if text := Listing(**visit.only("text")).text:
        matching = set(holding(view, text, (one.position for one in found)))
        found = [one for one in found if one.position in matching]

    def effects(some: Sequence[Standing]) -> dict[int, Effect]:
        judged = {one.position: verdict for one in some if (verdict := one.state.verdict_event)}
        verdicts = view.entries(judged.values())
        lifts = {position: verdicts[verdict].payload.get("lift") for position, verdict in judged.items()}
        measured = {position: Effect(lift) for position, lift in lifts.items() if lift is not None}
        trials = {one.position: tried.get(one.state.first_wording or one.position) for one in some}
        return measured | {
            n: Effect(one.effect, one) for n, one in trials.items() if one and one.effect is not None
        }

    def read(some: Sequence[Standing]) -> list[Values]:
        measured, records = effects(some), visit.records([one.position for one in some])
        return [{"record": one, "effect": measured.get(one.position)} for one in records]

    sizes = effects(found) if visit.given.get("sort", "").endswith("effect") else {}
    keys: dict[str, Callable[[Standing], Any]] = {
        "attention": lambda one: (one.kind not in ROUTINE, -weight(became(one)), one.position),
        "newest": lambda one: one.position,
        "shown": lambda one: shown(one.position, one.state.shown),
        "cited": lambda one: one.state.used,
        "helped": lambda one: one.state.helped,
        "harmed": lambda one: one.state.harmed,
        "effect": lambda one: sizes.get(one.position, Effect(0)).size,
    }
    return {
        "counts": Counter(one.status for one in every),
        "shown": shown,
        "beliefs": visit.slice("beliefs", _sorted(visit, found, keys), read),
    }


class _Asked(Model):
    subject: Name | None = None


def profile(visit: Visit) -> Values:
    """As `Memory.profile`, but only the statements on the page are read."""
    from afterword.retrieval.profile.listing import Line
    from afterword.retrieval.profile.person import LISTED
    from afterword.retrieval.recall import unread_profile

    subject, text = _Asked(**visit.only("subject")).subject, Listing(**visit.only("text")).text
    found = unread_profile(visit.scope, visit.as_of, subject)
    every = found.lines
    chosen = [one for one in every if visit.given.get("topic") in (None, one.topic)]
    if text:
        matching = set(holding(visit.view, text, {one.position for one in chosen}))
        said = found.said([one for one in chosen if one.position in matching])
        chosen = [line for line, one in said if _holds(visit, one.text)]
    keys: dict[str, Callable[[Line], Any]] = {"weight": lambda one: round(one.weight, 2), "newest": found.time_of}

    def read(some: Sequence[Line]) -> list[Values]:
        statements = found.statements(some)
        records = visit.records([position_of(one.record) for one in statements])
        by_id = {record.id: record for record in records}
        return [{"statement": one, "record": by_id[one.record]} for one in statements]

    return {
        "total": len(every),
        "people": visit.slice("people", _people(visit), size=2 * FEW),
        "shown": _showings(visit),
        "most_of_a_topic": LISTED,
        "topics": Counter(one.topic for one in every),
        "statements": visit.slice("statements", _sorted(visit, chosen, keys), read),
    }


def _people(visit: Visit) -> list[str]:
    from afterword.retrieval.index.contents import USER
    from afterword.retrieval.index.index import index_of

    # Each is coded by where they first spoke.
    speakers = index_of(visit.scope).snapshot.contents.speakers.copy()
    known = {name: code for name, code in speakers.items() if is_person(name) and code <= visit.view.position}
    return sorted({"user" if code == USER else name.title() for name, code in known.items()})


def trials(visit: Visit) -> Values:
    """Only the lessons on the page are read in full."""
    found = Trials(visit.view, None if visit.as_of else visit.scope.store)
    erased = {one.position for one in standings_at(visit.view, found.found.lessons) if one.erased}
    every = {claim: one for claim, one in found.found.lessons.items() if claim not in erased}
    tried = [claim for claim, one in every.items() if one.shown + one.withheld]
    tried.sort(key=lambda claim: (weight(every[claim].verdict), -every[claim].shown - every[claim].withheld))
    verdicts = Counter(every[claim].verdict for claim in tried)
    if "text" in visit.given:
        tried = [claim for claim, one in found.wordings(tried).items() if _holds(visit, text_of(one))]
    return {
        "report": found,
        "verdicts": verdicts,
        "advice": list(found.traffic(every.values())),
        "trials": visit.slice("trials", tried, lambda some: [*map(found.of, found.wordings(some).values())], FEW),
    }
