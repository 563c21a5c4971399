"""What the ledger says of trials: whether they run, each lesson's chance, and each session's draws and outcome.

All of it is in envelopes. So an erasure changes no finding, and an auditor can work each out again.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from sqlalchemy import bindparam, select

from afterword.ledger.envelope import Draw, Envelope, decode_envelope
from afterword.ledger.tables import events
from afterword.projections.state import Entry
from afterword.projections.tables import in_scope, states
from afterword.projections.view import View

TRIED = ("lesson", "procedure", "pattern")
FIRST_CHANCE = 0.5
CHECKING = 0.02  # the chance of a lesson that was shown to harm
RUNNING, STOPPED = "running", "stopped"  # the signals of an `odds` event
HARM = "harm/1"  # the method of a challenge to the words that a trial found harmful
BY_TRIAL = "trial"  # the signal of a verdict that a trial gave

_BIRTHS = (
    select(events.c.envelope)
    .select_from(states.join(events, (events.c.scope == states.c.scope) & (events.c.position == states.c.position)))
    .where(in_scope, states.c.since == states.c.position, states.c.position <= bindparam("as_of"))
)
_ODDS = _BIRTHS.where(states.c.kind == "odds").order_by(states.c.position.desc()).limit(1)
_FIRST_ODDS = _BIRTHS.where(states.c.kind == "odds").order_by(states.c.position).limit(1)
_SESSIONS = _BIRTHS.where(states.c.kind == "trial").order_by(states.c.position)
# The kind is an expression, so that the index of sessions is used.
_OF_A_SESSION = _BIRTHS.where(states.c.session == bindparam("session"), states.c.kind + "" == "trial").order_by(
    states.c.position
)


class Session(NamedTuple):
    draws: Sequence[Draw]  # at most one for each lesson
    outcome: float | None  # from 0 to 1, as last corrected. None while there is no trusted one
    labels: Sequence[str] = ()  # its context as it was before the first draw, as tokens
    closed: int = 0  # the position of its first outcome


class Odds(NamedTuple):
    running: bool
    chances: Mapping[int, float]  # by claim. They are kept while trials are stopped


def latest_odds(view: View) -> Odds:
    rows = view.run(_ODDS)
    return _odds_of(bytes(rows[0][0])) if rows else Odds(False, {})


def odds_in(view: View) -> Mapping[int, float] | None:
    """The chances by claim, or None unless trials are running."""
    odds = latest_odds(view)
    return odds.chances if odds.running else None


def first_started(view: View) -> int | None:
    return next((decode_envelope(stored).at for (stored,) in view.run(_FIRST_ODDS)), None)


@lru_cache(maxsize=64)
def _odds_of(stored: bytes) -> Odds:
    event = decode_envelope(stored)
    return Odds(event.signal == RUNNING, dict(event.chances))


def may_be_tried(view: View, entry: Entry) -> bool:
    """Only a guess about what works. What a person said or vouched for is none, even where it is not pinned."""
    event, state = entry.event, entry.state
    if event.kind not in TRIED or not entry.is_current or state.pinned or event.session_only:
        return False
    meta = entry.payload.get("meta", {})
    origin = meta.get("origin")
    if meta.get("quoted") == "correction" or (isinstance(origin, dict) and origin.get("format") == "lessons"):
        return False
    is_favoured = state.ruled and state.verdict in ("supported", "limited")
    return not (is_favoured and state.verdict_event and view.entry(state.verdict_event).event.ruling)


def sessions_in(view: View, participant: str | None = None) -> dict[str | None, Session]:
    """All that drew, or one, oldest first, by the token of its participant."""
    one = participant and view.token("session", participant)
    sessions: dict[str | None, Session] = {}
    for (stored,) in view.run(_OF_A_SESSION, session=one) if one else view.run(_SESSIONS):
        event = decode_envelope(stored)
        sessions[event.session] = _after(sessions.get(event.session), event)
    return sessions


def _after(session: Session | None, event: Envelope) -> Session:
    """What is drawn once the outcome is known can have had no part in it. So a correction changes only that."""
    if session is None or session.outcome is None:
        return Session(event.draws, event.result, event.labels, event.position)
    return session if event.result is None else session._replace(outcome=event.result)
