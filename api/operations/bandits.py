"""Two rules for choosing among procedures, and what each procedure has earned. Reactions carry no reward."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword.ledger.envelope import Outcome
from afterword.ledger.errors import AfterwordError
from afterword.ledger.kinds.conditions import holds
from afterword.ledger.kinds.interpretations import Aim
from afterword.projections.outcomes import finding, source_of, stands
from afterword.projections.state import Entry
from afterword.projections.view import View
from afterword.projections.write.attribution import same_metric

_DRAWS = 1000


class Trials(NamedTuple):
    successes: int
    n: int


def ucb1(arms: Sequence[Trials], _random: np.random.Generator) -> NDArray[np.float64]:
    """The highest mean + sqrt(2 ln t / n), after each has been tried. Equals share the chance."""
    successes, n = np.array(arms, dtype=float).T
    if n.all():
        bounds = successes / n + np.sqrt(2 * np.log(n.sum()) / n)
        best = bounds == bounds.max()
    else:
        best = n == 0
    return np.asarray(best / best.sum())


def thompson(arms: Sequence[Trials], random: np.random.Generator) -> NDArray[np.float64]:
    """How often each comes top when rates are drawn from their Beta posteriors."""
    successes, n = np.array(arms, dtype=float).T
    rates = random.beta(1 + successes, 1 + n - successes, size=(_DRAWS, len(arms)))
    return np.bincount(rates.argmax(axis=1), minlength=len(arms)) / _DRAWS


RULES = {"ucb1": ucb1, "thompson": thompson}


def pick(rule: str, arms: Sequence[Trials], random: np.random.Generator) -> tuple[int, list[float]]:
    """One strategy, and the very chances by which it was drawn."""
    chances = RULES[rule](arms, random)
    return int(random.choice(len(arms), p=chances)), chances.tolist()


Reports = list[tuple[Entry, Outcome]]


def trials_of(view: View, procedure: Entry, context: Mapping[str, Any], aim: Aim | None) -> Trials:
    """Rates measured on `aim`, or else helped against harmed. Either way a source counts once."""
    by_source: dict[str, Reports] = defaultdict(list)
    for report, outcome in _reports(view, procedure, counts=bool(aim)):
        if not context or (aim and _is_a_lost_count(report)) or _bears_on(view, context, report, outcome):
            # A choice is one source, however its id was written.
            named = (view.token("source", choice.id) for choice in _choice_named_by(view, report))
            by_source[next(named, source_of(report))].append((report, outcome))
    earned = [_measured(each, aim) if aim else _reported(procedure, each) for each in by_source.values()]
    return Trials(sum(one.successes for one in earned), sum(one.n for one in earned))


def _reports(view: View, procedure: Entry, *, counts: bool) -> Iterator[tuple[Entry, Outcome]]:
    reports = view.entries(view.linked([procedure.claim], "outcome")[procedure.claim]).values()
    judged = view.entries(outcome.record for report in reports for outcome in report.event.outcomes)
    for report in reports:
        for outcome in report.event.outcomes:
            is_read = stands(report, outcome) or (counts and _is_a_lost_count(report))
            trusted = is_read and not report.event.self_reported
            if trusted and judged[outcome.record].claim == procedure.claim:
                yield report, outcome


def _is_a_lost_count(report: Entry) -> bool:
    state = report.state
    return report.kind == "measurement" and bool(state.erased) and not (state.withdrawn or state.successors)


def _reported(procedure: Entry, reports: Reports) -> Trials:
    found = finding(procedure, reports)
    return Trials(int(found.score > 0), 1) if found and found.score else Trials(0, 0)


def _measured(reports: Reports, aim: Aim) -> Trials:
    """A source's latest count replaces its earlier ones, as a running total does, even once it is erased."""
    for report, _ in sorted(reports, key=lambda one: (one[0].event.at, one[0].position), reverse=True):
        if _is_a_lost_count(report):
            break
        treated = report.payload.get("treated", {})
        if "hits" in treated and same_metric(report.payload["metric"], aim.metric):
            hits, n = treated["hits"], treated["n"]
            return Trials(hits if aim.direction == "up" else n - hits, n)
    return Trials(0, 0)


def _bears_on(view: View, context: Mapping[str, Any], report: Entry, outcome: Outcome) -> bool:
    """By its own context, over that of the change that it measured and of the choice that led there.

    Bad news whose context was erased may have come from anywhere.
    """
    known: dict[str, Any] = {}
    erased = False
    steps = [report, *_choice_named_by(view, report)]
    while steps:
        step = steps.pop(0)
        known = step.payload.get("context", {}) | known
        erased |= bool(step.state.erased)
        steps += [
            one for one in view.entries(step.event.about).values() if one.kind in ("intervention", "proposal")
        ]
    fits = holds(context, known)
    return erased and outcome.score < 0 if fits is None else fits


def _choice_named_by(view: View, report: Entry) -> list[Entry]:
    try:
        named = view.find(report.payload.get("source", ""))
    except AfterwordError:  # a source is any name, and seldom an id
        return []
    return [named] if named.kind == "proposal" else []
