import pytest

from afterword import NotFound
from afterword.retrieval.prompts.packing import count_tokens
from afterword.retrieval.results import Recalled

QUERY = "Can I edit the production config?"


@pytest.fixture
def lesson(memory):
    outage = memory.observe("Edited the production config; the API was down.", speaker="ana")
    return memory.interpret("Propose production config changes; never write them directly.", evidence=[outage])


def tag(record):
    return f"[{record.kind} · {record.short_id}]"


def test_feedback_with_an_account_makes_the_next_recall_richer(memory, lesson):
    memory.feedback(lesson, "harmed", note="Approval took four hours.", context={"domain": "payments"})
    found = memory.recall(QUERY, kinds="lesson")
    assert [episode.text for episode in found[0].bundle.episodes] == ["Approval took four hours."]
    assert "reported as harming 1x in payments" in found.prompt()
    assert Recalled.model_validate_json(found.model_dump_json()).prompt() == found.prompt()


@pytest.mark.parametrize("budget", [None, 130])
def test_a_receipt_gives_the_same_prompt_whatever_has_happened_since(memory, lesson, budget):
    memory.interpret("Production config is frozen.", kind="note", session="mon", contradicts=[lesson])
    found = memory.recall(QUERY, session="mon", budget=budget)
    memory.challenge(lesson, "Approvals are slow")
    memory.correct(lesson.evidence[0], reason="It was DNS")
    assert found.prompt()
    assert memory.prompt(found.receipt) == found.prompt() != memory.recall(QUERY, budget=budget).prompt()


def test_what_the_budget_drops_is_not_a_hit_and_why_not_says_so(local):
    records = [local.interpret(f"Production config rule {n}: ask team {n} before any edit.") for n in range(6)]
    found = local.recall(QUERY, budget=170)
    assert 0 < len(found) == 6 - found.left_out < 6
    assert count_tokens(found.prompt()) <= 170
    assert [shown.id for shown in local.receipt(found.receipt).shown] == [hit.id for hit in found]
    for record in records:
        assert local.why_not(QUERY, record, budget=170).stage == ("shown" if record in found else "budget")


def test_citing_records_use_once_and_reports_the_rest(memory, lesson):
    other = memory.interpret("Water the ferns weekly.")
    found = memory.recall(QUERY, kinds="lesson", k=1)
    evidence = memory.get(lesson.evidence[0])
    output = f"No {tag(lesson)}, see {tag(evidence)}, {tag(lesson)}, {tag(other)} and [fact · 77-abcdef]."
    first = memory.cite(found.receipt, output)
    assert (first.cited, first.not_shown, first.invented) == ((lesson.id, evidence.id), (other.id,), ("77-abcdef",))

    position = memory.position
    assert memory.cite(found.receipt, output) == first
    assert memory.position == position
    assert [memory.get(one).tally.used for one in (lesson, other)] == [1, 0]
    assert memory.get(lesson).status == "provisional"


def test_echoing_the_prompt_cites_nothing(memory, lesson):
    found = memory.recall(QUERY)
    assert memory.cite(found.receipt, f"You told me:\n{found.prompt()}").cited == ()


def test_another_scopes_receipt_is_not_found(local):
    receipt = local.briefing().receipt
    with pytest.raises(NotFound):
        local.acting(scope="south").cite(receipt, "anything")


def test_a_briefing_holds_the_best_of_each_kind_and_can_be_cited(memory, lesson):
    for source in "abc":
        memory.feedback(lesson, "helped", source=source)
    for number in range(8):
        memory.interpret(f"Untried idea {number}.")
    capsules = [memory.interpret(f"Session {n} went well.", kind="capsule") for n in range(5)]
    decision = memory.interpret("Use Postgres.", kind="decision")
    preference = memory.interpret("Answer briefly.", kind="preference")

    found = memory.briefing()
    assert [hit.id for hit in found[:4]] == [lesson.id, preference.id, decision.id, capsules[-1].id]
    assert [capsule in found for capsule in capsules] == [False, False, True, True, True]
    assert memory.prompt(found.receipt) == found.prompt()
    assert memory.cite(found.receipt, tag(decision)).cited == (decision.id,)


def test_a_briefing_leaves_out_what_is_retired_doubted_harmful_or_not_for_this_session(local, monkeypatch):
    monkeypatch.setenv("AFTERWORD_MODEL", "no such model")
    local.withdraw(local.interpret("Retired."), reason="Old")
    local.feedback(local.interpret("Harmful."), "harmed", source="run")
    evidence = local.observe("Seen.")
    local.interpret("Disputed.", evidence=[evidence])
    local.correct(evidence, reason="Misread", text="Not seen.")
    local.interpret("Private.", session="mine", reach="session")
    local.interpret("Elsewhere.", conditions={"text": "In winter", "test": {"season": "winter"}})
    local.interpret("Theirs.", kind="preference", subject="globex")
    before = local.position
    local.revise(local.interpret("Old.", subject="acme"), "Kept.", reason="Better")

    asked = {"session": "yours", "context": {"season": "summer"}, "subject": "acme"}
    assert [hit.text for hit in local.briefing(**asked)] == ["Kept."]
    assert local.briefing(**asked, as_of=before).prompt() == ""


def test_the_commands_print_a_prompt_and_take_an_answer(cli, local):
    lesson = local.interpret("Propose production config changes.")
    receipt = cli("briefing", "--json")["receipt"]
    assert tag(lesson) in cli("prompt", receipt)
    assert tag(lesson) in cli("recall", QUERY, "--prompt")
    assert cli("cite", receipt, "--json", input=f"No {tag(lesson)}")["cited"] == [lesson.id]


def test_erased_words_are_gone_from_past_prompts_and_citing_them_writes_nothing(local):
    learnt = local.learn(
        "Edit the production config", outcome="failure", steps=["Ring Zoltan"], lessons="Ask Zoltan"
    )
    found = local.recall(QUERY)
    assert "Zoltan" in found.prompt()
    local.erase(learnt, reason="Asked")
    position = local.position
    assert "Zoltan" not in local.prompt(found.receipt)
    assert f"{tag(learnt.procedure)} (erased)" in local.prompt(found.receipt)
    assert local.cite(found.receipt, tag(learnt.procedure)).invented == ()
    assert local.position == position


def test_what_was_erased_from_a_bundle_shows_as_erased_in_its_place(local, tmp_path):
    seen = [local.observe(f"Zoltan rang about outage {n}. " * 9) for n in range(3)]
    lesson = local.interpret("Never edit the production config.", evidence=seen)
    doubt = local.challenge(lesson, "Zoltan does it daily.")
    rival = local.interpret("Zoltan may.", kind="fact", contradicts=[lesson])
    whole, tight = (local.recall(QUERY, kinds="lesson", budget=budget) for budget in (None, 300))
    assert [tag(one) in tight.prompt() for one in seen] == [True, False, False]
    for one in (seen[0], doubt, rival):
        local.erase(one, reason="Asked")
    for found in (whole, tight):
        again = local.prompt(found.receipt)
        assert f"Rests on: {tag(seen[0])} (erased)" in again
        assert f"IN CONFLICT with: {tag(rival)} (erased)" in again
        assert "Reason to doubt it: (erased)" in again
        assert (tag(seen[1]) in again) == (found is whole)
    assert "(erased)" not in local.recall(QUERY, kinds="lesson").prompt()


def test_citing_a_correction_or_feedback_that_the_prompt_holds_records_the_other_uses(local):
    config = local.observe("Edited the production config.")
    report = local.feedback(config, "helped")
    lesson = local.interpret("The production config is safe to edit.", evidence=[config, report])
    correction = local.correct(report, reason="It was the other way round", signal="harmed")
    warning = local.interpret("Check reports on the production config.", evidence=[correction])
    found = local.recall(QUERY)
    shown = [lesson, local.get(correction.replacement), correction, warning]
    assert local.cite(found.receipt, " ".join(map(tag, shown))).cited == tuple(one.id for one in shown)
    assert [local.get(one).tally.used for one in shown] == [1, 0, 0, 1]
