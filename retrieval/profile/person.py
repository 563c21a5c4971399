"""One person's statements in a view: the weightiest, those that bear on a turn, and those that may change them."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from afterword.projections.records import text_of
from afterword.projections.state import Entry
from afterword.projections.view import View
from afterword.retrieval.bundles.sources import shares_in
from afterword.retrieval.index.column import Mask, Positions, Scores, distinct, largest
from afterword.retrieval.index.contents import CHANGE, CLAIM, CODE_OF, STANCE, THE_USER, USER, member_of
from afterword.retrieval.index.index import Index
from afterword.retrieval.index.searchable import sentences_of
from afterword.retrieval.index.states import Offer
from afterword.retrieval.profile.expiry import may_end
from afterword.retrieval.profile.statements import WHOLE, Order, Table, is_brief, people_in, statements_in
from afterword.retrieval.profile.topics import HARMFUL, TOPICS, WEIGHT_OF, chances, reads_meaning
from afterword.retrieval.ranking.changes import Changes
from afterword.retrieval.ranking.eligibility import eligibility, passing_test
from afterword.retrieval.results import Request
from afterword.retrieval.text.imperatives import is_order
from afterword.retrieval.text.sentences import with_its_retraction
from afterword.retrieval.text.terms import terms
from afterword.retrieval.text.vocabulary import role_of

PROMPTED, LISTED = 24, 200  # distinct statements of a topic that compete for a prompt, and for a listing
_ALIKE = 0.6  # beyond this cosine, a statement loses weight for repeating a weightier one
# What each weightier statement of its topic costs one, so that no topic takes all the room.
_CROWDING, _CROWDING_OF_THE_REST = 0.012, 0.03
_NEAREST, _READ_WHOLE = 14, 800
_LEADS, _ASKED = 4, 0.3  # how many statements get a sequel, and the cosine with the turn from which one gets two
_SEQUEL, _FOR_A_CHANGE, _FOR_ITS_SORT = 0.42, 0.12, 0.12  # how alike a sequel is, and what adds to that
_TELLING = 0.3  # the least weight of a statement that is more than small talk
_BEARING, _FOR_TRIVIA = 0.14, 0.2  # the least cosine, and how much more it takes of what weighs nothing
_FOR_WEIGHT, _FOR_A_STANCE, _FOR_THE_TOPIC = 0.2, 0.1, 0.15  # what they add to a cosine
_SAME = 0.55  # a fact that is this near to a sentence of its evidence stands for it
_AS_NEAR = 0.05
_LIGHTER = 0.15
# A person has one of each at a time, so the latest word on it goes with any earlier one.
_SINGLE = [TOPICS.index(topic) for topic in ("home", "work")]
_SURE, _RESTATED = 0.5, 0.42
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]{2,}")
_RARE = 8  # records
_NONE = np.zeros(0, int)
_NAMED = (*TOPICS, "unknown")


class Said(NamedTuple):
    """A sentence of a message, or the whole of a short message, fact or preference."""

    entry: Entry
    span: tuple[int, int]
    topic: str
    weight: float
    row: int
    text: str
    may_end: bool  # by its words


def _gave_rise_to(said: Said, drawn: Entry) -> bool:
    """Whether a record was drawn from all of this statement, and not from another part of its message."""
    whole = shares_in(drawn, text_of(said.entry)).values()
    if len(whole) > 1 and not any(whole):  # nothing tells which part, so what would do harm to forget stays
        return said.weight < HARMFUL
    return all(share >= max(whole, default=0) for share in shares_in(drawn, said.text).values())


class Person:
    """The scope's user, or else its only named speaker, or whoever `name` names. Rows are places in `table`."""

    def __init__(
        self,
        index: Index,
        view: View,
        request: Request,
        name: str | None = None,
        without: Sequence[int] = (),
        member: str | None = None,
    ) -> None:
        """In a group chat, the user is the `member` who is being answered."""
        self.view = view
        self._snapshot, self._statements = statements_in(index)
        self.contents, self._embedded = self._snapshot.contents, self._statements.position
        self.lasting = self._statements.lasting
        self._model, self._baseline = index.model, index.model.baseline
        table, positions = self._statements.rows.values, self._statements.positions.values
        table = table[: positions.searchsorted(np.int32(view.position), "right")]
        self.table: Table = table
        self._standing: list[int] = []  # once they have been asked for
        self._positions = positions[: len(table)]
        self._bisected = cast(Sequence[int], self._positions.data)  # for one position, quicker than NumPy
        self.current, shown, _ = eligibility(self.contents, view, request, without)
        members = self.contents.members if member else {}
        first = members.get(view.token("session", request.session)) if members and request.session else None
        self._is_a_group = self.contents.has_a_group or first not in (None, member_of(member))  # not indexed yet
        self._own = self._theirs(None if name is None or role_of(name) == "user" else name, member)
        self._open: Mask = self._own & shown.take(self._positions)
        self._hide_those_noted(np.flatnonzero(self._own & table["noted"]))

    def is_theirs(self, position: int) -> bool:
        row = self.contents.rows.values[position]
        return bool(
            (row["speaker"] == USER and not (row["member"] and self._is_a_group))
            or self._own[self.rows_at(position)].any()
        )

    def _theirs(self, name: str | None, member: str | None) -> Mask:
        contents, table, positions = self.contents, self.table, self._positions
        speakers, is_noted = table["speaker"], table["noted"]
        if name is not None:
            called = [
                set(contents.speakers_called(name, self.view.position, one)) for one in name.casefold().split()
            ]
            own = np.isin(speakers, list(set.intersection(*called))) if called else speakers < USER
            about = passing_test(contents, self.view, "subject", name)[positions]
            about |= table["member"] == member_of(name)
            named = [contents.keywords.postings(term, self.view.position).positions for term in terms(name)]
            mentions = np.logical_and.reduce([np.isin(positions, holders) for holders in named]) if named else False
            # Another named speaker mostly says the name to greet them.
            return np.asarray(own | about | (mentions & (((speakers == USER) & ~self._of_others(0)) | is_noted)))
        people = people_in(contents)
        own = speakers == (people[0] if len(people) == 1 else USER)
        if len(noted := np.flatnonzero(is_noted)):
            names = [one for one, code in contents.speakers.copy().items() if [code] == people]
            subjects = [*THE_USER, self.view.scope, *names, *([member] if member else [])]
            about, records = passing_test(contents, self.view, "subject", subjects), positions[noted]
            is_personal = contents.kinds.values[records] == CODE_OF["preference"]
            is_personal |= table["weight"][noted] >= _SURE
            own[noted] |= about[records] | (is_personal & (contents.rows.values["subject"][records] == 0))
        return np.asarray(own & ~self._of_others(member_of(member)))

    def _of_others(self, member: int) -> Mask:
        """Outside a group, a name is only what the user went by then."""
        if not self._is_a_group:
            return np.zeros(len(self.table), bool)
        return np.asarray((self.table["member"] != 0) & (self.table["member"] != member))

    def _hide_those_noted(self, noted: Positions) -> None:
        """A fact speaks for the sentence that it was drawn from, and so does whatever replaces the fact."""
        if not len(noted):
            return
        sources = self._statements.sources
        if unread := [row for row in noted.tolist() if row not in sources]:
            entries = self.view.entries(self.table["position"][unread].tolist())
            for row in unread:
                sources[row] = self._source_of(row, entries[int(self.table["position"][row])])
        drawn = {row: source for row in noted.tolist() if (source := sources[row]) is not None}
        offers = self.contents.states.of(self.table["position"][list(drawn)], self.view.position)["offer"]
        self._open[[row for row, offer in zip(drawn.values(), offers, strict=True) if offer != Offer.NEVER]] = False

    def _source_of(self, row: int, entry: Entry) -> int | None:
        rows = self.rows_of(entry.event.evidence)
        # "Likes Thai food" cannot speak for "I love Thai food, but nuts could kill me".
        as_weighty = self.table["weight"][rows] < self.table["weight"][row] + _LIGHTER
        rows = rows[as_weighty & ~self.table["noted"][rows]]
        cosines = self._cosines(rows, self._statements.vectors_of(self.table[[row]])[0])
        return int(rows[cosines.argmax()]) if len(rows) and cosines.max() >= _SAME else None

    def rows_of(self, positions: Sequence[int] | Positions) -> Positions:
        positions = np.asarray(positions, np.int32)  # or the whole column would be converted to their type
        starts = self._positions.searchsorted(positions)
        counts = self._positions.searchsorted(positions, "right") - starts
        return np.asarray((starts - counts.cumsum() + counts).repeat(counts) + np.arange(counts.sum()))

    def position_of(self, row: int) -> int:
        return self._bisected[row]

    def outlines(self, rows: list[int]) -> list[tuple[int, str, float]]:
        """Each one's position, topic and weight."""
        found = self.table[["position", "topic", "weight"]][rows].tolist()
        return [(position, _NAMED[topic], weight) for position, topic, weight in found]

    def open_rows_of(self, position: int) -> list[int]:
        return [row for row in self.rows_at(position) if self._open[row]]

    def rows_at(self, position: int) -> range:
        first = bisect_left(self._bisected, position)
        return range(first, bisect_right(self._bisected, position, first))

    def weightiest(self, most: int) -> list[int]:
        """In order: the best so many of each topic. A copy counts once, as the latest."""

        def reaching(bars: Scores) -> bytes:
            return np.flatnonzero(self._open & (self.table["weight"] >= bars.take(self.table["topic"]))).tobytes()

        order = self._statements.orders.get(most, Order())
        if order.reaching != reaching(order.bars):
            rows, bars = self._ordered(np.flatnonzero(self._open), most)
            order = self._statements.orders[most] = Order(bars, reaching(bars), rows)
        self._standing = order.rows.tolist()
        return list(self._standing)

    def _ordered(self, rows: Positions, most: int) -> tuple[Positions, Scores]:
        """And by topic, the weight that it takes to be among them."""
        table, bars = self.table, np.zeros(len(TOPICS) + 1, np.float32)
        topics, kept, merits = table["topic"][rows], [rows[:0]], [bars[:0]]
        for topic in distinct(topics):
            own = rows[topics == topic][::-1]
            own = own[np.sort(np.unique(table["copy"][own], return_index=True)[1])]
            kept.append(own := own[np.argsort(-table["weight"][own], kind="stable")[:most]])
            bars[topic] = table["weight"][own[-1]] * (len(own) == most)
            vectors = self._statements.vectors_of(table[own])
            repeats = self._from_baseline(np.tril(np.vecdot(vectors[:, None], vectors), -1).max(axis=1))
            crowding = _CROWDING if table["weight"][own[0]] >= HARMFUL else _CROWDING_OF_THE_REST
            merits.append(table["weight"][own] - np.maximum(repeats - _ALIKE, 0) - crowding * np.arange(len(own)))
        return np.concatenate(kept)[np.argsort(-np.concatenate(merits), kind="stable")], bars

    def bearing_on(self, vector: Scores, searched: Positions, listing: bool) -> list[int]:
        """Best first. Of many, it reads only the weightiest, and those in records that recall has `searched`."""
        rows: Positions = np.flatnonzero(self._open)
        if len(rows) > _READ_WHOLE:
            rows = distinct(np.append(self.rows_of(searched), np.array(self._standing[: _READ_WHOLE // 4], int)))
            rows = rows[self._open[rows]]
        if not len(rows):
            return []
        table = self.table[rows]
        vectors, traits = self._statements.vectors_of(table), self.contents.traits.values[table["position"]]
        cosines, stances = self._from_baseline(np.vecdot(vectors, vector)), traits & STANCE > 0
        lasts = np.minimum(table["weight"] / _SURE, 1)
        # "Which city am I in?" is about home, as "We finally got the keys" is, though the two are not alike.
        if reads_meaning(self._model):
            asked = chances(self._model, vector[None])[0] * (WEIGHT_OF > 0)
            cosines += _FOR_THE_TOPIC * asked[table["topic"]] * table["sure"]
        bears = cosines >= _BEARING + _FOR_TRIVIA * (1 - lasts) * ~stances
        merits = cosines + _FOR_WEIGHT * lasts + _FOR_A_STANCE * stances
        best = np.flatnonzero(bears)[largest(merits[bears], _NEAREST)].tolist()
        # What came of a matter, like the next item of a list, is nearer to its words than to the turn's.
        times, leads = self.contents.at.values[table["position"]], best[:_LEADS]
        alike = self._from_baseline(np.vecdot(vectors[leads][:, None], vectors))
        if listing:
            sequels = {best[0]: largest(alike[:2].mean(axis=0) + cosines, _NEAREST // 2).tolist()} if best else {}
        else:
            alike += _FOR_THE_TOPIC * (table["topic"][leads, None] == table["topic"]) * lasts
            alike += _FOR_A_CHANGE * (traits & CHANGE > 0) + _FOR_WEIGHT * table["weight"]
            manner = self.contents.rows.values.take(table["position"])
            for sort in (manner["has_name"], manner["has_number"]):  # a new value is of the old one's sort
                alike += _FOR_ITS_SORT * (sort[leads, None] & sort)
            alike *= (times > times[leads, None]) & (table["weight"][leads, None] >= _TELLING)
            sequels = {
                lead: [n for n in largest(one, 1 + (cosines[lead] >= _ASKED)).tolist() if one[n] >= _SEQUEL]
                for lead, one in zip(leads, alike, strict=True)
            }
        return list(dict.fromkeys(rows[[one for lead in best for one in (lead, *sequels.get(lead, ()))]].tolist()))

    def later(self, rows: Sequence[int], vector: Scores | None = None, *, among: int = 0) -> dict[int, list[int]]:
        """By row, those that may have changed its record, oldest first. `vector` is the query's.

        If the rows are from `weightiest`, `among` is what that was given.
        """
        if not rows:
            return {}
        positions = self._positions[list(rows)]
        if among:
            found = self._later_than(distinct(positions), among)
        else:
            found = self._changes(self.current, vector).of(distinct(positions), _NONE)
        latest = self._latest_on_single_topics(rows)
        times, wordings = self.contents.at.values, self.contents.rows.values["wording"]
        later: dict[int, list[int]] = {row: [] for row in rows}
        for row, position in zip(rows, positions.tolist(), strict=True):
            if rivals := {*found.get(position, ()), *latest.get(row, ())}:
                # A withdrawal, which is never in use itself, counts whatever the two clocks said.
                after = (n for n in rivals if (times[n], n) > (times[position], position) or not self.current[n])
                copies = {wordings[n] or n: n for n in sorted(after, key=lambda n: (times[n], n))}
                later[row] = sorted(copies.values(), key=lambda n: (times[n], n))
        return later

    def is_about(self, later: int, row: int) -> bool:
        """Whether, of the statements in its message, this is one that a later record may change."""
        position = self.position_of(row)
        old, new = self.rows_at(position), self.rows_at(later)
        if (
            not new
            and self.contents.kinds.values[later] != CODE_OF["message"]
            and (ended := self.ended_from(position))
        ):
            # To dismiss a suggestion is to refuse somebody's reading of the words, and not to take them back.
            drawn = (one for one in self.view.entries(ended).values() if not one.state.suggested)
            said = self.said(row, self.view.entry(position))
            return said is not None and any(_gave_rise_to(said, one) for one in drawn)
        if not new or np.count_nonzero(self.table["sentence"][old.start : old.stop] != WHOLE) < 2:
            return True
        if (row, later) not in (known := self._statements.about):
            vectors = self._statements.vectors_of
            was, now = self.table[old.start : old.stop], self.table[new.start : new.stop]
            alike = np.vecdot(vectors(was)[:, None], vectors(now))
            nearest = (alike + _FOR_THE_TOPIC * (was["topic"][:, None] == now["topic"])).max(axis=1)
            known |= {
                (one, later): near >= nearest.max() - _AS_NEAR for one, near in zip(old, nearest, strict=True)
            }
        return bool(known[row, later])

    def gave_a_lost_rule(self, said: Said) -> bool:
        """One that was erased or archived. No later record tells of that, and an erased one cannot be compared."""
        if not (positions := self.ended_from(said.entry.position)):
            return False
        ended = self.view.entries(positions).values()
        rules = [one for one in ended if one.event.pinned and not (one.state.suggested or one.state.successors)]
        is_the_order = len(self.rows_at(said.entry.position)) == 1 or is_order(said.text)
        return any(one.state.dormant and _gave_rise_to(said, one) if one.body else is_the_order for one in rules)

    def ended_from(self, position: int) -> list[int]:
        """What was drawn from a message, and is not in use."""
        drawn = self.contents.drawn.get(position, ())
        return [one for one in drawn if one < len(self.current) and not self.current[one]]

    def _later_than(self, positions: Positions, among: int) -> dict[int, list[int]]:
        """The weightiest are asked about at every turn. Among many, only what is new is compared with them.

        A link depends a little on its company, so only comparing afresh gives every process the same.
        """
        read, known = self._statements.later.get(among, (0, {}))
        is_past = read > self.view.position
        is_as_it_was = read == self.view.position and known.keys() == set(positions.tolist())
        if is_past or (len(self.table) <= _READ_WHOLE and not is_as_it_was):
            read, known = 0, {}
        known = {
            old: known[old]
            for old in positions.tolist()
            if old in known and all(self.current[n] for n in known[old]) and not self.ended_from(old)
        }
        new = read + 1 + np.flatnonzero(self.contents.traits.values[read + 1 : len(self.current)] & CLAIM)
        if known and len(new):
            lately = self.current & (np.arange(len(self.current)) > read)
            for old in self._changes(lately).reached_by(np.array(list(known)), new):
                del known[old]
        if unknown := [old for old in positions.tolist() if old not in known]:
            found = self._changes(self.current).of(np.array(unknown), np.append(positions, new[-PROMPTED:]))
            known |= {old: found.get(old, []) for old in unknown}
        if not is_past:  # what is not embedded yet has not been compared
            self._statements.later[among] = min(self.view.position, self._embedded), known
        return known

    def _changes(self, current: Mask, vector: Scores | None = None) -> Changes:
        return Changes(self._snapshot, self.view, current, self._baseline, vector)

    def _latest_on_single_topics(self, rows: Sequence[int]) -> dict[int, list[int]]:
        """By row: the record that last told of a change on its topic, and the latest that is alike."""
        found: dict[int, list[int]] = {}
        is_sure = self.table["sure"][list(rows)] >= _SURE
        for topic in _SINGLE:
            asked = np.array(rows, int)[is_sure & (self.table["topic"][list(rows)] == topic)]
            if not len(asked):
                continue
            own = np.flatnonzero(self._open & (self.table["topic"] == topic))
            own = np.append(own[self.table["sure"][own] >= _SURE], asked)
            own = own[np.lexsort((own, self.contents.at.values[self._positions[own]]))]
            changes = self._positions[own]
            changes = changes[self.contents.traits.values[changes] & CHANGE > 0]
            changes = changes[~self.contents.rows.values["aside"][changes]][-1:].tolist()
            vectors, latest = self._statements.vectors_of, own[-_LEADS:]
            alike = self._from_baseline(np.vecdot(vectors(self.table[asked])[:, None], vectors(self.table[latest])))
            for row, are_alike in zip(asked.tolist(), alike >= _RESTATED, strict=True):
                found[row] = changes + self._positions[latest[are_alike][-1:]].tolist()
        return found

    def latest_naming(self, text: str, position: int) -> int | None:
        """Their latest statement on someone or something that this one names, if few records do."""
        names = terms(" ".join(_NAME.findall(text)))
        holders = [self.contents.keywords.postings(name, self.view.position).positions for name in names]
        later = {one for some in holders if len(some) <= _RARE for one in some.tolist() if one > position}
        return next((rows[0] for one in sorted(later, reverse=True) if (rows := self.open_rows_of(one))), None)

    def nearest_of(self, position: int, row: int) -> int | None:
        """That record's statement which is most like this one."""
        rows = np.array(self.open_rows_of(position), dtype=int)
        if len(rows) < 2:
            return int(rows[0]) if len(rows) else None
        return int(rows[self._cosines(rows, self._statements.vectors_of(self.table[[row]])[0]).argmax()])

    def said(self, row: int, entry: Entry) -> Said | None:
        """None if it has just been erased."""
        if not entry.body:
            return None
        _, sentence, _, topic, _, weight, *_ = self.table[row].item()
        text = text_of(entry)
        if row not in self._statements.spans:
            is_whole = sentence == WHOLE or is_brief(self.contents.rows.values[entry.position])
            embedded = [] if is_whole else sentences_of(entry.payload).embedded[::-1]
            words = next((one for one in embedded[sentence : sentence + 1] if one in text), text)
            start = text.find(words)
            self._statements.spans[row] = start, with_its_retraction(text, start + len(words)), may_end(words)
        start, end, ends = self._statements.spans[row]
        return Said(entry, (start, end), _NAMED[topic], weight, row, text[start:end], ends)

    def _cosines(self, rows: Positions, vector: Scores) -> Scores:
        return self._from_baseline(np.vecdot(self._statements.vectors_of(self.table[rows]), vector))

    def _from_baseline(self, cosines: Scores) -> Scores:
        return (cosines - self._baseline) / (1 - self._baseline)
