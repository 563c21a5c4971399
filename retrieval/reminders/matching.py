"""Whether a lesson bears on what an agent is about to do. Each way in which it can must also pass `screening`."""

import re
from collections.abc import Collection, Iterable, Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import dropwhile, pairwise
from posixpath import join, normpath
from typing import NamedTuple

from afterword.retrieval.text import shell
from afterword.retrieval.text.shell import Step
from afterword.retrieval.text.terms import STOP_WORDS, terms
from afterword.retrieval.text.vocabulary import negation

READ = 4_000  # characters that are looked at of a command, and of each end of an error


class _Call(NamedTuple):
    command: str = ""
    file: str = ""
    text: str = ""  # what is written to the file
    error: str = ""
    folder: str = ""  # where the agent works
    project: str = ""  # the top of its project, if that is higher up


class Action(_Call):
    """Not a dataclass, which would be a tenth of a hook's time to import."""

    @cached_property
    def steps(self) -> list[Step]:
        return shell.steps(self.from_folder(self.command[:READ].replace("\\\n", " ")))

    @cached_property
    def inner_steps(self) -> list[Step]:
        """Those that another program runs, such as the `pytest` of `uv run pytest`."""
        return shell.inner_steps(self.steps)

    @cached_property
    def paths(self) -> list[str]:
        """The files that it may change."""
        changing = [step for step in self.steps if not step.only_reads]
        named = [word for step in changing for word in step.operands]
        return [path for path in (self.file and self.located(self.file), *named) if path]

    def located(self, *way: str) -> str:
        """From the project's top, the path that these lead to from the agent's folder."""
        parts = [one.replace("\\", "/") if "\\" in self.folder_signs else one for one in (self.folder, *way)]
        start = max(
            (place for place, one in enumerate(parts) if one[:1] in ("/", "~") or one[1:2] == ":"), default=0
        )
        return self.from_folder(normpath(join(*parts[start:])))

    def from_folder(self, text: str) -> str:
        """In lower case, and with paths named from the project's top, because the folders above it say nothing."""
        if "\\" in self.folder_signs:
            text = text.replace("\\", "/")
        return text.lower().replace(self.folder_signs[0], "") if self.folder_signs else text.lower()

    @cached_property
    def folder_signs(self) -> list[str]:
        """What `from_folder` replaces: the folder, and on Windows the backslash."""
        folder = (self.project or self.folder).lower().rstrip("/\\")
        if "\\" in folder:
            return [folder.replace("\\", "/") + "/", "\\"]
        return [f"{folder}/"] if folder else []

    @cached_property
    def topics(self) -> list[set[str]]:
        """The terms of the file's path, and of each step that does more than read."""
        lines = [" ".join((step.program, *step.words)) for step in self.steps if not step.only_reads]
        return [set(_terms(line)) for line in (self.from_folder(self.file), *lines) if line]

    @cached_property
    def error_phrases(self) -> set[tuple[str, ...]]:
        return phrases(self.error if len(self.error) <= 2 * READ else f"{self.error[:READ]}\n{self.error[-READ:]}")


def _terms(text: str) -> list[str]:
    """Dashes, quotes, arrows and ticks go first, or the tables that spell them in ASCII would have to be loaded."""
    if not text.isascii():
        text = "".join(" " if "\u2000" <= sign <= "\u2bff" else sign for sign in text.replace("’", "'"))
    return terms(text)


def phrases(text: str) -> set[tuple[str, ...]]:
    """Each three terms in a row."""
    words = [term for term in _terms(text) if term.isalpha()]
    return set(zip(words, words[1:], words[2:], strict=False))


_NOT = negation("stop", "instead")
_EDIT = r"(?:edit|modif|chang|touch|writ|overwrit)\w*"
# Most tool calls need neither of these two, so they are compiled when first used.
_AGAINST = rf"{_NOT}(?: (?:ever|just|plain|bare|do|an?|the|with|(?:us|run|call)\w*))* [`'\"]?$"
_NO_EDITS = rf"{_NOT}(?: \w+ly)? (?:hand-)?{_EDIT}(?: \w+ (?:in|under))?((?: [^\s;,]+){{1,4}})"
_FOR = re.compile(r"\b(?:uses?|prefer|always run) [`'\"]?$")
_PHRASE_END = re.compile(r"[`'\"()\n|&;]|[,.:!?](?:\s|$)|\s[-–—]\s")
_PATH = re.compile(r"[\w.*@-]*(?:/[\w.*@-]*)+|[\w.*-]*\.[a-z][\w-]*|\b[a-z]+file\b")
_SIGN_OF_A_PATH = re.compile(r"/|\.[a-z]|file")
_CODE = re.compile(r"`([^`\n]{3,80})`|(\b\w+(?:[._]\w+)+|\b\w+\((?=\)))")
_SIGN_OF_CODE = re.compile(r"[`(_]|\.\w")
_SIGN_OF_AN_EDIT = re.compile(_EDIT)
_ERROR_NAME = re.compile(r"\b(?:E[A-Z]{5,}|[A-Z]{2,}(?:_[A-Z]+)+|[A-Z]+\d{3,})\b")
_ADVERBS = frozenset(("here", "directly", "instead", "without", "unless", "not", "never", "only", "anymore"))


class Mention(NamedTuple):
    step: Step
    against: bool
    advised: bool  # in place of something else: "use this, not that"


def commands(wording: str, program: str) -> Iterator[Mention]:
    """Each place where the program is named, with the words that seem to belong to it."""
    if program not in wording:
        return
    offers_a_choice = is_negative(wording)
    for found in re.finditer(rf"(?<![\w.-])(?:\./)?{re.escape(program)}(?![\w/-]|\.\w)", wording):
        before = wording[: found.start()]
        words = _PHRASE_END.split(wording[found.end() :], maxsplit=1)[0].split()
        if before.count("`") % 2 == 0:
            words = _up_to_prose(words)
        step = Step(program, tuple(words))
        # A command that is quoted whole, beside "never force it", is wrong only for that flag.
        if faults := [flag for flag in sorted(step.flags) if rules_out(wording, flag)]:
            yield Mention(Step(program, (*step.operands, *faults)), against=True, advised=False)
        else:
            yield Mention(step, _against(before), offers_a_choice and bool(_FOR.search(before[-60:])))


def paths(wording: str) -> list[str]:
    if not _SIGN_OF_A_PATH.search(wording):  # most have none, and this is far quicker to find
        return []
    words = filter(_SIGN_OF_A_PATH.search, wording.split())
    return [path.rstrip(".").removeprefix("./") for word in words for path in _PATH.findall(word)]


def is_negative(wording: str) -> bool:
    return bool(re.search(rf"{_NOT}\s", wording))


def prose(wording: str) -> str:
    """Without the commands and paths that it quotes."""
    return re.sub(r"`[^`]*`", " ", wording)


def left_alone(wording: str) -> list[str]:
    """What it says not to edit, in its own words."""
    things = re.findall(_NO_EDITS, wording) if _SIGN_OF_AN_EDIT.search(wording) else []
    return [" ".join(_up_to_prose(thing.split(), skip_first=True)) for thing in things]


def banned_code(wording: str) -> list[str]:
    spans = _CODE.finditer(wording) if _SIGN_OF_CODE.search(wording) else ()
    return [(span[1] or span[2]).removesuffix(")") for span in spans if _against(wording[: span.start()])]


def banned_commands(text: str) -> list[str]:
    """Those that it quotes and speaks against, as they were written."""
    return [span[1] for span in _CODE.finditer(text) if span[1] and _against(text[: span.start()].lower())]


def error_names(wording: str) -> list[str]:
    """Such as `ECONNREFUSED` or `ERR_OSSL_EVP_UNSUPPORTED`."""
    return _ERROR_NAME.findall(wording)


def rules_out(wording: str, word: str) -> bool:
    """As "never commit" does `commit`, and "don't force it" does `--force`."""
    name = word.removeprefix("--")
    places = re.finditer(rf"(?:--|(?<![\w-])){re.escape(name)}\b", wording) if name in wording else ()
    return any(_against(wording[: found.start()]) for found in places)


def _against(before: str) -> bool:
    return bool(re.search(_AGAINST, before[-60:]))


def _up_to_prose(words: list[str], *, skip_first: bool = False) -> list[str]:
    for index, word in enumerate(words):
        if (word in STOP_WORDS or word in _ADVERBS) and not (skip_first and index == 0):
            return words[:index]
    return words


# How plainly a lesson speaks of an action. Zero is not at all.
FORBIDS, NAMES, ECHOES = 1.0, 0.75, 0.5

# Programs that do many things, or are also common words. The name alone says nothing.
_EVERYDAY = frozenset(
    """apt apt-get awk aws az bash brew bun bundle cargo chmod conda cp curl date deno docker dotnet export gcloud
    gh git go gradle helm java just kill kubectl make mix mkdir mv mvn node npm npx open perl php pip pnpm
    poetry python python3 rails read rm ruby sed set sh source sudo systemctl tee terraform touch uv wait yarn
    """.split()  # noqa: SIM905
)
# Their initials mean something else: `git commit -a` amends nothing.
_NEVER_SHORT = frozenset(("--amend", "--dry-run", "--follow-tags", "--hard", "--mirror", "--soft"))
# Subcommands that say nothing without the word after them.
_GROUPS = frozenset(("run", "exec", "compose", "pr", "issue", "pip", "s3", "api", "system", "volume"))
_VAGUE = frozenset(
    terms(
        """add app ask bash bin build change code command create edit error exit fail file get git home index js
        json lib line main make md name need new no not project py python run set sh src test tmp ts tsx use
        user work write"""
    )
)


def forbids(action: Action, text: str) -> bool:
    wording = action.from_folder(text)
    named = ((step, one) for step in action.steps for one in commands(wording, step.program))
    if any(one.against and _is_same(step, one.step, flags=True) for step, one in named):
        return True
    if any(_forbids_in_words(step, wording) for step in action.steps):
        return True
    return _writes_banned_code(action, wording) or _edits_what_to_leave(action, wording)


def bearing(action: Action, text: str, trigger: str = "") -> float:
    if forbids(action, f"{trigger}\n{text}"):
        return FORBIDS
    wording = action.from_folder(f"{trigger}\n{text}")
    named = [(step, one) for step in action.steps for one in commands(wording, step.program)]
    if action.error and _quotes_error(action, f"{trigger}\n{text}"):
        return NAMES
    if any(one.advised and not one.against and set(one.step.words) <= set(step.words) for step, one in named):
        return 0.0  # it is doing as it was told
    named += [(step, one) for step in action.inner_steps for one in commands(wording, step.program)]
    if any(_is_named(step, one) for step, one in named) or _changes_named_file(action, wording):
        return NAMES
    # A lesson that spells out a command has had its say on that program.
    spelt_out = any(one.step.words and (one.against or f"`{step.program}" in wording) for step, one in named)
    if spelt_out:
        return 0.0
    echoed = any(_warns_off(step, wording) for step in action.steps) or _shares_topic(action, text, trigger)
    return ECHOES if echoed else 0.0


def _forbids_in_words(step: Step, wording: str) -> bool:
    """By a flag's name and then the subcommand, as "no force-pushing" does `git push -f`."""
    return any(
        _against(wording[: found.start()])
        for subcommand in telling_subcommands(step)
        for name in flag_names(Step(step.program, tuple(dropwhile(subcommand.__ne__, step.words))))
        if name in wording
        for found in re.finditer(rf"\b{re.escape(name)}[ -](?:an? |the )?{subcommand.removesuffix('e')}", wording)
    )


def flag_names(step: Step) -> list[str]:
    """Of the letters, only `-f` is given a name, and not where a file follows it."""
    names = [flag[2:] for flag in step.flags if flag.startswith("--") and flag[2:]]
    takes_a_file = any(flag == "-f" and paths(word) for flag, word in pairwise(step.words))
    return names + ["force"] * ("-f" in step.flags and not takes_a_file)


def _is_same(step: Step, mention: Step, *, flags: bool) -> bool:
    """The same subcommand, and with `flags`, every flag that is mentioned."""
    wanted = mention.operands[: 2 if _GROUPS.intersection(mention.operands[:1]) else 1]
    if not set(wanted) <= set(step.operands):
        return False
    return not flags or all(has_flag(step.flags, flag) for flag in mention.flags)


def has_flag(flags: Collection[str], flag: str) -> bool:
    """`-f` stands for `--force`, and the reverse."""
    initial = flag.lstrip("-")[:1]
    if flag.startswith("--"):
        return flag in flags or (f"-{initial}" in flags and flag not in _NEVER_SHORT)
    long = (one for one in flags if one not in _NEVER_SHORT)
    return flag in flags or any(re.fullmatch(rf"--{re.escape(initial)}[a-z]+", one) for one in long)


def _is_named(step: Step, mention: Mention) -> bool:
    if mention.against:
        return _is_same(step, mention.step, flags=True)
    if step.only_reads:
        return False
    if step.program not in _EVERYDAY:
        return True
    # With no subcommand to go by, it takes the flags: `rm -rf`.
    return bool(mention.step.words) and _is_same(step, mention.step, flags=not mention.step.operands)


def _warns_off(step: Step, wording: str) -> bool:
    """From its subcommand or a rare flag, without naming the program: "never commit", "no `--no-verify`"."""
    if any(rules_out(wording, word) for word in telling_subcommands(step)):
        return True
    return any(flag in wording for flag in rare_flags(step)) and is_negative(wording)


def telling_subcommands(step: Step) -> list[str]:
    subcommands = step.operands[:1] if step.program in _EVERYDAY and not step.only_reads else []
    return [word for word in subcommands if word.isalpha() and word not in _VAGUE]


def rare_flags(step: Step) -> list[str]:
    return [flag for flag in step.flags if flag.count("-") > 2]


def _writes_banned_code(action: Action, wording: str) -> bool:
    return bool(action.text) and any(
        re.search(rf"(?<!\w){re.escape(code)}", action.text, re.IGNORECASE)
        for code in banned_code(wording)
        if not code.isalpha()
    )


def _edits_what_to_leave(action: Action, wording: str) -> bool:
    for thing in left_alone(wording) if action.file else ():
        if named := paths(thing):
            if any(_is_path(action.paths[0], path) for path in named):
                return True
        elif action.topics[0].intersection([term for term in _terms(thing) if term not in _VAGUE][-1:]):
            return True
    return False


def _changes_named_file(action: Action, wording: str) -> bool:
    named = paths(wording) if action.paths else []
    # A folder or a pattern takes in too much to count for a command's operands.
    return any(
        _is_path(path, one) and (action.file or not re.search(r"\*|/$", one))
        for path in action.paths
        for one in named
    )


def _is_path(path: str, named: str) -> bool:
    if not set(_terms(named)) - _VAGUE and not re.search(r"\w\.\w", named):
        return False  # such as `src/` or `*.py`
    return is_within(path, named)


def is_within(path: str, named: str) -> bool:
    """Whether it is the file that a name or a pattern stands for, or in that folder, at any depth."""
    return any(fnmatchcase(f"/{path}", f"*/{named.strip('/')}{rest}") for rest in ("", "/*"))


def _quotes_error(action: Action, wording: str) -> bool:
    """They share a name or a phrase."""
    if any(name in action.error for name in error_names(wording)):
        return True
    return any(len(set(phrase) - _VAGUE) >= 2 for phrase in phrases(wording) & action.error_phrases)


def _shares_topic(action: Action, text: str, trigger: str) -> bool:
    wording = f"{trigger} {text}".lower()
    if not any(beginning in wording for beginning in beginnings(action)):
        return False
    cue = gist(trigger)
    return covers(map(telling, action.topics), cue, cue | gist(text))


def beginnings(action: Action) -> set[str]:
    """Most lessons have no word in common with it, and to stem them all would take too long."""
    return {term[:4] for topic in action.topics for term in topic - _VAGUE}


def covers(topics: Iterable[set[str]], cue: Collection[str], said: Collection[str]) -> bool:
    """A step holds all that the trigger says, or the lesson holds most of what the step says."""
    for topic in topics:
        shared = len(topic.intersection(said))
        if (cue and topic.issuperset(cue)) or (shared >= 2 and 2 * shared > len(topic)):
            return True
    return False


def gist(wording: str) -> set[str]:
    return telling(set(_terms(prose(wording))))


def telling(found: set[str]) -> set[str]:
    return {term for term in found - _VAGUE if len(term) > 1 and term.isalpha()}
