"""From one task's answers to its marks, asking the judge only what it has not been asked before."""

from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import fmean

from afterword.evaluation.answering import PLACEMENTS
from afterword.evaluation.judged import Duel, Judged, Side
from afterword.evaluation.judges import Judge, Marks
from afterword.evaluation.shelf import Shelf
from afterword.evaluation.tasks import Answer, Task
from afterword.ledger.errors import InvalidInput

_ORDERS: tuple[tuple[Side, Side], ...] = (("with", "without"), ("without", "with"))


class Marker:
    def __init__(self, judge: Judge, folder: Path) -> None:
        self.judge = judge
        self._marks = Shelf(folder / "marks", Marks)

    def judged(self, task: Task, answers: Mapping[str, Answer]) -> Judged:
        if "with" not in answers or "without" not in answers:
            raise InvalidInput("it has not been answered both ways; run it again")
        aided, unaided = answers["with"], answers["without"]
        # Both answers are judged under the same brief, so the brief gives neither away.
        task = task.model_copy(update={"rejected": tuple(dict.fromkeys((*task.rejected, *aided.rejected)))})
        scores = {arm: self._ask(self.judge.score, task, answer.text).scores for arm, answer in answers.items()}
        means = {arm: fmean(each.values()) for arm, each in scores.items()}
        dimensions = {name: (score, scores["without"][name]) for name, score in scores["with"].items()}
        duels = [self._duel(task, answers, *order) for order in _ORDERS]
        return Judged(
            task=task.id,
            track=task.track,
            top=self.judge.top,
            score_with=means["with"],
            score_without=means["without"],
            dimensions=dimensions if len(dimensions) > 1 else {},
            duels=tuple(filter(None, duels)),
            length_with=len(aided.text),
            length_without=len(unaided.text),
            placements={place: means[place] for place in PLACEMENTS if place in means},
            shown=aided.shown,
            cited=aided.cited,
            seen_before=aided.seen_before,
        )

    def _duel(self, task: Task, answers: Mapping[str, Answer], first: Side, second: Side) -> Duel | None:
        better = self._ask(self.judge.compare, task, answers[first].text, answers[second].text).better
        return better and Duel(shown_first=first, winner={"first": first, "second": second}.get(better, "tie"))

    def _ask(self, question: Callable[..., Marks], task: Task, *texts: str) -> Marks:
        if self.judge.name is None:
            return question(task, *texts)
        inputs = (self.judge.name, task.model_dump(exclude={"track"}), texts)
        return self._marks.get(inputs) or self._marks.put(inputs, question(task, *texts))
