"""What marks an answer. A judge sees the task and the answer's text, and never how the answer was made."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Literal

from pydantic import Field

from afterword.evaluation.tasks import Task
from afterword.ledger.errors import InvalidInput
from afterword.ledger.kinds.fields import Model

# From 0 to 1, or passed or not; or such a score for each of several dimensions.
Check = Callable[[Task, str], float | Mapping[str, float]]
Better = Literal["first", "second", "tie"]


class Marks(Model):
    scores: dict[str, float] = Field(default_factory=dict)
    better: Better | None = None


class Judge(ABC):
    top: float
    name: str | None  # marks are kept under it, and used again; with None they are not

    @abstractmethod
    def score(self, task: Task, answer: str) -> Marks: ...

    def compare(self, task: Task, first: str, second: str) -> Marks:
        return Marks()


class CheckJudge(Judge):
    """Your own check. Give a slow one a `name` to keep its marks, and another name when you change it."""

    top = 1.0

    def __init__(self, check: Check, name: str | None = None) -> None:
        self._check, self.name = check, name

    def score(self, task: Task, answer: str) -> Marks:
        given = self._check(task, answer)
        scores = dict(given) if isinstance(given, Mapping) else {"score": given}
        if not scores or not all(hasattr(one, "__float__") and 0 <= one <= 1 for one in scores.values()):
            raise InvalidInput(f"a check must give True, False or a number from 0 to 1, not {given!r:.60}")
        return Marks(scores={name: float(one) for name, one in scores.items()})
