"""Putting the hooks and the MCP server into a project's settings for a client, and taking them out."""

import json
import os
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from afterword import git
from afterword.hooks.clients import CLIENTS, DEFAULT, Client, Hook
from afterword.hooks.target import Target, split_options
from afterword.ledger.errors import InvalidInput

_NAME = "afterword"
# They read or add. `revise` and `correct` change what is there, so the client goes on asking about those.
ALLOWED_TOOLS = ("recall", "get", "observe", "interpret", "learn", "feedback")
# What each client's settings list so that the server starts, and its tools run unasked: a path, and the items.
_ALLOWANCES: dict[str, list[tuple[tuple[str, ...], list[str]]]] = {
    "claude-code": [
        (("enabledMcpjsonServers",), [_NAME]),
        (("permissions", "allow"), [f"mcp__{_NAME}__{tool}" for tool in ALLOWED_TOOLS]),
    ],
    "gemini": [(("tools", "allowed"), [f"mcp_{_NAME}_{tool}" for tool in ALLOWED_TOOLS])],
}
# Only our own options may stand before `hook`: the user's hooks can run other commands of ours.
_OPTION = r"""(?:-v|--verbose|--(?:store|scope|actor)(?:=|\s+)(?:'[^']*'|"[^"]*"|\\.|[^\s'"\\])++)"""
_OURS = rf"""(?:^|[\s/\\])afterword(?:\.exe)?['"]?\s+((?:{_OPTION}\s+)*hook(?:\s.*|$))"""
_OUR_TABLE = rf"(?m)\n?^\[mcp_servers\.{_NAME}[].].*\n?(?:(?:[ \t]*(?:#.*|\r)?\n)*[ \t]*[^\s\[#].*\n?)*"

Json = dict[str, Any]


def install(project: Path, target: Target) -> list[Path]:
    """Gives the files that git tracks. They name no path of this machine, and so find `afterword` on PATH."""
    name, client = target.client or DEFAULT, target.agent
    files = _without_ours(project, name)
    tracked = [file for file in files if git.is_tracked(file)]
    theirs = [file for file, content in files.items() if _holds_any(content) and ".local." not in file.name]
    settings, servers = project / client.settings, project / client.servers

    def command(file: Path, *words: str, named: Target) -> list[str]:
        if file not in tracked:
            # -P, or a folder of the project could stand in for one of our imports.
            return [Path(sys.executable).as_posix(), "-P", "-m", _NAME, *words, *named.options()]
        # Consent to spend a quota is one person's, and is not for a shared file to give.
        store = named.store if "://" in (named.store or "") else None
        return [_NAME, *words, *named._replace(store=store, capture=None).options()]

    hooks = files[settings].setdefault("hooks", {})
    for event, hook in client.hooks.items():
        hooks.setdefault(event, []).append(_entry(name, hook, command(settings, "hook", named=target)))
    if name == "cursor":
        files[settings].setdefault("version", 1)
    for (*parents, last), items in _ALLOWANCES.get(name, ()):
        holder = files[settings].setdefault(parents[0], {}) if parents else files[settings]
        holder.setdefault(last, []).extend(items)

    # Each teammate's own settings name their scope, and then a shared file must not.
    is_left_open = servers in tracked and settings not in tracked
    named = Target(target.store, None if is_left_open else target.scope, target.actor)
    program, *arguments = command(servers, named=named)
    arguments += ["mcp", "--project"] if is_left_open else ["mcp"]
    server = _server_in(servers) | {"command": program, "args": arguments}  # what the person added to it stays
    if isinstance(files[servers], str):
        files[servers] = _with_table(servers, files[servers], server)
    else:
        server |= {} if name == "gemini" else {"type": "stdio"}
        files[servers].setdefault("mcpServers", {})[_NAME] = server
    for file, content in files.items():
        _write(file, content)
        git.exclude(file, file not in (*tracked, *theirs))
    return tracked


def uninstall(project: Path, name: str) -> list[Path]:
    """Gives the files that it changed."""
    changed = []
    for file, rest in _without_ours(project, name).items():
        if rest != _read(file):
            _write(file, rest if _holds_any(rest) else _emptied(file))
            changed.append(file)
            copies = filter(Path.exists, (other / file.relative_to(project) for other in git.checkouts(project)))
            if not any(".local." in one.name or _NAME.encode() in one.read_bytes() for one in copies):
                git.exclude(file, False)
    return changed


def installed(project: Path, client: Client) -> Target | None:
    """The options that a project's hooks were installed with."""
    file = project / client.settings
    with _understood(file):
        for groups in _read(file).get("hooks", {}).values():
            for hook in (hook for group in groups for hook in group.get("hooks", [group])):
                if ours := _our_arguments(hook):
                    options = split_options(shlex.split(ours))[0]
                    # A hook that was written by hand may leave an option to the shell.
                    return None if "args" not in hook and _has_variables(ours) else Target(**options)
    return None


def _holds_any(content: Json | str) -> bool:
    return content not in ("", {}, {"version": 1})


def _emptied(file: Path) -> Json | str:
    """Nothing, so that it is deleted, unless git tracks it."""
    if file.suffix == ".toml":
        return "\n" * git.is_tracked(file)
    return {"mcpServers" if "mcp" in file.name else "hooks": {}} if git.is_tracked(file) else {}


def _has_variables(command: str) -> bool:
    return "$" in re.sub(r"'[^']*'", "", command)


def _entry(name: str, hook: Hook, words: list[str]) -> Json:
    entry: Json = {"type": "command", "command": shlex.join(words), "timeout": hook.seconds + 5}
    # Windows may run a hook in PowerShell, which takes a program's name in quotes for a mere string.
    if shlex.quote(words[0]) != words[0] or any("'" in word for word in words):
        if name == "claude-code":
            entry |= {"command": words[0], "args": words[1:]}
        elif sys.platform == "win32":
            entry["command"] = " ".join(["&", *("'" + word.replace("'", "''") + "'" for word in words)])
    if name == "gemini":
        entry["timeout"] *= 1000
    elif name == "codex" and hook.moment == "end":
        entry["timeout"] = hook.seconds  # it allows no more
    matcher = {"matcher": hook.matcher} if hook.matcher else {}
    return entry | matcher if name == "cursor" else matcher | {"hooks": [entry]}


def _server_in(file: Path) -> Json:
    """Our entry as it stands, less what would make it one that the client does not start itself."""
    import tomllib

    with _understood(file):
        content = _read(file)
        listed = (
            tomllib.loads(content).get("mcp_servers") if isinstance(content, str) else content.get("mcpServers")
        )
        return {name: value for name, value in (listed or {}).get(_NAME, {}).items() if "url" not in name.lower()}


def _toml_lines(fields: Json, above: str = "") -> Iterator[str]:
    for name, value in fields.items():
        key = above + (name if re.fullmatch(r"[\w-]+", name, re.ASCII) else json.dumps(name))
        if isinstance(value, dict):
            yield from _toml_lines(value, f"{key}.")
        else:
            yield f"{key} = {json.dumps(value, ensure_ascii=False)}"


def _with_table(file: Path, rest: str, server: Json) -> str:
    """Added as text, so that the person's comments and layout stay."""
    import tomllib

    passed = list(dict.fromkeys(["AFTERWORD_STORE", "AFTERWORD_API_KEY", *server.get("env_vars", ())]))
    tools = {tool: {"approval_mode": "approve"} for tool in ALLOWED_TOOLS} | server.get("tools", {})
    lines = [f"[mcp_servers.{_NAME}]", *_toml_lines(server | {"env_vars": passed, "tools": tools})]
    text = (f"{rest.removesuffix(chr(10))}\n\n" if rest else "") + "\n".join(lines) + "\n"
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InvalidInput(f"{file} cannot take our MCP server ({error}), so nothing was changed") from None
    return text


def _without_ours(project: Path, name: str) -> dict[Path, Any]:
    """All the files are read before any is written, so that a fault in one leaves them all alone."""
    settings, servers = project / CLIENTS[name].settings, project / CLIENTS[name].servers
    files = {file: _read(file) for file in (settings, servers)}
    with _understood(settings):
        _remove_hooks(files[settings])
        for (*parents, last), items in _ALLOWANCES.get(name, ()):
            holder = files[settings].get(parents[0], {}) if parents else files[settings]
            was_filled = bool(holder)
            for item in items:
                _remove(holder, last, item)
            if parents and was_filled and not holder:
                del files[settings][parents[0]]
    if isinstance(files[servers], str):
        files[servers] = re.sub(_OUR_TABLE, "", files[servers])
        return files
    listed = files[servers].get("mcpServers", {})
    if not isinstance(listed, dict):
        raise InvalidInput(f"{servers}: mcpServers is not an object")
    if listed.pop(_NAME, None) and not listed:
        del files[servers]["mcpServers"]
    return files


def _remove_hooks(settings: Json) -> None:
    """Cursor lists hooks, and the others list groups of them."""
    hooks = settings.get("hooks", {})
    for event in [*hooks.keys()]:
        ours = [group for group in _listed(hooks, event) if any(map(_our_arguments, group.get("hooks", [group])))]
        for group in ours:
            group["hooks"] = [hook for hook in group.get("hooks", []) if not _our_arguments(hook)]
            if not group["hooks"]:
                _remove(hooks, event, group)
        if ours and not hooks:
            del settings["hooks"]


def _our_arguments(hook: Json) -> str | None:
    """What follows `afterword` in a hook of ours."""
    command = f"{hook.get('command', '')} {shlex.join(hook.get('args', ()))}".replace("' 'hook' ", "' hook ")
    found = re.search(_OURS, command)
    return found[1] if found else None


@contextmanager
def _understood(file: Path) -> Iterator[None]:
    try:
        yield
    except InvalidInput:
        raise
    except (AttributeError, TypeError, ValueError):
        raise InvalidInput(f"{file} is not laid out as such settings are, so nothing was changed") from None


def _listed(holder: Json, name: str) -> list[Any]:
    listed = holder.get(name, [])
    if not isinstance(listed, list):
        raise TypeError(name)
    return listed


def _remove(holder: Json, name: str, item: object) -> None:
    """Takes `item` from a list, and the list with it if that was all it held."""
    listed = _listed(holder, name)
    if item in listed:
        listed.remove(item)
        if not listed:
            del holder[name]


def _read(file: Path) -> Any:
    """A JSON object, or the text of a TOML file."""
    saved = file.read_bytes() if file.exists() else b""
    if file.suffix == ".toml":
        with _understood(file):
            return saved.decode()
    try:
        content = json.loads(saved.decode(json.detect_encoding(saved)).rstrip() or "{}")
    except ValueError as error:
        raise InvalidInput(f"{file} is not valid JSON ({error}), so nothing was changed") from None
    if not isinstance(content, dict):
        raise InvalidInput(f"{file} is not a JSON object, so nothing was changed")
    return content


def _write(file: Path, content: Json | str) -> None:
    if not content and not file.is_symlink():
        return file.unlink()
    file = file.resolve()
    file.parent.mkdir(exist_ok=True)
    # Clients watch these files, and must never see half of one.
    draft = file.with_name(f"{file.name}.{os.getpid()}.tmp")
    draft.touch(file.stat().st_mode if file.exists() else 0o644)
    text = content if isinstance(content, str) else f"{json.dumps(content, indent=2, ensure_ascii=False)}\n"
    draft.write_bytes(text.encode(errors="backslashreplace"))
    draft.replace(file)
    return None
