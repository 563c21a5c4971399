"""The append path: key, envelope, rules, hash, fold, authority."""

import math
import os
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace
from pydantic_core import from_json

from afterword.ledger import chain, erasures, log, times
from afterword.ledger.chain import StoredEvent
from afterword.ledger.envelope import Envelope, decode_envelope, encode_envelope
from afterword.ledger.errors import Conflict
from afterword.ledger.kinds.catalogue import version_of
from afterword.ledger.kinds.fields import Content, Ref
from afterword.ledger.kinds.housekeeping import Decay
from afterword.ledger.kinds.responses import Feedback
from afterword.ledger.statements import Connection
from afterword.ledger.subjects import normalise_subject
from afterword.projections.fold import fold
from afterword.projections.outcomes import LEARNT
from afterword.projections.state import Entry
from afterword.projections.view import View, resolve
from afterword.projections.write import authority, checks
from afterword.projections.write.authority import Author as Author
from afterword.projections.write.workspace import Workspace

# What a retry must repeat, beside the payload.
_SAME_ON_RETRY = ("kind", "evidence", "about", "supersedes", "contradicts", "wording_only", "verdict", "pinned")


class Transaction:
    """One scope, locked. What is appended is committed together, or not at all."""

    _most_unwritten: float = log.PAGE

    def __init__(self, connection: Connection, scope: str, head: log.Head | None = None) -> None:
        self.connection = connection
        self._scope = scope
        head = head or log.lock_head(connection, scope)
        self.scope_id, self.secret, self.position, self._hash, self._recorded_at, filed_as = head
        self._is_nameless = bool(chain.STAND_IN.fullmatch(filed_as))
        self._began_at = self.position
        self.entries = Workspace(connection, self.scope_id)
        self._unwritten: list[StoredEvent] = []
        self._salts = chain.salts()
        self._tokens: dict[tuple[chain.Purpose, str], str] = {}

    @property
    def head(self) -> log.Head:
        return log.Head(self.scope_id, self.secret, self.position, self._hash, self._recorded_at)

    def view(self) -> View:
        """The scope as it stands under the lock, with what this transaction has appended."""
        self.flush()
        return View(self.connection, self._scope, self.head)

    def find(self, reference: Ref) -> Entry:
        return resolve(reference, self.entries.get, self.position)

    def positions(self, references: Iterable[Ref]) -> tuple[int, ...]:
        return tuple(dict.fromkeys(self.find(reference).position for reference in references))

    def token(self, purpose: chain.Purpose, name: str | None) -> str | None:
        if name is None:
            return None
        if (purpose, name) not in self._tokens:
            spelling = normalise_subject(name) if purpose == "subject" else name
            self._tokens[purpose, name] = chain.token(self.secret, purpose, spelling)
        return self._tokens[purpose, name]

    def with_key(self, key: str | None, actor: str | None = None) -> Entry | None:
        """The first event with this key: that actor's, or anyone's."""
        return next((one for one in self._keyed(key) if actor in (None, one.event.actor)), None)

    def imported(self, author: Author, key: str, kind: str | None) -> Entry | None:
        """What an earlier import wrote under this key, whoever ran it."""
        return next((one for one in self._keyed(key) if _may_stand_in(one, author, kind)), None)

    def expect(self, keys: Iterable[object]) -> None:
        """Looks up a batch's keys together, and not one by one as each is appended."""
        self.entries.find_keys(
            self.token("key", key) or "" for key in keys if isinstance(key, str) and key.isprintable()
        )

    def _keyed(self, key: str | None) -> list[Entry]:
        token = self.token("key", key)
        return self.entries.keyed(token) if token else []

    def append(
        self,
        author: Author,
        content: Content,
        *,
        revision: bool = False,
        cites_anew: bool = True,
        self_reported: bool = False,
        shared_key: bool = False,
        **links: Any,
    ) -> Entry:
        """Appends `content`, with `links` as further fields of its envelope. A retry gives the first entry.

        A key is its actor's own. With `shared_key`, the same content from another actor counts as a retry too.
        After `Forbidden` the transaction must not be committed.
        """
        body, salt = content.payload(), next(self._salts)
        now = times.now()
        if not author.trusted_with_outcomes:
            self_reported = (
                self_reported or content.kind in ("measurement", "message") or bool(links.get("outcomes"))
            )
        session, source, subject, key = content.session, content.source, content.subject, content.key
        if source or session:
            links.setdefault("source", self.token("source", source or session))
        event = Envelope(
            v=version_of(content, links),
            position=self.position + 1,
            kind=content.kind,
            actor=author.actor,
            at=times.to_micros(content.at) if content.at else now,
            recorded_at=now if now > self._recorded_at else self._recorded_at,
            digest=chain.digest(salt, body),
            session=session and self.token("session", session),
            subject=subject and self.token("subject", subject),
            key=key and self.token("key", key),
            self_reported=self_reported,
        )
        if links:
            event = replace(event, **links)
        for first in self._keyed(key) if key else ():
            is_own = first.event.actor == author.actor
            if is_own or (shared_key and _may_stand_in(first, author, content.kind)):
                if first.state.erased or _repeats(first, event, content, body):
                    return first
                if is_own:
                    used = f"for {first.id}" if first.position <= self._began_at else "earlier in this call"
                    raise Conflict(f"key: {key!r:.80} was used {used}, with other content")
        if links:
            checks.check(event, self.entries.get, revision=revision, cites_anew=cites_anew)

        stored = encode_envelope(event)
        link = chain.link(self._hash, stored)
        changed = self._extend(StoredEvent(event.position, stored, link, salt, body), event)
        if changed and not event.ruling and (author.is_agent or _is_routine_use(event, content)):
            changes = [(before, self.entries.get(before.position)) for before in changed]
            if author.is_agent:
                authority.check(author, self.entries.get(event.position), changes, self.entries)
            self._keep_archived(author, changes)
        return self.entries.get(event.position)

    def _keep_archived(self, agent: Author, changes: list[tuple[Entry, Entry]]) -> None:
        """Using an archived record is no offence, so the use is kept and the record is put back."""
        for before, after in changes:
            if after.is_current and not after.state.dormant and authority.was_archived(before, self.entries):
                decay = Decay(reason="A person archived it, and an agent's use does not bring it back.")
                self.append(agent, decay, about=(after.position,), method="archive/1")

    def adopt(self, stored: StoredEvent) -> None:
        """Appends an event of an exported chain as it is. The caller verifies the chain."""
        self._extend(stored, decode_envelope(stored.envelope))

    def _extend(self, stored: StoredEvent, event: Envelope) -> list[Entry]:
        if len(self._unwritten) >= self._most_unwritten:
            self.flush()
        self._unwritten.append(stored)
        self.position, self._hash, self._recorded_at = event.position, stored.hash, event.recorded_at
        changed = fold(self.entries, event, stored.hash, stored.payload)
        if event.kind == "erasure":
            self.flush()
            erasures.begin(self.connection, self.head, list(event.about))
        return changed

    def flush(self) -> None:
        """Writes what has gathered, still inside the transaction."""
        if self._unwritten:
            if self._is_nameless:
                erasures.give_name_back(self.connection, self._scope)
                self._is_nameless = False
            log.write_events(self.connection, self._unwritten, self.head)
            self.entries.flush()
            self._unwritten, self._tokens = [], {}


class NeedsTheLock(Exception):
    """A drafted command asked to see its own appends in the tables."""


class Draft(Transaction):
    """Appends that are worked out with no lock, and kept in memory. They hold if the head has not moved."""

    _most_unwritten = math.inf

    def __init__(self, connection: Connection, scope: str) -> None:
        head = self._start = log.read_head(connection, scope)
        super().__init__(connection, scope, head._replace(secret=head.secret or os.urandom(chain.SECRET_BYTES)))

    def follows(self, head: log.Head) -> bool:
        return head.hash == self._start.hash

    def flush(self) -> None:
        raise NeedsTheLock

    def store(self, connection: Connection) -> bool:
        """Locks the head and writes the draft after it, unless it has moved."""
        head = log.lock_head(connection, self._scope)
        if not self.follows(head):
            return False
        self.connection, self.scope_id = connection, head.id
        self._is_nameless = bool(chain.STAND_IN.fullmatch(head.name))
        self.entries.move_to(connection, head.id)
        super().flush()
        return True


def _is_routine_use(event: Envelope, content: Content) -> bool:
    """`cite` and `learn` tell what an agent did, whoever calls them."""
    return event.method == LEARNT or (
        isinstance(content, Feedback) and content.signal == "used" and bool(content.receipt)
    )


def _may_stand_in(first: Entry, author: Author, kind: str | None) -> bool:
    """An agent that took its key first must not keep a trusted measurement out."""
    if kind != "measurement" or not author.trusted_with_outcomes or first.event.actor == author.actor:
        return True
    return first.kind == kind and not first.event.self_reported


def _repeats(first: Entry, event: Envelope, content: Content, body: bytes) -> bool:
    return (
        all(getattr(first.event, name) == getattr(event, name) for name in _SAME_ON_RETRY)
        and (content.at is None or first.event.at == event.at)
        and first.payload == from_json(body)
    )
