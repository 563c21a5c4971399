"""A scope as it stood at one position."""

import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cache, cached_property
from itertools import accumulate, groupby
from typing import Annotated, Any, TypedDict, TypeVar, Unpack

from pydantic import PlainValidator
from sqlalchemy import ColumnElement, Select, bindparam, exists, func, select

from afterword.ledger import chain, limits, log
from afterword.ledger.errors import InvalidInput, NotFound, StoreError, TooLarge
from afterword.ledger.kinds.fields import Ref, id_of
from afterword.ledger.statements import among, for_each
from afterword.ledger.subjects import EXACT, exact_key, fold_subject, normalise_subject
from afterword.ledger.tables import payloads
from afterword.ledger.times import from_micros, now, parse_time, to_micros
from afterword.projections.lineage import REGISTER
from afterword.projections.state import Entry
from afterword.projections.tables import (
    BY_KEY,
    ENTRIES,
    ENTRIES_AT,
    STILL,
    as_of,
    entry_of,
    in_scope,
    links,
    states,
)

_GROUPED_DIGITS = re.compile(r"\d{1,3}(,\d{3})+")
_AS_PRINTED = re.compile(r".* \d\d?:\d\d(?P<seconds>:\d\d)?( UTC)?")
_INSTANT = timedelta(microseconds=1)


def _position_or_time(value: object) -> int | datetime:
    if not isinstance(value, str):
        return value if type(value) is int else parse_time(value, day_end=True)
    text = value.strip()
    if (text.removeprefix("-").isdecimal() or _GROUPED_DIGITS.fullmatch(text)) and len(text) < 20:
        return int(text.replace(",", ""))
    if text.lower() == "now":
        return from_micros(now())
    moment = parse_time(text, day_end=True)
    # Tables print times cut short, and one that is copied from there must take in the event that it stood beside.
    printed = _AS_PRINTED.fullmatch(text)
    return (
        moment.replace(second=moment.second if printed["seconds"] else 59, microsecond=999_999)
        if printed
        else moment
    )


def start_of(value: object) -> int | datetime:
    """The moment just before the day, minute or second that a time names, so that a span takes all of it in."""
    end = _position_or_time(value)
    if isinstance(end, int) or end.microsecond != 999_999:
        return end
    start = parse_time(value)
    return end if start == end else max(start, from_micros(0)) - _INSTANT


# A position, or a time by the ledger's own clock. A bare date means the end of that day in UTC.
AsOf = Annotated[int | str | date, PlainValidator(_position_or_time, json_schema_input_type=int | str)]
# The same, where a bare date means the start of that day.
Since = Annotated[int | str | date, PlainValidator(start_of, json_schema_input_type=int | str)]


class Filters(TypedDict, total=False):
    """`since` and `until` go by `at`. `within` holds the only positions that may pass."""

    kinds: Sequence[str]
    statuses: Sequence[str]
    subject: str | None
    session: str | None
    session_token: str | None
    actor: str | None
    since: datetime | None
    until: datetime | None
    after: int
    before: int | None
    within: list[int] | None
    newest_first: bool


# With a limit, a past state is found without reading all those that came after it.
_ONE = ENTRIES.where(in_scope, states.c.position == bindparam("position"), as_of).order_by(states.c.until).limit(1)
_BETWEEN = ENTRIES.where(in_scope, states.c.position.between(bindparam("a"), bindparam("z")), as_of).order_by(
    states.c.position
)
_SIZES = for_each(
    select(payloads.c.position, func.length(payloads.c.payload)).where(payloads.c.scope == bindparam("scope")),
    payloads.c.position,
    "positions",
)
_SHORT_AT = for_each(
    ENTRIES.where(in_scope, as_of, func.coalesce(func.length(payloads.c.payload), 0) <= bindparam("longest")),
    states.c.position,
    "positions",
)
_BIRTHS = ENTRIES.where(
    in_scope, states.c.position.between(bindparam("a"), bindparam("z")), states.c.since == states.c.position
).order_by(states.c.position)
_CHANGES = ENTRIES.where(
    in_scope, states.c.since > states.c.position, states.c.since.between(bindparam("a"), bindparam("z"))
).order_by(states.c.since, states.c.position)
_BYTES_OF = [
    rows.with_only_columns(func.sum(func.length(payloads.c.payload))).order_by(None) for rows in (_BIRTHS, _CHANGES)
]
_PAGE_BYTES = 4 * 2**20
_TO_TARGET = select(links.c.target, links.c.position).where(
    links.c.scope == bindparam("scope"),
    links.c.relation == bindparam("relation"),
    links.c.position <= bindparam("as_of"),
)
# As a subquery on an expression, so that the links are read first and the states only looked up.
_FROM_KINDS = exists().where(
    in_scope, states.c.position == links.c.position, as_of, among(states.c.kind + "", "kinds")
)
_LINKS = for_each(_TO_TARGET, links.c.target, "targets")
_LINKS_FROM_KINDS = for_each(_TO_TARGET.where(_FROM_KINDS), links.c.target, "targets")


class AllowanceSpent(TooLarge):
    """A call would read more than a server holds in memory for one caller."""


@dataclass
class _Allowance:
    most: int
    spent: int = 0

    def spend(self, size: int) -> None:
        self.spent += size
        if self.spent > self.most:
            raise AllowanceSpent(f"this would read more than {self.most:,} bytes of records; ask for fewer")


_allowance: ContextVar[_Allowance | None] = ContextVar("allowance", default=None)
_T = TypeVar("_T")


def within_allowance(most: int | None, work: Callable[..., _T], *arguments: Any) -> _T:
    """The entries that `work` looks up may hold `most` bytes in all. None is for work that streams."""
    token = _allowance.set(allowance := None if most is None else _Allowance(most))
    try:
        result = work(*arguments)
    finally:
        _allowance.reset(token)
    if allowance:
        allowance.spend(0)  # in case the work caught the error, and so gave only a part
    return result


def subject_key(entry: Entry) -> str | None:
    """Whom it is about, to compare with another's or with `View.subject_tokens`.

    The first release gave `aB3x` and `Ab3X` one token, so for such ids the payload's spelling decides.
    """
    token = entry.event.subject
    return token and (exact_key(entry.payload.get("subject", "")) or token)


class View:
    """Later writes do not show in it, except that an erasure shows at every position."""

    def __init__(self, reader: log.Reader, scope: str, head: log.Head, position: int | None = None) -> None:
        self.reader = reader
        self.scope = scope
        self.head = head  # the latest, whatever this view's position
        self.position = head.position if position is None else position

    def at(self, moment: AsOf) -> "View":
        when = _position_or_time(moment)
        if isinstance(when, datetime):
            when = View(self.reader, self.scope, self.head)._position_at(when)
        elif not 0 <= when <= self.head.position:
            raise InvalidInput(f"as_of: position {when} is outside the ledger, 0 to {self.head.position}")
        return View(self.reader, self.scope, self.head, when)

    def _position_at(self, moment: datetime) -> int:
        micros, clock = to_micros(moment), now()
        positions = range(1, self.position + 1)
        known = bisect_right(positions, micros, key=lambda n: self.entry(n).event.recorded_at)
        if known == self.position or self.entry(known + 1).event.recorded_at <= clock:
            return known
        # A clock that ran ahead has stamped all the rest, so only `at` can tell which came after the moment.
        since, until = from_micros(min(micros, clock) + 1), from_micros(clock)
        later = self.select(since=since, until=until, after=known, limit=1)
        return later[0].position - 1 if later else self.position

    def find(self, reference: Ref) -> Entry:
        return resolve(reference, self.entry, self.position)

    def with_key(self, key: str, actor: str | None = None) -> Entry | None:
        """The first event with this key: that actor's, or anyone's."""
        positions = sorted(n for (n,) in self.run(BY_KEY, key=self.token("key", key)) if n <= self.position)
        return next((one for one in map(self.entry, positions) if actor in (None, one.event.actor)), None)

    def entry(self, position: int) -> Entry:
        rows = self.run(_ONE, position=position)
        if not rows:
            raise _lacking(position)
        if allowance := _allowance.get():
            allowance.spend(len(rows[0][-1] or b""))
        return entry_of(rows[0])

    def entries(self, positions: Iterable[int]) -> dict[int, Entry]:
        """By position, in the order asked for."""
        wanted = list(dict.fromkeys(positions))
        rows = self._rows_at(wanted) if wanted else []
        found = {entry.position: entry for entry in map(entry_of, rows)}
        try:
            return {position: found[position] for position in wanted}
        except KeyError as missing:
            raise _lacking(missing.args[0]) from None

    def _rows_at(self, positions: list[int]) -> list[tuple[Any, ...]]:
        if not (allowance := _allowance.get()):
            return self.run(ENTRIES_AT, positions=positions)
        # Short ones need no measuring first, so nearly always this is the only query.
        rows = self.run(
            _SHORT_AT, positions=positions, longest=(allowance.most - allowance.spent) // len(positions)
        )
        if len(rows) == len(positions):
            allowance.spend(sum(len(row[-1] or b"") for row in rows))
            return rows
        allowance.spend(sum(size or 0 for _, size in self.run(_SIZES, positions=positions)))
        return self.run(ENTRIES_AT, positions=positions)

    def streamed(self, positions: Iterable[int]) -> Iterator[Entry]:
        """As `entries`, for work that keeps none: long ones are read a few at a time, and are not counted."""
        wanted = list(dict.fromkeys(positions))
        sizes = {row[0]: row[1] or 0 for row in self.run(_SIZES, positions=wanted)} if wanted else {}
        totals = accumulate(sizes.get(position, 0) for position in wanted)
        for _, some in groupby(zip(wanted, totals, strict=True), lambda pair: pair[1] // _PAGE_BYTES):
            yield from within_allowance(None, self.entries, [position for position, _ in some]).values()

    def page_after(self, after: int) -> "View":
        """A view so far past a position that its `births` and `changes` fit in memory, however long they are."""
        count = min(log.PAGE, self.position - after)
        while count > 4:
            size = sum(self.run(total, a=after + 1, z=after + count)[0][0] or 0 for total in _BYTES_OF)
            if size <= _PAGE_BYTES:
                break
            count = max(4, min(count // 2, count * _PAGE_BYTES // size))
        return self.at(after + count)

    def scan(self, after: int = 0) -> Iterator[Entry]:
        """Every entry past a position, in order."""
        return self._pages(_BETWEEN, after)

    def births(self, after: int = 0) -> Iterator[Entry]:
        """Every entry past a position, in order, in the state that it was appended with."""
        return self._pages(_BIRTHS, after)

    def changes(self, after: int = 0) -> Iterator[Entry]:
        """Each new state that an event past `after` gave to an earlier entry, in order of `since`."""
        return self._pages(_CHANGES, after)

    def linked(self, targets: Iterable[int], relation: str, kinds: Collection[str] = ()) -> dict[int, list[int]]:
        """For each target, the positions that link to it: as evidence, about, contradicts or outcome.

        Outcomes are filed under `Entry.claim`.
        """
        found: dict[int, list[int]] = {target: [] for target in targets}
        if found:
            query = _LINKS_FROM_KINDS if kinds else _LINKS
            for target, position in sorted(self.run(query, targets=list(found), relation=relation, kinds=[*kinds])):
                found[target].append(position)
        return found

    def has_erasure_after(self, position: int) -> bool:
        return self.position > position and bool(self.positions(kinds=["erasure"], after=position))

    def rules(self) -> list[Entry]:
        """Those that are pinned and in use, oldest first."""
        ever = self.entries(self.linked([REGISTER], "pinned")[REGISTER])
        return [entry for entry in ever.values() if entry.is_rule]

    def select(self, *, limit: int | None = None, **filters: Unpack[Filters]) -> list[Entry]:
        """The entries that pass every filter given."""
        query, values, keys = self._matching(limit, **filters)
        chosen: list[Entry] = []
        while True:  # again only if some rows were of another id with the same token
            rows = self.run(query, **values)
            entries = self.entries(position for (position,) in rows).values()
            chosen += (entry for entry in entries if not keys or subject_key(entry) in keys)
            if limit is None or len(rows) < limit or len(chosen) >= limit:
                return chosen[:limit]
            values["before" if filters.get("newest_first") else "after"] = rows[-1][0]

    def positions(self, *, limit: int | None = None, **filters: Unpack[Filters]) -> list[int]:
        """Those of `select`, without reading the entries if that can be helped."""
        if filters.get("subject") is not None:
            return [entry.position for entry in self.select(limit=limit, **filters)]
        query, values, _ = self._matching(limit, **filters)
        return [position for (position,) in self.run(query, **values)]

    def sizes(self, *, limit: int | None = None, **filters: Unpack[Filters]) -> list[int]:
        """The bytes in each payload that `select` would read, none of which is read."""
        query, values, _ = self._matching(limit, **filters)
        positions = [position for (position,) in self.run(query, **values)]
        sizes = {row[0]: row[1] for row in self.run(_SIZES, positions=positions)} if positions else {}
        return [sizes.get(position, 0) for position in positions]

    def _matching(
        self,
        limit: int | None = None,
        *,
        kinds: Sequence[str] = (),
        statuses: Sequence[str] = (),
        subject: str | None = None,
        session: str | None = None,
        session_token: str | None = None,
        actor: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        after: int = 0,
        before: int | None = None,
        within: list[int] | None = None,
        newest_first: bool = False,
    ) -> tuple[Select[Any], dict[str, Any], set[str]]:
        """A query for positions, the values to run it with, and the `subject_key`s that its rows must have."""
        keys = set() if subject is None else self.subject_tokens(subject)
        folded = {self._folded_token(key[1:]) for key in keys if key.startswith(EXACT)}
        values = {
            # One kind's index is in order, so a limit need not read them all.
            "kind": kinds[0] if len(kinds) == 1 else None,
            "kinds": list(kinds) if len(kinds) > 1 else None,
            "statuses": list(statuses) or None,
            "subjects": sorted(keys | folded) or None,
            "session": session_token if session is None else self.token("session", session),
            "actor": actor,
            "earliest": since and to_micros(since),
            "latest": until and to_micros(until),
            "within": within,
            "most": limit,
        }
        given = frozenset(name for name, value in values.items() if value is not None)
        bounds = {"after": after, "before": limits.POSITION if before is None else before}
        return _selecting(given, "message" in kinds, newest_first), values | bounds, keys

    def token(self, purpose: chain.Purpose, name: str) -> str:
        return chain.token(self.head.secret, purpose, normalise_subject(name) if purpose == "subject" else name)

    def _folded_token(self, subject: str) -> str:
        return chain.token(self.head.secret, "subject", fold_subject(subject))

    def subject_tokens(self, subject: str, aliases: Iterable[Entry] | None = None) -> set[str]:
        """The `subject_key`s of the subject and of every name declared to be the same, by any alias or by these."""
        groups = self._aliases if aliases is None else self._grouped(aliases)
        return self._keys_of(subject).union(groups.get(self.token("subject", subject), ()))

    def _keys_of(self, subject: str) -> set[str]:
        return set(filter(None, (self.token("subject", subject), exact_key(subject))))

    @cached_property
    def _aliases(self) -> dict[str, set[str]]:
        return self._grouped(self.select(kinds=["alias"]))

    def _grouped(self, aliases: Iterable[Entry]) -> dict[str, set[str]]:
        groups: dict[str, set[str]] = {}
        for alias in aliases:
            if alias.state.withdrawn:
                continue
            if alias.body:
                keys = self._keys_of(alias.payload["subject"]) | self._keys_of(alias.payload["same_as"])
            else:
                keys = set(filter(None, (alias.event.subject, alias.event.same_as)))
            group = set[str]().union(*(groups.get(key, {key}) for key in keys))
            groups.update(dict.fromkeys(group, group))
        return groups

    def run(self, statement: Any, /, **parameters: Any) -> list[tuple[Any, ...]]:
        """Runs a statement on the read tables, with this view's `scope` and `as_of` filled in."""
        return self.reader.run(statement, scope=self.head.id, as_of=self.position, **parameters)

    def _pages(self, statement: Any, after: int) -> Iterator[Entry]:
        for first in range(after + 1, self.position + 1, log.PAGE):
            yield from map(entry_of, self.run(statement, a=first, z=min(first + log.PAGE - 1, self.position)))


def moment_of(view: View, as_of: AsOf | None) -> datetime | None:
    """The last instant that a view made with this `as_of` stands for. None if that is the present."""
    when = view.position if as_of is None else _position_or_time(as_of)
    if isinstance(when, datetime):
        return when if to_micros(when) < now() else None
    if view.position == view.head.position:
        return None
    return from_micros(view.at(view.head.position).entry(view.position + 1).event.recorded_at) - _INSTANT


@cache
def _selecting(given: frozenset[str], with_messages: bool, newest_first: bool) -> Select[Any]:
    """Made once for each set of filters, since making and compiling a query costs far more than running it."""
    column = states.c
    tests: dict[str, ColumnElement[bool]] = {
        "kind": column.kind == bindparam("kind"),
        "kinds": among(column.kind, "kinds"),
        "statuses": among(column.status, "statuses"),
        "subjects": among(column.subject, "subjects"),
        "session": column.session == bindparam("session"),
        "actor": column.actor == bindparam("actor"),
        "earliest": column.at >= bindparam("earliest"),
        "latest": column.at <= bindparam("latest"),
        "within": among(column.position, "within"),
    }
    # SQLite would walk the whole scope, unless it is asked for something that one index answers alone.
    # That of sessions is in order, so a limit need not read the whole session.
    indexed, narrow = states.alias().c, None
    if given.isdisjoint(("within", "session")):
        if "subjects" in given:
            narrow = among(indexed.subject, "subjects")
        elif "kinds" in given and not with_messages:
            narrow = among(indexed.kind, "kinds")
    position = column.position if narrow is None else indexed.position
    bounds = [position > bindparam("after"), position < bindparam("before")]
    if narrow is not None:
        bounds = [column.position.in_(select(position).where(indexed.scope == bindparam("scope"), narrow, *bounds))]
    # Only a status differs from one state to the next, and an index tells the last state without the table.
    then = as_of if "statuses" in given else (column.until == STILL) & (column.position + 0 <= bindparam("as_of"))
    query = select(column.position).where(
        in_scope, then, *(test for name, test in tests.items() if name in given), *bounds
    )
    query = query.order_by(column.position.desc() if newest_first else column.position)
    return query.limit(bindparam("most")) if "most" in given else query


def _lacking(position: int) -> StoreError:
    return StoreError(f"the read tables lack position {position}; run `verify`, then `rebuild`")


def resolve(reference: Ref, get: Callable[[int], Entry], last: int) -> Entry:
    """`get` knows the positions from 1 to `last`."""
    given = id_of(reference)
    match = chain.ID.fullmatch(given.strip().lower())
    if match and 1 <= int(match[1]) <= last:
        entry = get(int(match[1]))
        if entry.hash.hex().startswith(match[2]):
            return entry
    raise NotFound(f"nothing has the id {given!r:.90} in this scope, up to position {last}")
