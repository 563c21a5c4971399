import random
import shutil

import numpy as np
import pytest

from afterword import Conflict, Memory
from afterword.retrieval.policy import FEATURES
from afterword.workers.night.context import Job
from afterword.workers.night.runner import run_night
from afterword.workers.tuning.fitting import Example, fit_weights, tune
from tests.support.handbook import SERVICES, backwards, fill, use


def test_the_fit_finds_the_weights_that_made_the_choices():
    random = np.random.default_rng(0)
    true = random.normal(size=len(FEATURES)) / 2
    examples = []
    for _ in range(1500):
        features = random.normal(size=(8, len(FEATURES)))
        examples.append(Example(features, np.eye(8)[(features @ true + random.gumbel(size=8)).argmax()]))
    assert list(fit_weights(examples).values()) == pytest.approx(true, abs=0.2)


def test_with_nothing_to_learn_from_the_prior_stands():
    assert fit_weights([], prior={"meaning": 2})["meaning"] == 2


QUERY, ANSWER = "Who owns the billing service?", "The billing service is owned by the platform team."


@pytest.fixture(scope="module")
def used_under_bad_weights(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spoilt")
    with Memory.open(folder) as memory:
        cases = fill(memory)
        memory.promote(backwards(memory), reason="A bad idea.")
        use(memory, cases)
    return folder


@pytest.fixture
def spoilt(used_under_bad_weights, tmp_path):
    with Memory.open(shutil.copytree(used_under_bad_weights, tmp_path / "store")) as memory:
        yield memory


def night(memory, version=1):
    (report,) = run_night(memory._scope, [Job("tuning", version, tune)]).jobs
    assert report.error is None
    return " ".join(report.notes)


def test_better_weights_are_offered_once_and_wait_for_an_admin(spoilt, cli):
    spoilt.consolidate()
    night(spoilt, version=2)  # from the start of the ledger again
    (offer,) = spoilt.offers()
    assert offer.difference.is_gain
    assert spoilt.recall(QUERY)[0].text != ANSWER
    assert "fitted to these" in spoilt.replay(offer, limit=2).caveat
    assert offer.version in cli("policy", "offers")

    assert spoilt.promote(offer, reason="It won.").version == offer.version
    assert spoilt.recall(QUERY)[0].text == ANSWER
    spoilt.promote({"floor": 0.31}, reason="Later.")
    with pytest.raises(Conflict, match="no longer the live one"):
        spoilt.promote(offer, reason="Again.")


def test_a_scope_that_opted_in_is_tuned_by_the_night_and_can_undo_it(spoilt):
    bad = spoilt.opt_in().version
    night(spoilt)
    assert spoilt.recall(QUERY)[0].text == ANSWER
    assert spoilt.undo_promotion(reason="Not yet.").version == bad
    night(spoilt, version=2)
    assert spoilt.policy().version == bad


def test_nothing_is_offered_that_does_worse_on_a_gold_set(spoilt):
    spoilt.keep_gold_set("odd", [{"query": QUERY, "expect": spoilt.recall(QUERY)[0].id, "k": 1}])
    assert "regresses in completeness and stability" in night(spoilt)
    assert not spoilt.offers()

    assert spoilt.drop_gold_set("odd") == []
    spoilt.keep_gold_set("sound", [{"query": QUERY, "expect": ANSWER}])
    night(spoilt)
    assert spoilt.offers()[0].gold_sets == 1


def test_a_gold_set_goes_with_a_record_that_it_quotes_and_still_guards(spoilt):
    address = spoilt.observe("Dana lives at 4 Elm Street.")
    spoilt.keep_gold_set("people", [{"query": "Where does Dana live?", "expect": "4 Elm Street"}])
    spoilt.erase(address, reason="She asked.")
    assert spoilt.events(kind="gold")[0].payload is None
    assert "went with an erasure" in night(spoilt)


def test_random_feedback_earns_no_offer(local):
    chance = random.Random(0)
    for query, _ in fill(local):
        found = local.recall(query)
        local.feedback(chance.choice(found), "used", receipt=found.receipt)
    assert "nothing offered" in night(local)


def test_a_few_queries_are_too_few_however_often_they_are_asked(local):
    use(local, fill(local)[:2] * 5)
    assert "2 distinct queries" in night(local)


def test_a_dropped_gold_set_does_not_come_back_with_an_erasure(local):
    local.keep_gold_set("owners", [{"query": QUERY, "expect": local.observe(ANSWER).id}])
    local.drop_gold_set("owners")
    local.erase(everything=True, reason="Starting again.")
    assert local.gold_sets() == []


def test_the_night_learns_from_feedback_on_prepared_turns(local, monkeypatch):
    cases = fill(local, SERVICES[:4])  # so few that a prompt holds the answer under any weights
    monkeypatch.setattr("afterword.workers.tuning.fitting.FEWEST_QUERIES", len(cases))
    local.promote(backwards(local), reason="A bad idea.")
    for number, (query, record) in enumerate(cases):
        known = local.prepare(query, session=f"chat-{number}", budget=9_000)
        local.feedback(record, "used", receipt=known.receipt)
    notes = night(local)
    assert [offer.difference.is_gain for offer in local.offers()] == [True], notes
