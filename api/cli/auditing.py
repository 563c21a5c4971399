"""Commands that check and repair."""

import click

from afterword.cli.opening import open_memory
from afterword.cli.output import json_option, print_json, print_line, print_table, progress_bar

_FAULTS_SHOWN = 20


@click.command()
@json_option
def verify(as_json: bool) -> None:
    """Check every hash and payload. Exits with 1 if any is at fault."""
    with progress_bar("Verifying") as progress:
        report = open_memory().verify(progress=progress)
    if as_json:
        print_json(report)
    elif report.ok:
        print_line(f"ok: {report.position:,} events, {report.erased:,} erased, ending in {report.hash}")
    else:
        print_table(("position", "fault"), ((one.position, one.problem) for one in report.faults[:_FAULTS_SHOWN]))
        print_line(f"{len(report.faults):,} faults in all")
    if not report.ok:
        raise SystemExit(1)


@click.command()
@json_option
def rebuild(as_json: bool) -> None:
    """Drop the read tables and fill them again from the ledger."""
    with progress_bar("Rebuilding") as progress:
        report = open_memory().rebuild(progress=progress)
    if as_json:
        print_json(report)
    else:
        print_line(f"Rebuilt from {report.position:,} events.")
