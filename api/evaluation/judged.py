"""One task's marks with memory and without: what judging gives, and reporting takes."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from afterword.ledger.kinds.fields import Model, Name, spelt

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
