"""Reading lessons from the read tables with a bare driver, and wording a reminder of them.

The SQL is written out because importing SQLAlchemy alone would use up a hook's time. Whatever is shown is read
afresh, so a lesson that was corrected, withdrawn or erased is gone from the very next call.
"""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from afterword.ledger import chain
from afterword.retrieval import block
from afterword.retrieval.prompts.quoting import quote
from afterword.retrieval.reminders.actions import Action
from afterword.retrieval.reminders.matching import bearing
from afterword.retrieval.reminders.screening import Advice, screen
from afterword.retrieval.unasked import STATUSES, is_offered

Query = Callable[[str, Sequence[object]], list[tuple[Any, ...]]]  # parameters are marked `?`

KINDS = ("lesson", "preference")
MOST = 3
_LONGEST = 2_800  # characters in a lesson with its caveats; a longer one is left to recall

_HEAD = "SELECT id, position FROM scopes WHERE name = ?"
_ADVICE = f"""
    SELECT s.position, p.payload FROM states s JOIN payloads p ON p.scope = s.scope AND p.position = s.position
    WHERE s.scope = ? AND s.since <= ? AND s.until > ? AND s.kind IN {KINDS} AND s.status IN {STATUSES}
"""
_AT = """
    SELECT s.position, s.kind, s.status, s.state, e.hash, e.envelope, p.payload FROM states s
    JOIN events e ON e.scope = s.scope AND e.position = s.position
    JOIN payloads p ON p.scope = s.scope AND p.position = s.position
    WHERE s.scope = ? AND s.since <= ? AND s.until > ? AND s.status NOT IN ('withdrawn', 'superseded', 'erased')
    AND s.position IN ({})
"""
_VERSION = """
    SELECT s.state, e.envelope FROM states s JOIN events e ON e.scope = s.scope AND e.position = s.position
    WHERE s.scope = ? AND s.since <= ? AND s.until > ? AND s.position = ?
"""
_LINKS = (
    "SELECT position, relation FROM links WHERE scope = ? AND target = ? AND relation IN ('about', 'contradicts')"
)


class Lesson(NamedTuple):
    id: str
    score: float
    wording: str


class _Row(NamedTuple):
    position: int
    kind: str
    status: str
    state: dict[str, Any]
    hash: bytes
    envelope: bytes
    fields: dict[str, Any]

    @property
    def id(self) -> str:
        return chain.event_id(self.position, self.hash)


class Lessons:
    """A scope's lessons and preferences as they stood at one position: by default, the latest."""

    def __init__(self, query: Query, scope: str, position: int | None = None) -> None:
        self._query = query
        self._scope, head = next(iter(query(_HEAD, (scope,))), (0, 0))
        self.position: int = head if position is None else position

    def advice(self) -> dict[int, Advice]:
        """All that is of `KINDS` and `STATUSES`, by position."""
        rows = self._query(_ADVICE, (self._scope, self.position, self.position))
        payloads = json.loads(b"[%b]" % b",".join(payload for _, payload in rows))  # far quicker than one by one
        return {position: Advice(fields) for (position, _), fields in zip(rows, payloads, strict=True)}

    def bearing_on(
        self, action: Action, advice: Mapping[int, Advice], session: str | None, skip: Collection[str] = ()
    ) -> list[Lesson]:
        scores = {n: bearing(action, advice[n].text, advice[n].trigger) for n in screen(action, advice)}
        rows = self._rows(*(position for position, score in scores.items() if score))
        scored = [(scores[row.position], row) for row in rows if _is_current(row, session)]
        scored.sort(key=lambda one: (one[0], one[1].status == "supported", one[1].position), reverse=True)
        # Cut before skipping, or a repeated command would work its way down to the weakest matches.
        best = [
            Lesson(row.id, score, self._wording(row, session)) for score, row in scored[:MOST] if row.id not in skip
        ]
        return [lesson for lesson in best if len(lesson.wording) <= _LONGEST]

    def at(self, position: int, session: str | None) -> Lesson | None:
        """One that a receipt names, unless it has been erased."""
        return next((Lesson(row.id, 0.0, self._wording(row, session)) for row in self._rows(position)), None)

    def _wording(self, row: _Row, session: str | None) -> str:
        fields = row.fields
        conditions = [one["text"] for one in fields.get("conditions", ())]
        doubts, rivals = list(fields.get("defeaters", ())), self._declared_rivals(row)
        for version in self._lineage(row):
            for position, relation in self._query(_LINKS, (self._scope, version)):
                if relation == "contradicts":
                    rivals.append(position)
                else:
                    doubts += [
                        one.fields["text"] for one in self._seen(position, session) if one.kind == "defeater"
                    ]
        verdicts = self._rows(row.state["verdict_event"]) if row.status == "limited" else []
        parts = {
            "Applies when": [fields["trigger"]] if fields.get("trigger") else [],
            "Only if": conditions
            + [one["text"] for verdict in verdicts for one in verdict.fields.get("conditions", ())],
            "Reason to doubt it": doubts,
            "IN CONFLICT with": [one.fields["text"] for rival in rivals for one in self._seen(rival, session)],
        }
        lines = [f"[{row.kind} · {chain.short_id(row.id)}] ({row.status}) {quote(fields['text'])}"]
        lines += [f"  {label}: {quote(text)}" for label, texts in parts.items() for text in texts]
        return "\n".join(lines)

    def _lineage(self, row: _Row) -> list[int]:
        """It and its earlier versions, back to any that was found wrong: a revision answers no caveat."""
        found, waiting = {row.position}, json.loads(row.envelope).get("supersedes", [])
        while waiting:
            position = waiting.pop()
            state, envelope = self._version(position)
            if position not in found and not state.get("wrong"):
                found.add(position)
                waiting += envelope.get("supersedes", [])
        return sorted(found)

    def _declared_rivals(self, row: _Row) -> list[int]:
        """Those that it contradicts, and their later versions. A side that was found wrong has lost."""
        waiting = [
            n for n in json.loads(row.envelope).get("contradicts", []) if not self._version(n)[0].get("wrong")
        ]
        found = set()
        while waiting:
            if (position := waiting.pop()) not in found:
                found.add(position)
                waiting += self._version(position)[0].get("successors", [])
        return sorted(found - {row.position})

    def _version(self, position: int) -> tuple[dict[str, Any], dict[str, Any]]:
        """Its state and its envelope, whatever its status."""
        ((state, envelope),) = self._query(_VERSION, (self._scope, self.position, self.position, position))
        return json.loads(state or "{}"), json.loads(envelope)

    def _seen(self, position: int, session: str | None) -> list[_Row]:
        return [row for row in self._rows(position) if _in_reach(row, session)]

    def _rows(self, *positions: int) -> list[_Row]:
        listed = ",".join(f"{position:d}" for position in positions)  # a driver limits how many parameters it takes
        rows = self._query(_AT.format(listed), (self._scope, self.position, self.position)) if listed else []
        return [
            _Row(position, kind, status, json.loads(state or "{}"), event_hash, envelope, json.loads(payload))
            for position, kind, status, state, event_hash, envelope, payload in rows
        ]


def reminder(lessons: Sequence[Lesson]) -> str:
    if not lessons:
        return ""
    opening = "Earlier sessions left these lessons about this step. Cite the tag of any that you act on."
    return "\n".join([block.OPEN, opening, *(lesson.wording for lesson in lessons), block.CLOSE])


def _is_current(row: _Row, session: str | None) -> bool:
    return is_offered(row.status, lambda name: row.state.get(name, 0)) and _in_reach(row, session)


def _in_reach(row: _Row, session: str | None) -> bool:
    # By the envelope, since a payload leaves out a reach that is its kind's default.
    return not json.loads(row.envelope).get("session_only") or row.fields.get("session") == session
