"""Makes statements and hits into the items that `prepare` may show, each with what must come with it."""

import math
import re
from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple

from afterword.ledger.kinds.catalogue import INTERPRETATIONS, OBSERVATIONS, RECORDS
from afterword.projections.records import text_of
from afterword.projections.state import Entry
from afterword.retrieval.bundles.sources import retired_sentences
from afterword.retrieval.index.column import Scores
from afterword.retrieval.index.contents import CHANGE, USER
from afterword.retrieval.profile.listing import Reader, is_idle
from afterword.retrieval.profile.person import PROMPTED, Person, Said
from afterword.retrieval.profile.topics import HARMFUL, LASTING, TOPICS, is_only_a_request
from afterword.retrieval.prompts.excerpts import excerpt_of, is_small_talk, question_in
from afterword.retrieval.prompts.layout import Item
from afterword.retrieval.results import Hit, Request, Span, Stage
from afterword.retrieval.text.imperatives import is_order
from afterword.retrieval.text.sentences import sentence_ends
from afterword.retrieval.text.terms import terms
from afterword.retrieval.text.vocabulary import is_person
from afterword.retrieval.withholding import Withholding

_CURT, _BRIEF, _LEAD_IN, _GIST, _EXCERPT, _BEST_EXCERPT = 40, 80, 100, 120, 330, 1_200  # characters
_BEST, _IN_FULL = 2, 7  # hits that are quoted at length, and that bring the turn before or after
_IDLE, _SURE, _SLIGHT, _ONLY_ASKS = (TOPICS.index("request"), TOPICS.index("chatter")), 0.5, 0.2, 0.8
_OF_TALK = re.compile(
    r"\b(?:ask(?:ed|ing)|(?:did|have) (?:i|we) (?:ask|say|talk|discuss|tell)\w*|talk(?:ed|ing)|discuss(?:ed|ing)"
    r"|said|told|questions?|conversations?|chat|(?:leave|left) off|last time|yesterday|earlier)\b",
    re.IGNORECASE,
)
_OWNS = re.compile(r"\b(?:my|our|(?:and|but|as|since|because) (?:i|we))\b", re.IGNORECASE)
_LOOKS_BACK = re.compile(r"\b(?:did|was|were|had|ha(?:ve|s) (?:i|we|s?he|they)|last|ago|ever|when|so far)\b", re.I)
_LEAST_RECORDS = 1_000  # a small scope is taken to have so many, or every word would seem common
_OF_TIME = frozenset(terms("today tomorrow tonight week weekend month year next day"))
_STALE = "its time is over, or the rule that it gave has gone"


class Unit(NamedTuple):
    """Items that are shown together or not at all, and further such groups that help if there is room."""

    items: list[Item]
    extras: Sequence[list[Item]] = ()


def _bare(sentence: str) -> str:
    return sentence.strip().rstrip(".!")


def _spans_without(item: Item, retired: set[str]) -> tuple[Span, ...]:
    """What the item quotes, less those sentences. Empty if nothing is left."""
    text, spans = item.record.text, list[Span]()
    for first, last in item.spans or [(0, len(text))]:
        for start, end in pairwise([0, *sentence_ends(text), len(text)]):
            left = max(start, first), min(end, last)
            if text[slice(*left)].strip() and text[start:end].strip() not in retired:
                spans.append((spans.pop()[0], left[1]) if spans and spans[-1][1] == left[0] else left)
    return tuple((end - len(text[start:end].lstrip()), end) for start, end in spans)


def _stems_of(asked: set[str], person: Person) -> dict[str, float]:
    """How the words for these terms begin, each with its rarity: 1 if one record in a hundred has it."""
    contents, stems = person.contents, {}
    records = max(int(contents.records_up_to.values[person.view.position]), _LEAST_RECORDS)
    for term in sorted(asked - contents.called.keys()):
        if len(term) > 2 or not term.isalpha():
            holders = len(contents.keywords.postings(term, person.view.position).positions)
            # The stem of "family" is "famili".
            stem = term[:-1] if term.endswith("i") and len(term) > 4 else term.lstrip("=")
            stems[stem] = math.log(records / max(holders, 1), 100)
    return stems


class Candidates:
    """For one turn. `held` are the caller's own messages, and `rules` are in the prompt already."""

    def __init__(
        self, person: Person, request: Request, held: Sequence[int], trial: Withholding, rules: list[Hit]
    ) -> None:
        self._person, self._request, self._trial = person, request, trial
        self.reader = Reader(person, request)
        self.passed_over: dict[str, str] = {}  # by a hit's id: why
        self._vector: Scores | None = None
        self._held, self._withheld = set(held), set[int]()
        self._later: dict[int, list[int]] = {}
        self._bearing: set[int] = set()
        self._ruled = {
            (turn, _bare(rule.details.get("quote") or rule.text)) for rule in rules for turn in rule.evidence
        }
        self._made: dict[int, Unit | None] = {}
        self._copies: dict[float, int] = {}  # each with the row that stands for them
        self._terms = set(terms(request.query)) - _OF_TIME
        self._stems = _stems_of(self._terms, person)
        turn = request.query.rpartition("\n\n")[2]
        self._looks_back, self._asks_of_talk = bool(_LOOKS_BACK.search(turn)), bool(_OF_TALK.search(turn))

    def read_standing(self, rows: list[int]) -> None:
        self._read(self._person.later(rows, among=PROMPTED))

    def read_bearing(self, rows: list[int], hits: list[Hit], vector: Scores | None) -> None:
        """`vector` is the query's."""
        self._bearing, self._vector = set(rows), vector
        self.reader.known |= {hit.position: hit for hit in hits if not hit.bundle.later}
        before = self._person.contents.rows.values["previous"][[hit.position for hit in hits[:_IN_FULL]]].tolist()
        found = (one.position for hit in hits for one in (hit, *hit.bundle.later))
        later = self._person.later([row for row in rows if row not in self._later], vector)
        self._read(later, *found, *filter(None, before))
        for row in rows:  # what is over may be asked about, and a name may bring news
            self._made.pop(row, None)

    def _read(self, later: dict[int, list[int]], *others: int) -> None:
        """Gets ready for these statements, in a few queries."""
        self._later |= later
        rows = self._person.table[list(later)]
        # The turn that a lesson was drawn from would give it away. No trial is worth someone's safety, though.
        self._withheld |= self._trial.among(rows["position"][rows["weight"] < HARMFUL].tolist())
        read = self.reader.load([*rows["position"].tolist(), *chain.from_iterable(later.values()), *others])
        claims = [one for one in read if one.kind in INTERPRETATIONS and one.position not in self.reader.known]
        self.reader.hits(claims, "in the profile")

    def statement(self, row: int) -> Unit | None:
        """None for a copy of one that has been offered, and for what no longer holds."""
        if row not in self._made:
            is_copy = self._copies.setdefault(float(self._person.table["copy"][row]), row) != row
            self._made[row] = None if is_copy or self._is_idle(row) else self._statement(row)
        return self._made[row]

    def why_not(self, entry: Entry) -> tuple[Stage, str] | None:
        """For a record that is not in the prompt. None if only the ranking can have kept it out."""
        person, rows = self._person, self._person.open_rows_of(entry.position)
        if entry.id in self.passed_over:
            return "passed over", self.passed_over[entry.id]
        if entry.is_rule:
            return "passed over", "the rule is past its `valid_until`, or its conditions are not met"
        if (person.table["weight"][person.rows_at(entry.position)] < LASTING).all():
            return None
        if not rows and person.is_theirs(entry.position):
            return "passed over", "a fact that was drawn from it speaks for it"
        if not rows:
            return "passed over", "it is not in this user's profile, and was not among the turn's hits"
        if all(self._is_stale(said) for said in filter(None, map(self.reader.said, rows))):
            return "passed over", _STALE
        if not any(map(self.statement, rows)):
            return "passed over", "it repeats another statement, has been changed or retired, or tells nothing"
        return "budget", "weightier statements, and those that bear on the turn, took the profile's room"

    def _is_idle(self, row: int) -> bool:
        """A request or a pleasantry, which tells nothing of whoever made it."""
        position, _, _, topic, sure, weight, *_ = self._person.table[row].item()
        said = self.reader.said(row)
        if said is None or self._person.contents.traits.values[position] & CHANGE:
            return False
        if is_idle(said.text):
            return True
        # "The Peru trek was brutal" is like none of the examples, and so may seem to be anything.
        return bool(topic in _IDLE and sure > _SURE and weight < _SLIGHT and not _OWNS.search(said.text))

    def _says_nothing(self, hit: Hit) -> bool:
        """A bare question or request, or "Noted.", unless the turn asks what was said."""
        contents, text = self._person.contents, hit.text
        if hit.kind != "message":
            return False
        own = contents.rows.values[hit.position]
        if own["shrugs"] and own["speaker"] != USER:
            return not self._asks_of_talk
        if len(text) < _BRIEF and is_small_talk(text, contents.called):
            return not self._is_bare_reply(hit.position) or own["speaker"] != USER
        if len(text) < _BRIEF and hit.copies > 1 and not is_person(hit.details.get("speaker") or "user"):
            return not (own["has_number"] or self._asks_of_talk)  # a stock reply, in any language
        if own["speaker"] != USER or self._asks_of_talk:
            return False
        if own["asking"] > _ONLY_ASKS and not own["statements"]:  # a long question on "my" something tells of that
            return not (len(text) > _CURT * 1.5 and _OWNS.search(text))
        tells_nothing = len(text) < _BRIEF and all(map(self._is_idle, self._person.rows_at(hit.position)))
        return is_only_a_request(text) or (
            tells_nothing and not (self._is_bare_reply(hit.position) or own["has_number"])
        )

    def _statement(self, row: int) -> Unit | None:
        said = self.reader.said(row)
        hit = said and self.reader.hit(said.entry, f"in the profile: {said.topic}")
        if not said or not hit or hit.position in self._withheld or self._is_stale(said):
            return None
        if (hit.id, _bare(said.text)) in self._ruled and not self._later_than(row):
            return None
        if self._is_bare_reply(hit.position):
            unit = self._with_later(self._quoted(hit, _EXCERPT), self._later_than(row), None)
            return unit and Unit([*unit.items, *(item for turn in self._turns_around(hit) for item in turn)])
        later = self._later_than(row)
        is_worth_the_room = said.weight >= LASTING and not any(self.reader.entry(n).is_rule for n in later)
        if later and not is_worth_the_room and self._terms.isdisjoint(terms(said.text)):
            return None
        item, _ = self._less_retired(Item(hit, "profile", (said.span,)), self._later[row])
        unit = self._with_later(item, later, row)
        return unit and Unit(unit.items, self._news_of(said) if row in self._bearing else ())

    def rule(self, rule: Hit) -> Unit | None:
        """What the user asked to have remembered may be a fact, and then goes with what may have changed it."""
        if "said" not in rule.meta or is_order(rule.text) or not rule.evidence:
            return None
        turn = self._person.view.find(rule.evidence[-1]).position
        rows = [
            row for row in self._person.rows_at(turn) if (said := self.reader.said(row)) and rule.text in said.text
        ]
        later = [one for one in (self._later_than(rows[0]) if rows else ()) if not self.reader.entry(one).is_rule]
        unit = self._with_later(Item(rule, "profile"), later, rows[0]) if later else None
        return unit and Unit([*unit.items[:-1], unit.items[-1]._replace(part="rule")])

    def hit(self, hit: Hit, place: int, spare: int) -> Unit | None:
        """`spare` is how many characters there is room for, if the hits that remain share alike."""
        unit = self._hit(hit, place, spare)
        if isinstance(unit, Unit):
            return unit
        self.passed_over[hit.id] = (
            unit or "what was drawn from it has been retired, or a trial withholds its sequel"
        )
        return None

    def _hit(self, hit: Hit, place: int, spare: int) -> Unit | str | None:
        """A string says why it is passed over."""
        if (hit.id, _bare(hit.text)) in self._ruled and not hit.bundle.later:
            return "a rule says the same"
        if self._says_nothing(hit):
            return "it only asks or acknowledges, and the turn did not ask what was said"
        if later := [one.position for one in hit.bundle.later]:  # they become items of their own
            hit = hit.model_copy(update={"bundle": hit.bundle.model_copy(update={"later": ()})})
        rows = self._person.open_rows_of(hit.position)
        is_advice = hit.kind in INTERPRETATIONS and hit.kind != "fact" and not rows
        if is_advice and hit.valid_until and hit.valid_until < self._request.at and not self._looks_back:
            return "it is past its `valid_until`"
        if len(rows) == 1 and (said := self.reader.said(rows[0])) and said.text.strip() == hit.text.strip():
            self._bearing.add(said.row)
            if self._is_stale(said):
                return _STALE
            if not (self._asks_of_talk or self._is_bare_reply(hit.position)):
                later = later or self._later.get(said.row, [])
                unit = self._with_later(*self._less_retired(Item(hit, "profile"), later), said.row)
                return unit and Unit(unit.items, self._news_of(said))
        least = _BEST_EXCERPT if place < _BEST else _EXCERPT if place < _IN_FULL else _GIST
        item = self._quoted(hit, max(least, min(spare, _EXCERPT)))
        unit = self._with_later(*self._less_retired(item, later), None)
        return unit and Unit(unit.items, self._turns_around(hit, leading=place < _BEST) if place < _IN_FULL else ())

    def _is_stale(self, said: Said) -> bool:
        """What is over is shown only to a turn that asks about it."""
        if self._person.gave_a_lost_rule(said):
            return True
        if not self.reader.is_over(said):
            return False
        return said.row not in self._bearing or (not self._looks_back and self._terms.isdisjoint(terms(said.text)))

    def _is_bare_reply(self, position: int) -> bool:
        """Such as "Peanuts", which says nothing without its question."""
        rows = self._person.contents.rows.values
        own = rows[position]
        if own["statements"]:
            return False
        before = rows[own["previous"]]
        return bool(before["asking"] > 0 and before["speaker"] != own["speaker"])

    def _later_than(self, row: int) -> list[int]:
        if row not in self._later:
            self._later |= self._person.later([row], self._vector)
        return [position for position in self._later[row] if self._person.is_about(position, row)]

    def _less_retired(self, item: Item, later: list[int]) -> tuple[Item, list[int]]:
        """Leaves out the sentences that withdrawals ended, and with them those withdrawals, if anything remains."""
        person, entry = self._person, self.reader.entry
        ended = {
            one: retired
            for one in later
            if not person.current[one]
            and entry(one).kind in ("withdrawal", "correction")
            and (retired := retired_sentences(person.view, entry(item.record.position), entry(one)))
        }
        if not ended or not (spans := _spans_without(item, set(chain.from_iterable(ended.values())))):
            return item, later
        return Item(item.record, item.part, spans), [one for one in later if one not in ended]

    def _with_later(self, item: Item, later: list[int], row: int | None) -> Unit | None:
        """The later come first. None if what was drawn from it has been retired."""
        if (ended := list(filter(self.reader.has_ended, later))) and not self.reader.has_ended(
            item.record.position
        ):
            later = [position for position in later if position not in ended]
        if not later:
            return Unit([item])
        entries = [self.reader.entry(position) for position in later]
        if any(entry.kind not in RECORDS for entry in entries) or self._trial.among(later):
            return None
        items, ids = [], []
        for entry in entries:
            if entry.position in self._held:
                ids.append(entry.id)
            elif hit := self.reader.hit(entry, "it may change another"):
                ids.append(entry.id)
                is_in_profile = item.part == "profile" and self._person.is_theirs(hit.position)
                items.append(self._in_profile(hit, row) if is_in_profile else self._quoted(hit, _GIST))
        links = tuple(sorted((start, one) for start, _ in item.spans for one in ids))
        return Unit([*reversed(items), Item(item.record, item.part, item.spans, tuple(ids), links)])

    def _in_profile(self, hit: Hit, earlier: int | None) -> Item:
        """Of a longer message, the sentence that is most like the earlier statement."""
        row = None if earlier is None or len(hit.text) <= _BRIEF else self._person.nearest_of(hit.position, earlier)
        said = None if row is None else self.reader.said(row)
        return Item(hit, "profile", (said.span,) if said else excerpt_of(hit.text, self._stems, _EXCERPT, {}))

    def _news_of(self, said: Said) -> list[list[Item]]:
        """What became of Biscuit may be told in words that are nothing like "My dog Biscuit"."""
        row = self._person.latest_naming(said.text, said.entry.position)
        unit = None if row is None else self.statement(row)
        return [unit.items] if unit else []

    def _quoted(self, hit: Hit, length: int) -> Item:
        length = min(length, max(self._request.budget or length, _GIST))  # about a quarter of the room at most
        if hit.kind == "message":
            return Item(
                hit, "conversation", excerpt_of(hit.text, self._stems, length, self._person.contents.called)
            )
        return Item(hit, "record", ((0, length),) if hit.kind in OBSERVATIONS and len(hit.text) > length else ())

    def _turns_around(self, hit: Hit, *, leading: bool = True) -> list[list[Item]]:
        """The question that it answers, and the answer if it only asks.

        Unless it is `leading` or curt, its question comes only for a word of the turn's that it lacks itself.
        """
        contents, current = self._person.contents, self._person.current
        rows, is_curt = contents.rows.values, len(hit.text) < _CURT
        own = rows[hit.position]
        before, after = int(own["previous"]), int(own["next"])
        is_answer = rows["asking"][before] > 0
        wanted = {before: is_answer or is_curt, after: own["asking"] > 0.5}
        near = [n for n in wanted if wanted[n] and n < len(current) and current[n] and n not in self._held]
        near = [n for n in near if rows["speaker"][n] != own["speaker"]]
        groups = []
        for position in sorted(set(near) - self._trial.among(near)) if near else ():
            text = text_of(entry := self.reader.entry(position))
            spans = question_in(text, _LEAD_IN) if position == before else ()
            words = (text[slice(*spans[0])] if spans else text).lower()
            if spans and not (leading or is_curt):
                helps = any(stem in words and stem not in hit.text.lower() for stem in self._stems)
            else:
                helps = bool(spans and is_curt and is_answer) or not is_small_talk(words, contents.called)
            if helps and (turn := self.reader.hit(entry, "the turn beside a hit")):
                item = Item(turn, "conversation", spans) if spans else self._quoted(turn, _EXCERPT)
                said = self._person.open_rows_of(position) if position == after else []
                if unit := self._with_later(item, self._later_than(said[0]) if said else [], None):
                    groups.append(unit.items)
        return groups
