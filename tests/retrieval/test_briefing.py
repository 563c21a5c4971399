import pytest

from afterword import Memory
from afterword.retrieval.prompts.packing import count_tokens


@pytest.mark.parametrize(
    ("independent", "own_word", "offered"), [("harmed", "helped", False), ("helped", "harmed", True)]
)
def test_a_briefing_and_a_reminder_weigh_a_models_own_word_alike(local, independent, own_word, offered):
    lesson = local.interpret("Never run `git push --force`.")
    model = local.acting(trusted_with_outcomes=False)
    for run in range(2):
        local.feedback(lesson, independent, source=f"run-{run}")
    for chat in range(3):
        model.feedback(lesson, own_word, source=f"chat-{chat}")
    assert (lesson in local.briefing()) == offered
    assert (lesson.id in local.remind(command="git push -f").shown) == offered


@pytest.mark.parametrize("kind", ["lesson", "preference"])
def test_a_models_own_word_hides_a_rule_nowhere(local, kind):
    others = [local.interpret(f"Run `terraform plan` in region {n}.") for n in range(8)]
    rule = local.interpret("Never run `terraform apply`.", kind=kind)
    query = "May I run terraform apply?"
    before = local.recall(query, k=1, at="2040-01-01")[0]
    model = local.acting(trusted_with_outcomes=False)
    for chat in range(12):
        model.feedback(rule, "harmed", source=f"chat-{chat}")
    local.consolidate()
    after = local.recall(query, k=1, at="2040-01-01")[0]
    assert after.id == before.id == rule.id
    assert after.breakdown.factors.get("outcomes", 1) == 1

    for other in others:
        model.feedback(other, "helped", source="chat")
    for number in range(12):
        model.challenge(rule, f"Objection {number}. " + "It slows me down. " * 100)
    assert rule in local.briefing()
    assert rule.id in local.remind(command="terraform apply").shown


def forty_rules(memory):
    return [memory.interpret(f"Never edit the files of part {n} by hand.", pinned=True) for n in range(40)]


def test_every_rule_comes_first_on_one_line_and_forty_take_600_tokens_at_most(local):
    rules = forty_rules(local)
    assert count_tokens(local.briefing().prompt()) <= 600
    lesson = local.interpret("The cache is stale after a deploy.")
    local.interpret("Freeze the\nschema.", pinned=True, conditions="a release is under way")
    local.interpret("No deploys today.", pinned=True, valid_until="2020-01-01")
    briefing = local.briefing()
    lines = briefing.prompt().splitlines()
    assert lines[2:43] == [rule.line for rule in local.rules()]
    assert lines[42] == "- Freeze the schema. Only if: a release is under way"
    assert [hit.id for hit in briefing[:40]] == [rule.id for rule in rules]
    assert [hit.id for hit in briefing[41:]] == [hit.id for hit in local.briefing(rules=False)] == [lesson.id]


@pytest.mark.parametrize("budget", [50, 120, 400])
def test_rules_that_outgrow_the_budget_are_counted_in_the_prompt(local, budget):
    forty_rules(local)
    local.interpret("The cache is stale after a deploy.")
    briefing = local.briefing(budget=budget)
    assert f"{40 - len(briefing)} OF THE USER'S RULES, 1 recalled" in briefing.prompt()
    assert count_tokens(briefing.prompt()) <= budget
    assert local.prompt(briefing.receipt) == briefing.prompt()


def test_only_a_persons_ruling_puts_a_doubt_in_a_rules_line(local):
    rule = local.interpret("Vacuum the database on Sundays.", pinned=True)
    for number in range(9):
        local.feedback(rule, "harmed", source=f"run-{number}")
    local.consolidate()
    assert "doubts" not in local.briefing().prompt() + local.rules()[0].line
    local.rule(rule, "dispute", reason="It locks the tables")
    assert "doubts" in local.rules()[0].line
    assert local.rules()[0].line in local.briefing().prompt()


def test_the_words_that_gave_a_rule_leave_the_profile_once_it_is_edited(local):
    local.observe("From now on, always answer in French.", speaker="user", session="mon", at="2026-03-01")
    local.consolidate()
    local.revise(local.rules()[0], "Always answer in German.", reason="Changed")
    prompt = local.prepare("What shall I cook?", session="tue").prompt()
    assert ("German" in prompt, "French" in prompt) == (True, False)


@pytest.mark.parametrize(
    ("kind", "earlier", "later"),
    [
        ("preference", "Prefers tabs for indentation.", "I switched to spaces for indentation, no more tabs."),
        ("decision", "We use RabbitMQ for the job queue.", "We moved the job queue to Redis."),
    ],
)
def test_a_briefing_shows_what_was_said_later(local, kind, earlier, later):
    record = local.interpret(earlier, kind=kind, at="2026-01-01")
    local.interpret("Prefers short commit messages.", kind="preference", at="2026-01-01")
    change = local.observe(later, speaker="user", session="b", at="2026-06-01")
    found = local.briefing()
    assert {(hit.id, one.id) for hit in found for one in hit.bundle.later} == {(record.id, change.id)}
    assert later in found.prompt() == local.prompt(found.receipt)
    assert later not in local.briefing(as_of=change.position - 1).prompt()


def test_a_briefing_gives_the_rules_when_the_model_is_missing(tmp_path):
    with Memory.open(tmp_path / "store", model=str(tmp_path / "none")) as memory:
        rule = memory.interpret("Never edit schema.sql by hand.", pinned=True)
        assert memory.briefing().notice is None
        memory.interpret("Prefers tabs.", kind="preference")
        found = memory.briefing()
    assert rule in found
    assert "not checked for later changes" in found.notice


def test_what_was_said_later_keeps_to_the_briefings_subject_and_context(local):
    local.interpret("We use RabbitMQ for the job queue.", kind="decision", at="2026-01-01", context={"env": "live"})
    later = "We moved the job queue to Redis."
    local.observe(later, speaker="user", subject="bob", context={"env": "staging"})
    assert later in local.briefing().prompt()
    assert later not in local.briefing(subject="alice").prompt()
    assert later not in local.briefing(context={"env": "live"}).prompt()
