"""The outcome that `learn` gave a procedure follows its episode, when that is revised or corrected."""

from afterword.ledger.kinds.responses import Correction, Feedback
from afterword.ledger.times import from_micros
from afterword.projections import commands
from afterword.projections.state import Entry
from afterword.projections.transaction import Author, Transaction

_SIGNALS = {"success": "helped", "failure": "harmed"}
_CIRCUMSTANCES = ("session", "source", "subject", "context", "meta")


def follow(tx: Transaction, author: Author, earlier: Entry, later: Entry | None) -> None:
    """`earlier` has just been replaced by `later`, or else found wrong."""
    report = _outcome_of(tx, earlier) if earlier.kind == "episode" else None
    if report is None:
        return
    procedure, method = tx.entries.get(report.event.about[0]), report.event.method
    replacement = None
    if later and procedure.position in later.event.about and (feedback := _feedback(later)):
        if report.status == "recorded" and _repeats(feedback, report):
            return
        links = {"evidence": (later.position,), "supersedes": (report.position,), "revision": True}
        teller = _teller(author, report, feedback)
        replacement = commands.respond(tx, teller, procedure, feedback, method=method, **links).position
    if not report.state.wrong:
        # Not the caller's reason, or erasing that would leave a copy.
        correction = Correction(reason="The episode that it came from has changed.")
        tx.append(author, correction, about=(report.position,), replacement=replacement, method=method)


def _outcome_of(tx: Transaction, episode: Entry) -> Entry | None:
    """The latest that any version gave, unless a caller has corrected or erased that itself."""
    while not (reports := [one for one in tx.entries.linked(episode.position, "evidence") if one.event.signal]):
        if not episode.event.supersedes:
            return None
        episode = tx.entries.get(episode.event.supersedes[0])
    state = reports[-1].state
    by_a_caller = state.withdrawn and not tx.entries.get(state.withdrawn).event.method
    return None if state.erased or state.successors or by_a_caller else reports[-1]


def _feedback(episode: Entry) -> Feedback | None:
    told = episode.payload
    if not (signal := _SIGNALS.get(told.get("outcome", "unknown"))):
        return None
    circumstances = {name: told[name] for name in _CIRCUMSTANCES if name in told}
    return Feedback.model_validate({**circumstances, "signal": signal, "at": from_micros(episode.event.at)})


def _repeats(feedback: Feedback, report: Entry) -> bool:
    said = Feedback.model_validate(report.payload)
    return all(getattr(feedback, name) == getattr(said, name) for name in ("signal", *_CIRCUMSTANCES))


def _teller(author: Author, report: Entry, feedback: Feedback) -> Author:
    """An outcome that stays the same is still its first teller's word, but a model cannot move help elsewhere."""
    if feedback.signal != report.event.signal:
        return author
    vouched = author.trusted_with_outcomes or feedback.signal == "harmed"
    return Author(author.actor, trusted_with_outcomes=vouched and not report.event.self_reported)
