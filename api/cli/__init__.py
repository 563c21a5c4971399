"""The command line. A command's module is imported only when it runs, so that `--help` is quick."""

import logging
import sys
from importlib import import_module

import click

from afterword.ledger.errors import AfterwordError

COMMANDS: dict[str, dict[str, tuple[str, str]]] = {
    "Start": {
        "demo": ("demo.demo", "Play a short story in a throwaway store."),
    },
    "Write": {
        "observe": ("write.observe", "Record what happened."),
        "interpret": ("write.interpret", "Record a lesson, fact, decision or other interpretation."),
        "learn": ("write.learn", "Record an attempt at a task, with its lessons and steps."),
        "revise": ("write.revise", "Make a record's next version."),
        "correct": ("write.correct", "Say that a record was wrong."),
        "withdraw": ("write.withdraw", "Retire advice that was not wrong."),
        "challenge": ("write.challenge", "Add a reason to doubt a record."),
        "feedback": ("write.feedback", "Report a reaction or an outcome."),
        "measure": ("write.measure", "Record a measurement of a lesson or an intervention."),
        "import": ("importing.import_", "Import transcripts, exports, lesson files and more."),
        "capture": ("rules.capture_", "Learn rules from what the user has said."),
        "alias": ("write.alias", "Declare that two subjects are one."),
        "close-session": ("write.close_session", "Say that a session is over, and how it went."),
    },
    "Recall": {
        "prepare": ("recall.prepare", "Store a conversation's new turns, and print what the reply needs."),
        "profile": ("recall.profile", "List what a person has said of themselves."),
        "recall": ("recall.recall", "Find what bears on a query."),
        "recall-across": ("recall.recall_across", "Recall in several scopes, each separately."),
        "briefing": ("recall.briefing", "Print what a new session should know."),
        "prompt": ("recall.prompt", "Print a past recall's prompt, as it was shown."),
        "cite": ("recall.cite", "Record which records a model's answer cites."),
        "why-not": ("recall.why_not", "Say why a recall does not show a record."),
        "explain": ("recall.explain", "Say why a past prompt did or did not hold a record."),
        "receipts": ("recall.receipts", "List past recalls, or show one."),
        "retention": ("recall.retention", "Show or set how long receipts are kept."),
        "follow-up": ("read.follow_up", "Show what became of a past recall's records."),
        "index": ("recall.index", "Embed and index what is new, ahead of the next recall."),
    },
    "Read": {
        "get": ("read.get", "Show a record, its status and why."),
        "history": ("read.history", "List a record's versions."),
        "provenance": ("read.provenance", "List what a record rests on."),
        "impact": ("read.impact", "List what rests on a record, and who was misled by it."),
        "records": ("read.records", "List records."),
        "events": ("read.events", "List events as the ledger holds them."),
        "scopes": ("read.scopes", "List the store's scopes."),
        "position": ("read.position", "Show where the ledger ends."),
    },
    "Review": {
        "consolidate": ("review.consolidate", "Run the night's jobs now, and report what changed."),
        "last-night": ("review.last_night", "Show the latest night's report."),
        "nights": ("review.nights", "Show the reports of earlier nights."),
        "review-queue": ("review.review_queue", "List what awaits a person."),
        "mark-seen": ("review.mark_seen", "Take a record out of the review queue, and leave it as it is."),
        "rule": ("review.rule", "Promote, limit, dispute or archive a record."),
        "rules": ("rules.rules", "List, add, edit, retire, bind and sync the standing rules."),
        "accept": ("review.accept", "Put a suggestion into use."),
        "dismiss": ("review.dismiss", "Turn a suggestion down."),
        "pin": ("review.pin", "Make a record a rule."),
        "unpin": ("review.unpin", "Make a rule an ordinary record again."),
    },
    "Trials": {
        "start-trials": ("trials.start_trials", "Withhold lessons at random, to measure which help."),
        "stop-trials": ("trials.stop_trials", "Withhold nothing from now on."),
        "trials": ("trials.trials", "Show what each lesson does for the outcome."),
    },
    "Improve": {
        "replay": ("improve.replay", "Run logged recalls or reviews again under a candidate policy."),
        "policy": ("improve.policy", "Show the live policy and its offers; promote, undo, opt in."),
        "eval": ("improve.evaluate", "Grade recall on a gold set."),
        "compare": ("compare.compare", "Run your agent with memory and without; judge; report."),
        "choose": ("improve.choose", "Recommend one of several procedures, by their outcomes."),
    },
    "Serve": {
        "serve": ("serve.serve", "Serve the store over HTTP."),
        "mcp": ("agents.mcp", "Serve a scope to an MCP client over stdio."),
        "hook": ("agents.hook", "Give a coding agent a memory: `hook install` sets it up."),
        "worker": ("serve.worker", "Run the night's jobs for every scope, on Celery."),
        "keys": ("serve.keys", "Make, list and revoke API keys."),
        "migrate": ("serve.migrate", "Make or upgrade the store's tables."),
    },
    "Audit": {
        "doctor": ("audit.doctor", "Look for lag, unused records and other silent failures."),
        "desk": ("desk.desk", "See what memory has learnt, and decide, in a browser."),
        "diff": ("read.diff", "List the beliefs that changed between two moments."),
        "verify": ("audit.verify", "Check every hash and payload."),
        "checkpoint": ("audit.checkpoint", "Sign the ledger's head, to keep elsewhere."),
        "export": ("audit.export", "Write the whole scope to a file."),
        "backup": ("audit.backup", "Copy the whole store to a new folder, while it is in use."),
        "restore": ("audit.restore", "Put a backup into a new or empty store."),
        "forget": ("audit.forget", "Erase a statement, with the replies that repeat it."),
        "erase": ("audit.erase", "Erase a record, a subject, a session or everything."),
        "rebuild": ("audit.rebuild", "Make the read tables again from the ledger."),
    },
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for section in COMMANDS.values() for name in section]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for section in COMMANDS.values():
            if found := section.get(cmd_name.replace("_", "-")):
                module, _, name = found[0].rpartition(".")
                command: click.Command = getattr(import_module(f"afterword.cli.{module}"), name)
                return command
        return None

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Click ends quietly
        except (AfterwordError, OSError) as error:
            raise click.ClickException(str(error)) from error

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in COMMANDS.items():
            with formatter.section(title):
                formatter.write_dl([(name, summary) for name, (_, summary) in section.items()])


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.option("--store", help="A folder or a URL.  [default: $AFTERWORD_STORE, else your data folder]")
@click.option(
    "--scope",
    envvar="AFTERWORD_SCOPE",
    show_envvar=True,
    help="Whose memory.  [default: this project's, else default]",
)
@click.option("--actor", default="cli", envvar="AFTERWORD_ACTOR", show_envvar=True, help="Who is writing.")
@click.option("-v", "--verbose", is_flag=True, help="Log what is going on, to stderr.")
@click.version_option(package_name="afterword")
def afterword(store: str | None, scope: str, actor: str, verbose: bool) -> None:
    """An event-sourced memory ledger for AI agents."""
    logging.basicConfig(stream=sys.stderr, format="%(levelname)s %(message)s")
    logging.getLogger("afterword").setLevel(logging.INFO if verbose else logging.WARNING)
