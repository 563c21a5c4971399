"""Commands for the person who reviews."""

from typing import Any

import click

from afterword.cli.opening import open_memory
from afterword.cli.options import given, options_of
from afterword.cli.output import json_option, print_json, print_line, print_table
from afterword.display import excerpt
from afterword.ledger.kinds.housekeeping import Verdict


@click.command()
@json_option
def review_queue(as_json: bool) -> None:
    """List the records that a person should look at, and why. `afterword rule` answers one."""
    queue = open_memory().review_queue()
    if as_json:
        return print_json(queue)
    rows = (
        (one.short_id, one.kind, one.status, [excerpt(one.text), *(f"- {excerpt(why)}" for why in one.reasons)])
        for one in queue
    )
    return print_table(("id", "kind", "status", "text, and why"), rows)


@click.command()
@click.argument("record")
@click.argument("verdict", metavar="promote|limit|dispute|archive")
@click.option("--reason", required=True, help="Why.")
@options_of(Verdict, without=Verdict.model_fields.keys() - {"conditions", "review_at", "key"})
@json_option
def rule(record: str, verdict: Any, as_json: bool, **fields: Any) -> None:
    """Rule on RECORD. It is shown as a ruling, not as proof."""
    ruled = open_memory().rule(record, verdict, **given(fields))
    if as_json:
        print_json(ruled)
    else:
        print_line(f"{ruled.short_id}  {ruled.kind}  {'archived' if ruled.dormant else ruled.status}, by a ruling")
