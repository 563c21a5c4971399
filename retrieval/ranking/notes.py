"""Which later notes may have changed an earlier one, where their words must decide: vectors take twins for changes.

Of two notes that were written in turn and answer one question, the later is most likely the new answer. But notes
that were loaded in bulk, or are very many, are mostly entries of a catalogue, whose order says nothing.
"""

import numpy as np

from afterword.projections.records import text_of
from afterword.projections.view import View
from afterword.retrieval.index.column import Mask, Positions
from afterword.retrieval.index.contents import CHANGE, NOTE
from afterword.retrieval.ranking.changes import agree, in_one_sitting
from afterword.retrieval.ranking.matching import Matcher, from_baseline
from afterword.retrieval.text.notes import answer_alike, is_restated, tells_of

Pair = tuple[int, int]  # an earlier record and a later one

_LOAD, _MINUTE = 250, 60 * 10**6  # so many records within a minute are a load
_VERY_MANY = 10_000
_LEADS, _AS_WELL = 0.85, 0.7  # of the best similarity to the query, and of the earlier note's
_ALIKE = 0.4
_COVERS = 0.5  # of the query's keywords
_MOST_READ = 24


class Notes:
    def __init__(self, matcher: Matcher, view: View, current: Mask) -> None:
        self._matcher, self._contents, self._view = matcher, matcher.contents, view
        self._is_note = current & (matcher.contents.traits.values[: len(current)] & NOTE).astype(bool)
        self._are_very_many = np.count_nonzero(self._is_note) > _VERY_MANY

    def reworded(self, hits: Positions, near: Positions) -> dict[Pair, bool]:
        """Hits that answer the query, with later notes that do too. True is for nearly the same sentence."""
        old, new = (some[self._is_note.take(some)][:_MOST_READ] for some in (hits, near))
        if self._are_very_many or not (len(old) and len(new)):
            return {}
        matcher, rows, times = self._matcher, self._contents.rows.values, self._contents.at.values
        best, before, after = (matcher.similarities(some, None)[0] for some in (near[:1], old, new))
        gaps = times.take(new) - times.take(old)[:, None]
        may = (gaps + (new > old[:, None]) > 0) & (after >= _AS_WELL * before[:, None])
        may &= (before >= _LEADS * best)[:, None]
        if not may.any():
            return {}

        was, now = rows.take(old)[:, None], rows.take(new)
        said, saying = matcher.vectors.first_passages(old), matcher.vectors.first_passages(new)
        may &= from_baseline(np.vecdot(said[:, None], saying), matcher.baseline) >= _ALIKE
        may &= (matcher.weights @ (matcher.keywords(old) > 0) >= _COVERS)[:, None]
        may &= agree(was["subject"], now["subject"]) & (was["wording"] != now["wording"])
        may &= ~(in_one_sitting(was, now, gaps) | (self._are_loaded(old)[:, None] & self._are_loaded(new)))
        places, columns = may.nonzero()
        texts = self._texts(old[places], new[columns])
        asked = matcher.question.terms
        return {pair: is_restated(*both) for pair, both in texts.items() if answer_alike(*both, asked)}

    def are_only_entries(self, old: Positions, new: Positions) -> Mask:
        """By pair: both are in a catalogue, and nothing in their words says that one changes the other."""
        found: Mask = self._is_note.take(old) & self._is_note.take(new)
        if not self._are_very_many:
            found &= self._are_loaded(old) & self._are_loaded(new)
        traits = self._contents.traits.values
        found[found] = [
            not (is_restated(*both) or (traits[later] & CHANGE and tells_of(*both)))
            for (_, later), both in self._texts(old[found], new[found]).items()
        ]
        return found

    def _are_loaded(self, positions: Positions) -> Mask:
        """The rest of its load may be before it, after it, or half on each side."""
        last, times = self._view.position, self._contents.at.values
        if last <= _LOAD:
            return np.zeros(len(positions), dtype=bool)
        starts = np.clip(positions[:, None] - (_LOAD, _LOAD // 2, 0), 1, last - _LOAD)
        apart = times.take((starts, starts + _LOAD)) - times.take(positions)[:, None]
        return np.asarray((abs(apart) < _MINUTE).all(axis=0).any(axis=1))

    def _texts(self, old: Positions, new: Positions) -> dict[Pair, tuple[str, str]]:
        pairs = list(zip(old.tolist(), new.tolist(), strict=True))
        entries = self._view.entries(position for pair in pairs for position in pair)
        return {(one, later): (text_of(entries[one]), text_of(entries[later])) for one, later in pairs}
