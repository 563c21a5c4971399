"""What every verb shares: who is calling, on which scope, and arguments checked by their annotations."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, wraps
from typing import Any, TypeAlias, TypeVar, cast

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError, validate_call

from afterword.keys import Access, Key
from afterword.ledger.errors import InvalidInput
from afterword.ledger.kinds.fields import explain
from afterword.projections.records import Record, record_of
from afterword.projections.scope import Scope
from afterword.projections.state import Entry
from afterword.projections.transaction import Author, Transaction

_F = TypeVar("_F", bound=Callable[..., Any])

# What a verb's `**fields` may hold: one schema, one for each kind, or the arguments of another verb.
Fields: TypeAlias = "type[BaseModel] | Mapping[str, type[BaseModel]] | Verb"


@dataclass(frozen=True)
class Verb:
    access: Access
    function: Callable[..., Any]
    fields: "Fields | None" = None
    cursor: str | None = None  # of a listing: the field of an item that `after` and `before` go by

    @property
    def name(self) -> str:
        return self.function.__name__

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.function, eval_str=True)

    @cached_property
    def result(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.signature.return_annotation)


VERBS: dict[str, Verb] = {}


def verb(access: Access, *, fields: "Fields | None" = None, cursor: str | None = None) -> Callable[[_F], _F]:
    """Lists a method in `VERBS`, checks the caller's key and the arguments, and reports bad ones."""

    def register(function: _F) -> _F:
        VERBS[function.__name__] = Verb(access, function, fields, cursor)

        @cache
        def checked() -> Callable[..., Any]:
            return validate_call(config=ConfigDict(arbitrary_types_allowed=True))(function)

        @wraps(function)
        def call(self: "Verbs", /, *arguments: Any, **named: Any) -> Any:
            if self._key:
                self._key.require(access, self._scope.name, function.__name__)
            try:
                return checked()(self, *arguments, **named)
            except ValidationError as error:
                names = tuple(inspect.signature(function).parameters)
                raise InvalidInput(explain(error, names)) from None

        return cast(_F, call)

    return register


class Verbs:
    """The base of each group of verbs that `Memory` is made of."""

    def __init__(self, scope: Scope, author: Author, key: Key | None = None) -> None:
        self._scope = scope
        self._author = author
        self._key = key

    def _write(self, command: Callable[..., Entry], /, *arguments: Any, **options: Any) -> Record:
        """Runs `command(transaction, author, ...)` and gives the record that it returns."""

        def run(tx: Transaction) -> Entry:
            return command(tx, self._author, *arguments, **options)

        entry, view = self._scope.write(run)
        return record_of(view, entry)
