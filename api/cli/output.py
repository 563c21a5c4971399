"""Printing results: tables for people, JSON for programs. Stored text is never read as markup."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, zip_longest

import click
from pydantic_core import to_json

from afterword.display import excerpt, plain
from afterword.projections.records import Record

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

_GAP = 2  # between columns
_LEAST_ROOM = 20  # on a narrower screen, lines run over: nothing is cut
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
    """The last column takes the room that is left. Rich's own tables take half a millisecond for each row."""
    from rich.cells import cell_len
    from rich.console import Console
    from rich.segment import Segment, Segments
    from rich.text import Text

    cells = [[plain(value).expandtabs().split("\n") for _, value in zip(columns, row, strict=True)] for row in rows]
    if not cells:
        click.echo("Nothing found.", err=True)
        return
    cells[:0] = [[[name] for name in columns]] * header
    console = Console(width=None if sys.stdout.isatty() else 140)
    widths = [max(cell_len(line) for row in cells for line in row[n]) + _GAP for n in range(len(columns) - 1)]
    room = max(console.width - sum(widths), _LEAST_ROOM)

    def folded(line: str) -> list[str]:
        parts = Text(line).wrap(console, room, overflow="fold") if cell_len(line) > room else [line]
        return [str(part).rstrip() for part in parts]

    segments = []
    for number, (*fixed, last) in enumerate(cells):
        for *left, right in zip_longest(*fixed, chain.from_iterable(map(folded, last)), fillvalue=""):
            padded = [text + " " * (width - cell_len(text)) for text, width in zip(left, widths, strict=True)]
            for name, text in zip(columns, (*padded, right), strict=True):
                style = "bold" if header and not number else name == "status" and _STATUS_STYLES.get(text.rstrip())
                segments.append(Segment(text, console.get_style(style) if style else None))
            segments.append(Segment.line())
    console.print(Segments(segments), crop=False)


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
