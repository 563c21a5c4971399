"""Commands that print prompts, and that read what a model made of them."""

from typing import Any

import click

from afterword.cli.opening import open_memory
from afterword.cli.options import as_of_option, given, pairs, text_argument
from afterword.cli.output import json_option, print_json, print_line, print_table
from afterword.retrieval.results import Recalled


def print_prompt(found: Recalled) -> None:
    """Standard output holds the prompt alone, so that it can be piped."""
    if text := found.prompt():
        print_line(text)
    else:
        click.echo("Nothing fits the budget." if found.left_out else "Nothing found.", err=True)
    click.echo(f"Receipt {found.receipt}", err=True)


@click.command()
@click.option("--session", help="The session that asks.")
@click.option("--subject", help="Leave out what is about any other subject.")
@click.option("--context", multiple=True, callback=pairs, metavar="NAME=VALUE", help="Repeatable.")
@click.option("--budget", type=int, help="The most tokens in the prompt.  [default: 2000]")
@as_of_option
@json_option
def briefing(as_json: bool, **options: Any) -> None:
    """Print what a new session should know: lessons, preferences, decisions and recent capsules."""
    found = open_memory().briefing(**given(options))
    if as_json:
        print_json(found)
    else:
        print_prompt(found)


@click.command()
@click.argument("receipt")
@json_option
def prompt(receipt: str, as_json: bool) -> None:
    """Print the prompt of a past recall, exactly as it was shown."""
    text = open_memory().prompt(receipt)
    if as_json:
        print_json(text)
    else:
        print_line(text)


@click.command()
@click.argument("receipt")
@click.argument("output", default="-")
@json_option
def cite(receipt: str, output: str, as_json: bool) -> None:
    """Record which records of RECEIPT a model's OUTPUT cites. With no OUTPUT, it is read from standard input."""
    found = open_memory().cite(receipt, text_argument(output) or "")
    if as_json:
        return print_json(found)
    groups = {"cited": found.cited, "not shown": found.not_shown, "invented": found.invented}
    return print_table(("tag", "id"), ((name, one) for name, ids in groups.items() for one in ids))
