"""Commands that run the night, and that let a person review what it found."""

from datetime import timedelta
from typing import Any

import click

from afterword.cli.options import given, open_memory, options_of
from afterword.cli.output import json_option, print_json, print_line, print_table
from afterword.cli.write import print_written
from afterword.display import count, excerpt, plain
from afterword.ledger import limits
from afterword.ledger.chain import short_id
from afterword.ledger.errors import AfterwordError
from afterword.ledger.kinds.housekeeping import Verdict
from afterword.workers.night.report import Change, JobReport, NightReport

_CHANGES_SHOWN = 20

_reason_option = click.option("--reason", help="Why.")
_unchanged_option = click.option(
    "--unchanged-since", type=int, metavar="POSITION", help="Refuse if it has changed since then."
)
_all_option = click.option("--all", "in_full", is_flag=True, help=f"List more than {_CHANGES_SHOWN} changes a job.")


@click.command()
@click.option("--dry-run", is_flag=True, help="Report what would change, and change nothing.")
@click.option("--all-scopes", is_flag=True, help="Run the night for every scope, one after another.")
@_all_option
@json_option
def consolidate(dry_run: bool, all_scopes: bool, in_full: bool, as_json: bool) -> None:
    """Run the night's jobs now: consolidation, review and decay. Exits with 1 if a job fails."""
    memory, reports, failed = open_memory(), [], False
    for name in [one.name for one in memory.scopes()] if all_scopes else [memory.scope]:
        try:
            reports.append(memory.acting(scope=name).consolidate(dry_run=dry_run))
        except AfterwordError as error:
            if not all_scopes:
                raise
            failed = True  # one scope's fault must not cost the others their night
            click.echo(plain(f"The night failed in scope {name}: {error}"), err=True)
        else:
            if not as_json:
                _print_report(reports[-1], in_full)
    if as_json:
        print_json(reports if all_scopes else reports[0])
    if failed or not all(report.ok for report in reports):
        raise click.exceptions.Exit(1)


@click.command()
@_all_option
@json_option
def last_night(in_full: bool, as_json: bool) -> None:
    """Show what the latest run changed, and why, and what the others of the day before it did."""
    memory = open_memory()
    report = memory.last_night()
    if as_json:
        print_json(report)
    elif report:
        # The end of a coding session starts a run too, which must not hide what the night found.
        that_day = memory.nights(since=report.at - timedelta(days=1), until=report.at, limit=limits.ITEMS)
        _print_report(report, in_full)
        for earlier in (one for one in that_day[1:] if one.changes or not one.ok):
            print_line("")
            _print_report(earlier, in_full)
    else:
        print_line("No night has run in this scope. `afterword consolidate` runs one.")


@click.command()
@click.option("--since", metavar="TIME")
@click.option("--until", metavar="TIME")
@click.option("--limit", type=int, default=20, show_default=True)
@_all_option
@json_option
def nights(in_full: bool, as_json: bool, **span: Any) -> None:
    """Show the reports of the night's runs, the latest first."""
    reports = open_memory().nights(**span)
    if as_json:
        return print_json(reports)
    for report in reports:
        _print_report(report, in_full)
        print_line("")
    return None if reports else print_line("No night ran then.")


def _print_report(report: NightReport, in_full: bool) -> None:
    changes = count(len(report.changes), "change") if report.changes else "no changes"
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


@click.command()
@json_option
def review_queue(as_json: bool) -> None:
    """List the records that a person should look at, and why. `rule` or `mark-seen` answers one."""
    queue = open_memory().review_queue()
    if as_json:
        return print_json(queue)
    rows = (
        (
            one.short_id,
            one.kind,
            one.status,
            one.concerns[0].at,
            [excerpt(one.text), *(f"- {excerpt(why)}" for why in one.reasons)],
        )
        for one in queue
    )
    return print_table(("id", "kind", "status", "since (UTC)", "text, and why"), rows)


@click.command()
@click.argument("record")
@click.argument("verdict", metavar="promote|limit|dispute|archive")
@click.option("--reason", required=True, help="Why.")
@options_of(Verdict, without=Verdict.model_fields.keys() - {"conditions", "review_at", "key"})
@_unchanged_option
@json_option
def rule(record: str, verdict: Any, as_json: bool, **fields: Any) -> None:
    """Rule on RECORD. It is shown as a ruling, not as proof."""
    ruled = open_memory().rule(record, verdict, **given(fields))
    if as_json:
        print_json(ruled)
    else:
        print_line(f"{ruled.short_id}  {ruled.kind}  {'archived' if ruled.dormant else ruled.status}, by a ruling")


@click.command()
@click.argument("suggestion")
@click.option("--pinned/--unpinned", default=None, help="Whether it is a rule.  [default: as it was suggested]")
@_reason_option
@_unchanged_option
@json_option
def accept(suggestion: str, pinned: bool | None, as_json: bool, **options: Any) -> None:
    """Put SUGGESTION into use."""
    print_written(open_memory().accept(suggestion, pinned=pinned, **options), as_json)


@click.command()
@click.argument("suggestion")
@_reason_option
@_unchanged_option
@json_option
def dismiss(suggestion: str, as_json: bool, **options: Any) -> None:
    """Turn SUGGESTION down. It is not suggested again."""
    print_written(open_memory().dismiss(suggestion, **options), as_json)


@click.command()
@click.argument("record")
@_reason_option
@_unchanged_option
@json_option
def pin(record: str, as_json: bool, **options: Any) -> None:
    """Make RECORD a rule: it always reaches the model, never fades, and no agent can alter it."""
    print_written(open_memory().pin(record, **options), as_json)


@click.command()
@click.argument("record")
@_reason_option
@_unchanged_option
@json_option
def unpin(record: str, as_json: bool, **options: Any) -> None:
    """Make RECORD, a rule, an ordinary record again."""
    print_written(open_memory().unpin(record, **options), as_json)


@click.command()
@click.argument("record")
@_reason_option
@_unchanged_option
@json_option
def mark_seen(record: str, as_json: bool, **options: Any) -> None:
    """Take RECORD out of the review queue, and leave it as it is. A new concern brings it back."""
    print_written(open_memory().mark_seen(record, **options), as_json)
