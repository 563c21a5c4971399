from datetime import timedelta

import pytest
from sqlalchemy import text

from afterword import InvalidInput
from afterword.retrieval import receipts

QUERY = "When does the depot open?"


@pytest.fixture
def fact(local):
    return local.interpret("The depot opens at six.", kind="fact")


def test_each_showing_is_counted_once(memory):
    fact = memory.interpret("The depot opens at six.", kind="fact")
    for shown in (2, 4):
        memory.recall(QUERY), memory.recall(QUERY)
        position = memory.consolidate().position
        assert (memory.get(fact).tally.shown, memory.consolidate().position) == (shown, position)
    assert memory.verify(receipts=True, tables=True).ok


def test_receipts_that_are_stored_late_are_still_counted_once(local, fact):
    for night in range(1, 4):
        local.recall(QUERY)
        local.consolidate()
        # One just before each that an earlier night has chained.
        receipts.write(local._scope, [moved_back(one, 2**night) for one in local.receipts()])
        local.consolidate()
        assert local.get(fact).tally.shown == len(local.receipts()) == 2 ** (night + 1) - 2
    assert local.verify(receipts=True).ok


def moved_back(receipt, micros):
    number, earlier = receipt.number - (micros << 10), receipt.recorded_at - timedelta(microseconds=micros)
    return receipt.model_copy(update={"id": f"r{number:016x}", "number": number, "recorded_at": earlier})


def test_an_auditors_recall_is_not_usage(local, fact):
    auditor = local.with_key(local.keys.create("ada", role="auditor", scopes=["default"]).secret)
    assert fact in auditor.recall(QUERY)
    local.consolidate()
    assert local.get(fact).tally.shown == 0


@pytest.mark.parametrize(
    ("tampering", "problem"),
    [
        ("DELETE FROM receipts", "is gone"),
        ("UPDATE receipts SET receipt = CAST(replace(receipt, 'tester', 'nobody') AS BLOB)", "was changed"),
        ("UPDATE receipts SET receipt = CAST('{' AS BLOB)", "was changed"),
        ("UPDATE receipts SET actor = 'nobody'", "was changed"),
        ("UPDATE receipts SET audit = 1", "was changed"),
        ("UPDATE receipts SET shown = ' | '", "was changed"),
    ],
)
def test_a_chained_receipt_cannot_be_changed_unnoticed(local, fact, cli, tampering, problem):
    local.recall(QUERY)
    position = local.consolidate().position
    local._scope.store.receipts.run(text(tampering))
    (fault,) = cli("verify", "--receipts", "--json", exit_code=1)["faults"]
    assert fault["position"] == position
    assert problem in fault["problem"]


@pytest.mark.parametrize("everything", [False, True])
def test_erasure_leaves_the_chain_of_receipts_whole(local, fact, everything):
    local.recall(QUERY, session="monday", context={"town": "Leeds"})
    local.consolidate()
    local.erase(None if everything else fact, everything=everything, reason="Asked.")
    assert [one.erased for one in local.receipts()] == ([] if everything else [True])
    assert local.verify(receipts=True).ok
    assert local.consolidate().changes == []


def with_receipts_aged(memory, *days):
    memory.interpret("The depot opens at six.", kind="fact")
    today = memory.receipt(memory.recall(QUERY).receipt)
    receipts.write(memory._scope, [moved_back(today, age * 86_400 * 10**6) for age in days])
    return memory.receipts()


def test_receipts_are_kept_until_an_owner_sets_a_retention_and_then_still_verify(embedded):
    stored = with_receipts_aged(embedded, 400, 31, 29)
    assert embedded.retention().days is None
    embedded.keep_receipts(30)
    embedded.consolidate(dry_run=True)
    assert embedded.receipts() == stored
    assert [change.action for change in embedded.consolidate().changes] == ["usage", "usage", "expiry"]
    assert embedded.receipts() == stored[2:]
    assert embedded.records(kind="fact")[0].tally.shown == 4
    assert embedded.consolidate().changes == []

    embedded.keep_receipts(None)
    assert embedded.verify(receipts=True, tables=True).ok
    receipts.remove(embedded._scope, [stored[2].id])
    assert "is gone" in embedded.verify(receipts=True).faults[0].problem


def test_expired_receipts_that_a_killed_night_or_a_restore_left_go_the_next_night_uncounted(local):
    stored = with_receipts_aged(local, 50, 40)
    local.keep_receipts(30)
    local.consolidate()
    receipts.write(local._scope, stored[1:])
    assert local.verify(receipts=True).ok
    assert local.consolidate().changes == []
    assert local.receipts() == stored[2:]


def test_retention_is_set_through_each_face(memory):
    assert memory.keep_receipts(7).days == memory.retention().days == 7
    with pytest.raises(InvalidInput, match="days"):
        memory.keep_receipts(0)
    assert memory.keep_receipts(None).days is memory.retention().days is None


def test_retention_is_set_by_a_command(cli):
    assert "90" in cli("retention", "--days", 90)
    assert cli("retention", "--json") == {"days": 90}
    assert "no limit" in cli("retention", "--forever")


@pytest.mark.parametrize("citations", [False, True])
def test_a_prepared_prompt_is_counted_only_if_it_could_be_cited(local, fact, citations):
    assert fact in local.prepare(QUERY, session="monday", citations=citations)
    local.consolidate()
    assert local.get(fact).tally.shown == citations


def test_feedback_can_be_retried_when_its_receipt_has_expired(local, fact):
    receipt = local.recall(QUERY).receipt
    first = local.feedback(fact, "used", receipt=receipt, key="once")
    receipts.remove(local._scope, [receipt])
    assert local.feedback(fact, "used", receipt=receipt, key="once").id == first.id


def test_every_scope_can_have_its_retention_set_and_be_checked(local, cli):
    for name in ("ana", "ben"):
        local.acting(scope=name).observe("Hello")
    assert cli("retention", "--days", 30, "--all-scopes", "--json") == {"ana": {"days": 30}, "ben": {"days": 30}}
    assert [one["scope"] for one in cli("doctor", "--all-scopes", "--json")] == ["ana", "ben"]
