"""One question set against an index: how near each record is in meaning, in keywords and in time."""

import math
from datetime import timedelta

import numpy as np

from afterword.ledger.times import from_micros, to_micros
from afterword.retrieval.index.column import Mask, Positions, Scores, distinct, largest, starts_of_runs
from afterword.retrieval.index.contents import HOLLOW, STANCE, Contents
from afterword.retrieval.index.vectors import Vectors
from afterword.retrieval.ranking.question import Question
from afterword.retrieval.text.periods import Period, beside
from afterword.retrieval.text.terms import is_identifier

DAY = 86_400_000_000
_YEAR = round(365.2425 * DAY)
_YEARS_BACK = 10
_TOLD_WITHIN = 10 * DAY  # people tell of a thing in the days after it

_SATURATION, _LENGTH_EFFECT = 1.2, 0.6  # BM25's k1 and b
# A small scope is made up to this many with imagined records, so that unrelated ones do not move its statistics.
_LEAST_RECORDS, _IMAGINED_LENGTH = 1_000, 12
_MOST_SEARCHES = 3
_POSTINGS_READ = 20_000  # when proposing. The commonest terms beyond this only add to others' scores


class Matcher:
    """Knows nothing that was appended after `as_of`, not even how common a term became."""

    vector: Scores  # the question's. It is set last, as keywords are matched while the model makes it

    def __init__(
        self, contents: Contents, vectors: Vectors, question: Question, baseline: float, as_of: int
    ) -> None:
        self.contents, self.vectors, self.question, self.as_of = contents, vectors, question, as_of
        self._baseline = baseline
        self.periods = question.periods
        self.anchor = 0  # the record of the event that the question looks before or after
        real = int(contents.records_up_to.values[as_of])
        records = max(real, _LEAST_RECORDS)
        terms = int(contents.terms_up_to.values[as_of]) + (records - real) * _IMAGINED_LENGTH
        self._mean_length = terms / records

        def rarity(holders: int) -> float:
            return math.log(1 + (records - holders + 0.5) / (holders + 0.5))

        every = {term: contents.keywords.postings(term, as_of) for term in question.terms}
        held = {term: postings for term, postings in every.items() if len(postings.positions)}
        self._postings = list(held.values())
        self._held = list(held)
        rarities = np.array([rarity(len(one.positions)) * question.terms[term] for term, one in held.items()])
        unknown = sum(weight for term, weight in question.terms.items() if term not in held)
        # By term, of those that some record holds. The others count in the whole, or one stray word would
        # pass for a full match in a small scope.
        self.weights = rarities / ((rarities.sum() + unknown * rarity(1)) or 1)
        self.identifiers = np.array([is_identifier(term) for term in held]) * (rarities / rarity(1)) ** 2

    def nearest_in_meaning(self, count: int, allowed: Mask) -> Positions:
        return self.vectors.nearest(self.vector, count, allowed)

    def similarities(self, positions: Positions, last: Positions | None) -> Scores:
        """As the vectors give them, but 0 for unrelated texts and 1 for the same."""
        cosines = self.vectors.similarities(self.vector, positions, last)
        return np.asarray(np.maximum(from_baseline(cosines, self._baseline), 0))

    def place_event(self, among: Positions, now: int) -> None:
        """Dates the event in "before the move" by the record among these that best holds its words."""
        event = self.question.event
        if not event or self.periods or not len(among):
            return
        weights = self.weights * np.isin(self._held, event.terms)
        by_term = self.keywords(among)
        best = int((weights @ by_term).argmax())
        if 2 * np.count_nonzero(weights * by_term[:, best]) >= max(len(set(event.terms)), 1):
            self.anchor = int(among[best])
            then = from_micros(int(self.contents.at.values[self.anchor]))
            self.periods = [beside(Period(then, then + timedelta(microseconds=1)), event.side, from_micros(now))]

    def terms_kept(self, old: Positions, new: Positions) -> tuple[Scores, Mask]:
        """By pair, of the question's keywords in the old: the share in the new, and whether it has every figure."""
        holds = self.keywords(np.concatenate((old, new))) > 0
        had, lost = holds[:, : len(old)], holds[:, : len(old)] & ~holds[:, len(old) :]
        figures = [place for place, term in enumerate(self._held) if is_identifier(term) or term.isdigit()]
        return 1 - self.weights @ lost / np.maximum(self.weights @ had, 1e-9), lost[figures].sum(axis=0) == 0

    def nearest_in_keywords(self, count: int, allowed: Mask) -> Positions:
        positions: list[Positions] = []
        counts, weights, read = [], [], 0
        for term in (-self.weights).argsort(kind="stable").tolist():
            postings = self._postings[term]
            read += len(postings.positions)
            if positions and read > _POSTINGS_READ:
                break
            positions.append(postings.positions)
            counts.append(postings.counts)
            weights.append(self.weights[term])
        if not positions:
            return np.zeros(0, dtype=np.int32)
        holders = np.concatenate(positions, dtype=np.intp)
        scores = self._bm25(np.concatenate(counts), holders) * np.array(weights).repeat(list(map(len, positions)))
        order = holders.argsort(kind="stable")  # a merge, for each term's are in order
        holders = holders.take(order)
        firsts = starts_of_runs(holders).nonzero()[0]
        holders = holders.take(firsts)
        totals = np.add.reduceat(scores.take(order), firsts)
        kept = allowed.take(holders)
        return np.asarray(holders[kept][largest(totals[kept], count)])

    def keywords(self, positions: Positions) -> Scores:
        """By term and record: BM25's part for how often it holds the term."""
        wanted = positions.astype(np.int32)
        found = np.empty((len(self._postings), len(wanted)), np.int32)
        counts = np.empty(found.shape, np.uint8)
        for (holders, times), own_found, own_counts in zip(self._postings, found, counts, strict=True):
            slots = holders.searchsorted(wanted)
            holders.take(slots, mode="clip", out=own_found)
            times.take(slots, mode="clip", out=own_counts)
        return self._bm25(counts * (found == wanted), positions)

    def last_holders(self, positions: Positions) -> Positions:
        """By term and record: the last earlier record to hold the term, or 0."""
        wanted = positions.astype(np.int32)
        earlier = np.empty((len(self._postings), len(wanted)), np.int32)
        for (holders, _), own in zip(self._postings, earlier, strict=True):
            holders.take(holders.searchsorted(wanted) - 1, mode="clip", out=own)
        return np.asarray(earlier * (earlier < wanted))

    def mentions_names(self, positions: Positions) -> Mask:
        found = np.zeros(len(positions), dtype=bool)
        for name in self.question.names:
            holders = self.contents.keywords.postings(name, self.as_of).positions
            if len(holders):
                found |= holders.take(holders.searchsorted(positions), mode="clip") == positions
        return found

    def spans(self) -> list[tuple[int, int]]:
        """The periods that the question names, in microseconds."""
        return [
            (to_micros(period.start) - back * _YEAR, to_micros(period.end) - back * _YEAR)
            for period in self.periods[:4]
            for back in range(_YEARS_BACK if period.yearly else 1)
        ]

    def about_that_time(self, told_within: int = _TOLD_WITHIN) -> Mask:
        times = self.contents.at.values[: self.as_of + 1]
        found = np.zeros(len(times), dtype=bool)
        earliest, latest = times[1:].min(), times[1:].max()
        for start, end in self.spans():
            if start <= latest and end + told_within >= earliest:
                found |= (times >= start) & (times < end + told_within)
        return found

    def lateness(self, positions: Positions) -> Scores:
        """Higher for the newer, but after an event for what came next."""
        event = self.question.event
        times: Scores = self.contents.at.values[positions]
        return -times if self.anchor and event and event.side == "after" else times

    def _bm25(self, counts: Positions, positions: Positions) -> Scores:
        damping = self.contents.lengths.values.take(positions) * (_SATURATION * _LENGTH_EFFECT / self._mean_length)
        damping += _SATURATION * (1 - _LENGTH_EFFECT)
        times = counts.astype(np.float32)
        return np.asarray(times * (1 + _SATURATION) / (times + damping))


def candidates(matcher: Matcher, by_keyword: Positions, count: int, shown: Mask, searched: Mask) -> Positions:
    """The records worth scoring, in order of position. `by_keyword` are the nearest of those `searched`."""
    contents, question = matcher.contents, matcher.question
    traits, shapes = contents.traits.values[: len(shown)], contents.shapes.values[: len(shown)]
    found = [matcher.nearest_in_meaning(count, searched), by_keyword]
    # Old versions, copies and earlier askings must not crowd out everything else.
    left = shown
    for _ in range(_MOST_SEARCHES):
        nearest = np.concatenate(found[-2:])
        telling = nearest[shown.take(nearest) & (traits.take(nearest) & HOLLOW == 0)]
        if max(map(len, found[-2:])) < count or len(set(shapes.take(telling).tolist())) > count // 2:
            break
        repeated, times = np.unique(shapes[distinct(nearest)], return_counts=True)
        left = left & (traits & HOLLOW == 0) & ~np.isin(shapes, repeated[times > 2])
        found += _nearest(matcher, count, left)
    if matcher.periods:
        found += _nearest(matcher, count // 2, shown & matcher.about_that_time())
    if question.is_request:
        stances = matcher.vectors.shortlist(contents.traits.values, STANCE).nearest(
            matcher.vector[None], count, shown
        )
        found.append(matcher.vectors.best_of(matcher.vector, count // 4, stances))
    if not question.has_topic:
        speakers = contents.rows.values["speaker"][: len(shown)]
        theirs = shown & np.isin(speakers, question.speakers[0]) if question.speakers else shown
        if question.speakers:
            found += _nearest(matcher, count // 2, theirs)
        if matcher.periods or question.wants_recent:
            then = np.flatnonzero(theirs & matcher.about_that_time(0) if matcher.periods else theirs)
            found.append(then[largest(matcher.lateness(then), count // 2)])

    if contents.turns:
        found.append(neighbours(contents, np.concatenate([some[: count // 3] for some in found]), shown).ravel())
    return distinct(np.concatenate(found, dtype=np.intp))


def from_baseline(cosines: Scores, baseline: float) -> Scores:
    """On a scale where unrelated texts have 0."""
    return (cosines - baseline) / (1 - baseline) if baseline else cosines


def neighbours(contents: Contents, positions: Positions, allowed: Mask) -> Positions:
    """Four rows: the turn before, the turn after, two before and two after. Itself where there is none."""
    rows = contents.rows.values
    previous, following = rows["previous"], rows["next"]
    around = np.empty((4, len(positions)), np.intp)
    before, after = around[:2]
    before[:], after[:] = previous[positions], following[positions]
    after[after >= len(rows)] = 0  # a turn that came after the snapshot
    around[2], around[3] = previous[before], following[after]
    return np.where((around < len(allowed)) & allowed.take(around, mode="clip"), around, positions)


def _nearest(matcher: Matcher, count: int, allowed: Mask) -> list[Positions]:
    return [matcher.nearest_in_meaning(count, allowed), matcher.nearest_in_keywords(count, allowed)]
