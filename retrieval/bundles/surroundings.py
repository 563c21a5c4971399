"""The entries round some records, as one session may see them. Each step reads for all records at once."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from afterword.projections.state import Entry
from afterword.projections.view import View
from afterword.retrieval.bundles.lines import likely_versions

_STEPS = 4  # along a line of versions, after which it is likely to be long


class Surroundings:
    def __init__(self, view: View, session: str | None, known: Iterable[Entry] = ()) -> None:
        self.view = view
        self._session = None if session is None else view.token("session", session)
        self._entries = {entry.position: entry for entry in known}
        self._with_versions: set[int] = set()
        self._lineages: dict[tuple[int, bool], list[int]] = {}

    def __getitem__(self, position: int) -> Entry:
        return self._entries[position]

    def load(self, positions: Iterable[int]) -> list[Entry]:
        wanted = list(positions)
        self._entries |= self.view.entries(position for position in wanted if position not in self._entries)
        return [self._entries[position] for position in wanted]

    def may_show(self, entry: Entry) -> bool:
        in_reach = not entry.event.session_only or entry.event.session == self._session
        return in_reach and entry.is_current

    def incoming(self, targets: Iterable[int], relation: str, kinds: Collection[str]) -> dict[int, list[Entry]]:
        """For each target, the entries of those kinds that link to it, whatever their status."""
        linked = self.view.linked(targets, relation, kinds)
        self.load(position for positions in linked.values() for position in positions)
        return defaultdict(list, {target: [self[n] for n in positions] for target, positions in linked.items()})

    def load_versions(self, positions: Iterable[int]) -> None:
        """Those entries, and their earlier and later versions."""
        level, steps = set(positions) - self._with_versions, 0
        while level:
            self._with_versions |= level
            if not self._entries.keys() >= level:
                steps += 1
                self.load([*level, *likely_versions(self.view, level)] if steps % _STEPS == 0 else level)
            level = {n for at in level for n in (*self[at].event.supersedes, *self[at].state.successors)}
            level -= self._with_versions

    def current(self, positions: Iterable[int], *, past_wrong: bool = True) -> list[Entry]:
        """What now stands for each entry and may be shown, oldest first. Needs `load_versions`."""
        seen: set[int] = set()
        level = set(positions)
        while level:
            seen |= level
            followed = (self[n].state for n in level if past_wrong or not self[n].state.wrong)
            level = {later for state in followed for later in state.successors} - seen
        return [self[position] for position in sorted(seen) if self.may_show(self[position])]

    def lineage(self, entry: Entry, *, past_wrong: bool = False) -> list[int]:
        """It and the versions that it came from, back to any that was found wrong. Needs `load_versions`."""
        key = entry.position, past_wrong
        if key not in self._lineages:
            seen, waiting = {entry.position}, list(entry.event.supersedes)
            while waiting:
                position = waiting.pop()
                if position not in seen and (past_wrong or not self[position].state.wrong):
                    seen.add(position)
                    waiting += self[position].event.supersedes
            self._lineages[key] = sorted(seen)
        return self._lineages[key]
