"""Reading the files that people write: gold sets, tasks, marks, rubrics and policies."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError

from afterword.importers.files import TABLES
from afterword.importers.json_values import values
from afterword.importers.reading import Placed, at_place
from afterword.importers.tables import decimal_sign, find_table, is_a_total, number_in, scalar_in
from afterword.ledger.errors import InvalidInput
from afterword.ledger.kinds.fields import explain

_M = TypeVar("_M", bound=BaseModel)
_T = TypeVar("_T")

_MISSING = ("na", "n/a", "nan", "-")


def read_rows(path: Path, schema: type[_M]) -> list[_M]:
    """From JSON Lines, a JSON array, or a table whose columns are the schema's fields."""
    with _naming(path):
        placed = _cells(path, schema) if path.suffix.lower() in TABLES else values(path)
        rows = [_row(where, value, schema) for where, value in placed]
        if not rows:
            raise InvalidInput("it is empty")
        return rows


def read_object(path: Path) -> dict[str, Any]:
    with _naming(path):
        found = [value for _, value in values(path)]
        if len(found) != 1 or not isinstance(found[0], dict):
            raise InvalidInput("expected one JSON object")
        return found[0]


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    with at_place(str(path)):
        try:
            yield
        except UnicodeDecodeError:
            raise InvalidInput("it is not UTF-8 text; save it as UTF-8") from None


def _row(where: str, value: object, schema: type[_M]) -> _M:
    """Null stands for "not given"."""
    if not isinstance(value, dict):
        raise InvalidInput(f"{where}: expected an object of fields, not {value!r:.40}")
    try:
        given = {name: _spelt(item, _types_of(schema, name)) for name, item in value.items() if item is not None}
        return schema.model_validate(given)
    except ValidationError as error:
        raise InvalidInput(f"{where}: {explain(error)}") from None


def _spelt(value: object, types: set[object]) -> object:
    """An answer such as 4 is text, though it has no quotes."""
    return str(value) if type(value) in (int, float) and types & {str, tuple} else value


def _cells(path: Path, schema: type[BaseModel]) -> Iterator[Placed]:
    """A field that takes a list may have several columns, and one that takes a mapping has one for each name."""
    needed = [name for name, field in schema.model_fields.items() if field.is_required()]
    table = find_table(path, lambda cells: len(cells) > 1 and set(needed) <= set(map(_field, cells)))
    if table is None:
        raise InvalidInput(f"expected a header that has {' and '.join(needed)} among its columns")
    rows = table.rows()
    columns = [_field(heading) or "a column with no heading" for heading in next(rows)[1]]
    has_figures = any(float in _types_of(schema, name) for name in columns)
    for where, cells in rows:
        if not (has_figures and (is_a_total(cells) or cells[0].lower() in ("average", "mean"))):
            with at_place(where):
                row = _fields([one for one in zip(columns, cells, strict=False) if one[1]], schema, table.delimiter)
            yield where, row


def _fields(cells: list[tuple[str, str]], schema: type[BaseModel], delimiter: str) -> dict[str, Any]:
    usual = decimal_sign((cell for name, cell in cells if float in _types_of(schema, name)), delimiter)
    row: dict[str, Any] = {}
    for column, cell in cells:
        name, _, key = column.partition(".")
        types = _types_of(schema, name)
        if tuple in types:
            row.setdefault(name, []).extend(_parsed(cell, list) or [cell])
        elif dict in types:
            given = {key: scalar_in(cell, delimiter)} if key else _parsed(cell, dict)
            if given is None:
                raise InvalidInput(f"{name}: expected a JSON object, or a column such as {name}.page")
            row.setdefault(name, {}).update(given)
        elif not types & {int, float}:
            _set(row, column, cell)
        elif cell.lower() not in _MISSING:
            _set(row, column, number_in(column, cell, usual, is_count=int in types))
    return row


def _types_of(schema: type[BaseModel], name: str) -> set[object]:
    """The plain types that a field takes."""
    annotation = field.annotation if (field := schema.model_fields.get(name)) else None
    options = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else [annotation]
    bare = (get_args(one)[0] if get_origin(one) is Annotated else one for one in options)
    return {get_origin(one) or one for one in bare}


def _parsed(cell: str, wanted: type[_T]) -> _T | None:
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(cell), wanted):
            return value
    return None


def _set(row: dict[str, Any], name: str, value: object) -> None:
    if row.setdefault(name, value) != value:
        raise InvalidInput(f"two columns give {name}")


def _field(heading: str) -> str:
    name, dot, key = heading.strip().strip('"').partition(".")
    return "_".join(name.lower().replace("-", " ").split()) + dot + (key.lower() if heading.isupper() else key)
