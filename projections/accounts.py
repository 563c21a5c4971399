"""Feedback that tells what happened becomes an episode of the advice too, so that the next recall has it."""

from afterword.ledger.kinds.catalogue import INTERPRETATIONS
from afterword.ledger.kinds.fields import Ref
from afterword.ledger.kinds.observations import Episode
from afterword.ledger.kinds.responses import Feedback
from afterword.projections import commands
from afterword.projections.state import Entry
from afterword.projections.transaction import Author, Transaction

METHOD = "account/1"

_OUTCOMES = {"helped": "success", "harmed": "failure"}
_SHARED = ("at", "session", "source", "subject", "context", "meta", "task", "worked", "failed", "root_cause")


def report(tx: Transaction, author: Author, target: Ref, feedback: Feedback) -> Entry:
    """Appends feedback, and the episode that it tells of. That rests on it, so one correction takes back both."""
    before = tx.position
    entry = commands.respond(tx, author, target, feedback)
    advice = tx.find(target)
    is_retry = entry.position <= before
    if not is_retry and advice.kind in INTERPRETATIONS and (text := _account(feedback)):
        fields = {name: getattr(feedback, name) for name in _SHARED}
        if advice.event.session_only:
            fields |= {"session": advice.payload["session"], "reach": "session"}
        outcome = _OUTCOMES.get(feedback.signal, "unknown")
        episode = Episode.model_validate({**fields, "text": text, "outcome": outcome, "related": [advice]})
        commands.record(tx, author, episode, evidence=(entry.position,), method=METHOD)
    return entry


def _account(feedback: Feedback) -> str | None:
    """A note on a mere reaction is an opinion, and tells of no attempt."""
    told = [*filter(None, (feedback.task, *feedback.failed, *feedback.worked, feedback.root_cause))]
    if not told and feedback.signal not in _OUTCOMES:
        return None
    return feedback.note or next(iter(told), None)
