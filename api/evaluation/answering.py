"""The prompts that one task is tried under. They differ in the recalled block, and in nothing else."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, get_args

from afterword.evaluation.judged import Placement
from afterword.evaluation.tasks import Answer, Task
from afterword.projections.records import Record
from afterword.retrieval.prompts.packing import pack
from afterword.retrieval.prompts.tags import find_citations, without_citations
from afterword.retrieval.results import Hit

Agent = Callable[[str], str]

PLACEMENTS: tuple[Placement, ...] = get_args(Placement)
_FEWEST_TO_PLACE = 3


class Arm(NamedTuple):
    name: str
    block: str = ""
    shown: Sequence[Record] = ()


def arms_of(task: Task, hits: Sequence[Hit], budget: int | None, placements: bool) -> Iterator[Arm]:
    packed = pack(hits, budget)
    yield Arm("without")
    yield Arm("with", packed.text, packed.shown)
    fitting = packed.hits
    evidence = next((hit for hit in fitting if task.evidence in (None, hit.id, hit.short_id, hit.key or "")), None)
    if placements and evidence and len(fitting) >= _FEWEST_TO_PLACE:
        others = [hit for hit in fitting if hit is not evidence]
        for name, place in zip(PLACEMENTS, (0, len(others) // 2, len(others)), strict=True):
            placed = pack([*others[:place], evidence, *others[place:]], reorder=False)
            yield Arm(name, placed.text, placed.shown)


def answer(agent: Agent, task: Task, arm: Arm) -> Answer:
    text = agent(f"{arm.block}\n\n{task.prompt}" if arm.block else task.prompt)
    if not isinstance(text, str):
        raise TypeError(f"the agent gave {type(text).__name__}, not text")
    return Answer(
        text=without_citations(text, arm.shown),
        original=text,
        shown=len(arm.shown),
        cited=len(find_citations(text, arm.shown).cited),
        rejected=tuple(one["option"] for record in arm.shown for one in record.details.get("rejected", ())),
        seen_before=any(task.prompt.strip() in (one.text.strip(), one.details.get("task")) for one in arm.shown),
    )
