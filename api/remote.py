"""`Memory` over HTTP. Its methods are made from `VERBS`, so it has whatever the local one has."""

import inspect
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date
from functools import wraps
from itertools import islice
from numbers import Integral, Number
from typing import Any

import httpx2
from pydantic import BaseModel

from afterword.keys import Key
from afterword.ledger import limits
from afterword.ledger.errors import AfterwordError, InvalidInput, StoreError, Unauthorized
from afterword.ledger.kinds.fields import Model
from afterword.memory import Memory
from afterword.projections.scope import Scope
from afterword.projections.transaction import Author
from afterword.verbs.base import VERBS, Verb

# A rebuild or an erasure of a large scope sends nothing until it is done.
_TIMEOUT = httpx2.Timeout(3600, connect=10)


class RemoteMemory(Memory):
    _key: Key

    def __init__(self, client: httpx2.Client, scope: str, author: Author, key: Key) -> None:
        self._client = client
        self._name = scope
        self._author = author
        self._key = key

    @staticmethod
    def connect(url: str, secret: str | None, scope: str | None) -> Memory:
        secret = (secret or "").strip()
        if not secret:
            raise Unauthorized("a server needs an API key: pass api_key, or set AFTERWORD_API_KEY")
        if not (secret.isascii() and secret.isprintable()):
            raise Unauthorized("the API key holds characters that no key has")
        try:
            base = httpx2.URL(url).copy_with(userinfo=b"")  # or it would take the key's place
            client = httpx2.Client(base_url=base, headers={"Authorization": f"Bearer {secret}"}, timeout=_TIMEOUT)
        except httpx2.InvalidURL:
            raise InvalidInput("store: the URL is malformed") from None
        try:
            key = _parsed(Key.model_validate_json, _request(client, "GET", "v1/key", timeout=10))
            return RemoteMemory(client, key.home, key.author(key.home), key).acting(scope=scope)
        except AfterwordError:
            client.close()
            raise

    @property
    def _scope(self) -> Scope:  # type: ignore[override]
        raise InvalidInput("this needs the store itself (a folder or a postgresql:// URL), not a server's URL")

    @property
    def scope(self) -> str:
        return self._name

    def close(self) -> None:
        self._client.close()

    def _bound(self, scope: str, author: Author) -> Memory:
        return RemoteMemory(self._client, scope, author, self._key)

    def _call(self, verb: Verb, arguments: Mapping[str, Any]) -> httpx2.Response:
        query = {"scope": self._name}
        if not self._author.trusted_with_outcomes:
            query["self_reported"] = "true"
        content = b"{%s}" % b",".join(_member(name, value) for name, value in arguments.items())
        headers = {"Content-Type": "application/json"}
        return _request(self._client, "POST", f"v1/{verb.name}", params=query, content=content, headers=headers)

    def _pages(self, verb: Verb, arguments: dict[str, Any]) -> Iterator[Any]:
        """Each page's items, until the listing ends or `limit` is reached."""
        while True:
            page = _parsed(json.loads, self._call(verb, arguments))
            yield from page["items"]
            if arguments.get("limit") is not None:
                arguments["limit"] = int(float(arguments["limit"])) - len(page["items"])
            if page["next"] is None or arguments.get("limit") == 0:
                return
            arguments["cursor"] = page["next"]


def _remote(verb: Verb) -> Callable[..., Any]:
    @wraps(verb.function)
    def call(self: RemoteMemory, /, *arguments: Any, **named: Any) -> Any:
        given = _by_name(verb, arguments, named)
        if verb.cursor:
            return verb.result.validate_python(list(self._pages(verb, given)))
        return _parsed(verb.result.validate_json, self._call(verb, given))

    return call


for _verb in VERBS.values():
    setattr(RemoteMemory, _verb.name, _remote(_verb))


def _by_name(verb: Verb, arguments: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
    parameters = verb.signature.parameters.values()
    names = [one.name for one in parameters if one.kind is inspect.Parameter.POSITIONAL_OR_KEYWORD][1:]
    if len(arguments) > len(names):
        raise InvalidInput(f"{verb.name} takes at most {len(names)} positional arguments")
    given = dict(zip(names, arguments, strict=False))
    if twice := given.keys() & named.keys():
        raise InvalidInput(f"{min(twice)}: given twice")
    if "progress" in verb.signature.parameters:
        named.pop("progress", None)
    return given | named


def _member(name: str, value: Any) -> bytes:
    """What JSON can spell is sent as it is, NaN too, so that the verb itself refuses it in its own words."""
    try:
        return json.dumps({name: value}, default=_spelt, separators=(",", ":"))[1:-1].encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInput(f"{name}: {error}") from None


def _spelt(value: Any) -> Any:
    if isinstance(value, BaseModel) and not isinstance(value, Model):
        return value.model_dump(mode="json")  # another library's, such as a tool call, whose id is no record's
    if isinstance(getattr(value, "id", None), str):
        return value.id
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, BaseModel):
        return {name: getattr(value, name) for name in value.model_fields_set}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, Number):  # such as NumPy's
        return int(value) if isinstance(value, Integral) else float(str(value))
    if isinstance(value, Iterable):
        items = list(islice(value, limits.BATCH + 1))
        if len(items) > limits.BATCH:
            raise ValueError(f"a batch holds at most {limits.BATCH:,}")
        return items
    raise TypeError(f"a value of type {type(value).__name__} cannot be sent")


def _request(client: httpx2.Client, method: str, path: str, **options: Any) -> httpx2.Response:
    try:
        response = client.request(method, path, **options)
    except httpx2.HTTPError as error:
        raise StoreError(f"the server at {client.base_url} did not answer: {error}") from error
    if response.is_success:
        return response
    if response.headers.get("Content-Type") != "application/problem+json":
        raise StoreError(f"{response.url} answered {response.status_code} {response.reason_phrase}")
    problem = _parsed(json.loads, response)
    known = {error.__name__: error for error in _descendants(AfterwordError)}
    kinds = [known[name] for name in problem.get("errors", ()) if name in known]
    raise (kinds[0] if kinds else StoreError)(problem.get("detail"))


def _parsed(parse: Callable[[bytes], Any], response: httpx2.Response) -> Any:
    try:
        return parse(response.content)
    except ValueError:
        raise StoreError(f"{response.url} did not answer as this release of Afterword does") from None


def _descendants(error: type[AfterwordError]) -> Iterator[type[AfterwordError]]:
    yield error
    for child in error.__subclasses__():
        yield from _descendants(child)
