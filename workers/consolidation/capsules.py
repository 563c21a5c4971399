"""The job that says where each finished session's work was left, in a few of its own sentences."""

import re
from collections.abc import Sequence
from pathlib import PureWindowsPath

from afterword.ledger.kinds.interpretations import Capsule
from afterword.projections.state import Entry
from afterword.retrieval.text.sentences import excerpt, quotable_sentences
from afterword.retrieval.text.specificity import is_specific
from afterword.workers.consolidation.derived import draw, resting_on
from afterword.workers.consolidation.transcript import Session, Turn, finished_sessions
from afterword.workers.night.context import Job, JobContext

_READ_AT_EACH_END = 500  # or a session that never ends would cost more each night
_MOST_FILES = 5

_FILLER = re.compile(
    r"^\W*(?:let me|let's (?:see|check|look)|now (?:let|I)|here(?:'s| is| are)|thank|sorry|I(?:'m| am) sorry"
    r"|I apologi|I understand|you(?:'re| are) welcome)"
    r"|^\[.*\]$|^(?:\w+, )?if you\b|\bI hope\b|let me know|feel free|anything else",
    re.IGNORECASE,
)
_NO_PROSE = re.compile(
    r"""^[^\w`*"“(/¿¡]| :?= |[{};]$"""
)  # a terminal's line, code, or the end of a text that was cut


def write_capsules(night: JobContext) -> None:
    slight = sum(not _write_capsule(night, session) for session in finished_sessions(night))
    if slight:
        night.note(f"Finished sessions that do not show where any work was left: {slight}.")


def _write_capsule(night: JobContext, session: Session) -> bool:
    text, quoted = summary(session.observations(at_each_end=_READ_AT_EACH_END))
    if not quoted:
        return False
    capsule = Capsule(text=text, session=quoted[0].payload["session"], **resting_on(quoted))
    name, why = f"capsule/{session.token}", "The session has finished."
    draw(night, name, capsule, why=why, outdates=lambda earlier: earlier.payload["text"] != text)
    return True


def summary(observations: Sequence[Entry]) -> tuple[str, list[Entry]]:
    """What was asked first and last, how that stood at the end, and the files changed. With what it quotes.

    A chat in which nothing was done has no such thing, and its messages serve recall better than a digest would.
    """
    every = [Turn.of(entry) for entry in observations]
    turns = [
        turn for turn in every if not turn.entry.payload.get("meta", {}).keys() & {"agent", "summary", "pasted"}
    ]
    requests = [(turn, _request(said)) for turn in turns if (said := _telling(turn.typed))]
    unanswered = [requests.pop()] if requests and requests[-1][0] is turns[-1] else []
    if not requests or not any(turn.tool for turn in turns):
        return "", []
    if not (ending := _ending(turns[turns.index(requests[-1][0]) + 1 :])):
        return "", []
    asked = zip(("Asked", "Then asked"), requests[:1] + requests[1:][-1:], strict=False)
    rows = [*((turn, f"{label}: {text}") for label, (turn, text) in asked), ending]
    rows += [(turn, f"No reply yet to: {text}") for turn, text in unanswered]
    done = [turn for turn in every if turn.role == "tool" and not (turn.only_reads or turn.failed or turn.refused)]
    files = {_name(turn): turn for turn in reversed(done) if turn.file}
    quoted = [turn.entry for turn in (*(turn for turn, _ in rows), *list(files.values())[:_MOST_FILES])]
    lines = [text for _, text in rows]
    if files:
        more = f" and {len(files) - _MOST_FILES} more" if len(files) > _MOST_FILES else ""
        lines.append(f"Files changed: {', '.join(list(files)[:_MOST_FILES])}{more}")
    return "\n".join(lines), quoted


def _ending(since: Sequence[Turn]) -> tuple[Turn, str] | None:
    """The agent's last report with any question that it left open, or else its last step."""
    for turn in reversed(since):
        if (turn.command or turn.file) and not turn.only_reads:
            step = f"`{excerpt(turn.bare_command, 80)}`" if turn.command else f"a change to {_name(turn)}"
            result = ", which was stopped" if turn.never_ran else ", which failed" if turn.failed else ""
            return turn, f"Last step: {step}{result}"
        if turn.role == "assistant" and turn.is_speech:
            # List items and labels mean little apart from what follows or leads to them.
            whole = [one for one in _telling(turn.text) if one.rstrip('*`"”)').endswith((*".!?。",))]
            if whole:
                chosen = whole[:1] + ([one for one in whole[1:] if one.endswith("?")][-1:] or whole[1:2])
                return turn, f"The agent said: {' '.join(map(excerpt, chosen))}"
    return None


def _request(said: Sequence[str]) -> str:
    """The first sentence that is more than a heading or a lead-in."""
    return excerpt(next((one for one in said if len(one.split()) > 3 and not one.endswith(":")), said[0]))


def _name(turn: Turn) -> str:
    return PureWindowsPath(turn.file).name  # which knows both separators


def _telling(text: str) -> list[str]:
    sentences = (one for one in quotable_sentences(text) if not (_FILLER.search(one) or _NO_PROSE.search(one)))
    return [one for one in sentences if is_specific(one, least=2)]


CAPSULES = Job("capsules", 1, write_capsules)
