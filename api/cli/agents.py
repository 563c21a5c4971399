"""Commands that put memory in an agent's hands."""

import os
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import parse_qs, urlsplit

import click
from click.core import ParameterSource

from afterword import git
from afterword.hooks import client_files, installing, projects
from afterword.hooks.clients import CLIENTS, DEFAULT
from afterword.hooks.running import respond
from afterword.hooks.target import Target
from afterword.ledger.errors import InvalidInput
from afterword.ledger.locations import default_location, is_server

if TYPE_CHECKING:
    from afterword.memory import Memory

_F = TypeVar("_F", bound=Callable[..., Any])

project_option = click.option(
    "--project",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    default=".",
    help="The folder in which the agent is started.  [default: this one]",
)


def clients_option(summary: str) -> Callable[[_F], _F]:
    return click.option("--client", "clients", type=click.Choice(list(CLIENTS)), multiple=True, help=summary)


@click.command()
@click.option("--project", is_flag=True, help="Use the memory of the project that it is started in.")
def mcp(project: bool) -> None:
    """Serve this scope to an MCP client over stdio. `afterword serve` has the same tools at /mcp."""
    from afterword.mcp.server import serve

    target = _named_target(actor="mcp")
    if project and not target.scope:
        target = target._replace(scope=projects.memory_of(Path.cwd(), target.store)[1])
    serve(projects.completed(target, Path.cwd()).open)


@click.group(invoke_without_command=True)
@click.option("--client", type=click.Choice(list(CLIENTS)), help=f"Whose input it is.  [default: {DEFAULT}]")
@click.option("--capture", metavar="COMMAND", help="The agent's command that may read your turns for rules.")
@click.pass_context
def hook(context: click.Context, client: str | None, capture: str | None) -> None:
    """Give a coding agent a memory. With no command, answer the hook input on stdin."""
    if context.invoked_subcommand:
        return
    if sys.stdin.isatty():
        click.echo(context.get_help())
    else:
        respond(_named_target(actor=client or DEFAULT)._replace(client=client, capture=capture))


@hook.command()
@project_option
@clients_option(f"The agent. Repeatable.  [default: those that are set up already, else {DEFAULT}]")
@click.option(
    "--capture/--no-capture",
    default=None,
    help="Let the agent's own command read your turns for rules, on your quota.  [default: ask; unattended, no]",
)
@click.option(
    "--history/--no-history",
    default=None,
    help="Import the project's past sessions.  [default: ask; unattended, no]",
)
def install(project: Path, clients: tuple[str, ...], capture: bool | None, history: bool | None) -> None:
    """Set up the hooks and the MCP server in a project, which has a scope of its own. Other settings are kept."""
    named = _named_target(actor="")
    before = projects.installed_at(project, named.store)
    if before and not named.scope and projects.is_anothers(project, before.scope or "", named.store):
        click.echo(f"The scope {before.scope} is another project's. To share it, name it with --scope.")
        before = before._replace(scope=projects.project_scope(project))
    elif before and not named.scope and before.scope != (own := projects.project_scope(project)):
        click.echo(f"It keeps the scope {before.scope or 'default'}. For one of its own, add --scope {own}.")
    if before:
        named = named._replace(store=before.store, scope=named.scope or before.scope or "default")
    elif not is_server(named.location):  # a server's key names its own scopes, and would be refused any other
        named = named._replace(scope=named.scope or projects.project_scope(project))
    store = _as_written(named.location)
    main = git.main_checkout(project) or project  # a worktree is set up as that one was
    present = {
        name: installing.installed(project, one) or installing.installed(main, one) for name, one in CLIENTS.items()
    }
    with named._replace(actor=named.actor or "cli").open(for_transcripts=True) as memory:
        for name in clients or [name for name, found in present.items() if found] or [DEFAULT]:
            command = _consent(name, capture, present[name])
            target = Target(store, memory.scope, named.actor or name, name, command)
            _set_up(project, target)
            _offer_history(memory, project, target, history)
        projects.note_scope(project, memory.scope)
        chosen = Target(store if named.store else None, memory.scope, actor="")
        click.echo(f"To see what it learns: {shlex.join(['afterword', *chosen.options(), 'rules'])}")
        if (
            not (before or memory.is_remote or memory.scope == "default")
            and memory.acting(scope="default").position
        ):
            other = shlex.join(["afterword", *chosen._replace(scope="default").options(), "records"])
            click.echo(f"The default scope is kept apart from this project's. To see what it holds: {other}")
    if is_server(named.location) or store is None:
        click.echo(f"Start the agent with {'AFTERWORD_API_KEY' if store else 'AFTERWORD_STORE'} set.")


@hook.command()
@project_option
@clients_option("The agent. Repeatable.  [default: all]")
def uninstall(project: Path, clients: tuple[str, ...]) -> None:
    """Take the hooks and the MCP server out of a project's settings. The memory is kept."""
    changed = [file for name in clients or CLIENTS for file in installing.uninstall(project, name)]
    click.echo("\n".join(f"Removed from {file}." for file in changed) or f"Nothing is installed in {project}.")
    if not clients and projects.installed_at(project, None):
        click.echo("Hooks are still installed in a folder above, or in the main checkout. Run this there too.")


def _consent(name: str, given: bool | None, before: Target | None) -> str | None:
    """The command that may spend the person's quota. With nobody to ask, their earlier answer stands."""
    client = CLIENTS[name]
    if given is None and _is_attended():
        click.echo(
            f"Afterword learns your rules best if a model reads what you type. It can run `{client.command}` for"
            " that, in the background and with no tools. This spends a little of your quota, up to a daily cap."
        )
        given = click.confirm("Allow it (recommended)?", default=True)
    if given is None and not (before and before.capture):
        click.echo(f"To have {client.title}'s own model read your turns for rules, add --capture (recommended).")
    if given is None:
        return before.capture if before else None
    return client.command if given else None


def _set_up(project: Path, target: Target) -> None:
    client = target.agent
    tracked = installing.install(project, target)
    click.echo(
        f"Wrote {' and '.join(str(project / one) for one in dict.fromkeys((client.settings, client.servers)))}."
    )
    for file in tracked:
        click.echo(f"Git tracks {file.name}, so it names no path of this machine: `afterword` must be on PATH.")
    if project / client.settings in tracked and target.location != default_location():
        click.echo(f"Start {client.title} with AFTERWORD_STORE set.")
    if project / client.settings in tracked and target.capture:
        click.echo("Capture stays off, since a shared file would spend your teammates' quota too.")
    if client.first_use:
        click.echo(client.first_use)


def _offer_history(memory: "Memory", project: Path, target: Target, wanted: bool | None) -> None:
    transcripts = [] if wanted is False else client_files.past_sessions(target.client or DEFAULT, project)
    if not transcripts:
        return
    offer = f"{target.agent.title} has past sessions of this project: {len(transcripts)}."
    if wanted is None and not _is_attended():
        click.echo(f"{offer} To import them, add --history.")
    elif wanted or click.confirm(f"{offer} Import them?", default=True):
        from afterword.hooks.jobs import learn_from

        click.echo("\n".join(learn_from(memory.acting(actor=target.actor), target, transcripts, project)))


def _is_attended() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def _named_target(actor: str) -> Target:
    root = click.get_current_context().find_root()
    if root.get_parameter_source("actor") is not ParameterSource.DEFAULT:
        actor = root.params["actor"]
    return Target(root.params["store"], root.params["scope"], actor)


def _as_written(location: str) -> str | None:
    """The store for the settings files. They get committed, so one with a password is left to the environment."""
    if "://" not in location:
        return str(Path(location).expanduser().resolve())
    try:
        url = urlsplit(location)
    except ValueError:
        raise InvalidInput("store: the URL is malformed") from None
    if not (url.password or "password" in parse_qs(url.query)):
        return location
    if location != os.environ.get("AFTERWORD_STORE"):
        raise InvalidInput("store: its password would be written into the project; put the URL in AFTERWORD_STORE")
    return None
