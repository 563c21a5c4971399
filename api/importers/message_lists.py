"""Files of OpenAI or Anthropic messages: one bare list, or conversations that each hold a list."""

import math
from collections.abc import Iterator
from itertools import chain
from typing import Any

from afterword.conversations import TIMES, Fields, listed_observations
from afterword.importers.reading import Placed, Reading, at_place
from afterword.projections.intake import Occurrences, Step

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
        messages = (message for _, message in values)
        read = listed_observations(
            messages, reading.conversation(), opens_with="assistant", salt="", meta=reading.origin()
        )
        yield from (Step(fields=fields) for fields in read)
        return
    openings = Occurrences()
    for where, value in values:
        with at_place(where):
            wrapper = {"messages": value} if isinstance(value, list) else value
            yield from (Step(fields=fields, where=where) for fields in _observations(wrapper, openings, reading))


def _observations(wrapper: Fields, openings: Occurrences, reading: Reading) -> Iterator[Fields]:
    messages = _messages_of(wrapper)
    if messages is None:
        raise KeyError("messages")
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
    return listed_observations(
        messages, reading.conversation(), opens_with="assistant", salt=repeat, session=session, at=at, meta=meta
    )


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
