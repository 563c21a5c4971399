"""Reading the files that people write: gold sets, tasks, marks, rubrics and policies."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, get_origin

from pydantic import BaseModel, ValidationError

from afterword.importers.files import TABLES
from afterword.importers.json_values import values
from afterword.importers.reading import Placed, at_place
from afterword.importers.tables import find_table
from afterword.ledger.errors import InvalidInput
from afterword.ledger.kinds.fields import explain

_M = TypeVar("_M", bound=BaseModel)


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
        return schema.model_validate({name: item for name, item in value.items() if item is not None})
    except ValidationError as error:
        raise InvalidInput(f"{where}: {explain(error)}") from None


def _cells(path: Path, schema: type[BaseModel]) -> Iterator[Placed]:
    """A field that takes a list may have several columns."""
    needed = [name for name, field in schema.model_fields.items() if field.is_required()]
    lists = {name for name, field in schema.model_fields.items() if get_origin(field.annotation) is tuple}
    table = find_table(path, lambda cells: len(cells) > 1 and set(needed) <= set(map(_field, cells)))
    if table is None:
        raise InvalidInput(f"expected a header that has {' and '.join(needed)} among its columns")
    rows = table.rows()
    columns = [_field(heading) or "a column with no heading" for heading in next(rows)[1]]
    for where, cells in rows:
        row: dict[str, Any] = {}
        for name, cell in zip(columns, cells, strict=False):
            if cell and name in lists:
                row.setdefault(name, []).append(cell)
            elif cell and row.setdefault(name, cell) != cell:
                raise InvalidInput(f"{where}: two columns give {name}")
        yield where, row


def _field(heading: str) -> str:
    return "_".join(heading.strip().strip('"').lower().replace("-", " ").split())
