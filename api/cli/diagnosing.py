"""The command that looks for silent failures."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime

import click

from afterword.cli.opening import open_memory
from afterword.cli.output import json_option, print_json, print_table
from afterword.hooks import failures
from afterword.ledger.chain import short_id
from afterword.workers.doctor.findings import Finding

_MOST_FAILURES = 10


@click.command()
@click.option("--strict", is_flag=True, help="Exit with 1 if there is a warning.")
@json_option
def doctor(strict: bool, as_json: bool) -> None:
    """Report lag, one-sided actors, citation rates, unused and overlooked records, and look-alike subjects."""
    diagnosis = open_memory().doctor().plus(*_hook_failures())
    if as_json:
        print_json(diagnosis)
    else:
        print_table(
            ("level", "check", "finding"), ((one.level, one.check, _lines(one)) for one in diagnosis.findings)
        )
    if strict and not diagnosis.ok:
        raise SystemExit(1)


def _hook_failures() -> Iterator[Finding]:
    """Those of this machine's user, in any scope: a hook that fails may not know which is its own."""
    recent = failures.recent()
    latest = {(one.step, one.scope, one.cause): one.at for one in recent}
    counts = Counter((one.step, one.scope, one.cause) for one in recent)
    for (step, scope, cause), count in counts.most_common(_MOST_FAILURES):
        last = datetime.fromtimestamp(latest[step, scope, cause], UTC)
        yield Finding(
            check="hooks",
            level="warning",
            summary=f"A hook failed in the scope {scope}, at {step}: {cause} ({count}x, last {last:%F %R} UTC)",
            advice=f"This shows for {failures.DAYS} days, or until you delete {failures.log_file()}.",
            numbers={"failures": count},
        )


def _lines(finding: Finding) -> list[str]:
    return list(filter(None, (finding.summary, " ".join(map(short_id, finding.records)), finding.advice)))
