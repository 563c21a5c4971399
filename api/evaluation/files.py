"""Reading the files that people write: gold sets, tasks, marks, rubrics and policies."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import fmean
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
_ROUNDING = 0.05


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
    return str(value) if type(value) is int and types & {str, tuple} else value


def _cells(path: Path, schema: type[BaseModel]) -> Iterator[Placed]:
    """A field that takes a list may have several columns, and one that takes a mapping has one for each name."""
    needed = [name for name, field in schema.model_fields.items() if field.is_required()]
    table = find_table(path, lambda cells: len(cells) > 1 and set(needed) <= set(map(_field, cells)))
    if table is None:
        raise InvalidInput(f"expected a header that has {' and '.join(needed)} among its columns")
    rows = table.rows()
    columns = [_field(heading) or "a column with no heading" for heading in next(rows)[1]]
    body = [(where, [one for one in zip(columns, cells, strict=False) if one[1]], cells) for where, cells in rows]
    figures = (cell for _, named, _ in body for name, cell in named if float in _types_of(schema, name))
    usual = decimal_sign(figures, table.delimiter)
    for place, (where, named, cells) in enumerate(body, 1):
        with at_place(where):
            row = _fields(named, schema, table.delimiter, usual)
            if place == len(body) and _sums_up(cells, row, (dict(one) for _, one, _ in body[:-1])):
                return
        yield where, row


def _sums_up(cells: list[str], row: dict[str, Any], above: Iterable[dict[str, str]]) -> bool:
    """Whether the last row is called a total or a mean, and is one. A task may have such a name too."""
    if "score_with" not in row or not (is_a_total(cells) or cells[0].lower() in ("average", "mean")):
        return False
    given = (one.get("score_with", "-") for one in above)
    scores = [_score("score_with", one) for one in given if one.lower() not in _MISSING]
    return len(scores) > 1 and any(
        abs(row["score_with"] - one) <= _ROUNDING for one in (sum(scores), fmean(scores))
    )


def _fields(cells: list[tuple[str, str]], schema: type[BaseModel], delimiter: str, usual: str) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for column, cell in cells:
        name, _, key = column.partition(".")
        types = _types_of(schema, name)
        if tuple in types:
            items = _parsed(cell, list) or [cell]
            row.setdefault(name, []).extend([cell] if any(type(one) in (int, float) for one in items) else items)
        elif dict in types:
            given = {key: scalar_in(cell, delimiter)} if key else _parsed(cell, dict)
            if given is None:
                raise InvalidInput(f"{name}: expected a JSON object, or a column such as {name}.page")
            row.setdefault(name, {}).update(given)
        elif not types & {int, float}:
            _set(row, column, cell)
        elif cell.lower() not in _MISSING:
            _set(
                row, column, number_in(column, cell, usual, is_count=True) if int in types else _score(column, cell)
            )
    return row


def _score(column: str, cell: str) -> float:
    """It is never in thousands, so its last sign is the decimal one."""
    return number_in(column, cell, max(".,", key=cell.rfind), is_count=False)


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
