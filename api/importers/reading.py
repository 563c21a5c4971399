"""One file as it is being read."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from afterword.conversations import Conversation, without_colours
from afterword.ledger.errors import InvalidInput
from afterword.masking import Masker
from afterword.projections.records import Record

# Where a value stands in its file, such as "line 3", and the value.
Placed = tuple[str, Any]


class Unrecognised(InvalidInput):
    """The file is of no format that can be imported. In a folder that is no fault."""


@dataclass
class Reading:
    name: str  # where the file came from, which for a pipe or an archive is not `path`
    path: Path
    masker: Masker
    others: set[Path]  # the files of the same import
    records: Callable[[str], list[Record]]  # those of a kind that the scope holds
    reached: Callable[[int], None]  # called with an offset in bytes
    format: str = ""
    skipped: Counter[str] = field(default_factory=Counter)

    def open(self) -> IO[str]:
        return open_text(self.path)

    def conversation(self) -> Conversation:
        return Conversation(self.masker, self.skipped)

    def origin(self, identity: object = None) -> dict[str, Any]:
        """The entry of a record's `meta` that says where it came from."""
        origin = {"format": self.format, "file": self.name}
        return {"origin": origin if identity is None else origin | {"id": identity}}


def open_text(path: Path) -> IO[str]:
    return path.open(encoding="utf-8-sig")


def as_typed(text: str) -> str:
    """Less what pasting brings with it: separate accents, no-break spaces and a terminal's colours."""
    return unicodedata.normalize("NFC", without_colours(text)).replace("\xa0", " ")


@contextmanager
def at_place(where: str) -> Iterator[None]:
    """Names the place in errors. Files of other programs may hold any type in any field."""
    try:
        yield
    except InvalidInput as error:
        raise InvalidInput(f"{where}: {error}") from None
    except KeyError as error:
        raise InvalidInput(f"{where}: the field {error} is missing") from None
    except (TypeError, AttributeError) as error:
        raise InvalidInput(f"{where}: a field is of an unexpected type ({error})") from None
