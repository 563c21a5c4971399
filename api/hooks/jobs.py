"""What is done in the background: at a session's start, after a reminder, after a person's turn, and at the end."""

import json
import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from afterword.capture import capture
from afterword.git import root_of
from afterword.hooks import failures, sessions
from afterword.hooks.client_files import with_subagents
from afterword.hooks.clients import DEFAULT
from afterword.hooks.projects import is_own, options_for
from afterword.hooks.target import Target
from afterword.importers import ImportFailed, import_paths
from afterword.importers.following import Bookmark, import_new
from afterword.importers.reading import TORN
from afterword.ledger import limits
from afterword.ledger.chain import short_id
from afterword.ledger.errors import Forbidden, NotFound, StoreError
from afterword.memory import Memory
from afterword.operations.capture import Captured
from afterword.retrieval.text.sentences import excerpt
from afterword.rule_sync import sync

_WRITING_SECONDS = 10  # that a client may take to put a prompt in its transcript


def start(target: Target, session: str) -> None:
    """Has the model and the index ready for the first prompt, and ends the sessions that never ended."""
    with target.open() as memory:
        memory.index()
    for its_target, name, transcript in sessions.abandoned(target):
        if name != session:
            end(its_target, name, transcript)


def receipt(target: Target, session: str, reminder: dict[str, Any] | None, broken: list[str]) -> None:
    """Stores a reminder's receipt, and counts the rules that a call went against."""
    with target.open() as memory:
        if reminder:
            memory.remind(**reminder)
        for rule in broken:
            memory.note_breach(rule, session=session)


def learn(target: Target, session: str, transcript: str, size: int = -1, heard: int = 0) -> None:
    """Reads the person's new turns, once the transcript has grown past `size`.

    `heard` is when the context began in which the agent heard them itself, and so need not be told the rules.
    """
    file, deadline = Path(transcript).expanduser(), time.monotonic() + _WRITING_SECONDS
    while not (file.is_file() and file.stat().st_size > size) and time.monotonic() < deadline:
        time.sleep(0.2)
    # One job that waits for its turn will read all that any later one would.
    with suppress(Timeout), _lock(target, f"{session} waiting", timeout=0) as waiting, _lock(target, "reading"):
        waiting.release()
        if file.is_file():
            with target.open(for_transcripts=True) as memory:
                _import_new(memory, file, sessions.bookmark_file(target, session))
                _capture(memory, target, session, heard)
                memory.index()  # or the next prompt's hook would have to


def end(target: Target, session: str, transcript: str, began: int | None = None) -> None:
    """Each step is tried whatever became of the others, and each is safe to repeat.

    `began` is given if the client said that the session was over. It may have been resumed since.
    """
    with _lock(target, "reading"), target.open(for_transcripts=True) as memory:
        with failures.noted("import", target):
            _import(memory, target, session, transcript)
        with failures.noted("capture", target):
            _capture(memory, target, session)
    with target.open() as memory:
        with failures.noted("citations", target):
            _count_citations(memory, session)
        # An agent's key may not consolidate: on a server, that is the worker's job.
        with failures.noted("consolidation", target), suppress(Forbidden):
            memory.consolidate()
        with failures.noted("index", target):
            memory.index()
    if (state := sessions.Session(target, session)).began == began:
        state.forget()
    for file in (sessions.bookmark_file(target, session), sessions.lock_file(target, f"{session} waiting")):
        with suppress(OSError):
            file.unlink()


def learn_from(memory: Memory, target: Target, transcripts: list[Path], project: Path) -> Iterator[str]:
    """Imports past sessions and reads them for rules. Gives lines for the person."""
    with _lock(target, "reading"):
        try:
            imported = import_paths(memory, [file for one in transcripts for file in with_subagents(one)])
        except ImportFailed as failed:
            imported = failed.report
        learnt = capture(memory, command=target.capture, client=target.client or DEFAULT)
    yield from imported.failures
    torn = imported.skipped.get(TORN)
    yield f"Imported {imported.added:,} records." + (f" Torn lines, which were skipped: {torn:,}." if torn else "")
    yield from report(learnt, options_for(target, project), is_remote=memory.is_remote)
    if learnt.error:
        yield f"Not every turn was read for rules: {learnt.error}"


def report(learnt: Captured, options: list[str], *, is_remote: bool = False) -> Iterator[str]:
    """A line for each thing learnt, with the command that undoes it. `options` name the memory, if they must."""
    rules = shlex.join(["afterword", *options, "rules"])
    how = ", with an admin's key" if is_remote else ""
    for rule in learnt.pinned:
        olds = [one for one in learnt.replaced if one.id in rule.supersedes]
        instead = "".join(f' It replaces "{excerpt(one.text)}"' for one in olds)
        # To retire it would not bring back what it replaced.
        verb = ["edit", rule.short_id, " ".join(one.text for one in olds)] if olds else ["retire", rule.short_id]
        undo = f" To undo{how}: {rules} {shlex.join(verb)}"
        if rule.meta.get("personal"):
            undo += f" To have it in all your projects: {rules} edit {rule.short_id} --personal"
        yield f'Afterword learnt a rule: "{excerpt(rule.text)}"{instead}{undo}'
    for one in learnt.suggested:
        yield f'Afterword suggests a rule: "{excerpt(one.text)}" To use it{how}: {rules} accept {one.short_id}'
    for one in learnt.restated:
        if one.status == "suggested":
            yield f'You said this again: "{excerpt(one.text)}" To use it{how}: {rules} accept {one.short_id}'


def _capture(memory: Memory, target: Target, session: str, heard: int = 0) -> None:
    learnt, state = capture(memory, session, command=target.capture), sessions.Session(target, session)
    if heard:
        state.note(f"heard {heard}", (rule.id for rule in learnt.pinned))
    here = Path.home()
    with suppress(FileNotFoundError):  # its worktree has been removed
        here = Path.cwd()
    sessions.tell_later(target, report(learnt, options_for(target, here), is_remote=memory.is_remote))
    if learnt.pinned and is_own(target, here):
        sessions.tell_later(target, sync(memory, root_of(here) or here, take=False))
    if learnt.error:
        if not state.listed("told of an error"):
            state.note("told of an error", ["yes"])
            sessions.tell_later(target, [f"Afterword could not have your turns read for rules: {learnt.error}"])
        with failures.noted("capture", target):
            raise StoreError(learnt.error)


def _lock(target: Target, name: str, timeout: float = -1) -> FileLock:
    return FileLock(sessions.lock_file(target, name), timeout=timeout)


def _import_new(memory: Memory, transcript: Path, saved: Path) -> None:
    last = None
    with suppress(FileNotFoundError, ValueError, TypeError):  # or it was cut short
        last = Bookmark(*json.loads(saved.read_bytes()))
    bookmark = import_new(memory, transcript, last)
    with suppress(FileNotFoundError):  # an erasure has just taken the folder
        saved.write_text(json.dumps(bookmark))


def _import(memory: Memory, target: Target, session: str, transcript: str) -> None:
    if not (file := Path(transcript).expanduser()).is_file():
        # A client writes none until the first prompt, and none at all if it is told to keep no session.
        if sessions.bookmark_file(target, session).exists():
            raise NotFound(f"the transcript at {transcript} has gone")
        return
    import_paths(memory, with_subagents(file))
    with suppress(NotFound):  # nothing was said
        memory.close_session(session)


def _count_citations(memory: Memory, session: str) -> None:
    """A cited record counts once, for the first recall that showed it, or else for the briefing."""
    output = "\n".join(
        one.text
        for one in memory.records(session=session, kind="message")
        if one.details["speaker"] == "assistant" and not one.meta.keys() & {"tool", "summary"}
    )[-limits.TEXT :]
    for recall in sorted(memory.receipts(session=session), key=lambda one: one.briefing):
        for cited in memory.cite(recall.id, output).cited if recall.shown else ():
            output = output.replace(short_id(cited), "")


JOBS: dict[str, Callable[..., None]] = {"start": start, "receipt": receipt, "learn": learn, "end": end}
