"""Claude Code's transcripts: a line for each message, among many lines of bookkeeping."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from afterword.conversations import Conversation, Fields, Piece, observations
from afterword.importers.json_values import CutOff
from afterword.importers.reading import Placed, Reading, at_place
from afterword.projections.intake import Occurrences, Step, digest, key_of

_BOOKKEEPING = ("summary", "file-history-snapshot", "queue-operation", "permission-mode", "custom-title")
_LENGTH_OF_UNIQUE_ID = 24
# What Claude Code itself writes in the user's name.
_INJECTED = re.compile(
    r"<(local-command-\w+|ide_\w+|task-notification|[\w-]+-hook|teammate-message)\b[^>]*>.*?</\1>"
    r"|^\[Request interrupted by user[^\]]*\]|^Caveat: The messages below were generated.*",
    re.DOTALL,
)
_TAG = re.compile(r"<(command-name|command-args|bash-input|bash-stdout|bash-stderr)>(.*?)</\1>", re.DOTALL)


def recognises(value: Any) -> bool:
    if not isinstance(value, dict) or "type" not in value:
        return False
    return value["type"] in _BOOKKEEPING or "sessionId" in value or {"session_id", "uuid"} <= value.keys()


def steps(lines: Iterator[Placed], reading: Reading) -> Iterator[Step]:
    conversation, occurrences = reading.conversation(), Occurrences()
    try:
        for where, line in lines:
            with at_place(where):
                for fields in _observations(_unwrapped(line), conversation, occurrences, reading):
                    yield Step(fields=fields, where=where)
    except CutOff:
        reading.skipped["last lines that were still being written"] += 1


def _unwrapped(line: Fields) -> Fields:
    """A subagent's message and a prompt typed during a turn each come inside a line of another type."""
    if line.get("type") == "progress" and (data := line.get("data") or {}).get("type") == "agent_progress":
        return {**line, **data.get("message", {}), "isSidechain": True, "agentId": data.get("agentId")}
    queued = line.get("attachment") or {}
    if queued.get("type") == "queued_command" and queued.get("commandMode", "prompt") == "prompt":
        return {**line, **queued, "type": "user", "message": {"content": queued.get("prompt")}}
    return line


def _observations(
    line: Fields, conversation: Conversation, occurrences: Occurrences, reading: Reading
) -> Iterator[Fields]:
    if line["type"] not in ("user", "assistant"):
        reading.skipped["Claude Code's bookkeeping lines"] += 1
        return
    if line.get("isMeta") or line.get("isApiErrorMessage") or line["message"].get("model") == "<synthetic>":
        reading.skipped["notices and context that Claude Code inserted"] += 1
        return

    session, line_id = line.get("sessionId") or line.get("session_id"), line.get("uuid")
    meta = reading.origin(line_id)
    if line.get("isSidechain") or line.get("parent_tool_use_id"):
        meta["agent"] = line.get("agentId") or line.get("parent_tool_use_id") or "subagent"
    if line.get("isCompactSummary"):
        meta["summary"] = True
    sender = line.get("origin")
    by_a_model = (
        "agent" in meta or "summary" in meta or (isinstance(sender, dict) and sender.get("kind") != "human")
    )

    for number, read in enumerate(conversation.pieces({**line["message"], "role": line["type"]})):
        piece = _as_typed(read) if read.speaker == "user" else read
        if not piece.text:
            reading.skipped["notices and context that Claude Code inserted"] += 1
            continue
        if piece.speaker == "user" and by_a_model:
            piece = replace(piece, speaker="assistant")
        # A resumed session and a subagent's own file repeat lines, under the same ids.
        name = str(piece.meta.get("call_id") or line_id or occurrences.name(piece.text))
        within = None if len(name) >= _LENGTH_OF_UNIQUE_ID and line_id else session
        part = piece.speaker if "call_id" in piece.meta else number
        key = key_of("claude-code", digest(within, name, part))
        yield from observations(piece, key, session=session, at=line.get("timestamp"), meta=meta)


def _as_typed(piece: Piece) -> Piece:
    """Less the markup round slash commands and shell commands, and what the person did not say."""
    text = _INJECTED.sub("", piece.text).strip()
    tags = dict(_TAG.findall(text)) if text.startswith(("<command-", "<bash-")) else {}
    if "command-name" in tags:
        arguments = tags.get("command-args", "").strip()
        text = f"{tags['command-name']} {arguments}" if arguments else ""
    elif "bash-input" in tags:
        text = f"! {tags['bash-input']}"
    elif tags:
        return Piece("tool", "\n".join(tags.values()).strip(), {"tool": "Bash", "error": False})
    return replace(piece, text=text)
