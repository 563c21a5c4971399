"""Reading stored messages as conversations: who spoke, what the agent did, and which sessions have finished."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property, partial
from itertools import chain
from typing import Self

from afterword.ledger.kinds.catalogue import OBSERVATIONS
from afterword.projections.state import Entry
from afterword.projections.view import View
from afterword.retrieval.text import shell
from afterword.retrieval.text.authorship import typed_in
from afterword.retrieval.text.sentences import excerpt
from afterword.retrieval.text.vocabulary import role_of
from afterword.workers.night.context import JobContext, time_after

_READING_TOOL = re.compile(
    r"(?:read|view|grep|glob|ls|list|get|search|find|think|todo)(?-i:(?![a-z]))", re.IGNORECASE
)
_NAMES_A_FAULT = re.compile(
    r"error|exception|fatal|fail|denied|not found|no such|no module|cannot|can't|unable|invalid|unknown"
    r"|unrecognized|missing|refused|required|must",
    re.IGNORECASE,
)
_SAYS_NOTHING = re.compile(r"Traceback|(?:Error: )?Exit code|\W*$|raise ", re.IGNORECASE)
# What a client says in place of a result.
_NOT_RUN = re.compile(
    r"\W*(?:tool_use_error|cancell?ed\b|aborted\b|request interrupted|permission to use"
    r"|the user (?:doesn't|rejected))|.{0,80}\b(?:sibling|parallel) tool call"
    r"|.{0,40}\b(?:cancell?ed|interrupted|rejected) by (?:the )?user",
    re.IGNORECASE,
)
# How tests, linters and compilers report on code.
_FINDING = re.compile(
    r"\w\.\w+(?::\d+:|\(\d+,\d+\))|\bFAIL(?:ED)?\b|\bAssertion"
    r"|\b\d+ (?:failed|failing|errors?|issues?|problems?)\b|^=== RUN"
    r"|^error(?:\[E|: could not compile)|\bCONFLICT\b",
    re.MULTILINE,
)
_CHECKS = re.compile(r"test|lint|fmt|format|check|\b(?:vet|tsc|mypy|ruff|clippy|jest|rspec)\b")
_UNFIT_TO_RUN = re.compile(
    r"not found|no module|no such|unrecognized|unknown|missing script|no rule|refused|denied|Traceback",
    re.IGNORECASE,
)

IDLE = timedelta(hours=6)

_ACTIVITY = (*OBSERVATIONS, "closure")
_LATEST = 10
_LOOK_BACK = 12  # messages


def is_quotable(entry: Entry) -> bool:
    """Whether a record of the whole scope may be drawn from it."""
    archived = entry.state.dormant and entry.state.ruled  # citing it would wake it
    return entry.is_current and entry.status != "disputed" and not (entry.event.session_only or archived)


def in_order(entries: Iterable[Entry]) -> list[Entry]:
    """A correction's replacement comes late in the ledger, but keeps the time of what it replaces."""
    return sorted(entries, key=lambda entry: (entry.event.at, min(entry.event.supersedes, default=entry.position)))


@dataclass(frozen=True)
class Turn:
    entry: Entry
    role: str  # user, assistant, tool, system, or a speaker's name
    text: str
    tool: str = ""
    command: str = ""
    file: str = ""
    failed: bool = False
    refused: bool = False

    @classmethod
    def of(cls, entry: Entry) -> Self:
        meta, speaker = entry.payload.get("meta", {}), entry.payload.get("speaker", "")
        return cls(
            entry,
            role_of(speaker) or speaker,
            entry.payload["text"],
            tool=str(meta.get("tool") or ""),
            command=str(meta.get("command") or ""),
            file=str(meta.get("file") or ""),
            failed=meta.get("error") is True,
            refused=meta.get("refused") is True,
        )

    @property
    def is_speech(self) -> bool:
        return not self.tool and self.role not in ("tool", "system")

    @property
    def typed(self) -> str:
        """The user's own words, less what they pasted or quoted and what a client inserted. Nothing of others'."""
        is_command = self.text.startswith("! ")
        if self.role != "user" or self.tool or is_command or self.entry.payload.get("meta", {}).get("pasted"):
            return ""
        text = typed_in(self.entry.payload).strip()
        return text if any(map(str.isalpha, text)) else ""

    @property
    def bare_command(self) -> str:
        return shell.without_change_of_folder(self.command)

    @property
    def program(self) -> str:
        """The first two words of the command. The error of `ls && make` is that of `make`."""
        command, part = self.bare_command, shell.acting_part(self.bare_command)
        return " ".join((command if command.startswith((part, "(")) else part).split()[:2])

    @property
    def never_ran(self) -> bool:
        """Whether a person or the client stopped the call."""
        return self.refused or (self.failed and bool(_NOT_RUN.match(self.text)))

    @property
    def is_finding(self) -> bool:
        """Whether a check ran as it should and found fault with the code of the day, which teaches nothing."""
        is_check = _CHECKS.search(" ".join(self.bare_command.split()[:3])) and not _UNFIT_TO_RUN.search(self.text)
        return self.failed and bool(self.command) and bool(is_check or _FINDING.search(self.text))

    @cached_property
    def only_reads(self) -> bool:
        return shell.only_reads(self.command) if self.command else bool(_READING_TOOL.match(self.tool))

    @property
    def action(self) -> str:
        if self.command:
            return f"Running `{excerpt(self.command)}`"
        return f"Using {self.tool} on `{self.file}`" if self.file else f"Calling `{self.tool}`"

    @property
    def fault(self) -> str:
        """The line of a failed result that says most about why."""
        lines = [line for line in map(str.strip, self.text.splitlines()) if not _SAYS_NOTHING.match(line)]
        telling = [line for line in lines if _NAMES_A_FAULT.search(line)] or lines or [""]
        return excerpt(telling[-1] if "Traceback" in self.text else telling[0])


def latest_reply(view: View, turn: Entry) -> list[Turn]:
    """The end of what the agent said and did before this turn, oldest first."""
    session, reply = turn.event.session, list[Turn]()
    earlier = view.select(
        kinds=["message"], session_token=session, before=turn.position, limit=_LOOK_BACK, newest_first=True
    )
    for one in (Turn.of(entry) for entry in earlier if is_quotable(entry) and entry.event.session == session):
        if one.tool == "paste":
            continue
        if one.role in ("assistant", "tool"):
            reply.insert(0, one)
        elif reply and one.role == "user":
            break
    return reply


@dataclass(frozen=True)
class Session:
    view: View
    token: str
    last: Entry  # its latest observation or closure, of whatever status

    def observations(self, at_each_end: int | None = None) -> list[Entry]:
        """Those that may be quoted, in order: all of them, or so many from the start and from the end."""
        select = partial(self.view.select, kinds=list(OBSERVATIONS), session_token=self.token, limit=at_each_end)
        entries = select()
        if len(entries) == at_each_end:
            entries += select(after=entries[-1].position, newest_first=True)
        return in_order(filter(is_quotable, entries))


def finished_sessions(night: JobContext) -> Iterator[Session]:
    """Those that have finished, or whose observations have changed, since the job last ran."""
    fallen = (entry for entry in night.changed() if entry.status != "recorded")
    touched = chain(night.due(), fallen, night.new())
    tokens = dict.fromkeys(one.event.session for one in touched if one.event.session and one.kind in _ACTIVITY)
    for token in tokens:
        latest = night.view.select(kinds=_ACTIVITY, session_token=token, limit=_LATEST, newest_first=True)
        # A replacement for something said earlier does not open the session again.
        last = next((one for one in latest if not one.event.supersedes), latest[0])
        idle_from = time_after(last, IDLE)
        if last.kind == "closure" or idle_from <= night.now:
            yield Session(night.view, token, last)
        else:
            night.remind(last.position, idle_from)
