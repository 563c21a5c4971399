"""Every command by section: its name, where it is defined, and its line in `--help`."""

COMMANDS: dict[str, dict[str, tuple[str, str]]] = {
    "Start": {
        "demo": ("demo.demo", "Play a short story in a throwaway store."),
    },
    "Write": {
        "observe": ("writing.observe", "Record what happened."),
        "interpret": ("writing.interpret", "Record a lesson, fact, decision or other interpretation."),
        "learn": ("learning.learn", "Record an attempt at a task, with its lessons and steps."),
        "revise": ("writing.revise", "Make a record's next version."),
        "correct": ("writing.correct", "Say that a record was wrong."),
        "withdraw": ("writing.withdraw", "Retire advice that was not wrong."),
        "challenge": ("writing.challenge", "Add a reason to doubt a record."),
        "feedback": ("writing.feedback", "Report a reaction or an outcome."),
        "measure": ("writing.measure", "Record a measurement of a lesson or an intervention."),
        "import": ("importing.import_", "Import transcripts, exports, lesson files and more."),
        "alias": ("writing.alias", "Declare that two subjects are one."),
        "close-session": ("sessions.close_session", "Say that a session is over, so that it can be summed up."),
    },
    "Recall": {
        "recall": ("recalling.recall", "Find what bears on a query."),
        "briefing": ("prompting.briefing", "Print what a new session should know."),
        "prompt": ("prompting.prompt", "Print a past recall's prompt, as it was shown."),
        "cite": ("prompting.cite", "Record which records a model's answer cites."),
        "why-not": ("recalling.why_not", "Say why a recall does not show a record."),
        "receipts": ("recalling.receipts", "List past recalls, or show one."),
        "index": ("recalling.index", "Embed and index what is new, ahead of the next recall."),
    },
    "Read": {
        "get": ("reading.get", "Show a record, its status and why."),
        "history": ("reading.history", "List a record's versions."),
        "provenance": ("reading.provenance", "List what a record rests on."),
        "impact": ("reading.impact", "List what rests on a record."),
        "records": ("reading.records", "List records."),
        "events": ("reading.events", "List events as the ledger holds them."),
        "position": ("reading.position", "Show where the ledger ends."),
    },
    "Review": {
        "consolidate": ("night.consolidate", "Run the night's jobs now, and report what changed."),
        "last-night": ("night.last_night", "Show the latest night's report."),
        "review-queue": ("reviewing.review_queue", "List what awaits a person."),
        "rule": ("reviewing.rule", "Promote, limit, dispute or archive a record."),
    },
    "Serve": {
        "serve": ("serving.serve", "Serve the store over HTTP."),
        "worker": ("worker.worker", "Run the night's jobs for every scope, on Celery."),
        "keys": ("keys.keys", "Make, list and revoke API keys."),
        "migrate": ("serving.migrate", "Make or upgrade the store's tables."),
    },
    "Audit": {
        "doctor": ("diagnosing.doctor", "Look for lag, unused records and other silent failures."),
        "verify": ("auditing.verify", "Check every hash and payload."),
        "checkpoint": ("auditing.checkpoint", "Sign the ledger's head, to keep elsewhere."),
        "export": ("auditing.export", "Write the whole scope to a file."),
        "erase": ("erasing.erase", "Erase a record, a subject, a session or everything."),
        "rebuild": ("auditing.rebuild", "Make the read tables again from the ledger."),
    },
}
