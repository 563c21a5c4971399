"""Codex CLI's rollouts: the items that the model was sent and gave back, among events that repeat them.

The earliest rollouts have each item bare on its line. Later ones wrap it, with a type and a time.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from afterword.conversations import Fields
from afterword.importers.reading import TORN, Placed, Reading, at_place, name_of_session
from afterword.importers.transcripts import BOOKKEEPING, INSERTED, Transcript, is_tagged
from afterword.projections.write.intake import Step

_WRAPPERS = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
_SUMMARY = "Another language model started to solve this problem"
# What Codex wrote in the user's name, with no tags, before it began to label each part.
_UNTAGGED = re.compile(
    r"# AGENTS\.md instructions|Warning: (?:apply_patch was requested|The maximum number of unified exec)"
    r"|You were originally given instructions from a user|</?image\b[^>]*>$"
)
_EDITOR_CONTEXT = re.compile(r"\A\s*# .*^## My request(?: for Codex)?:\s*", re.DOTALL | re.MULTILINE)
_HEADER = re.compile(
    r"(?:(?:Chunk ID|Wall time|Exit code|Original token count|Total output lines|Process \w+ with)\b.*\n"
    r"|Output:(?:\n|$))+"
)
_EXIT_CODE = re.compile(r"(?:Exit code:|exited with code) (-?\d+)")
_RUNNING = re.compile(r"^Process running with session ID (\d+)", re.MULTILINE)
_REFUSAL = re.compile(r"(?:[\w ]{0,30} )?(?:rejected|aborted|cancelled) by (?:the )?user\b|aborted$")
_FAILURE = re.compile(r"\w+(?: verification)? failed\b|failed (?:to|in)\b|unsupported call|execution error")


def recognises(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    is_first_header = {"id", "timestamp"} <= value.keys() <= {"id", "timestamp", "instructions", "git"}
    return is_first_header or "record_type" in value or (value.get("type") in _WRAPPERS and "payload" in value)


def steps(lines: Iterator[Placed], reading: Reading) -> Iterator[Step]:
    rollout = None
    for where, line in lines:
        with at_place(where):
            rollout = rollout or _Rollout(line, reading)
            rollout.transcript.where = where
            rollout.read(line)
    return rollout.transcript.steps() if rollout else iter(())


class _Rollout:
    def __init__(self, first: Fields, reading: Reading) -> None:
        header = first["payload"] if first.get("type") == "session_meta" else {} if "type" in first else first
        thread = header.get("id") or name_of_session(reading, first)[-36:]  # the file's name ends in the id
        source = header.get("source")
        # A person starts a session from "cli", "vscode" or "exec". Codex's own have an object here.
        is_agent = isinstance(source, dict) and "custom" not in source
        spawned = source.get("subagent") if isinstance(source, dict) else None
        spawn = spawned.get("thread_spawn", {}) if isinstance(spawned, dict) else {}
        session = header.get("session_id") or spawn.get("parent_thread_id") or thread
        self.transcript = Transcript(reading, session, thread if is_agent else None)
        self._skipped = reading.skipped
        self._turns: list[int] = []  # where each of the person's begins
        # A command that outlasts its call is polled by later ones, which name only its process.
        self._commands: dict[str | None, str | None] = {}  # by call
        self._running: dict[str, str | None] = {}  # by process
        self._doubted: dict[str, str | None] = {}  # texts that look inserted, each with its message's id

    def read(self, line: Fields) -> None:
        self.transcript.at = line.get("timestamp") or self.transcript.at
        kind = line.get("type")
        if kind == "response_item" or (kind and "payload" not in line):
            self._item(line.get("payload", line))
        elif kind == "compacted" and line["payload"].get("message"):
            self.transcript.say("assistant", line["payload"]["message"], summary=True)
        else:
            self._skipped[BOOKKEEPING] += 1
            if kind == "event_msg":
                self._event(line["payload"])

    def _event(self, event: Fields) -> None:
        if event.get("type") == "thread_rolled_back":
            self.transcript.reading.look_back()
        if event.get("type") == "user_message" and event.get("message") in self._doubted:
            if event.get("kind") in (None, "plain"):  # the person did type it, tags and all
                self._skipped[INSERTED] -= 1
                self._prompt([event["message"]], self._doubted.pop(event["message"]))
        elif event.get("type") == "thread_rolled_back" and event["num_turns"] > 0 and self._turns:
            if not self._skipped[TORN]:  # or the count could reach back past a turn that was lost
                self.transcript.rewind(self._turns[-event["num_turns"] :][0])
            del self._turns[-event["num_turns"] :]

    def _item(self, item: Fields) -> None:
        kind = item["type"]
        if kind == "message" and item["role"] == "user":
            self._users_message(item)
        elif kind == "message" and item["role"] == "assistant":
            self.transcript.say("assistant", item["content"], item.get("id"))
        elif kind == "message":
            self._skipped[INSERTED] += 1
        elif kind in ("function_call", "custom_tool_call", "local_shell_call", "web_search_call"):
            tool = item.get("name") or kind.removesuffix("_call")
            call_id, arguments = item.get("call_id") or item.get("id"), _arguments(item)
            command = self.transcript.call(tool, arguments, call_id).get("command")
            polled = arguments.get("session_id") if isinstance(arguments, dict) else None
            if polled is not None and str(polled) not in self._running:
                self.transcript.reading.look_back()
            self._commands[call_id] = command or self._running.get(str(polled))
        elif kind in ("function_call_output", "custom_tool_call_output"):
            self._result(item.get("call_id"), item["output"])
        else:
            self._skipped["the model's thinking" if kind == "reasoning" else BOOKKEEPING] += 1

    def _users_message(self, item: Fields) -> None:
        parts = [{"text": item["content"]}] if isinstance(item["content"], str) else item["content"]
        labels = (item.get("internal_chat_message_metadata_passthrough") or {}).get("content_item_kinds") or []
        typed = []
        for number, part in enumerate(parts):
            text, label = part.get("text"), labels[number] if len(labels) == len(parts) else "unknown"
            if text is None:
                self._skipped["images, files and other parts with no text"] += 1
            elif text.startswith(_SUMMARY):
                self.transcript.say("assistant", text, item.get("id"), summary=True)
            elif label == "unknown" and (is_tagged(text) or _UNTAGGED.match(text)):
                self._skipped[INSERTED] += 1
                self._doubted[text] = item.get("id")
            elif label in ("unknown", "user.text"):
                typed.append(text)
            else:
                self._skipped[INSERTED] += 1
        if typed or any("text" not in part for part in parts):
            self._prompt(typed, item.get("id"))

    def _prompt(self, texts: list[str], identity: str | None) -> None:
        self._turns.append(self.transcript.position)
        if texts:
            self.transcript.say("user", [_EDITOR_CONTEXT.sub("", text) for text in texts], identity)

    def _result(self, call_id: str | None, output: Any) -> None:
        failed: bool | None = None
        if isinstance(output, dict) and "content" in output:
            output, failed = output["content"], output.get("success") is False or None
        command = self._commands.pop(call_id, None)
        if isinstance(output, str):
            if running := _RUNNING.search(output.partition("Output:")[0]):
                self._running[running[1]] = command
            output, code = _output_and_code(output)
            if code is None and _REFUSAL.match(output):
                return self.transcript.refusal(call_id)
            if code is not None:
                output, failed = f"Exit code {code}\n{output}" if code else output, code != 0
            elif _FAILURE.match(output):
                failed = True
        return self.transcript.result(call_id, output, failed, **({"command": command} if command else {}))


def _arguments(item: Fields) -> Any:
    given: Any = next((item[name] for name in ("arguments", "input", "action") if name in item), "")
    with suppress(ValueError, TypeError, RecursionError):
        given = json.loads(given)
    match given:
        case {"command": ["apply_patch", str(patch)]}:
            return patch
        case {"command": [_, "-c" | "-lc" | "-Command", str(script)]}:
            return {**given, "command": script}
    return given


def _output_and_code(text: str) -> tuple[str, int | None]:
    """A command's output was once in JSON with its exit code, and now comes under a few lines of header."""
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        wrapped = json.loads(text)
        return str(wrapped["output"]), int(wrapped["metadata"]["exit_code"])
    header = _HEADER.match(text)
    if not header:
        return text, None
    code = _EXIT_CODE.search(header[0])
    return text[header.end() :], int(code[1]) if code else None
