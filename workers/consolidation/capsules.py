"""The job that says where each finished session's work was left, in a few lines."""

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
# A terminal's line, code, or the end of a text that was cut.
_NO_PROSE = re.compile(r"""^[^\w`*"“(/¿¡]| :?= |[{};]$""")
# The message's first line, in quotes or in a here-document.
_COMMIT = re.compile(
    r"""\bgit commit\b[^\n"'|;&]* -\w*m *(["'])(?:\$\(cat <<\S+\s+)?+(?P<subject>(?!\$)(?:\\.|(?!\1)[^\n])+)"""
)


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
    """How the last request stood at the end, what was committed, and the files changed. With what it quotes.

    It quotes no request, which the next agent could take for an order. A chat in which nothing was done has no
    capsule, since its messages serve recall better than a digest would.
    """
    every = [Turn.of(entry) for entry in observations]
    turns = [
        turn for turn in every if not turn.entry.payload.get("meta", {}).keys() & {"agent", "summary", "pasted"}
    ]
    requests = [place for place, turn in enumerate(turns) if _telling(turn.typed)]
    answered = [place for place in requests if place < len(turns) - 1]
    if not (answered and any(turn.tool for turn in turns) and (ending := _ending(turns[answered[-1] + 1 :]))):
        return "", []
    done = [turn for turn in every if turn.role == "tool" and not (turn.only_reads or turn.failed or turn.refused)]
    commits = [(turn, subject) for turn in done if (subject := _committed(turn.command))]
    files = {_name(turn): turn for turn in reversed(done) if turn.file}
    last = ending[0]
    if not (last.is_speech or last.failed or commits or files):  # a command alone says nothing of the work
        return "", []
    rows = [*((turn, f"Last commit: {excerpt(subject)}") for turn, subject in commits[-1:]), ending]
    if commits and commits[-1][0] is last:
        rows.pop()
    quoted = [turn.entry for turn in (*(turn for turn, _ in rows), *list(files.values())[:_MOST_FILES])]
    lines = [text for _, text in rows]
    if files:
        more = f" and {len(files) - _MOST_FILES} more" if len(files) > _MOST_FILES else ""
        lines.append(f"Files changed: {', '.join(list(files)[:_MOST_FILES])}{more}")
    if requests != answered:
        lines.append("The user's last message got no reply.")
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
                chosen = whole[:2] + [one for one in whole[2:] if one.endswith("?")][-1:]
                return turn, f"The agent said: {' '.join(map(excerpt, chosen))}"
    return None


def _committed(command: str) -> str:
    """A repository that the same command makes is for an experiment."""
    found = _COMMIT.search(command)
    return found["subject"] if found and "git init" not in command else ""


def _name(turn: Turn) -> str:
    return PureWindowsPath(turn.file).name  # which knows both separators


def _telling(text: str) -> list[str]:
    sentences = (one for one in quotable_sentences(text) if not (_FILLER.search(one) or _NO_PROSE.search(one)))
    return [one for one in sentences if is_specific(one, least=2)]


CAPSULES = Job("capsules", 2, write_capsules)
