"""The command line. A command's module is imported only when it runs, so that `--help` is quick."""

import logging
import sys
from importlib import import_module

import click

from afterword.cli.commands import COMMANDS
from afterword.ledger.errors import AfterwordError


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for section in COMMANDS.values() for name in section]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for section in COMMANDS.values():
            if found := section.get(cmd_name.replace("_", "-")):
                module, _, name = found[0].rpartition(".")
                command: click.Command = getattr(import_module(f"afterword.cli.{module}"), name)
                return command
        return None

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Click ends quietly
        except (AfterwordError, OSError) as error:
            raise click.ClickException(str(error)) from error

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in COMMANDS.items():
            with formatter.section(title):
                formatter.write_dl([(name, summary) for name, (_, summary) in section.items()])


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.option("--store", help="A folder or a URL.  [default: $AFTERWORD_STORE, else your data folder]")
@click.option("--scope", envvar="AFTERWORD_SCOPE", show_envvar=True, help="Whose memory, if not the default one.")
@click.option("--actor", default="cli", envvar="AFTERWORD_ACTOR", show_envvar=True, help="Who is writing.")
@click.option("-v", "--verbose", is_flag=True, help="Log what is going on, to stderr.")
@click.version_option(package_name="afterword")
def afterword(store: str | None, scope: str, actor: str, verbose: bool) -> None:
    """An event-sourced memory ledger for AI agents."""
    logging.basicConfig(stream=sys.stderr, format="%(levelname)s %(message)s")
    logging.getLogger("afterword").setLevel(logging.INFO if verbose else logging.WARNING)
