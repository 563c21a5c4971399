"""A `BaseStore` in which a put is a revision and a delete a withdrawal."""

import asyncio
import threading
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from langgraph.config import get_config
from langgraph.store.base import (
    BaseStore,
    GetOp,
    InvalidNamespaceError,
    Item,
    ListNamespacesOp,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
)

from afterword.langgraph import items
from afterword.langgraph.items import Address, KeyIndex, Slot, has_fields, in_path
from afterword.ledger import limits
from afterword.ledger.errors import Conflict, InvalidInput, NotFound
from afterword.ledger.kinds import catalogue
from afterword.memory import Memory
from afterword.projections.records import Record
from afterword.projections.write.items import ITEM, is_same
from afterword.retrieval.results import Hit, Prepared

_STANDING = ("recorded", "provisional", "supported", "limited", "inconclusive", "disputed")
_DEEPER = 4
_MOST_NAMED = 200  # items that a recall is told of one by one; its receipt lists them


class AfterwordStore(BaseStore):
    """Keeps items as facts in `memory`'s scope. Every other record can be read under `("afterword",)`."""

    def __init__(self, memory: Memory) -> None:
        if not isinstance(memory, Memory):
            raise InvalidInput("memory: give a Memory, which serves the store's async methods too")
        self.memory = memory
        self._keys = KeyIndex(memory)
        self._lock = threading.Lock()

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """As in LangGraph's own stores, reads come before the batch's puts, and a key's last put wins."""
        ops = list(ops)
        puts = {(tuple(op.namespace), op.key): _checked(op) for op in ops if isinstance(op, PutOp)}
        results = [None if isinstance(op, PutOp) else self._read(op) for op in ops]
        for address, fields in puts.items():
            self._write(address, fields)
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, list(ops))

    def prepare(self, messages: Sequence[Any], **options: Any) -> Prepared:
        """`Memory.prepare`, from inside a graph. The session is the graph's `thread_id`, unless given."""
        if options.setdefault("session", _thread()) is None:
            raise InvalidInput("session: give one, or run the graph with a thread_id")
        return self.memory.prepare(messages, session=str(options.pop("session")), **options)

    async def aprepare(self, messages: Sequence[Any], **options: Any) -> Prepared:
        return await asyncio.to_thread(self.prepare, messages, **options)

    def record(self, namespace: tuple[str, ...], key: str) -> Record | None:
        """The record behind an item, for `feedback`, `history` and the other verbs."""
        slot = self._slot((tuple(namespace), key))
        return self.memory.get(slot.latest) if slot else None

    def _read(self, op: Op) -> Result:
        if isinstance(op, GetOp):
            return self._get(op)
        if isinstance(op, SearchOp):
            return self._search(op._replace(filter=items.as_filter(op.filter)))[op.offset : op.offset + op.limit]
        if isinstance(op, ListNamespacesOp):
            return self._namespaces(op)[op.offset : op.offset + op.limit]
        raise InvalidInput(f"{type(op).__name__} is not an operation on a store")

    def _slot(self, address: Address) -> Slot | None:
        with self._lock:
            self._keys.catch_up()
            slot = self._keys.get(address)
            return slot and Slot(slot.first, list(slot.versions))

    def _get(self, op: GetOp) -> Item | None:
        if op.namespace[:1] == (items.RECORDS,):
            try:
                record = self.memory.get(op.key)
            except (NotFound, InvalidInput):
                return None
            found = (
                items.item_of(record)
                if record.status in _STANDING and any(self._let_through([record], 1))
                else None
            )
        else:
            slot = self._slot((tuple(op.namespace), op.key))
            found = items.item_of(slot.latest, slot.first) if slot else None
        if found is None or found.namespace != tuple(op.namespace):
            return None
        return _plain(found)

    def _namespaces(self, op: ListNamespacesOp) -> list[tuple[str, ...]]:
        with self._lock:
            self._keys.catch_up()
            held = self._keys.namespaces()
        conditions = op.match_conditions or ()
        return sorted({one[: op.max_depth] for one in held if all(in_path(one, test) for test in conditions)})

    def _search(self, op: SearchOp) -> list[SearchItem]:
        """Those that recall finds, best first, and then the other items with no score, as LangGraph's stores do."""
        prefix, wanted = tuple(op.namespace_prefix), op.filter or {}
        if prefix[:1] == (items.RECORDS,):
            return self._search_records(op)
        with self._lock:
            self._keys.catch_up()
            slots = {address: (slot.latest, slot.first) for address, slot in self._keys.under(prefix)}
        allowed = {
            address: slot
            for address, slot in slots.items()
            if not wanted or has_fields(items.value_of(slot[0]), wanted)
        }
        found = []
        if op.query and (allowed or not prefix):
            one_by_one = bool(prefix and wanted) and len(allowed) <= _MOST_NAMED
            where = {items.HANDLES: [*map(items.handle, allowed if one_by_one else [prefix])]} if prefix else {}
            for hit in self._recall(op, sifted=bool(wanted) and not one_by_one, where=where):
                address = items.address_of(hit)
                if address in allowed and hit.meta.get(items.HANDLES):
                    found.append(items.item_of(*allowed.pop(address), score=hit.score))
                elif address is None and has_fields(items.value_of(hit), wanted):
                    found.append(items.item_of(hit, score=hit.score))
                if len(found) >= op.offset + op.limit:
                    break
        rest = list(allowed.values())[: op.offset + op.limit]
        return found + [items.item_of(*slot) for slot in rest]

    def _search_records(self, op: SearchOp) -> list[SearchItem]:
        kinds = [kind for kind in catalogue.RECORDS if op.namespace_prefix[1:] in ((), (kind,))]
        if not kinds:
            return []
        shown: Iterator[Record]
        if op.query:
            shown = self._recall(op, sifted=bool(op.filter), kinds=kinds)
        else:
            records = [one for one in self.memory.records(kind=kinds, status=_STANDING) if one.reach == "scope"]
            shown = self._let_through(records, op.offset + op.limit)
        found = (
            items.item_of(one, score=getattr(one, "score", None)) for one in shown if not items.address_of(one)
        )
        return list(islice((one for one in found if has_fields(one.value, op.filter or {})), op.offset + op.limit))

    def _let_through(self, records: Sequence[Record], at_once: int) -> Iterator[Record]:
        """Less what a trial withholds from the thread. A few at a time, since asking draws for them."""
        thread, step = _thread(), max(1, min(at_once, limits.HITS))
        for some in (records[start : start + step] for start in range(0, len(records), step)):
            withheld = self.memory.withheld([one.id for one in some], session=thread) if thread else ()
            yield from (one for one in some if one.id not in withheld)

    def _recall(self, op: SearchOp, *, sifted: bool, **filters: Any) -> Iterator[Hit]:
        """A deeper recall ranks differently, so pages of one size all go deeper by the same steps.

        Where hits are sifted afterwards, it asks for as many as can be had.
        """
        query, given = (op.query or "")[: limits.QUERY], set[str]()
        k = limits.HITS if sifted else max(1, min(op.limit, limits.HITS))
        while True:
            hits = self.memory.recall(query, k=k, session=_thread(), **filters).hits
            yield from (hit for hit in hits if hit.id not in given)
            if len(hits) < k or k == limits.HITS:
                return
            given, k = given | {hit.id for hit in hits}, min(k * _DEEPER, limits.HITS)

    def _write(self, address: Address, fields: dict[str, Any] | None) -> None:
        while True:
            slot = self._slot(address)
            try:
                return self._replace(slot.versions if slot else [], fields)
            except Conflict:
                # Another writer got there first, so this one follows it. Any other conflict would recur.
                if self._slot(address) == slot:
                    raise

    def _replace(self, versions: list[Record], fields: dict[str, Any] | None) -> None:
        if fields is None:
            for version in versions:
                self.memory.withdraw(version, reason="Deleted through LangGraph.")
        elif not versions:
            self.memory.interpret(kind="fact", **fields)
        else:
            *twins, latest = versions
            self._replace(twins, None)
            reason = "Put through LangGraph."
            if not is_same(latest.meta.get(ITEM), item := fields["meta"][ITEM]):
                self.memory.revise(latest, reason=reason, **fields)
            elif items.value_of(latest) == item["value"]:
                # The same claim again keeps the support that it has earned.
                self.memory.revise(latest, latest.text, reason=reason, wording_only=True, meta=latest.meta)
            else:  # the first release edited the text alone, and a new text with that copy would pass for an edit
                self._replace([latest], None)
                self._replace([], fields)


def _checked(put: PutOp) -> dict[str, Any] | None:
    if put.namespace[:1] == (items.RECORDS,):
        raise InvalidNamespaceError(f"{items.RECORDS!r} is for reading; write such records through `Memory`")
    return None if put.value is None else items.fields_of(put)


def _plain(found: SearchItem) -> Item:
    return Item(
        value=found.value,
        key=found.key,
        namespace=found.namespace,
        created_at=found.created_at,
        updated_at=found.updated_at,
    )


def _thread() -> str | None:
    """The running graph's, which is its session."""
    try:
        thread = get_config().get("configurable", {}).get("thread_id")
    except RuntimeError:  # no graph is running
        return None
    return str(thread or "").strip()[: limits.NAME] or None
