"""Spotting an agent's own use of our command line to change the rules. It is a courtesy, and not a sandbox."""

import re

from afterword.hooks.target import split_options
from afterword.retrieval.text import shell

# They change a rule, write what could be taken for a person's words, or hand out the means to.
ALTERING = frozenset(
    """accept capture consolidate correct desk dismiss erase forget hook import keys observe pin prepare restore
    revise rule unpin withdraw worker""".split()  # noqa: SIM905
)
_READING_RULES = ("list",)
_US = r"(?i)(?:.*[/\\])?afterword(?:\.exe|@.*|\.__main__)?"


def alters_rules(command: str) -> bool:
    if "afterword" not in command.lower():
        return False
    steps = shell.steps(command)
    for step in (*steps, *shell.inner_steps(steps)):
        words = [step.program, *step.arguments]
        if step.program == "eval" and alters_rules(" ".join(step.arguments)):
            return True
        # Anywhere among the words, since there are many launchers, each with options of its own.
        calls = (words[place + 1 :] for place, word in enumerate(words) if re.fullmatch(_US, word))
        if not step.only_reads and any(map(_alters, calls)):
            return True
    return False


def _alters(arguments: list[str]) -> bool:
    words = split_options(arguments)[1]
    operands = [word for word in words if not word.startswith("-")]
    if not operands or (words[-1] == "--help" and not words[-2].startswith("-")):
        return False
    if operands[0] == "rules":
        return bool(operands[1:]) and operands[1] not in _READING_RULES
    return (
        operands[0] in ALTERING
        or bool({"--pinned", "--supersedes"} & {word.partition("=")[0] for word in words})
        or operands[0].startswith(("$", "`"))
    )
