"""Reading the files that people write: gold sets, tasks, marks, rubrics and policies."""

import json
from pathlib import Path
from typing import Any

from afterword.ledger.errors import InvalidInput


def read_object(path: Path) -> dict[str, Any]:
    try:
        value = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"{path}: not valid JSON: {error}") from None
    if not isinstance(value, dict):
        raise InvalidInput(f"{path}: expected a JSON object")
    return value
