"""Passages' vectors in memory, and FAISS over them."""

import threading
import zlib
from typing import Any, NamedTuple

import faiss
import numpy as np
from numpy.typing import NDArray

from afterword.retrieval.index.column import Column, Mask, Positions, Scores, distinct, largest
from afterword.retrieval.index.openmp import one_thread
from afterword.retrieval.index.shortlist import Shortlist

EXACT_UP_TO = 10_000  # passages. Past this, a compressed scan proposes and the stored vectors decide
_SCORED_DIRECTLY = 1_500  # a filter that leaves fewer records than this needs no index
_OVERFETCH = 3
_TRAINING_SAMPLE = 4_096
_RETRAIN_AT_GROWTH = 4
_STEP = 1_024  # rows turned into floats at once
# Only earlier releases have wheels for macOS 14.
_SCAN_TAKES_A_SELECTOR = [int(part) for part in faiss.__version__.split(".")[:2]] >= [1, 16]


class Passages(NamedTuple):
    """Some records' rows, record after record."""

    rows: Positions
    owners: Positions  # as places among the records
    is_first: Mask
    from_last: Positions  # 0 for a record's last


class Vectors:
    """Covers every position up to `position`. A record has a row for each of its passages.

    Rows are only added, and `_starts` last, so snapshots share it while it grows.
    """

    def __init__(self, width: int) -> None:
        self.width = width
        self._codes = Column(np.dtype((np.int8, (width,))))
        self._scales = Column(np.float32)
        self._owners = Column(np.int32)
        self._starts = Column(np.intp, [0, 0])  # position p has the rows from starts[p] to starts[p + 1]
        self._shortlists: dict[int, Shortlist] = {}  # by trait, made when needed
        self._search: Any = faiss.IndexScalarQuantizer(
            width, faiss.ScalarQuantizer.QT_fp16, faiss.METRIC_INNER_PRODUCT
        )
        self.trained_on = 0
        self._searching = threading.Lock()  # FAISS cannot add rows during a search

    def __len__(self) -> int:
        return len(self._owners)

    @property
    def position(self) -> int:
        return len(self._starts) - 2

    @property
    def size(self) -> int:
        """In bytes."""
        return len(self) * (self.width + int(self._search.code_size))

    def reserve(self, rows: int) -> None:
        self._codes.reserve(rows)

    def extend(self, block: NDArray[Any], position: int) -> None:
        """Takes the stored rows of all the records up to `position` that it does not have yet."""
        ends = block["position"].searchsorted(np.arange(self.position + 1, position + 1), "right")
        ends += len(self)
        self._codes.extend(block["code"])
        self._scales.extend(block["scale"])
        self._owners.extend(block["position"])
        self._starts.extend(ends)

    def without(self, erased: Mask) -> "Vectors":
        """A copy, since a recall may be under way in this one. `erased` is by position."""
        kept, made = ~erased.take(self._owners.values), Vectors(self.width)
        made._codes, made._scales, made._owners = (
            column.only(kept) for column in (self._codes, self._scales, self._owners)
        )
        made._starts = Column(np.intp, made._owners.values.searchsorted(np.arange(len(self._starts))))
        if self.trained_on and len(made) > max(EXACT_UP_TO, self.trained_on // 2):
            with self._searching:
                made._search, made.trained_on = faiss.clone_index(self._search), self.trained_on
            made._search.remove_ids(np.flatnonzero(~kept))
            # FAISS leaves old codes in the unused part of its last block, so that block is made again.
            left = made._search.ntotal
            made._search.remove_ids(np.arange(left - left % made._search.bbs, left))
        return made

    def compressed(self) -> Column:
        """The part that is slow to make again."""
        written = Column(np.uint8)

        def write(part: bytes) -> int:
            written.extend(np.frombuffer(part, np.uint8))
            return len(part)

        with self._searching, one_thread():
            self._bring_search_up()
            if self.trained_on:
                written.reserve(len(self) * self._search.code_size)
                faiss.write_index(self._search, faiss.PyCallbackIOWriter(write))  # type: ignore[attr-defined]
        return written

    def checksum(self, position: int) -> int:
        """Of which record each row belongs to, up to a position. A compressed search holds only rows."""
        return zlib.crc32(self._owners.values[: self._starts.values[position + 1]].data)

    def restore(self, compressed: Column, trained_on: int) -> None:
        if trained_on:
            with self._searching:
                self._search, self.trained_on = faiss.deserialize_index(compressed.values), trained_on

    def similarities(self, query: Scores, positions: Positions, last: Positions | None = None) -> Scores:
        """Three rows of cosines: of each record's best passage, of its first, and of the best of its `last` few.

        They are zero while it is not embedded.
        """
        rows, sizes, ends = self._rows_of(positions)
        firsts, found = ends - sizes, np.zeros((3, len(positions)), dtype=np.float32)
        cosines = np.full(len(rows) + 1, -1, np.float32)  # with one to spare, where the last record ends
        cosines[:-1] = self._cosines(query, rows)
        np.maximum.reduceat(cosines, firsts, out=found[0])
        cosines.take(firsts, out=found[1])
        if last is not None and last.any():
            bounds = ends.repeat(2)
            np.maximum(ends - last, firsts, out=bounds[::2])
            np.multiply(np.maximum.reduceat(cosines, bounds)[::2], last > 0, out=found[2])
        return found if sizes.all() else found * (sizes > 0)

    def passages(self, positions: Positions) -> Passages:
        rows, sizes, ends = self._rows_of(positions)
        owners = np.arange(len(positions)).repeat(sizes)
        to_come = ends.take(owners) - np.arange(len(rows))
        return Passages(rows, owners, to_come == sizes.take(owners), to_come - 1)

    def first_passages(self, positions: Positions) -> Scores:
        starts, ends = self._bounds(positions)
        if (embedded := ends > starts).all():
            return self.floats(starts)
        found = np.zeros((len(positions), self.width), dtype=np.float32)
        found[embedded] = self.floats(starts[embedded])
        return found

    def nearest(self, query: Scores, count: int, allowed: Mask) -> Positions:
        """About `count` of the allowed records, nearest first."""
        allowed = allowed[: self.position + 1]
        choices = int(np.count_nonzero(allowed))
        if choices <= count or (choices < _SCORED_DIRECTLY and 2 * choices < len(self)):
            return self.best_of(query, count, allowed.nonzero()[0])
        with self._searching, one_thread():
            rows = self._propose(query, count, allowed, choices)
        rows.sort()
        ranked = self._owners.values.take(rows.take(largest(self._cosines(query, rows), len(rows))))
        return np.array(list(dict.fromkeys(ranked.tolist()))[:count], np.intp)

    def best_of(self, query: Scores, count: int, positions: Positions) -> Positions:
        return positions.take(largest(self.similarities(query, positions)[0], count))

    def shortlist(self, traits: NDArray[np.uint8], trait: int) -> Shortlist:
        """The embedded records that have this bit set in `traits`, which is by position."""
        found, last = self._shortlists.get(trait), min(self.position, len(traits) - 1)
        if found is None or found.position < last:
            with self._searching:
                found = self._shortlists.setdefault(trait, Shortlist(self.width))
                for first in range(found.position + 1, last + 1, _STEP * 8):
                    end = min(first + _STEP * 8, last + 1)
                    records = first + (traits[first:end] & trait).nonzero()[0]
                    if len(records):
                        rows, sizes, _ = self._rows_of(records)
                        found.extend(records, records.repeat(sizes), self._codes.values.take(rows, axis=0))
                    found.position = end - 1
        return found

    def _propose(self, query: Scores, count: int, allowed: Mask, choices: int) -> Positions:
        self._bring_search_up()
        wanted = count * _OVERFETCH
        owners, within = self._owners.values, self._starts.values[len(allowed)]
        # A selector slows the compressed scan, and is not needed if most of the nearest will do.
        unfiltered = wanted * self.position // choices
        while self.trained_on and (4 * choices > self.position or not _SCAN_TAKES_A_SELECTOR):
            rows = self._search.search(query[None], min(unfiltered, self._search.ntotal))[1][0]
            rows = rows[(rows >= 0) & (rows < within)]
            rows = rows[allowed.take(owners.take(rows))]
            if len(distinct(owners.take(rows))) >= wanted // 2 or unfiltered >= self._search.ntotal:
                return np.asarray(rows)
            if _SCAN_TAKES_A_SELECTOR:
                break
            unfiltered *= 4
        bits = np.packbits(allowed.take(owners[:within]), bitorder="little")
        options = faiss.SearchParameters(sel=faiss.IDSelectorBitmap(bits))  # type: ignore[call-arg, arg-type]
        while True:
            rows = self._search.search(query[None], wanted, params=options)[1][0]
            # One long record can fill the list with its own passages.
            if rows[-1] < 0 or len(distinct(owners[rows])) >= count:
                return np.asarray(rows[rows >= 0])
            wanted *= 4

    def _bring_search_up(self) -> None:
        if self._search.ntotal == len(self):
            return
        if len(self) > max(EXACT_UP_TO, self.trained_on * _RETRAIN_AT_GROWTH):
            self._train()
        end = len(self)
        for start in range(self._search.ntotal, end, _STEP):
            self._search.add(self.floats(np.arange(start, min(start + _STEP, end))))

    def _train(self) -> None:
        per_code = next(size for size in (4, 3, 2, 1) if self.width % size == 0)
        search = faiss.IndexPQFastScan(self.width, self.width // per_code, 4, faiss.METRIC_INNER_PRODUCT)
        search.pq.cp.min_points_per_centroid = 1
        search.train(self.floats(np.linspace(0, len(self) - 1, _TRAINING_SAMPLE).astype(int)))
        self._search, self.trained_on = search, len(self)

    def _bounds(self, positions: Positions) -> tuple[Positions, Positions]:
        starts = self._starts.values
        return starts.take(positions, mode="clip"), starts[1:].take(positions, mode="clip")

    def _rows_of(self, positions: Positions) -> tuple[Positions, Positions, Positions]:
        """Their rows, how many each record has, and where each one's end among those."""
        starts, stops = self._bounds(positions)
        sizes = stops - starts
        ends = np.add.accumulate(sizes)
        rows = (stops - ends).repeat(sizes)
        return rows + np.arange(len(rows)), sizes, ends

    def _cosines(self, query: Scores, rows: Positions) -> Scores:
        # Row by row, unlike a matrix product: no BLAS threads, and no rounding that depends on the company.
        codes = self._codes.values.take(rows, axis=0).astype(np.float32)
        return np.asarray(np.vecdot(codes, query) * self._scales.values.take(rows))

    def floats(self, rows: Positions) -> Scores:
        found: Scores = self._codes.values.take(rows, axis=0).astype(np.float32)
        found *= self._scales.values.take(rows)[:, None]
        return found
