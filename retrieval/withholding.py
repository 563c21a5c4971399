"""The one filter by which a trial keeps a lesson, and all that would give it away, from a session."""

import hmac
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import chain
from typing import Any, TypeVar

from afterword.ledger.envelope import Draw
from afterword.ledger.kinds.catalogue import OBSERVATIONS
from afterword.ledger.kinds.fields import Ref
from afterword.projections import lineage
from afterword.projections.records import Record, text_of
from afterword.projections.scope import Scope
from afterword.projections.state import Entry, latest_wording
from afterword.projections.trials import CHECKING, FIRST_CHANCE, TRIED, may_be_tried, odds_in
from afterword.projections.view import View
from afterword.projections.write.attribution import advice_behind
from afterword.projections.write.transaction import Author
from afterword.retrieval import draws
from afterword.retrieval.draws import Drawn, Participant
from afterword.retrieval.results import Bundled, Caveats, Explanation
from afterword.retrieval.text.equivalence import is_near_copy, repeats

_H = TypeVar("_H", bound=Bundled)
_C = TypeVar("_C", bound=Caveats)

_CARRIERS = (*OBSERVATIONS, "cause", "capsule", "note")  # no other kind is withheld for a lesson's sake
_MOST_LABELS = 16


class Withholding:
    """For one recall, briefing or reminder. It draws for each lesson that the session meets for the first time.

    A call with no session draws nothing, and only lacks the lessons that were shown to harm. A look into the past,
    an auditor's call and one that is not `drawing` keep to the draws that there are.
    """

    def __init__(
        self,
        scope: Scope,
        author: Author,
        view: View,
        session: str | None,
        context: Mapping[str, Any] | None = None,
        *,
        drawing: bool = True,
    ) -> None:
        self._store, self._view, self._context = scope.store, view, context or {}
        self._session, self._home = session, author.home
        is_an_audit = author.onlooker and author.home is None
        self._drawing = drawing and view.position == view.head.position and not is_an_audit
        self._entries: dict[int, Entry] = {}
        self.withheld: tuple[str, ...] = ()  # the ids of all that it has kept back, for the receipt

    @cached_property
    def _odds(self) -> Mapping[int, float] | None:
        return odds_in(self._view)

    def filter(self, hits: list[_H]) -> list[_H]:
        """The hits that may be shown, with their bundles cut down likewise."""
        members = (member.position for hit in hits for member in hit.bundle.members())
        self.among(chain((hit.position for hit in hits), members))
        return without(hits, self.withheld)

    def among(self, positions: Iterable[int]) -> set[int]:
        """Of the records that are about to be shown, those that must not be."""
        if (odds := self._odds) is None or not (entries := self._load(positions)):
            return set()
        behind = self._lessons_behind(entries)
        met = {lesson.position: lesson for lessons in behind.values() for lesson in lessons}
        out = self._assign([met[position] for position in sorted(met)], odds)
        claims, words = {lesson.claim for lesson in out}, [advice_in(lesson) for lesson in out]
        hidden = [
            entry
            for entry in (entries if out else ())
            if any(lesson.claim in claims for lesson in behind.get(entry.position, ()))
            or (_may_carry(entry) and repeats(" ".join(_texts_in(entry.payload)), words))
        ]
        self.withheld = tuple(dict.fromkeys((*self.withheld, *(entry.id for entry in hidden))))
        return {entry.position for entry in hidden}

    def explain(self, found: Explanation) -> Explanation:
        """Adds the trial's part to why a record is or is not shown."""
        if found.stage not in ("shown", "budget") or (odds := self._odds) is None:
            return found
        entry = self._view.find(found.record)
        is_tried = may_be_tried(self._view, entry)
        numbers = found.numbers | ({"chance": odds.get(entry.claim, FIRST_CHANCE)} if is_tried else {})
        if not self.among([entry.position]):
            note = (
                f"; it is on trial, and a new session has a {numbers['chance']:.0%} chance of it"
                if is_tried
                else ""
            )
            return found.model_copy(update={"reason": found.reason + note, "numbers": numbers})
        what = "it" if is_tried else "a lesson that it would give away"
        why = (
            f"a trial found that {what} harms"
            if self._session is None
            else f"a trial withholds {what} from this session"
        )
        return found.model_copy(update={"stage": "trial", "reason": why, "numbers": numbers})

    def _load(self, positions: Iterable[int]) -> list[Entry]:
        wanted = list(dict.fromkeys(positions))
        self._entries |= self._view.entries(position for position in wanted if position not in self._entries)
        return [self._entries[position] for position in wanted]

    def _entry(self, position: int) -> Entry:
        return self._load([position])[0]

    def _lessons_behind(self, entries: list[Entry]) -> dict[int, list[Entry]]:
        """By position: the record itself if it is on trial, or else the lessons that it led to or tells of."""
        behind = defaultdict(list, {one.position: [one] for one in entries if may_be_tried(self._view, one)})
        carriers = [entry for entry in entries if _may_carry(entry)]
        # A capsule quotes its evidence.
        told = {one.position: (one.position, *one.event.evidence * (one.kind == "capsule")) for one in carriers}
        resting = self._view.linked((n for sources in told.values() for n in sources), "evidence", TRIED)
        near = {
            one.position: [
                *(n for source in told[one.position] for n in resting[source]),
                *one.event.about,
                *(
                    tried.position
                    for tried in (advice_behind(self._entry, one) if one.kind == "intervention" else ())
                ),
                *one.event.evidence * (one.kind != "capsule"),
            ]
            for one in carriers
        }
        self._load(n for positions in near.values() for n in positions)
        for position, positions in near.items():
            named = (one for one in map(self._entry, positions) if one.kind in TRIED)
            for lesson in lineage.later(self._entry, named) if positions else ():
                if not lesson.state.dormant and may_be_tried(self._view, lesson):
                    behind[position].append(lesson)
        return behind

    def _assign(self, lessons: list[Entry], odds: Mapping[int, float]) -> list[Entry]:
        """Gives those that are withheld: of these, and of those that the session met before."""
        if self._session is None:
            return [lesson for lesson in lessons if odds.get(lesson.claim) == CHECKING]
        who = Participant.of(self._view, self._session, self._home)
        while True:  # again only if another recall in this session has just drawn
            earlier = draws.drawn_by(self._store, self._view, who).draws
            shown = {draw.lesson: draw.shown for draw in earlier if draw.lesson <= self._view.position}
            self._load(shown)
            met = [latest_wording(self._entry, claim) for claim in shown]
            turn, new = earlier[-1].turn + 1 if earlier else 0, []
            for lesson in (one for one in lessons if one.claim not in shown):
                # Were it drawn apart from its twin, neither would really be withheld.
                if twin := self._twin(lesson, met):
                    shown[lesson.claim] = shown[twin.claim]
                elif self._drawing:
                    chance = odds.get(lesson.claim, FIRST_CHANCE)
                    new.append(Draw(lesson.claim, chance, self._toss(who, lesson) < chance, turn))
                    shown[lesson.claim] = new[-1].shown
                else:
                    continue
                met.append(lesson)
            labels = self._labels() if new and not earlier else ()
            if not new or draws.add(self._store, self._view, who, Drawn(tuple(new), labels)):
                return [lesson for lesson in met if not shown[lesson.claim]]

    def _twin(self, lesson: Entry, met: list[Entry]) -> Entry | None:
        """An earlier version that the session met, or a lesson that says the same."""
        replaced = any(one.state.successors for one in met)
        versions = {one.claim for one in lineage.earlier(self._entry, lesson)} if replaced else ()
        advice = advice_in(lesson)
        return next((one for one in met if one.claim in versions or is_near_copy(advice, advice_in(one))), None)

    def _toss(self, who: Participant, lesson: Entry) -> float:
        """From 0 to 1. No caller can foresee it, and it falls the same way if the stored draw is ever lost."""
        name = f"draw:{who.session}/{who.home}/{lesson.claim}"
        return int.from_bytes(hmac.digest(self._view.head.secret, name.encode(), "sha256")[:6]) / 2**48

    def _labels(self) -> tuple[str, ...]:
        fields = sorted(self._context.items())[:_MOST_LABELS]
        return tuple(self._view.token("source", ascii(field)) for field in fields)


class NoTrial(Withholding):
    """For a replay, which draws for nothing and withholds nothing."""

    _odds = None

    def __init__(self) -> None:
        self.withheld = ()


def withheld_among(scope: Scope, author: Author, records: Iterable[Ref], session: str) -> list[str]:
    view = scope.view()
    trial = Withholding(scope, author, view, session)
    trial.among(view.find(record).position for record in records)
    return list(trial.withheld)


def without(hits: list[_H], withheld: Collection[str]) -> list[_H]:
    """Leaves the records with these ids out of the hits and out of their bundles."""
    if not withheld:
        return hits
    kept = [(hit, _cut(hit.bundle, withheld)) for hit in hits if hit.id not in withheld]
    return [hit if cut is hit.bundle else hit.model_copy(update={"bundle": cut}) for hit, cut in kept]


def _parts(caveats: Caveats) -> Iterator[tuple[str, tuple[Any, ...]]]:
    """Every field that holds records, so that one added later cannot leak."""
    for name, part in caveats.__dict__.items():
        if part and type(part) is tuple and isinstance(part[0], Record):
            yield name, part


def _cut(caveats: _C, withheld: Collection[str]) -> _C:
    if not any(member.id in withheld for member in caveats.members()):
        return caveats
    parts = {
        name: tuple(
            one.model_copy(update={"caveats": _cut(one.caveats, withheld)})
            for one in part
            if one.id not in withheld
        )
        for name, part in _parts(caveats)
    }
    return caveats.model_copy(update=parts)


def _may_carry(entry: Entry) -> bool:
    return entry.kind in _CARRIERS and not entry.state.pinned


def advice_in(lesson: Entry) -> str:
    """A procedure's text only names its task."""
    return " ".join(lesson.payload.get("steps", ())) or text_of(lesson)


def _texts_in(payload: Mapping[str, Any]) -> Iterator[str]:
    for name in ("text", "steps", "lessons", "worked", "failed", "root_cause", "because"):
        if value := payload.get(name):
            yield from [value] if isinstance(value, str) else value
