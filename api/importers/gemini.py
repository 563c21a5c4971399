"""Gemini CLI's files: its chats, those saved with `/chat save`, and `logs.json`.

A chat was once one JSON object. It is now a header and a line for each change, so a message may come many times.
"""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from afterword.conversations import Fields
from afterword.importers.message_lists import bare_steps
from afterword.importers.reading import Placed, Reading, at_place, name_of_session
from afterword.importers.transcripts import BOOKKEEPING, INSERTED, Transcript, paste_mark
from afterword.projections.write.intake import Step

_COMMAND = re.compile(r"/[\w:-]+(?:\s|$)")
_ADDED = re.compile(
    r"<(hook_context|session_context|loaded_context)>.*?</\1>|--- Content from referenced files ---.*", re.DOTALL
)
# Whole parts that Gemini CLI writes in the name of the user, or of the model.
_INSERTED = re.compile(
    r"\[?System: |Please continue\.$|This is the Gemini CLI\. We are setting up|I ran the following shell command:"
    r"|Here is (?:a summary of changes in )?the user's editor context"
    r"|Got it\. Thanks for the (?:additional )?context!$|Binary content received\."
)
_WRAPPER = re.compile(r"^</?untrusted_context>\n?|^Process Group PGID: .*\n?", re.MULTILINE)
_EXIT_CODE = re.compile(r"^Exit Code: (-?\d+)$", re.MULTILINE)


def is_log(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and {"sessionId", "messageId"} <= value.keys()
        and isinstance(value.get("message"), str)
    )


def log_steps(entries: Iterator[Placed], reading: Reading) -> Iterator[Step]:
    """The log holds what was typed in each session, and no replies. A chat's file is named for its session."""
    folder = Path(reading.name).parent / "chats"
    in_chats = {path.stem[-8:] for path in reading.others if path.parent == folder}

    def messages() -> Iterator[Fields]:
        for where, entry in entries:
            with at_place(where):
                if _COMMAND.match(entry["message"]):
                    reading.skipped["commands to the program itself"] += 1
                elif entry["sessionId"][:8] in in_chats:
                    reading.skipped["logged prompts that are read from their chat"] += 1
                else:
                    yield entry | {"role": entry["type"], "content": entry["message"]}

    for step in bare_steps(messages(), reading, opens_with="user"):
        step.fields["meta"] |= paste_mark(step.fields["speaker"], step.fields["text"])
        yield step


def is_chat(value: Any) -> bool:
    match value:
        case {"sessionId": _, "projectHash": _} | {"$set": _} | {"role": "user" | "model", "parts": list()}:
            return True
        case {"history": [{"parts": list()}, *_]}:
            return True
        case {"id": _, "timestamp": _, "type": "user" | "gemini", "content": [{"text": _} as part, *_]}:
            return "type" not in part  # the header was torn
    return False


def chat_steps(lines: Iterator[Placed], reading: Reading) -> Iterator[Step]:
    first = next(lines)
    header = first[1]
    session, agent = header.get("sessionId") or name_of_session(reading, header), None
    folder = Path(reading.name).parent  # a subagent's is named for the session that started it
    if header.get("kind") == "subagent" or folder.parent.name == "chats":
        session, agent = session if folder.name in ("chats", "") else folder.name, session
    transcript = Transcript(reading, session, agent)
    messages, rewound = _messages(chain([first], lines), reading)
    for name, (where, message) in messages.items():
        with at_place(where):
            transcript.where, transcript.at, start = where, message.get("timestamp"), transcript.position
            _read(message, transcript)
            if name in rewound:
                transcript.rewind(start)
    return transcript.steps()


def _messages(lines: Iterator[Placed], reading: Reading) -> tuple[dict[str, Placed], set[str]]:
    """Each as it was last written, and the ids of those that were rewound.

    A message that is patched or removed was still said: that only shortens what the model is sent.
    """
    messages: dict[str, Placed] = {}
    rewound: set[str] = set()
    originals: dict[str, str] = {}  # by the ids of their copies
    for where, line in lines:
        with at_place(where):
            if "type" in line or "role" in line:
                messages[line.get("id") or where] = where, line
                continue
            if line.keys() & {"$rewindTo", "$patch", "history"} or line.get("$set", line).get("messages"):
                reading.look_back()
            if (start := line.get("$rewindTo")) in messages:
                names = list(messages)
                rewound.update(names[names.index(originals.get(start, start)) :])
            listed = line.get("$set", line).get("messages") or line.get("history") or ()
            removed = set(line.get("$patch", {}).get("removeIds") or ())
            if listed:
                removed = messages.keys() - rewound - {message.get("id") for message in listed}
            for number, message in enumerate(listed, 1):
                place = f"{where}, message {number}"
                messages.setdefault(message.get("id") or place, (place, message))
            if removed:
                originals |= {copy: originals.get(of, of) for copy, of in _copies(messages, removed)}
            reading.skipped[BOOKKEEPING] += not listed
    return {name: placed for name, placed in messages.items() if name not in originals}, rewound


def _copies(messages: dict[str, Placed], removed: set[str]) -> Iterator[tuple[str, str]]:
    """A compression writes the turns that it keeps again, under new ids, and then removes the old ones."""
    fresh: dict[tuple[str, str], list[str]] = {}
    is_past_fresh = False
    for name, (_, message) in reversed(messages.items()):
        texts = (part.get("text", "") for part in _parts(message.get("content")) if not part.get("thought"))
        words = message["type"], "".join(texts).strip()
        if name in removed:
            is_past_fresh = True
            if fresh.get(words):
                yield fresh[words].pop(0), name
        elif not is_past_fresh and not message.get("toolCalls"):
            fresh.setdefault(words, []).append(name)


def _read(message: Fields, transcript: Transcript) -> None:
    skipped, name = transcript.reading.skipped, message.get("id")
    role = {"user": "user", "gemini": "assistant", "model": "assistant"}.get(message.get("type") or message["role"])
    if role is None:
        skipped[INSERTED] += 1
        return
    # What is displayed is what was typed, before files and custom commands were expanded.
    parts = _parts(message.get("displayContent") or message.get("content") or message.get("parts"))
    skipped["the model's thinking"] += len(message.get("thoughts") or ()) + sum("thought" in one for one in parts)
    responses = [part["functionResponse"] for part in parts if "functionResponse" in part]
    texts = [part["text"] for part in parts if part.get("text") and not part.get("thought") and not responses]
    text = _ADDED.sub("", "\n".join(one for one in texts if not _INSERTED.match(one.strip()))).strip()
    if role == "user" and "<state_snapshot>" in text:
        transcript.say("assistant", text, name, summary=True)
    elif role == "user" and _COMMAND.fullmatch(text):
        skipped["commands to the program itself"] += 1
    elif text:
        transcript.say(role, text, name)
    elif texts:
        skipped[INSERTED] += 1

    for call in message.get("toolCalls") or ():
        transcript.call(call["name"], call.get("args"), call["id"])
        if call.get("status") == "cancelled":
            transcript.refusal(call["id"])
        elif call.get("status") in ("success", "error"):  # until then it is still running
            _result(call["id"], _parts(call.get("result")), call["status"] == "error", transcript)
    if "parts" in message:  # a saved chat has its calls and results only here
        for call in (part["functionCall"] for part in parts if "functionCall" in part):
            transcript.call(call["name"], call.get("args"), call.get("id") or call["name"])
        for response in responses:
            _result(response.get("id") or response["name"], [{"functionResponse": response}], False, transcript)


def _result(call_id: str, parts: list[Fields], failed: bool, transcript: Transcript) -> None:
    responses = [part["functionResponse"].get("response") or {} for part in parts if "functionResponse" in part]
    texts = [one.get("error") or one.get("output") for one in responses] + [part.get("text") for part in parts]
    text = _WRAPPER.sub("", _ADDED.sub("", "\n".join(map(str, filter(None, texts))))).strip()
    # A command that fails is still a call that succeeded.
    codes = _EXIT_CODE.findall(text) if text.startswith(("Command: ", "Output: ")) else []
    failed = failed or any(one.get("error") for one in responses) or codes[-1:] not in ([], ["0"])
    transcript.result(call_id, text, failed)


def _parts(content: Any) -> list[Fields]:
    listed = content if isinstance(content, list) else [content] if content else []
    return [{"text": part} if isinstance(part, str) else part for part in listed]
