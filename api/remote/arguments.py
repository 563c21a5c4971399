"""A call's arguments as the JSON body of a request."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from itertools import islice
from numbers import Integral, Number
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from afterword.ledger import limits
from afterword.ledger.checkpoints import read_checkpoint
from afterword.ledger.errors import InvalidInput
from afterword.ledger.kinds.fields import Context, Meta, Model, explain
from afterword.verbs.base import Verb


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
    try:
        _FreeForm(meta=fields.get("meta"), context=fields.get("context"))
    except ValidationError as error:
        raise InvalidInput(where + explain(error)) from None


def _member(name: str, value: Any) -> bytes:
    """What JSON can spell is sent as it is, NaN too, so that the verb itself refuses it in its own words."""
    try:
        return json.dumps({name: value}, default=_spelt, separators=(",", ":"))[1:-1].encode()
    except InvalidInput:
        raise
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInput(f"{name}: {error}") from None


def _spelt(value: Any) -> Any:
    if isinstance(value, BaseModel) and not isinstance(value, Model):
        return value.model_dump(mode="json")  # another library's, such as a tool call, whose id is no record's
    if isinstance(getattr(value, "id", None), str):
        return value.id
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, BaseModel) and not isinstance(value, Sequence):
        return {name: getattr(value, name) for name in value.model_fields_set}
    if isinstance(value, Mapping):
        return dict(value)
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
