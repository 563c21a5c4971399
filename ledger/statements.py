"""Running SQLAlchemy Core statements on the driver's own cursor.

A statement is compiled once for each dialect. SQLAlchemy's execution layer would cost more than the
rest of an append or a recall, and columns here hold only numbers, text and bytes, which need none of it.
"""

import json
from collections.abc import Sequence
from itertools import chain
from typing import Any
from weakref import finalize

from sqlalchemy import (
    Boolean,
    ClauseElement,
    ColumnElement,
    Dialect,
    Insert,
    Integer,
    Select,
    bindparam,
    literal_column,
)
from sqlalchemy.engine.interfaces import DBAPICursor
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from afterword.ledger.schema import in_own_schema

Row = tuple[Any, ...]
_Compiled = tuple[str, Sequence[str], dict[str, Any]]

_ROWS_AT_ONCE = 50  # in one INSERT on SQLite, which is a third quicker than a statement for each
_ROWS_PREPARED = 40 * _ROWS_AT_ONCE  # their values are copied
_BYTES_COPIED = 2**22


class _Among(FunctionElement[bool]):
    type = Boolean()
    inherit_cache = True


def among(column: ColumnElement[Any], parameter: str) -> ColumnElement[bool]:
    """`column IN` a list that is passed as one parameter, so that its length has no limit."""
    return _Among(column, bindparam(parameter)).as_comparison(1, 2)


@compiles(_Among, "sqlite")
def _among_on_sqlite(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(clause, **options) for clause in element.clauses)
    return f"{column} IN (SELECT value FROM json_each({values}))"


@compiles(_Among, "postgresql")
def _among_on_postgresql(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(clause, **options) for clause in element.clauses)
    if isinstance(next(iter(element.clauses)).type, Integer):
        # A subquery hides how many there are. Told that, the planner would rather walk the whole scope.
        values = f"(SELECT {values}::bigint[])::bigint[]"
    return f"{column} = ANY({values})"


class _ForEach(ClauseElement):
    def __init__(self, query: Select[Any], column: ColumnElement[Any], parameter: str) -> None:
        self.query, self.column, self.parameter = query, column, parameter


def for_each(query: Select[Any], column: ColumnElement[Any], parameter: str) -> ClauseElement:
    """The query's rows where `column` is `among` distinct values, always found by one look-up for each."""
    return _ForEach(query, column, parameter)


@compiles(_ForEach, "sqlite")
def _for_each_on_sqlite(element: _ForEach, compiler: SQLCompiler, **options: Any) -> str:
    return compiler.process(element.query.where(among(element.column, element.parameter)), **options)


@compiles(_ForEach, "postgresql")
def _for_each_on_postgresql(element: _ForEach, compiler: SQLCompiler, **options: Any) -> str:
    # The planner takes any scope for a small one, and would rather walk it. OFFSET leaves it no choice.
    values = compiler.process(bindparam(element.parameter), **options)
    one = compiler.process(element.query.where(element.column == literal_column("wanted")), **options)
    kind = "bigint" if isinstance(element.column.type, Integer) else "text"
    return f"SELECT found.* FROM unnest({values}::{kind}[]) AS wanted, LATERAL ({one} OFFSET 0) AS found"


# By the statement's id, for as long as it lives.
_COMPILED: dict[str, dict[int, _Compiled]] = {"sqlite": {}, "postgresql": {}, "own schema": {}}


class Connection:
    def __init__(self, cursor: DBAPICursor, dialect: Dialect, own_schema: bool = False) -> None:
        self.cursor = cursor
        self._dialect = dialect
        self._sqlite = dialect.name == "sqlite"
        self._own_schema = own_schema
        self._compiled = _COMPILED["own schema" if own_schema else dialect.name]

    def run(self, statement: ClauseElement, /, **parameters: Any) -> list[Row]:
        """Runs one statement, and gives its rows if it has any."""
        sql, names, defaults = self._compile(statement)
        values = []
        for name in names:
            value = parameters[name] if name in parameters else defaults[name]
            values.append(json.dumps(value) if self._sqlite and isinstance(value, list) else value)
        self.cursor.execute(sql, values)
        return list(self.cursor.fetchall()) if self.cursor.description else []

    def run_many(self, statement: ClauseElement, rows: Sequence[Row]) -> None:
        """Runs it for each row. A row's values follow the SQL's order: for an insert, the table's."""
        if not rows:
            return
        sql = self._compile(statement)[0]
        if len(rows) == 1:  # psycopg would start a pipeline for it
            self.cursor.execute(sql, rows[0])
        elif len(rows) < _ROWS_AT_ONCE or not isinstance(statement, Insert):
            self.cursor.executemany(sql, rows)
        elif self._sqlite:
            whole = len(rows) - len(rows) % _ROWS_AT_ONCE
            for start in range(0, whole, _ROWS_PREPARED):
                self.cursor.executemany(*_in_groups(sql, rows[start : min(start + _ROWS_PREPARED, whole)]))
            self.cursor.executemany(sql, rows[whole:])
        else:
            self._stream(sql, rows)

    def _stream(self, insert: str, rows: Sequence[Row]) -> None:
        """PostgreSQL spends more on reading a long INSERT than on its rows."""
        table = insert.removeprefix("INSERT INTO ").rpartition("VALUES")[0]
        for start in range(0, len(rows), _ROWS_PREPARED):
            with self.cursor.copy(f"COPY {table} FROM STDIN") as copy:
                for row in rows[start : start + _ROWS_PREPARED]:
                    copy.write_row(row)

    def _compile(self, statement: ClauseElement) -> _Compiled:
        found = self._compiled.get(id(statement))
        if found is None:
            compiled = statement.compile(dialect=self._dialect)
            assert isinstance(compiled, SQLCompiler)
            defaults = {
                name: parameter.effective_value
                for parameter, name in compiled.bind_names.items()
                if not parameter.required
            }
            sql = in_own_schema(compiled.string) if self._own_schema else compiled.string
            found = self._compiled[id(statement)] = (sql, compiled.positiontup or (), defaults)
            finalize(statement, self._compiled.pop, id(statement), None).atexit = False
        return found


def _in_groups(insert: str, rows: Sequence[Row]) -> tuple[str, list[list[Any]]]:
    """An INSERT of many rows at once, and the values for each run of it.

    `sqlite3` looks for an adapter for each None and each `bytes` that it binds, so both are avoided.
    """
    start, _, end = insert.rpartition("VALUES")
    marks, values, width = end.strip(" ()").split(", "), [*chain.from_iterable(rows)], len(rows[0])
    for place, first in reversed([*enumerate(rows[0])]):
        if first is None and values[place::width].count(None) == len(rows):
            del values[place::width]
            marks[place], width = "NULL", width - 1
        elif type(first) is bytes and all(column := values[place::width]) and sum(map(len, column)) < _BYTES_COPIED:
            values[place::width] = map(bytearray, column)
    size = width * _ROWS_AT_ONCE
    sql = f"{start}VALUES " + ",".join([f"({','.join(marks)})"] * _ROWS_AT_ONCE)
    return sql, [values[n : n + size] for n in range(0, len(values), size)]
