"""Recommending one of several procedures, by how each has turned out."""

from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import Field

from afterword.ledger.errors import Conflict, InvalidInput
from afterword.ledger.kinds.fields import Context, Model, Ref, spelt
from afterword.ledger.kinds.interpretations import Aim
from afterword.ledger.kinds.observations import Proposal
from afterword.ledger.times import from_micros, now
from afterword.projections.lineage import has_lapsed
from afterword.projections.records import Record, record_of
from afterword.projections.scope import Scope
from afterword.projections.state import Entry
from afterword.projections.view import View
from afterword.projections.write import commands
from afterword.projections.write.attribution import same_metric
from afterword.projections.write.transaction import Author
from afterword.retrieval.bundles.caveats import conditions_of

Rule = Annotated[Literal["thompson", "ucb1"], spelt()]


class Option(Model):
    procedure: str
    probability: float = 0
    successes: int = 0
    trials: int = 0
    left_out: str | None = Field(None, description="Why it could not be picked.")


class Choice(Model):
    """A recommendation. Nothing has been done, and nothing is learnt until an outcome is reported."""

    id: str = Field(description="Of the proposal that logs it. Give it as the outcome's `source`.")
    procedure: Record
    probability: float = Field(description="The chance that this one had of being picked.")
    rule: str
    options: tuple[Option, ...]


def choose(
    scope: Scope,
    author: Author,
    approved: Iterable[Ref],
    *,
    rule: Rule,
    context: Context,
    objective: object,
    session: str | None,
    key: str | None,
    seed: int | None,
) -> Choice:
    from numpy.random import default_rng

    from afterword.operations import bandits

    view, aim = scope.view(), None if objective is None else Aim.model_validate(objective)
    procedures = view.entries(view.find(one).position for one in approved).values()
    if key and (first := view.with_key(key, author.actor)):
        return _retried(view, first, {one.id for one in procedures}, rule, context, session)
    left_out = {one.id: reason for one in procedures if (reason := _objection(view, one, context))}
    eligible = [one for one in procedures if one.id not in left_out]
    if not eligible:
        reasons = "; ".join(f"{name} {reason}" for name, reason in left_out.items())
        raise InvalidInput(f"approved: there is no procedure to choose: {reasons or 'none was given'}")

    aim = aim and _as_declared(aim, eligible)
    arms = [bandits.trials_of(view, one, context, aim) for one in eligible]
    picked, chances = bandits.pick(rule, arms, default_rng(None if seed is None else [seed, view.position]))
    options = [
        Option(procedure=one.id, probability=chance, successes=arm.successes, trials=arm.n)
        for one, chance, arm in zip(eligible, chances, arms, strict=True)
    ]
    options += [Option(procedure=name, left_out=reason) for name, reason in left_out.items()]
    proposal = Proposal(
        text=f"Picked {eligible[picked].id} with probability {chances[picked]:.3f}.",
        evidence=(eligible[picked],),
        context=context,
        session=session,
        key=key,
        meta={"rule": rule, "probability": chances[picked], "options": [one.model_dump() for one in options]},
    )
    logged, view = scope.write(lambda tx: commands.record(tx, author, proposal, method="choose/1"))
    return _choice(view, logged)


def _as_declared(aim: Aim, procedures: list[Entry]) -> Aim:
    """A bare name should move as the procedures themselves say."""
    aims = (Aim.model_validate(one.payload["objective"]) for one in procedures if "objective" in one.payload)
    directions = {one.direction for one in aims if same_metric(one.metric, aim.metric)}
    if "direction" in aim.model_fields_set or not directions:
        return aim
    if len(directions) > 1:
        raise InvalidInput(
            f"objective: the procedures differ on which way {aim.metric} should go; give a direction"
        )
    return Aim(metric=aim.metric, direction=directions.pop())


def _objection(view: View, procedure: Entry, context: Context) -> str | None:
    if not procedure.is_current or procedure.status == "disputed":
        return f"is {procedure.status}"
    if procedure.kind != "procedure":
        raise InvalidInput(f"approved: {procedure.id} is a {procedure.kind}, not a procedure")
    if has_lapsed(procedure.payload, from_micros(now())):
        return "is past its `valid_until`"
    if any(condition.fit == "unmet" for condition in conditions_of(view.entry, procedure, context)):
        return "has a condition that this context fails"
    return None


def _retried(
    view: View, first: Entry, approved: set[str], rule: str, context: Context, session: str | None
) -> Choice:
    said = first.payload
    meta = said.get("meta", {}) if first.event.method == "choose/1" else {}
    offered = {option["procedure"] for option in meta.get("options", ())}
    if (offered, meta.get("rule"), said.get("context", {}), said.get("session")) != (
        approved,
        rule,
        context,
        session,
    ):
        raise Conflict(f"key: it was used for {first.id}, with other content")
    return _choice(view, first)


def _choice(view: View, logged: Entry) -> Choice:
    return Choice(
        id=logged.id, procedure=record_of(view, view.entry(logged.event.about[0])), **logged.payload["meta"]
    )
