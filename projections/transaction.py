"""The append path: key, envelope, rules, hash, fold."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json

from afterword.ledger import chain, erasures, log, times
from afterword.ledger.chain import StoredEvent
from afterword.ledger.envelope import SCHEMA_VERSION, Envelope, decode_envelope, encode_envelope
from afterword.ledger.errors import Conflict
from afterword.ledger.kinds.fields import Content, Ref
from afterword.ledger.statements import Connection
from afterword.ledger.subjects import normalise_subject
from afterword.projections import rules
from afterword.projections.fold import fold
from afterword.projections.references import resolve
from afterword.projections.state import Entry
from afterword.projections.view import View
from afterword.projections.workspace import Workspace

# What a retry must repeat, beside the payload.
_SAME_ON_RETRY = ("kind", "evidence", "about", "supersedes", "contradicts", "wording_only", "verdict")


@dataclass(frozen=True)
class Author:
    actor: str
    trusted_with_outcomes: bool = True
    onlooker: bool = False  # may only read this scope, so its recalls never count as usage


class Transaction:
    """One scope, locked. What is appended is committed together, or not at all."""

    def __init__(self, connection: Connection, scope: str) -> None:
        self.connection = connection
        self._scope = scope
        self.scope_id, self.secret, self.position, self._hash, self._recorded_at = log.lock_head(connection, scope)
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

    def append(
        self,
        author: Author,
        content: Content,
        *,
        revision: bool = False,
        cites_anew: bool = True,
        **links: Any,
    ) -> Entry:
        """Appends `content`, with `links` as further fields of its envelope. A retry gives the first entry."""
        body, salt = content.payload(), next(self._salts)
        recorded_at = max(times.now(), self._recorded_at)
        session, source, subject, key = content.session, content.source, content.subject, content.key
        if source or session:
            links.setdefault("source", self.token("source", source or session))
        event = Envelope(
            v=SCHEMA_VERSION,
            position=self.position + 1,
            kind=content.kind,
            actor=author.actor,
            at=times.to_micros(content.at) if content.at else recorded_at,
            recorded_at=recorded_at,
            digest=chain.digest(salt, body),
            session=session and self.token("session", session),
            subject=subject and self.token("subject", subject),
            key=key and self.token("key", key),
            self_reported=bool(links.get("outcomes")) and not author.trusted_with_outcomes,
            **links,
        )
        if event.key and (first := self.entries.with_key(event.key)):
            if not first.state.erased and not _repeats(first, event, content, body):
                raise Conflict(f"key: {content.key!r:.80} was used for {first.id}, with other content")
            return first
        rules.check(event, self.entries.get, revision=revision, cites_anew=cites_anew)

        stored = encode_envelope(event)
        self._extend(StoredEvent(event.position, stored, chain.link(self._hash, stored), salt, body), event)
        return self.entries.get(event.position)

    def adopt(self, stored: StoredEvent) -> None:
        """Appends an event of an exported chain as it is. The caller verifies the chain."""
        self._extend(stored, decode_envelope(stored.envelope))

    def _extend(self, stored: StoredEvent, event: Envelope) -> None:
        if len(self._unwritten) >= log.PAGE:
            self.flush()
        self._unwritten.append(stored)
        self.position, self._hash, self._recorded_at = event.position, stored.hash, event.recorded_at
        fold(self.entries, event, stored.hash, stored.payload)
        if event.kind == "erasure":
            self.flush()
            erasures.begin(self.connection, self.head, list(event.about))

    def flush(self) -> None:
        """Writes what has gathered, still inside the transaction."""
        if self._unwritten:
            log.write_events(self.connection, self._unwritten, self.head)
            self.entries.flush()
            self._unwritten, self._tokens = [], {}


def _repeats(first: Entry, event: Envelope, content: Content, body: bytes) -> bool:
    return (
        all(getattr(first.event, name) == getattr(event, name) for name in _SAME_ON_RETRY)
        and (content.at is None or first.event.at == event.at)
        and first.payload == from_json(body)
    )
