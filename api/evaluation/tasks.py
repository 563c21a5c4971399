"""A held-out task: the prompts that it is tried under, its answers, and their marks with memory and without."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args

from pydantic import Field, model_validator

from afterword.ledger.kinds.fields import Context, Meta, Model, Name, Text, Texts, Time, spelt
from afterword.operations.rules import Rule
from afterword.projections.records import Record
from afterword.retrieval.prompts.packing import pack
from afterword.retrieval.prompts.tags import find_citations, without_citations
from afterword.retrieval.reminders.rules import HEADING
from afterword.retrieval.results import Hit


class Task(Model):
    id: Name
    prompt: Text
    track: Name = "all"
    query: Text | None = Field(None, description="What to recall with. Default: the prompt.")
    context: Context = Field(default_factory=dict)
    at: Time | None = Field(None, description='The task\'s "now". Default: when the study began.')
    evidence: Name | None = Field(
        None, description="The id or key of the record that matters. Default: the best hit."
    )

    # The agent never sees these.
    reference: Text | None = Field(None, description="What a good answer says.")
    rejected: Texts = Field((), description="Options that were considered and turned down.")
    meta: Meta = Field(default_factory=dict, description="Anything that your own check needs.")


class Answer(Model):
    text: str = Field(description="Without citation tags, which would tell a judge that it had memory.")
    original: str
    shown: int = 0
    cited: int = 0
    rejected: tuple[str, ...] = Field((), description="The options that the recalled decisions turned down.")
    seen_before: bool = False


Side = Annotated[Literal["with", "without"], spelt()]
Winner = Annotated[Literal["with", "without", "tie"], spelt()]
Placement = Literal["first", "middle", "last"]
Score = Annotated[float, Field(ge=0, le=10**15)]  # far below where sums overflow


class Duel(Model):
    """One look at both answers."""

    shown_first: Side
    winner: Winner


class Judged(Model):
    task: Name
    track: Name = "all"
    top: float = Field(10, gt=0, description="The best score that can be had.")
    score_with: Score | None = None
    score_without: Score | None = None
    dimensions: dict[Name, tuple[Score, Score]] = Field(default_factory=dict, description="With, and without.")
    duels: tuple[Duel, ...] = ()
    length_with: int | None = Field(None, ge=0)
    length_without: int | None = Field(None, ge=0)
    placements: dict[Placement, Score] = Field(default_factory=dict, description="By where the evidence sat.")
    shown: int | None = Field(None, ge=0, description="How many records were recalled.")
    cited: int | None = Field(None, ge=0, description="How many of them the answer cited.")
    seen_before: bool = Field(False, description="Memory holds the task's very words, so it is not held out.")

    @model_validator(mode="before")
    @classmethod
    def _from_one_duel(cls, row: Any) -> Any:
        """A comparison made in one order only can stand in the row itself."""
        if not isinstance(row, Mapping) or "duels" in row:
            return row
        rest = {name: value for name, value in row.items() if name not in Duel.model_fields}
        duel = {name: row[name] for name in Duel.model_fields if row.get(name) is not None}
        return rest | {"duels": [duel] if "winner" in duel else []}

    @model_validator(mode="after")
    def _is_on_the_scale(self) -> Self:
        if (best := max(self.score_with or 0, self.score_without or 0)) > self.top:
            raise ValueError(f"a score of {best:g} is above the scale's `top` of {self.top:g}")
        return self

    @property
    def gain(self) -> float | None:
        if self.score_with is None or self.score_without is None:
            return None
        return self.score_with - self.score_without

    @property
    def winner(self) -> str | None:
        """A judge whose pick follows the order of the answers has picked neither."""
        lead = sum({"with": 1, "without": -1, "tie": 0}[duel.winner] for duel in self.duels)
        if not self.duels:
            return None
        return "tie" if lead == 0 else "with" if lead > 0 else "without"


Agent = Callable[[str], str]

PLACEMENTS: tuple[Placement, ...] = get_args(Placement)
_FEWEST_TO_PLACE = 3


class Arm(NamedTuple):
    name: str
    block: str = ""
    shown: Sequence[Record] = ()


def arms_of(
    task: Task, rules: Sequence[Rule], hits: Sequence[Hit], budget: int | None, placements: bool
) -> Iterator[Arm]:
    """The rules come first, as they do in every prompt of an agent's."""
    standing = "\n".join([HEADING, *(rule.line for rule in rules), "", ""]) if rules else ""
    packed = pack(hits, budget)
    yield Arm("without")
    yield Arm("with", (standing + packed.text).rstrip(), packed.shown)
    fitting = packed.hits
    evidence = next((hit for hit in fitting if task.evidence in (None, hit.id, hit.short_id, hit.key or "")), None)
    if placements and evidence and len(fitting) >= _FEWEST_TO_PLACE:
        others = [hit for hit in fitting if hit is not evidence]
        for name, place in zip(PLACEMENTS, (0, len(others) // 2, len(others)), strict=True):
            placed = pack([*others[:place], evidence, *others[place:]], reorder=False)
            yield Arm(name, standing + placed.text, placed.shown)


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
