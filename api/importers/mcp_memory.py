"""The MCP memory server's knowledge graph. Each observation and each relation becomes a fact."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from afterword.conversations import Fields
from afterword.importers.reading import (
    CUT_OFF,
    TORN,
    Placed,
    Reading,
    Versions,
    as_typed,
    at_place,
    identity,
    identity_of,
    is_retired_by_import,
    unchanged,
    withdrawal,
)
from afterword.ledger.errors import InvalidInput
from afterword.masking import Masker
from afterword.projections.write.intake import Step


def recognises(value: Any) -> bool:
    match value:
        case {"type": "entity", "name": _} | {"type": "relation", "relationType": _}:
            return True
        case {"entities": [{"entityType": _}, *_], "relations": list()}:  # as `read_graph` returns it
            return True
    return False


def steps(lines: Iterator[Placed], reading: Reading) -> Iterator[Step]:
    versions, seen = Versions(reading, "fact"), set()
    uncounted = Masker(reading.masker.enabled)
    for where, line in lines:
        with at_place(where):
            for subject, words, text in _facts(line):
                name = identity_of(*uncounted([subject, words]))
                if name in seen:
                    continue
                seen.add(name)
                if (earlier := versions.latest(name)) and not is_retired_by_import(earlier):
                    yield unchanged(earlier)
                else:
                    fields = {"text": as_typed(text), "subject": as_typed(subject).strip() or None}
                    yield versions.version(name, reading.masker(fields), versions.retired(name), where)
    # What is missing was deleted, unless a line was lost, or this is a pipe, which may hold any graph.
    if Path(reading.name) in reading.others and not (reading.skipped[TORN] or reading.skipped[CUT_OFF]):
        for record in versions.of_file(reading.name):
            if identity(record) not in seen and record.status != "withdrawn":
                yield withdrawal(str(record.key), "it was deleted.")


def _facts(line: Fields) -> Iterator[tuple[str, str, str]]:
    """Each with its subject, the words that identify it, and its text."""
    if "entities" in line:
        for one in (*line["entities"], *line["relations"]):
            yield from _facts(one)
    elif "relationType" in line:
        text = " ".join((line["from"], line["relationType"].replace("_", " "), line["to"]))
        yield line["from"], text, text
    elif not isinstance(observations := line.get("observations") or [], list):
        raise InvalidInput(f"observations: expected a list, not {observations!r:.40}")
    else:
        entity = f"{line['name']} ({line['entityType']})" if line.get("entityType") else line["name"]
        for words in [one for one in observations if one.strip()] or [""]:
            yield line["name"], words, f"{entity}: {words}" if words else entity
