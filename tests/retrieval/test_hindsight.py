import pytest

from afterword import InvalidInput


def test_a_prepared_turn_says_what_became_of_each_record(memory):
    def said(text, at="2031-03-04"):
        return memory.observe(text, speaker="user", session="earlier", at=at)

    allergy, trip = said("I am allergic to walnuts."), said("I'm in Rome this week.")
    question, printer = said("What is there to see in Rome?"), memory.observe("The printer needs toner.")
    known = memory.prepare("Suggest a weekend in Italy", session="now", at="2031-06-01")
    (turn,), later = memory.records(session="now"), said("I prefer trains.", "2031-06-02")

    found = [memory.explain(known.receipt, one) for one in (allergy, trip, question, printer, turn, later)]

    assert [one.stage for one in found] == ["shown", "passed over", "passed over", "floor", "passed over", "status"]
    assert ("over" in found[1].reason, "only asks" in found[2].reason, "own" in found[4].reason) == (True,) * 3
    assert len(memory.receipts()) == 1


def test_what_had_no_room_is_put_down_to_the_budget(local):
    rule = local.interpret("Spell out every step of a calculation, with its units. " * 12, pinned=True)
    known = local.prepare("What is a fathom?", session="now", budget=120)
    assert (local.explain(known.receipt, rule).stage, known.left_out) == ("budget", 1)


def test_a_recall_is_explained_as_the_ledger_then_stood(local, cli):
    lesson, other = local.interpret("Restart the worker when the queue stalls."), local.observe("Lunch is at noon.")
    receipt = local.recall("The queue stalls").receipt
    local.withdraw(other, reason="It moved.")
    assert [cli("explain", receipt, one.id, "--json")["stage"] for one in (lesson, other)] == ["shown", "floor"]


def test_a_receipt_with_no_query_says_only_what_it_showed(local):
    lesson, other = local.interpret("Restart the worker when the queue stalls."), local.observe("Lunch is at noon.")
    receipt = local.briefing().receipt
    assert local.explain(receipt, lesson).stage == "shown"
    with pytest.raises(InvalidInput, match="did not show"):
        local.explain(receipt, other)


def test_what_is_given_whatever_the_turn_is_not_put_down_to_the_ranking(local):
    rule = local.interpret("Answer in French.", pinned=True, valid_until="2020-01-01")
    fact = local.interpret("Is on crutches", kind="fact", subject="user", valid_until="2020-01-01")
    *_, home = (
        local.observe(text, speaker="user", session=text)
        for text in ("I am allergic to walnuts.", "I have asthma.", "I use a hearing aid.", "I live in Porto.")
    )
    receipt = local.prepare("Explain tides", session="now", budget=120).receipt
    assert [local.explain(receipt, one).stage for one in (rule, fact, home)] == [
        "passed over",
        "passed over",
        "budget",
    ]
