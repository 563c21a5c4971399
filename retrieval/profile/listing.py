"""A person's statements as callers see them: in `profile`, and as hits for "What do you know about me?"."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from itertools import chain, compress
from typing import NamedTuple

from afterword.ledger.times import from_micros, parse_time, to_micros
from afterword.projections.lineage import basis
from afterword.projections.records import record_fields, text_of
from afterword.projections.state import UNTOUCHED, Entry
from afterword.projections.view import View
from afterword.retrieval.bundles.assembly import bundled_fields
from afterword.retrieval.bundles.caveats import conditions_of
from afterword.retrieval.index.contents import HOLLOW
from afterword.retrieval.index.index import Index
from afterword.retrieval.index.manner import tells_of_an_end
from afterword.retrieval.memo import by_digest
from afterword.retrieval.profile.expiry import expiry_of, is_only_about_then, names_a_time
from afterword.retrieval.profile.person import LISTED, PROMPTED, Person, Said
from afterword.retrieval.profile.topics import HARMFUL, LASTING, is_only_a_request
from afterword.retrieval.prompts.excerpts import is_small_talk
from afterword.retrieval.prompts.lines import Moment
from afterword.retrieval.ranking.eligibility import passing_test
from afterword.retrieval.results import Breakdown, Bundle, Hit, Request, Statement
from afterword.retrieval.text.imperatives import is_order

_CURT, _LONGEST_QUESTION = 40, 120  # characters
_LEAST = LASTING / 2  # which takes in plans and other people, and leaves out small talk
_ASKS_FOR_A_PROFILE = re.compile(
    r"(?:(?:know|remember|recall|learn(?:ed|t)|got|have|stored|saved|told you|tell me|everything|all)(?: so far)?"
    r" (?:about|of|on)|\bdescribe|\bprofile (?:of|for)|\bwho(?: am| is|['’]s)) (?P<who>\w[\w.@|'’-]*?"
    r"(?: \w+){0,2}?)"
    r"(?: so far| already| then| again|,? please)?\W*$|\b(?P<own>my) profile\W*$",
    re.IGNORECASE,
)
_ONESELF = ("me", "myself", "i", "my", "us", "the user", "this user", "user")
_UNRANKED = Breakdown(relevance=1, similarity=0, parts={}, factors={})
_UNBUNDLED = {"bundle": Bundle()}


@by_digest
def is_idle(statement: str) -> bool:
    """By its form, it is a request or a pleasantry, which tells nothing of whoever made it."""
    return is_only_a_request(statement) or (len(statement) < _CURT and is_small_talk(statement))


class Reader:
    """Reads each record once, and makes hits of those that no ranking has found."""

    def __init__(self, person: Person, request: Request) -> None:
        self._person, self._view, self._request = person, person.view, request
        self._local = Moment(request.at, None).local
        self._entries: dict[int, Entry] = {}
        self._said: dict[int, Said | None] = {}
        self.known: dict[int, Hit] = {}

    def load(self, positions: Iterable[int]) -> list[Entry]:
        """Reads many in one query, and gives those that it had not read."""
        read = self._view.entries(position for position in positions if position not in self._entries)
        self._entries |= read
        return list(read.values())

    def entry(self, position: int) -> Entry:
        if position not in self._entries:
            self._entries[position] = self._view.entry(position)
        return self._entries[position]

    def said(self, row: int) -> Said | None:
        if row not in self._said:
            self._said[row] = self._person.said(row, self.entry(self._person.position_of(row)))
        return self._said[row]

    def applies(self, entry: Entry) -> bool:
        """Not if it has just been erased, or its conditions are not met here."""
        conditions = () if entry.kind == "message" else conditions_of(self.entry, entry, self._request.context)
        return bool(entry.body) and all(one.fit != "unmet" for one in conditions)

    def hit(self, entry: Entry, reason: str) -> Hit | None:
        if not self.applies(entry):
            return None
        return self.known.get(entry.position) or self.hits([entry], reason)[0]

    def end_of(self, said: Said) -> datetime | None:
        """Its record's own, or the end of its "this week"."""
        if until := said.entry.payload.get("valid_until"):
            return from_micros(to_micros(parse_time(until)))
        expiry = said.may_end and expiry_of(said.text, self._local(from_micros(said.entry.event.at)))
        if not expiry or (expiry.may_recur and said.topic == "routine"):
            return None
        return expiry.end(self._request.at.tzinfo)

    def is_over(self, said: Said) -> bool:
        """Its date has passed. A guess at one never ends what it would do harm to forget, nor a change."""
        if (end := self.end_of(said)) is None or end >= self._request.at:
            return False
        return bool(said.entry.payload.get("valid_until")) or (
            said.weight < HARMFUL and is_only_about_then(said.text) and not tells_of_an_end(said.text)
        )

    def has_ended(self, position: int) -> bool:
        """A week in Rome that is over changes nothing of where someone lives."""
        entry = self.entry(position)
        if not (entry.payload.get("valid_until") or names_a_time(text_of(entry))):
            return False
        every = [said for row in self._person.open_rows_of(position) if (said := self.said(row))]
        return bool(every) and all(map(self.is_over, every))

    def hits(self, entries: Sequence[Entry], reason: str, later: dict[int, list[int]] | None = None) -> list[Hit]:
        view, request, entries = self._view, self._request, [entry for entry in entries if entry.body]
        if later or any(entry.kind != "message" or entry.state is not UNTOUCHED for entry in entries):
            every = bundled_fields(view, entries, request.session, request.context, later)
        else:
            every = [fields | _UNBUNDLED for fields in record_fields(view, entries)]
        for fields in every:
            fields.update(score=1, confidence=0.5, reasons=(reason,), breakdown=_UNRANKED)
            fields.update(age=max(request.at - fields["at"], timedelta(0)), fit=fields["bundle"].conditions)
            self.known[fields["position"]] = Hit.model_validate(fields)
        return [self.known[entry.position] for entry in entries]


class Line(NamedTuple):
    """A statement's place in a profile. Most need no reading until they are shown."""

    position: int
    row: int
    topic: str
    weight: float
    said: Said | None  # None if it has not been read
    earlier: list[Said]


class Profile:
    """An earlier statement is listed under the later one that may have changed it."""

    def __init__(self, index: Index, view: View, request: Request, subject: str | None) -> None:
        self._person = person = Person(index, view, request, subject)
        self._reader = reader = Reader(person, request)
        rows = person.weightiest(LISTED)
        rows = list(compress(rows, person.table["weight"][rows] >= _LEAST))
        rivals, lasting = person.later(rows, among=LISTED), person.lasting
        unsure = {
            row: later
            for row, later in rivals.items()
            if later or row not in lasting or person.ended_from(person.position_of(row))
        }
        holding = {said.row: (said, later) for said, later in _holding(person, reader, unsure)}
        listed: dict[tuple[int, tuple[int, int]], Line] = {}

        def line_of(said: Said) -> Line:
            position = said.entry.position
            return listed.setdefault(
                (position, said.span), Line(position, said.row, said.topic, said.weight, said, [])
            )

        for row, (position, topic, weight) in zip(rows, person.outlines(rows), strict=True):
            if row not in unsure:
                listed.setdefault((position, lasting[row]), Line(position, row, topic, weight, None, []))
            elif row in holding:
                said, later = holding[row]
                if said.entry.kind == "message" and not (said.may_end or said.entry.payload.get("valid_until")):
                    lasting[row] = said.span
                head = _in_place_of(person, reader, said, later[-1]) if later else None
                if head and head.entry.kind != "message" and reader.is_over(head):
                    if head.entry.state.pinned and is_order(said.text):
                        continue  # the rule that it gave has had its time
                    head = None
                # A link across topics is too doubtful to put what would do harm out of sight.
                if head is None or (said.weight >= HARMFUL and head.topic != said.topic):
                    line_of(said)
                if head and all(one.text != said.text for one in line_of(head).earlier):
                    line_of(head).earlier.append(said)
        self.lines = list(listed.values())

    def time_of(self, line: Line) -> int:
        return int(self._person.contents.at.values[line.position])

    def said(self, lines: Sequence[Line]) -> list[tuple[Line, Said]]:
        """Less any that has just been erased."""
        self._reader.load(line.position for line in lines)
        return [(line, said) for line in lines if (said := line.said or self._reader.said(line.row))]

    def statements(self, lines: Sequence[Line]) -> list[Statement]:
        read = self.said(lines)
        entries = (one.entry for line, said in read for one in (said, *line.earlier))
        self._reader.load(n for entry in entries if entry.kind != "message" for n in basis(entry))
        return [self._statement(said, line.earlier) for line, said in read]

    def _statement(self, said: Said, earlier: Sequence[Said] = ()) -> Statement:
        entry, own = said.entry, said.entry.id
        evidence = () if entry.kind == "message" else tuple(self._reader.entry(n).id for n in basis(entry))
        return Statement(
            text=said.text,
            topic=said.topic,
            weight=round(said.weight, 2),
            at=from_micros(entry.event.at),
            valid_until=self._reader.end_of(said),
            record=own,
            evidence=evidence or (own,),
            status=entry.status,
            earlier=tuple(map(self._statement, sorted(earlier, key=lambda one: one.entry.event.at, reverse=True))),
        )


def _in_place_of(person: Person, reader: Reader, said: Said, later: int) -> Said | None:
    """That record's statement which is most like this one, or else all of its text."""
    if not reader.applies(entry := reader.entry(later)):
        return None
    row, text = person.nearest_of(later, said.row), text_of(entry)
    whole = said._replace(entry=entry, span=(0, len(text)), text=text, may_end=True)
    return (row is not None and reader.said(row)) or whole


def asked_about(query: str) -> str | None:
    """Whom it asks about as a whole, if anyone."""
    asked = _ASKS_FOR_A_PROFILE.search(query[-_LONGEST_QUESTION:])
    return (asked["who"] or asked["own"]) if asked else None


def with_profile(
    index: Index, view: View, request: Request, hits: list[Hit], without: Sequence[int] = ()
) -> list[Hit]:
    """A question about a person as a whole resembles nothing that they said, so their profile answers it."""
    who = asked_about(request.query)
    if who is None or not view.position:
        return hits
    contents, is_oneself = index.snapshot.contents, who.casefold() in _ONESELF
    is_someone = is_oneself or contents.speakers_called(who, view.position, who.casefold().split()[0])
    is_unanswered = who.istitle() and all(contents.traits.values[hit.position] & HOLLOW for hit in hits[:1])
    if not (is_someone or is_unanswered or passing_test(contents, view, "subject", who).any()):
        return hits
    first = {hit.id: hit for hit in _profile_hits(index, view, request, None if is_oneself else who, without)}
    return [*first.values(), *(hit for hit in hits if hit.id not in first)][: request.k]


def _profile_hits(
    index: Index, view: View, request: Request, subject: str | None, without: Sequence[int]
) -> list[Hit]:
    """The records that the profile rests on, the weightiest first, and each after any that may have changed it."""
    person = Person(index, view, request, subject, without)
    reader = Reader(person, request)
    later_of: dict[int, list[int]] = {}
    rows = person.weightiest(PROMPTED)[: 2 * request.k + PROMPTED]
    for said, later in _holding(person, reader, person.later(rows)):
        if len(later_of) >= request.k:
            break
        later_of |= {one: [] for one in reversed(later) if one not in later_of and person.is_theirs(one)}
        later_of[said.entry.position] = later
    entries = [reader.entry(position) for position in list(later_of)[: request.k]]
    return reader.hits(entries, "in the profile", {old: new for old, new in later_of.items() if new})


def _holding(person: Person, reader: Reader, rivals: dict[int, list[int]]) -> Iterator[tuple[Said, list[int]]]:
    """The rows that still hold, each with those of its rivals that may have changed it."""
    reader.load([*map(person.position_of, rivals), *chain.from_iterable(rivals.values())])
    for row, positions in rivals.items():
        later = [position for position in positions if person.is_about(position, row)]
        said = reader.said(row)
        is_retired = any(reader.entry(position).kind == "withdrawal" for position in later)
        if (
            said
            and not (is_retired or is_idle(said.text) or (said.topic == "chatter" and len(said.text) < _CURT))
            and reader.applies(said.entry)
            and not (reader.is_over(said) or person.gave_a_lost_rule(said))
        ):
            yield said, [position for position in later if not reader.has_ended(position)]
