"""What hooks remember between calls: where a transcript is, what was shown, and what is yet to be told."""

import json
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from afterword.hooks.clients import DEFAULT
from afterword.hooks.target import Target
from afterword.ledger.locations import cache_home

_ABANDONED_SECONDS, _FORGOTTEN_SECONDS = 3600, 30 * 24 * 3600


class Session:
    """It keeps lists of ids and the like, each under a name."""

    def __init__(self, target: Target, name: str) -> None:
        self.name, self._target = name, target
        self._folder = home(target) / _file_name(name)

    def begin(self, transcript: str) -> None:
        """Also after a compaction, when the model no longer holds what it was shown."""
        self.forget()
        _made(self._folder / "session.json").write_text(
            json.dumps([self.name, transcript, self._target.actor, self._target.client])
        )

    @property
    def began(self) -> int:
        """When it last began, or 0 if its start was never seen."""
        with suppress(FileNotFoundError):
            return (self._folder / "session.json").stat().st_mtime_ns
        return 0

    def listed(self, name: str) -> list[str]:
        with suppress(FileNotFoundError):
            return (self._folder / _file_name(name)).read_text().split()
        return []

    def note(self, name: str, words: Iterable[str], *, afresh: bool = False) -> None:
        with _made(self._folder / _file_name(name)).open("w" if afresh else "a") as lines:
            lines.writelines(f"{one}\n" for one in words)

    def forget(self) -> None:
        with suppress(OSError):
            for file in self._folder.iterdir():
                file.unlink(missing_ok=True)
            self._folder.rmdir()


def abandoned(target: Target) -> Iterator[tuple[Target, str, str]]:
    """Each session that went quiet with no end, as when its terminal was killed, with its name and transcript.

    It may only be idle, so what it has been given is kept for a month. If it goes on, it is ended anew.
    """
    for file in sorted(home(target).glob("*/session.json")):
        name, transcript, *whose = json.loads(file.read_text() or '["", ""]')
        actor, client = whose or (target.actor, None)
        touched = max(one.stat().st_mtime for one in (file, Path(transcript)) if one.is_file())
        session = Session(target, name)
        if name and touched < time.time() - _ABANDONED_SECONDS and session.listed("ended") != [str(touched)]:
            # Consent to have turns read is given for one client's.
            is_same = (client or DEFAULT) == (target.client or DEFAULT)
            yield target if is_same else Target(target.store, target.scope, actor, client), name, transcript
            session.note("ended", [str(touched)], afresh=True)
        if touched < time.time() - _FORGOTTEN_SECONDS:
            session.forget()


def tell_later(target: Target, lines: Iterable[str]) -> None:
    """Background work has nobody to talk to, so the scope's next hook that can speak does it."""
    if text := "\n".join(lines):
        draft = _made(home(target) / "notices" / f"{time.time_ns()}.tmp")
        draft.write_text(text, encoding="utf-8", errors="replace")
        draft.replace(draft.with_suffix(".txt"))


def take_notices(target: Target) -> str:
    folder, texts = home(target) / "notices", []
    for name in sorted(os.listdir(folder)) if folder.is_dir() else ():
        if name.endswith(".txt"):
            with suppress(FileNotFoundError):  # another session was quicker
                text = (folder / name).read_text(encoding="utf-8")
                (folder / name).unlink()
                texts.append(text)
    return "\n".join(texts)


def bookmark_file(target: Target, session: str) -> Path:
    """It says how far the transcript has been imported, which a compaction does not change."""
    return _made(home(target) / "bookmarks" / f"{_file_name(session)}.json")


def lock_file(target: Target, name: str) -> Path:
    return _made(home(target) / "locks" / f"{_file_name(name)}.lock")


def home(target: Target) -> Path:
    return cache_home() / "hooks" / _file_name(f"{target.location}\n{target.scope or 'default'}")


def _made(file: Path) -> Path:
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    return file


def _file_name(name: str) -> str:
    return sha256(name.encode(errors="replace")).hexdigest()[:20]
