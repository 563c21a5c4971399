"""What trials show: a pure function of the sessions' draws, chances and outcomes.

A lesson is shown with a known chance p. Its score in a session is (shown - p)(outcome - baseline), times a scale.
Whatever p, the baseline and the scale are, so long as none has seen this draw, the score's mean is the lesson's
effect in that session times p(1 - p) times the scale. So betting on the scores of a useless lesson is a fair game,
however difficulty drifts and the chances lean. A poor baseline costs time, never validity.

Sessions are scored in the order their outcomes first came, so a late one is just the next bet. A correction
replays the bets: that is sound if whoever corrects is blind to the draws, but each replay is a slightly new game.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from afterword.ledger.envelope import Draw
from afterword.projections.trials import CHECKING, Session
from afterword.workers.review import betting
from afterword.workers.review.betting import Floats

Verdict = Literal["supported", "disputed", "inconclusive"]
Ground = Literal["helps", "harms", "turned", "recovered", "lopsided", "incomplete", "unproven"]
_Term = tuple[str, str | int]
_Row = tuple[float, bool, float, float]  # a draw's chance and whether it was shown, the outcome, and its baseline
_Drawn = tuple[float, bool, float | None]  # the first three, in open sessions too

UNDECIDED = (0.25, 0.9)  # The least and most chance. The floor is what lets harm be proved.
DECIDED = {"supported": 0.97, "disputed": CHECKING}
_REACH = 0.6  # The stakes suit effects of up to this many standard deviations. Larger ones are found fast anyway.
_LATE = 0.1  # The share of the first stake kept back for a lesson that changes.
_LIFE = 2_000  # About how many of its sessions a lesson is expected to last unchanged.
_DOUBT = {"all": 0.1, "context": 0.02, "drawn": 0.005, "shown": 0.005}  # Each baseline term's first variance.
_DRIFT, _NOISE = 1e-4, 0.2  # The share of that variance that returns with each use, and an outcome's own.
_STAKES = np.expm1(betting.gains(1.0))


class Effect(NamedTuple):
    verdict: Verdict
    ground: Ground
    chance: float  # Of being shown from now on.
    shown: int  # Sessions with an outcome, as is `withheld`.
    withheld: int
    missing: tuple[int, int]  # Sessions with none: shown, withheld.
    rates: tuple[float, float] | None  # With and without, for the same mix of sessions. None until both are seen.
    effect: float | None
    interval: tuple[float, float]  # Each end is ever wrong with a chance of at most 1 / threshold.
    needed: int | None  # About how many more sessions. 0 after a verdict; None if over 7,000, or gaps stop it.


class Total(NamedTuple):
    """Outcome per closed session, if effects add. The margin is an ordinary 95% one: approximate, for one look."""

    value: float
    margin: float


class Report(NamedTuple):
    lessons: "Effects"
    over_none: Total  # What the lessons, as they were shown, added to showing none.
    over_all: Total  # What the trials added to showing all. Below zero, it is their net cost.

    @property
    def cost(self) -> float:
        """Outcome per closed session lost by withholding lessons that seem to help. It errs high."""
        lost = sum(max(one.effect or 0, 0) * one.withheld for one in self.lessons.values())
        return lost / max(len(self.lessons.scored.sessions), 1)


def assess(
    sessions: Sequence[Session], threshold: float = 20, keep: float = 4, earlier: Report | None = None
) -> Report:
    """`sessions` are oldest first, open ones too. `threshold` and `keep` are the review policy's.

    Any `earlier` report gives the same result. It only saves the work that the two have in common.
    """
    draws: defaultdict[int, list[_Drawn]] = defaultdict(list)
    for session in sessions:
        if len({draw.lesson for draw in session.draws}) < len(session.draws):
            raise ValueError("a lesson is drawn at most once in a session")
        if not (all(0 < draw.chance < 1 for draw in session.draws) and 0 <= (session.outcome or 0) <= 1):
            raise ValueError("a chance must be strictly between 0 and 1, and an outcome from 0 to 1")
        for draw in session.draws:
            draws[draw.lesson].append((draw.chance, draw.shown, session.outcome))
    closed = sorted((one for one in sessions if one.outcome is not None), key=lambda one: one.closed)
    scored = _Scored(closed, earlier.lessons.scored if earlier else None)
    lessons = Effects(scored, dict(draws), (threshold, keep), earlier.lessons if earlier else None)
    return Report(lessons, _total(scored.over_none), _total(scored.over_all))


class _Scored:
    """Closed sessions' scores. Each rests only on those before it, so it goes on from a scoring of the first."""

    def __init__(self, sessions: list[Session], earlier: "_Scored | None") -> None:
        self.sessions = sessions
        self.baseline = _Baseline()
        self.rows: dict[int, list[_Row]] = {}
        self.over_none: list[float] = []
        self.over_all: list[float] = []
        if earlier and sessions[: len(earlier.sessions)] == earlier.sessions:
            self.baseline, self.rows = earlier.baseline.copy(), {n: [*its] for n, its in earlier.rows.items()}
            self.over_none, self.over_all = [*earlier.over_none], [*earlier.over_all]
        for session in sessions[len(self.over_none) :]:
            self._add(session, session.outcome or 0.0)

    def _add(self, session: Session, outcome: float) -> None:
        added = spared = 0.0
        for draw, expected in self.baseline.step(session, outcome):
            self.rows.setdefault(draw.lesson, []).append((draw.chance, draw.shown, outcome, expected))
            # Each session's own unbiased term. Adding up the final effects would flatter the lucky lessons.
            score = (draw.shown - draw.chance) * (outcome - expected)
            added, spared = added + score / (1 - draw.chance), spared - score / draw.chance
        self.over_none.append(added)
        self.over_all.append(spared)


class Effects(Mapping[int, Effect]):
    """By lesson. Each is worked out when it is first asked for, since a page shows few of thousands."""

    def __init__(
        self, scored: _Scored, draws: dict[int, list[_Drawn]], bars: tuple[float, float], earlier: "Effects | None"
    ) -> None:
        self.scored, self._draws, self._bars = scored, draws, bars
        self._known: dict[int, Effect] = {}
        if earlier and earlier._bars == bars:
            self._known = {n: one for n, one in earlier._known.copy().items() if earlier._of(n) == self._of(n)}

    def _of(self, lesson: int) -> tuple[list[_Row], list[_Drawn]]:
        return self.scored.rows.get(lesson, []), self._draws.get(lesson, [])

    def __getitem__(self, lesson: int) -> Effect:
        if lesson not in self._known:
            draws, rows = np.array(self._draws[lesson], float), np.array(self._of(lesson)[0]).reshape(-1, 4)
            self._known[lesson] = _effect(rows, draws, *self._bars)
        return self._known[lesson]

    def __iter__(self) -> Iterator[int]:
        return iter(sorted(self._draws))

    def __len__(self) -> int:
        return len(self._draws)


def too_little_traffic(effect: Effect, days: float, patience: float = 180) -> bool:
    """Whether, at the pace of its `days` on trial, a verdict is more than `patience` days away."""
    needed = (effect.needed or 10_000) if effect.ground == "unproven" else 0
    return needed * days > patience * (effect.shown + effect.withheld)


class _Baseline:
    """A running regression (a diagonal Kalman filter) on the context, and on which lessons were drawn and shown."""

    def __init__(self) -> None:
        self.means: defaultdict[_Term, float] = defaultdict(float)
        self.doubts: dict[_Term, float] = {}

    def copy(self) -> "_Baseline":
        other = _Baseline()
        other.means, other.doubts = self.means.copy(), self.doubts.copy()
        return other

    def step(self, session: Session, outcome: float) -> list[tuple[Draw, float]]:
        """Each draw's baseline, blind to how that draw fell and to later turns. Only then is `outcome` learnt."""
        terms: list[_Term] = [("all", ""), *(("context", label) for label in sorted(set(session.labels)))]
        expected, baselines = 0.5 + sum(self.means[term] for term in terms), []
        for turn in sorted({draw.turn for draw in session.draws}):
            together = sorted(draw for draw in session.draws if draw.turn == turn)
            for draw in together:
                terms += [("drawn", draw.lesson)] + [("shown", draw.lesson)] * draw.shown
                expected += self.means["drawn", draw.lesson] + self.means["shown", draw.lesson] * draw.shown
            for draw in together:
                blind = expected - self.means["shown", draw.lesson] * (draw.shown - draw.chance)
                baselines.append((draw, min(max(blind, 0.0), 1.0)))
        doubts = [self.doubts.get(term, _DOUBT[term[0]]) for term in terms]
        spread = _NOISE + sum(doubts)
        for term, doubt in zip(terms, doubts, strict=True):
            self.means[term] += doubt / spread * (outcome - expected)
            self.doubts[term] = doubt * (1 - doubt / spread) + _DRIFT * _DOUBT[term[0]]
        return baselines


def _effect(rows: Floats, draws: Floats, threshold: float, keep: float) -> Effect:
    p, shown, outcome, baseline = rows.T
    bar, scale = math.log(threshold), _scale(p, outcome, baseline)
    scores = scale * (shown - p) * (outcome - baseline)
    verdict, ground = _verdict(scores, bar, math.log(keep))
    gaps = draws[np.isnan(draws[:, 2]), 1]
    if len(gaps) and (objection := _objection(draws, verdict, math.log(keep))):
        verdict, ground = "inconclusive", objection
    up, down = betting.gains(scores).sum(axis=0), betting.gains(-scores).sum(axis=0)
    chance = _chance(scores, float(betting.wealth(up) - betting.wealth(down)), verdict)
    # Both sides are weighted to the same sessions, each by what it could tell, so drift misleads neither.
    weights, counts = scale * p * (1 - p), (int(shown.sum()), int((1 - shown).sum()))
    weight, rates, effect = float(weights.sum()), None, None
    if all(counts):
        sides = (shown / p, (1 - shown) / (1 - p))
        on, off = (float(np.clip(weights @ (baseline + s * (outcome - baseline)) / weight, 0, 1)) for s in sides)
        rates, effect = (on, off), on - off
    interval = _least(up, weight, bar), 0 - _least(down, weight, bar)
    needed: int | None = None if verdict == "inconclusive" else 0
    if ground == "unproven":
        variance = (1 + float(np.square(outcome - baseline).sum())) / (4 + len(p))
        # The effect is taken as 0.2 standard deviations until the sessions outweigh that guess.
        size = (abs(effect or 0) / math.sqrt(variance) * weight + 0.2 * 10) / (weight + 10)
        step = chance * (1 - chance) * (_REACH * _STAKES * size - (_REACH * _STAKES) ** 2 / 2)
        more = np.outer([1, 2, 3, 5, 7], [10, 100, 1_000]).T.ravel()
        enough = betting.wealth((down if (effect or 0) < 0 else up) + np.outer(more, step)) >= bar
        needed = int(more[enough.argmax()]) if enough.any() else None
    missing = int(gaps.sum()), int((1 - gaps).sum())
    return Effect(verdict, ground, chance, *counts, missing, rates, effect, interval, needed)


def _so_far(values: Floats, guess: float) -> Floats:
    """The mean of the values before each one, starting from four of `guess`."""
    return np.asarray((4 * guess + np.cumsum(values) - values) / (4 + np.arange(len(values))))


def _scale(p: Floats, outcome: Floats, baseline: Floats) -> Floats:
    """By the spread of earlier outcomes, but never so that any draw and outcome could score beyond -1 to 1."""
    most = np.maximum(p, 1 - p) * np.maximum(baseline, 1 - baseline)
    return np.asarray(np.minimum(_REACH / np.sqrt(_so_far((outcome - baseline) ** 2, 0.25)), 1 / most))


def _verdict(scores: Floats, bar: float, keep: float) -> tuple[Verdict, Ground]:
    """If both help and harm are shown, that which began later holds."""
    helps, harms = _shown_since(scores, bar, keep), _shown_since(-scores, bar, keep)
    if helps > harms:
        return "supported", "helps" if harms < 0 else "recovered"
    if harms >= 0:
        return "disputed", "harms" if helps < 0 else "turned"
    return "inconclusive", "unproven"


def _shown_since(scores: Floats, bar: float, keep: float) -> int:
    """From where the scores are likeliest above zero, if the evidence reached `bar` and kept to `keep`; else -1.

    One gambler starts at each session, with shares fixed beforehand that add up to 1. So their joint wealth is
    a fair game too, and a long record cannot hide a change. (`lately_above` shares anew at each look.)
    """
    if not len(scores):
        return -1
    at, gains = np.arange(len(scores)), betting.gains(scores)
    shares = np.log(_LATE * _LIFE / ((_LIFE + at) * (_LIFE + at + 1)) + (1 - _LATE) * (at == 0))
    gained = np.cumsum(gains, axis=0)
    entries = shares[:, None] - (gained - gains)
    evidence = betting.wealth(gained + np.logaddexp.accumulate(entries, axis=0))
    if at[evidence >= bar].max(initial=-1) <= at[evidence < keep].max(initial=-1):
        return -1
    return int(betting.wealth(gained[-1] + entries).argmax())


def _objection(draws: Floats, verdict: Verdict, bar: float) -> Ground | None:
    """Whether more outcomes are missing on one side, or else whether the missing ones could explain the verdict.

    The first test alone often loses its race with a false verdict. So a verdict must also reach `bar` with the gaps
    all counted as 0, and all as 1. If a draw only ever makes a gap likelier, or only rarer, one of those is fair.
    Failures lost on one side and as many successes on the other cannot be seen.
    """
    p, shown, outcome = draws.T

    def scores(values: Floats, guess: float) -> Floats:
        usual = _so_far(values, guess)
        return np.asarray(_scale(p, values, usual) * (shown - p) * (values - usual))

    gaps = scores(np.isnan(outcome).astype(float), 0.0)
    if max(betting.above(gaps), betting.above(-gaps)) >= bar:
        return "lopsided"
    side = 1 if verdict == "supported" else -1
    filled = (side * scores(np.nan_to_num(outcome, nan=fill), 0.5) for fill in (0.0, 1.0))
    if verdict != "inconclusive" and any(_shown_since(one, bar, bar / 2) < 0 for one in filled):
        return "incomplete"
    return None


def _chance(scores: Floats, lean: float, verdict: Verdict) -> float:
    """About the probability that it helps now. `lean` is the log odds of that, had the lesson never changed."""
    side = 1 if lean > 0 else -1
    changed = betting.lately_above(-side * scores) + math.log(max(len(scores), 1) / _LIFE)
    lean = side * min(abs(lean), -changed)
    if verdict != "inconclusive" and (lean > 0) == (verdict == "supported"):
        return DECIDED[verdict]
    return round(min(max((1 + math.tanh(lean / 2)) / 2, UNDECIDED[0]), UNDECIDED[1]), 2)


def _least(gained: Floats, weight: float, bar: float) -> float:
    """The highest level that the weighted mean effect is shown to be above, even if the effect varies.

    A bet whose score has mean m grows by 1 + stake * m, at most exp(stake * m). Less that, the game is fair.
    """
    levels = np.arange(-100, 101) / 100
    return float(levels[betting.wealth(gained - np.outer(levels * weight, _STAKES)) >= bar].max(initial=-1))


def _total(terms: Sequence[float]) -> Total:
    if len(terms) < 30:
        return Total(0.0, 1.0)
    return Total(float(np.mean(terms)), 1.96 * float(np.std(terms)) / math.sqrt(len(terms)))
