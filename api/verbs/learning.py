"""The verb that turns one attempt at a task into an episode, lessons and a procedure."""

from typing import Any

from pydantic import Field

from afterword.ledger.kinds import catalogue
from afterword.ledger.kinds.attempts import Attempt
from afterword.ledger.kinds.fields import Text
from afterword.masking import mask_tool_output
from afterword.projections.records import Record, record_fields, record_of, records_of
from afterword.verbs.base import Verbs, verb


class Learnt(Record):
    """An episode, with what it is bound to."""

    drawn: tuple[Record, ...] = Field((), description="Its lessons, as records.")
    procedure: Record | None = None


class Learning(Verbs):
    @verb("write", fields=Attempt)
    def learn(self, task: Text, **fields: Any) -> Learnt:
        """Record an attempt at a task: its `outcome`, what `worked` and `failed`, its `lessons` and its `steps`.

        Each lesson becomes a record. The steps become a procedure, or add an outcome to one that has them.
        """
        from afterword.workers import learning

        given = {**fields, "task": task, "text": fields.get("text") or task}
        attempt = catalogue.parse({"episode": Attempt}, "episode", mask_tool_output(given))
        written, view = learning.learn(self._scope, self._author, attempt)
        return Learnt(
            **next(record_fields(view, [written.episode])),
            drawn=tuple(records_of(view, written.lessons)),
            procedure=record_of(view, written.procedure) if written.procedure else None,
        )
