"""Every place that holds a copy of what a scope was told, and how an erasure clears it.

Whoever adds a table or a file adds it to `PLACES`. A test fails until then.
"""

import itertools
import json
import re
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from hashlib import sha256
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import bindparam, column, delete, select, table

from afterword.ledger import chain, erasures, log
from afterword.ledger.locations import cache_home
from afterword.ledger.statements import among
from afterword.ledger.store import Store
from afterword.ledger.subjects import fold_subject, is_opaque
from afterword.projections.records import texts_in
from afterword.projections.scope import Scope
from afterword.projections.tables import in_scope, states
from afterword.projections.view import View
from afterword.projections.write.erasure import Sweep
from afterword.retrieval import receipts
from afterword.retrieval.advice_cache import forget_erased
from afterword.retrieval.index import stored
from afterword.retrieval.index.files import remove_files
from afterword.retrieval.receipts import Words
from afterword.retrieval.results import Request
from afterword.retrieval.text.terms import terms

_WORD = re.compile(r"[\w.@+#|-]*[\w+#]")
_PAYLOADS_AT_ONCE = 100
_WORDS_KEPT = 200_000
_LONGEST_NAME = 5  # in words

# The night's tables belong to a later layer, so they are known here by name.
_watches = table("night_watches", column("scope"), column("position"))
_reports = table("night_reports", column("scope"))
_DROP_WATCHES = delete(_watches).where(
    _watches.c.scope == bindparam("scope"), among(_watches.c.position, "positions")
)
_DROP_REPORT = delete(_reports).where(_reports.c.scope == bindparam("scope"))
_STILL_ABOUT = (
    select(states.c.position)
    .where(in_scope, states.c.subject == bindparam("subject"), states.c.erased.is_(None))
    .limit(1)
)


def _drop_vectors(scope: Scope, positions: Collection[int]) -> None:
    doomed = np.zeros(max(positions, default=0) + 2, dtype=bool)
    doomed[list(positions)] = True
    stored.remove(scope.store.vectors, scope.view().head.id, lambda some: doomed.take(some, mode="clip"))


def _drop_index_files(scope: Scope, _positions: Collection[int]) -> None:
    """Each URL of a database has a folder, and nothing says which URLs are one database. So all lose this scope's.

    For a scope of the same name in another database, that costs only the time to make its index again.
    """
    for cache in {scope.store.cache, *(() if scope.store.folder else cache_home().glob("*/"))}:
        remove_files(cache, scope.name)


def _drop_summaries(scope: Scope, _positions: Collection[int]) -> None:
    forget_erased(scope)


def _blank_receipts(scope: Scope, positions: Collection[int]) -> None:
    receipts.blank_numbered(scope, receipts.showing_any(scope, positions))


def _drop_watches(scope: Scope, positions: Collection[int]) -> None:
    scope.store.ledger.write(_DROP_WATCHES, scope=scope.view().head.id, positions=list(positions))


def _drop_report(scope: Scope) -> None:
    scope.store.ledger.write(_DROP_REPORT, scope=scope.view().head.id)


def _drop_hook_sessions(scope: Scope, part: str = "") -> None:
    folder = sha256(f"{scope.store.location}\n{scope.name}".encode(errors="replace")).hexdigest()[:20]
    shutil.rmtree(cache_home() / "hooks" / folder / part, ignore_errors=True)


def _drop_hook_notices(scope: Scope, _positions: Collection[int]) -> None:
    _drop_hook_sessions(scope, "notices")


def _drop_hook_bookmarks(scope: Scope, _positions: Collection[int]) -> None:
    _drop_hook_sessions(scope, "bookmarks")


def _drop_hook_failures(scope: Scope) -> None:
    file, name = cache_home() / "hooks" / "failures.jsonl", json.dumps(scope.name).encode()
    with suppress(FileNotFoundError):
        lines = file.read_bytes().splitlines(keepends=True)
        if len(kept := [line for line in lines if name not in line]) < len(lines):
            file.write_bytes(b"".join(kept))


def _drop_name(scope: Scope) -> None:
    with scope.store.ledger.transaction() as connection:
        if erasures.is_emptied(connection, log.lock_head(connection, scope.name)):
            erasures.take_name(connection, scope.name)


class Place(NamedTuple):
    names: tuple[str, ...]  # tables, or patterns of files in a store's folder or in the cache folder
    holds: str
    clear: Callable[[Scope, Collection[int]], None] | None = None  # given the erased positions
    clear_name: Callable[[Scope], None] | None = None  # once everything is erased


PLACES = (
    Place(("payloads",), "Every word. They are deleted in the erasure's own transaction."),
    Place(("vectors",), "What records mean.", _drop_vectors),
    Place(("index/*/*.index",), "Keywords, speakers and the values of fields.", _drop_index_files),
    Place((), "Summaries in this process. Indexes and other processes follow the ledger.", _drop_summaries),
    Place(("receipts",), "Queries, sessions, contexts and the scope's name.", _blank_receipts, receipts.drop),
    Place(("night_watches",), "Checksums of records' words.", _drop_watches),
    Place(("night_reports",), "The scope's name.", clear_name=_drop_report),
    Place(("hooks/*/notices/*",), "Rules that a person is yet to be told were learnt.", _drop_hook_notices),
    Place(("hooks/*/bookmarks/*",), "Checksums of what open sessions' transcripts say.", _drop_hook_bookmarks),
    Place(("hooks/*/*/*",), "Open sessions' names, and where their transcripts are.", None, _drop_hook_sessions),
    Place(("hooks/failures.jsonl",), "The scope's name.", clear_name=_drop_hook_failures),
    Place(("scopes", "api_keys"), "The scope's name. It goes last, as the rest is found by it.", None, _drop_name),
    Place(("topics/*.npy",), "Nothing of any scope's: what the profile has learnt from its own examples."),
    Place(("projects/*",), "Only the folder that hooks were installed in, which is in their settings too."),
    Place(("command-runs",), "Only how often an agent's command was run today."),
    Place(("*.db", "*.db-wal"), "Deleted rows, until `finish` scrubs each database."),
    Place(("events", "states", "links", "night_cursors", "night_reminders"), "No free text: names are tokens."),
    Place(("night_leases",), "Only that a night is under way."),
    Place(("draws",), "No free text. They stay, or a trial could not tell which outcomes it lacks."),
    Place(("unfinished_erasures", "afterword_version", "*.db-shm", "*.db.scrub", "*.lock"), "At most its number."),
)


def finish(store: Store, unfinished: list[tuple[str, int]]) -> None:
    """Clears every place after these erasures. It is safe to repeat, and to cut short."""
    for name, position in sorted(unfinished, key=lambda one: one[1] == erasures.THE_NAME):
        scope = Scope.of(store, name)
        view = scope.view()
        if position != erasures.THE_NAME:
            erased = set(view.entry(position).event.about)
            for clear in filter(None, (place.clear for place in PLACES)):
                clear(scope, erased)
        elif erasures.is_emptied(store.ledger, view.head):
            for clear_name in filter(None, (place.clear_name for place in PLACES)):
                clear_name(scope)
    for database in {store.ledger, store.vectors, store.receipts}:
        database.scrub()
    for name, position in unfinished:
        with store.ledger.transaction() as connection:
            erasures.end(connection, log.read_head(connection, name), position)


def drop_from_index(scope: Scope, positions: Collection[int]) -> None:
    """For an index that learns of an erasure, and may have stored the records again. It leaves the ledger alone."""
    for clear in (_drop_vectors, _drop_index_files, _drop_summaries):
        clear(scope, positions)


def revealing_receipts(scope: Scope, view: View, sweep: Sweep, judged: set[int]) -> list[int]:
    """The numbers of those that showed a record that the sweep erases, or whose own words would give one away.

    It passes over those that are `judged`, and adds the rest.
    """
    erased_terms, positions = _terms_in(one.payload for one in sweep.erased.values()), set(map(str, sweep.erased))
    name = set() if sweep.subject is None else set(terms(sweep.subject))
    opaque = sweep.subject.strip() if sweep.subject and is_opaque(sweep.subject) else None
    session = sweep.session
    telling = frozenset(erased_terms | name)
    telling_in = lru_cache(2**16)(lambda word: tuple(telling.intersection(terms(word))))
    found: list[int] = []
    suspects: dict[str, list[int]] = {}
    for number, hits, words in receipts.unread_words(scope, judged):
        if words.erased:
            continue
        text = "\n".join(texts_in(filter(None, _words_of(words))))
        said = set(itertools.chain.from_iterable(map(telling_in, text.split())))
        is_named = opaque in text if opaque else (name and name <= said) or (session and words.session == session)
        if sweep.everything or not positions.isdisjoint(hits) or is_named:
            found.append(number)
        else:
            for term in said & erased_terms:
                suspects.setdefault(term, []).append(number)

    # A word gives nothing away if a record that stays has it too.
    rare = _absent(set(suspects), (one.payload for one in view.scan() if one.position not in sweep.erased))
    return sorted(set(found).union(*(suspects[term] for term in rare)))


def _absent(wanted: set[str], payloads: Iterator[Any]) -> set[str]:
    """The terms that none of them has. Most words come again and again, and are cut into terms only once."""
    seen: set[str] = set()
    while wanted and (some := list(itertools.islice(payloads, _PAYLOADS_AT_ONCE))):
        new = set(" ".join(texts_in(some)).split()) - seen
        wanted = wanted.difference(terms(" ".join(new)))
        if len(seen) < _WORDS_KEPT:
            seen |= new
    return wanted


def names_any(view: View, request: Request, subjects: Collection[str]) -> bool:
    """Whether a request names one of these subjects, given as tokens, of whom nothing is on record any more."""
    names = set()
    for text in texts_in(_words_of(request)):
        written = _WORD.findall(text)
        words = [word for one in written for word in fold_subject(one).split("-")]
        names.update(written)
        names.update("-".join(words[a : a + n + 1]) for a in range(len(words)) for n in range(_LONGEST_NAME))
    tokens = (chain.token(view.head.secret, "subject", name) for name in names)
    return any(token in subjects and not view.run(_STILL_ABOUT, subject=token) for token in tokens)


def _words_of(request: Request | Words) -> list[Any]:
    return [request.query, request.session, request.context, request.where]


def _terms_in(values: Iterable[Any]) -> set[str]:
    return {term for text in texts_in(values) for term in terms(text)}
