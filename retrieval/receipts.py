"""The log of recalls: who asked what, and what they were shown. It holds no record's text."""

import re
import secrets
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from hashlib import sha256
from itertools import islice
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import ColumnElement, bindparam, delete, func, literal_column, or_, select, text, update

from afterword.ledger import chain, limits
from afterword.ledger.errors import Conflict, InvalidInput, NotFound, StoreError
from afterword.ledger.statements import among, for_each
from afterword.ledger.tables import events
from afterword.ledger.times import from_micros, now, to_micros
from afterword.projections.scope import Scope
from afterword.projections.view import View
from afterword.projections.write.transaction import Author
from afterword.retrieval.receipt_model import Receipt
from afterword.retrieval.results import Request
from afterword.retrieval.tables import receipts

_ID = re.compile(r"r[0-3][0-9a-f]{15}")
_RANDOM_BITS = 10
_PAGE = 2_000
_NO_WORDS: dict[str, Any] = {"query": "", "session": None, "context": {}, "where": {}}

_in_scope = receipts.c.scope == bindparam("scope")
_ADD = text(
    "INSERT INTO receipts (scope, number, actor, audit, session, shown, receipt)"
    " VALUES (:scope, :number, :actor, :audit, :session, :shown, :receipt) "
    "ON CONFLICT (scope, number) DO NOTHING RETURNING number"
)
_NUMBERED = for_each(select(receipts.c.number, receipts.c.receipt).where(_in_scope), receipts.c.number, "numbers")
_FILED = for_each(select(receipts).where(_in_scope), receipts.c.number, "numbers")
_OUTLINES = (
    select(receipts.c.number, receipts.c.actor, receipts.c.shown)
    .where(receipts.c.scope == bindparam("scope"), receipts.c.audit == 0)
    .order_by(receipts.c.number.desc())
    .limit(bindparam("most"))
)
_SUMMARIES = (
    select(receipts.c.number, receipts.c.shown)
    .where(_in_scope, receipts.c.number > bindparam("after"), receipts.c.number < bindparam("before"))
    .order_by(receipts.c.number)
    .limit(bindparam("page"))
)
_HASHES = for_each(
    select(events.c.position, events.c.hash).where(events.c.scope == bindparam("scope")),
    events.c.position,
    "positions",
)
_HITS_ALONE = select(receipts.c.number).where(_in_scope, receipts.c.shown.not_like("%|%"))
_NOTE = (
    update(receipts)
    .values(shown=bindparam("summary"))
    .where(receipts.c.scope == bindparam("in_scope"), receipts.c.number == bindparam("which"))
)
_DROP = delete(receipts).where(_in_scope)
_DROP_SOME = _DROP.where(among(receipts.c.number, "numbers"))
_BLANK = (
    update(receipts)
    .values(session=None, receipt=bindparam("blanked"))
    .where(receipts.c.scope == bindparam("in_scope"), receipts.c.number == bindparam("which"))
)


def issue(
    scope: Scope,
    author: Author,
    request: Request,
    shown: Iterable[tuple[str, float]],
    *,
    head: int | None = None,
    wordless: bool = False,
    later: Mapping[str, Sequence[str]] | None = None,
    **facts: Any,
) -> Receipt:
    """Stores the receipt of a recall. `shown` holds ids with scores, and `facts` the other fields.

    `head` is where the ledger ended when the recall began. An onlooker's receipt keeps none of their words,
    which may be another tenant's.
    """
    fields = request.__dict__ | (_NO_WORDS if author.onlooker or wordless else {}) | facts
    fields.update(scope=scope.name, actor=author.actor, audit=author.onlooker, erased=wordless)
    fields["shown"] = [{"id": one, "score": score, "later": (later or {}).get(one, ())} for one, score in shown]
    while True:  # again only if another process has just taken the same number
        moment = now()
        number = _first_number(moment) + secrets.randbits(_RANDOM_BITS)
        fields.update(id=_id_of(number), number=number, recorded_at=from_micros(moment))
        receipt = Receipt.model_validate(fields)
        if scope.store.receipts.write(_ADD, **_row_of(scope, receipt)):
            _blank_if_overtaken(scope, receipt, receipt.position if head is None else head)
            return receipt


def _blank_if_overtaken(scope: Scope, receipt: Receipt, began_at: int) -> None:
    """An erasure that came during the recall may have read the receipts before this one was among them."""
    view = scope.view()
    if view.has_erasure_after(began_at):
        if view.head.name == scope.name:
            blank(scope, [receipt])
        else:
            drop(scope)
        scope.store.receipts.scrub()


def write(scope: Scope, new: Iterable[Receipt]) -> int:
    """Gives how many were added. One that is there already stays as it is."""
    with scope.store.receipts.transaction() as connection:
        return sum(len(connection.run(_ADD, **_row_of(scope, receipt))) for receipt in new)


def get(scope: Scope, receipt: str) -> Receipt:
    match = _ID.fullmatch(receipt.strip().lower())
    found = with_ids(scope, [match[0]]) if match else []
    if not found:
        raise NotFound(f"no receipt has the id {receipt!r:.60} in this scope")
    return found[0]


def listed(scope: Scope, *, limit: int | None = None, newest_first: bool = False, **filters: Any) -> list[Receipt]:
    """The `filters` are those of `_passing`."""
    column, showing = receipts.c, filters.get("showing")
    order = column.number.desc() if newest_first else column.number
    query = rest = select(column.receipt).where(*_passing(scope, **filters)).order_by(order)
    found: list[Receipt] = []
    while True:  # again only if some showed another ledger's event at that position
        page = [Receipt.model_validate_json(stored) for (stored,) in scope.store.receipts.run(rest.limit(limit))]
        found += (one for one in page if showing is None or _holds(one, showing))
        if limit is None or len(page) < limit or len(found) >= limit:
            return found[:limit]
        rest = query.where(column.number < page[-1].number if newest_first else column.number > page[-1].number)


def numbers(scope: Scope, **filters: Any) -> list[int]:
    """Of the receipts that pass these filters, none of which is parsed."""
    return [n for (n,) in scope.store.receipts.run(select(receipts.c.number).where(*_passing(scope, **filters)))]


def sizes(scope: Scope, *, limit: int | None, newest_first: bool, **filters: Any) -> list[int]:
    """The bytes in each receipt that `listed` would read, none of which is read."""
    order = receipts.c.number.desc() if newest_first else receipts.c.number
    query = select(func.length(receipts.c.receipt)).where(*_passing(scope, **filters)).order_by(order)
    return [size for (size,) in scope.store.receipts.run(query.limit(limit))]


def _holds(receipt: Receipt, record: str) -> bool:
    position = int(record.partition("-")[0])
    return all(shown.id == record for shown in receipt.shown if shown.position == position)


def _note_bundles(scope: Scope) -> dict[int, str]:
    """The first release noted only a recall's hits. The rest is worked out from its prompt, and noted, once.

    It gives the summaries that a read-only store could not keep, by number.
    """
    unkept: dict[int, str] = {}
    waiting = (number for (number,) in scope.store.receipts.run(_HITS_ALONE, scope=scope.name))
    while page := list(islice(waiting, _PAGE)):
        found = {one.number: _summary(one, _bundled_in(scope, one)) for one in numbered(scope, page)}
        try:
            with scope.store.receipts.transaction() as connection:
                for number, summary in found.items():
                    connection.run(_NOTE, summary=summary, in_scope=scope.name, which=number)
        except StoreError:
            unkept |= found
    return unkept


def _notes_bundles(receipt: Receipt) -> bool:
    return bool(receipt.bundled or receipt.situated or receipt.prepared or receipt.reminder)


def _bundled_in(scope: Scope, receipt: Receipt) -> Sequence[int]:
    from afterword.retrieval.citations import prompt_of

    if not _notes_bundles(receipt):
        with suppress(Conflict):  # it is of events that this ledger lacks
            held = {one.position for one in prompt_of(scope, receipt).shown}
            return sorted(held - {shown.position for shown in receipt.shown})
    return receipt.bundled


def _passing(
    scope: Scope,
    *,
    actor: str | None = None,
    session: str | None = None,
    showing: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    after: int = 0,
    before: int | None = None,
    audits: bool = False,
) -> list[ColumnElement[bool]]:
    """`showing` is a record's id. `after` and `before` are receipts' numbers, for paging.

    Auditors' receipts are left out unless asked for, so that nothing takes them for usage.
    """
    column = receipts.c
    tests: list[ColumnElement[bool]] = [column.scope == scope.name]
    if not audits:
        tests.append(column.audit == 0)
    if actor is not None:
        tests.append(column.actor == actor)
    if session is not None:
        tests.append(column.session == _digest(session))
    if showing is not None:
        position = f" {showing.partition('-')[0]} "
        unkept = [str(n) for n, summary in _note_bundles(scope).items() if position in summary]
        tests.append(
            or_(
                column.shown.like(f"%{position}%"),
                *([column.number.in_(map(literal_column, unkept))] if unkept else []),
            )
        )
    if since:
        tests.append(column.number >= _first_number(to_micros(since)))
    if until:
        tests.append(column.number < _first_number(to_micros(until) + 1))
    if after:
        tests.append(column.number > after)
    if before is not None:
        tests.append(column.number < before)
    return tests


def ids(scope: Scope, since: datetime | None, until: datetime) -> Iterator[str]:
    """Oldest first, auditors' too. It parses none of them."""
    after = _first_number(to_micros(since)) - 1 if since else 0
    return (_id_of(number) for number, _ in _summaries(scope, after, _first_number(to_micros(until) + 1)))


class Words(msgspec.Struct):
    """The part of a receipt that is the caller's own, which is read far sooner than the whole."""

    query: str = ""
    session: str | None = None
    context: Any = None
    where: Any = None
    erased: bool = False


_words_in = msgspec.json.Decoder(Words).decode


def unread_words(scope: Scope, read: set[int]) -> Iterator[tuple[int, list[str], Words]]:
    """The number, the hits' positions and the words of each receipt that is not in `read`, to which it adds them.

    One that was stored later can have an earlier number.
    """
    unread = ((number, shown) for number, shown in _summaries(scope) if number not in read)
    while page := dict(islice(unread, _PAGE)):
        read.update(page)
        for number, stored in scope.store.receipts.run(_NUMBERED, scope=scope.name, numbers=list(page)):
            yield number, _hits(page[number]), _words_in(stored)


def with_ids(scope: Scope, known: Iterable[str]) -> list[Receipt]:
    return numbered(scope, _numbers_of(known))


class Outline(NamedTuple):
    """The part of a receipt that can be read without parsing it."""

    id: str
    actor: str
    summary: str  # the positions of all that its prompt held, each between spaces

    @property
    def shown(self) -> list[int]:
        """The positions of its hits."""
        return list(map(int, _hits(self.summary)))


def outlines(scope: Scope, most: int) -> list[Outline]:
    """Newest first, and none of an auditor's."""
    rows = scope.store.receipts.run(_OUTLINES, scope=scope.name, most=most)
    return [Outline(_id_of(number), actor, shown) for number, actor, shown in rows]


def every(scope: Scope) -> Iterator[Receipt]:
    """Auditors' too, a page at a time."""
    after = 0
    while page := listed(scope, after=after, limit=_PAGE, audits=True):
        yield from page
        after = page[-1].number


def showing_any(scope: Scope, positions: Collection[int]) -> list[int]:
    """The numbers of those that showed one as a hit."""
    wanted = set(map(str, positions))
    return [number for number, shown in _summaries(scope) if not wanted.isdisjoint(_hits(shown))]


def holding_any(scope: Scope, positions: Collection[int]) -> dict[int, list[int]]:
    """By number, which of them each prompt held, as a hit or in a bundle."""
    wanted, unkept = set(map(str, positions)), _note_bundles(scope)
    return {
        number: held
        for number, shown in _summaries(scope)
        if (held := [int(one) for one in unkept.get(number, shown).split() if one in wanted])
    }


def last_shown(scope: Scope, positions: Collection[int]) -> dict[int, datetime]:
    """When each was last in a prompt, other than an auditor's."""
    wanted, found = set(map(str, positions)), dict[int, int]()
    page = select(receipts.c.number, receipts.c.shown).order_by(receipts.c.number.desc()).limit(_PAGE)
    before = None
    while wanted and (rows := scope.store.receipts.run(page.where(*_passing(scope, before=before)))):
        for before, shown in rows:
            held = wanted.intersection(shown.split())
            found |= {int(one): before for one in held}
            wanted -= held
    times = {one.number: one.recorded_at for one in numbered(scope, sorted(set(found.values())))}
    return {position: times[number] for position, number in found.items() if number in times}


def _hits(shown: str) -> list[str]:
    return shown.partition("|")[0].split()


def of_this_ledger(view: View, some: Sequence[Receipt]) -> list[Receipt]:
    """Leaves out those that speak of events which the ledger lacks, as receipts newer than its backup do.

    A position may hold another event by now, so only a whole id says what was shown.
    """
    within = [receipt for receipt in some if receipt.position <= view.head.position]
    positions = list({shown.position for receipt in within for shown in receipt.shown})
    held = {chain.event_id(*row) for row in view.run(_HASHES, positions=positions)} if positions else set()
    return [receipt for receipt in within if all(shown.id in held for shown in receipt.shown)]


def view_of(scope: Scope, receipt: Receipt) -> View:
    """The ledger as that recall read it."""
    view = scope.view()
    if not of_this_ledger(view, [receipt]):
        raise Conflict(f"receipt {receipt.id} read events that this ledger lacks, as after restoring a backup")
    return view.at(receipt.position)


def without_words(receipt: Receipt) -> Receipt:
    return receipt.model_copy(update=_NO_WORDS | {"erased": True})


def blank_numbered(scope: Scope, some: Iterable[int]) -> None:
    """A page at a time, so that recalls store theirs in between."""
    waiting = iter(some)
    while page := list(islice(waiting, _PAGE)):
        rows = scope.store.receipts.run(_NUMBERED, scope=scope.name, numbers=page)
        blank(scope, (Receipt.model_validate_json(stored) for _, stored in rows if not _words_in(stored).erased))


def blank(scope: Scope, touched: Iterable[Receipt]) -> None:
    """Takes the caller's words out of stored receipts."""
    rows = [(_stored(without_words(one)), scope.name, one.number) for one in touched if not one.erased]
    with scope.store.receipts.transaction() as connection:
        for blanked, name, number in rows:
            connection.run(_BLANK, blanked=blanked, in_scope=name, which=number)


def drop(scope: Scope) -> None:
    """Deletes all of the scope's, as each is filed under its name."""
    scope.store.receipts.write(_DROP, scope=scope.name)


def remove(scope: Scope, known: Iterable[str]) -> None:
    scope.store.receipts.write(_DROP_SOME, scope=scope.name, numbers=_numbers_of(known))


def _numbers_of(known: Iterable[str]) -> list[int]:
    return [int(one[1:], 16) for one in known]


def _id_of(number: int) -> str:
    return f"r{number:016x}"


def numbered(scope: Scope, numbers: list[int]) -> list[Receipt]:
    rows = sorted(scope.store.receipts.run(_NUMBERED, scope=scope.name, numbers=numbers))
    return [Receipt.model_validate_json(stored) for _, stored in rows]


def are_misfiled(scope: Scope, known: Iterable[str]) -> bool:
    """Whether a look-up by actor, session or record would miss one of them, or find it wrongly."""
    for stored in scope.store.receipts.run(_FILED, scope=scope.name, numbers=_numbers_of(known)):
        row = dict(zip(receipts.c.keys(), stored, strict=True))
        due = _row_of(scope, Receipt.model_validate_json(row["receipt"]))
        if "|" not in due["shown"] or "|" not in row["shown"]:  # what an old one bundled is noted only later
            row["shown"], due["shown"] = _hits(row["shown"]), _hits(due["shown"])
        if any(row[name] != due[name] for name in ("number", "actor", "audit", "session", "shown")):
            return True
    return False


def _summaries(scope: Scope, after: int = 0, before: int = limits.POSITION) -> Iterator[tuple[int, str]]:
    while rows := scope.store.receipts.run(_SUMMARIES, scope=scope.name, after=after, before=before, page=_PAGE):
        yield from rows
        after = rows[-1][0]


def _summary(receipt: Receipt, bundled: Sequence[int] | None) -> str:
    """It has no bar while what was `bundled` is not known."""
    rest = () if bundled is None else ("|", *bundled)
    return f" {' '.join(map(str, (*(shown.position for shown in receipt.shown), *rest)))} "


def _row_of(scope: Scope, receipt: Receipt) -> dict[str, Any]:
    return {
        "scope": scope.name,
        "number": receipt.number,
        "actor": receipt.actor,
        "audit": int(receipt.audit),
        "session": _digest(receipt.session),
        "shown": _summary(receipt, receipt.bundled if _notes_bundles(receipt) else None),
        "receipt": _stored(receipt),
    }


def _stored(receipt: Receipt) -> bytes:
    try:
        return receipt.model_dump_json(exclude_defaults=True).encode()
    except ValueError as error:
        raise InvalidInput("context or where holds half a surrogate pair, which is not text") from error


def _first_number(micros: int) -> int:
    return min(max(micros, 0) << _RANDOM_BITS, limits.POSITION)


def _digest(session: str | None) -> str | None:
    """Any name can be filed this way, even one that holds NUL."""
    return None if session is None else sha256(session.encode()).hexdigest()[:24]
