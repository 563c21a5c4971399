"""A scope as a JSON Lines file: a header, then every event as it is stored, then the receipts.

docs/reference/formats.md describes it for those who write their own verifier.
"""

import gzip
import os
import tempfile
import zlib
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import nullcontext
from functools import partial
from io import TextIOWrapper
from itertools import islice, takewhile
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any, Final, Literal, cast

import msgspec
from pydantic import ValidationError

from afterword.ledger import erasures, log
from afterword.ledger.chain import StoredEvent
from afterword.ledger.errors import Conflict, InvalidInput, NewerStore
from afterword.ledger.kinds.fields import Model, explain
from afterword.ledger.store import refuse_overwriting_a_store
from afterword.ledger.verification import Checkpoint, Verification, Verifier, refuse_overwriting_the_key
from afterword.memory import scope_behind
from afterword.operations.erasure import finish_erasures
from afterword.projections.scope import Scope
from afterword.retrieval import receipts
from afterword.retrieval.receipt_model import Receipt

if TYPE_CHECKING:
    from afterword.memory import Memory

FORMAT: Final = 1
_GZIP = b"\x1f\x8b"

_File = str | os.PathLike[str]
_Hex = Annotated[str, msgspec.Meta(pattern="^([0-9a-f]{2})*$")]


class _Header(msgspec.Struct, forbid_unknown_fields=True):
    afterword_export: Literal[1]
    scope: str
    secret: _Hex
    position: Annotated[int, msgspec.Meta(ge=0)]
    hash: _Hex


class _EventLine(msgspec.Struct, forbid_unknown_fields=True):
    position: int
    hash: _Hex
    envelope: str
    salt: _Hex | None
    payload: str | None


class _ReceiptLine(msgspec.Struct, forbid_unknown_fields=True):
    receipt: dict[str, Any] | None = None
    receipts: int | None = None  # the last line counts them


class Transfer(Model):
    """What an export wrote, or what a restore added."""

    scope: str
    events: int
    receipts: int
    position: int
    hash: str


def export(memory: "Memory", to: _File | IO[bytes], progress: log.Progress | None = None) -> Transfer:
    """Writes the whole scope. A file appears only once it is whole and sound, and only its owner can read it."""
    if not isinstance(to, str | os.PathLike):
        return _write(memory, to, progress)
    scope = scope_behind(memory, "audit", "export")
    refuse_overwriting_a_store(to)
    refuse_overwriting_the_key(to)
    try:
        if not scope.view().position and Path(to).is_file() and Path(to).stat().st_size:
            raise InvalidInput(f"{to}: it exists, and scope {scope.name} has no event to put in its place")
        with tempfile.TemporaryDirectory(dir=Path(to).parent, prefix=".afterword-") as folder:
            partial = Path(folder) / "export"
            partial.touch(0o600)
            with partial.open("wb") as file:
                packed = Path(to).suffix.lower() == ".gz"
                with gzip.GzipFile("", "wb", 6, file) if packed else nullcontext(file) as stream:
                    report = _write(memory, cast(IO[bytes], stream), progress)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(to)
    except OSError as error:
        raise InvalidInput(f"{to}: cannot be written: {error.strerror}") from None
    return report


def is_export(first_line: str) -> bool:
    return '"afterword_export"' in first_line[:40]


def verify_export(path: _File, checkpoint: Checkpoint | None = None, public_key: str | None = None) -> Verification:
    """Needs no store."""
    lines = _lines(path)
    header, verifier = _header(path, lines), Verifier(checkpoint, public_key)
    verifier.secret = bytes.fromhex(header.secret)
    verifier.check(_events(path, lines, header))
    report = verifier.finish(header.position, bytes.fromhex(header.hash))
    if report.ok:
        deque(_receipts(path, lines, header.scope), maxlen=0)  # raises if they are cut short or malformed
    return report


def restore(memory: "Memory", path: _File, progress: log.Progress | None = None) -> Transfer:
    """Adds what the scope lacks, with the same ids and hashes. One chain must be the start of the other."""
    scope = scope_behind(memory, "admin", "restore")
    for fault in verify_export(path).faults[:1]:
        raise InvalidInput(f"{path}: the export is damaged at position {fault.position}: {fault.problem}")

    lines = _lines(path)
    header = _header(path, lines)
    with scope.transaction() as tx:
        held = tx.position
        if not held:
            tx.secret = bytes.fromhex(header.secret)
        for event in _events(path, lines, header):
            if event.position > held:
                tx.adopt(event)
            elif event.position == min(held, header.position) and tx.entries.get(event.position).hash != event.hash:
                raise Conflict(f"{path}: scope {scope.name} holds another ledger; restore into an empty scope")
            if progress and event.position % log.PAGE == 0:
                progress(event.position, header.position)
    erased_anew = bool(erasures.unfinished(scope.store.ledger))
    finish_erasures(scope.store)

    # An erasure since the export may have had reason to blank any of its receipts.
    outdated = scope.view().has_erasure_after(header.position)
    arriving, added, is_erased = _receipts(path, lines, scope.name), 0, dict[int, bool]()
    while page := list(islice(arriving, log.PAGE)):
        added += receipts.write(scope, map(receipts.without_words, page) if outdated else page)
        is_erased |= {one.number: one.erased for one in page}
    receipts.blank_numbered(scope, filter(is_erased.get, is_erased))
    if erased_anew:
        _finish_imported_erasures(scope, is_erased.keys(), was_here=bool(held))
    return Transfer(
        scope=scope.name, events=tx.position - held, receipts=added, position=tx.position, hash=tx.head.hash.hex()
    )


def _finish_imported_erasures(scope: Scope, exported: Collection[int], *, was_here: bool) -> None:
    """An erasure's event names no receipt, so those here that the export lacks lose their words too."""
    receipts.blank_numbered(scope, (one.number for one in receipts.every(scope) if one.number not in exported))
    scope.store.receipts.scrub()
    if was_here and not exported:  # as after an erasure of everything
        with scope.transaction() as tx:
            erasures.begin_with_name(tx.connection, tx.head)  # which does nothing if any record is left
        finish_erasures(scope.store)


def _write(memory: "Memory", file: IO[bytes], progress: log.Progress | None) -> Transfer:
    scope = scope_behind(memory, "audit", "export")
    # Receipts first, so that none speaks of a position past the head.
    last_receipt = max(
        (one.number for one in receipts.listed(scope, audits=True, newest_first=True, limit=1)), default=0
    )
    verifier = Verifier()
    with scope.store.ledger.snapshot() as connection:
        head = log.read_head(connection, scope.name)
        _put(file, _Header(FORMAT, scope.name, head.secret.hex(), head.position, head.hash.hex()))
        verifier.secret = head.secret
        verifier.check(_written(file, log.read_events(connection, head, progress)))
    written = 0
    for receipt in takewhile(lambda one: one.number <= last_receipt, receipts.every(scope)):
        _put(file, {"receipt": receipt.model_dump(mode="json", exclude_defaults=True)})
        written += 1
    _put(file, {"receipts": written})
    for fault in verifier.finish(head.position, head.hash).faults[:1]:
        raise Conflict(
            f"the ledger is damaged at position {fault.position}: {fault.problem}. `import` would refuse this"
            " export, so it goes only to a stream, such as standard output"
        )
    return Transfer(
        scope=scope.name, events=head.position, receipts=written, position=head.position, hash=head.hash.hex()
    )


def _written(file: IO[bytes], events: Iterable[StoredEvent]) -> Iterator[StoredEvent]:
    for event in events:
        position, envelope, event_hash, salt, payload = event
        said = (salt.hex(), payload.decode(errors="replace")) if salt and payload else (None, None)
        _put(file, _EventLine(position, event_hash.hex(), envelope.decode(errors="replace"), *said))
        yield event


def _put(file: IO[bytes], line: object) -> None:
    file.write(msgspec.json.encode(line) + b"\n")


_LONGEST_LINE = 256_000_000  # characters. Receipts once had no limit but that of a server's requests
_Lines = Iterator[tuple[int, str]]


def _lines(path: _File) -> _Lines:
    try:
        with Path(path).open("rb") as stored:
            plain = gzip.GzipFile(fileobj=stored) if stored.peek().startswith(_GZIP) else stored
            with TextIOWrapper(plain, encoding="utf-8-sig") as file:
                for number, line in enumerate(iter(partial(file.readline, _LONGEST_LINE), ""), 1):
                    if len(line) == _LONGEST_LINE:
                        raise InvalidInput(f"{path}, line {number}: it is longer than any line of an export")
                    if not line.isspace():
                        yield number, line
    except (OSError, UnicodeError, EOFError, zlib.error) as error:
        raise InvalidInput(f"{path}: {error}") from None


def _decode(path: _File, number: int, line: str, shape: type[Any]) -> Any:
    try:
        return msgspec.json.decode(line, type=shape)
    except msgspec.DecodeError as error:
        raise InvalidInput(f"{path}, line {number}: {error}") from None


def _header(path: _File, lines: _Lines) -> _Header:
    number, line = next(lines, (1, "{}"))
    version = _decode(path, number, line, dict).get("afterword_export")
    if isinstance(version, int) and version > FORMAT:
        raise NewerStore(f"{path} has export format {version}, from a newer Afterword; upgrade to read it")
    header: _Header = _decode(path, number, line, _Header)
    return header


def _events(path: _File, lines: _Lines, header: _Header) -> Iterator[StoredEvent]:
    for number, line in islice(lines, header.position):
        if '"receipt' in line[:20]:
            return  # too soon: the verifier names the events that are missing
        event: _EventLine = _decode(path, number, line, _EventLine)
        yield StoredEvent(
            event.position,
            event.envelope.encode(),
            bytes.fromhex(event.hash),
            None if event.salt is None else bytes.fromhex(event.salt),
            None if event.payload is None else event.payload.encode(),
        )


def _receipts(path: _File, lines: _Lines, scope: str) -> Iterator[Receipt]:
    for count, (number, line) in enumerate(lines):
        found: _ReceiptLine = _decode(path, number, line, _ReceiptLine)
        if found.receipt is None:
            if found.receipts != count or next(lines, None):
                raise InvalidInput(f"{path}, line {number}: expected the export to end here, with {count} receipts")
            return
        try:
            yield Receipt.model_validate(found.receipt | {"scope": scope})
        except ValidationError as error:
            raise InvalidInput(f"{path}, line {number}: {explain(error)}") from None
    raise InvalidInput(f"{path}: the export is cut short: its last line is missing")
