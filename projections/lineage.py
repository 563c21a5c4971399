"""Walks along the links: a record's versions, what it rests on, and what rests on it."""

from collections.abc import Callable, Iterable

from afterword.projections.records import basis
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
    def resting_on(level: list[Entry]) -> Iterable[int]:
        targets = {one.position for one in level}
        yield from (n for found in view.linked(targets, "evidence").values() for n in found)
        mentions = view.entries(n for found in view.linked(targets, "about").values() for n in found)
        yield from (n for n, one in mentions.items() if targets.intersection(basis(one)))
        # A record also rests on its outcomes.
        yield from (outcome.record for one in level if one is entry for outcome in one.event.outcomes)

    return _walk(view, entry, resting_on)


def _walk(view: View, start: Entry, step: _Step) -> list[Entry]:
    """All that `step` reaches from `start`, however far, oldest first."""
    found = {start.position: start}
    level = [start]
    while level:
        reached = view.entries(position for position in step(level) if position not in found)
        found |= reached
        level = list(reached.values())
    return [found[position] for position in sorted(found) if position != start.position]
