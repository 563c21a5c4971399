"""Reading the files that people write: gold sets, tasks, marks, rubrics and policies."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import fmean, median, pstdev, stdev
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError

from afterword.importers.files import TABLES
from afterword.importers.json_values import values
from afterword.importers.reading import Placed, at_place
from afterword.importers.tables import decimal_sign, find_table, number_in, scalar_in
from afterword.ledger.errors import InvalidInput
from afterword.ledger.kinds.fields import explain

_M = TypeVar("_M", bound=BaseModel)
_T = TypeVar("_T")
_Statistic = Callable[[list[float]], float]

_MISSING = ("na", "n/a", "nan", "-")
_SCORES = ("score_with", "score_without")
_ROUNDING = 0.05
_MOST_SUMMARIES = 30
_STATISTICS: dict[str, tuple[_Statistic, ...]] = {
    r"(?:sub)?totals?|sums?|averages?|avg|means?|overall|all|summary|aggregate": (sum, fmean),
    r"median": (median,),
    r"min(?:imum)?": (min,),
    r"max(?:imum)?": (max,),
    r"sd|st(?:an)?d\w*": (stdev, pstdev),
    r"count|n": (len,),
}
_ASIDE = re.compile(r"\(.*|\b(?:grand|scores?|marks?|results?|tasks|of|across|dev|deviation)\b")
_COMPARES = re.compile(r"(?i)diff(?:erence)?|delta|gain|change|improvement|win(?:s| rate)")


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
    body = [(where, [one for one in zip(columns, cells, strict=False) if one[1]]) for where, cells in rows]
    figures = (cell for _, named in body for name, cell in named if float in _types_of(schema, name))
    usual = decimal_sign(figures, table.delimiter)
    for where, named in body[: _count_of_tasks([dict(named) for _, named in body])]:
        with at_place(where):
            row = _fields(named, schema, table.delimiter, usual)
        yield where, row


def _count_of_tasks(rows: list[dict[str, str]]) -> int:
    """How many rows come before those at the end that sum them up."""
    for count in range(max(2, len(rows) - _MOST_SUMMARIES), len(rows)):
        tasks, (first, *rest) = rows[:count], rows[count:]
        if _sums_up(first, tasks) and all(
            _sums_up(row, tasks) or _COMPARES.fullmatch(row.get("task", "").rstrip(":")) for row in rest
        ):
            return count
    return len(rows)


def _sums_up(row: dict[str, str], tasks: list[dict[str, str]]) -> bool:
    """Whether it is called a total, a mean or the like, and is one. A task may have such a name too."""
    given = [column for column in _SCORES if _marks(column, [row])]
    if not given:
        return False
    named = _statistics_named(row.get("task") or next(iter(row.values())))
    # In any language, a mean shows itself by decimals that no mark has.
    is_finer = len(given) > 1 and _decimals([row]) > _decimals(tasks)
    of_its_track = [one for one in tasks if one.get("track") == row.get("track")]
    return any(
        all(_is_about(row, column, statistic, group) for column in given)
        for statistic in named or ([fmean] if is_finer else [])
        for group in (tasks, of_its_track)
    )


def _statistics_named(label: str) -> list[_Statistic]:
    """There are none in "Sum the rows" or "max_depth", which are tasks."""
    words = re.findall(r"[\w-]+", _ASIDE.sub("", label.lower()))
    found = [[some for name, some in _STATISTICS.items() if re.fullmatch(name, word)] for word in words]
    return [one for (some,) in found for one in some] if all(found) else []


def _is_about(row: dict[str, str], column: str, statistic: _Statistic, tasks: list[dict[str, str]]) -> bool:
    marks, (figure,) = _marks(column, tasks), _marks(column, [row])
    rounding = max(_ROUNDING, 0.5 * 10.0 ** -_decimals([{column: row[column]}]))
    with suppress(ValueError):  # too few marks
        return len(tasks) > 1 and abs(figure - statistic(marks)) <= rounding + 1e-9
    return False


def _marks(column: str, rows: list[dict[str, str]]) -> list[float]:
    """A cell that is no number is refused later, with its line."""
    marks = []
    for row in rows:
        with suppress(KeyError, InvalidInput):
            marks.append(_score(column, row[column]))
    return marks


def _decimals(rows: list[dict[str, str]]) -> int:
    found = (re.search(r"[.,](\d+)$", row.get(column, "")) for row in rows for column in _SCORES)
    return max((len(one[1]) for one in found if one), default=0)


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
