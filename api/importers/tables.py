"""Tables as a spreadsheet saves them, with any usual delimiter and perhaps a title, and the measurements in one."""

import csv
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from afterword.conversations import Fields
from afterword.importers.reading import Reading, Unrecognised, as_typed, at_place, open_text
from afterword.ledger.chain import short_id
from afterword.ledger.errors import InvalidInput
from afterword.ledger.kinds.fields import explain
from afterword.ledger.kinds.measurements import Measurement
from afterword.ledger.times import parse_time
from afterword.projections.records import Record
from afterword.projections.write.intake import Occurrences, Step, key_of

_LINES_ABOVE_HEADER = 50
_FENCE = re.compile(r"`{3,}|~{3,}")  # closes a table that was copied from Markdown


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
                    if any(cells) and not (_FENCE.fullmatch(cells[0]) and not any(cells[1:])):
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


def _is_a_total(cells: list[str]) -> bool:
    return bool(re.fullmatch(r"(?i)(grand |sub)?(total|sum)s?:?", next(filter(None, cells))))


def decimal_sign(figures: Iterable[str], delimiter: str) -> str:
    points = {found[1] for found in map(_DECIMALS.search, figures) if found}
    return points.pop() if len(points) == 1 else "," if delimiter == ";" else "."


_SYNONYMS = {
    **dict.fromkeys(("treatment", "variant", "test"), "treated"),
    **dict.fromkeys(("successes", "conversions", "clicks"), "hits"),
    **dict.fromkeys(("total", "trials", "visitors", "users", "impressions", "size"), "n"),
    **dict.fromkeys(("std", "stdev", "stddev"), "sd"),
    **dict.fromkeys(("lesson", "intervention"), "record"),
    **dict.fromkeys(("date", "time", "timestamp"), "at"),
    **dict.fromkeys(("note", "notes", "description"), "text"),
    "control": "baseline",
    "average": "mean",
    "avg": "mean",
    "experiment": "source",
}
_UNIT = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|%|['’]?000s?")
_DECIMALS = re.compile(r"([.,])(?:\d{1,2}|\d{4,})$")  # which no thousands could be
_PLAIN = ("record", "metric", "design", "direction", "text", "at", "source", "session", "subject", "key")
_FIGURES = tuple(f"{arm}_{part}" for arm in ("treated", "baseline") for part in ("hits", "n", "mean", "sd"))
_WINDOWS = tuple(f"{window}_{end}" for window in ("window", "baseline_window") for end in ("start", "end"))
_KNOWN = (*_PLAIN, *_FIGURES, *_WINDOWS, "concurrent_changes")
_MEANT = {*_PLAIN, "treated", "baseline", "window", "baseline_window", "concurrent_changes"}


def steps(reading: Reading) -> Iterator[Step]:
    table = find_table(reading.path, _is_header) or find_table(reading.path, _is_nearly_header)
    if table is None:
        raise Unrecognised(
            "a table of measurements needs a header with metric, treated_n, and treated_hits or treated_mean"
        )
    rows, keys = table.rows(), _Keys(reading)
    columns = _columns(next(rows)[1])
    for where, cells in rows:
        if _is_a_total(cells):
            reading.skipped["rows of totals"] += 1
            continue
        with at_place(where):
            given = {name: cell for name, cell in zip(columns, cells, strict=False) if cell}
            fields, meta = _measurement(given, table.delimiter, reading)
            if "key" in fields:  # its content must then be the same wherever the file is
                yield Step(fields=fields | {"meta": meta}, where=where)
            else:
                key, *former = keys.of(fields)
                fields |= {"meta": meta | reading.origin(), "key": key}
                yield Step(fields=fields, former_keys=tuple(former), where=where)


class _Keys:
    """A row is known by what it means, since a spreadsheet that saves it again may spell it another way.

    Older stores know a row by its spelling. Those are found by their content too, unless they were erased.
    """

    def __init__(self, reading: Reading) -> None:
        self._meanings, self._spellings, stored = Occurrences(), Occurrences(), Occurrences()
        self._older = {
            stored.name(_meaning(_as_given(record))): str(record.key)
            for record in reading.records("measurement")
            if (record.key or "").startswith(key_of("row", "")) and record.text
        }

    def of(self, fields: Fields) -> list[str]:
        """Its key, and then those that it may have had."""
        name = self._meanings.name(_meaning(fields))
        older = [self._older[name]] if name in self._older else []
        return [key_of("measurement", name), key_of("row", self._spellings.name(fields)), *older]


def _as_given(record: Record) -> Fields:
    fields = record.details | record.model_dump(include={"text", "source", "session", "subject", "context"})
    fields |= {
        "at": None if record.at == record.recorded_at else record.at,
        "record": next(iter(record.about), None),
    }
    return {name: value for name, value in fields.items() if name in Measurement.model_fields}


def _meaning(fields: Fields) -> Fields:
    try:
        read = Measurement.model_validate(fields)
    except ValidationError as error:
        raise InvalidInput(explain(error)) from None
    # Only the fields of a row, so that one added to measurements later changes no key.
    meaning = read.model_dump(mode="json", include=_MEANT)
    record = short_id(str(read.record)) if "-" in str(read.record) else read.record
    context = {name: _as_a_spreadsheet_reads(value) for name, value in read.context.items()}
    return meaning | {"at": read.at, "record": record, "context": context}


def _as_a_spreadsheet_reads(value: str | float) -> object:
    if not isinstance(value, str):
        return float(value)
    with suppress(InvalidInput):
        if re.match(r"\d{4}[-/]\d\d?[-/]\d|\d\d?[-/.]\d\d?[-/.]\d{4}", value):
            return parse_time(value)
    return value.lower() if value.lower() in ("true", "false") else value


def _is_header(cells: list[str]) -> bool:
    return _is_nearly_header(cells) and "treated_n" in map(_column, cells)


def _is_nearly_header(cells: list[str]) -> bool:
    """Enough to say which column is missing, though a title such as "Metric:,clicks" passes too."""
    names = set(map(_column, cells))
    return "metric" in names and len(names) > 2


def _column(heading: str) -> str:
    if found := re.fullmatch(r"\s*context[._: ]+(.+?)\s*", heading, re.IGNORECASE):
        return f"context.{found[1].lower() if heading.isupper() else found[1]}"
    figure, unit = _figure_and_unit(heading)
    if figure and unit and _is_count(figure):
        return heading.strip()  # a share, or so many thousands
    return figure or _known_name(heading) or heading.strip()


def _known_name(heading: str) -> str | None:
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).lower())
    words = [_SYNONYMS.get(word, word) for word in words if word not in ("id", "name", "sample")]
    return next((name for name in ("_".join(words), "_".join(reversed(words))) if name in _KNOWN), None)


def _figure_and_unit(heading: str) -> tuple[str | None, str]:
    """Of "Variant mean (ms)". An arm's letter, as in "Control visitors (A)", is no unit."""
    names = (_known_name(_UNIT.sub(" ", heading)), _known_name(heading))
    if (name := names[0] or names[1]) not in _FIGURES:
        return None, ""
    units = (found[0].strip("()[] ") for found in _UNIT.finditer(heading) if names[0] or found[0] == "%")
    return name, " ".join(unit.lower() for unit in units if not re.fullmatch(r"[A-D#nN]|[Cc]ount", unit))


def _is_count(column: str) -> bool:
    return column.endswith(("_hits", "_n"))


def _columns(header: list[str]) -> list[str]:
    columns = [_column(heading) for heading in header]
    for name in columns:
        if columns.count(name) > 1 and (name in _KNOWN or name.startswith("context.")):
            alike = " and ".join(heading for heading, column in zip(header, columns, strict=True) if column == name)
            raise InvalidInput(f"the columns {alike} both mean {name}; rename one")
    figures = {heading: found for heading in header if (found := _figure_and_unit(heading))[0]}
    for heading, (figure, _) in figures.items():
        if figure not in columns:
            raise InvalidInput(f"the column {heading} is not a plain count; give whole numbers, as {figure}")
    if len(units := {unit for figure, unit in figures.values() if unit and not _is_count(figure or "")}) > 1:
        raise InvalidInput(f"the means and deviations are in different units: {', '.join(sorted(units))}")
    if "treated_n" not in columns:
        raise InvalidInput("the column treated_n is missing")
    return [f"{name} (column {at + 1})" if name in columns[:at] else name for at, name in enumerate(columns)]


def _measurement(cells: dict[str, str], delimiter: str, reading: Reading) -> tuple[Fields, Fields]:
    """Its fields, and its `meta`."""
    fields: Fields = {"kind": "measurement"} | {name: cells[name] for name in _PLAIN if name in cells}
    figures = {name: cells[name] for name in _FIGURES if name in cells}
    usual = decimal_sign(figures.values(), delimiter)
    for name, cell in figures.items():
        arm, part = name.split("_")
        fields.setdefault(arm, {})[part] = number_in(name, cell, usual, is_count=_is_count(name))
    for window in ("window", "baseline_window"):
        if cells.keys() & {f"{window}_start", f"{window}_end"}:
            fields[window] = [cells[f"{window}_start"], cells[f"{window}_end"]]
    if (changes := cells.get("concurrent_changes", "")).lower().strip(".-–—") not in (
        "",
        "none",
        "no",
        "n/a",
        "na",
    ):
        fields["concurrent_changes"] = [change.strip() for change in changes.split(";") if change.strip()]
    context = {name.removeprefix("context."): cell for name, cell in cells.items() if name.startswith("context.")}
    fields["context"] = {name: scalar_in(cell, delimiter) for name, cell in context.items()}
    fields.update(reading.masker(fields))

    others = {name: cell for name, cell in cells.items() if name not in _KNOWN and not name.startswith("context.")}
    return fields, {"columns": reading.masker(others)} if others else {}


def number_in(column: str, cell: str, usual: str, *, is_count: bool) -> float:
    """Reads 1,234.5 and 1.234,5 alike. Where both ways fit, the `usual` decimal sign may settle it."""
    text = re.sub(r"[\s'’]", "", unicodedata.normalize("NFKC", cell)).replace("−", "-")
    readings = {}
    for point, group in (".,", ",."):
        plain, grouped = rf"\d*([{point}]\d*)?([eE][-+]?\d+)?", rf"[1-9]\d{{0,2}}([{group}]\d{{3}})+([{point}]\d*)?"
        if re.fullmatch(rf"[-+]?(?=[.,]?\d)({plain}|{grouped})", text):
            readings[point] = float(text.replace(group, "").replace(point, "."))
    if not readings:
        raise InvalidInput(f"{column}: {cell!r:.40} is not a number")
    if len(set(readings.values())) == 1:
        return next(iter(readings.values()))
    if (usual in text) != is_count:  # a count with thousands, or a mean with decimals, as usual there
        return readings[usual]
    low, high = sorted(readings.values(), key=abs)
    raise InvalidInput(f"{column}: {cell!r} could be {low:g} or {high:g}; write {low:.4f} or {high:.0f}")


def scalar_in(cell: str, delimiter: str) -> str | float:
    """Conditions compare numbers only with numbers."""
    text = cell.replace(",", ".") if delimiter == ";" else cell
    if re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+)?", text):
        return float(text) if "." in text else int(text)
    return cell
