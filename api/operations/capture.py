"""The store's side of learning rules from a person's turns."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Self

from pydantic import Field

from afterword.ledger.kinds.fields import Model, Ref
from afterword.projections.records import Record, records_of
from afterword.projections.scope import Scope
from afterword.projections.view import View
from afterword.projections.write.transaction import Author, Transaction
from afterword.workers.extraction.proposals import RuleProposal, UnreadTurns

if TYPE_CHECKING:
    from afterword.workers.extraction.rules import Kept


class Captured(Model):
    """What was learnt from a person's turns."""

    pinned: tuple[Record, ...] = ()
    suggested: tuple[Record, ...] = ()
    restated: tuple[Record, ...] = Field((), description="Rules and suggestions that were said again.")
    replaced: tuple[Record, ...] = Field((), description="Rules that a new one reversed.")
    error: str | None = Field(None, description="Why some turns are left for a model to read later.")

    def __add__(self, later: Self) -> Self:
        lists = ("pinned", "suggested", "restated", "replaced")
        return self.model_copy(update={name: getattr(self, name) + getattr(later, name) for name in lists})


def unread_turns(view: View, author: Author, session: str | None, tokens: int, client: str | None) -> UnreadTurns:
    from afterword.workers.extraction import rules

    return rules.request(
        view, rules.next_unread(view, session, client, trusted=author.trusted_with_outcomes), tokens
    )


def take_rules(scope: Scope, author: Author, turns: Sequence[Ref], proposals: Sequence[RuleProposal]) -> Captured:
    from afterword.workers.extraction import rules

    return _captured(scope, lambda tx: rules.keep(tx, author, turns, proposals))


def quote_rules(scope: Scope, author: Author, session: str | None) -> Captured:
    from afterword.workers.extraction.cues import keep_quoted, likely_rules

    view = scope.view()
    found = likely_rules(view, view.select(kinds=["message"], session=session))
    return _captured(scope, lambda tx: keep_quoted(tx, author, found)) if found else Captured()


def _captured(scope: Scope, write: Callable[[Transaction], "Kept"]) -> Captured:
    kept, view = scope.write(write)

    def now(positions: list[int]) -> tuple[Record, ...]:
        return tuple(records_of(view, view.entries(positions).values()))

    written = now([one.position for one in kept.written])
    return Captured(
        pinned=tuple(one for one in written if one.pinned and one.status != "superseded"),
        suggested=tuple(one for one in written if one.status == "suggested"),
        restated=now([one.position for one in kept.restated]),
        replaced=tuple(one for one in now([n for new in kept.written for n in new.event.supersedes]) if one.pinned),
    )
