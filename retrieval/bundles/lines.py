"""Guesses a long line of versions in one query, so that it can be read at once.

The states show when each version was superseded, and so by which. Where versions merge or split it follows one.
"""

from collections.abc import Callable, Iterable
from typing import Any

from sqlalchemy import ColumnElement, Select, bindparam, func, select, union

from afterword.ledger.statements import among
from afterword.ledger.tables import events
from afterword.projections.tables import in_scope, states
from afterword.projections.view import View

_SUPERSEDED = (in_scope, states.c.status == "superseded")


def _earlier(version: ColumnElement[int]) -> Select[Any]:
    # As an expression, so that the index of changes is used.
    return select(func.max(states.c.position + 0)).where(
        *_SUPERSEDED, states.c.since > states.c.position, states.c.since == version
    )


def _later(version: ColumnElement[int]) -> Select[Any]:
    return select(func.min(states.c.since)).where(
        *_SUPERSEDED, states.c.position == version, states.c.since <= bindparam("as_of")
    )


def _walk(step: Callable[[ColumnElement[int]], Select[Any]]) -> Select[Any]:
    start = select(events.c.position).where(
        events.c.scope == bindparam("scope"), among(events.c.position, "positions")
    )
    line = start.cte(recursive=True)
    line = line.union(select(step(line.c.position).correlate(line).scalar_subquery()).select_from(line))
    return select(line.c.position).where(line.c.position.is_not(None))


_LINES = union(_walk(_earlier), _walk(_later))


def likely_versions(view: View, positions: Iterable[int]) -> list[int]:
    """It may miss some and add others, so it only says what is worth reading."""
    return [position for (position,) in view.run(_LINES, positions=list(positions))]
