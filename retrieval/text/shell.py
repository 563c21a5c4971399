"""Reading a shell command: which programs it runs, and whether they change anything.

Any text will do, so `shlex` only takes the quotes off single words. On a whole line it refuses an open quote,
takes a quoted `;` for an operator, and knows neither here-documents nor substitutions.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import dropwhile, pairwise
from typing import NamedTuple

_HEREDOC = r"(?s)(?<!<)<<-?[ \t]*(['\"]?)(\w+)\1([^\n]*).*?(?:\n[ \t]*\2\b|\Z)"
_SUBSTITUTION = r"[$<>]\((?:[^()]|\([^()]*+\))*+\)|`[^`]*+`"
_TOKEN = re.compile(
    r"(?P<idle>\\\n|#[^\n]*|\d?>&[\d-]|[\d&]?>+\s*/dev/null)"
    r"|(?P<pipe>\|(?!\|)&?)|(?P<output>[\d&]?>++(?!\()[|&]?)|(?P<end>&&|\|\||[;&\n()])"
    rf"""|(?P<word>(?:{_SUBSTITUTION}|'[^']*+'|"(?:\\[\s\S]|[^"\\])*+"|\\.|[^\s|&;()>\\])++)"""
)
_KEYWORDS = frozenset(("if", "then", "elif", "else", "fi", "for", "while", "until", "do", "done", "{", "}"))
# What may stand before a program's name.
_OPENER = re.compile(r"\w+=.*|\d+[smh]?|env|time|timeout|nice|nohup|exec|xargs|!|-.*", re.DOTALL)
_SHELLS = frozenset(("sh", "bash", "zsh"))
_LAUNCHERS = _SHELLS | {"sudo", "npx", "bunx", "uvx", "python", "python3", "node", "command"}
_TAKE_A_VALUE = frozenset(  # of the launchers' options
    "--with --project --python --directory --package --group --extra --env-file --from --filter".split()  # noqa: SIM905
)
_READERS = frozenset(
    """[ [[ cat cd cmp diff du echo file find for grep head jq less ls printf pwd rg sed sleep sort stat tail test
    tr tree true type uniq wc which""".split()  # noqa: SIM905
)
_GIT_READERS = frozenset(("status", "diff", "log", "show", "blame", "grep"))
_WRITING_FLAGS = {"sed": ("-i", "--in-place"), "sort": ("-o", "--output")}


class _Parts(NamedTuple):
    program: str
    arguments: tuple[str, ...]  # without their quotes, and with any file that its output goes to
    redirected: bool = False


class Step(_Parts):
    """One program, and the words after it. Not a dataclass, which would be a tenth of a hook's time to import."""

    @cached_property
    def words(self) -> tuple[str, ...]:
        """An argument with a space in it is a message, a pattern or a script, and names nothing."""
        return tuple(word for word in self.arguments if word.split() == [word])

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
    def script(self) -> str | None:
        """The command that it hands to a new shell, as `sh -c` does."""
        if self.program not in _SHELLS or "-c" not in self.flags:
            return None
        after = dropwhile(lambda word: not re.fullmatch(r"-\w*c\w*", word), self.arguments)
        return next((word for word in after if not word.startswith("-")), "")

    @cached_property
    def inner(self) -> list["Step"]:
        """The steps that it runs in turn, such as the `pytest` of `uv run pytest`."""
        program, rest = self.program, self.arguments
        if self.script is not None:
            return steps(self.script)
        if program == "find":
            starts = [index + 1 for index, word in enumerate(rest) if word in ("-exec", "-execdir", "-ok")]
            return [step for start, end in pairwise([*starts, len(rest)]) if (step := _step(rest[start:end]))]
        if program == "sudo":
            rest = rest[2:] if rest[:1] in (("-u",), ("-g",)) else rest
        elif rest[:1] in (("run",), ("exec",)) and program not in _READERS:
            rest = rest[1:]
        elif program not in _LAUNCHERS or (program == "command" and rest[:1] in (("-v",), ("-V",))):
            return []
        while rest and rest[0].startswith("-"):
            rest = rest[2 if rest[0] in _TAKE_A_VALUE else 1 :]
        return [step] if (step := _step(rest)) else []

    @cached_property
    def only_reads(self) -> bool:
        """In doubt, it does more."""
        program = self.program
        if self.redirected or not self.flags.isdisjoint(_WRITING_FLAGS.get(program, ())):
            return False
        if program == "git":
            elsewhere = self.words[:1] in (("-C",), ("-c",))
            return bool(_GIT_READERS.intersection(self.operands[elsewhere:][:1]))
        if program == "find":
            return "-delete" not in self.words and all(step.only_reads for step in self.inner)
        if program == "sudo" or self.script is not None:
            return bool(self.inner) and all(step.program != program and step.only_reads for step in self.inner)
        return program in _READERS


class _Stage(NamedTuple):
    """What stands between two operators: a step, and any commands that are substituted into it."""

    own: Step | None
    substituted: list[str]
    start: int  # of the pipeline that feeds it
    end: int
    depth: int  # how many brackets are around it
    shared: int  # how many of those are around the stage before it too

    @property
    def steps(self) -> list[Step]:
        within = [step for command in self.substituted for step in steps(command)]
        return [self.own, *within] if self.own else within


def steps(command: str) -> list[Step]:
    return [step for stage in _stages(command) for step in stage.steps]


def inner_steps(outer: Sequence[Step]) -> list[Step]:
    """Those that other programs run, however deep."""
    found = [inner for step in outer for inner in step.inner]
    for step in found:  # which grows as it is read
        found.extend(step.inner)
    return found


def with_folders(command: str, way: tuple[str, ...] = ()) -> Iterator[tuple[Step, tuple[str, ...]]]:
    """Every step, however deep, with the changes of folder that lead to it. One made in a subshell ends with it."""
    ways = [way]  # and one more for each open bracket
    for stage in _stages(command):
        way = ways[stage.shared]
        ways[stage.shared + 1 :] = [way] * (stage.depth - stage.shared)
        for inside in stage.substituted:
            yield from with_folders(inside, way)
        running = [stage.own] if stage.own else []
        for step in running:  # which grows as it is read
            yield step, way
            if step.script is not None:
                yield from with_folders(step.script, way)
            elif step.program == "popd" or (step.program, step.words) == ("cd", ("-",)):
                ways[-1] = way[:-1]
            elif step.program in ("cd", "pushd"):
                ways[-1] = way + step.words[-1:]
            else:
                running += step.inner


def only_reads(command: str) -> bool:
    return all(step.only_reads for step in steps(command))


def acting_part(command: str) -> str:
    """As written, less the looking around before and after: the `rm -r out` of `ls && rm -r out; git status`.

    It is the whole command if no part can stand alone, as in a loop.
    """
    acting = [stage for stage in _stages(command) if not all(step.only_reads for step in stage.steps)]
    if not acting or "<<" in command or not _KEYWORDS.isdisjoint(token[0] for token in _TOKEN.finditer(command)):
        return command
    part = command[acting[0].start : acting[-1].end]
    brackets = "".join(token[0] for token in _TOKEN.finditer(part) if token[0] in ("(", ")"))
    stands_alone = brackets.count("(") == brackets.count(")") and not brackets.startswith(")")
    return part if stands_alone and not part.startswith(">") else command


def without_change_of_folder(command: str) -> str:
    """Lessons on fixes are named after this form of their commands."""
    return re.sub(r"^cd \S+ *(?:&&|;) *", "", command.strip())


def _stages(command: str) -> Iterator[_Stage]:
    if "<<" in command:
        command = re.sub(_HEREDOC, r"\3", command)
    tokens: list[re.Match[str]] = []
    start = None
    depth = shared = 0
    for token in _TOKEN.finditer(command + "\n\n"):  # the first may be escaped
        if token.lastgroup in ("word", "output"):
            start = token.start() if start is None else start
            tokens.append(token)
        elif token.lastgroup != "idle":
            if tokens:
                yield _Stage(*_parts_of(tokens), start or 0, tokens[-1].end(), depth, shared)
                shared = depth
            tokens = []
            depth = max(0, depth + (token[0] == "(") - (token[0] == ")"))
            shared = min(shared, depth)
            if token.lastgroup == "end" and token[0] != ")":
                start = None


def _parts_of(tokens: Sequence[re.Match[str]]) -> tuple[Step | None, list[str]]:
    written = [token[0] for token in tokens if token.lastgroup == "word"]
    redirected = len(written) < len(tokens)
    words = tuple(map(_unquoted, written))
    own = Step(">", words, redirected) if tokens[0].lastgroup == "output" else _step(words, redirected)
    return own, [inside for word in written for inside in _substitutions(word)]


def _step(words: tuple[str, ...], redirected: bool = False) -> Step | None:
    for index, word in enumerate(words):
        if not _OPENER.fullmatch(word) and (word == "for" or word not in _KEYWORDS):
            name = word.rpartition("/")[2].removeprefix("\\").removesuffix(".exe")
            if name.startswith(("python3", "pip")):
                name = re.sub(r"^(python3|pip)[\d.]+$", r"\1", name)
            return Step(name, words[index + 1 :], redirected) if name else None
    return None


def _unquoted(word: str) -> str:
    if "'" in word or '"' in word:
        import shlex

        with suppress(ValueError):  # a quote is left open
            return " ".join(shlex.split(word))
    return word


def _substitutions(word: str) -> Iterator[str]:
    """The commands within it. Single quotes hide them, and double quotes do not."""
    if "(" not in word and "`" not in word:
        return
    in_double_quotes = in_single_quotes = False
    for found in re.finditer(rf"""\\.|['"]|{_SUBSTITUTION}""", word):
        piece = found[0]
        if piece == "'" and not in_double_quotes:
            in_single_quotes = not in_single_quotes
        elif piece == '"' and not in_single_quotes:
            in_double_quotes = not in_double_quotes
        elif in_single_quotes or piece.startswith("$(("):  # the second is arithmetic
            continue
        elif piece.startswith(("`", "$(")) or (piece[0] in "<>" and not in_double_quotes):
            yield piece[1 if piece[0] == "`" else 2 : -1]
