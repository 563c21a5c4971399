"""Getting every rule to every agent, once: at a start, after a compaction, in a subagent, and when they change."""

from collections.abc import Callable, Sequence
from functools import cached_property
from hashlib import sha256
from pathlib import Path

from afterword.hooks.clients import DEFAULT
from afterword.hooks.events import Answer, Event
from afterword.hooks.sessions import Session
from afterword.hooks.target import Target
from afterword.retrieval.prompts import markers
from afterword.retrieval.reminders.rules import HEADING, RuleInForce

_FURTHER = "More of the user's standing rules, to follow along with the others:"
_CHANGED = "The user's standing rules have changed. These replace Afterword's earlier lists, in AGENTS.md too:"
_NONE_LEFT = "The user has retired the standing rules that Afterword listed, here or in AGENTS.md."
_LEFT_OUT = "There was no room for {} more. Run `afterword rules` and follow those too."
_FRAME = 400  # bytes, for the markers, the heading and the last line
_GEMINIS_SUMMARY, _GEMINIS_REWINDS = b"<state_snapshot>", (b'"$rewindTo":', b'"removeIds":')
_NO_RULES_ID = (
    "unknown"  # an agent that is noted to hold it seems to hold an ended rule, and gets the whole list anew
)
_BEFORE_DELEGATION = "rules before a subagent"


class Reader:
    """The agent, or the one of its subagents that an event is about."""

    def __init__(self, event: Event, target: Target) -> None:
        self._event, self._target = event, target
        self.session, self._list = Session(target, event.session), f"rules {event.subagent}"

    def rules(self) -> list[RuleInForce]:
        """All that it should hold."""
        from afterword.hooks.reminding import rules_of

        return rules_of(self._target)

    def holds(self) -> set[str]:
        """The ids of the rules that it has been given. The list starts with a dash, so as never to be empty."""
        heard = [] if self._event.subagent else self.session.listed(f"heard {self.session.began}")
        return {*self.session.listed(self._list)[1:], *heard}

    @cached_property
    def loads(self) -> Callable[[str], bool]:
        """Tells whether the client loads those words by itself."""
        from afterword.hooks.client_files import instructions, plain

        items = instructions(self._target.client or DEFAULT, Path(self._event.folder or ".").resolve())
        return lambda text: plain(text) in items

    def loaded(self, rules: Sequence[RuleInForce]) -> set[str]:
        return {rule.id for rule in rules if self.loads(rule.text) or self.loads(_bare(rule))}

    def give_all(self, rules: Sequence[RuleInForce], loaded: set[str], heading: str = HEADING) -> Answer:
        given, text, left_out = self.block([one for one in rules if one.id not in loaded], heading)
        self.session.note(self._list, ["-", *loaded, *given], afresh=True)
        notice = (
            f"Afterword: {left_out} of your {len(rules)} rules do not fit in what {self._target.agent.title} lets a"
            " hook add at once, and follow at its next step. To retire or shorten some, see `afterword rules`."
        )
        return Answer(text, notice if left_out else "")

    def give_personal(self) -> Answer:
        """For when the project's cannot be read. Those follow when they can."""
        from afterword.hooks.reminding import personal_rules

        return self.give_all(personal_rules(self._target), set())

    def replace_all(self, rules: Sequence[RuleInForce]) -> Answer:
        if not self._event.subagent:
            self.session.note(f"heard {self.session.began}", (), afresh=True)
        answer = self.give_all(rules, set(), _CHANGED)
        return answer if rules else Answer(f"{markers.OPEN}\n{_NONE_LEFT}\n{markers.CLOSE}")

    def give_changes(self, rules: Sequence[RuleInForce]) -> Answer:
        if not self.session.listed(self._list):
            return self.give_all(rules, set() if self._event.subagent else set(self.session.listed("loaded")))
        listed, held = set(self.session.listed(self._list)), self.holds()
        if held - {one.id for one in rules}:
            return self.replace_all(rules)
        given, text, _ = self.block([one for one in rules if one.id not in held], _FURTHER)
        if new := [*given, *(one.id for one in rules if one.id in held - listed)]:
            self.session.note(self._list, new)
        return Answer(text)

    def block(self, rules: Sequence[RuleInForce], heading: str = HEADING) -> tuple[list[str], str, int]:
        """The ids of those that fit, their text, and how many did not. Binding and new ones are kept first."""
        room, kept = self._target.agent.room - _FRAME, set()
        for rule in sorted(rules, key=lambda one: (bool(one.binding), one.position), reverse=True):
            if (size := len(_bare(rule).encode()) + 1) <= room:
                room -= size
                kept.add(rule.id)
        left_out = len(rules) - len(kept)
        lines = [_bare(rule) for rule in rules if rule.id in kept] + [_LEFT_OUT.format(left_out)] * bool(left_out)
        return list(kept), "\n".join([markers.OPEN, heading, *lines, markers.CLOSE]) if rules else "", left_out

    def begin_delegation(self) -> None:
        """In Gemini CLI a subagent's calls look like its parent's, and take what was meant for that."""
        if not self.session.listed(_BEFORE_DELEGATION):
            self.session.note(_BEFORE_DELEGATION, self.session.listed(self._list))

    def end_delegation(self) -> None:
        if held := self.session.listed(_BEFORE_DELEGATION):
            if held != self.session.listed(self._list):
                self.session.note(self._list, [_NO_RULES_ID])
            self.session.note(_BEFORE_DELEGATION, (), afresh=True)

    def notice_losses(self) -> None:
        """Begins the session anew if the agent may not hold what it was given.

        A chat can be resumed with no start. Gemini CLI tells only its transcript of a compaction or a rewind.
        """
        if not self.session.began:
            self.session.begin(self._event.transcript)
        file = Path(self._event.transcript)
        if self._target.client != "gemini" or not file.is_file():
            return
        read, summary = self.session.listed("transcript") or ["0", "-"]
        with file.open("rb") as transcript:
            transcript.seek(int(read))
            _, found, rest = (new := transcript.read()).partition(_GEMINIS_SUMMARY)
            # It writes the whole history again now and then, and the same summary with it.
            latest = sha256(rest.partition(b"</state_snapshot>")[0]).hexdigest() if found else summary
            if latest != summary or any(mark in new for mark in _GEMINIS_REWINDS):
                loaded = self.session.listed("loaded")
                self.session.begin(self._event.transcript)
                self.session.note("loaded", loaded)
            self.session.note("transcript", [str(transcript.tell()), latest], afresh=True)


def _bare(rule: RuleInForce) -> str:
    """Its line, less the list mark, which would cost a token for each rule."""
    return rule.line.removeprefix("- ")
