"""The command that recommends one of several procedures."""

from typing import Any

import click

from afterword.cli.opening import open_memory
from afterword.cli.options import pairs
from afterword.cli.output import json_option, print_json, print_line, print_table
from afterword.display import excerpt
from afterword.ledger.chain import short_id
from afterword.ledger.errors import InvalidInput


@click.command()
@click.argument("approved", nargs=-1, required=True)
@click.option("--rule", type=click.Choice(["thompson", "ucb1"]), default="thompson", show_default=True)
@click.option("--context", multiple=True, callback=pairs, metavar="NAME=VALUE", help="Learn from outcomes in it.")
@click.option("--objective", metavar="METRIC", help="Learn from rates measured on it, not from helped and harmed.")
@click.option("--direction", type=click.Choice(["up", "down"]), default="up", help="Which way it should move.")
@click.option("--session")
@click.option("--key", help="Makes a retry return the first result.")
@json_option
def choose(approved: tuple[str, ...], objective: str | None, direction: Any, as_json: bool, **options: Any) -> None:
    """Recommend one of the APPROVED procedures. Report its outcome with the choice's id as --source."""
    if direction == "down" and not objective:
        raise InvalidInput("--direction needs an --objective")
    aim: Any = (objective, direction) if objective else None
    choice = open_memory().choose(approved, objective=aim, **options)
    if as_json:
        return print_json(choice)
    print_line(f"{short_id(choice.id)}  recommends {choice.procedure.short_id}: {excerpt(choice.procedure.text)}\n")
    rows = [
        (short_id(one.procedure), f"{one.probability:.3f}", one.left_out or f"{one.successes} of {one.trials}")
        for one in choice.options
    ]
    return print_table(("procedure", "probability", "so far"), rows)
