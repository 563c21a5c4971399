"""How a gold set fared: three numbers that have to be read together, and the cause of each fault."""

import math
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from pydantic import Field

from afterword.ledger.errors import InvalidInput
from afterword.ledger.kinds.fields import Model

Grade = Literal["present", "partial", "absent", "abstained", "answered"]


class Miss(Model):
    expected: str
    record: str | None = None
    stage: str = Field(
        description="`store` if it is not there at all, or else the stage of recall that dropped it."
    )
    reason: str


class Fabrication(Model):
    record: str
    text: str
    reason: str


class Graded(Model):
    """One query. It is `abstained` or `answered` if nothing should have come back."""

    id: str
    query: str
    stratum: str
    grade: Grade
    found: tuple[str, ...] = Field((), description="The expectations that were met.")
    plain_fact: bool = False
    misses: tuple[Miss, ...] = ()
    fabrications: tuple[Fabrication, ...] = ()


class Stratum(Model):
    name: str
    queries: int
    present: int
    partial: int
    absent: int
    fabricating: int
    completeness: float | None = Field(description="The mean share of a query's records that came back.")


class Evaluation(Model):
    scope: str
    at: datetime
    position: int
    policy: str
    completeness: float | None = Field(description="None if no query expects a record.")
    fabrication: float = Field(description="The share of queries with an unsound claim or an unwanted answer.")
    stability: float | None = Field(description="The share of the previous run's plain facts that still come back.")
    lost: tuple[str, ...] = Field(description="The queries for those that no longer do.")
    strata: tuple[Stratum, ...]
    stages: dict[str, int] = Field(description="Misses, by the stage at fault.")
    queries: tuple[Graded, ...]

    def failures(
        self, min_completeness: float = 0.8, max_fabrication: float = 0, min_stability: float = 1
    ) -> dict[str, str]:
        """By measure, each bar that it does not meet."""
        if any(map(math.isnan, (min_completeness, max_fabrication, min_stability))):
            raise InvalidInput("a bar must be a number from 0 to 1, not nan")
        found = {}
        if self.completeness is not None and self.completeness < min_completeness:
            found["completeness"] = f"{self.completeness:.1%} is below {min_completeness:.1%}"
        if self.fabrication > max_fabrication:
            found["fabrication"] = f"{self.fabrication:.1%} is above {max_fabrication:.1%}"
        if self.stability is not None and self.stability < min_stability:
            found["stability"] = f"{self.stability:.1%} is below {min_stability:.1%}"
        return found


def stratum_of(name: str, graded: Sequence[Graded]) -> Stratum:
    grades = Counter(one.grade for one in graded)
    shares = [len(one.found) / expected for one in graded if (expected := len(one.found) + len(one.misses))]
    return Stratum(
        name=name,
        queries=len(graded),
        present=grades["present"],
        partial=grades["partial"],
        absent=grades["absent"],
        fabricating=sum(bool(one.fabrications) for one in graded),
        completeness=round(sum(shares) / len(shares), 9) if shares else None,
    )


def strata_of(graded: Sequence[Graded]) -> tuple[Stratum, ...]:
    names = dict.fromkeys(one.stratum for one in graded)
    return tuple(stratum_of(name, [one for one in graded if one.stratum == name]) for name in names)
