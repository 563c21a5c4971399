"""What an erasure takes with it, and what it leaves in doubt."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache

from afterword.ledger.chain import Purpose
from afterword.ledger.kinds.catalogue import INTERPRETATIONS, RECORDS
from afterword.ledger.kinds.fields import Ref
from afterword.ledger.subjects import fold_subject, normalise_subject
from afterword.projections import lineage
from afterword.projections.records import text_of, wording
from afterword.projections.search import with_unfiled_links
from afterword.projections.state import Entry
from afterword.projections.view import View, subject_key

_Token = Callable[[Purpose, str], str]


@dataclass
class Sweep:
    """Links point back in time, so a pass in order finds all that follows from the targets."""

    records: set[int] = field(default_factory=set)
    subject: str | None = None
    session: str | None = None
    everything: bool = False

    position: int = 0  # how far it has read
    erased: dict[int, Entry] = field(default_factory=dict)
    disputed: dict[int, Entry] = field(default_factory=dict)
    _gone: set[int] = field(default_factory=set)  # by this erasure or an earlier one
    _subjects: set[str] = field(default_factory=set)  # as tokens, with its aliases

    @staticmethod
    def of(view: View, record: Ref | None, subject: str | None, session: str | None, everything: bool) -> "Sweep":
        records = set() if record is None else _with_its_copies(view, view.find(record))
        sweep = Sweep(records, subject, session, everything)
        if subject is not None:
            # On a model's word alone, asking to erase one person could erase any other.
            vouched = (alias for alias in view.select(kinds=["alias"]) if not alias.event.self_reported)
            sweep._subjects = view.subject_tokens(subject, vouched)
        return sweep

    @staticmethod
    def by_links(view: View, record: Ref) -> "Sweep":
        """For a quick preview. It finds what `read` would, among only the events that lead back to the record."""
        sweep = Sweep.of(view, record, None, None, False)
        sweep._judge(view, _leading_to(view, sweep.records))
        return sweep

    def read(self, view: View) -> None:
        """Goes on from where it stopped."""
        while self.position < view.position:
            earlier = self._judge(view, view.scan(self.position))
            # What follows from an earlier version was passed over, so it reads again from there.
            missed = earlier - self.records - self._gone
            self.records |= missed
            self.position = min(missed) - 1 if missed else view.position
        self.erased, self.disputed = (dict(sorted(found.items())) for found in (self.erased, self.disputed))

    def add(self, view: View, entries: Iterable[Entry]) -> None:
        """More to erase, which no link leads to."""
        if missed := {one.position for one in entries} - self._gone:
            self.records |= missed
            self.position = min(missed) - 1
            self.read(view)

    def aliases_not_followed(self, view: View) -> list[Entry]:
        """A model's aliases that join the subject to another name."""
        if self.subject is None:
            return []
        further = view.subject_tokens(self.subject) - self._subjects
        aliases = (one for one in view.select(kinds=["alias"]) if one.body and not one.state.withdrawn)
        return [one for one in aliases if any(view.token("subject", name) in further for name in _names_in(one))]

    def versions_kept(self, view: View) -> list[Entry]:
        """Of the erased records, for a person to read."""
        seen: dict[int, Entry] = {}
        for entry in self.erased.values():
            has_versions = entry.event.supersedes or entry.state.successors
            if has_versions and not self.everything and entry.position not in seen:
                seen |= {one.position: one for one in lineage.versions(view, view.entry(entry.position))}
        return [one for position, one in sorted(seen.items()) if one.body and position not in self.erased]

    def _judge(self, view: View, entries: Iterable[Entry]) -> set[int]:
        """The entries come oldest first. Gives the earlier versions that turned out to be about the subject."""
        token = cache(view.token)
        earlier: set[int] = set()
        folded = (
            token("subject", fold_subject(self.subject)) if self.subject else ""
        )  # as the first release filed ids
        for entry in entries:
            if entry.state.erased:
                self._gone.add(entry.position)
                if entry.event.subject in self._subjects or entry.event.subject == folded:
                    earlier |= self._before_it_was_named(view, entry, token)
            elif self._is_of_subject(entry, token):
                earlier |= self._before_it_was_named(view, entry, token)
                self._take(entry)
            elif self._is_target(entry, token) or self._follows(entry):
                self._take(entry)
            elif not entry.state.wrong and any(
                n in self.erased or n in self.disputed for n in entry.event.evidence
            ):
                self.disputed[entry.position] = entry
        return earlier

    def _take(self, entry: Entry) -> None:
        self._gone.add(entry.position)
        self.erased[entry.position] = entry
        self.disputed.pop(entry.position, None)

    def _is_target(self, entry: Entry, token: _Token) -> bool:
        in_session = self.session is not None and entry.event.session == token("session", self.session)
        return self.everything or entry.position in self.records or in_session

    def _is_of_subject(self, entry: Entry, token: _Token) -> bool:
        return bool(self._subjects) and any(token("subject", name) in self._subjects for name in _names_in(entry))

    def _before_it_was_named(self, view: View, version: Entry, token: _Token) -> set[int]:
        """Earlier versions that did not yet say whom they were about, with the copies of their words."""
        if all(n in self.erased and self._is_of_subject(self.erased[n], token) for n in version.event.supersedes):
            return set()
        found: set[int] = set()
        for earlier in lineage.versions(view, version):
            if earlier.position < version.position and not _is_anothers(earlier, version):
                copies = view.entries(_with_its_copies(view, earlier)).values()
                found |= {one.position for one in copies if not _is_anothers(one, version)}
        return found

    def _follows(self, entry: Entry) -> bool:
        event, erased = entry.event, self.erased
        if event.kind == "erasure":
            return False
        earlier = [erased[position] for position in (*event.supersedes, *event.replaces) if position in erased]
        # A version that was moved to another subject is no longer about the one that is erased.
        if any(_says_the_same(entry, one) and not _is_moved(entry, one) for one in earlier):
            return True
        if event.method or event.kind not in RECORDS:
            # The system's own writing and any response can quote whatever they link to.
            linked = (*event.evidence, *event.about, *event.inputs, *event.contradicts, event.replacement)
            return any(position in erased for position in linked)
        rests_on_it = event.kind in INTERPRETATIONS and any(position in erased for position in event.evidence)
        return rests_on_it and self._gone.issuperset(event.evidence)


def _leading_to(view: View, targets: set[int]) -> list[Entry]:
    """The targets and all that links to them, however far, with its evidence, which may be gone. Oldest first."""
    unfiled = with_unfiled_links(view, min(targets))
    found: dict[int, Entry] = {}

    def step(level: list[int]) -> list[int]:
        found.update(view.entries(level))
        later = [n for position in level for n in found[position].state.successors]
        for relation in ("evidence", "about", "contradicts"):
            later += (n for linked in view.linked(level, relation).values() for n in linked)
        reached = set(level)
        return later + [
            one.position for one in unfiled if not reached.isdisjoint((*one.inputs, *one.replaces, one.replacement))
        ]

    lineage.walk(targets, step)
    found |= view.entries({n for one in found.values() for n in one.event.evidence} - found.keys())
    return [found[position] for position in sorted(found)]


def _names_in(entry: Entry) -> list[str]:
    """What a person said goes with what was said about them."""
    return [entry.payload[name] for name in ("subject", "same_as", "speaker") if name in entry.payload]


def _is_moved(version: Entry, other: Entry) -> bool:
    subjects = {subject_key(version), subject_key(other)}
    return len(subjects) == 2 and None not in subjects


def _is_anothers(one: Entry, version: Entry) -> bool:
    """Naming someone anew in a revision must not be a way to have a third person's record erased."""
    if subject_key(one):
        return subject_key(one) != subject_key(version) and not _was_misfiled(one, version)
    speakers = {normalise_subject(each.payload["speaker"]) for each in (one, version) if "speaker" in each.payload}
    return len(speakers) == 2 and not subject_key(version) and not _was_misfiled(one, version)


def _was_misfiled(earlier: Entry, version: Entry) -> bool:
    """The same words are the second person's alone if their own author moved them, or they were found wrong."""
    disowned = earlier.state.wrong or earlier.event.actor == version.event.actor
    return disowned and earlier.position < version.position and _says_the_same(version, earlier)


def _with_its_copies(view: View, record: Entry) -> set[int]:
    """The record, the versions that say the same, and the events that were given the same words."""
    versions = {one.position: one for one in lineage.versions(view, record) if _says_the_same(one, record)}
    originals = [n for one in versions.values() if _is_copied_out(one) for n in one.event.evidence]
    repeats = [
        episode.position
        for position, linked in view.linked(versions, "about", kinds=["episode"]).items()
        for episode in view.entries(linked).values()
        if _repeats(episode, versions[position])
    ]
    retellings = [
        later.position
        for original in view.entries(originals).values()
        for later in lineage.versions(view, original)
        if any(_retells(later, original, one) for one in versions.values())
    ]
    return {*versions, *originals, *repeats, *retellings}


def _says_the_same(version: Entry, other: Entry) -> bool:
    """True if it kept the other's text or account, or only reworded it."""
    fields = ("note", "task", "worked", "failed", "root_cause") if other.kind == "feedback" else ("text",)
    kept = any(name in other.payload and version.payload.get(name) == other.payload[name] for name in fields)
    return kept or version.claim == other.claim


def _is_copied_out(record: Entry) -> bool:
    """True of what `learn` draws from its episode, and of the episode that feedback's account adds."""
    method = (record.event.method or "").partition("/")[0]
    return record.kind in RECORDS and method in ("learn", "account")


def _repeats(episode: Entry, advice: Entry) -> bool:
    """`learn` binds a later episode to advice on record, and that episode has the words too."""
    if advice.kind == "procedure":
        return bool(episode.payload.get("steps"))
    lessons = episode.payload.get("lessons", ())
    return advice.kind == "lesson" and wording(text_of(advice)) in map(wording, lessons)


def _retells(version: Entry, episode: Entry, advice: Entry) -> bool:
    """A version of the episode that advice was drawn from carries its lessons and steps over, whatever its text."""
    same_steps = version.payload.get("steps") == episode.payload.get("steps")
    return _repeats(version, advice) and (same_steps or advice.kind != "procedure")
