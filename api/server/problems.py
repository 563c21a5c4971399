"""Errors as problem details (RFC 9457)."""

import json
from collections.abc import Mapping
from http import HTTPStatus

from pydantic import Field
from starlette.responses import Response

from afterword.ledger import errors
from afterword.ledger.kinds.fields import Model

MEDIA_TYPE = "application/problem+json"
STATUSES: dict[type, int] = {
    errors.Unauthorized: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.TooLarge: 413,
    errors.InvalidInput: 422,
    errors.RateLimited: 429,
    errors.AfterwordError: 503,  # the store or a model is out of reach
}


class Problem(Model):
    title: str
    status: int
    detail: str
    errors: tuple[str, ...] = Field(description="The Python error's class, and then its bases.")


def problem_of(error: errors.AfterwordError, headers: Mapping[str, str] | None = None) -> Response:
    kinds = [kind for kind in type(error).__mro__ if issubclass(kind, errors.AfterwordError)]
    status = next(STATUSES[kind] for kind in kinds if kind in STATUSES)
    if status == 401:
        headers = {"WWW-Authenticate": "Bearer"}
    return problem(status, str(error), headers, tuple(kind.__name__ for kind in kinds))


def problem(
    status: int, detail: str, headers: Mapping[str, str] | None = None, kinds: tuple[str, ...] = ()
) -> Response:
    body = Problem.model_construct(title=HTTPStatus(status).phrase, status=status, detail=detail, errors=kinds)
    # As ASCII, because a message may quote half a surrogate pair.
    return Response(json.dumps(dict(body)), status, headers, MEDIA_TYPE)
