"""Results kept one to a file, named by all that went into them. That is what lets a step be resumed."""

from hashlib import sha256
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from afterword.ledger.errors import InvalidInput
from afterword.ledger.store import refuse_overwriting_a_store

_M = TypeVar("_M", bound=BaseModel)


class ResultCache(Generic[_M]):
    def __init__(self, folder: Path, schema: type[_M]) -> None:
        self._folder, self._schema = folder, schema

    def get(self, inputs: object) -> _M | None:
        return load(self._path(inputs), self._schema)

    def put(self, inputs: object, result: _M) -> _M:
        save(self._path(inputs), result.model_dump_json())
        return result

    def _path(self, inputs: object) -> Path:
        return self._folder / f"{sha256(to_json(inputs)).hexdigest()[:32]}.json"


def load(path: Path, schema: type[_M]) -> _M | None:
    try:
        return schema.model_validate_json(path.read_bytes()) if path.exists() else None
    except ValidationError:
        raise InvalidInput(f"{path} is not as Afterword wrote it; restore it or delete it") from None


def save(path: Path, text: str) -> None:
    """Whole or not at all."""
    if not path.name:
        raise InvalidInput(f"expected a file's name, not {str(path)!r}")
    refuse_overwriting_a_store(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f"{path.name}.part")
    unfinished.write_text(text, encoding="utf-8")
    unfinished.replace(path)
