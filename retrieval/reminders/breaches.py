"""Whether a call goes against a rule, and what the binding ones say of it. Light to import, for the hooks."""

from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from posixpath import normpath
from typing import Literal, NamedTuple, Protocol

from afterword.retrieval.prompts.markers import DENIAL
from afterword.retrieval.reminders import matching
from afterword.retrieval.reminders.matching import Action
from afterword.retrieval.text import shell
from afterword.retrieval.text.shell import Step

# Their operands are files. Any other program's first operand is taken for a subcommand.
_CHANGE_FILES = frozenset(("rm", "mv", "tee", "touch", "truncate", "chmod", "chown", "sed", "rmdir", "unlink"))
_SETTING_FIRST = ("sed", "chmod", "chown")  # a script, a mode or an owner, and no path
_COPY_FILES = frozenset(("cp", "ln", "rsync", "install"))


class Terms(Protocol):
    """What a binding rule stops."""

    @property
    def decision(self) -> Literal["ask", "deny"]: ...
    @property
    def commands(self) -> Sequence[str]: ...
    @property
    def files(self) -> Sequence[str]: ...


class AnyRule(Protocol):
    """One of `Memory.rules`, or a hook's lighter copy."""

    @property
    def id(self) -> str: ...
    @property
    def text(self) -> str: ...
    @property
    def binding(self) -> Terms | None: ...


class Decision(NamedTuple):
    rule: str
    decision: Literal["ask", "deny"]
    reason: str


def forbidden_by(text: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The commands that a rule quotes and speaks against, and the files that it says to leave alone."""
    files = [path for thing in matching.left_alone(text.lower()) for path in matching.paths(thing)]
    return tuple(matching.banned_commands(text)), tuple(files)


def decide(rules: Iterable[AnyRule], action: Action) -> Decision | None:
    """What the binding rules say of a call before it runs. One that denies it outweighs any that asks."""
    found = [
        Decision(rule.id, terms.decision, f"{DENIAL}: {' '.join(rule.text.split())}")
        for rule in rules
        if (terms := rule.binding) and _is_covered(action, terms, rule.text)
    ]
    return max(found, key=lambda one: one.decision == "deny", default=None)


def broken_by(rules: Iterable[AnyRule], action: Action) -> list[str]:
    """The ids of those that a call goes against: by their binding, or else by what their words plainly forbid."""
    if action.error:  # the call was judged before it ran
        return []
    return [
        rule.id
        for rule in rules
        if (_is_covered(action, rule.binding, rule.text) if rule.binding else matching.forbids(action, rule.text))
    ]


def _is_covered(action: Action, terms: Terms, text: str) -> bool:
    # Not `action.steps`, which stop short of a long command's end and lose the case that tells `-D` from `-d`.
    outer = shell.steps(action.command)
    steps = [*outer, *shell.inner_steps([step for step in outer if not _is_advised(step, text)])]
    for pattern in terms.commands:
        if all(any(_is_instance(step, wanted) for step in steps) for wanted in shell.steps(pattern)):
            return True
    patterns = [pattern.lower().removeprefix("./") for pattern in terms.files]
    return bool(patterns) and any(
        matching.is_within(path, pattern) or (goes_whole and pattern.startswith(f"{path}/"))
        for path, goes_whole in _changed_paths(action)
        for pattern in patterns
    )


def _changed_paths(action: Action) -> Iterator[tuple[str, bool]]:
    """Each with whether all that is below it goes too."""
    if action.file:
        yield action.located(action.file), False
    for step, way in shell.with_folders(action.command):
        verb = step.operands[0] if step.program == "git" and step.operands else step.program
        moves = verb == "mv" and not step.redirected and "-t" not in step.flags
        setting = next((one for one in step.arguments if one[:1] != "-"), "") if verb in _SETTING_FIRST else ""
        for path in _changed_by(step):
            yield normpath(action.from_folder(path)), False
            if path != setting.rstrip("/"):
                yield action.located(*way, path), verb == "rm" or (moves and path != step.operands[-1])


def _is_advised(step: Step, text: str) -> bool:
    """As `uv run pytest` is by a rule against bare `pytest` that tells the agent to use it."""
    return step.words[:1] in (("run",), ("exec",)) and " ".join((step.program, *step.words[:2])) in text


def _is_instance(step: Step, wanted: Step) -> bool:
    """The same program, with every flag that is wanted and every operand, in order."""
    if not fnmatchcase(step.program, wanted.program):
        return False
    flags = step.flags | {flag.lower() for flag in step.flags}
    if not all(matching.has_flag(flags, flag) for flag in wanted.flags):
        return False
    has_subcommand = wanted.operands[:1] and wanted.operands[0].isalpha()
    if (
        has_subcommand
        and step.program not in _CHANGE_FILES | _COPY_FILES
        and wanted.operands[0] not in _leading(step)
    ):
        return False
    rest = iter(step.operands)
    return all(any(fnmatchcase(operand, pattern) for operand in rest) for pattern in wanted.operands)


def _leading(step: Step) -> list[str]:
    """The words that may be its subcommand. One that follows a flag may only be that flag's value."""
    found = []
    for before, word in zip(("", *step.words), step.words, strict=False):
        if not word.startswith("-"):
            found.append(word)
            if not before.startswith("-"):
                break
    return found


def _changed_by(step: Step) -> list[str]:
    if step.only_reads:
        return []
    if step.program == "sed" and not matching.has_flag(step.flags, "--in-place"):
        return step.operands[-1:]  # where its output goes
    if step.program in _CHANGE_FILES or (step.program == "git" and step.operands[:1] in (["rm"], ["mv"])):
        return step.operands
    return step.operands[-1:] if step.redirected or step.program in _COPY_FILES else []
