"""The command that records an attempt at a task."""

from typing import Any

import click

from afterword.cli.opening import open_memory
from afterword.cli.options import given, options_of
from afterword.cli.output import json_option
from afterword.cli.writing import print_written
from afterword.ledger.kinds.attempts import Attempt


@click.command()
@click.argument("task")
@options_of(Attempt, without=("kind", "task", "reason"))
@json_option
def learn(task: str, as_json: bool, **fields: Any) -> None:
    """Record an attempt at TASK, with its lessons. Its --steps make a procedure, or add to one that has them."""
    episode = open_memory().learn(task, **given(fields))
    print_written(episode, as_json)
    if not as_json:
        for record in filter(None, (*episode.drawn, episode.procedure)):
            print_written(record, as_json)
