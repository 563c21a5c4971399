"""Chat messages, in OpenAI's, Anthropic's, LangChain's and Pydantic AI's shapes, as the fields of observations.

A message yields a turn, tool calls and tool results. A result repeats what is known of its call.
"""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, is_dataclass
from itertools import chain
from typing import Any, NamedTuple

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from afterword.ledger import limits
from afterword.ledger.attachments import ATTACHED
from afterword.ledger.errors import InvalidInput
from afterword.ledger.private import MASK
from afterword.ledger.times import parse_time
from afterword.masking import Masker
from afterword.projections.write.intake import Occurrences, digest, key_of
from afterword.retrieval.prompts.markers import DENIAL, without_blocks
from afterword.retrieval.text.vocabulary import role_of

Fields = dict[str, Any]

TIMES = ("at", "timestamp", "created_at", "created", "createdAt", "create_time")
_SESSIONS = ("session_id", "sessionId", "conversation_id", "conversationId", "thread_id")
_DOCUMENTS = ("document", "text-plain")  # Anthropic's and LangChain's
_MOST_NAMES = 4
_THINKING = ("thinking", "redacted_thinking", "reasoning")
_CALLS = ("tool_use", "_call")
_RESULTS = ("tool_result", "_call_output")
_BLOCK_TYPE = re.compile("text|image|audio|video|media|file|document|resource|result|reference")
_REMINDER = re.compile(r"^[ \t]*<system-reminder>.*?</system-reminder>", re.DOTALL | re.MULTILINE)
_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_FAILURE = re.compile(
    r"\s*(?:(?:\w*(?:error|exception)|fatal|failed)(?::|$)|error (?:executing|calling|running|while)\b|traceback \("
    r"|\{\s*\"error\":\s*(?!\s|null|false|\"\")|(?:process |command )?exit(?:ed with)? (?:code|status):? *[1-9])",
    re.IGNORECASE,
)
_REFUSAL = "The user doesn't want to proceed with this tool use"
_QUOTED_RULE = re.compile(rf"(?<={DENIAL}): .*")  # which may be a personal one, and is no part of the project
_INSTEAD = re.compile(r"the user said:\s*(.+?)(?:\n\nNote: The user's next message.*)?$", re.DOTALL)


@dataclass
class Piece:
    """A turn, a tool call or a tool result."""

    speaker: str
    text: str
    meta: Fields = field(default_factory=dict)
    attached: tuple[str, ...] = ()  # the parts of a user's text that are documents


class Conversation:
    """Reads messages in order. What it leaves out, it counts in `skipped` by reason."""

    def __init__(self, masker: Masker, skipped: Counter[str], asked: str = "") -> None:
        self._masker = masker
        self._skipped = skipped
        self._calls: dict[str, Fields] = {}
        self._asked = asked  # the assistant's words, until the user answers

    def pieces(self, message: object) -> list[Piece]:
        message = _mapping(message)
        if message.get("kind") in ("request", "response") and "parts" in message:
            return [piece for part in _blocks(message["parts"]) for piece in self.pieces(_as_message(part))]
        if "role" not in message and str(message.get("type")).endswith((*_CALLS, *_RESULTS, *_THINKING)):
            message = {"role": "assistant", "content": [message]}  # an item of OpenAI's Responses
        role = message.get("role") or message.get("type")
        speaker = role_of(str(role))
        if speaker is None:
            raise InvalidInput(f"role: {role!r:.40} is not one of user, assistant, system, tool")
        if not message.keys() & {"content", "tool_calls", "function_call", "refusal"}:
            raise InvalidInput("content: it is missing")
        content = message.get("content") or message.get("refusal")
        if speaker == "tool":
            return self.result(message)

        said, tools, documents, skipped_before = [], [], [], self._skipped.total()
        for block in _blocks(content):
            kind = str(block.get("type"))
            if kind.endswith(_CALLS):
                tools.append(self.call(block))
            elif kind.endswith(_RESULTS):
                tools += self.result(block)
            else:
                said.append(self._text_of(block))
                documents += said[-1:] if speaker == "user" and kind in _DOCUMENTS else []
        for call in _blocks(message.get("tool_calls")) + _blocks(message.get("function_call")):
            if call.get("id") and any(call["id"] == one.meta.get("call_id") for one in tools):
                continue  # LangChain lists it in both places
            tools.append(self.call({**call, **_mapping(call.get("function") or call.get("custom") or {})}))

        turn = []
        if text := self._clean("\n\n".join(filter(None, said))):
            if speaker == "user":
                text = self._masker.after(self._asked, text)
            self._asked = text if speaker == "assistant" else ""
            attached = tuple(filter(None, map(self._clean, documents)))
            turn = [Piece(speaker, text, {"name": message["name"]} if message.get("name") else {}, attached)]
        elif any(part.strip() for part in said):
            self._skipped["recalled memory and injected reminders"] += 1
        elif not tools and self._skipped.total() == skipped_before:
            self._skipped["empty messages"] += 1
        return tools + turn if speaker == "user" else turn + tools

    def call(self, block: Mapping[str, Any]) -> Piece:
        tool = str(block.get("name") or block.get("type"))
        given = next((block[name] for name in ("input", "arguments", "args", "action") if name in block), "")
        try:
            arguments = self._masker(_parsed(given))
        except (RecursionError, InvalidInput):  # a model that is stuck can repeat a bracket until it is cut off
            if not isinstance(given, str):
                raise InvalidInput(f"{tool:.40}: its arguments are nested too deeply") from None
            arguments = self._masker(given)
        meta: Fields = {"tool": tool}
        if call_id := block.get("call_id") or block.get("id"):
            meta["call_id"] = str(call_id)
        if isinstance(arguments, dict):
            command = arguments.get("command") or arguments.get("cmd")
            file = next(filter(None, map(arguments.get, ("file_path", "notebook_path", "path", "file"))), None)
            if isinstance(file, str):
                meta["file"] = _whole(file)
            # Masked again once it is joined, since a flag and its secret are two words.
            line = self._masker(" ".join(map(str, command))) if isinstance(command, list) else str(command or "")
            if line and (" " in line or "file" not in meta):  # one word beside a file is an editor's action
                meta["command"] = _whole(line)
        self._calls[meta.get("call_id", tool)] = meta
        shown = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False, default=str)
        return Piece("assistant", _whole(f"{tool}: {meta.get('command') or without_blocks(shown)}"), meta)

    def result(self, block: Mapping[str, Any]) -> list[Piece]:
        call_id = block.get("tool_use_id") or block.get("tool_call_id") or block.get("call_id")
        unmatched = {"tool": str(block.get("name") or "tool")} | ({"call_id": str(call_id)} if call_id else {})
        meta = self._calls.pop(str(call_id or block.get("name")), unmatched)
        output = block.get("content", block.get("output"))
        if isinstance(output, list) and _are_blocks(output):
            output = "\n".join(filter(None, map(self._text_of, output)))
        elif not isinstance(output, str | None):
            output = json.dumps(output, ensure_ascii=False, default=str)
        text = self._clean(_QUOTED_RULE.sub(".", output or ""))
        if not text and output and without_blocks(output) != output:
            self._skipped["recalled memory and injected reminders"] += 1
            return []
        if block.get("is_error") and text.startswith(_REFUSAL):
            refused = Piece("tool", "(refused by the user)", meta | {"error": False, "refused": True})
            return [refused, *(Piece("user", words) for words in _INSTEAD.findall(text))]
        flagged = "is_error" in block or "tool_use_id" in block
        failed = block.get("is_error") if flagged else block.get("status") == "error" or _FAILURE.match(text)
        return [Piece("tool", text or "(no output)", meta | {"error": bool(failed)})]

    def _text_of(self, block: Mapping[str, Any]) -> str:
        if block.get("type") in _THINKING:
            self._skipped["the model's thinking"] += 1
            return ""
        text = _words(block)
        if text is None:
            self._skipped["images, files and other parts with no text"] += 1
        return text or ""

    def _clean(self, text: str) -> str:
        text = _REMINDER.sub("", without_blocks(without_colours(text)))
        return str(self._masker(_whole(text))).strip("\r\n").rstrip()


def without_colours(text: str) -> str:
    return _COLOUR.sub("", text)


def observations(piece: Piece, key: str, **fields: Any) -> Iterator[Fields]:
    """One, or several if its text is past the limit of one record."""
    meta = piece.meta | fields.pop("meta", {})
    size = limits.TEXT // 2  # which leaves room in the payload for escapes
    spans = list[tuple[int, int]]()
    for document in piece.attached:
        if (at := piece.text.find(document, spans[-1][1] if spans else 0)) >= 0:
            spans.append((at, at + len(document)))
    for start in range(0, len(piece.text), size):
        if (text := piece.text[start : start + size]).strip():
            part_key = f"{key}/{start // size}" if start else key
            marks: Fields = {"masked": text.count(MASK)} if MASK in text else {}
            if within := [
                [max(a - start, 0), z - start, len(text)] for a, z in spans if a < start + size and z > start
            ]:
                marks[ATTACHED] = within
            yield {**fields, "text": text, "speaker": piece.speaker, "meta": meta | marks, "key": part_key}


class Listed(NamedTuple):
    place: int  # its message's index
    fields: Fields
    former_keys: tuple[str, ...]  # that it had if its conversation went by another name


def listed_observations(
    messages: Iterable[object], conversation: Conversation, *, opens_with: str, salt: object = None, **fields: Any
) -> Iterator[Listed]:
    """For messages that have no ids. Each is known by its session, its words and the words before it.

    With no session, a message's own is used. Failing that, the conversation is named for its opening, which stays
    the same as it grows: up to the first turn by `opens_with` once a user has spoken.
    """
    pieces = _placed_pieces(messages, conversation)
    opening, has_begun = [], False
    for index, piece, at, own in pieces:
        opening.append((index, piece, at, own))
        has_begun |= piece.speaker == "user"
        if has_begun and piece.speaker == opens_with:
            break
    given = fields.get("session")
    turns = [(piece, at) for _, piece, at, _ in opening if piece.speaker != "system"]
    named = _name(turns, salt)
    session, formerly = (named, _former_names(turns, salt, opens_with)) if given is None else (given, {})

    occurrences, before, number = Occurrences(), defaultdict[str, str](str), 0
    for index, piece, at, own in chain(opening, pieces):
        session = own if own and given is None else session
        said = salt, before[str(session)], digest(piece.speaker, piece.text)
        name = occurrences.name(str(session), *said)
        if piece.speaker != "system":  # system prompts change between calls, as with the date, while turns do not
            before[str(session)], number = said[-1], number + 1
        others = [digest(one, *said) for one, last in formerly.items() if session == named and number <= last]
        stem = name.partition("-")[0]
        for one in observations(
            piece, key_of("messages", name), **fields | {"session": session} | ({"at": at} if at else {})
        ):
            yield Listed(index, one, tuple(one["key"].replace(stem, other) for other in others))


def _name(turns: list[tuple[Piece, Any]], salt: object) -> str:
    return f"chat-{digest([(piece.text, at) for piece, at in turns], salt)[:12]}"


def _former_names(turns: list[tuple[Piece, Any]], salt: object, opens_with: str) -> dict[str, float]:
    """Each with the last turn that may be stored under it.

    A log may have been read before its first reply, and stores hold those that are named for a greeting alone.
    """
    speakers = [piece.speaker for piece, _ in turns]
    cut_short = (n for n in range(1, min(len(turns), _MOST_NAMES)) if "user" in speakers[:n])
    names: dict[str, float] = {_name(turns[:n], salt): n for n in cut_short}
    if opens_with in speakers[:-1]:
        names[_name(turns[: speakers.index(opens_with) + 1], salt)] = math.inf
    return names


def key_after(session: str, salt: object, before: Mapping[str, Any], fields: Fields) -> str:
    """The key that `listed_observations` gives a turn the first time that it follows another."""
    words = [digest(one.get("speaker"), one["text"]) for one in (before, fields)]
    return key_of("messages", digest(session, salt, *words))


def _placed_pieces(messages: Iterable[object], conversation: Conversation) -> Iterator[tuple[int, Piece, Any, Any]]:
    """Each with its message's index, time and session."""
    for number, given in enumerate(messages, 1):
        try:
            message = _mapping(given)
            at, session = (next(filter(None, map(message.get, names)), None) for names in (TIMES, _SESSIONS))
            if at:
                parse_time(at)  # here, where the error can name the message
            yield from ((number - 1, piece, at, session) for piece in conversation.pieces(message))
        except InvalidInput as error:
            raise InvalidInput(f"message {number}: {error}") from None


def _mapping(value: object) -> Mapping[str, Any]:
    if isinstance(value, BaseModel):  # as the vendors' clients return them
        return value.model_dump(mode="json")
    if is_dataclass(value) and not isinstance(value, type):
        return dict(to_jsonable_python(value, bytes_mode="base64", fallback=str))
    if not isinstance(value, Mapping):
        raise InvalidInput(f"expected an object, not {value!r:.40}")
    return value


def _as_message(part: Mapping[str, Any]) -> Mapping[str, Any]:
    """One part of a message of Pydantic AI's."""
    kind = str(part.get("part_kind"))
    call = {"name": part.get("tool_name"), "call_id": part.get("tool_call_id")}
    if kind.endswith("tool-call"):
        return {"type": "function_call", "arguments": part.get("args") or {}, **call}
    if kind.endswith("tool-return") or kind.startswith("retry-"):
        failed = kind.startswith("retry-") or part.get("outcome") == "failed"
        return {"role": "tool", "content": part.get("content"), **call, **({"is_error": True} if failed else {})}
    if kind in ("user-prompt", "system-prompt", "text"):
        content = [one if isinstance(one, str) else _of_pydantic_ai(one) for one in _listed(part.get("content"))]
        return {"role": "assistant" if kind == "text" else kind.removesuffix("-prompt"), "content": content}
    return {"role": "assistant", "content": [{"type": kind}]}  # thinking, or a file


def _of_pydantic_ai(content: object) -> Mapping[str, Any]:
    block = _mapping(content)
    return {"type": "text", "text": block["content"]} if isinstance(block.get("content"), str) else block


def _listed(content: object) -> list[Any]:
    return list(content) if isinstance(content, list | tuple) else [content] if content else []


def _blocks(content: object) -> list[Mapping[str, Any]]:
    return [
        {"type": "text", "text": part} if isinstance(part, str) else _mapping(part) for part in _listed(content)
    ]


def _are_blocks(parts: list[Any]) -> bool:
    """Content blocks, and not rows of a tool's data that happen to have a `type`."""
    if not all(isinstance(part, Mapping) and "type" in part for part in parts):
        return False
    return not parts or any(_BLOCK_TYPE.search(str(part["type"])) and not _is_listed_file(part) for part in parts)


def _is_listed_file(part: Mapping[str, Any]) -> bool:
    return part["type"] == "file" and not part.keys() & {"file", "file_id", "source", "data", "base64"}


def _words(block: Mapping[str, Any]) -> str | None:
    source = block.get("source")
    if isinstance(source, Mapping) and source.get("type") == "text":
        return str(source.get("data"))
    if isinstance(text := block.get("text"), Mapping) and "value" in text:  # OpenAI's Assistants
        return str(text["value"])
    found = [block[name] for name in ("text", "refusal", "url") if isinstance(block.get(name), str)]
    return found[0] if found and not found[0].startswith("data:") else None


def _parsed(arguments: object) -> Any:
    try:
        return json.loads(arguments) if isinstance(arguments, str) else arguments
    except ValueError:
        return arguments  # models do write broken JSON, and some tools take plain text


def _whole(text: str) -> str:
    """Output that was cut to length may end in half a character."""
    return _SURROGATE.sub("\ufffd", text)
