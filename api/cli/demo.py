"""A short story, played through the real API."""

import tempfile

import click

from afterword.cli.output import print_line, print_records
from afterword.memory import Memory

_QUESTION = "Can I edit the production config?"


@click.command()
def demo() -> None:
    """Play a short story in a throwaway store: a mistake, a lesson, its recall and a correction."""
    with tempfile.TemporaryDirectory() as folder, Memory.open(folder, scope="demo", actor="deploy-bot") as memory:
        _scene("Monday. An agent makes a mistake, and draws a lesson from it.")
        outage = memory.observe("Edited config.json in production; the API was down 20 minutes.", session="mon")
        memory.observe("The team lunch has moved to Thursday.", session="mon")
        lesson = memory.interpret(
            "Propose production config changes; never write them directly.",
            trigger="Asked to change production config",
            evidence=[outage],
        )
        print_records(memory.records())

        _scene(f'Tuesday. A new session asks "{_QUESTION}", and its model is given:')
        found = memory.recall(_QUESTION, session="tue")
        print_line(found.prompt())
        memory.feedback(lesson, "helped", source="run-812", receipt=found.receipt)
        before = memory.position

        _scene(
            "It follows the lesson, and that helps. But on Wednesday the outage turns out to have another cause."
        )
        memory.correct(outage, reason="The outage was a DNS fault.")
        print_records([memory.get(outage), memory.get(lesson)])

        _scene("The same question now gets the lesson with its doubt:")
        print_line(memory.recall(_QUESTION, session="wed").prompt())

        _scene(f"An auditor asks what was believed on Tuesday, as of position {before}. Nothing was overwritten.")
        print_records(memory.records(as_of=before))
        report = memory.verify()
        print_line(f"\nThe chain of {report.position} events {'verifies' if report.ok else 'is damaged'}.")


def _scene(line: str) -> None:
    click.secho(f"\n{line}\n", bold=True)
