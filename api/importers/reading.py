"""One file as it is being read, and how its entries follow on from what earlier imports wrote."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any

from afterword.conversations import Conversation, without_colours
from afterword.ledger.errors import InvalidInput
from afterword.masking import Masker
from afterword.projections import lineage
from afterword.projections.records import Record
from afterword.projections.write.intake import Step, digest, key_of
from afterword.retrieval.text.equivalence import unwrapped

# Where a value stands in its file, such as "line 3", and the value.
Placed = tuple[str, Any]

OVERRULED = "edits to records that were corrected, withdrawn or replaced since"
TORN = "torn lines, which are not valid JSON"
CUT_OFF = "last lines that were still being written"
_BY_IMPORT = "On import: "
_REWOUND = _BY_IMPORT + "it was rewound or edited away."


class Unrecognised(InvalidInput):
    """The file is of no format that can be imported. In a folder that is no fault."""


class NeedsWholeFile(Exception):
    """Only the end of the file is being read, and it refers to what came before."""


@dataclass
class Reading:
    name: str  # where the file came from, which for a pipe or an archive is not `path`
    path: Path
    masker: Masker
    others: set[Path]  # the files of the same import
    records: Callable[[str], list[Record]]  # those of a kind that the scope holds
    reached: Callable[[int], None]  # called with an offset in bytes
    folder: Path | None = None  # that was named, if the file was found in one
    link: Path | None = None  # if the file was reached through one
    format: str = ""
    skipped: Counter[str] = field(default_factory=Counter)
    named: list[tuple[str, str]] = field(
        default_factory=list
    )  # the place and the name of each step of a transcript
    earlier: Counter[str] | None = None  # if only the file's end is read, how often each name came before it

    @property
    def known_as(self) -> Path:
        return self.link or Path(self.name)

    def look_back(self) -> None:
        """A reader calls it at a line that cannot be understood without the whole of the file."""
        if self.earlier is not None:
            raise NeedsWholeFile

    def open(self) -> IO[str]:
        return open_text(self.path)

    def narrowed(self) -> "Reading":
        """For a second pass, which gives the keys that the file's entries had when less was masked."""
        return replace(self, masker=self.masker.narrowed(), skipped=Counter(), reached=lambda _offset: None)

    def conversation(self) -> Conversation:
        return Conversation(self.masker, self.skipped)

    def origin(self, identity: object = None) -> dict[str, Any]:
        """The entry of a record's `meta` that says where it came from."""
        origin = {"format": self.format, "file": self.name}
        return {"origin": origin if identity is None else origin | {"id": identity}}


def open_text(path: Path, errors: str = "strict") -> IO[str]:
    return path.open(encoding="utf-8-sig", errors=errors)


def name_of_session(reading: Reading, opening: object) -> str:
    """For a transcript that does not hold its own: its file's name, or from a pipe one made from its opening."""
    name = Path(reading.name.removesuffix(".gz"))
    return name.stem if name.suffix else f"chat-{digest(opening)[:12]}"


def as_typed(text: str) -> str:
    """Less what pasting brings with it: separate accents, no-break spaces and a terminal's colours."""
    return unicodedata.normalize("NFC", without_colours(text)).replace("\xa0", " ")


@contextmanager
def at_place(where: str) -> Iterator[None]:
    """Names the place in errors. Files of other programs may hold any type in any field."""
    try:
        yield
    except InvalidInput as error:
        raise InvalidInput(f"{where}: {error}") from None
    except KeyError as error:
        raise InvalidInput(f"{where}: the field {error} is missing") from None
    except (TypeError, AttributeError, IndexError, OverflowError):
        raise InvalidInput(f"{where}: a field is not of the type that this format has there") from None


# Conversations that branch


def abandoned(parents: Mapping[str, str | None], latest_first: Iterable[str], rivals: Container[str]) -> set[str]:
    """The messages that were rewound, edited or regenerated away, and all that followed them.

    Where `rivals` share a parent, the one that leads to the latest message stays. Nothing is lost for being
    merely unreachable from the end, as it is after a gap in the file.
    """
    chosen: dict[str, str] = {}
    children, seen, lost = defaultdict[str, list[str]](list), set(), []
    for name in latest_first:
        while name not in seen and (parent := parents.get(name)):
            seen.add(name)
            if name in rivals and chosen.setdefault(parent, name) != name:
                lost.append(name)
            name = parent
    for name, parent in parents.items():
        children[parent or ""].append(name)
    return set(lineage.walk(lost, lambda level: (child for one in level for child in children[one])))


def as_it_stands(conversation: Iterable[tuple[Step, bool]], reading: Reading) -> Iterator[Step]:
    """From steps, each with whether it was abandoned. An earlier import may have kept those, so they are
    taken back, and with them whatever was learnt from them."""
    last, keys = None, []
    for step, is_abandoned in conversation:
        if is_abandoned:
            keys.append(step.fields["key"])
        else:
            last = step.fields["key"]
            yield step
    reading.skipped["messages that were rewound, edited or regenerated away"] += len(keys)
    for key in keys:
        fields = {
            "kind": "correction",
            "reason": _REWOUND,
            "key": f"{key}/rewound",
        }
        yield Step(fields=fields, follows=(key,), in_favour_of=last)


def with_returns(steps: Iterable[Step], reading: Reading) -> Iterator[Step]:
    """Adds again the messages that an earlier import took back, and that prove to stand."""
    taken = {one.key for one in reading.records("message") if one.cause and one.cause.text == _REWOUND}
    for step in steps:
        key = step.fields["key"]
        yield step.model_copy(update={"fields": step.fields | {"key": f"{key}/returned"}}) if key in taken else step


# Entries that are edited between imports. An edit becomes the next version of its record.


def identity_of(*texts: str) -> str:
    """The same however the words are wrapped or encoded."""
    return digest([unwrapped(text).split() for text in texts])


def identity(record: Record) -> str:
    return str(record.meta["origin"]["id"])


def file_of(record: Record) -> str:
    return str(record.meta["origin"]["file"])


def is_moved(record: Record) -> bool:
    """Whether the file that it came from is no longer there."""
    return not Path(file_of(record)).exists()


class Versions:
    """What earlier imports of one format wrote, and the steps that follow on from it.

    A key is the entry's identity and a count of its versions. An erased record is missing here, so its
    key is made again, and the ledger passes over it.
    """

    def __init__(self, reading: Reading, kind: str) -> None:
        self._reading, self._kind = reading, kind
        self._prefix = key_of(reading.format, "")
        imported = [one for one in reading.records(kind) if (one.key or "").startswith(self._prefix)]
        self._by_id = {record.id: record for record in imported}
        self._latest = {identity(record): record for record in imported}
        self._by_file: defaultdict[str, list[Record]] = defaultdict(list)
        for record in self._latest.values():
            self._by_file[file_of(record)].append(record)

    def latest(self, name: str) -> Record | None:
        return self._latest.get(name)

    def retired(self, name: str) -> list[str]:
        """The key of what an entry that has come back follows, so that it is one chain to read and to erase."""
        return [str(one.key)] if (one := self.latest(name)) and is_retired_by_import(one) else []

    def get(self, record_id: str) -> Record | None:
        return self._by_id.get(record_id)

    def last_edit(self, record: Record) -> Record:
        return lineage.follow(record, self._edit_of)[-1]

    @property
    def files(self) -> list[str]:
        return list(self._by_file)

    def of_file(self, file: str) -> list[Record]:
        """Its entries as they stood when it was last imported."""
        return [record for record in self._by_file.get(file, ()) if not self._edit_of(record)]

    def is_overruled(self, record: Record) -> bool:
        """Whether anything but an import has retired it, or a version that came after it."""
        versions = map(self.get, self.later_ids(record))
        return any(one is None or (one.status == "withdrawn" and not is_retired_by_import(one)) for one in versions)

    def later_ids(self, record: Record) -> list[str]:
        """Its own, and those of the versions that came after it."""

        def after(ids: list[str]) -> list[str]:
            return [later for one in filter(None, map(self.get, ids)) for later in one.successors]

        return lineage.walk([record.id], after)

    def next_key(self, name: str) -> str:
        latest = self._latest.get(name)
        number = int(str(latest.key).rpartition("/")[2]) + 1 if latest else 1
        return f"{self._prefix}{digest(name)}/{number}"

    def version(
        self, name: str, fields: dict[str, Any], follows: Iterable[str], where: str, formerly: str = ""
    ) -> Step:
        """`formerly` is the name that it had when less was masked, under which it may have been erased."""
        meta = fields.get("meta", {}) | self._reading.origin(name)
        fields = fields | {"kind": self._kind, "key": self.next_key(name), "meta": meta}
        former = (self.next_key(formerly),) if formerly not in ("", name) else ()
        return Step(fields=fields, follows=tuple(follows), where=where, former_keys=former)

    def _edit_of(self, record: Record) -> Record | None:
        later = filter(None, map(self.get, record.successors))
        return next((one for one in later if one.meta.get("edits") == record.key), None)


def as_edit_of(record: Record, fields: dict[str, Any]) -> dict[str, Any]:
    meta = fields.get("meta", {}) | {"edits": record.key}
    return fields | {"reason": "Edited where it was imported from.", "meta": meta}


def unchanged(record: Record) -> Step:
    return Step(fields={"key": record.key})


def withdrawal(key: str, reason: str, at: object = None) -> Step:
    fields = {"kind": "withdrawal", "reason": _BY_IMPORT + reason, "key": f"{key}/withdrawal", "at": at}
    return Step(fields=fields, follows=(key,))


def is_retired_by_import(record: Record) -> bool:
    cause = record.cause
    return cause is not None and cause.kind == "withdrawal" and cause.text.startswith(_BY_IMPORT)
