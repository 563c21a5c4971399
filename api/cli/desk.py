"""The command that opens the desk on this machine."""

import getpass
import secrets
from datetime import UTC, datetime

import click
from click.core import ParameterSource

from afterword.cli.options import open_memory
from afterword.keys import NewKey
from afterword.memory import Memory


@click.command()
@click.option("--port", default=0, type=click.IntRange(0, 65535), help="Default: any that is free.")
@click.option("--no-browser", is_flag=True, help="Only print the link.")
@click.option("--read-only", is_flag=True, help="Let nothing be decided.")
def desk(port: int, no_browser: bool, read_only: bool) -> None:
    """See what memory has learnt, and decide, in a browser. The link holds a key that ends with this command.

    Decisions are recorded under your login name, or under --actor.
    """
    memory = open_memory()
    from afterword.desk.local import LocalDesk

    guest = NewKey(
        id="desk",
        secret=secrets.token_hex(32),
        actor=_owner(memory),
        role="auditor" if read_only else "admin",
        trusted_with_outcomes=not read_only,
        all_scopes=True,
        created_at=datetime.now(UTC),
    )
    local = LocalDesk(memory, guest, port)

    def announce() -> None:
        click.echo(f"{local.link}\nPress Ctrl-C to stop.")
        if not no_browser:
            click.launch(local.link)

    local.run(when_ready=announce)


def _owner(memory: Memory) -> str:
    if click.get_current_context().find_root().get_parameter_source("actor") is not ParameterSource.DEFAULT:
        return memory.actor
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "owner"
