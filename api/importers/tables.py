"""The rows of a table as a spreadsheet saves it: any usual delimiter, and perhaps a title above the header."""

import csv
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from afterword.importers.reading import as_typed, open_text
from afterword.ledger.errors import InvalidInput

_LINES_ABOVE_HEADER = 50


class Table(NamedTuple):
    path: Path
    above: int  # lines before the header
    delimiter: str

    def rows(self) -> Iterator[tuple[str, list[str]]]:
        """The header, then each row that is not empty, with where it stands."""
        with open_text(self.path) as file:
            lines = islice(file, self.above, None)
            reader, width = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=True), 0
            try:
                for row in reader:
                    where, width = f"line {self.above + reader.line_num}", width or len(row)
                    cells = [as_typed(cell).strip() for cell in row]
                    if any(cells[width:]):
                        raise InvalidInput(f"{where}: it has {len(cells)} cells, and the header {width}")
                    if any(cells):
                        yield where, cells
            except csv.Error as error:
                raise InvalidInput(f"line {self.above + reader.line_num}: {error}") from None


def find_table(path: Path, is_header: Callable[[list[str]], bool]) -> Table | None:
    with open_text(path) as file:
        for above, line in enumerate(islice(file, _LINES_ABOVE_HEADER)):
            for delimiter in ",;\t|":
                if is_header(line[:10_000].split(delimiter)):
                    return Table(path, above, delimiter)
    return None
