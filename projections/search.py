"""Finds events by the words that they hold, whatever their status. It needs no model and no index."""

import json
import re
from collections.abc import Iterable
from concurrent import futures
from functools import cache
from typing import Any

from sqlalchemy import Boolean, ColumnElement, Select, Text, bindparam, func, or_, select
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from afterword.ledger.database import Postgres
from afterword.ledger.envelope import Envelope, decode_envelope
from afterword.ledger.kinds.catalogue import RECORDS
from afterword.ledger.kinds.responses import Feedback
from afterword.ledger.statements import for_each
from afterword.ledger.subjects import is_opaque, normalise_subject
from afterword.ledger.tables import events, payloads
from afterword.projections.tables import links
from afterword.projections.view import View

_ESCAPE = "\\"  # PostgreSQL's own, as LIKE ANY takes no other
_LONG_SCAN = 2_000  # events
_SHORTEST_MISTAKEN = 3  # letters; a shorter word is in nearly every text anyway


class _Text(FunctionElement[str]):
    """A payload as text, for `_LikeAny`."""

    type = Text()
    inherit_cache = True


class _LikeAny(FunctionElement[bool]):
    """Whether a text fits one of some patterns, in any case of its ASCII letters."""

    type = Boolean()
    inherit_cache = True


@compiles(_Text, "sqlite")
def _text_on_sqlite(element: _Text, compiler: SQLCompiler, **options: Any) -> str:
    return f"CAST({compiler.process(element.clauses, **options)} AS TEXT)"


@compiles(_Text, "postgresql")
def _text_on_postgresql(element: _Text, compiler: SQLCompiler, **options: Any) -> str:
    return f"""lower(convert_from({compiler.process(element.clauses, **options)}, 'UTF8') COLLATE "C")"""


@compiles(_LikeAny, "sqlite")
def _like_on_sqlite(element: _LikeAny, compiler: SQLCompiler, **options: Any) -> str:
    text, *patterns = element.clauses
    return f"({compiler.process(or_(*(text.like(one, escape=_ESCAPE) for one in patterns)), **options)})"


@compiles(_LikeAny, "postgresql")
def _like_on_postgresql(element: _LikeAny, compiler: SQLCompiler, **options: Any) -> str:
    # Converting a payload costs more than searching it, so it is done once for all the patterns.
    text, *patterns = (compiler.process(one, **options) for one in element.clauses)
    return f"({text} LIKE ANY (ARRAY[{', '.join(patterns)}]))"


class _Naming(FunctionElement[bool]):
    """Whether an envelope fits a pattern. Its names are in lower case, so its bytes are searched as they are."""

    type = Boolean()
    inherit_cache = True


@compiles(_Naming)
def _naming(element: _Naming, compiler: SQLCompiler, **options: Any) -> str:
    name, envelope = (compiler.process(one, **options) for one in (element.clauses, events.c.envelope))
    if compiler.dialect.name == "sqlite":
        return f"(CAST({envelope} AS TEXT) LIKE {name})"
    return f"({envelope} LIKE ({name})::bytea)"


_TEXT = _Text(payloads.c.payload)
_PAYLOADS = select(payloads.c.position).where(
    payloads.c.scope == bindparam("scope"), payloads.c.position.between(bindparam("a"), bindparam("z"))
)
_ENVELOPES = select(events.c.envelope).where(events.c.scope == bindparam("scope"))
_UNFILED = _ENVELOPES.where(
    events.c.position > bindparam("after"),
    events.c.position <= bindparam("as_of"),
    _Naming("%inputs%") | _Naming("%replace%"),
)
_BY_A_METHOD = for_each(_ENVELOPES.where(_Naming("%method%")), events.c.position, "positions")


def holding(view: View, text: str, within: Iterable[int] | None = None) -> list[int]:
    """The positions of the events that hold each of these words, in any field, oldest first."""
    query = _PAYLOADS.where(*(_like(_without_names(word), word) for word in text.split()))
    if within is None:
        return _scan(view, query)
    rows = view.run(for_each(query, payloads.c.position, "within"), within=list(within), a=1, z=view.position)
    return sorted(position for (position,) in rows)


def of_person(view: View, name: str) -> list[int]:
    """The positions of the events that are about someone or were spoken by them, under any of their names."""
    keys = view.subject_tokens(name)
    aliased = (alias.payload.get(side) for alias in view.select(kinds=["alias"]) for side in ("subject", "same_as"))
    names = {name, *(one for one in aliased if one and view.token("subject", one) in keys)}
    spellings = names | {normalise_subject(one).replace("-", between) for one in names for between in "-_ "}
    # The first test only saves time: a pattern that opens with a quote has to be tried all along a payload.
    tests = (_like(_TEXT, *spellings, pattern=pattern) for pattern in ('%ker":"{}"%', '%"speaker":"{}"%'))
    spoken = _scan(view, _PAYLOADS.where(*tests))
    if any(map(is_opaque, names)):  # the search knows no case, and an id does
        theirs = set(map(normalise_subject, names))
        spoken = [
            one.position
            for one in view.streamed(spoken)
            if normalise_subject(one.payload.get("speaker", "")) in theirs
        ]
    return sorted({*spoken, *(entry.position for entry in view.select(subject=name))})


def responses_holding(view: View, records: Iterable[int], word: str, after: int) -> list[int]:
    """The positions of the events past `after` that are about one of these records, and hold this word."""
    linked = (links.c.scope == payloads.c.scope) & (links.c.position == payloads.c.position)
    query = select(links.c.position).join_from(links, payloads, linked)
    query = query.where(links.c.scope == bindparam("scope"), links.c.relation == "about", _like(_TEXT, word))
    query = query.where(links.c.position > after, links.c.position <= bindparam("as_of"))
    return sorted({n for (n,) in view.run(for_each(query, links.c.target, "records"), records=list(records))})


def with_unfiled_links(view: View, after: int) -> list[Envelope]:
    """Those past `after` with `inputs`, `replaces` or a `replacement`, which the table of links leaves out."""
    found = (decode_envelope(stored) for (stored,) in view.run(_UNFILED, after=after))
    return [one for one in found if one.inputs or one.replaces or one.replacement]


def methods_of(view: View, positions: Iterable[int]) -> list[str]:
    """For each of these events that a worker wrote, its method."""
    found = (decode_envelope(stored).method for (stored,) in view.run(_BY_A_METHOD, positions=list(positions)))
    return list(filter(None, found))


def _scan(view: View, query: Select[Any]) -> list[int]:
    """PostgreSQL's planner takes any scope for a small one, and gives it no second core. So it is asked twice."""
    if view.position < _LONG_SCAN or not isinstance(view.reader, Postgres):
        return sorted(position for (position,) in view.run(query, a=1, z=view.position))
    half = view.position // 2
    with futures.ThreadPoolExecutor(1) as other:
        early = other.submit(view.run, query, a=1, z=half)
        return sorted(position for (position,) in view.run(query, a=half + 1, z=view.position) + early.result())


def _like(text: ColumnElement[str], *words: str, pattern: str = "%{}%") -> ColumnElement[bool]:
    """Any of the words. Outside ASCII neither database folds case quickly, so each usual case is tried."""
    cases = (one for word in words for one in (word, word.lower(), word.upper(), word.title()))
    ways = {one.encode(errors="replace").lower().decode() for one in cases}
    stored = (json.dumps(one, ensure_ascii=False)[1:-1] for one in sorted(ways))
    return _LikeAny(text, *(pattern.format(re.sub(r"[%_\\]", r"\\\g<0>", one)) for one in stored))


def _without_names(word: str) -> ColumnElement[str]:
    """Or a search for "session" would find every event that has one."""
    text: ColumnElement[str] = _TEXT
    for name in _field_names() if len(word) >= _SHORTEST_MISTAKEN else ():
        if word.lower() in name:
            text = func.replace(text, f'"{name}":', "", type_=Text)
    return text


@cache
def _field_names() -> list[str]:
    return sorted({*Feedback.model_fields, *(name for schema in RECORDS.values() for name in schema.model_fields)})
