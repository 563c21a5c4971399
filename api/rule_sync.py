"""Keeps a scope's rules and the marked part of AGENTS.md in step.

Anyone can edit the file, so each change that it brings is told to the person, and none touches a binding. A line
that is missing may have been deleted, or the file may be an older one, as after a checkout. The stamp in the
closing marker tells which version an edit was made to, and git's history what a teammate's version was made from.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from difflib import get_close_matches
from functools import cache
from hashlib import sha256
from itertools import chain, count
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from afterword import git, last_sync, rule_file
from afterword.ledger.errors import Conflict, Forbidden, InvalidInput, NotFound
from afterword.ledger.files import file_lock
from afterword.masking import Masker
from afterword.retrieval.prompts.markers import defuse
from afterword.retrieval.reminders.rules import own_words
from afterword.rule_file import NAME, MarkedPart

if TYPE_CHECKING:
    from afterword.memory import Memory
    from afterword.operations.rules import Rule

_VERSIONS_KEPT = 200
_MACHINES_PATH = re.compile(
    r"(?<![\w.~/-])(?:(?:file://)?/(?:home|Users|root|tmp|private|var/folders|mnt|media|Volumes|work\w*)/\w"
    r"|[A-Za-z]:[\\/]\w|\\\\\w)|\.claude/projects/"
)
# The masker must spare ordinary text. Here a wrong guess only keeps a line out of the file.
_OF_LOGGING_IN = re.compile(r"\b(?:(?:log|sign)[ -]?(?:in|on)|pass(?:word|code|phrase)|pin|credential)s?\b", re.I)
_LIKE_A_PASSWORD = re.compile(r"(?<!\S)(?=\S*\d)(?!\d{4}-\d\d-|v?\d+\.\d)\S{4,}")


class _Seen(msgspec.Struct):
    """What earlier syncs left in the scope's files. It holds digests and no words, so an erasure can pass it by."""

    ids: dict[str, str] = {}  # the rule behind each line
    versions: dict[str, list[str]] = {}  # by stamp
    last: dict[str, str] = {}  # each file's stamp
    dropped: set[str] = set()  # lines that came and went in git's history, unseen


def sync(memory: "Memory", project: Path, *, take: bool = True, if_its_own: bool = False) -> list[str]:
    """Does nothing unless the file has a marked part. Gives what the person should be told, trouble included.

    With nobody there to tell, turn `take` off: a file that has changed then waits for the next time.
    `if_its_own` is for a scope that may not be the project's.
    """
    try:
        if if_its_own and not _is_its_own(memory, project.resolve()):
            return []
        return sync_file(memory, project, take=take)
    except (InvalidInput, OSError) as error:
        return [str(error)]


def sync_file(memory: "Memory", project: Path, *, take: bool = True, start: bool = False) -> list[str]:
    """With `start`, the marked part is added if there is none, and the file too."""
    project = project.resolve()
    path = (project / NAME).resolve()
    if not (start or _read(path, project)[1]):
        return []
    notes = _notes_of(memory)
    notes.parent.mkdir(0o700, parents=True, exist_ok=True)
    with file_lock(notes.with_suffix(".lock"), seconds=2, poll=0.02) as held:
        if not held:
            raise InvalidInput(f"{NAME} is not synced: another process is at it")
        text, part = _read(path, project)
        merge = _Merge(memory, project, part or rule_file.new_part(text), _recalled(notes))
        if not take and (merge.added or merge.gone or merge.outdated):
            return []
        told = list(merge.take())
        rules = memory.rules()
        written, left_out = merge.give(rules)
        if written != text:
            rule_file.save(path, written)
        notes.write_bytes(msgspec.json.encode(merge.seen))
        if not merge.waiting:
            last_sync.note(path, written.encode(), (rule.id for rule in rules))
    return told + left_out if start else told


class _Merge:
    """Lines and rules are matched by the digest of their words."""

    def __init__(self, memory: "Memory", project: Path, part: MarkedPart, seen: _Seen) -> None:
        self._memory, self._project, self._part, self.seen = memory.acting(actor=NAME), project, part, seen
        self._place = _digest(str(project))
        self._key = cache(self._key_of)
        self._lines = {self._key(text): text for text in part.items}
        self._rules = self._by_key(memory.rules())
        self.waiting: set[str] = set()  # lines that became suggestions

        self._lacking: list[Rule] = []  # ours, which a teammate's version may never have had
        self._last, self._is_known = seen.last.get(self._place, ""), part.stamp in seen.versions
        is_a_revert = self._is_known and self._is_a_revert()
        if self._is_known:
            made_from = self._last if is_a_revert else part.stamp
            base = seen.versions[made_from]
            may_be_stale = set(base if made_from == self._last else self._lines)
        else:
            base, may_be_stale = self._read_history()
        unknown = [key for key in self._lines if key not in self._rules]
        may_be_stale |= {key for key in unknown if is_a_revert and self._status_of(key) == "erased"}
        ended = self._ended([key for key in unknown if key in may_be_stale])
        # A teammate on this very ledger wrote these lines from its rules, so any that is no rule now has ended.
        if not self._is_known and part.stamp.startswith(_of_lines(self._lines)) and _wrote(memory, part):
            ended = [key for key in unknown if not self._is_with_a_shorter_path(self._lines[key])]
        self.added = {key: self._lines[key] for key in unknown if key not in ended}
        self.outdated = [self._lines[key] for key in ended if key not in base]
        missing = (self._rules.get(key) for key in base if key not in self._lines)
        self.gone = [rule for rule in missing if rule and not rule.file]

    def take(self) -> Iterator[str]:
        for rule in self.gone:
            edits = get_close_matches(self._shared(own_words(rule.line)), self.added.values(), n=1)
            try:
                yield self._edit(rule, self.added.pop(self._key(edits[0]))) if edits else self._retire(rule)
            except Forbidden:
                yield f'{NAME} dropped a rule that this key cannot retire, so it is put back: "{rule.text}"'
        for key, text in self.added.items():
            record = self._memory.interpret(Masker()(text), pinned=True)
            if record.pinned:
                yield f'{NAME} added a rule: "{record.text}" (to undo: afterword rules retire {record.short_id})'
            elif record.status == "suggested":
                self.waiting.add(key)
                yield f'{NAME} suggests a rule: "{record.text}" (afterword rules accept {record.short_id})'
        for rule in self._lacking:
            yield f'{NAME} lacked a rule, so its line is put back: "{rule.text}" ({rule.short_id})'
        for text in self.outdated:
            yield f'{NAME} held a rule that has ended here, so its line is taken out: "{text}"'

    def give(self, in_force: list["Rule"]) -> tuple[str, list[str]]:
        """The file's new text, and a word on each rule that is kept out of it."""
        rules = self._by_key(in_force)
        absent = {key: rule for key, rule in rules.items() if key not in self._lines and not rule.file}
        unfit = {key: self._why_not_shared(rule) for key, rule in absent.items()}
        new = {key: self._shared(own_words(rule.line)) for key, rule in absent.items() if not unfit[key]}
        keys = [*(key for key in self._lines if key in rules), *new]
        stamp = self._stamp(keys, max((rules[key] for key in keys), key=attrgetter("position"), default=None))
        self.seen.ids |= {key: rules[key].id for key in keys}
        self.seen.versions = dict([*self.seen.versions.items(), (stamp, keys)][-_VERSIONS_KEPT:])
        self.seen.last[self._place] = stamp
        staying = rules.keys() | self.waiting
        return self._part.rewritten(lambda text: self._key(text) in staying, list(new.values()), stamp), [
            f"The rule {rule.short_id} is kept out of {NAME}: {why}."
            for key, rule in absent.items()
            if (why := unfit[key])
        ]

    def _edit(self, rule: "Rule", text: str) -> str:
        # Only its end carries over: the line spelt out the rest, and whoever first said it did not say this.
        edit = self._memory.interpret(
            Masker()(text),
            supersedes=rule,
            pinned=True,
            suggested=bool(rule.binding),
            valid_until=rule.valid_until,
            reason=f"Edited in {NAME}.",
        )
        if edit.pinned:
            return f'{NAME} changed a rule from "{rule.text}" to "{edit.text}" ({edit.short_id})'
        way = f" (afterword rules accept {edit.short_id})" if edit.status == "suggested" else ""
        return f'{NAME} would change "{rule.text}" to "{edit.text}". The rule stands until you agree{way}.'

    def _retire(self, rule: "Rule") -> str:
        if rule.binding:
            return f'{NAME} dropped a binding rule, so it is put back: "{rule.text}" ({rule.short_id})'
        with suppress(Conflict):  # it has just ended in another way
            self._memory.withdraw(rule, reason=f"It was taken out of {NAME}.")
        return f'{NAME} retired a rule: "{rule.text}" (to undo: put the line back)'

    def _stamp(self, keys: list[str], newest: "Rule | None") -> str:
        """Its second part tells it from an earlier version with the same lines. The rest names the ledger."""
        lines, ledger = _of_lines(keys), f"-{newest.short_id}" if newest else ""
        stamps = (self._last, self._part.stamp) if self._is_known else (self._part.stamp,)
        is_unchanged = (stamp for stamp in reversed(stamps) if stamp.startswith(lines))
        fresh = (f"{lines}-{_digest(' '.join(stamps) + '+' * tries)[:4]}{ledger}" for tries in count())
        return next(chain(is_unchanged, (stamp for stamp in fresh if stamp not in self.seen.versions)))

    def _is_a_revert(self) -> bool:
        """Whether a commit went back to this version from our last. A checkout's history lacks the later one."""
        stamp = self._part.stamp
        if stamp == self._last or self._last not in self.seen.versions:
            return False
        history = [part.stamp for part in _past_parts(self._project)]
        return history[:1] == [stamp] and self._last in history and stamp in history[history.index(self._last) :]

    def _read_history(self) -> tuple[list[str], set[str]]:
        """For a version that somebody else wrote: which of our lines it once had, and which it may only have kept.

        The versions on the way to it become known, so that a checkout of one is not taken for news.
        """
        ours, since, met = self.seen.versions.get(self._last, []), list[set[str]](), None
        earlier: dict[str, list[str]] = {}
        for part in _past_parts(self._project):
            known = self.seen.versions.get(part.stamp)
            if met is None:
                since.append(set(map(self._key, part.items)))
                met = known
            if known is None:  # also beyond one that is known, since a merge has two parents
                earlier[part.stamp] = list(map(self._key, part.items))
        self.seen.versions = dict(reversed(earlier.items())) | self.seen.versions
        ever = set(met or ()).union(*since)
        self.seen.dropped |= ever.union(*earlier.values()) - self._lines.keys()
        base = [key for key in ours if key in self._lines or key in ever or not since]
        self._lacking = [self._rules[key] for key in ours if key not in base and key in self._rules]
        return base, set(self._lines) if met is None else set.intersection(*since).union(ours)

    def _ended(self, keys: list[str]) -> list[str]:
        """Those of these lines that were rules in this scope."""
        past = self._memory.records(kind="interpretation", status=["superseded", "withdrawn"]) if keys else []
        known = {self._key(record.text) for record in past if record.pinned} | self.seen.dropped
        return [key for key in keys if key in known or self._status_of(key)]

    def _is_with_a_shorter_path(self, line: str) -> bool:
        """Whether it is a rule in force, as the machine that the rule's path is on writes it."""
        words = re.findall(r"\w+", line)
        local = (rule.line for rule in self._rules.values() if _MACHINES_PATH.search(rule.line))
        return any(all(word in whole for word in words) for whole in local)

    def _status_of(self, key: str) -> str | None:
        """Of the rule that this line stood for, if there was one."""
        with suppress(NotFound):  # the notes are of another store
            return self._memory.get(self.seen.ids[key]).status if key in self.seen.ids else None
        return None

    def _by_key(self, rules: list["Rule"]) -> dict[str, "Rule"]:
        # Of two with the same words, the one that is binding or imported speaks for both.
        found = {self._key(own_words(rule.line)): rule for rule in rules}
        return found | {self._key(own_words(rule.line)): rule for rule in rules if rule.binding or rule.file}

    def _why_not_shared(self, rule: "Rule") -> str | None:
        is_private = rule.meta.get("personal") or Masker()(rule.line) != rule.line
        is_private = is_private or (_OF_LOGGING_IN.search(rule.line) and _LIKE_A_PASSWORD.search(rule.line))
        if is_private or _MACHINES_PATH.search(self._shared(rule.line)):
            return "it is about you, or holds a secret or a local path"
        if "origin" in rule.meta and not rule.meta.get("shared"):
            return "it came from another file. `afterword rules edit --shared` shares it"
        if rule.valid_until:
            return "it has an end, which a line cannot hold"
        return (
            None if rule_file.reads_back(own_words(rule.line)) else "it would be read as struck out or as a lead-in"
        )

    def _shared(self, text: str) -> str:
        """With paths that mean the same on a teammate's machine."""
        for folder, inside, itself in ((self._project, "", "."), (Path.home(), "~/", "~")):
            if folder.parent != folder:
                named = rf"(?<![\w./-]){re.escape(str(folder))}"
                text = re.sub(rf"{named}(?![\w-]|\.\w)", itself, re.sub(rf"{named}[/\\](?=[\w.*])", inside, text))
        return text

    def _key_of(self, text: str) -> str:
        return _digest(self._shared(defuse(" ".join(Masker()(text).split()))))


def _of_lines(keys: Iterable[str]) -> str:
    return _digest(" ".join(sorted(keys)))[:8]


def _is_its_own(memory: "Memory", project: Path) -> bool:
    """A part with no rules names no ledger, so this machine's notes must tell."""
    part, seen = _read((project / NAME).resolve(), project)[1], _recalled(_notes_of(memory))
    if part is None:
        return False
    return _wrote(memory, part) or (not part.items and seen.last.get(_digest(str(project))) == part.stamp)


def _notes_of(memory: "Memory") -> Path:
    return last_sync.folder() / _digest(memory.scope)


def _wrote(memory: "Memory", part: MarkedPart) -> bool:
    """Whether the stamp is of this ledger, whichever machine it was made on."""
    with suppress(NotFound, InvalidInput):
        return bool(memory.get("-".join(part.stamp.split("-")[2:])))
    return False


def _read(path: Path, project: Path) -> tuple[str, MarkedPart | None]:
    try:
        stored = path.read_bytes() if path.is_file() else b""
        part = rule_file.marked_part(stored.decode(errors="replace"))
        if not path.is_relative_to(project) and (part or not stored):
            raise InvalidInput("it is a link to somewhere outside the project")
        if part and (stray := part.stray()):
            raise InvalidInput(f'"{stray}" is no whole rule. Between the markers, write each in full after a "- "')
        return stored.decode(), part
    except (InvalidInput, UnicodeDecodeError) as error:
        raise InvalidInput(f"{NAME} is not synced, and may hold rules that were ended or erased: {error}") from None


def _past_parts(project: Path) -> Iterator[MarkedPart]:
    for content in git.past_versions((project / NAME).resolve(), _VERSIONS_KEPT):
        with suppress(InvalidInput):  # a damaged version was committed
            if part := rule_file.marked_part(content.decode(errors="replace")):
                yield part


def _recalled(notes: Path) -> _Seen:
    try:
        return msgspec.json.decode(notes.read_bytes(), type=_Seen)
    except (FileNotFoundError, msgspec.DecodeError):
        return _Seen()  # then no line counts as deleted, which loses nothing


def _digest(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()[:16]
