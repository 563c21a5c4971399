"""Commands that run the night's jobs and show their report."""

import click

from afterword.cli.opening import open_memory
from afterword.cli.output import json_option, print_json, print_line
from afterword.display import excerpt, plain
from afterword.ledger.chain import short_id
from afterword.workers.night.report import Change, JobReport, NightReport

_CHANGES_SHOWN = 20

_all_option = click.option("--all", "in_full", is_flag=True, help=f"List more than {_CHANGES_SHOWN} changes a job.")


@click.command()
@click.option("--dry-run", is_flag=True, help="Report what would change, and change nothing.")
@_all_option
@json_option
def consolidate(dry_run: bool, in_full: bool, as_json: bool) -> None:
    """Run the night's jobs now: consolidation, review and decay. Exits with 1 if a job fails."""
    report = open_memory().consolidate(dry_run=dry_run)
    print_json(report) if as_json else _print_report(report, in_full)
    if not report.ok:
        raise click.exceptions.Exit(1)


@click.command()
@_all_option
@json_option
def last_night(in_full: bool, as_json: bool) -> None:
    """Show what the latest night changed, and why."""
    report = open_memory().last_night()
    if as_json:
        print_json(report)
    elif report:
        _print_report(report, in_full)
    else:
        print_line("No night has run in this scope. `afterword consolidate` runs one.")


def _print_report(report: NightReport, in_full: bool) -> None:
    count = len(report.changes)
    changes = f"{count or 'no'} change{'' if count == 1 else 's'}"
    outcome = f"a dry run, which would make {changes}" if report.dry_run else changes
    print_line(f"Night of {plain(report.at)} UTC in scope {report.scope}: {outcome}.")
    for job in report.jobs:
        if job.changes or job.notes or job.postponed or job.error:
            _print_job(job, None if in_full else _CHANGES_SHOWN)


def _print_job(job: JobReport, most: int | None) -> None:
    click.secho(f"\n{job.job}", bold=True)
    for change in job.changes[:most]:
        _print_change(change)
    if most and len(job.changes) > most:
        print_line(f"  and {len(job.changes) - most} more, which --all lists")
    for line in (*job.notes, *(f"Left for the next night: {refusal}" for refusal in job.postponed)):
        print_line(f"  {line}")
    if job.error:
        print_line(f"  Failed: {job.error}")


def _print_change(change: Change) -> None:
    named = change.record and short_id(change.record)
    print_line("  " + "  ".join(filter(None, (change.action, named, excerpt(change.text)))))
    if change.reason:
        print_line(f"      {' '.join(change.reason.split())}")
