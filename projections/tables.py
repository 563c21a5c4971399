"""The read tables. The fold fills them from the ledger, and can fill them again."""

from typing import Any

import msgspec
from sqlalchemy import BigInteger, Column, Index, Integer, LargeBinary, Table, Text, bindparam, select, text

from afterword.ledger import limits
from afterword.ledger.envelope import decode_envelope
from afterword.ledger.log import payload_of_event
from afterword.ledger.statements import Row, for_each
from afterword.ledger.tables import events, metadata, payloads
from afterword.projections.state import UNTOUCHED, Entry, State

STILL = limits.POSITION  # the `until` of a state that has not ended


def _only(condition: str) -> dict[str, Any]:
    """The migration gives PostgreSQL the same condition. Naming that dialect here would import it at start-up."""
    return {"sqlite_where": text(condition)}


# Every state that each event has been in: a row holds from position `since` to just before `until`.
# So `as_of` is a look-up, and a reader that names its position needs no transaction.
states = Table(
    "states",
    metadata,
    Column("scope", Integer, primary_key=True),
    Column("position", BigInteger, primary_key=True),
    Column("until", BigInteger, primary_key=True),
    Column("since", BigInteger, nullable=False),
    Column("state", LargeBinary),
    Column("erased", BigInteger),  # set on past states too
    # Copies, for listings to filter by.
    Column("status", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("actor", Text, nullable=False),
    Column("at", BigInteger, nullable=False),
    Column("session", Text),
    Column("subject", Text),
    Column("key", Text),
    Column("queued", Integer),  # 1 while it is in the review queue
    Index("states_by_kind", "scope", "kind", "position"),
    Index("states_by_session", "scope", "session", "position", **_only("session IS NOT NULL")),
    Index("states_by_subject", "scope", "subject", "position", **_only("subject IS NOT NULL")),
    Index("states_by_key", "scope", "key", **_only("key IS NOT NULL")),
    Index("states_by_waiting", "scope", "until", "position", **_only("queued IS NOT NULL")),
    Index("states_by_change", "scope", "since", **_only("since > position")),
    sqlite_with_rowid=False,
)

# Envelopes point back in time. These point forward: `position` links to `target`.
links = Table(
    "links",
    metadata,
    Column("scope", Integer, primary_key=True),
    Column("target", BigInteger, primary_key=True),
    Column("relation", Text, primary_key=True),  # evidence, about, contradicts or outcome
    Column("source", Text, primary_key=True),  # an outcome's; otherwise empty
    Column("position", BigInteger, primary_key=True),
    Index("links_by_source", "scope", "source", **_only("relation = 'outcome'")),
    sqlite_with_rowid=False,
)

in_scope = states.c.scope == bindparam("scope")
as_of = (states.c.until > bindparam("as_of")) & (states.c.since <= bindparam("as_of"))

ENTRIES = select(
    events.c.envelope, events.c.hash, states.c.state, states.c.since, states.c.erased, payloads.c.payload
).select_from(
    states.join(events, (events.c.scope == states.c.scope) & (events.c.position == states.c.position)).outerjoin(
        payloads, payload_of_event
    )
)
ENTRIES_AT = for_each(ENTRIES.where(in_scope, as_of), states.c.position, "positions")
# Each actor has its own keys, so there may be several. With a test that its index cannot answer, such as
# `as_of` or the actor, SQLite would walk the whole scope.
BY_KEY = select(states.c.position).where(in_scope, states.c.key == bindparam("key")).distinct()

_encode_state = msgspec.json.Encoder().encode
_decode_state = msgspec.json.Decoder(State).decode


def state_of(stored: bytes | None) -> State:
    return _decode_state(stored) if stored else UNTOUCHED


def entry_of(row: Row) -> Entry:
    """Reads a row of `ENTRIES`."""
    envelope, event_hash, stored_state, since, erased, body = row
    state = state_of(stored_state)
    if erased:
        state = msgspec.structs.replace(state, erased=erased)
    return Entry(decode_envelope(envelope), event_hash, state, since, body)


def row_of(scope: int, entry: Entry, until: int) -> Row:
    """Makes a row of `states`."""
    event, state = entry.event, entry.state
    stored_state, waiting = (None, False) if state is UNTOUCHED else (_encode_state(state), entry.waiting)
    return (
        scope, event.position, until, entry.since, stored_state, state.erased,
        entry.status, event.kind, event.actor, event.at, event.session, event.subject, event.key,
        1 if waiting else None,
    )  # fmt: skip
