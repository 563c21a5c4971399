"""Reading lessons from the read tables with a bare driver, and wording a reminder of them.

The SQL is written out because importing SQLAlchemy alone would use up a hook's time. Whatever is shown is read
afresh, so a lesson that was corrected, withdrawn or erased is gone from the very next call.
"""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import UTC, datetime
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple

from afterword.ledger import chain
from afterword.projections import lineage
from afterword.projections.lineage import OFFERED, has_lapsed, in_reach, is_offered
from afterword.retrieval.prompts import markers
from afterword.retrieval.prompts.markers import briefest, more_objections, quote
from afterword.retrieval.reminders.rules import BoundTo, RuleInForce, file_of, line_of

if TYPE_CHECKING:  # a hook that wants only the rules does not import these
    from afterword.retrieval.reminders.matching import Action
    from afterword.retrieval.reminders.screening import Advice

Query = Callable[[str, Sequence[object]], list[tuple[Any, ...]]]  # parameters are marked `?`

KINDS = ("lesson", "preference")
MOST = 3
_LONGEST = 2_800  # characters in a lesson with its caveats; one that is longer by itself is left to recall

_HEAD = "SELECT id, position, secret FROM scopes WHERE name = ?"
_ADVICE = f"""
    SELECT s.position, p.payload FROM states s JOIN payloads p ON p.scope = s.scope AND p.position = s.position
    WHERE s.scope = ? AND s.since <= ? AND s.until > ? AND s.kind IN {KINDS} AND s.status IN {OFFERED}
"""
_AT = """
    SELECT s.position, s.status, s.state, e.hash, e.envelope, p.payload FROM states s
    JOIN events e ON e.scope = s.scope AND e.position = s.position
    LEFT JOIN payloads p ON p.scope = s.scope AND p.position = s.position
    WHERE s.scope = ? AND s.since <= ? AND s.until > ? AND s.position IN ({})
"""
_ODDS = """
    SELECT e.envelope FROM states s JOIN events e ON e.scope = s.scope AND e.position = s.position
    WHERE s.scope = ? AND s.kind = 'odds' ORDER BY s.position DESC LIMIT 1
"""
_LINKS = "SELECT position FROM links WHERE scope = ? AND target = ? AND relation = ? ORDER BY position"

# The fields that are read here, as they are when the stored form leaves them out.
_ENVELOPE = {"supersedes": (), "contradicts": (), "session": None, "session_only": False}
_STATE = {"successors": (), "helped": 0, "harmed": 0} | dict.fromkeys(
    ("wrong", "contested", "dormant", "pinned", "binding", "verdict", "ruled", "disputes")
)


class Lesson(NamedTuple):
    id: str
    score: float
    wording: str


class _Row(NamedTuple):
    """Stands in for an `Entry`, which is slow to import."""

    position: int
    status: str
    state: SimpleNamespace
    hash: bytes
    event: SimpleNamespace
    fields: dict[str, Any]

    @property
    def id(self) -> str:
        return chain.event_id(self.position, self.hash)

    @property
    def is_current(self) -> bool:
        return self.status not in lineage.OUT_OF_USE

    @property
    def standing(self) -> tuple[bool, bool, int]:
        return bool(self.state.pinned), self.status == "supported", self.position


class Lessons:
    """A scope's rules, lessons and preferences as they stood at one position: by default, the latest.

    `withhold` is given the positions that are about to be shown, and gives those that a trial keeps back.
    """

    def __init__(
        self,
        query: Query,
        scope: str,
        position: int | None = None,
        withhold: Callable[[list[int]], Collection[int]] = lambda _positions: (),
        now: datetime | None = None,
    ) -> None:
        self._query, self._withhold, self._now = query, withhold, now or datetime.now(UTC)
        self._scope, head, self._secret = next(iter(query(_HEAD, (scope,))), (0, 0, b""))
        self.position: int = head if position is None else position

    def trials_run(self) -> bool:
        return any(json.loads(odds).get("signal") == "running" for (odds,) in self._query(_ODDS, (self._scope,)))

    def rules(self) -> list[RuleInForce]:
        """Oldest first."""
        ever = {row.position: row for row in self._linked([lineage.REGISTER], "pinned")}.values()
        return [
            RuleInForce(
                row.id,
                row.position,
                row.fields["text"],
                line_of(row.fields, self._conditions(row), doubted=self._is_doubted(row)),
                self._terms(row),
                file_of(row.fields),
            )
            for row in ever
            if row.state.pinned and row.is_current and not has_lapsed(row.fields, self._now)
        ]

    def advice(self) -> dict[int, "Advice"]:
        """All that is of `KINDS` and `OFFERED`, by position."""
        from afterword.retrieval.reminders.screening import Advice

        rows = self._query(_ADVICE, (self._scope, self.position, self.position))
        payloads = json.loads(b"[%b]" % b",".join(payload for _, payload in rows))  # far quicker than one by one
        return {position: Advice(fields) for (position, _), fields in zip(rows, payloads, strict=True)}

    def bearing_on(
        self, action: "Action", advice: Mapping[int, "Advice"], session: str | None, skip: Collection[str] = ()
    ) -> list[Lesson]:
        from afterword.retrieval.reminders.matching import bearing
        from afterword.retrieval.reminders.screening import screen

        scores = {n: bearing(action, advice[n].text, advice[n].trigger) for n in screen(action, advice)}
        rows = self._rows(*(position for position, score in scores.items() if score))
        offered = [row for row in self._seen(rows, session) if is_offered(row.status, row.state)]
        scored = [(scores[row.position], row) for row in offered if not has_lapsed(row.fields, self._now)]
        scored.sort(key=lambda one: (one[0], *one[1].standing), reverse=True)
        # Cut before skipping, or a repeated command would work its way down to the weakest matches.
        shown = self._let_through([row for _, row in scored[:MOST] if row.id not in skip])
        best = [Lesson(row.id, scores[row.position], self._wording(row, session)) for row in shown]
        return [lesson for lesson in best if len(lesson.wording) <= _LONGEST]

    def at(self, position: int, session: str | None) -> Lesson | None:
        """One that a receipt names, unless it has been erased."""
        rows = [row for row in self._rows(position) if row.is_current]
        return Lesson(rows[0].id, 0.0, self._wording(rows[0], session)) if rows else None

    def _wording(self, row: _Row, session: str | None) -> str:
        fields = row.fields
        contested = lineage.contested(self._row, row)
        challenges = [one for one in self._linked(contested, "about") if one.event.kind == "defeater"]
        rivals = lineage.rivals(self._row, row, self._linked(contested, "contradicts"))
        own = {
            "Applies when": [fields["trigger"]] if fields.get("trigger") else [],
            "Only if": self._conditions(row),
        }
        doubts = [*fields.get("defeaters", ()), *(one.fields["text"] for one in self._seen(challenges, session))]
        against = {
            "Reason to doubt it": list(dict.fromkeys(doubts)),
            "IN CONFLICT with": [one.fields["text"] for one in self._let_through(self._seen(rivals, session))],
        }
        standing = "the user's rule" if row.state.pinned else row.status
        heading = f"[{row.event.kind} · {chain.short_id(row.id)}] ({standing}) {quote(fields['text'])}"
        lines, objections = [heading, *_lines(own)], _lines(against)
        if len("\n".join(lines + objections)) > _LONGEST:
            room = _LONGEST - len("\n".join(lines + more_objections(len(objections))))
            kept = briefest([f"{line}\n" for line in objections], room)
            objections = [*(objections[n] for n in kept), *more_objections(len(objections) - len(kept))]
        return "\n".join(lines + objections)

    def _conditions(self, row: _Row) -> list[str]:
        limit = self._row(row.state.verdict_event).fields if row.state.verdict == "limited" else {}
        stated = (row.fields.get("conditions"), row.fields.get("preconditions"), limit.get("conditions"))
        return [one["text"] for conditions in stated for one in conditions or ()]

    def _is_doubted(self, rule: _Row) -> bool:
        state = rule.state
        return state.verdict == "disputed" and not state.disputes and state.verdict_event == state.ruled

    def _terms(self, rule: _Row) -> BoundTo | None:
        if not rule.state.binding:
            return None
        binding = self._row(rule.state.binding)
        commands, files = binding.fields.get("commands", ()), binding.fields.get("files", ())
        # No edit drops any, since its words may forbid the same in a way that cannot be read.
        while binding.fields.get("own_words") and binding.position < rule.position:
            from afterword.retrieval.reminders.breaches import forbidden_by

            more, more_files = forbidden_by(rule.fields.get("text", ""))
            commands, files = list(dict.fromkeys((*commands, *more))), list(dict.fromkeys((*files, *more_files)))
            rule = next((one for one in map(self._row, rule.event.supersedes) if one.state.binding), binding)
        return BoundTo(binding.event.signal, commands, files)

    def _let_through(self, rows: list[_Row]) -> list[_Row]:
        withheld = self._withhold([row.position for row in rows]) if rows else ()
        return [row for row in rows if row.position not in withheld]

    def _linked(self, targets: list[int], relation: str) -> list[_Row]:
        found = [n for target in targets for (n,) in self._query(_LINKS, (self._scope, target, relation))]
        return self._rows(*found)

    def _seen(self, rows: list[_Row], session: str | None) -> list[_Row]:
        token = chain.token(bytes(self._secret), "session", session) if rows and session is not None else None
        return [row for row in rows if row.is_current and in_reach(row.event, token)]

    def _row(self, position: int) -> _Row:
        return self._rows(position)[0]

    def _rows(self, *positions: int) -> list[_Row]:
        """Those that had been written by then, whatever their status, in the order asked for."""
        listed = ",".join(f"{position:d}" for position in positions)  # a driver limits how many parameters it takes
        rows = self._query(_AT.format(listed), (self._scope, self.position, self.position)) if listed else []
        found = {
            n: _Row(n, status, _read(state, _STATE), digest, _read(envelope, _ENVELOPE), json.loads(body or "{}"))
            for n, status, state, digest, envelope, body in rows
        }
        return [found[position] for position in positions if position in found]


def reminder(lessons: Sequence[Lesson]) -> str:
    if not lessons:
        return ""
    opening = "Earlier sessions left these lessons about this step. Cite the tag of any that you act on."
    return "\n".join([markers.OPEN, opening, *(lesson.wording for lesson in lessons), markers.CLOSE])


def _lines(parts: Mapping[str, list[str]]) -> list[str]:
    return [f"  {label}: {quote(text)}" for label, texts in parts.items() for text in texts]


def _read(stored: bytes | None, defaults: Mapping[str, Any]) -> SimpleNamespace:
    return SimpleNamespace(**{**defaults, **json.loads(stored or "{}")})
