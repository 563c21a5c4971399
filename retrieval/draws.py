"""Each session's draws, kept apart from the ledger's lock and from receipts, and how they then reach the ledger.

A draw is stored before its prompt is returned, and the first to be stored holds for every process.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import msgspec
from sqlalchemy import bindparam, func, literal_column, select, text

from afterword.ledger import chain
from afterword.ledger.envelope import Draw
from afterword.ledger.kinds.housekeeping import Trial
from afterword.ledger.store import Store
from afterword.ledger.tables import scopes
from afterword.projections.trials import Session, sessions_in
from afterword.projections.view import View
from afterword.projections.write.transaction import Author, Transaction
from afterword.retrieval.tables import draws

_in_scope = draws.c.scope == bindparam("scope")
_ADD = text(
    "INSERT INTO draws (scope, session, home, turn, drawn) VALUES (:scope, :session, :home, :turn, :drawn) "
    "ON CONFLICT (scope, session, home, turn) DO NOTHING RETURNING turn"
)
_OF_A_SESSION = select(draws.c.drawn).where(_in_scope, draws.c.session == bindparam("session"))
_TURNS = _OF_A_SESSION.where(draws.c.home == bindparam("home")).order_by(draws.c.turn)
_HOMES = _OF_A_SESSION.with_only_columns(draws.c.home).distinct()
_ALL = select(draws.c.session, draws.c.home, draws.c.drawn).where(_in_scope).order_by(*draws.primary_key)
_NEXT_VISITED = select(func.min(draws.c.scope)).where(
    draws.c.home != literal_column("''"), draws.c.home == bindparam("home"), draws.c.scope > bindparam("after")
)
_NAME = select(scopes.c.name).where(scopes.c.id == bindparam("scope"))


class Drawn(NamedTuple):
    """In one recall, or in all of a session's."""

    draws: tuple[Draw, ...] = ()
    labels: tuple[str, ...] = ()


_decode = msgspec.json.Decoder(Drawn).decode


class Participant(NamedTuple):
    """A session, as the scope that holds the lessons knows it. Two customers may give theirs one name."""

    session: str  # a token
    home: str  # stands for the scope whose session it is. Empty for that of the lessons

    @staticmethod
    def of(view: View, session: str, home: str | None = None) -> "Participant":
        return Participant(view.token("session", session), "" if home is None else chain.stand_in(home))

    def name(self, view: View) -> str:
        return view.token("session", f"{self.session}/{self.home}")


def drawn_by(store: Store, view: View, who: Participant) -> Drawn:
    rows = store.draws.run(_TURNS, scope=view.head.id, session=who.session, home=who.home)
    drawn = _joined([stored for (stored,) in rows])
    if drawn.draws and not drawn.draws[0].turn:
        return drawn
    # It is new, or else began in another store, whose draws came here in an export.
    return _beyond(next(iter(sessions_in(view, who.name(view)).values()), None), drawn, view)


def add(store: Store, view: View, who: Participant, new: Drawn) -> bool:
    """False if another recall has taken this turn."""
    row = {"session": who.session, "home": who.home, "turn": new.draws[0].turn, "drawn": msgspec.json.encode(new)}
    return bool(store.draws.write(_ADD, scope=view.head.id, **row))


def called(store: Store, view: View, session: str) -> list[Participant]:
    """The sessions of this name that drew here, whichever scope they belong to."""
    token = view.token("session", session)
    return [Participant(token, home) for (home,) in store.draws.run(_HOMES, scope=view.head.id, session=token)]


def visited_from(store: Store, home: str) -> Iterator[str]:
    """The other scopes in which sessions of this one have drawn."""
    scope = 0
    while scope := store.draws.run(_NEXT_VISITED, home=chain.stand_in(home), after=scope)[0][0]:
        yield from (name for (name,) in store.ledger.run(_NAME, scope=scope) if not chain.STAND_IN.fullmatch(name))


def unfiled(store: Store, view: View, filed: Mapping[str | None, Session]) -> dict[str, Drawn]:
    """By name, the sessions with no outcome whose draws the ledger lacks."""
    turns = defaultdict(list)
    for session, home, stored in store.draws.run(_ALL, scope=view.head.id):
        turns[Participant(session, home)].append(stored)
    found = {}
    for who, stored in turns.items():
        known = filed.get(view.token("session", name := who.name(view)))
        if known is None or known.outcome is None:
            drawn = _beyond(known, _joined(stored), view)
            if len(drawn.draws) > len(known.draws if known else ()):
                found[name] = drawn
    return found


def file(
    tx: Transaction, author: Author, name: str, drawn: Drawn, outcome: float | None, method: str | None = None
) -> None:
    """Puts a session's draws in the ledger, with its outcome if it has one. The same outcome again adds nothing."""
    view = tx.view()
    known = next(iter(sessions_in(view, name).values()), None)
    if known and known.outcome is not None:
        if outcome in (None, known.outcome):
            return
        drawn = Drawn()
    elif not (drawn := _beyond(known, drawn, view)).draws:
        return
    tx.append(author, Trial(session=name), draws=drawn.draws, labels=drawn.labels, result=outcome, method=method)


def _joined(turns: Sequence[bytes]) -> Drawn:
    each = [_decode(stored) for stored in turns]
    return Drawn(tuple(draw for one in each for draw in one.draws), each[0].labels if each else ())


def _beyond(known: Session | None, drawn: Drawn, view: View) -> Drawn:
    """The ledger's come first, as it may have been moved to a store that lacks them, or put back from a copy."""
    first = Drawn(tuple(known.draws), tuple(known.labels)) if known else Drawn((), drawn.labels)
    lessons = {draw.lesson for draw in first.draws}
    new = (draw for draw in drawn.draws if draw.lesson not in lessons and draw.lesson <= view.position)
    return Drawn((*first.draws, *new), first.labels)
