"""From a request's bytes to a verb's call, and from its result to the answer's bytes."""

import codecs
import json
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json, to_json

from afterword.ledger.errors import InvalidInput, TooLarge
from afterword.ledger.kinds.fields import explain
from afterword.memory import Memory, scope_behind
from afterword.operations.writing import append_many
from afterword.projections.records import Record, records_of
from afterword.projections.state import Entry
from afterword.projections.view import View
from afterword.registry import VERBS, Verb
from afterword.retrieval.results import Recalled
from afterword.server.schemas import Page, answer_of, argument_names, page_of

SMALL = 2**20  # bytes in the largest body that the server parses in its own process
PIECE = 2**18  # bytes that are passed on at a time
VALUES = 4_000_000  # in one body. Parsed, each takes up to 200 bytes, however short it was
SMALL_READ, LARGE_READ = 4 * 2**20, 64 * 2**20  # bytes of stored records that one call reads
_ITEMS_AT_ONCE, _RECORDS_AT_ONCE = 16, 500


def arguments_in(body: bytes) -> dict[str, Any]:
    check_values(body, VALUES)
    try:
        if len(body) > SMALL and json.detect_encoding(body).startswith("utf-8"):
            arguments = from_json(body.removeprefix(codecs.BOM_UTF8))  # `json` would first copy it all as text
        else:
            arguments = json.loads(body or b"{}")
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"the body is not JSON: {error}") from None
    if not isinstance(arguments, dict):
        raise InvalidInput("the body must be a JSON object of the verb's arguments")
    return arguments


def check_values(body: bytes, most: int) -> None:
    """Counts the commas and opening brackets outside strings, without parsing."""
    if len(body) <= most or sum(map(body.count, b",[{")) <= most:
        return
    unescaped, count, in_string = body.replace(b"\\\\", b"").replace(b'\\"', b""), 0, 0
    for start in range(0, len(unescaped), PIECE):
        parts = unescaped[start : start + PIECE].split(b'"')
        count += sum(map(b"".join(parts[in_string::2]).count, b",[{"))
        in_string = (in_string + len(parts) - 1) % 2
        if count > most:
            raise TooLarge(f"the request holds more than {most:,} JSON values; send it in several parts")


def result_of(memory: Memory, verb: Verb, arguments: dict[str, Any], retry_key: str | None) -> Any:
    if retry_key is not None and verb.access in ("write", "admin"):
        _add_key(verb, arguments, _as_sent(retry_key).strip('"'))
    try:
        if verb.cursor:
            return answer_of(verb.name).validate_python(page_of(memory, verb, arguments))
        if verb.name == "observe_many" and arguments.keys() == {"observations"}:
            return _records(*append_many(scope_behind(memory, "write"), memory._author, arguments["observations"]))
        return getattr(memory, verb.name)(**arguments)
    except ValidationError as error:
        raise InvalidInput(explain(error)) from None


def _records(entries: list[Entry], view: View) -> Iterator[Record]:
    """Those of a large batch would take more memory at once than the batch did."""
    while some := entries[:_RECORDS_AT_ONCE]:
        del entries[:_RECORDS_AT_ONCE]
        yield from records_of(view, some)


def pieces_of(verb: Verb, result: Any) -> Iterator[bytes]:
    """Its JSON, a few items at a time: each may repeat the same long record, so the whole has no bound."""
    if verb.name == "recall_across":
        for number, (scope, found) in enumerate(result.items()):
            yield (b"," if number else b"{") + to_json(scope) + b":"
            yield from pieces_of(VERBS["recall"], found)
        yield b"}"
        return
    dump = answer_of(verb.name).dump_json
    field = "hits" if isinstance(result, Recalled) else "items" if isinstance(result, Page) else None
    if isinstance(result, list | Iterator):
        yield from _array(result, dump)
    elif field and len(items := getattr(result, field)) > _ITEMS_AT_ONCE:
        yield b'{"%s":' % field.encode()
        yield from _array(items, to_json)
        yield b"," + dump(result, exclude={field})[1:]
    else:
        yield dump(result)


def _array(items: Iterable[Any], dump: Callable[[list[Any]], bytes]) -> Iterator[bytes]:
    rest, comma = iter(items), b""
    yield b"["
    while some := list(islice(rest, _ITEMS_AT_ONCE)):
        yield comma + dump(some)[1:-1]
        comma = b","
    yield b"]"


def _as_sent(header: str) -> str:
    """Headers are read as Latin-1, which some clients do send. Most send UTF-8."""
    try:
        return header.encode("latin-1").decode()
    except UnicodeError:
        return header


def _add_key(verb: Verb, arguments: dict[str, Any], key: str) -> None:
    if not key:
        raise InvalidInput("Idempotency-Key: it is empty")
    if "key" in argument_names(verb.name):
        if arguments.get("key") not in (None, key):
            raise InvalidInput("key: it differs from the Idempotency-Key header")
        arguments["key"] = key
    elif verb.name == "observe_many":
        batch = arguments.get("observations")
        for number, observation in enumerate(batch if isinstance(batch, list) else ()):
            if isinstance(observation, dict) and observation.get("key") is None:
                observation["key"] = f"{key}/{number}"
    else:
        raise InvalidInput(f"Idempotency-Key: {verb.name} takes none")
