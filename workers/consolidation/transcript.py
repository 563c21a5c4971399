"""Reading stored messages as a conversation: who spoke, and what the agent did."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from afterword.projections.state import Entry
from afterword.workers.consolidation.sentences import excerpt

_ROLES = {"human": "user", "agent": "assistant", "ai": "assistant", "function": "tool", "developer": "system"}
_READING_TOOL = re.compile(r"(?:read|view|grep|glob|ls|list|get|search|find|think|todo)(?![a-z])", re.IGNORECASE)
_READING_PROGRAM = re.compile(
    r"(?:ls|cat|head|tail|grep|rg|find|which|type|test|\[|diff|cmp|pwd|echo|wc|stat|file|tree|cd|sleep"
    r"|sed -n|git (?:status|log|diff|show))(?:\s|$)"
)
_CHANGE_OF_FOLDER = re.compile(r"^cd \S+ *(?:&&|;) *")
_NAMES_A_FAULT = re.compile(
    r"error|exception|fatal|fail|denied|not found|no such|no module|cannot|can't|unable|invalid|unknown"
    r"|unrecognized|missing|refused|required|must",
    re.IGNORECASE,
)
_SAYS_NOTHING = re.compile(r"Traceback|(?:Error: )?Exit code|\W*$|raise ", re.IGNORECASE)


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
        role = speaker.lower() if speaker.lower() in ("user", "assistant", "tool", "system") else speaker
        return cls(
            entry,
            _ROLES.get(speaker.lower(), role),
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
    def bare_command(self) -> str:
        return _CHANGE_OF_FOLDER.sub("", self.command.strip())

    @property
    def only_reads(self) -> bool:
        if self.command:
            return bool(_READING_PROGRAM.match(self.bare_command)) and " > " not in self.command
        return bool(_READING_TOOL.match(self.tool))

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
