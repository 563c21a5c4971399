"""Files of messages: OpenAI's or Anthropic's lists, bare or in conversations, and claude.ai's export."""

import math
from collections.abc import Iterator
from itertools import chain
from typing import Any

from afterword.conversations import TIMES, Fields, listed_observations
from afterword.importers.reading import Placed, Reading, abandoned, as_it_stands, at_place
from afterword.projections.write.intake import Occurrences, Step

_LISTS = ("messages", "chat_messages", "input")
_NAMES = ("session", "session_id", "conversation_id", "thread_id", "id", "uuid")


def recognises(value: Any) -> bool:
    if isinstance(value, list):
        return any(map(_is_message, value[:1]))
    return _is_message(value) or (isinstance(value, dict) and _messages_of(value) is not None)


def steps(values: Iterator[Placed], reading: Reading) -> Iterator[Step]:
    first = next(values)
    values = chain([first], values)
    if _is_message(first[1]):
        yield from bare_steps((message for _, message in values), reading)
        return
    openings = Occurrences()
    for where, value in values:
        with at_place(where):
            wrapper = {"messages": value} if isinstance(value, list) else value
            yield from as_it_stands(_steps(wrapper, where, openings, reading), reading)


def bare_steps(messages: Iterator[Any], reading: Reading, opens_with: str = "assistant") -> Iterator[Step]:
    read = listed_observations(
        messages, reading.conversation(), opens_with=opens_with, salt="", meta=reading.origin()
    )
    return (Step(fields=one.fields, former_keys=one.former_keys) for one in read)


def _steps(wrapper: Fields, where: str, openings: Occurrences, reading: Reading) -> Iterator[tuple[Step, bool]]:
    messages = _messages_of(wrapper)
    if messages is None:
        raise KeyError("messages")
    left = _abandoned(messages, wrapper.get("current_leaf_message_uuid")) if "chat_messages" in wrapper else set()
    if "chat_messages" in wrapper:  # claude.ai's export
        reading.skipped["attachments"] += sum(
            len(one.get(name) or ()) for one in messages for name in ("attachments", "files")
        )
        messages = [
            {**one, "role": one["sender"], "content": one.get("content") or one["text"]} for one in messages
        ]
    if prompt := wrapper.get("system") or wrapper.get("instructions"):
        messages = [{"role": "system", "content": prompt}, *messages]

    session = next(filter(None, map(wrapper.get, _NAMES)), None)
    at = next(filter(None, map(wrapper.get, TIMES)), None)
    # Runs of one task open alike, and are still separate conversations.
    opening = next((one.get("content") for one in messages if _is_message(one) and one["role"] == "user"), None)
    repeat = "" if session else openings.name(opening).partition("-")[2]
    labels = {name: value for name, value in wrapper.items() if _is_label(value) and name not in _NAMES + TIMES}
    meta = reading.origin(session) | ({"conversation": reading.masker(labels)} if labels else {})
    if title := meta.get("conversation", {}).get("name" if "chat_messages" in wrapper else "title"):
        meta["title"] = title
    # Abandoned messages are read too, since the key of each message depends on the one before it in the file.
    read = listed_observations(
        messages, reading.conversation(), opens_with="assistant", salt=repeat, session=session, at=at, meta=meta
    )
    for index, fields, former in read:
        yield (
            Step(fields=fields, former_keys=former, where=where),
            bool(left) and messages[index].get("uuid") in left,
        )


def _abandoned(messages: list[Fields], leaf: str | None) -> set[str]:
    """claude.ai lists every branch of a conversation together."""
    in_order = sorted(messages, key=lambda one: str(one.get("created_at") or ""))
    parents = {one["uuid"]: one.get("parent_message_uuid") for one in in_order if one.get("uuid")}
    if any(parents.values()):  # an edited first message may have no parent, like the one that it replaces
        firsts = [one["uuid"] for one in messages if one.get("uuid") and one.get("parent_message_uuid", "") is None]
        parents |= dict.fromkeys(firsts, "the start")
    return abandoned(parents, [leaf or "", *reversed(parents)], parents)


def _is_label(value: object) -> bool:
    """Such as a title, a task's number or a reward."""
    return (
        isinstance(value, int)
        or (isinstance(value, float) and math.isfinite(value))
        or (isinstance(value, str) and len(value) < 200)
    )


def _is_message(value: Any) -> bool:
    return isinstance(value, dict) and "role" in value and not value.keys() & {"text", "memory"}


def _messages_of(wrapper: Fields) -> list[Any] | None:
    return next((wrapper[name] for name in _LISTS if isinstance(wrapper.get(name), list)), None)
