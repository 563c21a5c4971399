"""Observations as a language model is shown them, in parts that fit its context."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from afterword.ledger.times import from_micros
from afterword.projections.state import Entry
from afterword.retrieval.text.sentences import sentence_ends
from afterword.retrieval.text.vocabulary import WEEKDAYS
from afterword.workers.consolidation.transcript import Turn

_EPISODE_FIELDS = ("task", "worked", "failed", "root_cause", "lessons")
_TOKEN = re.compile(r"[A-Za-z]{1,5}|\S")
_DATE_TOKENS = 20


def most_tokens(text: str) -> int:
    """Seldom too few for any model: some spend a token on each digit, and on each sign of another script."""
    return len(_TOKEN.findall(text))


def line(**fields: object) -> str:
    return json.dumps(fields, ensure_ascii=False)


@dataclass(frozen=True)
class Passage:
    """An observation, or a piece of a long one."""

    entry: Entry
    speaker: str
    text: str
    is_last: bool = True
    before: str = ""  # the step that it answers, if that is no passage itself
    step: tuple[Entry, ...] = ()  # where that is from

    @classmethod
    def of(cls, entry: Entry) -> Self:
        turn = Turn.of(entry)
        texts = [turn.text]
        for name in _EPISODE_FIELDS:
            value = entry.payload.get(name, ())
            texts += [f"{name}: {text}" for text in ([value] if isinstance(value, str) else value)]
        return cls(entry, turn.role or "observer", "\n".join(texts))

    @property
    def line(self) -> str:
        return line(speaker=self.speaker, text=self.text)

    @property
    def date(self) -> str:
        day = from_micros(self.entry.event.at).date()
        return f"{WEEKDAYS[day.weekday()].title()} {day}"


def dated_lines(passages: Iterable[Passage | None]) -> Iterator[str]:
    """None stands for some that are left out."""
    date = None
    for passage in passages:
        if passage and passage.date != date:
            yield line(date=(date := passage.date))
        yield passage.line if passage else line(gap=True)


def held_lines(held: Iterable[Entry], room: int) -> list[str]:
    """As many of the first as fit, oldest first."""
    lines = {}
    for entry in held:
        shown = line(held=entry.payload["text"], **({"sure": False} if entry.status == "suggested" else {}))
        if (size := most_tokens(shown)) <= room:
            lines[entry.position], room = shown, room - size
    return [lines[position] for position in sorted(lines)]


def parts(passages: Sequence[Passage], room: int) -> Iterator[list[Passage]]:
    """All of every passage, in order."""
    part: list[Passage] = []
    used = 0
    for piece in (piece for passage in passages for piece in _pieces(passage, room - _DATE_TOKENS)):
        size = most_tokens(piece.line)
        if part and used + size + _DATE_TOKENS > room:
            yield part
            part, used = [], 0
        used += size + (0 if part and part[-1].date == piece.date else _DATE_TOKENS)
        part.append(piece)
    if part:
        yield part


def _pieces(passage: Passage, room: int) -> list[Passage]:
    """Halves it until it fits, between lines or sentences where it can."""
    text = passage.text
    if most_tokens(text) < 20 or most_tokens(passage.line) <= room:
        return [passage]
    middle = range(len(text) * 3 // 8, len(text) * 3 // 4)
    cuts = (*sentence_ends(text), text.find(" ", middle.start) + 1)
    cut = next((cut for cut in cuts if cut in middle), len(text) // 2)
    first, second = replace(passage, text=text[:cut], is_last=False), replace(passage, text=text[cut:])
    return _pieces(first, room) + _pieces(second, room)
