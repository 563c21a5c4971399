"""Claude Code's transcripts: a line for each message, among many lines of bookkeeping."""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import pairwise
from typing import Any

from afterword.conversations import Conversation, Fields, Piece, observations
from afterword.importers.json_values import entries, readable
from afterword.importers.reading import Placed, Reading, as_it_stands, at_place, with_returns
from afterword.importers.transcripts import LENGTH_OF_UNIQUE_ID
from afterword.masking import Masker
from afterword.projections import lineage
from afterword.projections.write.intake import Occurrences, Step, digest, key_of

_BOOKKEEPING = ("summary", "file-history-snapshot", "queue-operation", "permission-mode", "custom-title")
_FEWEST_TELLING_WORDS = 5  # two terminals may well both be told "go on" or "run the tests"
_KEPT_BY_AN_EDIT = 0.6
# The closing tag repeats the id, so that a paste cannot end itself.
_PASTE = re.compile(
    r"<pasted_content(?P<id> [^<>]*|)>(?P<text>.*?)"
    r"(?:</pasted_content(?P=id)>|</pasted_content>(?!.*</pasted_content(?P=id)>)|\Z)",
    re.DOTALL,
)
_PASTE_KEY = "/pasted"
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
    tree = _Tree(readable(entries(reading.path), Counter()))
    if tree.roots() > 1:
        reading.look_back()
    rewound, has_parallel_branches = tree.rewound()
    found = as_it_stands(_steps(lines, rewound, reading), reading)
    return with_returns(found, reading) if has_parallel_branches else found


def _steps(lines: Iterator[Placed], rewound: set[str], reading: Reading) -> Iterator[tuple[Step, bool]]:
    conversation, occurrences = reading.conversation(), Occurrences()
    for where, wrapped in lines:
        with at_place(where):
            line = _unwrapped(wrapped)
            for fields in _observations(line, conversation, occurrences, reading):
                # Earlier releases kept a paste within its turn, where it may since have been erased.
                turn, is_paste, _ = fields["key"].partition(_PASTE_KEY)
                step = Step(fields=fields, where=where, former_keys=(turn,) if is_paste else ())
                yield step, wrapped.get("uuid") in rewound and not _is_agents(line)


class _Tree:
    """A rewind writes nothing, but the next prompt names an earlier parent. So does a second terminal's prompt.

    Parallel tool calls, hooks and retries fork the tree too, so only prompts after the same message are rivals.
    """

    def __init__(self, lines: Iterator[Placed]) -> None:
        self._parents: dict[str, str | None] = {}
        self._children: defaultdict[str | None, list[str]] = defaultdict(list)
        self._prompts: dict[str, Fields] = {}
        self._messages: dict[str, int] = {}  # each with its place in the file
        for where, wrapped in lines:
            with at_place(where):
                line, name = _unwrapped(wrapped), wrapped.get("uuid")
                if "parentUuid" not in wrapped or not name or name in self._parents or _is_agents(wrapped):
                    continue
                parent = wrapped["parentUuid"] or wrapped.get("logicalParentUuid")
                self._parents[name] = str(parent) if parent else None
                self._children[self._parents[name]].append(name)
                if words := _prompt_of(line):
                    program = line.get("version"), line.get("entrypoint")
                    self._prompts[name] = {
                        "words": words,
                        "session": str(line.get("sessionId")),
                        "program": program,
                    }
                if words or _is_landmark(wrapped):
                    self._messages[name] = len(self._messages)

    def roots(self) -> int:
        """How many of its lines follow none of the others."""
        return sum(parent not in self._parents for parent in self._parents.values())

    def rewound(self) -> tuple[set[str], bool]:
        """The ids of the lines left behind, and whether any two branches were seen to go on side by side."""
        rivals = defaultdict[tuple[str | None, str], list[str]](list)
        if any(self._parents.values()):
            for name, prompt in self._prompts.items():
                rivals[_message_before(name, self._parents, self._messages), prompt["session"]].append(name)
        lost, are_parallel = set[str](), False
        for (before, _), names in rivals.items():
            for earlier, later in pairwise(names):
                branch = self._branch(earlier)
                if any(self._messages.get(name, 0) > self._messages[later] for name in branch):
                    are_parallel = True
                # No second terminal can join a session before its first message.
                elif self._is_start(before) or self._replaces(later, earlier):
                    lost.update(branch)
        return lost, are_parallel

    def _is_start(self, name: str | None) -> bool:
        return name is None or (name in self._parents and name not in self._messages and not self._parents[name])

    def _replaces(self, later: str, earlier: str) -> bool:
        """Whether the last prompt was cancelled, or edited as a rewind offers. In doubt, it was not."""
        old, new = self._prompts[earlier], self._prompts[later]
        following = [name for name in self._branch(earlier) if name in self._messages and name != earlier]
        if old["program"] != new["program"] or any(name in self._prompts for name in following):
            return False
        if not following and any(name in self._messages and name != later for name in self._branch(later)):
            return True
        is_telling = len(old["words"]) >= _FEWEST_TELLING_WORDS
        return is_telling and SequenceMatcher(None, old["words"], new["words"]).ratio() >= _KEPT_BY_AN_EDIT

    def _branch(self, name: str) -> list[str]:
        return lineage.walk([name], lambda level: (child for one in level for child in self._children[one]))


def _message_before(name: str, parents: dict[str, str | None], messages: Container[str]) -> str | None:
    """Past the bookkeeping, of which a rewind keeps some and writes more."""
    before, passed = parents[name], set()
    while before and before not in messages and before not in passed and parents.get(before):
        passed.add(before)
        before = parents[before]
    return before


def _prompt_of(line: Fields) -> list[str]:
    """Its opening words, if it is a person's prompt."""
    if line["type"] != "user" or line.get("isMeta") or _is_by_a_model(line) or _is_landmark(line):
        return []
    pieces = Conversation(Masker(enabled=False), Counter()).pieces({**line["message"], "role": "user"})
    return " ".join(piece.text for piece in map(_as_typed, pieces) if piece.speaker == "user").split()[:200]


def _is_landmark(line: Fields) -> bool:
    """A reply, a tool's result or a compaction."""
    if line["type"] != "user":
        return line["type"] == "assistant" or line.get("subtype") == "compact_boundary"
    content = line["message"].get("content")
    blocks = [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []
    return bool(line.get("isCompactSummary")) or any(block.get("type") == "tool_result" for block in blocks)


def _is_agents(line: Fields) -> bool:
    return bool(line.get("isSidechain") or line.get("parent_tool_use_id"))


def _is_by_a_model(line: Fields) -> bool:
    sender = line.get("origin")
    is_relayed = isinstance(sender, dict) and sender.get("kind") != "human"
    return _is_agents(line) or bool(line.get("isCompactSummary")) or is_relayed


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
    if not line_id:  # then it is known by how often its words have come
        reading.look_back()
    meta = reading.origin(line_id)
    if _is_agents(line):
        meta["agent"] = line.get("agentId") or line.get("parent_tool_use_id") or "subagent"
    if line.get("isCompactSummary"):
        meta["summary"] = True

    for number, read in enumerate(conversation.pieces({**line["message"], "role": line["type"]})):
        piece = _as_typed(read) if read.speaker == "user" else read
        if not piece.text:
            reading.skipped["notices and context that Claude Code inserted"] += 1
            continue
        if piece.speaker == "user" and _is_by_a_model(line):
            piece = replace(piece, speaker="assistant")
        # A resumed session and a subagent's own file repeat lines, under the same ids.
        name = str(piece.meta.get("call_id") or line_id or occurrences.name(piece.text))
        within = None if len(name) >= LENGTH_OF_UNIQUE_ID and line_id else session
        part = piece.speaker if "call_id" in piece.meta else number
        key = key_of("claude-code", digest(within, name, part))
        for one, suffix in _pastes_apart(piece):
            yield from observations(one, key + suffix, session=session, at=line.get("timestamp"), meta=meta)


def _pastes_apart(piece: Piece) -> Iterator[tuple[Piece, str]]:
    """What was pasted is not the person's words, so it is a record of its own. Each has the end of its key."""
    if piece.speaker == "user" and (pastes := [found["text"] for found in _PASTE.finditer(piece.text)]):
        meta = {"tool": "paste", "pasted": True, "error": False}
        yield Piece("tool", "\n\n".join(paste.strip("\n") for paste in pastes), meta), _PASTE_KEY
        piece = replace(piece, text=_PASTE.sub("[pasted text]", piece.text))
    yield piece, ""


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
