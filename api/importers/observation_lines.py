"""JSON Lines of `observe`'s fields."""

from collections.abc import Iterator
from typing import Any

from afterword.importers.reading import Placed, Reading, at_place
from afterword.ledger.errors import InvalidInput
from afterword.ledger.kinds.catalogue import OBSERVATIONS
from afterword.projections.intake import Occurrences, Step, key_of

_NEVER_MASKED = ("key", "session", "source")


def recognises(value: Any) -> bool:
    return isinstance(value, dict) and ("text" in value or str(value.get("kind")) in OBSERVATIONS)


def steps(lines: Iterator[Placed], reading: Reading) -> Iterator[Step]:
    occurrences = Occurrences()
    for where, line in lines:
        with at_place(where):
            if not isinstance(line, dict):
                raise InvalidInput(f"expected an object of fields, not {line!r:.40}")
            if str(line.get("kind") or "message").strip().lower() not in OBSERVATIONS:
                raise InvalidInput(f"kind: {line['kind']!r:.40} is not one of {', '.join(OBSERVATIONS)}")
            fields = {
                name: value if name in _NEVER_MASKED else reading.masker(value) for name, value in line.items()
            }
            if fields.get("key") is None:
                fields["key"] = key_of("line", occurrences.name(fields))
            yield Step(fields=fields, where=where)
