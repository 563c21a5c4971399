"""`Memory` over HTTP. Its methods are made from `VERBS`, so it has whatever the local one has."""

import json
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any

from afterword.keys import Key
from afterword.ledger.errors import AfterwordError, InvalidInput
from afterword.memory import Memory
from afterword.projections.scope import Scope
from afterword.projections.transaction import Author
from afterword.remote.arguments import body_of, by_name
from afterword.remote.client import Client
from afterword.verbs.base import VERBS, Verb


class RemoteMemory(Memory):
    _key: Key

    def __init__(self, client: Client, scope: str, author: Author, key: Key) -> None:
        self._client = client
        self._name = scope
        self._author = author
        self._key = key

    @staticmethod
    def connect(url: str, secret: str | None, scope: str | None) -> Memory:
        client = Client(url, secret)
        try:
            key = client.request("GET", "v1/key", Key.model_validate_json, timeout=10)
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

    def _call(self, verb: Verb, arguments: dict[str, Any], parse: Callable[[bytes], Any]) -> Any:
        query = {"scope": self._name}
        if not self._author.trusted_with_outcomes:
            query["self_reported"] = "true"
        return self._client.request("POST", f"v1/{verb.name}", parse, params=query, content=body_of(arguments))

    def _pages(self, verb: Verb, arguments: dict[str, Any]) -> Iterator[Any]:
        """Each page's items, until the listing ends or `limit` is reached."""
        while True:
            page = self._call(verb, arguments, json.loads)
            yield from page["items"]
            if arguments.get("limit") is not None:
                arguments["limit"] = int(float(arguments["limit"])) - len(page["items"])
            if page["next"] is None or arguments.get("limit") == 0:
                return
            arguments["cursor"] = page["next"]


def _remote(verb: Verb) -> Callable[..., Any]:
    @wraps(verb.function)
    def call(self: RemoteMemory, /, *arguments: Any, **named: Any) -> Any:
        given = by_name(verb, arguments, named)
        if verb.cursor:
            return verb.result.validate_python(list(self._pages(verb, given)))
        return self._call(verb, given, verb.result.validate_json)

    return call


for _verb in VERBS.values():
    setattr(RemoteMemory, _verb.name, _remote(_verb))
