"""Keeps a scope's rules and the marked part of AGENTS.md in step.

Anyone can edit the file, so each change that it brings is told to the person, and none touches a binding. A line
that is missing may have been deleted, or the file may be an older one, as after a checkout. The stamp in the
closing marker tells which version an edit was made to.
"""

import re
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from difflib import get_close_matches
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from afterword import last_sync, rule_file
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


def sync(memory: "Memory", project: Path, *, take: bool = True) -> list[str]:
    """Does nothing unless the file has a marked part. Gives what the person should be told, trouble included.

    With nobody there to tell, turn `take` off: a file that has changed then waits for the next time.
    """
    try:
        return sync_file(memory, project, take=take)
    except (InvalidInput, OSError) as error:
        return [str(error)]


def sync_file(memory: "Memory", project: Path, *, take: bool = True, start: bool = False) -> list[str]:
    """With `start`, the marked part is added if there is none, and the file too."""
    project = project.resolve()
    path = (project / NAME).resolve()
    if not (start or _read(path, project)[1]):
        return []
    notes = last_sync.folder() / _digest(memory.scope)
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
        self._lines = {self._key(text): text for text in part.items}
        self._rules = self._by_key(memory.rules())
        self.waiting: set[str] = set()  # lines that became suggestions

        base = self._base()
        unknown = [key for key in self._lines if key not in self._rules]
        is_latest = part.stamp == seen.last.get(self._place)
        ended = self._ended([key for key in unknown if key in base or not is_latest])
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
        for text in self.outdated:
            yield f'{NAME} held a rule that has ended here, so its line is taken out: "{text}"'

    def give(self, in_force: list["Rule"]) -> tuple[str, list[str]]:
        """The file's new text, and a word on each rule that is kept out of it."""
        rules = self._by_key(in_force)
        absent = {key: rule for key, rule in rules.items() if key not in self._lines and not rule.file}
        new = {
            key: self._shared(own_words(rule.line)) for key, rule in absent.items() if self._is_fit_to_share(rule)
        }
        keys = [*(key for key in self._lines if key in rules), *new]
        stamp = _digest(" ".join(sorted(keys)))[:8]
        self.seen.ids |= {key: rules[key].id for key in keys}
        self.seen.versions = dict([*self.seen.versions.items(), (stamp, keys)][-_VERSIONS_KEPT:])
        self.seen.last[self._place] = stamp
        staying = rules.keys() | self.waiting
        return self._part.rewritten(lambda text: self._key(text) in staying, list(new.values()), stamp), [
            f"The rule {rule.short_id} is kept out of {NAME}: it is about you, or holds a secret or a local path."
            for key, rule in absent.items()
            if key not in new
        ]

    def _edit(self, rule: "Rule", text: str) -> str:
        # Nothing carries over: the line spelt out the whole rule, and whoever first said it did not say this.
        edit = self._memory.interpret(
            Masker()(text), supersedes=rule, pinned=True, suggested=bool(rule.binding), reason=f"Edited in {NAME}."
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

    def _base(self) -> list[str]:
        """The lines that the file had before it was edited, as far as that is known."""
        if self._part.stamp in self.seen.versions:
            return self.seen.versions[self._part.stamp]
        # Somebody else wrote this version. It can have dropped only what its own history once held.
        ours = self.seen.versions.get(self.seen.last.get(self._place, ""), [])
        deleted = self._deleted_in_git() if set(ours) - self._lines.keys() else None
        return [key for key in ours if key in self._lines or deleted is None or key in deleted]

    def _deleted_in_git(self) -> set[str] | None:
        path = str((self._project / NAME).resolve())
        command = ["git", "log", "--patch", "--format=", "--no-color", "--no-ext-diff", "--no-textconv", "--", path]
        try:
            log = subprocess.run(command, cwd=self._project, capture_output=True, check=True, timeout=5).stdout
        except subprocess.TimeoutExpired:
            return set()
        except (OSError, subprocess.CalledProcessError):
            return None
        return set(map(self._key, re.findall(r"^-[-*+] +(.+)", log.decode(errors="replace"), re.MULTILINE)))

    def _ended(self, keys: list[str]) -> list[str]:
        """Those of these lines that were rules in this scope."""
        past = self._memory.records(kind="interpretation", status=["superseded", "withdrawn"]) if keys else []
        known = {self._key(record.text) for record in past if record.pinned}
        return [key for key in keys if key in known or self._is_on_record(self.seen.ids.get(key))]

    def _is_on_record(self, record: str | None) -> bool:
        with suppress(NotFound):  # the notes are of another store
            return bool(record and self._memory.get(record))
        return False

    def _by_key(self, rules: list["Rule"]) -> dict[str, "Rule"]:
        # Of two with the same words, the one that is binding or imported speaks for both.
        found = {self._key(own_words(rule.line)): rule for rule in rules}
        return found | {self._key(own_words(rule.line)): rule for rule in rules if rule.binding or rule.file}

    def _is_fit_to_share(self, rule: "Rule") -> bool:
        is_private = rule.meta.get("personal") or Masker()(rule.line) != rule.line
        is_private = is_private or (_OF_LOGGING_IN.search(rule.line) and _LIKE_A_PASSWORD.search(rule.line))
        return not (is_private or _MACHINES_PATH.search(self._shared(rule.line)))

    def _shared(self, text: str) -> str:
        """With paths that mean the same on a teammate's machine."""
        for folder, inside, itself in ((self._project, "", "."), (Path.home(), "~/", "~")):
            if folder.parent != folder:
                named = rf"(?<![\w./-]){re.escape(str(folder))}"
                text = re.sub(rf"{named}(?![\w-]|\.\w)", itself, re.sub(rf"{named}[/\\](?=[\w.*])", inside, text))
        return text

    def _key(self, text: str) -> str:
        return _digest(self._shared(defuse(" ".join(Masker()(text).split()))))


def _read(path: Path, project: Path) -> tuple[str, MarkedPart | None]:
    try:
        stored = path.read_bytes() if path.is_file() else b""
        part = rule_file.marked_part(stored.decode(errors="replace"))
        if not path.is_relative_to(project) and (part or not stored):
            raise InvalidInput("it is a link to somewhere outside the project")
        if part and (lead_in := part.lead_in()):
            raise InvalidInput(f'"{lead_in}" changes what the lines below it mean, so write each rule in full')
        return stored.decode(), part
    except (InvalidInput, UnicodeDecodeError) as error:
        raise InvalidInput(f"{NAME} is not synced: {error}") from None


def _recalled(notes: Path) -> _Seen:
    try:
        return msgspec.json.decode(notes.read_bytes(), type=_Seen)
    except (FileNotFoundError, msgspec.DecodeError):
        return _Seen()  # then no line counts as deleted, which loses nothing


def _digest(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()[:16]
