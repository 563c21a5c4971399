"""Walks along the links: a record's versions, what it rests on, and what rests on it."""

from collections.abc import Callable, Iterable

from afterword.projections.records import HAPPENED_ANYWAY, basis
from afterword.projections.state import Entry
from afterword.projections.view import View

_Step = Callable[[list[Entry]], Iterable[int]]


def versions(view: View, entry: Entry) -> list[Entry]:
    """Those that it came from, itself and those that came from it, oldest first."""
    earlier = _walk(view, entry, lambda level: (n for one in level for n in one.event.supersedes))
    later = _walk(view, entry, lambda level: (n for one in level for n in one.state.successors))
    return [*earlier, entry, *later]


def provenance(view: View, entry: Entry) -> list[Entry]:
    return _walk(view, entry, lambda level: (n for one in level for n in basis(one)))


def impact(view: View, entry: Entry) -> list[Entry]:
    judged = {outcome.record for outcome in entry.event.outcomes}  # a record also rests on its outcomes
    return _walk(view, entry, lambda level: resting_on(view, level) | judged)


def resting_on(view: View, entries: list[Entry]) -> set[int]:
    """The positions of those that have one of these as evidence."""
    targets = {one.position for one in entries}
    found = {n for linked in view.linked(targets, "evidence").values() for n in linked}
    mentions = view.linked(targets, "about", kinds=HAPPENED_ANYWAY)
    return found.union(*mentions.values())


def _walk(view: View, start: Entry, step: _Step) -> list[Entry]:
    """All that `step` reaches from `start`, however far, oldest first."""
    found = {start.position: start}
    level = [start]
    while level:
        reached = view.entries(position for position in step(level) if position not in found)
        found |= reached
        level = list(reached.values())
    return [found[position] for position in sorted(found) if position != start.position]
