"""Commands that append."""

from typing import Any

import click

from afterword.arguments import Signal
from afterword.cli.options import given, open_memory, options_of, pairs, text_argument
from afterword.cli.output import json_option, print_json, print_line
from afterword.ledger.kinds.catalogue import INTERPRETATIONS, OBSERVATIONS, RECORDS
from afterword.ledger.kinds.fields import Content
from afterword.ledger.kinds.housekeeping import Closure
from afterword.ledger.kinds.interpretations import Attempt
from afterword.ledger.kinds.measurements import Measurement
from afterword.ledger.kinds.responses import Feedback
from afterword.projections.records import Record

_record = click.argument("record")
_reason = click.option("--reason", required=True, help="Why.")
_NOT_CHANGEABLE = ("text", "kind", "reason", "supersedes")


def print_written(record: Record, as_json: bool) -> None:
    """The id comes first, for scripts to cut out."""
    if as_json:
        print_json(record)
    else:
        print_line(f"{record.short_id}  {record.kind}  {record.status}{', pinned' * record.pinned}")


@click.command()
@click.argument("text", required=False)
@click.option("--kind", default="message", show_default=True, metavar="|".join(OBSERVATIONS))
@options_of(*OBSERVATIONS.values(), without=("text", "kind", "reason"))
@json_option
def observe(text: str | None, as_json: bool, **fields: Any) -> None:
    """Record what happened. A TEXT of - is read from standard input."""
    print_written(open_memory().observe(text_argument(text), **given(fields)), as_json)


@click.command()
@click.argument("text")
@click.option("--kind", default="lesson", show_default=True, help=f"One of {', '.join(INTERPRETATIONS)}.")
@options_of(*INTERPRETATIONS.values())
@json_option
def interpret(text: str, as_json: bool, **fields: Any) -> None:
    """Record what you make of what happened. A TEXT of - is read from standard input."""
    print_written(open_memory().interpret(text_argument(text) or "", **given(fields)), as_json)


@click.command()
@_record
@click.argument("text", required=False)
@_reason
@click.option("--wording-only", is_flag=True, help="The meaning is the same, so it keeps its support.")
@options_of(*(schema for schema in RECORDS.values() if schema is not Measurement), without=_NOT_CHANGEABLE)
@json_option
def revise(record: str, text: str | None, as_json: bool, **fields: Any) -> None:
    """Make RECORD's next version. Fields that are not given carry over."""
    print_written(open_memory().revise(record, text_argument(text), **given(fields)), as_json)


@click.command()
@_record
@_reason
@click.option("--text", help="The replacement's text.")
@click.option("--keep-text", is_flag=True, help="Its words were right: keep them, and put another field right.")
@click.option(
    "--replacement",
    multiple=True,
    callback=pairs,
    metavar="NAME=VALUE",
    help="A field of the replacement alone, or a JSON object of them. Repeatable.",
)
@options_of(*RECORDS.values(), Feedback, without=(*_NOT_CHANGEABLE, "record"))
@json_option
def correct(record: str, as_json: bool, **fields: Any) -> None:
    """Say that RECORD, or a piece of feedback, was wrong.

    --at, --source, --subject, --context and --meta describe the correction. --text, or another field of
    RECORD's kind, makes a replacement, which shares those five; with --replacement it shares none. The wrong
    words are written again only with --keep-text.
    """
    memory = open_memory()
    correction = memory.correct(record, **given(fields))
    print_written(correction, as_json)
    if not as_json:
        for affected in [memory.get(record), *memory.impact(record)]:
            if affected.cause and affected.cause.id == correction.id:
                print_written(affected, as_json)


@click.command()
@_record
@_reason
@options_of(Content)
@json_option
def withdraw(record: str, as_json: bool, **fields: Any) -> None:
    """Retire advice that was not wrong. What rests on it is untouched."""
    print_written(open_memory().withdraw(record, **given(fields)), as_json)


@click.command()
@_record
@click.argument("text")
@options_of(Content)
@json_option
def challenge(record: str, text: str, as_json: bool, **fields: Any) -> None:
    """Add a defeater: a reason to doubt RECORD, which is shown with it from now on."""
    print_written(open_memory().challenge(record, text, **given(fields)), as_json)


@click.command()
@_record
@click.argument("signal")
@options_of(Feedback, without=("kind", "signal"))
@json_option
def feedback(record: str, signal: Signal, as_json: bool, **fields: Any) -> None:
    """Report on RECORD. SIGNAL is a reaction (used, ignored, accepted, rejected) or an outcome (helped, harmed)."""
    print_written(open_memory().feedback(record, signal, **given(fields)), as_json)


@click.command()
@_record
@options_of(Measurement, without=("kind", "record", "reason"))
@json_option
def measure(record: str, as_json: bool, **fields: Any) -> None:
    """Record a measurement of RECORD, a lesson or an intervention."""
    print_written(open_memory().measure(record, **given(fields)), as_json)


@click.command()
@click.argument("subject")
@click.argument("same_as")
@json_option
def alias(subject: str, same_as: str, as_json: bool) -> None:
    """Declare that SUBJECT is another name for SAME_AS."""
    print_written(open_memory().alias(subject, same_as), as_json)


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


@click.command()
@click.argument("session")
@click.option("--outcome", help="success, partial, failure, or a number from 0 to 1. Trials learn from it.")
@options_of(Closure, without=Closure.model_fields.keys() - {"context"})
@json_option
def close_session(session: str, as_json: bool, **fields: Any) -> None:
    """Say that SESSION is over, and how it went. The next `consolidate` writes its capsule."""
    print_written(open_memory().close_session(session, **given(fields)), as_json)
