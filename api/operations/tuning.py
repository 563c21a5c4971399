"""Trying a policy on the past and on gold sets, making it live, and taking it back."""

from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any

from pydantic import Field

from afterword.ledger.errors import Conflict, InvalidInput, NotFound
from afterword.ledger.kinds.fields import Model
from afterword.ledger.log import Progress
from afterword.ledger.times import from_micros, now
from afterword.projections.scope import Scope
from afterword.projections.state import Entry
from afterword.projections.view import View
from afterword.projections.write.transaction import Author, Transaction
from afterword.retrieval.policy import Policy, latest_change, policy_in, stored_policy
from afterword.retrieval.receipt_model import Receipt
from afterword.workers.tuning import gold, policies
from afterword.workers.tuning.gold import Evaluation, GoldQuery, locate
from afterword.workers.tuning.reports import FITTED_TO_THEM, Difference, Replayed, ReviewReplayed


class LivePolicy(Model):
    version: str
    numbers: Policy
    automatic: bool = Field(description="The scope has opted in: the night promotes its own offers.")
    event: str | None = Field(description="The latest change. None if there has been none.")
    reason: str | None


class Offered(Model):
    id: str
    at: datetime
    version: str
    numbers: Policy
    difference: Difference = Field(description="On the later receipts, which it was not fitted to.")
    gold_sets: int = Field(description="How many it was held to.")
    open: bool = Field(description="The policy that it beat is still the live one.")


class Kept(Model):
    """A gold set."""

    id: str
    name: str | None = Field(description="None once it is erased.")
    queries: int


def offers(view: View) -> list[Offered]:
    live = policy_in(view)
    return [_offered(offer, live) for offer in view.select(kinds=["offer"], newest_first=True) if offer.body]


def replay(scope: Scope, logged: list[Receipt], candidate: object, progress: Progress | None) -> Replayed:
    from afterword.retrieval.recall import ready
    from afterword.workers.tuning.recalls import replay, signals_by_receipt

    index, view = ready(scope, patient=True)
    earliest = min((one.position for one in logged), default=view.position)
    feedback = view.select(kinds=["feedback"], after=earliest)
    replayed = replay(index, view, logged, signals_by_receipt(feedback), _policy_of(view, candidate), progress)
    if isinstance(candidate, str) and earliest < view.find(candidate).position:
        return replayed.model_copy(update={"caveat": f"{replayed.caveat} {FITTED_TO_THEM}"})
    return replayed


def replay_review(view: View, candidate: object) -> ReviewReplayed:
    from afterword.workers.tuning.reviews import method_of, replay_review

    return replay_review(view, method_of(policy_in(view).review), method_of(_policy_of(view, candidate).review))


def change_policy(scope: Scope, author: Author, command: Callable[..., object], *arguments: object) -> LivePolicy:
    return live_policy(scope.write(lambda tx: command(tx, author, *arguments))[1])


def promote(tx: Transaction, author: Author, candidate: object, reason: str) -> None:
    view = tx.view()
    live, policy = policy_in(view), _policy_of(view, candidate)
    if policy == live:
        raise Conflict(f"the policy {live.version} is live already")
    if isinstance(candidate, str) and not _offered(view.find(candidate), live).open:
        raise Conflict("the policy that this offer beat is no longer the live one")
    policies.promote(tx, author, policy, reason)


def evaluate(
    scope: Scope, queries: Iterable[object], previous: Evaluation | None, progress: Progress | None
) -> Evaluation:
    from afterword.retrieval.recall import ready
    from afterword.workers.tuning.grading import evaluate

    index, view = ready(scope, patient=True)
    asked = list(map(GoldQuery.model_validate, queries))
    return evaluate(index, view, asked, policy_in(view), from_micros(now()), previous, progress)


def keep_gold_set(scope: Scope, author: Author, name: str, queries: Iterable[object]) -> list[Kept]:
    """With no queries, it drops the set."""
    view, asked = scope.view(), list(map(GoldQuery.model_validate, queries))
    if not asked and view.token("source", name) not in {one.event.source for one in gold.kept(view)}:
        raise NotFound(f"no gold set is kept as {name!r:.60}")
    expected = locate(view, asked)
    return gold_sets(scope.write(lambda tx: gold.keep(tx, author, name, asked, expected))[1])


def gold_sets(view: View) -> list[Kept]:
    return [
        Kept(id=one.id, name=one.payload.get("source"), queries=len(one.payload.get("queries", ())))
        for one in gold.kept(view)
    ]


def live_policy(view: View) -> LivePolicy:
    change, policy = latest_change(view), policy_in(view)
    return LivePolicy(
        version=policy.version,
        numbers=policy,
        automatic=policies.is_automatic(view),
        event=change.id if change else None,
        reason=change.payload.get("reason") if change else None,
    )


def _offered(offer: Entry, live: Policy) -> Offered:
    said, policy = offer.payload, stored_policy(offer.payload["policy"])
    return Offered(
        id=offer.id,
        at=from_micros(offer.event.at),
        version=policy.version,
        numbers=policy,
        difference=said["difference"],
        gold_sets=said["gold_sets"],
        open=said["against"] == live.version,
    )


def _policy_of(view: View, candidate: Any) -> Policy:
    if not isinstance(candidate, str):
        return policies.changed(policy_in(view), candidate or {})
    offer = view.find(candidate)
    if offer.kind != "offer" or offer.state.erased:
        raise InvalidInput(f"candidate: the {offer.status} {offer.kind} {offer.id} is not an offer")
    return stored_policy(offer.payload["policy"])
