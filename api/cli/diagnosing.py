"""The command that looks for silent failures."""

import click

from afterword.cli.opening import open_memory
from afterword.cli.output import json_option, print_json, print_table
from afterword.ledger.chain import short_id
from afterword.workers.doctor.findings import Finding


@click.command()
@click.option("--strict", is_flag=True, help="Exit with 1 if there is a warning.")
@json_option
def doctor(strict: bool, as_json: bool) -> None:
    """Report lag, one-sided actors, citation rates, unused and overlooked records, and look-alike subjects."""
    diagnosis = open_memory().doctor()
    if as_json:
        print_json(diagnosis)
    else:
        print_table(
            ("level", "check", "finding"), ((one.level, one.check, _lines(one)) for one in diagnosis.findings)
        )
    if strict and not diagnosis.ok:
        raise SystemExit(1)


def _lines(finding: Finding) -> list[str]:
    return list(filter(None, (finding.summary, " ".join(map(short_id, finding.records)), finding.advice)))
