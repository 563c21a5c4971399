import json

import pytest

from afterword import Conflict, InvalidInput, Policy
from afterword.ledger.kinds.policies import PolicyChange


def test_a_promotion_is_an_event_that_recall_obeys_from_then_on(memory):
    memory.observe("The depot opens at seven.")
    default, before = memory.policy(), memory.position
    live = memory.promote({"floor": 1, "keyword_floor": 1}, reason="Be strict.")

    assert not memory.recall("When does the warehouse open?")
    assert memory.recall("When does the warehouse open?", as_of=before)
    assert memory.receipts()[0].policy == live.version != default.version
    assert memory.policy(as_of=before) == default
    assert [event.payload["reason"] for event in memory.events(kind="policy")] == ["Be strict."]


def test_each_undo_goes_one_promotion_further_back(local):
    versions = [local.policy().version, local.promote({"floor": 0.4}, reason="One.").version]
    local.opt_in()
    assert local.promote({"weights": {"meaning": 9}}, reason="Two.").numbers.floor == 0.4

    assert [local.undo_promotion(reason="No.").version for _ in range(2)] == versions[::-1]
    with pytest.raises(Conflict, match="no promotion"):
        local.undo_promotion(reason="No.")


def test_opting_in_changes_no_number_and_an_undo_opts_out(local):
    live = local.promote({"floor": 0.4}, reason="One.")
    assert (local.opt_in().version, local.policy().automatic) == (live.version, True)
    assert not local.undo_promotion(reason="No.").automatic


def test_only_an_offer_or_new_numbers_can_be_promoted(local):
    with pytest.raises(InvalidInput, match="not an offer"):
        local.promote(local.observe("Hello."), reason="Why not.")
    with pytest.raises(Conflict, match="live already"):
        local.promote({}, reason="Why not.")


def test_what_show_prints_can_be_edited_and_promoted(cli, local, tmp_path):
    shown = cli("policy", "show", "--json")
    shown["numbers"]["review"]["threshold"] = 40
    (tmp_path / "policy.json").write_text(json.dumps(shown))
    cli("policy", "promote", "--file", tmp_path / "policy.json", "--set", "floor=0.35", "--reason", "Stricter.")

    live = cli("policy", "show", "--json")["numbers"]
    assert (live["review"]["threshold"], live["floor"]) == (40, 0.35)
    assert cli("policy", "undo", "--reason", "Too strict.", "--json")["version"] == shown["version"]
    assert "promoted by the night" in cli("policy", "opt-in")


def test_showings_may_be_any_number_that_can_be_read_back(local):
    assert local.promote({"decay": {"showings": 2**63 - 1}}, reason="Never.").numbers.decay.showings == 2**63 - 1
    with pytest.raises(InvalidInput, match="digits"):
        local.promote({"decay": {"showings": 10**4_000}}, reason="Never ever.")


def test_a_stored_policy_that_names_a_retired_feature_still_loads(local):
    numbers = {"weights": {"meaning": 7.0, "opens_session": 0.4}, "floor": 0.3}
    local._scope.write(lambda tx: tx.append(local._author, PolicyChange(reason="Long ago.", policy=numbers)))
    assert local.policy().numbers.weights == Policy().weights | {"meaning": 7.0}
    with pytest.raises(InvalidInput, match="opens_session"):
        local.promote({"weights": {"opens_session": 1}}, reason="It is gone.")
