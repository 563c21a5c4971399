"""The verb to call before a command or an edit, and after one fails."""

from typing import Annotated

from pydantic import Field, StringConstraints

from afterword.ledger import limits
from afterword.ledger.kinds.fields import Bounded, Model, Name
from afterword.ledger.times import from_micros, now
from afterword.projections.view import AsOf
from afterword.retrieval import receipts
from afterword.retrieval.request import Request
from afterword.verbs.base import Verbs, verb

Passage = Annotated[str, StringConstraints(max_length=limits.TEXT)]


class Reminder(Model):
    text: str = Field(description="Ready for a model. Empty if no lesson bears on the step.")
    shown: tuple[str, ...] = Field((), description="The ids of the lessons in it.")
    receipt: str | None = None


class Reminding(Verbs):
    @verb("read")
    def remind(
        self,
        *,
        command: Passage = "",
        file: Passage = "",
        text: Passage = "",
        error: Passage = "",
        folder: Passage = "",
        session: Name | None = None,
        skip: Annotated[tuple[str, ...], Bounded] = (),
        as_of: AsOf | None = None,
    ) -> Reminder:
        """The few lessons that name a shell `command`, a `file`, the `text` written to it, or an `error`.

        It goes by words alone, so it needs no model. `folder` is where the agent works, and `skip` holds the ids
        of lessons that it has already been shown.
        """
        from afterword.retrieval.reminders.actions import Action
        from afterword.retrieval.reminders.kept import ADVICE
        from afterword.retrieval.reminders.lessons import Lessons, reminder

        view = self._scope.view(as_of)
        lessons = Lessons(self._scope.store.ledger.run_sql, self._scope.name, view.position)
        found = lessons.bearing_on(
            Action(command, file, text, error, folder), ADVICE.of(self._scope, view), session, skip
        )
        if not found:
            return Reminder(text="")
        # The step itself is not kept: commands, edits and errors can hold secrets.
        request = Request(query="", at=from_micros(now()), session=session)
        scores = [(lesson.id, lesson.score) for lesson in found]
        receipt = receipts.issue(self._scope, self._author, request, scores, position=view.position, reminder=True)
        return Reminder(text=reminder(found), shown=tuple(lesson.id for lesson in found), receipt=receipt.id)
