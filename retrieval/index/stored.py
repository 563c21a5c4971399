"""Vectors in the store, as int8 with a scale, so that nothing is embedded twice."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import bindparam, delete, select, text

from afterword.ledger.database import Database
from afterword.ledger.logging import get_logger
from afterword.projections.state import Entry
from afterword.retrieval.embedding.model import Model
from afterword.retrieval.index import recent
from afterword.retrieval.index.column import Mask, Scores
from afterword.retrieval.index.contents import mark_of
from afterword.retrieval.index.searchable import passages_of, sentences_of
from afterword.retrieval.tables import vectors

_log = get_logger(__name__)

Block = NDArray[Any]  # a row for each passage, in order of position
Unstored = dict[tuple[int, int], Scores]  # the first parts of a record that takes several calls, by mark and start

_KEY = ("scope", "model", "width", "last", "first")
_PUT = text(
    'INSERT INTO vectors (scope, model, width, "last", "first", block)'
    " VALUES (:scope, :model, :width, :last, :first, :block)"
    ' ON CONFLICT (scope, model, width, "last", "first") DO UPDATE SET block = excluded.block'
)
_ONE = [vectors.c[name] == bindparam(name) for name in _KEY]
_READ_ONE = select(vectors.c.block).where(*_ONE).with_for_update()
_DELETE_ONE = delete(vectors).where(*_ONE)
_KEYS = select(*(vectors.c[name] for name in _KEY)).where(vectors.c.scope == bindparam("scope"))
_ENDING_BETWEEN = (
    select(vectors.c.block)
    .where(*_ONE[:3], vectors.c.last.between(bindparam("a"), bindparam("z")))
    .order_by(vectors.c.last)
)
_ROUNDING = 1e-5
BLOCK_SPAN = 512  # a block never crosses a multiple of this position


@cache
def block_type(width: int) -> np.dtype[Any]:
    return np.dtype([("position", "<i4"), ("mark", "<u8"), ("scale", "<f4"), ("code", "i1", (width,))])


class _Passage(NamedTuple):
    entry: Entry
    mark: int
    text: str


def embed(model: Model, entries: Iterable[Entry], unstored: Unstored) -> Iterator[Block]:
    """Blocks of whole records, each as soon as the model has given it. If that fails, call it again."""
    waiting: list[_Passage] = []
    for entry in entries:
        sentences = sentences_of(entry.payload).embedded
        mark = mark_of(entry.hash, len(sentences))
        own = [_Passage(entry, mark, text) for text in (*passages_of(entry.payload), *sentences)]
        if waiting and len(waiting) + len(own) > model.texts_at_once:
            yield _block_of(model, waiting, unstored)
            waiting = []
        waiting += own
    if waiting:
        yield _block_of(model, waiting, unstored)


def _block_of(model: Model, passages: list[_Passage], unstored: Unstored) -> Block:
    parts = [(passages[0].mark, start) for start in range(0, len(passages), model.texts_at_once)]
    for mark, start in (part for part in parts if part not in unstored):
        texts = [(one.entry.event.session, one.text) for one in passages[start : start + model.texts_at_once]]
        unstored[mark, start] = recent.reusing(model, texts, model.embed_accepted)
    embedded = np.concatenate([unstored.pop(part) for part in parts])
    codes = np.rint(embedded * (127 / np.abs(embedded).max(axis=1, keepdims=True)))
    block = np.zeros(len(passages), block_type(model.width))
    block["position"], block["mark"] = [one.entry.position for one in passages], [one.mark for one in passages]
    block["code"], block["scale"] = np.nan_to_num(codes), 1 / np.linalg.norm(codes, axis=1)
    lacking = (passages[row].entry for row in np.flatnonzero(np.isnan(block["scale"])))
    if refused := {entry.position: entry.id for entry in lacking}:
        # Nothing of them is stored, so the next process asks again.
        _log.warning("the model refuses these records; only keywords find them", records=" ".join(refused.values()))
        return _only(block, ~np.isin(block["position"], list(refused)))
    return block


class StoredVectors:
    def __init__(self, database: Database, scope: int, model: Model) -> None:
        self._database = database
        self._key = {"scope": scope, "model": model.name, "width": model.width}
        self._type = block_type(model.width)

    def write(self, block: Block) -> None:
        first, last = block["position"][[0, -1]].tolist()
        with self._database.transaction() as connection:
            connection.run(_PUT, **self._key, first=first, last=last, block=block.tobytes())

    def read(self, first: int, last: int, marks: NDArray[np.uint64]) -> Block:
        """The rows of positions within one span. Those of another chain's events are passed over."""
        found: list[Block] = []
        seen = np.zeros(last + 1 - first, dtype=bool)
        for (stored,) in self._database.run(_ENDING_BETWEEN, **self._key, a=first, z=end_of_span(last)):
            block = _unpacked(stored, self._type)
            block = _only(block, (block["position"] >= first) & (block["position"] <= last))
            positions = block["position"]
            block = _only(block, (marks[positions] == block["mark"]) & ~seen[positions - first])
            block = _undamaged(block)
            seen[block["position"] - first] = True
            found.append(block)
        return joined(found, self._type)


def end_of_span(position: int) -> int:
    return position // BLOCK_SPAN * BLOCK_SPAN + BLOCK_SPAN - 1


def spans(first: int, last: int) -> Iterator[tuple[int, int]]:
    while first <= last:
        yield first, min(end_of_span(first), last)
        first = end_of_span(first) + 1


def joined(blocks: list[Block], row_type: np.dtype[Any]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    block = np.frombuffer(b"".join(block.tobytes() for block in blocks), row_type)
    return block.take(np.argsort(block["position"], kind="stable"))


def remove(database: Database, scope: int, is_doomed: Callable[[NDArray[Any]], Mask]) -> None:
    """Takes positions out of every model's blocks."""
    recent.forget()
    with database.transaction() as connection:
        for values in sorted(connection.run(_KEYS, scope=scope)):
            key = dict(zip(_KEY, values, strict=True))
            if not is_doomed(np.arange(key["first"], key["last"] + 1)).any():
                continue
            for (stored,) in connection.run(_READ_ONE, **key):
                block = _unpacked(stored, block_type(key["width"]))
                kept = _only(block, ~is_doomed(block["position"]))
                if not len(kept):
                    connection.run(_DELETE_ONE, **key)
                elif len(kept) < len(block):
                    connection.run(_PUT, **key, block=kept.tobytes())


def _unpacked(stored: bytes, row_type: np.dtype[Any]) -> Block:
    return np.frombuffer(b"" if len(stored) % row_type.itemsize else stored, row_type)


def _undamaged(block: Block) -> Block:
    """A scale makes its code's length 1, and so is a checksum of it. A damaged record is embedded again."""
    codes = block["code"].astype(np.float32)
    with np.errstate(all="ignore"):
        sound = np.abs(np.sqrt(np.vecdot(codes, codes)) * block["scale"] - 1) < _ROUNDING
    return block if sound.all() else block[~np.isin(block["position"], block["position"][~sound])]


def _only(block: Block, kept: Mask) -> Block:
    return block if kept.all() else block.compress(kept)
