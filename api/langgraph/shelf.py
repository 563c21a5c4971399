"""Which record holds each item now, kept up with the ledger."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from afterword.langgraph.items import Address, address_of
from afterword.ledger.kinds.catalogue import INTERPRETATIONS
from afterword.memory import Memory
from afterword.projections.records import Record

# These can reach any number of records that they do not name.
_SWEEPING = ("correction", "erasure")
_GONE = ("withdrawn", "erased")


@dataclass
class Slot:
    first: Record
    # One, unless two processes made the item at the same moment. Then the later stands.
    versions: list[Record] = field(default_factory=list)

    @property
    def latest(self) -> Record:
        return self.versions[-1]


class Shelf:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._position = 0
        self._namespaces: dict[tuple[str, ...], dict[str, Slot]] = {}
        self._addresses: dict[str, Address] = {}

    def catch_up(self) -> None:
        head = self._memory.position
        if head == self._position:
            return None
        kinds = [*INTERPRETATIONS, "withdrawal", *_SWEEPING]
        new = self._memory.records(kind=kinds, after=self._position, as_of=head)
        if self._position and any(record.kind in _SWEEPING for record in new):
            self._position, self._namespaces, self._addresses = 0, {}, {}
            return self.catch_up()
        for record in new:
            if record.status not in _GONE or record.successors:
                self._add(record)
            for earlier in record.about if record.kind == "withdrawal" else record.supersedes:
                self._remove(earlier)
        for record in new:
            if record.successors:
                self._remove(record.id)
        self._position = head
        return None

    def get(self, address: Address) -> Slot | None:
        namespace, key = address
        return self._namespaces.get(namespace, {}).get(key)

    def namespaces(self) -> list[tuple[str, ...]]:
        return list(self._namespaces)

    def under(self, prefix: tuple[str, ...]) -> Iterator[tuple[Address, Slot]]:
        for namespace, slots in self._namespaces.items():
            if namespace[: len(prefix)] == prefix:
                yield from (((namespace, key), slot) for key, slot in slots.items())

    def _add(self, record: Record) -> None:
        if record.kind == "fact" and (address := address_of(record)):
            namespace, key = self._addresses[record.id] = address
            self._namespaces.setdefault(namespace, {}).setdefault(key, Slot(record)).versions.append(record)

    def _remove(self, record_id: str) -> None:
        if record_id not in self._addresses:
            return
        namespace, key = self._addresses.pop(record_id)
        slots = self._namespaces[namespace]
        slots[key].versions = [version for version in slots[key].versions if version.id != record_id]
        if not slots[key].versions:
            del slots[key]
        if not slots:
            del self._namespaces[namespace]
