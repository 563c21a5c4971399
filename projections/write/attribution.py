"""Which advice a measurement speaks of, and what it says."""

from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.structs import replace

from afterword.ledger.envelope import Outcome
from afterword.ledger.errors import InvalidInput
from afterword.ledger.kinds.catalogue import INTERPRETATIONS
from afterword.ledger.kinds.interpretations import Aim
from afterword.ledger.kinds.measurements import Measurement
from afterword.projections import lineage
from afterword.projections.state import Entry
from afterword.projections.trials import TRIED
from afterword.projections.write.transaction import Transaction


def attribute(tx: Transaction, measurement: Measurement, target: Entry) -> dict[str, Any]:
    """The envelope's links for a measurement of `target`."""
    links: dict[str, Any] = {"about": (target.position,)}
    weak = bool(measurement.weaknesses)
    if target.kind == "intervention":
        # However often one change is measured or its record revised, it is one source.
        first = lineage.line_before(tx.entries.get, target)[-1]
        links["source"] = tx.token("source", target.payload.get("source") or f"intervention {first.id}")
        links["evidence"] = (target.position,)
        weak = weak or bool(target.payload.get("concurrent_changes"))
    elif target.kind not in INTERPRETATIONS:
        raise InvalidInput(f"record: {target.id} is a {target.kind}; measure advice or an intervention")
    tried = advice_behind(tx.entries.get, target)
    outcomes = tuple(_outcome(measurement, advice, weak) for advice in tried)
    if sum(advice.kind in TRIED for advice in tried) > 1:  # the effect may be any one's, but a breach is a warning
        outcomes = tuple(one if one.role == "guardrail" else replace(one, weak=True) for one in outcomes)
    for advice, outcome in zip(tried, outcomes, strict=True):
        if measurement.direction and outcome.score * _score(measurement, measurement.direction) < 0:
            raise InvalidInput(
                f"direction: the {advice.kind} {advice.id} aims to move {measurement.metric!r:.80} the other way."
                " In an aim, a bare name means up. Revise the aim, or leave `direction` out"
            )
    return links | {"outcomes": outcomes}


def advice_behind(get: Callable[[int], Entry], target: Entry) -> list[Entry]:
    """The versions that were tried, whatever has been revised since."""
    found: dict[int, Entry] = {}
    waiting, seen = [target.position], set()
    while waiting:
        entry = get(waiting.pop())
        if entry.kind in INTERPRETATIONS and not entry.state.erased:
            found[entry.claim] = entry
        elif entry.kind in ("intervention", "proposal") and entry.position not in seen:
            seen.add(entry.position)
            waiting += entry.event.about
    return [found[claim] for claim in sorted(found)]


def _outcome(measurement: Measurement, advice: Entry, weak: bool) -> Outcome:
    def is_measured(aim: Aim) -> bool:
        return same_metric(aim.metric, measurement.metric)

    score = partial(_score, measurement)
    named = advice.payload.get("objective")
    objective = Aim.model_validate(named) if named else None
    if objective and is_measured(objective):
        return Outcome(advice.position, score(objective.direction), "objective", weak)
    for number, guardrail in enumerate(map(Aim.model_validate, advice.payload.get("guardrails", ()))):
        if is_measured(guardrail):
            return Outcome(advice.position, score(guardrail.direction), "guardrail", weak, number)
    return Outcome(advice.position, score(measurement.direction), "other" if objective else "objective", weak)


def _score(measurement: Measurement, direction: str | None) -> float:
    return -measurement.rise if direction == "down" else measurement.rise


def same_metric(one: str, other: str) -> bool:
    return _spelling(one) == _spelling(other)


def _spelling(metric: str) -> str:
    return "".join(character for character in metric.casefold() if character not in " _-")
