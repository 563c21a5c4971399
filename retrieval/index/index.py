"""One scope's index, how it follows the ledger, and which indexes a process keeps in memory."""

import os
import threading
import time
from collections import OrderedDict
from typing import NamedTuple

import numpy as np

from afterword.ledger import chain, log
from afterword.ledger.errors import AfterwordError, InvalidInput
from afterword.ledger.kinds import catalogue
from afterword.ledger.logging import get_logger
from afterword.ledger.turns import can_hand_over, hand_over
from afterword.projections.scope import Scope
from afterword.projections.view import View, within_allowance
from afterword.retrieval.embedding.model import Model, OverQuota
from afterword.retrieval.embedding.selection import judge_again, model_for
from afterword.retrieval.erasure import drop_from_index
from afterword.retrieval.index import stored
from afterword.retrieval.index.contents import Contents, without
from afterword.retrieval.index.files import IndexFile, Saved, remove_files
from afterword.retrieval.index.vectors import Vectors

_log = get_logger(__name__)

SERVER_BACKLOG = 128  # records that a server embeds while its caller waits
_LONGEST_WAIT = 120  # seconds, for a rate limit. A longer one is the end of a budget
_SAVE_AFTER = 50  # events, or a fiftieth of the scope: a new process reads that many from the ledger
_BYTES_PER_EVENT = 300
_SHORT_RECORD = 400  # bytes
_SETTLE_AFTER = 50_000  # events in one catch-up, which bounds its memory


class Snapshot(NamedTuple):
    """What ranking reads, with no lock. Neither a later event nor an erasure changes what it holds."""

    contents: Contents
    vectors: Vectors

    def pending(self, as_of: int) -> int:
        """How many records up to that position are not embedded yet."""
        totals = self.contents.records_up_to.values
        return int(totals[as_of] - totals[min(self.vectors.position, as_of)])


class Index:
    """Read `snapshot`, which covers every view that `catch_up` has given.

    `contents` and `vectors` are the next one in the making, under `lock`, which is never held while the model runs.
    """

    def __init__(self, scope: Scope, model: Model) -> None:
        self.scope = scope
        self.model = model
        self.lock = threading.RLock()
        self._embedding = threading.Lock()
        self._unstored: stored.Unstored = {}
        self._rows_stored = 0
        self._file = IndexFile(scope.store.cache, scope.name, f"{model.name} {model.width}")
        self._start_from(None)
        self.snapshot = Snapshot(self.contents, self.vectors)
        self._opened = False
        self.size = 0  # in bytes, roughly

    def _start_from(self, saved: Saved | None) -> None:
        self.contents = saved.contents if saved else Contents()
        self.vectors = Vectors(self.model.width)
        self._saved_at = self.contents.position
        self._restorable = saved

    def catch_up(
        self, as_of: int | None = None, *, most_pending: int | None = None, progress: log.Progress | None = None
    ) -> View:
        """Gives a view of the ledger, now or `as_of` a position, all of which keywords now cover.

        Vectors cover it too, unless more than `most_pending` records wait: those are left to a thread.
        """
        while True:
            with self.lock:
                if not self._opened:
                    self._start_from(self._file.read())
                    self._opened = True
                self._follow(view := self.scope.view())  # to its end, since an erasure reaches into the past
                view, vectors = view if as_of is None else view.at(as_of), self.vectors
                if vectors.position >= view.position:
                    self._publish()
                    return view
                self._read_vectors(view)
                self._publish()
                self.size = self.contents.position * _BYTES_PER_EVENT + self.vectors.size
                if can_hand_over.get() and self._is_backlog_over(view, SERVER_BACKLOG):
                    hand_over()
                if most_pending is not None and self._is_backlog_over(view, most_pending):
                    if not self._embedding.locked():
                        threading.Thread(target=self._embed_in_background, args=(as_of,), daemon=True).start()
                    return view
            with self._embedding:
                within_allowance(None, self._embed, view, progress)
            with self.lock:
                self._save_if_due()
                # What was just written may be of a record that was erased meanwhile.
                self._follow(latest := self.scope.view())
                if self.vectors is not vectors:
                    self._read_vectors(latest)
                self._publish()
                if self.vectors is vectors:
                    return view

    @property
    def paid_for(self) -> tuple[int, int]:
        """It changes whenever the model has given something that need not be asked for again."""
        return self._rows_stored, len(self._unstored)

    def covers(self, view: View) -> bool:
        """Whether there is nothing to catch up with. It takes no lock."""
        contents, vectors = self.snapshot
        return self._opened and contents.head == view.head.hash and vectors.position >= view.position

    def _is_backlog_over(self, view: View, records: int) -> bool:
        """One long record takes as long to embed as many short ones."""
        if self._pending(view.position) > records:
            return True
        waiting = view.sizes(after=self.vectors.position, kinds=tuple(catalogue.RECORDS))
        return sum(waiting) > records * _SHORT_RECORD

    def _pending(self, as_of: int) -> int:
        return Snapshot(self.contents, self.vectors).pending(as_of)

    def _publish(self) -> None:
        self.snapshot = Snapshot(self.contents, self.vectors)

    def _follow(self, view: View) -> None:
        if self.contents.head == view.head.hash:
            return
        if not self._is_start_of(view):
            _log.info("the index is of another ledger; making it again", scope=self.scope.name)
            remove_files(self.scope.store.cache, self.scope.name)
            self._start_from(None)
        while (after := self.contents.position) < view.position:
            page = view.page_after(after)
            born = list(page.births(after))
            erased = [place for entry in born if entry.kind == "erasure" for place in entry.event.about]
            changed = list(page.changes(after))
            held = self.contents.held(erased)
            try:
                self.contents = self.contents.continued()
                if held:
                    judge_again(view)
                    self._forget(held)
                self.contents.extend(born, changed)
                if held:
                    drop_from_index(self.scope, erased)
            except BaseException:
                self._start_from(None)  # half a page would be wrong for good
                raise
            if page.position // _SETTLE_AFTER > after // _SETTLE_AFTER:
                self.contents.keywords.settle()

    def _forget(self, positions: list[int]) -> None:
        erased = np.zeros(self.contents.position + 1, dtype=bool)
        erased[positions] = True
        self.contents = without(self.contents, erased)
        self.vectors = self.vectors.without(erased)
        self._saved_at, self._restorable, self._unstored = 0, None, {}

    def _is_start_of(self, view: View) -> bool:
        position = self.contents.position
        if position > view.position:
            return False
        return self.contents.head == (view.entry(position).hash if position else chain.GENESIS)

    def _read_vectors(self, view: View) -> None:
        """Takes in stored vectors, as far as the first record that has none."""
        self.vectors.reserve(int(self.contents.records_up_to.values[-1]))
        for first, last in stored.spans(self.vectors.position + 1, view.position):
            block, missing = self._stored(view, first, last)
            if missing:
                self._restorable = None
                return
            self.vectors.extend(block, last)
            if (saved := self._restorable) and last >= saved.embedded:
                if self.vectors.checksum(saved.embedded) == saved.checksum:
                    self.vectors.restore(saved.compressed, saved.trained_on)
                self._restorable = None

    def _embed(self, view: View, progress: log.Progress | None) -> None:
        with self.lock:
            vectors, total = self.vectors, self._pending(view.position)
        while True:
            with self.lock:
                if self.vectors is not vectors or vectors.position >= view.position:
                    return
                first, last = next(stored.spans(vectors.position + 1, view.position))
                block, missing = self._stored(view, first, last)
            if (made := self._make_vectors(view, missing)) is None:
                continue
            block = stored.joined([block, *made], block.dtype)
            with self.lock:
                if self.vectors is not vectors:
                    return
                if vectors.position < first:
                    vectors.extend(block, last)
                    self.size += block.nbytes
                done = total - self._pending(view.position)
            if progress:
                progress(done, total)

    def _make_vectors(self, view: View, positions: list[int]) -> list[stored.Block] | None:
        """Stores and gives them. It gives up at an erasure, since the texts that it has read may be erased."""
        read_at, made = self.scope.view().position, []
        entries = (entry for entry in view.entries(positions).values() if entry.body)
        for new in stored.embed(self.model, entries, self._unstored):
            if len(new):
                self._store(view).write(new)
                self._rows_stored += len(new)
                made.append(new)
            if self.scope.view().has_erasure_after(read_at):
                # It may have cleared the store before that write.
                if erased := [n for n, one in view.entries(new["position"].tolist()).items() if not one.body]:
                    drop_from_index(self.scope, erased)
                return None
        return made

    def _embed_in_background(self, as_of: int | None) -> None:
        try:
            self.catch_up(as_of)
        except AfterwordError as error:
            _log.warning("cannot embed the backlog", scope=self.scope.name, cause=str(error))

    def _stored(self, view: View, first: int, last: int) -> tuple[stored.Block, list[int]]:
        """What the store holds for these positions, and the records among them that it lacks."""
        lacking = self.contents.kinds.values[first : last + 1] != 0
        if not lacking.any():
            return np.zeros(0, stored.block_type(self.model.width)), []
        block = self._store(view).read(first, last, self.contents.rows.values["mark"])
        lacking[block["position"] - first] = False
        return block, (np.flatnonzero(lacking) + first).tolist()

    def _store(self, view: View) -> stored.StoredVectors:
        return stored.StoredVectors(self.scope.store.vectors, view.head.id, self.model)

    def _save_if_due(self) -> None:
        position = self.vectors.position
        if position - self._saved_at >= max(_SAVE_AFTER, position // 50):
            self.contents = self.contents.continued()
            self.contents.keywords.settle()
            compressed, checksum = self.vectors.compressed(), self.vectors.checksum(position)
            self._file.write(Saved(self.contents, compressed, self.vectors.trained_on, position, checksum))
            self._saved_at = position


_MOST_INDEXES = 256

_kept: OrderedDict[tuple[str, str, str], Index] = OrderedDict()
_keeping = threading.Lock()


def _most_bytes() -> int:
    """The one in use is kept whatever its size."""
    megabytes = os.environ.get("AFTERWORD_INDEX_MEGABYTES", "").strip() or "512"
    if not megabytes.isdecimal():
        raise InvalidInput(f"AFTERWORD_INDEX_MEGABYTES: expected a whole number, not {megabytes!r:.40}")
    return int(megabytes) * 2**20


def index_of(scope: Scope, view: View | None = None) -> Index:
    """It outlives the `Memory`, so that opening a store again costs nothing. Call `catch_up` before use."""
    model = model_for(scope, view)
    key = (scope.store.location, scope.name, model.name)
    _ = model.width  # may ask an endpoint, so not under the lock
    with _keeping:
        was_last = bool(_kept) and next(reversed(_kept)) == key
        index = _kept[key] = _kept.pop(key) if key in _kept else Index(scope, model)
        index.scope, index.model = scope, model
        size, room = (0, 0) if was_last else (sum(kept.size for kept in _kept.values()), _most_bytes())
        while len(_kept) > 1 and (size > room or len(_kept) > _MOST_INDEXES):
            size -= _kept.popitem(last=False)[1].size
        return index


def caught_up_in_time(scope: Scope, progress: log.Progress | None) -> tuple[Index, View]:
    """It waits out the model's rate limit for as long as each wait gets it further."""
    index, stopped_at = None, None
    while True:
        try:
            index = index_of(scope)
            return index, index.catch_up(progress=progress)
        except OverQuota as error:
            reached = index.paid_for if index else ()
            if reached == stopped_at or error.seconds > _LONGEST_WAIT:
                raise
            stopped_at = reached
            _log.warning("waiting for the embedding model's rate limit", seconds=error.seconds)
            time.sleep(error.seconds)


def forget_all() -> None:
    """As in a new process. A forked child needs this: no thread of its own would release the parent's locks."""
    global _keeping
    _keeping = threading.Lock()
    _kept.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=forget_all)
