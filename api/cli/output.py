"""Printing results: tables for people, JSON for programs. Stored text is never read as markup."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click
from pydantic_core import to_json

from afterword.display import excerpt, plain
from afterword.projections.records import Record

if TYPE_CHECKING:
    from rich.text import Text

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

_STATUS_STYLES = {
    "supported": "green",
    "limited": "cyan",
    "disputed": "yellow",
    "withdrawn": "red",
    "superseded": "dim",
    "erased": "dim",
}


def print_json(result: object) -> None:
    click.echo(to_json(result, indent=2, ensure_ascii=sys.stdout.isatty()))


def print_line(line: object) -> None:
    click.echo(plain(line))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]], *, header: bool = True) -> None:
    """The last column takes the room that is left."""
    from rich.console import Console
    from rich.table import Table

    table = Table(box=None, pad_edge=False, show_header=header, header_style="bold")
    for name in columns[:-1]:
        table.add_column(name, no_wrap=True)
    table.add_column(columns[-1], overflow="fold")
    for row in rows:
        table.add_row(*(_cell(name, value) for name, value in zip(columns, row, strict=True)))
    if not table.row_count:
        click.echo("Nothing found.", err=True)
        return
    Console(width=None if sys.stdout.isatty() else 140).print(table)


def print_fields(fields: Mapping[str, object]) -> None:
    """Those that have a value, one to a line."""
    print_table(("", " "), [row for row in fields.items() if row[1]], header=False)


def print_records(records: Sequence[Record], as_json: bool = False) -> None:
    if as_json:
        return print_json(records)
    rows = ((one.short_id, one.kind, one.status, one.at, excerpt(one.text)) for one in records)
    return print_table(("id", "kind", "status", "at (UTC)", "text"), rows)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Gives a function to call with how much is done, and of how much. Drawn only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda _done, _total: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _cell(column: str, value: Any) -> "Text":
    from rich.text import Text

    return Text(plain(value), style=_STATUS_STYLES.get(value, "") if column == "status" else "")
