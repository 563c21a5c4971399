"""Sets aside the lessons that cannot bear on an action.

Each test here is a necessary condition of one way to match in `matching`, so it changes no result. Cheap tests
come first, for a hook's sake, and what costs more to find in a lesson is found only once, for a server's.
"""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from afterword.retrieval.reminders import matching
from afterword.retrieval.reminders.matching import Action, phrases


class Advice:
    """A lesson's words, and what they hold whatever the action."""

    def __init__(self, payload: Mapping[str, Any]) -> None:
        self.text: str = payload["text"]
        self.trigger: str = payload.get("trigger") or ""
        self.wording = f"{self.trigger}\n{self.text}".lower()
        self.cue: tuple[str, ...] = ()
        self.said: frozenset[str] | None = None  # until it is stemmed

    def stemmed(self) -> "Advice":
        cue = matching.gist(self.trigger)
        self.cue, self.said = tuple(cue), frozenset(cue | matching.gist(self.text))
        return self

    @cached_property
    def path_parts(self) -> tuple[str, ...]:
        return tuple("*" if "*" in path else path.strip("/").split("/")[0] for path in matching.paths(self.wording))

    @cached_property
    def spares_files(self) -> bool:
        return bool(matching.left_alone(self.wording))

    @cached_property
    def bans_code(self) -> bool:
        return bool(matching.banned_code(self.wording))

    @cached_property
    def error_names(self) -> list[str]:
        return matching.error_names(f"{self.trigger}\n{self.text}")

    @cached_property
    def phrase_hashes(self) -> tuple[int, ...]:
        return tuple(map(hash, phrases(f"{self.trigger}\n{self.text}")))


def screen(action: Action, advice: Mapping[int, Advice]) -> set[int]:
    """The positions of all that bears on the action, and of a few more."""
    return {position for way in (_by_name, _by_file, _by_error, _by_topic) for position in way(action, advice)}


def _by_name(action: Action, advice: Mapping[int, Advice]) -> Iterator[int]:
    names = {step.program for step in (*action.steps, *action.inner_steps)}
    names.update(*map(matching.telling_subcommands, action.steps), *map(matching.flag_names, action.steps))
    for name in names:
        whole = re.compile(rf"{re.escape(name)}(?!\w)(?<!\w{re.escape(name)})")  # quickest with the name first
        yield from (n for n in _holding(name, advice) if whole.search(advice[n].wording))
    # A lesson that names the folder is read without it, so none of the other tests holds for that one.
    for part in set(action.folder_signs).union(*map(matching.rare_flags, action.steps)):
        yield from _holding(part, advice)


def _by_file(action: Action, advice: Mapping[int, Advice]) -> Iterator[int]:
    if action.paths:
        parts = {"*"}.union(*(path.split("/") for path in action.paths))
        yield from (n for n, one in advice.items() if one.path_parts and not parts.isdisjoint(one.path_parts))
    if action.file:
        yield from (n for n, one in advice.items() if one.spares_files)
    if action.text:
        yield from (n for n, one in advice.items() if one.bans_code)


def _by_error(action: Action, advice: Mapping[int, Advice]) -> Iterator[int]:
    hashes = set(map(hash, action.error_phrases))
    for position, one in advice.items() if action.error else ():
        if not hashes.isdisjoint(one.phrase_hashes) or any(map(action.error.__contains__, one.error_names)):
            yield position


def _by_topic(action: Action, advice: Mapping[int, Advice]) -> Iterator[int]:
    unstemmed = {n: one for n, one in advice.items() if one.said is None}
    for beginning in matching.beginnings(action):
        for position in _holding(beginning, unstemmed):
            unstemmed.pop(position).stemmed()
    topics = list(map(matching.telling, action.topics))
    wanted = set[str]().union(*topics)
    for position, one in advice.items():
        if one.said and not one.said.isdisjoint(wanted) and matching.covers(topics, one.cue, one.said):
            yield position


def _holding(part: str, advice: Mapping[int, Advice]) -> list[int]:
    return [position for position, one in advice.items() if part in one.wording]
