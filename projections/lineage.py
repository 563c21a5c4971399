"""Walks along the links: a record's versions, what it rests on, what rests on it, and who may see it.

Tool-call hooks use this, so it imports nothing heavy, and asks of a record only what `Version` names.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

if TYPE_CHECKING:
    from afterword.projections.state import Entry
    from afterword.projections.view import View

HAPPENED_ANYWAY = ("proposal", "intervention")
OUT_OF_USE = ("erased", "withdrawn", "superseded", "suggested")
REGISTER = 0  # no event has this position. All that was ever `pinned` or `suggested` is linked to it


class Version(Protocol):
    """An `Entry`, or a hook's lighter copy of one."""

    @property
    def position(self) -> int: ...
    @property
    def event(self) -> Any: ...
    @property
    def state(self) -> Any: ...
    @property
    def is_current(self) -> bool: ...


_T = TypeVar("_T")
_V = TypeVar("_V", bound=Version)


def walk(start: Iterable[_T], step: Callable[[list[_T]], Iterable[_T]]) -> list[_T]:
    """`start` and all that `step` reaches from it, each once. A step takes a whole level, to read it at once."""
    found = dict.fromkeys(start)
    level = list(found)
    while level:
        level = [one for one in dict.fromkeys(step(level)) if one not in found]
        found |= dict.fromkeys(level)
    return list(found)


def follow(first: _T, step: Callable[[_T], _T | None]) -> list[_T]:
    """One line, from `first` until `step` gives None."""
    line = [first]
    while (following := step(line[-1])) is not None:
        line.append(following)
    return line


# Versions


def earlier(get: Callable[[int], _V], version: _V, *, past_wrong: bool = True) -> list[_V]:
    """It and the versions that it came from, oldest first. Unless `past_wrong`, a wrong one ends the line."""
    found = {version.position: version}

    def step(level: list[int]) -> list[int]:
        before = map(get, {n for at in level for n in found[at].event.supersedes} - found.keys())
        kept = {one.position: one for one in before if past_wrong or not one.state.wrong}
        found.update(kept)
        return list(kept)

    return [found[position] for position in sorted(walk([version.position], step))]


def later(get: Callable[[int], _V], starts: Iterable[_V], *, past_wrong: bool = True) -> list[_V]:
    """Those and the versions that came from them, oldest first. Unless `past_wrong`, a wrong one ends the line."""
    found = {one.position: one for one in starts}

    def step(level: list[int]) -> set[int]:
        followed = (found[at].state for at in level if past_wrong or not found[at].state.wrong)
        after = {n for state in followed for n in state.successors} - found.keys()
        found.update({position: get(position) for position in after})
        return after

    return [found[position] for position in sorted(walk(list(found), step))]


def line_before(get: Callable[[int], _V], version: _V) -> list[_V]:
    """From it back to its origin. Where versions merged, it follows the one that was named first."""
    return follow(version, lambda one: get(one.event.supersedes[0]) if one.event.supersedes else None)


def line_after(get: Callable[[int], _V], version: _V) -> list[_V]:
    """From it to its last version. Where versions split, it follows the newest."""
    return follow(version, lambda one: get(one.state.successors[-1]) if one.state.successors else None)


def to_be_replaced(get: Callable[[int], Entry], suggestion: Entry) -> list[Entry]:
    """What accepting it would end now, which may be later versions than those that it names."""
    return [one for one in later(get, map(get, suggestion.event.replaces)) if one.is_current]


def wordings(get: Callable[[int], _V], version: _V) -> list[_V]:
    """It and the earlier wordings of the same claim, newest first."""
    return follow(version, lambda one: get(one.event.supersedes[0]) if one.event.wording_only else None)


def versions(view: View, entry: Entry) -> list[Entry]:
    """Those that it came from, itself and those that came from it, oldest first."""
    return [*earlier(view.entry, entry), *later(view.entry, [entry])[1:]]


# What stands against a record. Revising answers no challenge or conflict, and being found wrong ends both.


def contested(get: Callable[[int], _V], version: _V) -> list[int]:
    """The positions under which its challenges, and the conflicts that others declared, are filed."""
    return [one.position for one in earlier(get, version, past_wrong=False) if one.state.contested]


def rivals(get: Callable[[int], _V], version: _V, declaring: Iterable[_V]) -> list[_V]:
    """The other side of each live conflict. `declaring` are the records that contradict one of `contested`."""
    declared = later(get, map(get, version.event.contradicts), past_wrong=False)
    sides = {one.position: one for one in (*declared, *declaring) if one.is_current}
    return [one for one in sides.values() if one.position != version.position]


# Evidence


def basis(entry: Entry) -> tuple[int, ...]:
    """Its evidence. That of a proposal or an intervention is filed under `about`: they happened anyway."""
    return entry.event.about if entry.kind in HAPPENED_ANYWAY else entry.event.evidence


def provenance(view: View, entry: Entry) -> list[Entry]:
    return _reached(view, entry, lambda level: (n for one in level for n in basis(one)))


def impact(view: View, entry: Entry) -> list[Entry]:
    judged = {outcome.record for outcome in entry.event.outcomes}  # a record also rests on its outcomes
    return _reached(view, entry, lambda level: resting_on(view, _with_all_they_stand_for(view, level)) | judged)


def _with_all_they_stand_for(view: View, entries: list[Entry]) -> list[Entry]:
    """A correction also reaches what rests on another wording, or on a wrong record that one of these replaced."""
    found = {one.position: one for one in entries}

    def step(level: list[int]) -> list[int]:
        before = view.entries(n for at in level for n in found[at].event.supersedes).values()
        near = {one.position: one for one in before if one.state.next_wording or one.state.replacement}
        near |= view.entries(filter(None, (found[at].state.next_wording for at in level)))
        found.update(near)
        return list(near)

    return [found[position] for position in walk(list(found), step)]


def resting_on(view: View, entries: list[Entry]) -> set[int]:
    """The positions of those that have one of these as evidence."""
    targets = {one.position for one in entries}
    found = {n for linked in view.linked(targets, "evidence").values() for n in linked}
    mentions = view.linked(targets, "about", kinds=HAPPENED_ANYWAY)
    return found.union(*mentions.values())


def _reached(view: View, start: Entry, step: Callable[[list[Entry]], Iterable[int]]) -> list[Entry]:
    """All that `step` reaches from `start`, however far, oldest first."""
    found = {start.position: start}

    def read_and_step(level: list[int]) -> Iterable[int]:
        found.update(view.entries(position for position in level if position not in found))
        return step([found[position] for position in level])

    return [found[position] for position in sorted(walk([start.position], read_and_step)[1:])]


# What is disputed waits for a query that needs it, and then comes with its correction.
OFFERED = ("provisional", "supported", "limited", "inconclusive")


def confined_to(event: Any) -> str | None:
    """The token of the one session that may see an event's record, or None if all may."""
    return event.session if event.session_only else None


def in_reach(event: Any, session_token: str | None) -> bool:
    return confined_to(event) in (None, session_token)


def is_offered(status: str, state: Any) -> bool:
    """For a briefing or a reminder: sound, awake, and not known to do more harm than good.

    A model's own word counts for nothing here, or a model could rid itself of a rule by disliking it.
    """
    # A tally counts tasks that failed too, and a lesson can help on tasks that mostly do.
    is_trusted = state.pinned or status == "supported" or state.helped >= state.harmed
    return status in OFFERED and not state.dormant and is_trusted


def why_unrecalled(entry: Entry) -> str | None:
    """For the system's own bookkeeping. As a hit, a group would outlive its members' dates and changes."""
    method = entry.event.method or ""
    if (
        entry.kind == "pattern"
        and method.startswith("duplicates/")
        and not (entry.state.pinned or entry.state.verdict)
    ):
        return "it groups duplicates, which are recalled themselves"
    return "it only logs a choice" if method.startswith("choose/") else None


def has_lapsed(payload: Mapping[str, Any], now: datetime) -> bool:
    return "valid_until" in payload and datetime.fromisoformat(payload["valid_until"]) <= now
