"""A briefing, and what bears on a prompt. A store that is at hand is read without `Memory`, to save its imports.

`is_known` spots what was imported from a file that the client loads by itself. A server cannot be told that.
"""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

from afterword.hooks.target import Target
from afterword.ledger.locations import is_server

if TYPE_CHECKING:
    from afterword.projections.scope import Scope
    from afterword.projections.write.transaction import Author
    from afterword.retrieval.results import Recalled


def briefing(target: Target, is_known: Callable[[str], bool], **asked: Any) -> "Recalled":
    if is_server(target.location):
        with target.open() as memory:
            return memory.briefing(rules=False, **asked)
    from afterword.retrieval import briefing

    with _opened(target) as (scope, author):
        return briefing.briefing(scope, author, None, None, rules=False, is_known=is_known, in_haste=True, **asked)


def volunteer(
    target: Target, query: str, skip: list[str], is_known: Callable[[str], bool], **asked: Any
) -> "Recalled":
    if is_server(target.location):
        with target.open() as memory:
            return memory.volunteer(query, skip=skip, **asked)
    from afterword.retrieval import volunteering

    with _opened(target) as (scope, author):
        return volunteering.volunteer(scope, author, None, skip, is_known, query=query, **asked)


@contextmanager
def _opened(target: Target) -> Iterator[tuple["Scope", "Author"]]:
    from afterword.ledger.store import Store
    from afterword.migrations import bring_up_to_date
    from afterword.projections.scope import Scope, scope_name
    from afterword.projections.write.transaction import Author

    with closing(Store(target.location, bring_up_to_date)) as store:
        yield Scope.of(store, scope_name(target.scope or "default")), Author(target.actor, False)
