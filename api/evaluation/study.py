"""The same tasks with memory and without. Running, judging and reporting are separate steps in one folder."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from afterword.evaluation.files import read_rows
from afterword.evaluation.judges import Check, CheckJudge, Judge, Marker
from afterword.evaluation.result_cache import ResultCache, load, save
from afterword.evaluation.summary import Summary, summarise
from afterword.evaluation.tasks import PLACEMENTS, Agent, Answer, Judged, Task, answer, arms_of
from afterword.ledger.errors import AfterwordError, Conflict, InvalidInput
from afterword.ledger.kinds.fields import Model, explain
from afterword.ledger.log import Progress
from afterword.ledger.times import from_micros, now
from afterword.memory import Memory
from afterword.retrieval.results import Budget, HitCount

# A broken agent or judge should not be called a thousand times to learn that it is broken.
_FAILURES_AT_THE_START = 5


class Settings(Model):
    """All the answers in a folder were made under the same."""

    agent: str
    scope: str
    k: HitCount
    budget: Budget | None


class Plan(Model):
    settings: Settings
    position: int = Field(description="Memory is read as of here, so nothing learnt from one task reaches another.")
    at: datetime
    event: str | None = Field(None, description="The id of the one at that position, which tells ledgers apart.")
    module: str | None = Field(None, description="The agent's.")
    tasks: tuple[Task, ...] = Field(min_length=1)


class Step(Model):
    done: int
    of: int
    failures: dict[str, str] = Field(description="By task. Taking the step again tries them again.")


class Study:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)
        self._answers = ResultCache(self.folder / "answers", Answer)

    def run(
        self,
        memory: Memory,
        tasks: Iterable[Task | Mapping[str, Any]],
        agent: Agent,
        *,
        k: int = 10,
        budget: int | None = None,
        placements: bool = False,
        progress: Progress | None = None,
    ) -> Step:
        """Calls `agent(prompt)` for each answer that the folder lacks.

        With `placements`, three more times a task: with its evidence first, in the middle and last.
        """
        name = getattr(agent, "__qualname__", type(agent).__qualname__)
        settings = {"agent": name, "scope": memory.scope, "k": k, "budget": budget}
        plan = self._begin(memory, tasks, settings, getattr(agent, "__module__", None))
        rules = memory.rules(as_of=plan.position)

        def answer_each_way(task: Task) -> None:
            hits = memory.rehearse(
                query=task.query or task.prompt,
                context=task.context,
                at=task.at or plan.at,
                k=k,
                as_of=plan.position,
            )
            for arm in arms_of(task, rules, hits, budget, placements):
                if not self._answers.get(_asked(task, arm.name)):
                    self._answers.put(_asked(task, arm.name), answer(agent, task, arm))

        return _for_each(plan.tasks, answer_each_way, progress)

    def judge(self, judge: Judge | Check, *, progress: Progress | None = None) -> Step:
        """Marks the answers with a `ModelJudge`, or with your own `check(task, answer)`, which gives 0 to 1."""
        plan = load(self.folder / "plan.json", Plan)
        if plan is None:
            raise InvalidInput(f"nothing has been run in {self.folder}")
        marker = Marker(judge if isinstance(judge, Judge) else CheckJudge(judge), self.folder)
        rows = {task.id: Judged(task=task.id, track=task.track, top=marker.judge.top) for task in plan.tasks}

        def mark(task: Task) -> None:
            answers = {arm: self._answers.get(_asked(task, arm)) for arm in ("with", "without", *PLACEMENTS)}
            rows[task.id] = marker.judged(task, {arm: given for arm, given in answers.items() if given})

        step = _for_each(plan.tasks, mark, progress)
        if step.done:  # a judge that cannot be reached must not wipe out an earlier one's marks
            save(self.folder / "judged.jsonl", "".join(f"{row.model_dump_json()}\n" for row in rows.values()))
        return step

    def report(self) -> Summary:
        if not (self.folder / "judged.jsonl").exists():
            raise InvalidInput(f"the answers in {self.folder} have not been judged")
        return summarise(read_rows(self.folder / "judged.jsonl", Judged))

    def _begin(
        self, memory: Memory, tasks: Iterable[object], settings: Mapping[str, object], module: str | None
    ) -> Plan:
        earlier = load(self.folder / "plan.json", Plan)
        position, at = (earlier.position, earlier.at) if earlier else (memory.position, from_micros(now()))
        # An empty ledger has no event to tell it by, so whatever has come since makes it another.
        event = next((one.id for one in memory.events(after=max(position - 1, 0), limit=1)), "")
        made_of = {"settings": settings, "position": position, "at": at, "event": event, "module": module}
        try:
            plan = Plan.model_validate(made_of | {"tasks": tuple(tasks)})
        except ValidationError as error:
            raise InvalidInput(explain(error)) from None
        if earlier and earlier.settings != plan.settings:
            raise Conflict(f"{self.folder} holds a study with {earlier.settings}; use another folder")
        if earlier and earlier.event not in (None, event):
            what = "another ledger" if earlier.event else "a memory that was still empty"
            raise Conflict(f"{self.folder} holds a study of {what}; use another folder")
        if earlier and earlier.module not in (None, module):
            raise Conflict(f"{self.folder} holds a study of the agent in {earlier.module}; use another folder")
        (name, times), *_ = Counter(task.id for task in plan.tasks).most_common(1)
        if times > 1:
            raise InvalidInput(f"id: {times} tasks are called {name!r:.60}")
        if earlier and earlier.tasks != plan.tasks:
            (self.folder / "judged.jsonl").unlink(missing_ok=True)
        save(self.folder / "plan.json", plan.model_dump_json())
        return plan


def _asked(task: Task, arm: str) -> object:
    """A better reference or another track needs no new answers."""
    return task.model_dump(exclude={"track", "reference", "rejected", "meta"}), arm


def _for_each(tasks: Sequence[Task], work: Callable[[Task], None], progress: Progress | None) -> Step:
    failures: dict[str, str] = {}
    done = 0
    for task in tasks:
        try:
            work(task)
            done += 1
        except Exception as error:  # the agent and the check are the caller's code
            failures[task.id] = str(error) if isinstance(error, AfterwordError) else repr(error)
        if not done and len(failures) == _FAILURES_AT_THE_START:
            break
        if progress:
            progress(done + len(failures), len(tasks))
    return Step(done=done, of=len(tasks), failures=failures)
