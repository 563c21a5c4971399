"""What an agent is about to do, or has just failed to do."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from afterword.retrieval.words import terms

READ = 4_000  # characters that are looked at of a command, and of each end of an error

_HEREDOC = re.compile(r"<<-?\s*(['\"]?)(\w+)\1([^\n]*).*?(?:\n\s*\2\b|\Z)", re.DOTALL)
# Quoted text with a space in it is a message, a pattern or a script, and names no command.
_QUOTED = re.compile(r"'[^']*'|\"(?:\\.|[^\"\\])*\"")
_DISCARDED = re.compile(r"\d?>&\d|[\d&]?>+\s*/dev/null|(?<!\S)#[^\n]*")
_SEPARATOR = re.compile(r"&&|\|\||[|;&\n()`]")
_OPENER = re.compile(r"\w+=.*|\d+[smh]?|env|time|timeout|nice|nohup|exec|xargs|do|then|else|if|while|!|\{|-.*")
_RUNNER = re.compile(r"sudo|npx|bunx|uvx|(?:ba|z)?sh|python3?(?: -m)?|node|\S+ (?:run|exec)")
_READERS = frozenset(
    """cat cd diff du echo file find for grep head jq less ls printf pwd rg sleep sort stat tail test tr tree
    true uniq wc which""".split()  # noqa: SIM905
)
_GIT_READERS = frozenset(("status", "diff", "log", "show", "blame", "grep"))


@dataclass(frozen=True)
class Step:
    """One program, and the words after it."""

    program: str
    words: tuple[str, ...]

    @cached_property
    def flags(self) -> set[str]:
        found = set()
        for word in self.words:
            if word.startswith("--"):
                found.add(word.partition("=")[0])
            elif word.startswith("-"):
                found |= {f"-{letter}" for letter in word[1:]}
        return found

    @cached_property
    def operands(self) -> list[str]:
        return [word.removeprefix("./").rstrip("/") for word in self.words if not word.startswith("-")]

    @cached_property
    def only_reads(self) -> bool:
        if any(">" in word for word in self.words):
            return False
        if self.program == "git":
            return bool(_GIT_READERS.intersection(self.operands[:1]))
        return self.program in _READERS or (self.program == "sed" and "-i" not in self.flags)


@dataclass(frozen=True)
class Action:
    command: str = ""
    file: str = ""
    text: str = ""  # what is written to the file
    error: str = ""
    folder: str = ""  # where the agent works

    @cached_property
    def steps(self) -> list[Step]:
        line = _HEREDOC.sub(r"\3", self.from_folder(self.command[:READ].replace("\\\n", " ")))
        line = _QUOTED.sub(
            lambda quoted: quoted[0][1:-1] if re.fullmatch(r".[\w./*@=:-]*.", quoted[0]) else "", line
        )
        parts = _SEPARATOR.split(_DISCARDED.sub(" ", line))
        return [step for part in parts if (step := _step(part.split()))]

    @cached_property
    def inner_steps(self) -> list[Step]:
        """Those that another program runs, such as the `pytest` of `uv run pytest`."""
        return [inner for step in self.steps for inner in _run_by(step)]

    @cached_property
    def paths(self) -> list[str]:
        """The files that it may change."""
        changing = [step for step in self.steps if not step.only_reads]
        named = [word.lstrip(">") for step in changing for word in step.operands]
        return [path for path in (self.from_folder(self.file), *named) if path]

    def from_folder(self, text: str) -> str:
        """In lower case, and with paths named from the folder, because those above it say nothing."""
        if "\\" in self.folder_signs:
            text = text.replace("\\", "/")
        return text.lower().replace(self.folder_signs[0], "") if self.folder_signs else text.lower()

    @cached_property
    def folder_signs(self) -> list[str]:
        """What `from_folder` replaces: the folder, and on Windows the backslash."""
        folder = self.folder.lower().rstrip("/\\")
        if "\\" in folder:
            return [folder.replace("\\", "/") + "/", "\\"]
        return [f"{folder}/"] if folder else []

    @cached_property
    def topics(self) -> list[set[str]]:
        """The terms of the file's path, and of each step that does more than read."""
        lines = [" ".join((step.program, *step.words)) for step in self.steps if not step.only_reads]
        return [set(terms(line)) for line in (self.from_folder(self.file), *lines) if line]

    @cached_property
    def error_phrases(self) -> set[tuple[str, ...]]:
        return phrases(self.error if len(self.error) <= 2 * READ else f"{self.error[:READ]}\n{self.error[-READ:]}")


def phrases(text: str) -> set[tuple[str, ...]]:
    """Each three terms in a row."""
    words = [term for term in terms(text) if term.isalpha()]
    return set(zip(words, words[1:], words[2:], strict=False))


def program_name(word: str) -> str:
    name = word.rpartition("/")[2].removesuffix(".exe")
    return re.sub(r"^(python3|pip)[\d.]+$", r"\1", name)


def _step(words: list[str] | tuple[str, ...]) -> Step | None:
    for index, word in enumerate(words):
        if not _OPENER.fullmatch(word):
            return Step(program_name(word), tuple(words[index + 1 :])) if program_name(word) else None
    return None


def _run_by(step: Step) -> Iterator[Step]:
    for taken in (1, 0):
        if _RUNNER.fullmatch(" ".join((step.program, *step.words[:taken]))):
            if inner := _step(step.words[taken:]):
                yield inner
                yield from _run_by(inner)
            return
