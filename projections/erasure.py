"""What an erasure takes with it, and what it leaves in doubt."""

from dataclasses import dataclass, field

from afterword.ledger.kinds.catalogue import INTERPRETATIONS, RECORDS
from afterword.ledger.kinds.fields import Ref
from afterword.projections import lineage
from afterword.projections.records import text_of, wording
from afterword.projections.state import Entry
from afterword.projections.view import View


@dataclass
class Sweep:
    """Links point back in time, so one pass in order finds all that follows from the targets."""

    records: set[int] = field(default_factory=set)
    subjects: set[str] = field(default_factory=set)  # as tokens
    session: str | None = None  # as a token
    everything: bool = False

    position: int = 0  # how far it has read
    erased: dict[int, Entry] = field(default_factory=dict)
    disputed: dict[int, Entry] = field(default_factory=dict)
    _gone: set[int] = field(default_factory=set)  # by this erasure or an earlier one

    @staticmethod
    def of(view: View, record: Ref | None, subject: str | None, session: str | None, everything: bool) -> "Sweep":
        return Sweep(
            records=set() if record is None else _with_its_copies(view, view.find(record)),
            subjects=set() if subject is None else view.subject_tokens(subject),
            session=None if session is None else view.token("session", session),
            everything=everything,
        )

    def read(self, view: View) -> None:
        """Goes on from where it stopped."""
        for entry in view.scan(self.position):
            if entry.state.erased:
                self._gone.add(entry.position)
            elif self._is_target(view, entry) or self._follows(entry):
                self._gone.add(entry.position)
                self.erased[entry.position] = entry
            elif not entry.state.wrong and any(
                n in self.erased or n in self.disputed for n in entry.event.evidence
            ):
                self.disputed[entry.position] = entry
        self.position = view.position

    def _is_target(self, view: View, entry: Entry) -> bool:
        event = entry.event
        if self.everything or event.position in self.records or (self.session and event.session == self.session):
            return True
        if not self.subjects:
            return False
        # What a person said goes with what was said about them.
        speaker = entry.payload.get("speaker")
        return not self.subjects.isdisjoint(
            (event.subject, event.same_as, speaker and view.token("subject", speaker))
        )

    def _follows(self, entry: Entry) -> bool:
        event, erased = entry.event, self.erased
        if event.kind == "erasure":
            return False
        earlier = [erased[position] for position in event.supersedes if position in erased]
        # A version that was moved to another subject is no longer about the one that is erased.
        if any(_says_the_same(entry, one) and event.subject == one.event.subject for one in earlier):
            return True
        if event.method or event.kind not in RECORDS:
            # The system's own writing and any response can quote whatever they link to.
            linked = (*event.evidence, *event.about, *event.inputs, *event.contradicts, event.replacement)
            return any(position in erased for position in linked)
        rests_on_it = event.kind in INTERPRETATIONS and any(position in erased for position in event.evidence)
        return rests_on_it and self._gone.issuperset(event.evidence)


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
