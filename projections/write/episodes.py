"""Keeps episodes and outcomes in step when either is written, revised or corrected."""

from collections.abc import Mapping
from typing import Any

from afterword.ledger.kinds.catalogue import INTERPRETATIONS
from afterword.ledger.kinds.fields import Ref
from afterword.ledger.kinds.interpretations import Lesson
from afterword.ledger.kinds.observations import Episode
from afterword.ledger.kinds.responses import Correction, Feedback
from afterword.ledger.times import from_micros
from afterword.projections import lineage
from afterword.projections.outcomes import LEARNT
from afterword.projections.records import text_of, wording
from afterword.projections.state import Entry, latest_wording
from afterword.projections.write import authority, commands
from afterword.projections.write.commands import Amendment
from afterword.projections.write.transaction import Author, Transaction

SIGNALS = {"success": "helped", "failure": "harmed"}
CIRCUMSTANCES = ("session", "source", "subject", "context", "meta")
BOUNDS = ("reach", "valid_until")
# A later version's session is only where it was written, so it never moves the outcome.
_MOVING = ("source", "subject", "context")


def follow(tx: Transaction, author: Author, earlier: Entry, later: Entry | None) -> None:
    """`earlier` has just been replaced by `later`, or else found wrong."""
    if earlier.kind != "episode":
        return
    if earlier.state.wrong:
        _draw_again(tx, author, earlier)
    report, version = _outcome_of(tx, earlier)
    retold = next((one for one in map(tx.entries.get, version.event.evidence) if one.event.outcomes), None)
    if later and (behind := report or retold):
        authority.check_retelling(author, behind, earlier, later)
    if report is None and earlier.state.wrong:
        # An account rests on its feedback. So taking that back cascades, which a revision must not do.
        report = retold
    if report:
        if later is None and (later := standing_after(tx, earlier)):
            earlier = later  # this caller has changed nothing in it
        feedback = _feedback(author, report.payload, earlier, later) if later else None
        _put_right(tx, author, report, later, feedback)
    elif later and (followed := set(version.event.inputs) & set(later.event.about)):
        told = earlier.payload | {"session": version.payload.get("session")}
        if feedback := _feedback(author, told, earlier, later):
            procedure = tx.entries.get(followed.pop())
            commands.respond(tx, author, procedure, feedback, method=LEARNT, evidence=(later.position,))


def _draw_again(tx: Transaction, author: Author, wrong: Entry) -> None:
    """A lesson rests on the first episode that drew it. If it falls with that, later ones may still draw it."""
    for first in tx.entries.linked(wrong.position, "evidence"):
        lesson = latest_wording(tx.entries.get, first.position)
        fell_with_it = lesson.state.withdrawn == wrong.state.withdrawn and not lesson.state.successors
        if not (fell_with_it and first.kind == "lesson" and first.event.method == LEARNT and lesson.body):
            continue
        versions = lineage.line_before(tx.entries.get, lesson)
        naming = [one for version in versions for one in tx.entries.linked(version.position, "about")]
        if any(one.kind in ("withdrawal", "defeater") or one.event.ruling for one in naming):
            continue  # a new version would shed what was held against it
        if episode := next((one for one in naming if _draws(one, versions)), None):
            told = {name: episode.payload.get(name) for name in (*CIRCUMSTANCES, *BOUNDS)}
            told |= {"text": text_of(lesson), "trigger": episode.payload.get("task"), "supersedes": [lesson]}
            given = {name: value for name, value in told.items() if value is not None}
            again = Lesson.model_validate({**given, "at": from_micros(episode.event.at)})
            commands.record(tx, author, again, method=LEARNT, evidence=(episode.position,))


def _draws(episode: Entry, versions: list[Entry]) -> bool:
    """Whether it states the lesson, for the same readers and as long."""
    is_as_bounded = all(episode.payload.get(name) == versions[0].payload.get(name) for name in ("subject", *BOUNDS))
    stated = set(map(wording, episode.payload.get("lessons", ())))
    is_sound = episode.kind == "episode" and episode.status == "recorded"
    return is_sound and is_as_bounded and any(wording(text_of(one)) in stated for one in versions)


def _take_back_what_was_drawn(tx: Transaction, author: Author, wrong: Entry) -> None:
    """Lessons and a procedure rest on the version that drew them, which a later one only retold."""
    for version in lineage.line_before(tx.entries.get, wrong)[1:]:
        drawn = (one for one in tx.entries.linked(version.position, "evidence") if one.kind in INTERPRETATIONS)
        if not (version.state.wrong or version.state.erased) and any(one.event.method == LEARNT for one in drawn):
            correction = Correction(reason="A later version of the episode was found wrong.")
            tx.append(author, correction, about=(version.position,), method=LEARNT)
            _draw_again(tx, author, tx.entries.get(version.position))


def standing_after(tx: Transaction, episode: Entry) -> Entry | None:
    last = lineage.line_after(tx.entries.get, episode)[-1]
    return last if last.is_current else None


def _outcome_of(tx: Transaction, episode: Entry) -> tuple[Entry | None, Entry]:
    """The latest that any version gave, with that version. Otherwise the first, which names what was followed."""
    for version in lineage.line_before(tx.entries.get, episode):
        if reports := [one for one in tx.entries.linked(version.position, "evidence") if one.event.signal]:
            return reports[-1], version
    return None, version


def _put_right(
    tx: Transaction, author: Author, report: Entry, later: Entry | None, feedback: Feedback | None
) -> None:
    state = report.state
    taken_back = tx.entries.get(state.withdrawn).event if state.withdrawn else None
    by_a_caller = taken_back and not taken_back.method and report.position in taken_back.about
    if state.erased or state.successors or by_a_caller:
        return
    procedure, replacement = tx.entries.get(report.event.about[0]), None
    if later and feedback and procedure.position in later.event.about:
        if report.status == "recorded" and _repeats(feedback, report):
            return
        links: dict[str, Any] = {"evidence": (later.position,), "supersedes": (report.position,), "revision": True}
        # An outcome that stays the same is still its first teller's word.
        links["self_reported"] = report.event.self_reported and feedback.signal == report.event.signal
        replacement = commands.respond(tx, author, procedure, feedback, method=LEARNT, **links).position
    if not state.wrong:
        # Not the caller's reason, or erasing that would leave a copy.
        correction = Correction(reason="The episode that it came from has changed.")
        tx.append(author, correction, about=(report.position,), replacement=replacement, method=LEARNT)


def _feedback(author: Author, told: Mapping[str, Any], earlier: Entry, later: Entry) -> Feedback | None:
    """In the circumstances that were `told` before, unless someone trusted with outcomes has changed them."""
    was, now = earlier.payload, later.payload
    if not (signal := SIGNALS.get(now.get("outcome", "unknown"))):
        return None
    moved = [name for name in _MOVING if author.trusted_with_outcomes and was.get(name) != now.get(name)]
    fields = {name: (now if name in moved else told).get(name) for name in CIRCUMSTANCES}
    given = {name: value for name, value in fields.items() if value is not None}
    return Feedback.model_validate({**given, "signal": signal, "at": from_micros(later.event.at)})


def _repeats(feedback: Feedback, report: Entry) -> bool:
    said = Feedback.model_validate(report.payload)
    return all(getattr(feedback, name) == getattr(said, name) for name in ("signal", *_MOVING))


_ACCOUNT = "account/1"

_OUTCOMES = {"helped": "success", "harmed": "failure"}
_SHARED = ("at", "session", "source", "subject", "context", "meta", "task", "worked", "failed", "root_cause")


def report(tx: Transaction, author: Author, target: Ref, feedback: Feedback) -> Entry:
    """Appends feedback, and the episode that it tells of. That rests on it, so one correction takes back both."""
    before = tx.position
    entry = commands.respond(tx, author, target, feedback)
    if entry.position > before:  # or it is a retry
        _add_episode(tx, author, entry)
    return entry


def correct(tx: Transaction, author: Author, target: Ref, asked: Amendment, screen: commands.Screen) -> Entry:
    """Corrects anything. Feedback that takes the place of other feedback gets an episode of its own."""
    before = tx.position
    entry = commands.correct(tx, author, target, asked, screen)
    if entry.position > before:
        wrong = tx.find(target)
        if wrong.kind == "feedback":
            _take_back_retellings(tx, author, wrong)
        later = tx.entries.get(entry.event.replacement) if entry.event.replacement else None
        if later and later.kind == "feedback":
            _add_episode(tx, author, later)
        follow(tx, author, wrong, later)
        if wrong.kind == "episode" and not wrong.state.successors:
            _take_back_what_was_drawn(tx, author, wrong)
    return entry


def revise(
    tx: Transaction,
    author: Author,
    target: Ref,
    changes: Mapping[str, Any],
    screen: commands.Screen,
    *,
    wording_only: bool,
) -> Entry:
    before = tx.position
    entry = commands.revise(tx, author, target, changes, screen, wording_only=wording_only)
    if entry.position > before:
        follow(tx, author, tx.find(target), entry)
    return entry


def _take_back_retellings(tx: Transaction, author: Author, feedback: Entry) -> None:
    """Only an account's first version rests on the feedback, so a correction does not travel to later ones."""
    for first in tx.entries.linked(feedback.position, "evidence"):
        if first.event.method == _ACCOUNT and first.kind == "episode" and (last := standing_after(tx, first)):
            correction = Correction(reason="The feedback that it tells of was wrong.")
            tx.append(author, correction, about=(last.position,), method=_ACCOUNT)


def _add_episode(tx: Transaction, author: Author, entry: Entry) -> None:
    feedback = Feedback.model_validate({**entry.payload, "at": from_micros(entry.event.at)})
    advice = tx.entries.get(entry.event.about[0])
    if advice.kind in INTERPRETATIONS and (text := _account(feedback)):
        fields = {name: getattr(feedback, name) for name in _SHARED}
        if advice.event.session_only:
            fields |= {"session": advice.payload["session"], "reach": "session"}
        outcome = _OUTCOMES.get(feedback.signal, "unknown")
        episode = Episode.model_validate({**fields, "text": text, "outcome": outcome, "related": [advice]})
        commands.record(tx, author, episode, evidence=(entry.position,), method=_ACCOUNT)


def _account(feedback: Feedback) -> str | None:
    """A note on a mere reaction is an opinion, and tells of no attempt."""
    told = [*filter(None, (feedback.task, *feedback.failed, *feedback.worked, feedback.root_cause))]
    if not told and feedback.signal not in _OUTCOMES:
        return None
    return feedback.note or next(iter(told), None)
