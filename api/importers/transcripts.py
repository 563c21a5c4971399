"""What the readers of Codex CLI's, Gemini CLI's and Cursor's transcripts share: a session's steps, in order."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from afterword.conversations import Fields, Piece, observations
from afterword.importers.reading import Reading, as_it_stands
from afterword.projections.write.intake import Step, digest, key_of

INSERTED = "notices and context that the client inserted"
BOOKKEEPING = "the client's bookkeeping lines"
LENGTH_OF_UNIQUE_ID = 24
# Clients put what they add to a turn in tags, and each release has new ones.
TAGGED = re.compile(r"^[ \t]*<([a-zA-Z][\w-]*)(?: [^<>\n]*)?>(.*?)</\1>", re.DOTALL | re.MULTILINE)

_LONGEST_TYPED = 500  # characters, past which Gemini CLI itself folds a paste away
_PATCHED_FILE = re.compile(r"\*\*\* (?:Add|Update|Delete) File: (.+?)(?:\\n|$)", re.MULTILINE)
_FILE_ARGUMENTS = ("absolute_path", "target_file", "target_notebook")


def is_tagged(text: str) -> bool:
    """Whether it holds nothing outside tags."""
    return text.lstrip().startswith("<") and not TAGGED.sub("", text).strip()


def paste_mark(speaker: str, text: str) -> Fields:
    """These clients mark no paste. But Enter sends what is typed, so that is seldom more than one short line."""
    is_long = len(text) > _LONGEST_TYPED or len(text.strip().splitlines()) > 1
    return {"may_be_pasted": True} if speaker == "user" and is_long else {}


class Transcript:
    """One session, or one subagent's part in it. `where` and `at` are those of the line being read."""

    def __init__(self, reading: Reading, session: str, agent: str | None = None) -> None:
        self.reading, self.conversation = reading, reading.conversation()
        self.where = ""
        self.at: object = None
        self._session, self._agent = session, agent
        self._times = Counter(reading.earlier)  # that each name has come
        self._steps: list[Step] = []
        self._rewound: set[int] = set()

    @property
    def position(self) -> int:
        return len(self._steps)

    def say(self, role: str, content: object, identity: str | None = None, **meta: object) -> None:
        for piece in self.conversation.pieces({"role": role, "content": content}):
            # A subagent's task is written by the agent that started it.
            speaker = "assistant" if self._agent else piece.speaker
            marked = piece.meta | meta | paste_mark(speaker, piece.text)
            self._add(replace(piece, speaker=speaker, meta=marked), identity, piece.speaker)

    def call(self, tool: str, arguments: object, call_id: str | None = None) -> Fields:
        """Gives the call's `meta`, which its result will repeat."""
        piece = self.conversation.call({"name": tool, "input": arguments, "id": call_id})
        named = [arguments.get(name) for name in _FILE_ARGUMENTS] if isinstance(arguments, dict) else []
        is_patch = piece.meta.get("command", "apply_patch").startswith("apply_patch")
        patched = _PATCHED_FILE.findall(piece.text) if is_patch else []
        if file := next(filter(None, [*named, *patched]), None):
            piece.meta.setdefault("file", self.reading.masker(str(file)))
        self._add(piece, call_id, "call")
        return piece.meta

    def result(self, call_id: str | None, output: object, failed: bool | None, **meta: object) -> None:
        """Where `failed` is None, the output's own words decide."""
        flag = {} if failed is None else {"is_error": failed}
        for piece in self.conversation.result({"call_id": call_id, "content": output, **flag}):
            self._add(replace(piece, speaker="tool", meta=piece.meta | meta), call_id, "result")

    def refusal(self, call_id: str | None) -> None:
        self.result(call_id, "(refused by the user)", False, refused=True)

    def rewind(self, start: int) -> None:
        """Takes back all that was added since `position` was `start`."""
        self._rewound.update(range(start, self.position))

    def steps(self) -> Iterator[Step]:
        return as_it_stands(((step, n in self._rewound) for n, step in enumerate(self._steps)), self.reading)

    def _add(self, piece: Piece, identity: str | None, part: str) -> None:
        # A session that is forked repeats its parent's lines, under the same ids.
        within = None if len(identity or "") >= LENGTH_OF_UNIQUE_ID else self._session
        name = digest(within, identity or piece.text, part)
        if identity and name in (self.reading.earlier or ()):  # it may be an earlier line, written again
            self.reading.look_back()
        self._times[name] += 1
        self.reading.named.append((self.where, name))
        key = key_of(self.reading.format, name if self._times[name] == 1 else f"{name}-{self._times[name]}")
        # So may a subagent, whose copy of a person's turn must not take the key of the turn itself.
        own = f"{key}-{digest(self._agent)[:8]}" if self._agent else key
        meta = self.reading.origin(identity) | ({"agent": self._agent} if self._agent else {})
        for fields in observations(piece, own, session=self._session, at=self.at, meta=meta):
            former = (key,) if self._agent and not within else ()
            self._steps.append(Step(fields=fields, where=self.where, former_keys=former))
