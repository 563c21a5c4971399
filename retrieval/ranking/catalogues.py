"""Notes that were loaded in bulk, or are very many, are mostly entries of a catalogue, whose order says nothing.

Vectors take two such entries for an old statement and a new one, so there the words must show the change.
"""

import numpy as np

from afterword.projections.records import text_of
from afterword.projections.view import View
from afterword.retrieval.index.column import Mask, Positions
from afterword.retrieval.index.contents import CHANGE, NOTE, Contents
from afterword.retrieval.ranking.matching import DAY
from afterword.retrieval.text.notes import is_restated, tells_of

_LOAD, _MINUTE = 250, 60 * 10**6  # so many notes within a minute are a load
_VERY_MANY = 10_000


def are_only_entries(contents: Contents, view: View, current: Mask, old: Positions, new: Positions) -> Mask:
    """By pair: both are in a catalogue, and nothing in their words says that the new one changes the old."""
    traits, times = (column.values[: len(current)] for column in (contents.traits, contents.at))
    is_note = current & (traits & NOTE > 0)

    def is_loaded(position: int) -> bool:
        around = slice(max(position - 2 * _LOAD, 0), position + 2 * _LOAD)
        return bool(np.count_nonzero(is_note[around] & (abs(times[around] - times[position]) < _MINUTE)) >= _LOAD)

    found: Mask = is_note.take(old) & is_note.take(new)
    if np.count_nonzero(is_note) <= _VERY_MANY:
        found &= times.take(new) - times.take(old) < DAY
        loaded = list(filter(is_loaded, {*old[found].tolist(), *new[found].tolist()}))
        found &= np.isin(old, loaded) & np.isin(new, loaded)
    entries = view.entries((*old[found].tolist(), *new[found].tolist()))
    for place in found.nonzero()[0]:
        was, now = text_of(entries[old[place]]), text_of(entries[new[place]])
        found[place] = not (is_restated(was, now) or (traits[new[place]] & CHANGE and tells_of(was, now)))
    return found
