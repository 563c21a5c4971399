"""The store that the command line names, and options made from the schemas, so that it takes Python's fields."""

import json
import os
import sys
from collections.abc import Callable, Collection, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar, get_origin

import click
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from afterword.hooks.projects import memory_of
from afterword.ledger.errors import InvalidInput, NotFound
from afterword.ledger.locations import default_location, is_server
from afterword.ledger.store import has_store
from afterword.memory import Memory

_F = TypeVar("_F", bound=Callable[..., Any])

# Fields that are a small structure: a phrase stands for the simple case, and JSON gives the rest.
_PHRASE_OR_JSON = ("conditions", "preconditions", "rejected", "objective", "guardrails", "plan")
_FIGURES = ("treated", "baseline")
_WINDOWS = ("window", "baseline_window")
_SCOPES_NAMED = 5

# These may be the first thing that a store is asked. To any other, a store that is not there is a mistake.
_BEGINNINGS = (
    *("observe", "interpret", "learn", "alias", "import", "prepare", "rules add", "rules sync", "start-trials"),
    *("retention", "policy promote", "policy opt-in", "compare run", "index", "keys create", "migrate"),
    *("serve", "worker"),
)

as_of_option = click.option("--as-of", metavar="POSITION|TIME", help="Answer as the ledger stood then.")


def options_of(*schemas: type[BaseModel], without: Collection[str] = ("text", "kind")) -> Callable[[_F], _F]:
    """One option for each field of these schemas. `given` picks out those that were used."""
    fields: dict[str, FieldInfo] = {}
    owners: dict[str, list[str]] = {}
    for schema in schemas:
        for name, field in schema.model_fields.items():
            if name not in without:
                fields.setdefault(name, field)
                owners.setdefault(name, []).append(schema.__name__.lower())

    def add(command: _F) -> _F:
        for name, field in reversed(fields.items()):
            only = f" [{', '.join(owners[name])}]" if len(owners[name]) < min(len(schemas), 4) else ""
            command = _option(name, field, f"{field.description or ''}{only}".strip())(command)
        return command

    return add


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None and value != ()}


def text_argument(text: str | None) -> str | None:
    """`-` stands for standard input."""
    try:
        return sys.stdin.read() if text == "-" else text
    except UnicodeDecodeError as error:
        raise InvalidInput(f"standard input is not text: {error}") from None


def pairs(_context: click.Context, option: click.Parameter, items: tuple[str, ...]) -> dict[str, Any] | None:
    """Reads repeated `name=value`, or a JSON object. A value that is JSON, such as 20, is read as such."""
    found: dict[str, Any] = {}
    for item in items:
        name, equals, value = item.partition("=")
        if item.lstrip().startswith("{"):
            found |= _json(option, item)
        elif equals:
            found[name.strip()] = _value(value.strip() if name.endswith(" ") else value)
        else:
            raise InvalidInput(f"{option.name}: expected name=value or a JSON object, not {item!r:.60}")
    return found or None


def _option(name: str, field: FieldInfo, summary: str) -> Callable[[_F], _F]:
    settings: dict[str, Any] = {"multiple": get_origin(field.annotation) is tuple, "default": None}
    if field.annotation in (bool, bool | None):
        settings["is_flag"] = True
    elif get_origin(field.annotation) is dict:
        settings |= {"multiple": True, "callback": pairs, "metavar": "NAME=VALUE"}
    elif name in _PHRASE_OR_JSON:
        settings |= {"callback": _structures, "metavar": "TEXT|JSON"}
    elif name in _FIGURES:
        settings |= {"callback": _figures, "metavar": "HITS/N|MEAN/SD/N"}
    elif name in _WINDOWS:
        settings |= {"nargs": 2, "metavar": "FROM TO"}
    if settings["multiple"]:
        summary = f"{summary} Repeatable.".strip()
    return click.option(f"--{name.replace('_', '-')}", name, help=summary, **settings)


def _structures(_context: click.Context, option: click.Parameter, value: str | tuple[str, ...] | None) -> Any:
    if isinstance(value, tuple):
        return tuple(_structures(_context, option, item) for item in value)
    return _json(option, value) if value and value.lstrip().startswith("{") else value


def _figures(_context: click.Context, _option: click.Parameter, value: str | None) -> list[str] | None:
    return value.split("/") if value else None


def _json(option: click.Parameter, text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"{option.name}: not valid JSON: {error}") from None


def _value(text: str) -> Any:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return text
    # Version 3.10 is not the number 3.1: a number counts as one only if nothing is lost.
    return text if isinstance(value, float) and repr(value) != text else value


def store_location() -> str:
    store = _memory_here()[0]
    return default_location() if store is None else store


def open_memory() -> Memory:
    """Open until the command ends. In a project, the scope is the project's unless one is named."""
    context = click.get_current_context()
    given, (store, own_scope) = context.find_root().params, _memory_here()
    if context.find_root().invoked_subcommand == "keys":  # they are for other programs, wherever they are made
        own_scope = None
    scope = own_scope if given["scope"] is None else given["scope"]
    command = context.command_path.removeprefix(context.find_root().command_path).strip().replace("_", "-")
    named = given["store"] or (store is None and os.environ.get("AFTERWORD_STORE"))
    if named and command not in _BEGINNINGS and not is_server(named) and not _is_store(named):
        raise NotFound(
            f"store: there is none {'in that database' if '://' in named else f'at {named}'}."
            " A write, or `afterword migrate`, makes one"
        )
    memory = context.with_resource(Memory.open(store, scope=scope, actor=given["actor"]))
    if given["scope"] is not None and command not in _BEGINNINGS:
        _mention_other_scopes(memory)
    is_unnamed = given["scope"] is None and own_scope and not memory.is_remote
    if is_unnamed and not memory.position and memory.acting(scope="default").position:
        click.echo(f"This project's scope is {scope}. For the default scope, add --scope default.", err=True)
    return memory


def open_scopes(every: bool) -> list[Memory]:
    memory = open_memory()
    return [memory.acting(scope=one.name) for one in memory.scopes()] if every else [memory]


def _is_store(location: str) -> bool:
    """An empty folder counts, since someone made it for one."""
    if "://" in location:
        return has_store(location)
    folder = Path(location).expanduser()
    return (folder / "ledger.db").exists() or (folder.is_dir() and not any(folder.iterdir()))


def _mention_other_scopes(memory: Memory) -> None:
    """A mistyped scope would pass for one in which nothing needs attention."""
    if not memory.is_remote and not memory.position and (others := [one.name for one in memory.scopes()]):
        near = ", ".join(get_close_matches(memory.scope, others, _SCOPES_NAMED, cutoff=0))
        rest = f" and {len(others) - _SCOPES_NAMED:,} more" if len(others) > _SCOPES_NAMED else ""
        click.echo(f"The scope {memory.scope} holds nothing. This store has {near}{rest}.", err=True)


def _memory_here() -> tuple[str | None, str | None]:
    return memory_of(Path.cwd(), click.get_current_context().find_root().params["store"])
