"""Verbs that answer an auditor: what changed, and who was misled."""

from afterword.ledger.errors import InvalidInput
from afterword.ledger.kinds.fields import Ref
from afterword.projections.changes import Changed, changed_between
from afterword.projections.view import AsOf
from afterword.retrieval.exposure import Exposure, exposures
from afterword.verbs.base import Verbs, verb
from afterword.verbs.reading import Position


class Tracing(Verbs):
    @verb("read")
    def diff(self, start: AsOf, end: AsOf | None = None, *, limit: Position | None = None) -> list[Changed]:
        """The beliefs that changed between two positions or times. The default `end` is now."""
        later = self._scope.view(end)
        earlier = later.at(start)
        if earlier.position > later.position:
            raise InvalidInput(f"start: position {earlier.position} is after the end, {later.position}")
        return changed_between(earlier, later, limit)

    @verb("read")
    def exposures(self, record: Ref, *, as_of: AsOf | None = None) -> list[Exposure]:
        """The recalls that showed a record, or one resting on it, before it was found wrong, and to whom."""
        view = self._scope.view(as_of)
        return exposures(self._scope, view, view.find(record))
