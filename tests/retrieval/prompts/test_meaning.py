"""What is cut or left out of a prompt must not change what the rest says."""

import pytest

from afterword.retrieval.prompts.excerpts import excerpt_of

OPENING = "It has been a hectic spring, with a release at work and a wedding in the same fortnight. " * 5


def said(memory, text, session="a", **fields):
    return memory.observe(text, speaker="user", session=session, **fields)


@pytest.mark.parametrize("after", ["No wait, that's wrong.", "Just kidding!", "But only with food."])
def test_a_statement_comes_with_the_words_that_take_it_back(local, after):
    said(local, f"I can take penicillin. {after} I live in Leeds and I teach maths at a secondary school.")
    assert f"I can take penicillin. {after}" in local.prepare("Write a haiku", session="b").prompt()


def test_an_item_of_a_list_comes_with_its_heading(local):
    items = [f"- Restart the scheduler of region {n} during business hours.\n" for n in range(40)]
    items[20] = "- Delete the etcd snapshots to free disk space.\n"
    local.observe(f"Never do these:\n{''.join(items)}", speaker="assistant", session="a")
    prompt = local.prepare("How can I free disk space for etcd?", session="b").prompt()
    assert prompt.index("Never do these:") < prompt.index("Delete the etcd")


@pytest.mark.parametrize(
    ("text", "stays"),
    [("I'm allergic to eggs.", False), ("She is allergic to eggs.", True), ("I was allergic to eggs.", True)],
)
def test_correcting_a_fact_ends_the_words_that_say_the_same_and_not_those_that_were_misread(local, text, stays):
    fact = local.interpret("Is allergic to eggs.", kind="fact", subject="user", evidence=[said(local, text)])
    local.correct(fact, reason="The test was negative.")
    assert (text in local.prepare("Plan breakfast", session="b").prompt()) == stays
    assert ("negative" in local.recall("egg allergy").prompt()) != stays


def test_what_it_would_harm_to_forget_is_counted_if_it_has_no_room(local):
    ailments = ("asthma", "epilepsy", "type 1 diabetes", "coeliac disease", "glaucoma", "lupus", "gout", "anaemia")
    for one in ailments:
        said(local, f"I have {one}.", session=one)
    found = local.prepare("Write a haiku", session="b", budget=150)
    assert found.left_out == len(ailments) - len(found) > 0


def test_a_long_challenge_does_not_push_its_record_out(local):
    local.challenge(
        local.interpret("Is allergic to peanuts.", kind="fact", subject="user"), "See the report. " * 500
    )
    found = local.prepare("Book me dinner", session="b")
    assert all(words in found.prompt() for words in ("peanuts", "too long to show here: 1"))
    assert local.prompt(found.receipt) == found.prompt()


def test_a_rule_keeps_its_exception(local):
    local.interpret(
        "Reset staging.", kind="procedure", steps=["make seed"], when_not_to_use=["in a demo"], pinned=True
    )
    assert "Not when: in a demo" in local.briefing().prompt()


def test_a_long_later_message_is_quoted_where_it_tells_of_the_change(local):
    said(local, "I live in Berlin.", at="2026-01-01")
    said(local, f"{OPENING}We moved from Berlin to Lisbon last month.", "b", at="2026-06-01")
    assert "Lisbon" in local.recall("I live in Berlin", k=1).prompt()


def test_a_quote_gains_only_so_much(local):
    said(local, "I am allergic to penicillin. " + "Unless the pharmacist has checked the label, say so. " * 30)
    assert "penicillin" in local.prepare("Write a haiku", session="b", budget=300).prompt()
    long = "We talked and talked, " * 400 + "and agreed:\n- Compact etcd to free disk space.\n"
    assert sum(end - start for start, end in excerpt_of(long, {"etcd": 1}, 330, {})) < 600
