"""What the marks say of memory, and what they say of the judge."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean

from jinja2 import Environment, PackageLoader, StrictUndefined
from pydantic import Field

from afterword.evaluation.tasks import Judged
from afterword.ledger.errors import InvalidInput
from afterword.ledger.kinds.fields import Model
from afterword.workers.tuning.reports import Difference, Share, difference, share

# A score this near the top of its scale leaves memory no room to show.
CEILING = 0.9


class Track(Model):
    name: str
    tasks: int
    mean_with: float | None
    mean_without: float | None
    gain: Difference = Field(description="On the tasks that have both scores, as are the means.")
    wins: int = Field(description="For memory, when the answers were compared.")
    losses: int
    ties: int
    at_ceiling: Share = Field(description="Of the answers without memory.")


class Summary(Model):
    top: float
    overall: Track
    tracks: tuple[Track, ...]
    dimensions: dict[str, Difference]
    first_chosen: Share = Field(description="Of the comparisons with a winner, those that went to the first shown.")
    longer_chosen: Share
    orders_differ: Share = Field(description="Tasks where the two orders gave different winners.")
    disagreement: Share = Field(description="Tasks where scores favour one answer and comparison the other.")
    placements: dict[str, Difference] = Field(description="Evidence in that place, against evidence first.")
    recalled: Share = Field(description="Tasks for which anything was recalled.")
    used: Share = Field(description="Of those, the answers that cited it.")
    seen_before: int
    findings: tuple[str, ...] = ()

    def checks(self) -> dict[str, Share]:
        return {
            "the first answer was chosen": self.first_chosen,
            "the longer answer was chosen": self.longer_chosen,
            "the two orders gave different winners": self.orders_differ,
            "scores and comparison disagreed": self.disagreement,
            "at the ceiling without memory": self.overall.at_ceiling,
            "something was recalled": self.recalled,
            "what was recalled was cited": self.used,
        }

    def html(self) -> str:
        return render("comparison.html", report=self)


def summarise(rows: Sequence[Judged]) -> Summary:
    _check(rows)
    decided = [row for row in rows if row.winner in ("with", "without")]
    unequal = [(row.winner, lead) for row in decided if (lead := _lead_in_length(row))]
    summary = Summary(
        top=rows[0].top,
        overall=_track("overall", rows),
        tracks=tuple(_tracks(rows)),
        dimensions=_dimensions(rows),
        first_chosen=share(
            one.winner == one.shown_first for row in rows for one in row.duels if one.winner != "tie"
        ),
        longer_chosen=share((winner == "with") == (lead > 0) for winner, lead in unequal),
        orders_differ=share(len({duel.winner for duel in row.duels}) > 1 for row in rows if len(row.duels) > 1),
        disagreement=share((row.winner == "with") != (row.gain > 0) for row in decided if row.gain),
        placements=_placements(rows),
        recalled=share(row.shown > 0 for row in rows if row.shown is not None),
        used=share(row.cited > 0 for row in rows if row.shown and row.cited is not None),
        seen_before=sum(row.seen_before for row in rows),
    )
    return summary.model_copy(update={"findings": tuple(_findings(summary))})


def _check(rows: Sequence[Judged]) -> None:
    if not rows:
        raise InvalidInput("there are no judged tasks to report on")
    (task, times), *_ = Counter(row.task for row in rows).most_common(1)
    if times > 1:
        raise InvalidInput(f"task: {task!r:.60} is judged {times} times; pairs must be independent")
    if len({row.top for row in rows}) > 1:
        raise InvalidInput("top: the tasks are scored on different scales")


def _tracks(rows: Sequence[Judged]) -> Iterator[Track]:
    names = sorted({row.track for row in rows})
    for name in names if len(names) > 1 else ():
        yield _track(name, [row for row in rows if row.track == name])


def _track(name: str, rows: Sequence[Judged]) -> Track:
    winners = Counter(row.winner for row in rows)
    unaided = [row.score_without for row in rows if row.score_without is not None]
    paired = [row for row in rows if row.gain is not None] or rows
    return Track(
        name=name,
        tasks=len(rows),
        mean_with=_mean(row.score_with for row in paired),
        mean_without=_mean(row.score_without for row in paired),
        gain=difference(row.gain for row in rows if row.gain is not None),
        wins=winners["with"],
        losses=winners["without"],
        ties=winners["tie"],
        at_ceiling=share(score >= CEILING * rows[0].top for score in unaided),
    )


def _mean(scores: Iterable[float | None]) -> float | None:
    known = [score for score in scores if score is not None]
    return fmean(known) if known else None


def _lead_in_length(row: Judged) -> int:
    return 0 if row.length_with is None or row.length_without is None else row.length_with - row.length_without


def _dimensions(rows: Sequence[Judged]) -> dict[str, Difference]:
    gains: dict[str, list[float]] = {}
    for row in rows:
        for name, (aided, unaided) in row.dimensions.items():
            gains.setdefault(name, []).append(aided - unaided)
    return {name: difference(each) for name, each in gains.items()}


def _placements(rows: Sequence[Judged]) -> dict[str, Difference]:
    gains: dict[str, list[float]] = {}
    for scores in (row.placements for row in rows if "first" in row.placements):
        for place in ("middle", "last"):
            if place in scores:
                gains.setdefault(place, []).append(scores[place] - scores["first"])
    return {place: difference(each) for place, each in gains.items()}


def _findings(summary: Summary) -> Iterator[str]:
    overall, gain = summary.overall, summary.overall.gain
    effect = "Memory helps" if gain.is_gain else "Memory harms" if gain.is_loss else "No clear effect"
    if gain.n:
        yield f"{effect}: the paired difference is {gain} on {gain.n} tasks."
    if gain.n < overall.tasks and (overall.mean_with, overall.mean_without) != (None, None):
        yield f"{overall.tasks - gain.n} of {overall.tasks} tasks lack a score on one side, and are in no pair."
    if summary.first_chosen.is_above_half or summary.first_chosen.is_below_half:
        yield f"Position bias: the judge chose the first answer in {summary.first_chosen} comparisons."
    if summary.longer_chosen.is_above_half or summary.longer_chosen.is_below_half:
        yield f"Possible length bias: the longer answer won {summary.longer_chosen} tasks."
    preferred = share([True] * overall.wins + [False] * overall.losses)
    if not gain.n and preferred.of:
        leaning = "preferred" if preferred.is_above_half else "rejected" if preferred.is_below_half else None
        verdict = f"The judge {leaning} memory's answers" if leaning else "The judge showed no clear preference"
        yield f"{verdict}: memory won {preferred} comparisons."
    elif (preferred.is_above_half and not gain.is_gain) or (preferred.is_below_half and not gain.is_loss):
        yield f"The measures disagree: memory won {preferred} comparisons, which the scores do not bear out."
    if overall.at_ceiling.is_above_half:
        yield f"Ceiling: without memory, {overall.at_ceiling} answers are within {1 - CEILING:.0%} of the top."
    for place, effect_of_place in summary.placements.items():
        if effect_of_place.is_gain or effect_of_place.is_loss:
            yield f"Placement matters: evidence placed {place} scores {effect_of_place} against evidence first."
    if summary.recalled.is_below_half:
        yield f"Little was recalled: memory had something for {summary.recalled} tasks."
    if summary.used.is_below_half:
        yield f"Little was used: {summary.used} answers cited what was recalled for them."
    if summary.seen_before:
        yield f"Not held out: memory holds the very words of {summary.seen_before} tasks."


_TEMPLATES = Environment(
    loader=PackageLoader("afterword.evaluation"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["percent"] = "{:.1%}".format


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)
