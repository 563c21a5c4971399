"""Comparing two ways of doing the same cases, with the uncertainty stated."""

import math
import statistics
from collections.abc import Iterable

from pydantic import Field

from afterword.ledger.kinds.fields import Model

CONFIDENCE = 0.95
_TIE = 1e-9


class Difference(Model):
    """The mean of paired differences, with Student's 95% interval."""

    n: int
    mean: float
    margin: float | None = Field(description="Half the interval's width. Unknown with fewer than two pairs.")
    wins: int
    losses: int
    ties: int

    @property
    def extent(self) -> float:
        """How far from zero its interval reaches."""
        return abs(self.mean) + (self.margin or 0)

    @property
    def is_gain(self) -> bool:
        return self._is_clear and self.mean > 0

    @property
    def is_loss(self) -> bool:
        return self._is_clear and self.mean < 0

    @property
    def _is_clear(self) -> bool:
        # A few equal differences have no spread, and so no margin, yet can come by chance.
        could_be_chance = 0.5 ** (self.wins + self.losses) > (1 - CONFIDENCE) / 2
        return self.margin is not None and abs(self.mean) > self.margin and not could_be_chance

    def __str__(self) -> str:
        if not self.n:
            return "no pairs"
        return f"{self.mean:+z.2f}" if self.margin is None else f"{self.mean:+z.2f} ± {self.margin:.2f}"


class Share(Model):
    """A count out of a total, with Wilson's 95% interval."""

    count: int
    of: int
    low: float
    high: float

    @property
    def rate(self) -> float:
        return self.count / self.of if self.of else 0.0

    @property
    def is_above_half(self) -> bool:
        return self.low > 0.5

    @property
    def is_below_half(self) -> bool:
        return self.high < 0.5

    def __str__(self) -> str:
        return f"{self.count} of {self.of} ({self.rate:.0%})" if self.of else "not measured"


def difference(differences: Iterable[float]) -> Difference:
    from scipy.special import stdtrit

    values = list(differences)
    count, margin = len(values), None
    if count > 1:
        margin = float(stdtrit(count - 1, (1 + CONFIDENCE) / 2)) * statistics.stdev(values) / math.sqrt(count)
    wins, losses = sum(value > _TIE for value in values), sum(value < -_TIE for value in values)
    mean = statistics.fmean(values) if values else 0.0
    return Difference(n=count, mean=mean, margin=margin, wins=wins, losses=losses, ties=count - wins - losses)


def share(cases: Iterable[bool]) -> Share:
    from scipy.stats import binomtest

    found = list(cases)
    if not found:
        return Share(count=0, of=0, low=0, high=1)
    low, high = binomtest(sum(found), len(found)).proportion_ci(CONFIDENCE, method="wilson")
    return Share(count=sum(found), of=len(found), low=low, high=high)
