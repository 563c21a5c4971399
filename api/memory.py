"""The one front door."""

import os
from typing import Self

from pydantic import TypeAdapter, ValidationError

from afterword.ledger.errors import InvalidInput
from afterword.ledger.kinds.fields import Actor, explain
from afterword.ledger.store import Store, default_location
from afterword.migrations import bring_up_to_date
from afterword.projections.scope import Scope
from afterword.projections.transaction import Author
from afterword.verbs.auditing import Auditing
from afterword.verbs.choosing import Choosing
from afterword.verbs.night import Night
from afterword.verbs.reading import Reading
from afterword.verbs.writing import Writing

_ACTOR: TypeAdapter[str] = TypeAdapter(Actor)


class Memory(
    Writing,
    Reading,
    Auditing,
    Choosing,
    Night,
):
    """One scope of a store, as one actor. Any number of threads and processes may use it at once."""

    @classmethod
    def open(
        cls, store: str | os.PathLike[str] | None = None, *, scope: str = "default", actor: str = "agent"
    ) -> Self:
        """Opens a folder or a postgresql:// URL, and makes or migrates its tables if need be.

        The default is $AFTERWORD_STORE, or else the user's data folder.
        """
        author = Author(_checked(actor))
        opened = Store(default_location() if store is None else store, bring_up_to_date)
        return cls(Scope.of(opened, scope), author)

    def acting(
        self, *, scope: str | None = None, actor: str | None = None, trusted_with_outcomes: bool = True
    ) -> Self:
        """The same open store in another scope or as another actor.

        Without `trusted_with_outcomes`, its outcomes are marked as a model's own word.
        """
        author = Author(
            self.actor if actor is None else _checked(actor),
            trusted_with_outcomes and self._author.trusted_with_outcomes,
        )
        return type(self)(Scope.of(self._scope.store, self.scope if scope is None else scope), author)

    @property
    def scope(self) -> str:
        return self._scope.name

    @property
    def actor(self) -> str:
        return self._author.actor

    def close(self) -> None:
        self._scope.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()


def _checked(actor: str) -> str:
    try:
        return _ACTOR.validate_python(actor)
    except ValidationError as error:
        raise InvalidInput(f"actor: {explain(error)}") from None
