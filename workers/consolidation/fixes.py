"""The job that quotes the fixes of failed commands as lessons, once each."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from afterword.ledger.kinds.interpretations import Lesson
from afterword.projections.state import Entry
from afterword.retrieval.reminders.breaches import broken_by
from afterword.retrieval.reminders.lessons import Lessons
from afterword.retrieval.reminders.matching import Action, flag_names, rules_out
from afterword.retrieval.reminders.rules import RuleInForce
from afterword.retrieval.text import shell
from afterword.retrieval.text.sentences import excerpt
from afterword.workers.consolidation.derived import draw, name_for, resting_on, retire, versions, wake
from afterword.workers.consolidation.transcript import Turn, in_order, is_quotable
from afterword.workers.night.context import Job, JobContext

_RESULTS_BETWEEN = 8
_LONGEST_COMMAND = 200  # a longer one is a script, written for one occasion

_HIDES_FAILURE = re.compile(
    r"\||;|--help\b|--version\b|--dry-run\b|--collect-only\b|--no-verify\b| -k | --deselect"
    r"|\bmake\b.* (?:-n|--just-print)\b"
)
_UNKNOWN_WORD = re.compile(
    r"unknown|unrecognized|invalid|missing script|no rule|no such|not found|not a ", re.IGNORECASE
)
_UNKNOWN_OPTION = re.compile(
    r"(?:unknown|unrecogni[sz]ed|unexpected|invalid|no such) (?:option|flag|argument|switch)", re.IGNORECASE
)
_VERSION = re.compile(r"(?:\w\+\+)?\d+(?:\.\d+){0,2}[a-zA-Z]{0,2}")  # or a port, a count, a size or a time limit
_PROPOSES = re.compile(r"you meant?|similar", re.IGNORECASE)
# A fault that passes by itself, so whatever was done before the next try gets undue credit.
_PASSING = re.compile(
    r"\b(?:service unavailable|bad gateway|gateway time.?out|too many requests|rate.?limit\w*|connection reset"
    r"|temporar(?:y failure|ily)|try again later|econnreset|etimedout|eai_again"
    r"|(?:http\S*|status|code|error):? e?(?:429|50[234]))\b",
    re.IGNORECASE,
)
_PARTICULAR = re.compile(r"[\d/.\"']")
_SETTINGS = re.compile(
    r"(?:\.(?:toml|ini|cfg|conf|ya?ml|env|lock)|package\.json|config\.\w+|Makefile|Dockerfile|requirements.*\.txt)$"
)

_LOOK_BACK = 60  # messages


@dataclass(frozen=True)
class Fix:
    failure: Turn
    success: Turn
    remedies: tuple[Turn, ...] = ()  # what was done in between, if the same command then worked

    @property
    def gist(self) -> list[str]:
        """What went wrong and what mended it, whichever file, branch or number it was tried on."""
        first, _, second = self.failure.program.partition(" ")
        program = first if _PARTICULAR.search(second) else self.failure.program
        if flags := _refused_flags(self.failure, self.success):
            return [program, *flags]
        old, new = (set(turn.bare_command.split()) for turn in (self.failure, self.success))
        changed = sorted(
            word.partition("=")[0] for word in old ^ new if not _PARTICULAR.search(word.partition("=")[0])
        )
        words = (word for step in self.remedies for word in step.bare_command.split()[2:])
        remedies = [step.program or step.file for step in self.remedies]
        named = [
            word
            for word in words
            if not (word.startswith("-") or _PARTICULAR.search(word)) or word in self.failure.fault
        ]
        return [program, *changed, *remedies, *named]

    @property
    def text(self) -> str:
        failed = f"`{self.failure.bare_command}` failed"
        if self.failure.fault:
            failed += f" with “{self.failure.fault}”"
        if not self.remedies:
            return f"{failed}. `{self.success.bare_command}` worked."
        steps = (
            f"`{excerpt(step.bare_command)}`" if step.command else f"a change to `{step.file}`"
            for step in self.remedies
        )
        return f"{failed}. It worked after {' and '.join(dict.fromkeys(steps))}."


def fix_ending_in(success: Turn, before: Sequence[Turn]) -> Fix | None:
    """`before` is the conversation so far, oldest first."""
    if success.role != "tool" or success.failed or success.never_ran or not _is_short(success):
        return None
    results = [turn for turn in before if turn.role == "tool" and not turn.never_ran][-_RESULTS_BETWEEN:]
    if success.only_reads:  # its failures are slips, but for an option that the program does not have
        return next((Fix(one, success) for one in results[-1:] if _refused_flags(one, success)), None)
    between: list[Turn] = []
    found = None
    for result in reversed(results):
        if not result.failed:
            if result.bare_command == success.bare_command:
                break  # it worked then already
            if not result.only_reads:
                between.insert(0, result)
        elif result.is_finding or _PASSING.search(result.fault):
            break  # whatever worked next was everyday work, a narrower check, or luck
        elif _is_worth_keeping(result):
            if result.bare_command == success.bare_command:
                return found or (Fix(result, success, tuple(between)) if _are_remedies(between) else None)
            # The first try is the one that will be made again. With other changes between, the cause is unknown.
            if not between and _is_repair(result, success):
                found = Fix(result, success)
    return found


def _is_short(result: Turn) -> bool:
    return 0 < len(result.bare_command) <= _LONGEST_COMMAND and "\n" not in result.bare_command


def _is_worth_keeping(result: Turn) -> bool:
    return _is_short(result) and not result.only_reads


def _refused_flags(failure: Turn, success: Turn) -> list[str]:
    """Those that the error names, and that the same program then ran without."""
    if not (failure.failed and _is_short(failure) and failure.program == success.program):
        return []
    dropped = set(failure.bare_command.split()) - set(success.bare_command.split())
    return sorted(word for word in dropped & set(re.findall(r"[\w-]+", failure.fault)) if word.startswith("-"))


def _are_remedies(steps: Sequence[Turn]) -> bool:
    """With no step it was chance, and a test that passes after an edit to the code is everyday work."""
    return 0 < len(steps) <= 2 and all(
        _is_worth_keeping(step) if step.command else _SETTINGS.search(step.file) for step in steps
    )


def _is_repair(failure: Turn, success: Turn) -> bool:
    """Whether the second command does the first one's job another way, and not some other job."""
    if len(_HIDES_FAILURE.findall(success.command)) > len(_HIDES_FAILURE.findall(failure.command)):
        return False
    old, new = failure.bare_command.split(), success.bare_command.split()
    dropped = [word for word in old if word not in new]
    added = [word for word in new if word not in old]
    if not dropped:
        if len(old) == 1 and not _runs(success, failure):
            return False
        # A launcher, an earlier step, a variable or an option. A further argument only narrows what is tried.
        return bool(added) and (new[0] != old[0] or new[-len(old) :] == old or added[0].startswith("-"))
    if len(dropped) > len(old) / 2:
        return False
    if dropped == old[:1]:
        # Another program. `ruff src` after `mypy src` is no repair, so the failure must be about the program.
        return old[0] in new[0] or old[0] in failure.text.lower()
    if all(word.startswith("-") for word in dropped):
        return all(_keeps_its_aim(flag, added, failure) for flag in dropped)
    # With another branch, target or script in place of the missing one, it is another job.
    is_unknown = len(dropped) == 1 and _UNKNOWN_WORD.search(failure.fault) and dropped[0] in failure.fault
    return bool(is_unknown) and any(_is_respelt(dropped[0], word, failure) for word in added)


def _runs(success: Turn, failure: Turn) -> bool:
    """A command of one word is also a package or a file, which `rm ./old.sh` names without running it."""
    outer, words = shell.steps(success.bare_command), set(success.bare_command.split())
    ran = {step.program for step in (*outer, *shell.inner_steps(outer))}
    if any(step.program in ran for step in shell.steps(failure.bare_command)):
        return True
    if "/" in failure.bare_command:
        return not words.isdisjoint(("source", ".", "run", "exec"))
    return words.isdisjoint(("install", "add"))


def _keeps_its_aim(flag: str, added: Sequence[str], failure: Turn) -> bool:
    """An option may say what the job is done to, as `--env=staging` does. So it goes only if it was refused."""
    name, _, value = flag.partition("=")
    if (not value and not name.startswith("--")) or f"--no-{name[2:]}" in added:  # letters name no target
        return True
    is_named = name in re.findall(r"[\w-]+", failure.text)
    if others := [word.partition("=")[2] for word in added if word.startswith(f"{name}=")]:
        return _VERSION.fullmatch(value) is not None or _is_respelt(value, others[0], failure)
    return is_named and (not value or bool(_UNKNOWN_OPTION.search(failure.fault)))


def _is_respelt(old: str, new: str, failure: Turn) -> bool:
    """Whether it is the same word but for case, marks, a plural or its letters' order, or the error proposes it."""
    proposed = re.findall(r"[\w:.-]*\w", "".join(_PROPOSES.split(failure.text, maxsplit=1)[1:]))
    was, now = (re.sub(r"[\W_]|s$", "", word.lower()) for word in (old, new))
    return new in proposed[:8] or was == now or (was.isalpha() and sorted(was) == sorted(now))


def quote_fixes(night: JobContext) -> None:
    rules = Lessons(night.scope.store.ledger.run_sql, night.scope.name, night.view.position, now=night.now).rules()
    _retire_forbidden(night, rules)
    new: defaultdict[str | None, list[int]] = defaultdict(list)
    for entry in night.new():
        if entry.kind == "message" and is_quotable(entry) and Turn.of(entry).role == "tool":
            new[entry.payload.get("session")].append(entry.position)
    for session, positions in new.items():
        turns = [Turn.of(entry) for entry in _conversation(night, session, positions[0])]
        for index, turn in enumerate(turns):
            before = turns[max(0, index - _LOOK_BACK) : index]
            fix = fix_ending_in(turn, before) if turn.entry.position > night.cursor else None
            if fix and not _is_forbidden([*fix.remedies, fix.success], rules):
                _quote_fix(night, fix)


def _is_forbidden(steps: Iterable[Turn], rules: Sequence[RuleInForce]) -> bool:
    actions = (Action(command=step.command, file=step.file) for step in steps)
    return any(broken_by(rules, one) or any(_frowns_on(rule.text, one) for rule in rules) for one in actions)


def _frowns_on(rule: str, action: Action) -> bool:
    """As "Never force it when you push" does on `git push -f`. It takes less to drop a fix than to stop a call."""
    wording, words = rule.lower(), set(re.findall(r"[\w-]+", rule.lower()))
    return any(
        rules_out(wording, name) and words.intersection((f"--{name}", step.program, *step.operands))
        for step in action.steps
        for name in flag_names(step)
    )


def _retire_forbidden(night: JobContext, rules: Sequence[RuleInForce]) -> None:
    """A rule is often given just because of what the agent did to get past an error."""
    changed = {entry.position for entry in night.changed()} if rules else ()
    if new := [rule for rule in rules if rule.position > night.cursor or rule.position in changed]:
        for lesson in night.view.select(kinds=["lesson"], actor=night.author.actor, statuses=["provisional"]):
            if lesson.payload.get("meta", {}).get("quoted") == "fix":
                steps = map(Turn.of, night.view.entries(lesson.event.evidence).values())
                if _is_forbidden((step for step in steps if not step.failed), new):
                    retire(night, lesson, "A rule forbids what it advises.")


def _conversation(night: JobContext, session: str | None, first: int) -> list[Entry]:
    """From a little before the position `first`. Messages with no session are read as one conversation."""
    select = night.view.select
    earlier = select(kinds=["message"], session=session, before=first, limit=_LOOK_BACK, newest_first=True)
    entries = earlier + select(kinds=["message"], session=session, after=first - 1)
    return in_order(one for one in entries if is_quotable(one) and one.payload.get("session") == session)


def _quote_fix(night: JobContext, fix: Fix) -> None:
    turns = [fix.failure, *fix.remedies, fix.success]
    action = {name: value for name in ("tool", "command", "file") if (value := getattr(fix.failure, name))}
    lesson = Lesson(
        text=fix.text,
        trigger=fix.failure.action,
        reasoning="Seen in one session. That this is what fixed it has not been tested.",
        session=fix.success.entry.payload.get("session"),
        meta={"quoted": "fix", **action},
        **resting_on([turn.entry for turn in turns]),
    )
    # The first release named a fix after its whole command lines.
    whole = name_for("fix", (turn.bare_command or turn.file for turn in turns))
    name = whole if versions(night.view, whole) else name_for("fix", fix.gist)
    draw(night, name, lesson, why="A command failed and was then fixed.")
    wake(night, name, fix.success.entry, "The same command failed and was fixed in the same way again.")


QUOTED_LESSONS = Job("quoted-lessons", 1, quote_fixes)
