"""Verbs over HTTP: a call's arguments become a request, and the answer its result or the error that it was."""

import json
import random
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import is_dataclass
from datetime import date
from functools import partial
from http.client import responses
from itertools import islice
from numbers import Integral, Number
from pathlib import Path
from typing import Any, Final, TypeVar
from urllib.parse import quote
from uuid import UUID

from pydantic import BaseModel, ValidationError
from pydantic_core import to_jsonable_python

from afterword.keys import Key
from afterword.ledger import limits
from afterword.ledger.errors import AfterwordError, InvalidInput, StoreError, Unauthorized
from afterword.ledger.kinds.fields import Context, Meta, Model, explain
from afterword.ledger.verification import read_checkpoint
from afterword.registry import Verb
from afterword.transport import Answer, Transport

_T = TypeVar("_T")
_SILENCE_SECONDS = 3600  # a rebuild or an erasure of a large scope sends nothing until it is done
_PATIENCE_SECONDS = 30  # for which a call is made again while a busy server refuses it
_LONGEST_PAUSE = 5
_LENIENT: Final = "ignore"  # a later server may add fields to its answers
_PROBLEM = "application/problem+json"


def connect(url: str, secret: str | None, scope: str | None) -> tuple["Client", Key]:
    """Fails at once if the server is away, or the key is unknown or has no access to `scope`."""
    client = Client(url, secret)
    try:
        key = client.request("GET", "/v1/key", partial(Key.model_validate_json, extra=_LENIENT), seconds=10)
        key.allowed(scope or key.home)
    except AfterwordError:
        client.close()
        raise
    return client, key


class Client:
    def __init__(self, url: str, secret: str | None) -> None:
        secret = (secret or "").strip()
        if not secret:
            raise Unauthorized("a server needs an API key: pass api_key, or set AFTERWORD_API_KEY")
        if not (secret.isascii() and secret.isprintable()):
            raise Unauthorized("the API key holds characters that no key has")
        self._transport = Transport(url, {"Authorization": f"Bearer {secret}", "Content-Type": "application/json"})

    def request(
        self,
        method: str,
        target: str,
        parse: Callable[[bytes], _T],
        body: bytes = b"",
        seconds: float = _SILENCE_SECONDS,
    ) -> _T:
        deadline = None
        while pause := _pause_after(answer := self._transport.request(method, target, body, seconds)):
            deadline = deadline or time.monotonic() + _PATIENCE_SECONDS
            if time.monotonic() + pause > deadline:
                break
            time.sleep(pause * random.uniform(1, 1.5))  # or all who were refused together would return together
        if answer.status >= 300:
            raise _error_of(answer, self._transport.url + target)
        try:
            return parse(answer.body)
        except ValueError:
            raise StoreError(
                f"{self._transport.url}{target} did not answer as this release of Afterword does"
            ) from None

    def call(self, verb: Verb, arguments: tuple[Any, ...], named: dict[str, Any], scope: str, trusted: bool) -> Any:
        given = by_name(verb, arguments, named)
        target = f"/v1/{verb.name}?scope={quote(scope, safe='')}{'' if trusted else '&self_reported=true'}"

        def post(parse: Callable[[bytes], _T]) -> _T:
            return self.request("POST", target, parse, body_of(given))

        if not verb.cursor:
            return post(partial(verb.result.validate_json, extra=_LENIENT))
        items = []
        while True:  # a listing comes in pages, until it ends or `limit` is reached
            page = post(json.loads)
            items += page["items"]
            if given.get("limit") is not None:
                given["limit"] = int(float(given["limit"])) - len(page["items"])
            if page["next"] is None or given.get("limit") == 0:
                return verb.result.validate_python(items, extra=_LENIENT)
            given["cursor"] = page["next"]

    def close(self) -> None:
        self._transport.close()


def _pause_after(answer: Answer) -> int:
    """Afterword names a time to retry only when a request did nothing. A proxy's 503 makes no such promise."""
    if answer.status not in (429, 503) or answer.headers.get("content-type") != _PROBLEM:
        return 0
    seconds = answer.headers.get("retry-after", "")
    return int(seconds) if seconds.isdecimal() and int(seconds) <= _LONGEST_PAUSE else 0


def _error_of(answer: Answer, url: str) -> AfterwordError:
    """Of the nearest class that this process has imported."""
    if answer.headers.get("content-type") == _PROBLEM:
        problem = json.loads(answer.body)
        known = {error.__name__: error for error in _descendants(AfterwordError)}
        for name in problem.get("errors", ()):
            if name in known:
                return known[name](problem["detail"])
    status = f"{answer.status} {responses.get(answer.status, '')}".strip()
    return StoreError(f"{url} answered {status} (request id {answer.headers.get('x-request-id', 'none')})")


def _descendants(error: type[AfterwordError]) -> Iterator[type[AfterwordError]]:
    yield error
    for child in error.__subclasses__():
        yield from _descendants(child)


class _FreeForm(Model):
    """Checked before they are sent, since the server could not tell that a string had been a date."""

    meta: Meta | None
    context: Context | None


def by_name(verb: Verb, arguments: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
    parameters = verb.signature.parameters.values()
    names = [one.name for one in parameters if one.kind is one.POSITIONAL_OR_KEYWORD][1:]
    if len(arguments) > len(names):
        raise InvalidInput(f"{verb.name} takes at most {len(names)} positional arguments")
    given = dict(zip(names, arguments, strict=False))
    if twice := given.keys() & named.keys():
        raise InvalidInput(f"{min(twice)}: given twice")
    if "progress" in verb.signature.parameters:
        named.pop("progress", None)
    given |= named
    if isinstance(given.get("checkpoint"), Path):
        given["checkpoint"] = read_checkpoint(given["checkpoint"])
    return given


def body_of(arguments: Mapping[str, Any]) -> bytes:
    _check_free_form(arguments)
    batch = arguments.get("observations")
    if isinstance(batch, Iterable) and not isinstance(batch, str | Mapping):
        arguments = {**arguments, "observations": _checked_observations(batch)}
    return b"{%s}" % b",".join(_member(name, value) for name, value in arguments.items())


def _checked_observations(batch: Iterable[Any]) -> Iterator[Any]:
    for number, fields in enumerate(batch):
        if isinstance(fields, Mapping):
            _check_free_form(fields, f"observations.{number}: ")
        yield fields


def _check_free_form(fields: Mapping[str, Any], where: str = "") -> None:
    if "meta" not in fields and "context" not in fields:
        return
    try:
        _FreeForm(meta=fields.get("meta"), context=fields.get("context"))
    except ValidationError as error:
        raise InvalidInput(where + explain(error)) from None


def _member(name: str, value: Any) -> bytes:
    """What JSON can spell is sent as it is, NaN too, so that the verb itself refuses it in its own words."""
    try:
        return _ENCODER.encode({name: value})[1:-1].encode()
    except InvalidInput:
        raise
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInput(f"{name}: {error}") from None


def _spelt(value: Any) -> Any:
    if isinstance(value, BaseModel) and not isinstance(value, Model):
        return value.model_dump(mode="json")  # another library's, such as a tool call, whose id is no record's
    if is_dataclass(value) and hasattr(value, "parts"):  # a message of Pydantic AI's
        return to_jsonable_python(value, bytes_mode="base64", fallback=str)
    if isinstance(getattr(value, "id", None), str):
        return value.id
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, BaseModel) and not isinstance(value, Sequence):
        return {name: getattr(value, name) for name in value.model_fields_set}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, UUID):
        return str(value)
    if isinstance(value, bytes):
        return value.decode()
    if getattr(value, "shape", None) == ():  # one of NumPy's
        return value.item()
    if isinstance(value, Number):
        return int(value) if isinstance(value, Integral) else float(str(value))
    if isinstance(value, Iterable):
        items = list(islice(value, limits.BATCH + 1))
        if len(items) > limits.BATCH:
            raise ValueError(f"a batch holds at most {limits.BATCH:,}")
        return items
    raise TypeError(f"a value of type {type(value).__name__} cannot be sent")


_ENCODER = json.JSONEncoder(default=_spelt, separators=(",", ":"))
