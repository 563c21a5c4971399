"""Every sentence that may belong in a profile, with its topic and weight. It follows the index."""

from collections.abc import Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from afterword.retrieval.embedding.model import Model
from afterword.retrieval.index.column import Column, Mask, Positions, Scores
from afterword.retrieval.index.contents import CHANGE, CODE_OF, Contents
from afterword.retrieval.index.index import Index, Snapshot
from afterword.retrieval.profile.topics import TOPICS, WEIGHT_OF, chances, reads_meaning
from afterword.retrieval.text.vocabulary import is_person

Table = NDArray[Any]

WHOLE = -1  # in place of a sentence's number
ROW = np.dtype(
    [
        ("position", "i4"),
        ("sentence", "i2"),  # its place from the last among those that are embedded
        ("vector", "i4"),  # its row among the index's vectors
        ("topic", "u1"),
        ("sure", "f4"),  # the chance of that topic
        ("weight", "f4"),
        ("copy", "f4"),  # the same for sentences that have the same vector
        ("speaker", "i4"),
        ("noted", "?"),  # it is a fact or a preference
        ("member", "u4"),
    ]
)
NOTED = (CODE_OF["fact"], CODE_OF["preference"])

_AT_ONCE = 1_024  # events
_SHORT, _ONE_LINE, _BRIEF, _CURT = 0.03, 0.3, 0.45, 0.7  # brevity: about 280 bytes, 95, 60 and 30
_FOR_A_MARK, _MARKED = 0.15, 0.65  # what each adds to a weight, and up to where
_FOR_DOUBT = 0.4
_UNKNOWN = 0.8  # the weight of a statement whose topic cannot be told
_ASKING = 0.6
_A_REMARK = 0.5  # the least weight of a sentence with no "I", in a message that has others


class Order(NamedTuple):
    """The weightiest rows. It holds for as long as the same rows reach their topics' bars."""

    bars: Scores = np.full(len(TOPICS) + 1, np.inf)
    reaching: bytes | None = None
    rows: Positions = np.zeros(0, int)


class Statements:
    """It keeps numbers alone, and none of anyone's words."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.vectors = snapshot.vectors  # an erasure makes others, and then these are made again
        self.position = 0
        self.rows = Column(ROW)
        self.positions = Column(np.int32)  # the rows' own, which are searched too often to lie among the rest
        self.spans: dict[int, tuple[int, int, bool]] = {}  # by row, once read: and whether it names an end
        self.lasting: dict[int, tuple[int, int]] = {}  # the spans of those that only a later record can end
        self.sources: dict[int, int | None] = {}  # by the row of a fact: that of the sentence it was drawn from
        self.about: dict[tuple[int, int], bool] = {}  # by row and later record: whether that is on its matter
        # These two are by how many rows of a topic were asked for.
        self.orders: dict[int, Order] = {}
        self.later: dict[int, tuple[int, dict[int, list[int]]]] = {}  # as of a position: what may change those

    def follow(self, snapshot: Snapshot, model: Model) -> None:
        end = min(snapshot.contents.position, snapshot.vectors.position)
        if self.position >= end:
            return
        people = people_in(snapshot.contents)
        while self.position < end:
            last = min(self.position + _AT_ONCE, end)
            rows = self._rows_of(np.arange(self.position + 1, last + 1), snapshot.contents, people, model)
            self.positions.extend(rows["position"])
            self.rows.extend(rows)
            self.position = last

    def _rows_of(self, positions: Positions, contents: Contents, people: Sequence[int], model: Model) -> Table:
        manner, kinds = contents.rows.values[positions], contents.kinds.values[positions]
        is_said = (kinds == CODE_OF["message"]) & np.isin(manner["speaker"], people)
        counts = manner["statements"].astype(int) * is_said
        # People leave out the "I", as in "Allergic to nuts", so a short text that asks nothing is read whole.
        is_short = is_said & (manner["brevity"] > _SHORT) & ~manner["relays"]
        is_whole = (counts == 0) & is_short & (manner["asking"] < _ASKING)
        is_whole |= is_said & is_brief(manner)
        is_whole |= np.isin(kinds, NOTED)
        found = self.vectors.passages(positions)
        is_own = found.from_last < counts[found.owners]
        # The other vectors of a short message are those of its sentences with no "I".
        has_remarks = is_short & ~is_whole & reads_meaning(model)
        kept = is_own | np.where(found.is_first, is_whole[found.owners], has_remarks[found.owners])
        owners = found.owners[kept]
        table = np.zeros(len(owners), ROW)
        if not len(table):
            return table
        vectors = self.vectors.floats(found.rows[kept])
        table["position"], table["vector"] = positions[owners], found.rows[kept]
        table["speaker"], table["noted"] = manner["speaker"][owners], ~is_said[owners]
        table["member"] = manner["member"][owners]
        table["sentence"] = np.where(found.is_first[kept], WHOLE, found.from_last[kept])
        table["copy"] = np.vecdot(vectors, np.sin(np.arange(vectors.shape[1], dtype=np.float32)))
        if not reads_meaning(model):  # then anything that they say of themselves may matter
            table["topic"] = len(TOPICS)
            table["weight"] = np.where((counts[owners] > 0) | ~is_said[owners], _UNKNOWN, 0)
            return table
        by_topic = chances(model, vectors)
        table["topic"], table["sure"] = by_topic.argmax(axis=1), by_topic.max(axis=1)
        # A sentence that is like none of the examples gets a little of every topic, and that must not add up.
        table["weight"] = np.vecdot(by_topic, WEIGHT_OF) * (1 - _FOR_DOUBT * (1 - by_topic.max(axis=1)) ** 2)
        # Names, numbers and outright changes are what a reader could not have guessed. They mark whole messages.
        marks = (manner["has_name"] | manner["has_number"]).astype(int) + manner["ends"]
        added = (_FOR_A_MARK * marks * (manner["brevity"] > _ONE_LINE))[owners] * (WEIGHT_OF[table["topic"]] > 0)
        table["weight"] = np.maximum(table["weight"], np.minimum(table["weight"] + added, _MARKED))
        # With no "I" in it, a request or a pleasantry says nothing of its speaker.
        is_idle = (counts[owners] == 0) & (table["sure"] > 0.5) & (WEIGHT_OF[table["topic"]] == 0)
        is_idle &= (table["topic"] == TOPICS.index("request")) | (manner["brevity"][owners] > _CURT)
        is_idle &= is_said[owners] & (contents.traits.values[table["position"]] & CHANGE == 0)
        is_idle |= ~(is_own | found.is_first)[kept] & (np.vecdot(by_topic, WEIGHT_OF) < _A_REMARK)
        return np.asarray(table[~is_idle])

    def vectors_of(self, rows: Table) -> Scores:
        return self.vectors.floats(rows["vector"])


def is_brief(manner: Table) -> Mask:
    """Such a message is shown whole, as its sentences lean on each other: "No tables. I hate them."."""
    is_plain = (manner["asking"] == 0) & ~manner["relays"]
    return np.asarray((manner["brevity"] > _BRIEF) & is_plain & (manner["statements"] < 2))


def people_in(contents: Contents) -> list[int]:
    """Speakers' codes."""
    return sorted({code for name, code in contents.speakers.copy().items() if is_person(name)})


_kept: WeakKeyDictionary[Index, Statements] = WeakKeyDictionary()


def statements_in(index: Index) -> tuple[Snapshot, Statements]:
    """The index's latest snapshot, and its statements as far as it is embedded. Only what is new is read."""
    with index.lock:
        snapshot, kept = index.snapshot, _kept.get(index)
        if kept is None or kept.vectors is not snapshot.vectors:
            kept = _kept[index] = Statements(snapshot)
        kept.follow(snapshot, index.model)
    return snapshot, kept
