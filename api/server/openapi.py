"""The OpenAPI document."""

from http import HTTPStatus
from typing import Annotated, Any

from fastapi import FastAPI, Header, Query
from fastapi.openapi.utils import get_openapi
from fastapi.routing import APIRoute
from pydantic import TypeAdapter
from pydantic.json_schema import JsonSchemaMode

from afterword.registry import VERBS
from afterword.server import problems
from afterword.server.guard import OPEN_PATHS
from afterword.server.schemas import answer_of, body_of


def _parameters(
    scope: Annotated[str | None, Query(description="Default: the key's first scope.")] = None,
    self_reported: Annotated[
        bool, Query(description="Marks outcomes as a model's own word, whatever the key.")
    ] = False,
    idempotency_key: Annotated[
        str | None, Header(description="A write's `key`: a retry gives the first result.")
    ] = None,
) -> Any:
    """Only for the document. FastAPI's own parsing of these three would cost ten times what a `get` does."""


def describe(app: FastAPI) -> dict[str, Any]:
    verbs = [
        APIRoute(
            f"/v1/{name}",
            _parameters,
            methods=["POST"],
            operation_id=name,
            summary=name,
            description=verb.function.__doc__,
            tags=[verb.access],
        )
        for name, verb in VERBS.items()
    ]
    document = get_openapi(title=app.title, version=app.version, summary=app.summary, routes=[*verbs, *app.routes])
    adapters: list[tuple[str, JsonSchemaMode, TypeAdapter[Any]]] = [
        ("problem", "serialization", TypeAdapter(problems.Problem))
    ]
    for name in VERBS:
        adapters += [(name, "validation", body_of(name)), (name, "serialization", answer_of(name))]
    schemas, shared = TypeAdapter.json_schemas(adapters, ref_template="#/components/schemas/{model}")

    def content(name: str, mode: JsonSchemaMode, media_type: str = "application/json") -> dict[str, Any]:
        return {"content": {media_type: {"schema": schemas[name, mode]}}}

    failures = {
        str(status): {"description": HTTPStatus(status).phrase}
        | content("problem", "serialization", problems.MEDIA_TYPE)
        for status in problems.STATUSES.values()
    }
    for path, methods in document["paths"].items():
        for operation in methods.values():
            operation["security"] = [] if path in OPEN_PATHS else [{"key": []}]
            operation["responses"] |= {} if path in OPEN_PATHS else failures
    for name in VERBS:
        operation = document["paths"][f"/v1/{name}"]["post"]
        operation["requestBody"] = content(name, "validation")
        operation["responses"]["200"] |= content(name, "serialization")

    components = document["components"]
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    components["schemas"] |= shared["$defs"]
    for unused in ("HTTPValidationError", "ValidationError"):
        del components["schemas"][unused]
    return document
