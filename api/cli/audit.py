"""Commands that prove, diagnose, back up, erase and repair."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import click

from afterword import backups, exports
from afterword.cli.options import open_memory, open_scopes, store_location
from afterword.cli.output import json_option, print_json, print_line, print_records, print_table, progress_bar
from afterword.display import count
from afterword.hooks.findings import hook_failures
from afterword.ledger.chain import short_id
from afterword.ledger.errors import InvalidInput, NotFound
from afterword.ledger.store import refuse_overwriting_a_store
from afterword.ledger.verification import read_checkpoint, refuse_overwriting_the_key
from afterword.memory import Memory
from afterword.operations.diagnosis import Finding
from afterword.operations.erasure import Erased, Forgotten

_FAULTS_SHOWN = 20
_file = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument("export", required=False, type=_file)
@click.option("--checkpoint", type=_file, help="Also catch a cut tail or a rewritten chain.")
@click.option("--public-key", metavar="HEX", help="Who must have signed the checkpoint.")
@click.option("--tables", is_flag=True, help="Also compare the read tables with the ledger.")
@click.option("--receipts", is_flag=True, help="Also compare the receipts with their chained digests.")
@json_option
def verify(
    export: Path | None,
    checkpoint: Path | None,
    public_key: str | None,
    tables: bool,
    receipts: bool,
    as_json: bool,
) -> None:
    """Check every hash and payload of the store, or of an EXPORT file. Exits with 1 if any is at fault."""
    signed = read_checkpoint(checkpoint) if checkpoint else None
    if export and (tables or receipts):
        raise click.UsageError("--tables and --receipts check a store; import the export first")
    with progress_bar("Verifying") as progress:
        if export:
            report = exports.verify_export(export, signed, public_key)
        else:
            report = (open_memory() if signed and signed.position else _intended_memory()).verify(
                signed, public_key=public_key, tables=tables, receipts=receipts, progress=progress
            )
    if as_json:
        print_json(report)
    elif report.ok:
        print_line(f"ok: {count(report.position, 'event')}, {report.erased:,} erased, ending in {report.hash}")
        if signed:
            print_line(f"It holds the checkpoint at {signed.position:,}, signed by {signed.public_key}")
    else:
        print_table(("position", "fault"), ((one.position, one.problem) for one in report.faults[:_FAULTS_SHOWN]))
        print_line(f"{count(len(report.faults), 'fault')} in all")
    if not report.ok:
        raise SystemExit(1)


def _intended_memory() -> Memory:
    """An empty scope always verifies, and its checkpoint holds for any ledger."""
    memory = open_memory()
    if not (memory.is_remote or memory.position) and memory.scopes():
        raise NotFound(f"the scope {memory.scope} has no events. Give --scope: `afterword scopes` lists them")
    return memory


def _is_checkpoint_of(scope: str, file: Path) -> bool:
    with suppress(InvalidInput):
        return read_checkpoint(file).scope == scope
    return False


@click.command()
@json_option
def rebuild(as_json: bool) -> None:
    """Drop the read tables and fill them again from the ledger."""
    with progress_bar("Rebuilding") as progress:
        report = open_memory().rebuild(progress=progress)
    if as_json:
        print_json(report)
    else:
        print_line(f"Rebuilt from {count(report.position, 'event')}.")


@click.command()
@click.argument("file", required=False, type=click.Path(dir_okay=False, path_type=Path))
@json_option
def checkpoint(file: Path | None, as_json: bool) -> None:
    """Sign the ledger's head, and write it to FILE or print it. Keep it away from the store.

    The key is the file $AFTERWORD_SIGNING_KEY, or one in your config folder, and is made on first use.
    """
    with progress_bar("Verifying") as progress:
        signed = _intended_memory().checkpoint(progress=progress)
    if file:
        refuse_overwriting_a_store(file)
        refuse_overwriting_the_key(file)
        if file.is_file() and file.stat().st_size and not _is_checkpoint_of(signed.scope, file):
            raise InvalidInput(f"{file}: it exists, and is no checkpoint of the scope {signed.scope}")
        file.write_text(signed.model_dump_json(indent=2) + "\n", "utf-8")
    if as_json or not file:
        print_json(signed)
    else:
        print_line(f"Signed position {signed.position:,} with the key {signed.public_key}")


@click.command()
@click.argument("file", default="-", type=click.Path(dir_okay=False, allow_dash=True))
@json_option
def export(file: str, as_json: bool) -> None:
    """Write the whole scope to FILE, or to standard output. `import` restores it to the same hashes."""
    with progress_bar("Exporting") as progress:
        report = exports.export(open_memory(), sys.stdout.buffer if file == "-" else Path(file), progress)
    if file != "-" and as_json:
        print_json(report)
    elif file != "-":
        print_line(f"Wrote {count(report.events, 'event')} and {count(report.receipts, 'receipt')} to {file}")


@click.command()
@click.argument("folder")
@json_option
def backup(folder: str, as_json: bool) -> None:
    """Copy every scope, API key and receipt to a new FOLDER, as of one moment. The store can stay in use.

    The copy is verified, and is itself a store. `restore` puts it back.
    """
    with progress_bar("Backing up") as progress:
        copied = backups.back_up(store_location(), folder, progress)
    _print_copied(copied, f"Backed up to {folder}", as_json)


@click.command()
@click.argument("folder")
@json_option
def restore(folder: str, as_json: bool) -> None:
    """Verify the backup in FOLDER, and copy it into the store, which must be new or empty.

    To replace a store, first move its folder aside or make a new database. What was erased or revoked since
    the backup comes back. For the file of an export, use `import`.
    """
    with progress_bar("Restoring") as progress:
        copied = backups.restore_backup(folder, store_location(), progress)
    _print_copied(copied, f"Restored from {folder}", as_json)


def _print_copied(copied: backups.Copied, done: str, as_json: bool) -> None:
    if as_json:
        print_json(copied)
    else:
        print_line(
            f"{done}: {count(copied.scopes, 'scope')}, {count(copied.events, 'event')},"
            f" {count(copied.receipts, 'receipt')} and {count(copied.api_keys, 'API key')}."
        )


_LISTED = 20


@click.command()
@click.argument("record", required=False)
@click.option("--subject", help="All about this subject, and all that they said.")
@click.option("--session", help="All of this session.")
@click.option("--everything", is_flag=True, help="The whole scope.")
@click.option("--reason", required=True, help="Why. It is kept, so name nobody in it.")
@click.option("--preview", is_flag=True, help="Show what would be erased, and change nothing.")
@click.option("-y", "--yes", is_flag=True, help="At a terminal, do not ask first.")
@json_option
def erase(preview: bool, yes: bool, as_json: bool, **target: Any) -> None:
    """Delete for good RECORD, a subject, a session or everything, and all that was written from it."""
    _erase(partial(open_memory().erase, **target), preview, yes, as_json)


@click.command()
@click.argument("statements", nargs=-1, required=True)
@click.option("--reason", default="Asked to forget", show_default=True, help="It is kept, so name nobody in it.")
@click.option("--preview", is_flag=True, help="Show what would be erased, and change nothing.")
@click.option("-y", "--yes", is_flag=True, help="At a terminal, do not ask first.")
@json_option
def forget(statements: tuple[str, ...], reason: str, preview: bool, yes: bool, as_json: bool) -> None:
    """Delete for good the records STATEMENTS, the replies that repeat them, and what was written from either."""
    _erase(partial(open_memory().forget, statements, reason=reason), preview, yes, as_json)


def _erase(erase: Callable[..., Erased], preview: bool, yes: bool, as_json: bool) -> None:
    from afterword.cli.rules import sync_the_projects_file

    if not (preview or yes or as_json) and sys.stdin.isatty():
        _print(erase(preview=True), preview=True)
        click.confirm("This cannot be undone. Erase?", abort=True)
    if not preview:  # a rule's words may be in AGENTS.md, and its line can be told only while they are on record
        sync_the_projects_file(take=not as_json)
    report = erase(preview=preview)
    print_json(report) if as_json else _print(report, preview=preview)
    if report.event:
        sync_the_projects_file(take=not as_json)


def _print(report: Erased, *, preview: bool) -> None:
    done = "Would erase" if preview else "Erased"
    events, receipts = count(len(report.erased), "event"), count(report.receipts, "receipt")
    print_line(f"{done} {events}, and the queries of {receipts}.")
    for title, records in (
        ("To be erased", report.erased if preview else ()),
        ("Disputed, and kept because they have other evidence", report.disputed),
        ("Other versions, which are kept", report.other_versions),
        (
            "On the same topic, and kept unless you name them",
            report.related if isinstance(report, Forgotten) else (),
        ),
    ):
        if records:
            print_line(f"\n{title}:")
            print_records(records[:_LISTED])
        if len(records) > _LISTED:
            print_line(f"and {len(records) - _LISTED:,} more, which --json lists")
    if report.aliases:
        print_line("\nOnly a model says that these are one. The other name's records stay unless you erase it too:")
    for alias in report.aliases:
        print_line(f"{alias.subject!r} and {alias.details['same_as']!r}")
    if report.keys:
        print_line(f"\nThe API keys {', '.join(report.keys)} still name the scope. Run this as the store's owner.")


@click.command()
@click.option("--strict", is_flag=True, help="Exit with 1 if there is a warning.")
@click.option("--all-scopes", is_flag=True, help="Check every scope, and list only the warnings.")
@json_option
def doctor(strict: bool, all_scopes: bool, as_json: bool) -> None:
    """Report lag, one-sided actors, citation rates, unused and overlooked records, and look-alike subjects."""
    found = [one.doctor() for one in open_scopes(all_scopes)]
    if not all_scopes:
        found = [found[0].plus(*hook_failures())]
    if as_json:
        print_json(found if all_scopes else found[0])
    elif all_scopes:
        every = ((each.scope, one) for each in found for one in each.findings if one.level == "warning")
        print_table(("scope", "check", "finding"), ((scope, one.check, _lines(one)) for scope, one in every))
    else:
        print_table(
            ("level", "check", "finding"), ((one.level, one.check, _lines(one)) for one in found[0].findings)
        )
    if strict and not all(one.ok for one in found):
        raise SystemExit(1)


def _lines(finding: Finding) -> list[str]:
    return list(filter(None, (finding.summary, " ".join(map(short_id, finding.records)), finding.advice)))
