"""Writes reference/python.md and reference/cli.md from the code. Run it after changing a verb or a command.

Types and usage lines are spelt out here, because Click's and Pydantic's own wording changes between releases.
"""

import inspect
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import click
from pydantic import BaseModel

import afterword
from afterword import Memory
from afterword.cli import COMMANDS
from afterword.cli import afterword as root_command
from afterword.keys import Keys
from afterword.ledger.kinds.catalogue import INTERPRETATIONS, OBSERVATIONS
from afterword.ledger.kinds.fields import Identified

REFERENCE = Path(__file__).parent / "reference"
GENERATED = "This page is generated from the code by `python docs/generate.py`."

Models = dict[str, type[BaseModel]]


def python_page() -> str:
    models: Models = {}
    parts = [
        "# Python reference",
        f"{GENERATED} It has the methods of [`Memory`](#memory), the fields of each [kind](#kinds) of record, "
        "the [models](#models) that methods take and return, and the [errors](#errors).",
        "## Memory",
        _doc(Memory),
        "`AsyncMemory` has the same verbs, to be awaited. The guides explain "
        "[the fields that every write takes](../guides/records.md#fields-that-every-write-takes) and "
        "[the options of a recall](../guides/recall.md#narrow-the-search).",
        " · ".join(f"[`{name}`](#memory{name})" for name in _public(Memory)),
    ]
    parts += _members(Memory, models)
    parts += ["## Keys", f"This is `memory.keys`. {_doc(Keys)}", *_members(Keys, models)]

    parts.append("## Kinds")
    for title, kinds in (("observation", OBSERVATIONS), ("interpretation", INTERPRETATIONS)):
        common = set.intersection(*(set(schema.model_fields) for schema in kinds.values()))
        parts += [f"### Every {title}", _fields(next(iter(kinds.values())), common - {"kind"}, models)]
        for kind, schema in kinds.items():
            parts += [
                f"### Kind `{kind}`",
                _doc(schema),
                _fields(schema, set(schema.model_fields) - common, models),
            ]

    described: dict[str, list[str]] = {}
    while waiting := models.keys() - described.keys():  # describing one model can bring up others
        for name in waiting:
            described[name] = _model(models[name], models)
    parts += ["## Models", *(part for name in sorted(described) for part in described[name])]

    errors = [getattr(afterword, name) for name in afterword.__all__]
    rows = [
        (f"`{error.__name__}`", ", ".join(f"`{base.__name__}`" for base in error.__bases__), _doc(error))
        for error in errors
        if isinstance(error, type) and issubclass(error, Exception)
    ]
    return _page([*parts, "## Errors", _table(("Error", "Derives from", "Meaning"), rows)])


def _public(owner: type) -> list[str]:
    return [name for name in vars(owner) if not name.startswith("_")]


def _members(owner: type, models: Models) -> Iterator[str]:
    for name in _public(owner):
        yield f"### {owner.__name__}.{name}"
        yield from _member(name, getattr(owner, name), models)


def _member(name: str, member: Any, models: Models) -> list[str]:
    function = member.fget if isinstance(member, property) else member
    signature = inspect.signature(function, eval_str=True)
    returns = _type(signature.return_annotation, models)
    if isinstance(member, property):
        return [f"A property: {returns}.", _doc(function)]

    call: list[str] = []
    rows = []
    for one in signature.parameters.values():
        if one.name == "self":
            continue
        if one.kind is one.VAR_KEYWORD:
            call.append(f"**{one.name}")
            for fields in get_args(one.annotation):  # the TypedDict inside Unpack[...]
                rows += [
                    (f"`{field}`", _type(hint, models), "required" if field in fields.__required_keys__ else "")
                    for field, hint in get_type_hints(fields).items()
                ]
            continue
        if one.kind is one.KEYWORD_ONLY and "*" not in call:
            call.append("*")
        call.append(one.name)
        default = "required" if one.default is one.empty else f"`{one.default!r}`"
        rows.append((f"`{one.name}`", _type(one.annotation, models), default))
    return [
        f"`{name}({', '.join(call)})` → {returns}",
        _doc(function),
        _table(("Argument", "Type", "Default"), rows),
    ]


def _model(model: type[BaseModel], models: Models) -> list[str]:
    bases = [base for base in model.__bases__ if issubclass(base, BaseModel) and base.model_fields]
    own = set(model.model_fields).difference(*(base.model_fields for base in bases))
    methods = [
        f"- `{name}{'' if isinstance(member, property) else '()'}`: {' '.join(_doc(member).split())}"
        for name, member in vars(model).items()
        if (isinstance(member, property) or inspect.isfunction(member))
        and not name.startswith(("_", "model_"))
        and member.__doc__
    ]
    return [
        f"### {model.__name__}",
        _doc(model),
        *(f"It has every field of {_type(base, models)}." for base in bases),
        _fields(model, own, models),
        "\n".join(methods),
    ]


def _fields(model: type[BaseModel], names: set[str], models: Models) -> str:
    model.model_rebuild()  # models are built on first use, and until then a forward reference is only a string
    rows = [
        (f"`{name}`", _type(field.annotation, models), f"{field.description or ''} {_default(field.default)}")
        for name, field in model.model_fields.items()
        if name in names
    ]
    return _table(("Field", "Type", "Meaning"), rows)


def _default(value: Any) -> str:
    return f"Default: `{value}`." if value and type(value) in (str, int, float) else ""


def _type(hint: Any, models: Models) -> str:
    """Members of a union are sorted, since `typing` caches equal unions in whichever order it first met."""
    origin, inside = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return _type(inside[0], models)
    if hint is Identified:  # anything that has an id, which is nearly always a record
        return "[Record](#record)"
    if origin is Literal:
        return " | ".join(sorted(f'"{value}"' if isinstance(value, str) else repr(value) for value in inside))
    if origin in (Union, UnionType):
        members = {_type(one, models) for one in inside}
        return " | ".join(sorted(members, key=lambda member: (member == "None", member)))
    if origin is not None or isinstance(hint, list):
        listed = ", ".join(_type(one, models) for one in (inside if origin else hint))
        return f"{getattr(origin, '__name__', '')}\\[{listed}\\]"
    if isinstance(hint, type) and issubclass(hint, BaseModel):
        if models.setdefault(hint.__name__, hint) is not hint:
            raise ValueError(f"two public models are named {hint.__name__}")
        return f"[{hint.__name__}](#{hint.__name__.lower()})"
    return "None" if hint in (None, NoneType) else "..." if hint is ... else str(hint.__name__)


def cli_page() -> str:
    parts = [
        "# Command-line reference",
        f"{GENERATED} An option means the same as the argument of that name in [Python](python.md).",
        "These options go before the name of any command.",
        _options(root_command),
    ]
    context = click.Context(root_command)
    sections = [
        (title, ", ".join(f"[`{name}`](#afterword-{name})" for name in names)) for title, names in COMMANDS.items()
    ]
    parts.append(_table(("Section", "Commands"), sections))
    for title, names in COMMANDS.items():
        parts.append(f"## {title}")
        for name in names:
            parts += _command(f"afterword {name}", root_command.get_command(context, name))
    return _page(parts)


def _command(path: str, command: Any) -> Iterator[str]:
    usage = [path]
    for argument in command.params:
        if isinstance(argument, click.Argument):
            word = (_value_of(argument) or str(argument.name).upper()).removesuffix("...")
            usage.append((word if argument.required else f"[{word}]") + ("..." if argument.nargs == -1 else ""))
    yield f"### {path}"
    if len(usage) > 1:
        yield f"`{' '.join(usage)}`"
    yield inspect.cleandoc(command.help or "").replace("\b\n", "")
    yield _options(command)
    for name, subcommand in sorted(getattr(command, "commands", {}).items()):
        yield from _command(f"{path} {name}", subcommand)


def _options(command: click.Command) -> str:
    rows = []
    for option in command.params:
        if not isinstance(option, click.Option) or option.hidden or option.name == "version":
            continue
        value = "" if option.is_flag else f" {_value_of(option) or 'VALUE'}"
        notes = [
            option.help,
            option.required and "Required.",
            _default(option.default),
            option.envvar and f"Variable: `{option.envvar}`.",
        ]
        names = ", ".join(option.opts + option.secondary_opts)
        rows.append((f"`{names}{value}`", " ".join(str(note) for note in notes if note)))
    return _table(("Option", "Meaning"), rows)


def _value_of(parameter: click.Parameter) -> str | None:
    return parameter.metavar or "|".join(map(str, getattr(parameter.type, "choices", ()))) or None


def _doc(thing: Any) -> str:
    return inspect.cleandoc(thing.__doc__ or "")


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |"

    body = list(map(line, rows))
    return "\n".join([line(headings), "|---" * len(headings) + "|", *body]) if body else ""


def _page(parts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, parts)) + "\n"


PAGES = {"python.md": python_page, "cli.md": cli_page}

if __name__ == "__main__":
    for file, page in PAGES.items():
        (REFERENCE / file).write_text(page(), encoding="utf-8")
