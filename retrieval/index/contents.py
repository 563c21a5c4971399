"""All that recall knows of a scope's records apart from their vectors, in arrays by position."""

from collections import defaultdict
from copy import copy
from dataclasses import dataclass, field
from typing import Any
from zlib import crc32

import numpy as np

from afterword.ledger import chain
from afterword.ledger.kinds.catalogue import RECORDS
from afterword.ledger.kinds.fields import Scalar
from afterword.ledger.subjects import is_opaque
from afterword.ledger.times import now, parse_time, to_micros
from afterword.projections.lineage import confined_to
from afterword.projections.state import Entry
from afterword.retrieval.index.column import Column, Mask
from afterword.retrieval.index.manner import Change, change_in, manner_of, may_be_changed
from afterword.retrieval.index.postings import Facet, Keywords, fields_of
from afterword.retrieval.index.searchable import digests_of, searched_text, sentences_of
from afterword.retrieval.index.states import States
from afterword.retrieval.text.terms import terms, tokens
from afterword.retrieval.text.vocabulary import ROLE_WORDS, is_person, role_of

KINDS = ("", *RECORDS)  # by code. 0 is for what is not searched: other events, and erased records
CODE_OF = {kind: code for code, kind in enumerate(KINDS)}

USER = -1  # in place of a speaker's code, as 0 is for no speaker
THE_USER = ("user", "the user", "me")  # as a subject
_SEVERAL = 1  # in place of a member, where it cannot be told which

# Traits, as bits. A claim is a person's statement, a fact, preference or decision: what a later one can change.
# A note is a claim in which nobody speaks of themselves.
CLAIM, CHANGE, STANCE, HOLLOW, NOTE = 1, 2, 4, 8, 16
_DIGESTS = ("capsule", "fact", "preference", "cause")  # as the night writes them, they repeat its turns
_ONLY_ASKS = 0.8

# The widest come first, and the whole is a multiple of eight bytes: NumPy is slow on fields that are not aligned.
_ROW = np.dtype(
    [
        ("mark", "u8"),
        ("wording", "u8"),
        ("valid_until", "i8"),  # 0 if it has no end
        *[(name, "u8") for name in ("name", "thing", "things")],
        ("session", "i4"),  # the position of its first message; 0 for what is not a turn in a conversation
        ("previous", "i4"),
        ("next", "i4"),
        ("speaker", "i4"),
        ("quotes", "i4"),  # for a capsule or a fact that the night drew from a session: one of its turns
        ("changes", "u4"),
        ("member", "u4"),  # which of a group chat's users spoke, or is the "user" of a fact
        *[(name, "f2") for name in ("quality", "brevity", "asking")],
        ("subject", "u2"),
        *[(name, "u1") for name in ("statements", "stances", "spheres")],
        *[(name, "?") for name in ("addresses", "has_time", "has_name", "has_number", "shrugs")],
        *[(name, "?") for name in ("conditional", "ends", "aside", "relays")],
    ]
)
_LATELY = 3_600 * 10**6  # an hour
_BLANK = (0,) * len(_ROW.descr)
_WORTH_OF_OUTCOME = {"success": 0.7, "partial": 0.0, "failure": -1.0}


def mark_of(event_hash: bytes, sentences: int) -> int:
    """Ties stored vectors to one event of one chain, and to how many of its sentences have their own."""
    return int.from_bytes(event_hash[:8]) ^ sentences


def member_of(name: object) -> int:
    """From the `name` of a user's message. 0 if it has none."""
    return max(crc32(name.casefold().encode()), _SEVERAL + 1) if name and isinstance(name, str) else 0


@dataclass
class Contents:
    """Once it is in a snapshot, nothing that a reader sees as of its position changes: the next is `continued`.

    What the two share only grows, by entries that carry a later position.
    """

    head: bytes = chain.GENESIS  # the hash of the last event taken in
    kinds: Column = field(default_factory=lambda: Column(np.uint8, [0]))
    at: Column = field(default_factory=lambda: Column(np.int64, [0]))
    rows: Column = field(default_factory=lambda: Column(_ROW, [_BLANK]))
    lengths: Column = field(default_factory=lambda: Column(np.float32, [0]))
    # These two are read across the whole scope, which is slow within `rows`.
    traits: Column = field(default_factory=lambda: Column(np.uint8, [0]))
    shapes: Column = field(default_factory=lambda: Column(np.uint32, [0]))
    # Running totals, so that term statistics can be had as of any position.
    records_up_to: Column = field(default_factory=lambda: Column(np.int32, [0]))
    terms_up_to: Column = field(default_factory=lambda: Column(np.int64, [0]))

    keywords: Keywords = field(default_factory=Keywords)
    states: States = field(default_factory=States)
    facets: dict[str, Facet] = field(default_factory=dict)
    private: dict[str, Column] = field(default_factory=dict)  # by session: what stays in it
    all_private: Column = field(default_factory=lambda: Column(np.int32))
    turns: dict[str, tuple[int, int]] = field(default_factory=dict)  # by session: its first and last message
    members: dict[str, int] = field(default_factory=dict)  # by session: the first of its users to have a name
    has_a_group: bool = False  # two users' names share a session
    speakers: dict[str, int] = field(default_factory=dict)  # each is coded by where they first spoke
    called: dict[str, list[int]] = field(default_factory=dict)  # by each word of their names
    leads: dict[int, list[int]] = field(default_factory=dict)  # to successors, and from episode to procedure
    episodes: dict[int, list[int]] = field(default_factory=dict)  # by procedure
    drawn: dict[int, list[int]] = field(default_factory=dict)  # by message: what rests on it, or it says again
    policies: list[int] = field(default_factory=list)
    erased_subjects: frozenset[str] = frozenset()  # as tokens: of the latest erasures
    erased_at: int = 0

    @property
    def position(self) -> int:
        return len(self.kinds) - 1

    def continued(self) -> "Contents":
        """One to extend in this one's place. No array is copied."""
        made = copy(self)
        vars(made).update({name: one.continued() for name, one in vars(self).items() if isinstance(one, Column)})
        made.keywords = copy(self.keywords)
        return made

    def subjects_erased_lately(self) -> frozenset[str]:
        return self.erased_subjects if now() - self.erased_at < _LATELY else frozenset()

    def held(self, positions: list[int]) -> list[int]:
        return [position for position in positions if position <= self.position and self.kinds.values[position]]

    def speakers_called(self, query: str, as_of: int, word: str) -> list[int]:
        """`word` is folded. Of ids that differ only in case, it names those that the query spells exactly."""
        called = [speaker for speaker in self.called.get(word, ()) if speaker <= as_of]
        if len(called) > 1 and is_opaque(word):
            spelt = {self.speakers.get(one) for one in tokens(query, "name")}
            return [speaker for speaker in called if speaker in spelt] or called
        return called

    def extend(self, born: list[Entry], changed: list[Entry]) -> None:
        """Takes in the next events, as they were when appended, and the changes that they made."""
        kinds = [CODE_OF.get(entry.kind, 0) if entry.body else 0 for entry in born]
        records = [entry for entry, kind in zip(born, kinds, strict=True) if kind]
        self.kinds.extend(kinds)
        self.at.extend([entry.event.at for entry in born])
        self._add_keywords(born, kinds)
        self.rows.extend([_BLANK] * len(born))
        for column in (self.traits, self.shapes):
            column.extend([0] * len(born))
        for entry in records:
            self._add_row(entry)
        self._add_facets(records)
        self._add_private(records)
        self._note_erasures(born, changed)
        for entry in born:
            self._add_links(entry)
        self.states.extend([kind != 0 for kind in kinds])
        states = records + [entry for entry in changed if self.kinds.values[entry.position]]
        self.states.change(sorted(states, key=lambda entry: entry.since))
        self.head = born[-1].hash

    def _add_keywords(self, born: list[Entry], kinds: list[int]) -> None:
        lengths = []
        for entry, kind in zip(born, kinds, strict=True):
            found = terms(searched_text(entry.payload)) if kind else []
            self.keywords.add(entry.position, found)
            lengths.append(len(found))
        self.lengths.extend(lengths)
        self.records_up_to.extend(self.records_up_to.values[-1] + np.cumsum(np.array(kinds) != 0))
        self.terms_up_to.extend(self.terms_up_to.values[-1] + np.cumsum(lengths))

    def _add_row(self, entry: Entry) -> None:
        event, payload, position = entry.event, entry.payload, entry.position
        first = previous = 0
        if event.session and event.kind == "message" and not confined_to(event):
            first, previous = self.turns.get(event.session, (position, 0))
            self.turns[event.session] = first, position
            if previous:
                self.rows.values["next"][previous] = position
        text, speaker = payload.get("text", ""), payload.get("speaker")
        member = member_of(payload.get("meta", {}).get("name")) if speaker == "user" else 0
        if member and event.session and self.members.setdefault(event.session, member) != member:
            self.has_a_group = True
        if event.kind in ("fact", "preference") and payload.get("subject", "").casefold() in THE_USER:
            members = set(self.rows.values["member"][list(event.evidence)].tolist()) - {0}
            member = _SEVERAL if len(members) > 1 else max(members, default=0)
        manner, (statements, stances, embedded, relays) = manner_of(text), sentences_of(payload)
        # A question, or "I don't know", resembles the next asking of it more than the answer does.
        hollow = event.kind == "message" and (manner.shrugs or (manner.asking > _ONLY_ASKS and not statements))
        claim = not hollow and is_person(speaker or "user")
        claim = claim and may_be_changed(event.kind, text, is_of_its_speaker=bool(statements and speaker))
        change = change_in(text, statements, speaker or "", payload.get("subject", "")) if claim else Change()
        wording, self.shapes.values[position] = digests_of(event.kind, payload)
        self.traits.values[position] = (
            CLAIM * claim | CHANGE * bool(change.changes) | STANCE * bool(stances or event.kind == "preference")
        ) | (HOLLOW * hollow | NOTE * (claim and not statements))
        ending = to_micros(parse_time(until)) if (until := payload.get("valid_until")) else 0
        quotes = event.evidence[0] if event.kind in _DIGESTS and event.method and event.evidence else 0
        self.rows.values[position] = (
            *(mark_of(entry.hash, len(embedded)), wording, ending, change.name, change.thing, change.things),
            *(first, previous, 0, self.code_of_speaker(speaker, position), quotes),
            *(change.changes, member),
            *(_quality(payload) if event.kind == "episode" else 0, manner.brevity, manner.asking),
            *(change.subject, len(statements), stances, change.spheres),
            *(manner.addresses, manner.has_time, manner.has_name, manner.has_number, manner.shrugs),
            *("conditions" in payload or "preconditions" in payload, change.ends, change.aside, relays),
        )

    def code_of_speaker(self, name: str | None, position: int) -> int:
        if name is None:
            return 0
        name = name if is_opaque(name) else name.casefold()
        if name not in self.speakers:
            self.speakers[name] = USER if role_of(name) == "user" else position
            for word in set(tokens(name.casefold(), "name")) - ROLE_WORDS - {"the"}:
                self.called.setdefault(word, []).append(position)
        return self.speakers[name]

    def _add_facets(self, records: list[Entry]) -> None:
        found: defaultdict[str, list[tuple[int, Scalar]]] = defaultdict(list)
        for entry in records:
            for name, value in fields_of(entry):
                found[name].append((entry.position, value))
        self.facets = self.facets | {
            name: (self.facets.get(name) or Facet()).extended(values) for name, values in found.items()
        }

    def _add_private(self, records: list[Entry]) -> None:
        found: defaultdict[str, list[int]] = defaultdict(list)
        for entry in records:
            if session := confined_to(entry.event):
                found[session].append(entry.position)
        if found:
            self.private = self.private.copy()
        for session, positions in found.items():
            self.private[session] = self.private.get(session, Column(np.int32)).continued()
            self.private[session].extend(positions)
            self.all_private.extend(positions)

    def _note_erasures(self, born: list[Entry], changed: list[Entry]) -> None:
        if erasures := [entry.event for entry in born if entry.kind == "erasure"]:
            erased = {position for event in erasures for position in event.about}
            subjects = {entry.event.subject for entry in changed if entry.position in erased}
            self.erased_subjects = self.subjects_erased_lately() | set(filter(None, subjects))
            self.erased_at = erasures[-1].recorded_at

    def _add_links(self, entry: Entry) -> None:
        event = entry.event
        for earlier in event.supersedes:
            self.leads.setdefault(earlier, []).append(event.position)
        if event.kind in ("fact", "preference", "lesson", "decision"):
            for message in self._of_kind(event.evidence, "message"):
                self.drawn.setdefault(message, []).append(event.position)
        elif event.kind == "restatement":
            for message in self._of_kind(event.inputs, "message"):
                self.drawn.setdefault(message, []).extend(event.about)
        elif event.kind == "procedure":
            for episode in self._of_kind(event.evidence, "episode"):
                self._bind(episode, event.position)
        elif event.kind == "episode":
            for procedure in self._of_kind(event.about, "procedure"):
                self._bind(event.position, procedure)
        elif event.kind == "policy":
            self.policies.append(event.position)

    def _of_kind(self, positions: tuple[int, ...], kind: str) -> list[int]:
        return [position for position in positions if self.kinds.values[position] == CODE_OF[kind]]

    def _bind(self, episode: int, procedure: int) -> None:
        self.leads.setdefault(episode, []).append(procedure)
        self.episodes.setdefault(procedure, []).append(episode)


def _quality(episode: dict[str, Any]) -> float:
    """From -1 to 1: how well an episode went, and a little for each thing that it can tell of why."""
    told = sum(name in episode for name in ("worked", "failed", "lessons"))
    return _WORTH_OF_OUTCOME.get(episode.get("outcome", ""), 0.0) + 0.1 * told


def without(whole: Contents, erased: Mask) -> Contents:
    """A copy, since a recall may be under way in `whole`. `erased` is by position."""
    contents = whole.continued()
    for name in ("kinds", "lengths", "rows", "traits", "shapes", "records_up_to", "terms_up_to"):
        setattr(contents, name, getattr(whole, name).copy())
    for name in ("leads", "episodes", "drawn", "called"):
        setattr(contents, name, {key: linked.copy() for key, linked in getattr(whole, name).items()})
    contents.turns, contents.speakers = whole.turns.copy(), whole.speakers.copy()
    _close_gaps_in_sessions(contents, erased)
    _code_speakers_anew(contents, erased)
    _unbind(contents, erased)
    for column in (contents.kinds, contents.lengths, contents.rows, contents.traits, contents.shapes):
        column.values[erased] = 0
    contents.records_up_to.values[:] = np.cumsum(contents.kinds.values != 0)
    contents.terms_up_to.values[:] = np.cumsum(contents.lengths.values, dtype=np.int64)
    contents.keywords.forget(erased)
    contents.states = contents.states.without(erased)
    facets = {name: facet.without(erased) for name, facet in contents.facets.items()}
    contents.facets = {name: facet for name, facet in facets.items() if facet.values}
    return contents


def _close_gaps_in_sessions(contents: Contents, erased: Mask) -> None:
    sessions, previous, following = (contents.rows.values[name] for name in ("session", "previous", "next"))
    touched = set(sessions[erased].tolist())
    for session, (turn, _) in [one for one in contents.turns.items() if one[1][0] in touched]:
        left = []
        while turn:
            left += [] if erased[turn] else [turn]
            turn = int(following[turn])
        del contents.turns[session]
        if left:
            contents.turns[session] = left[0], left[-1]
            sessions[left], previous[left], following[left] = left[0], [0, *left[:-1]], [*left[1:], 0]


def _code_speakers_anew(contents: Contents, erased: Mask) -> None:
    """A code is where its speaker first spoke. One who has nothing left to say loses their name too."""
    codes = contents.rows.values["speaker"]
    gone = {code for code in contents.speakers.values() if code != USER and erased[code]}
    if not gone:
        return
    left = np.flatnonzero(np.isin(codes, list(gone)) & ~erased)
    old, firsts, which = np.unique(codes[left], return_index=True, return_inverse=True)
    codes[left] = left[firsts][which]
    anew = dict.fromkeys(gone, 0) | dict(zip(old.tolist(), left[firsts].tolist(), strict=True))
    speakers = sorted((anew.get(code, code), name) for name, code in contents.speakers.items())
    contents.speakers, contents.called = {}, {}
    for code, name in speakers:
        if code:
            contents.code_of_speaker(name, code)


def _unbind(contents: Contents, erased: Mask) -> None:
    """An episode and a procedure are bound by the later of the two, and only if the earlier is there."""
    for procedure, episodes in contents.episodes.items():
        for episode in [one for one in episodes if erased[min(one, procedure)]]:
            episodes.remove(episode)
            contents.leads[episode].remove(procedure)
