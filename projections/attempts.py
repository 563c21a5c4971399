"""The outcome that `learn` gave a procedure follows its episode, when that is revised or corrected."""

from afterword.ledger.kinds.responses import Correction, Feedback
from afterword.ledger.times import from_micros
from afterword.projections import commands
from afterword.projections.state import Entry
from afterword.projections.transaction import Author, Transaction

METHOD = "learn/1"
SIGNALS = {"success": "helped", "failure": "harmed"}
_CIRCUMSTANCES = ("session", "source", "subject", "context", "meta")


def follow(tx: Transaction, author: Author, earlier: Entry, later: Entry | None) -> None:
    """`earlier` has just been replaced by `later`, or else found wrong."""
    if earlier.kind != "episode":
        return
    report, version = _outcome_of(tx, earlier)
    feedback = _feedback(later) if later else None
    if report:
        _put_right(tx, author, report, later, feedback)
    elif later and feedback and (followed := set(version.event.inputs) & set(later.event.about)):
        procedure = tx.entries.get(followed.pop())
        commands.respond(tx, author, procedure, feedback, method=METHOD, evidence=(later.position,))


def _outcome_of(tx: Transaction, episode: Entry) -> tuple[Entry | None, Entry]:
    """The latest that any version gave, with that version. Otherwise the first, which names what was followed."""
    while not (reports := [one for one in tx.entries.linked(episode.position, "evidence") if one.event.signal]):
        if not episode.event.supersedes:
            return None, episode
        episode = tx.entries.get(episode.event.supersedes[0])
    return reports[-1], episode


def _put_right(
    tx: Transaction, author: Author, report: Entry, later: Entry | None, feedback: Feedback | None
) -> None:
    state = report.state
    if state.erased or state.successors or (state.withdrawn and not tx.entries.get(state.withdrawn).event.method):
        return  # a caller has corrected or erased the outcome itself
    procedure, replacement = tx.entries.get(report.event.about[0]), None
    if later and feedback and procedure.position in later.event.about:
        if report.status == "recorded" and _repeats(feedback, report):
            return
        links = {"evidence": (later.position,), "supersedes": (report.position,), "revision": True}
        teller = _teller(author, report, feedback)
        replacement = commands.respond(tx, teller, procedure, feedback, method=METHOD, **links).position
    if not state.wrong:
        # Not the caller's reason, or erasing that would leave a copy.
        correction = Correction(reason="The episode that it came from has changed.")
        tx.append(author, correction, about=(report.position,), replacement=replacement, method=METHOD)


def _feedback(episode: Entry) -> Feedback | None:
    told = episode.payload
    if not (signal := SIGNALS.get(told.get("outcome", "unknown"))):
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
