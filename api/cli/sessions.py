"""Saying that a session is over."""

import click

from afterword.cli.opening import open_memory
from afterword.cli.output import json_option
from afterword.cli.writing import print_written


@click.command()
@click.argument("session")
@json_option
def close_session(session: str, as_json: bool) -> None:
    """Say that SESSION is over, so that the next `consolidate` writes its capsule."""
    print_written(open_memory().close_session(session), as_json)
