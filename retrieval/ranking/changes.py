"""Which later statements may have changed an earlier one. They are shown with it, and never in its place."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, groupby
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword.projections import lineage
from afterword.projections.view import View
from afterword.retrieval.bundles.sources import denies
from afterword.retrieval.index.column import Mask, Positions, Scores, distinct, starts_of_runs
from afterword.retrieval.index.contents import CHANGE, CLAIM, NOTE, USER
from afterword.retrieval.index.index import Index, Snapshot
from afterword.retrieval.index.manner import MOST_STATEMENTS
from afterword.retrieval.index.states import Offer
from afterword.retrieval.ranking.eligibility import within_reach
from afterword.retrieval.ranking.matching import from_baseline
from afterword.retrieval.text.vocabulary import is_person

# How alike two statements must be, if the later tells of a change. Among many, one is alike by chance.
_ALIKE, _FOR_EACH_DOUBLING, _MOST_DOUBLINGS = 0.2, 0.03, 7
# Even among few, a person's unrelated statements are often this alike. The second is for news of someone else.
_BY_CHANCE, _BY_CHANCE_IF_ASIDE = 0.29, 0.37
_IF_UNNAMED = 0.04  # for each doubling, if it does not name the thing that the earlier was about
_IF_ONLY_HINTED, _IF_IMPERSONAL, _IN_ONE_SITTING, _IN_ONE_SPHERE = 0.13, 0.2, 0.05, 0.15
_AMID_CHAT, _LONG = 0.2, 0.3  # the second is a brevity: about 100 bytes
_RESTATED = 0.72  # with no word of change, it must be nearly the same sentence
_ANSWERS, _AS_WELL = 0.25, 0.85  # the old one's similarity to the query, and the share that a restatement keeps
_READ_WHOLE = 48  # statements of change. Of more, a recall reads the nearest
_USUAL = 4  # the place, by likeness, of a sentence that is only on the same topic
_SERIES = 8  # restatements, beyond which the newest may not be among those found
_IN_SERIES = 0.6
_LONGEST_REPLY = 12  # messages, with the tools' results
_MANY_PAIRS = 200_000
_HOUR = 3_600 * 10**6


def later_statements(
    index: Index,
    view: View,
    positions: Iterable[int],
    session: str | None = None,
    context: Mapping[str, Any] | None = None,
) -> dict[int, list[int]]:
    """For each record that has any, oldest first. The index must have caught up with `view`."""
    snapshot = index.snapshot
    current = snapshot.contents.states.offers_as_of(view.position) == Offer.OPEN
    current &= within_reach(snapshot.contents, view, session)
    finder = Changes(snapshot, view, current, index.model.baseline, context=context or {})
    return finder.of(np.array(list(positions), dtype=int), np.zeros(0, int))


@dataclass
class Changes:
    snapshot: Snapshot
    view: View
    current: Mask
    baseline: float
    query: Scores | None = None  # with one, only the sentence that matches it is followed
    context: Mapping[str, Any] = field(default_factory=dict)  # the query's
    _changing: Positions | None = None  # the statements of change to read, chosen once
    _doublings: float = 0  # of their number
    _revisions: set[tuple[int, int]] = field(default_factory=set)

    def of(self, positions: Positions, others: Positions) -> dict[int, list[int]]:
        """`others` are on the same topic, nearest first, and may restate one of them with another value."""
        contents = self.snapshot.contents
        claims = positions[contents.traits.values.take(positions) & CLAIM > 0]
        found = self._by_likeness(claims, others) if len(claims) else {}
        found = self._within_context(found) if found and self.context else found
        revised = {position: self._by_revision(position) for position in contents.drawn.keys() & positions.tolist()}
        for position, revisions in (*revised.items(), *self._by_correction(positions)):
            self._revisions.update((position, one) for one in revisions)
            found[position] = [*found.get(position, ()), *revisions]
        times = contents.at.values
        return {old: sorted(set(new), key=lambda one: (times[one], one)) for old, new in found.items() if new}

    def reached_by(self, positions: Positions, others: Positions) -> set[int]:
        """Those that a current statement of change, or one of `others`, is like. None is compared with the rest."""
        owners, said, _ = self._sentences(positions[self.snapshot.contents.traits.values[positions] & CLAIM > 0])
        pool = distinct(self._rivals(positions, said, others))
        pairs = self._pairs(owners, said, pool)[0] if len(owners) and len(pool) else []
        return {int(owners[one.place]) for one in pairs}

    def are_revisions(self, old: Positions, new: Positions) -> Mask:
        """By pair: whether the ledger itself says so."""
        return np.array([pair in self._revisions for pair in zip(old.tolist(), new.tolist(), strict=True)])

    def _within_context(self, found: dict[int, list[int]]) -> dict[int, list[int]]:
        """Asked about production, a note on production is not changed by one on staging."""
        entries = self.view.entries({*found, *chain.from_iterable(found.values())})
        told = {position: entry.payload.get("context", {}) for position, entry in entries.items()}

        def is_elsewhere(old: int, new: int) -> bool:
            return any(
                told[old].get(name) == here != told[new].get(name, here) for name, here in self.context.items()
            )

        traits = self.snapshot.contents.traits.values
        is_note = {old: traits[old] & NOTE or entries[old].kind == "decision" for old in found}
        return {old: [n for n in new if not (is_note[old] and is_elsewhere(old, n))] for old, new in found.items()}

    def _by_revision(self, message: int) -> list[int]:
        """What replaced or retired a fact or a rule that was drawn from the message."""
        contents, view = self.snapshot.contents, self.view
        drawn = [one for one in contents.drawn[message] if one <= view.position and not self.current[one]]
        found = []
        for entry in view.entries(drawn).values():
            for version in lineage.later(view.entry, [entry]):
                renewed = version.claim == entry.claim or (
                    version.event.method and message in version.event.evidence
                )
                # To dismiss a suggestion is to refuse somebody's reading of the words, and not to take them back.
                if version.status == "withdrawn" and not version.state.suggested:
                    retiring = view.entry(version.cause or 0)
                    ends = retiring.kind == "withdrawal" or denies(retiring, version, view.entry(message))
                    if ends and retiring.body and not retiring.event.method:
                        found.append(retiring.position)
                elif self.current[version.position] and not renewed:
                    found.append(version.position)
        return found

    def _by_correction(self, positions: Positions) -> Iterator[tuple[int, list[int]]]:
        """An agent's reply repeats what it answers. If that was found wrong, the reply comes with what is right."""
        contents, view = self.snapshot.contents, self.view
        rows, traits, answered = contents.rows.values, contents.traits.values, positions
        for _ in range(_LONGEST_REPLY):
            goes_on = (answered > 0) & (rows["speaker"][answered] != USER) & (traits.take(answered) & CLAIM == 0)
            if not goes_on.any():
                break
            answered = np.where(goes_on, rows["previous"][answered], answered)
        is_orphan = (answered > 0) & (answered != positions) & ~self.current.take(answered)
        for reply, turn in zip(positions[is_orphan].tolist(), answered[is_orphan].tolist(), strict=True):
            state = (entry := view.entry(turn)).state
            if state.wrong and state.withdrawn and not is_person(view.entry(reply).payload.get("speaker", "")):
                versions = lineage.later(view.entry, [view.entry(state.replacement or entry.position)])
                yield reply, [one.position for one in versions if self.current[one.position]] or [state.withdrawn]

    def _by_likeness(self, old: Positions, others: Positions) -> dict[int, list[int]]:
        owners, said, _ = self._sentences(old)
        if not len(owners):
            return {}
        if self.query is not None and len(owners) > len(old):
            order = np.lexsort((-np.vecdot(said, self.query), owners))
            best = np.sort(order[starts_of_runs(owners[order])])
            owners, said = owners[best], said[best]
        pool = distinct(np.concatenate((self._rivals(old, said, others), old)))
        pairs, alike = self._pairs(owners, said, pool)

        found: dict[int, list[int]] = {}
        for place, own in groupby(pairs, attrgetter("place")):
            rivals = list(own)
            linked = max(rivals, key=attrgetter("margin")).position, _newest(rivals)
            found.setdefault(int(owners[place]), []).extend(linked)
        if self.query is not None and len(in_series := ((alike >= _RESTATED).sum(axis=1) > _SERIES).nonzero()[0]):
            first = in_series[:1]  # a recall has time for one
            rows = self.snapshot.contents.rows.values.take(owners)
            is_near = from_baseline(np.vecdot(said, said[first]), self.baseline) >= _IN_SERIES
            members = owners[is_near & _of_one_thing(rows, rows[first])].tolist()
            if end := self._end_of_series(owners[first], said[first], pool):
                found |= {one: [end] for one in members if one != end}
        return found

    def _rivals(self, old: Positions, said: Scores, others: Positions) -> Positions:
        claims = others[self.current.take(others) & (self.snapshot.contents.traits.values.take(others) & CLAIM > 0)]
        return np.concatenate((self._changes_after(old, said), claims[: _READ_WHOLE // 2]))

    def _changes_after(self, old: Positions, said: Scores) -> Positions:
        """The statements of change that are worth reading. A recall chooses them once, by its best hits."""
        if self._changing is None:
            contents, vectors = self.snapshot
            shortlist, times = vectors.shortlist(contents.traits.values, CHANGE), contents.at.values
            self._changing = shortlist.among(self.current)
            self._doublings = min(math.log2(max(len(self._changing), 1)), _MOST_DOUBLINGS)
            if self.query is not None and len(self._changing) > _READ_WHOLE:
                since, near = times.take(old).min(), np.vstack((said[:3].sum(axis=0) + self.query, said))
                self._changing = shortlist.nearest(
                    near, _READ_WHOLE, self.current, lambda n: times.take(n) >= since
                )
        return self._changing

    def _end_of_series(self, old: Positions, said: Scores, pool: Positions) -> int | None:
        """From the newest in `pool` on, each search past the newest so far leaves a small share of the rest."""
        contents, vectors = self.snapshot
        times, traits = (column.values[: len(self.current)] for column in (contents.at, contents.traits))
        known = self._pairs(old, said, pool, in_series=True)[0]
        left, newest = self.current & (traits & CLAIM > 0), _newest(known) if known else int(old[0])
        while True:
            is_later = times > times[newest]
            is_later[newest + 1 :] |= times[newest + 1 :] == times[newest]
            pool = vectors.nearest(said[0], _READ_WHOLE // 2, left & is_later)
            if not (pairs := self._pairs(old, said, pool, in_series=True)[0]):
                return None if newest == old[0] else newest
            newest = _newest(pairs)

    def _sentences(self, positions: Positions) -> tuple[Positions, Scores, Mask]:
        """Each one's record, its vector, and whether it tells of a change."""
        contents, vectors = self.snapshot
        passages = vectors.passages(positions)
        owners, rows = positions.take(passages.owners), contents.rows.values
        statements = rows["statements"][owners]
        is_statement = passages.from_last < statements
        changing = rows["changes"][owners] & (1 << np.where(is_statement, passages.from_last, MOST_STATEMENTS)) > 0
        kept = (is_statement | (passages.is_first & (changing | (statements == 0)))).nonzero()[0]
        return owners.take(kept), vectors.floats(passages.rows.take(kept)), changing.take(kept)

    def _pairs(
        self, old: Positions, said: Scores, pool: Positions, *, in_series: bool = False
    ) -> tuple[list["_Pair"], Scores]:
        """Those of an earlier and a later sentence that are alike enough, and how alike all are."""
        times = self.snapshot.contents.at.values
        new, saying, changing = self._sentences(pool)
        changing &= not in_series
        alike = from_baseline(_cosines(said, saying), self.baseline)
        if self.query is not None and not in_series:
            before, after = (from_baseline(np.vecdot(one, self.query), self.baseline) for one in (said, saying))
            # A restatement answers the query as well as the old one did, or it is about something else.
            answers = after >= np.where(before >= _ANSWERS, _AS_WELL * before, 1)[:, None]
            both = np.minimum(after, before[:, None])  # unlike words are on one matter if both answer the query
            alike = np.where(changing, np.maximum(alike, (alike + both) / 2), alike * answers)
        needed = _ALIKE + _FOR_EACH_DOUBLING * self._doublings
        least = np.where(changing, needed - _IN_ONE_SPHERE, _IN_SERIES if in_series else _RESTATED)
        places, columns = (alike >= least).nonzero()
        was, now = old.take(places), new.take(columns)
        gaps = times.take(now) - times.take(was)
        if not len(later := (gaps + (now > was) > 0).nonzero()[0]):
            return [], alike
        places, columns, was, now, gaps = (one.take(later) for one in (places, columns, was, now, gaps))

        told, usual = changing.take(columns), np.zeros(len(old))
        if len(new) >= _USUAL and told.any():
            # On a topic that someone keeps coming back to, much is alike, and a change must stand out from that.
            on_the_topic = alike * (~changing & (alike < _RESTATED))
            on_the_topic.partition(-_USUAL)
            usual = np.maximum(on_the_topic[:, -_USUAL] - needed, 0)
        bars = self._bars(was, now, told, gaps, least.take(columns), usual.take(places), in_series=in_series)
        margins = alike[places, columns] - bars
        kept = (margins >= 0).nonzero()[0]
        found = (one.take(kept).tolist() for one in (places, now, times.take(now), margins))
        return list(map(_Pair._make, zip(*found, strict=True))), alike

    def _bars(
        self,
        old: Positions,
        new: Positions,
        told: Mask,
        gaps: Positions,
        least: Scores,
        usual: Scores,
        *,
        in_series: bool,
    ) -> Scores:
        """By pair: how alike it must be, from `least` up. `told` says that the later tells of a change."""
        was, now = (self.snapshot.contents.rows.values.take(one) for one in (old, new))
        one_sitting = (was["session"] > 0) & (was["session"] == now["session"]) & (gaps < _HOUR)
        of_the_world = was["statements"] == 0
        impersonal = of_the_world & (now["statements"] == 0)
        # Anyone can change what was said of the world, but only the speaker what they said of themselves.
        one_voice = _agree(was["speaker"], now["speaker"])
        if self.snapshot.contents.has_a_group:
            one_voice &= _agree(was["member"], now["member"])
        may = (one_voice | of_the_world) & _agree(was["subject"], now["subject"])
        may &= in_series | (was["wording"] != now["wording"])
        # With no word of change, it must say something else of the same thing. Else the two are only siblings.
        may &= told | ((~one_sitting | (was["has_number"] & now["has_number"])) & _of_one_thing(was, now))

        apart = was["spheres"] & now["spheres"] == 0
        dearer = (_IN_ONE_SPHERE + usual) * apart
        dearer += _IF_ONLY_HINTED * ~now["ends"] + _IN_ONE_SITTING * one_sitting
        # People who chat at length say "new" and "now" all the time, mostly of nothing that was said before.
        dearer += _AMID_CHAT * (apart & ~now["ends"] & (now["brevity"] < _LONG))
        words, named = np.bitwise_count(was["thing"]), np.bitwise_count(was["thing"] & now["things"])
        unnamed = 2 * named < np.maximum(words, 1)
        dearer += impersonal * (_IF_IMPERSONAL + _IF_UNNAMED * self._doublings * unnamed)
        by_chance = np.where(now["aside"], _BY_CHANCE_IF_ASIDE, _BY_CHANCE * apart)
        return np.where(may, np.maximum(least + told * dearer, by_chance), np.inf)


class _Pair(NamedTuple):
    place: int  # the earlier sentence's
    position: int  # the later record's
    at: int
    margin: float


def _cosines(some: Scores, others: Scores) -> Scores:
    """A matrix product wakes BLAS's threads, which then spin. Only a whole profile is worth that."""
    return np.asarray(
        some @ others.T if len(some) * len(others) > _MANY_PAIRS else np.vecdot(some[:, None], others)
    )


def _of_one_thing(was: NDArray[np.void], now: NDArray[np.void]) -> Mask:
    """Only notes are held to this. They name it alike, though one of two figures may have a shorter name."""
    both = was["thing"] & now["thing"]
    is_shortened = ((both == was["thing"]) != (both == now["thing"])) & was["has_number"] & now["has_number"]
    return np.asarray((was["name"] == now["name"]) | is_shortened | (was["statements"] + now["statements"] > 0))


def _agree(one: Positions, other: Positions) -> Mask:
    """0 is for unknown."""
    return np.asarray((one == other) | (one == 0) | (other == 0))


def _newest(pairs: list[_Pair]) -> int:
    return max(pairs, key=attrgetter("at", "position")).position
