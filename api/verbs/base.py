"""What every verb shares: who is calling, on which scope, and arguments checked by their annotations."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, wraps
from typing import Any, Literal, TypeVar, cast

from pydantic import ConfigDict, ValidationError, validate_call

from afterword.ledger.errors import InvalidInput
from afterword.ledger.kinds.fields import explain
from afterword.projections.records import Record, record_of
from afterword.projections.scope import Scope
from afterword.projections.state import Entry
from afterword.projections.transaction import Author, Transaction

Access = Literal["read", "write", "admin"]
_F = TypeVar("_F", bound=Callable[..., Any])


@dataclass(frozen=True)
class Verb:
    access: Access
    function: Callable[..., Any]


VERBS: dict[str, Verb] = {}


def verb(access: Access) -> Callable[[_F], _F]:
    """Lists a method in `VERBS`, checks its arguments, and reports bad ones as `InvalidInput`."""

    def register(function: _F) -> _F:
        VERBS[function.__name__] = Verb(access, function)

        @cache
        def checked() -> Callable[..., Any]:
            return validate_call(config=ConfigDict(arbitrary_types_allowed=True))(function)

        @wraps(function)
        def call(*arguments: Any, **named: Any) -> Any:
            try:
                return checked()(*arguments, **named)
            except ValidationError as error:
                names = tuple(inspect.signature(function).parameters)
                raise InvalidInput(explain(error, names)) from None

        return cast(_F, call)

    return register


class Verbs:
    """The base of each group of verbs that `Memory` is made of."""

    def __init__(self, scope: Scope, author: Author) -> None:
        self._scope = scope
        self._author = author

    def _write(self, command: Callable[..., Entry], /, *arguments: Any, **options: Any) -> Record:
        """Runs `command(transaction, author, ...)` and gives the record that it returns."""

        def run(tx: Transaction) -> Entry:
            return command(tx, self._author, *arguments, **options)

        entry, view = self._scope.write(run)
        return record_of(view, entry)
