from datetime import UTC, datetime, timedelta

import pytest

from afterword.workers.jobs import JOBS
from afterword.workers.night.runner import run_night
from afterword.workers.review import nominations
from afterword.workers.review.queue import review_queue

SOON = datetime.now(UTC) + timedelta(days=10)


def grounds(memory):
    """They are the same before a night has made them events, and after."""

    def listed():
        return {one.id: [concern.ground for concern in one.concerns] for one in memory.review_queue()}

    before = listed()
    assert memory.consolidate().ok
    assert listed() == before
    return before


def night_after(memory, days):
    assert run_night(memory._scope, JOBS, now=datetime.now(UTC) + timedelta(days=days)).ok


@pytest.mark.parametrize(
    ("ruling", "status"), [("promote", "supported"), ("limit", "limited"), ("archive", "disputed")]
)
def test_a_correction_queues_what_rests_on_it_until_a_person_rules(memory, ruling, status):
    outage, other = memory.observe("An outage."), memory.observe("Another.")
    lesson = memory.interpret("Take care.", evidence=[outage, other])
    memory.correct(outage, reason="It was DNS.")
    assert grounds(memory) == {lesson.id: ["correction"]}
    assert "It was DNS." in memory.review_queue()[0].reasons[0]
    assert memory.rule(lesson, ruling, reason="Looked at it.").status == status
    assert grounds(memory) == {}


def test_a_review_date_queues_a_record_once_when_it_comes(local):
    fact = local.interpret("The depot opens at six.", kind="fact", review_at=SOON)
    assert grounds(local) == {}
    night_after(local, 11)
    night_after(local, 12)
    assert grounds(local) == {fact.id: ["due"]}
    local.revise(fact, reason="Checked.", review_at=SOON + timedelta(days=300))
    assert grounds(local) == {}


def test_a_verdicts_date_is_answered_by_the_next_verdict(local):
    lesson = local.interpret("Lead with the benefit.")
    local.feedback(lesson, "helped", source="one")
    local.consolidate()
    night_after(local, 61)
    assert grounds(local) == {lesson.id: ["due"]}
    local.feedback(lesson, "helped", source="two")
    local.consolidate()
    assert grounds(local) == {}


def test_an_overdue_measurement_queues_the_lesson_until_it_is_made(local):
    lesson = local.interpret("Lead with the benefit.")
    change = local.observe("Retitled.", kind="intervention", evidence=[lesson], plan={"due": "2020-01-01"})
    assert grounds(local) == {lesson.id: ["overdue"]}
    local.measure(change, metric="clicks", treated=(5, 100))
    assert grounds(local) == {}


def test_a_models_own_measurement_does_not_answer_an_overdue_one(local):
    lesson = local.interpret("Lead with the benefit.")
    change = local.observe("Retitled.", kind="intervention", evidence=[lesson], plan={"due": "2020-01-01"})
    local.acting(trusted_with_outcomes=False).measure(change, metric="clicks", treated=(9, 100))
    assert grounds(local) == {lesson.id: ["self_report", "overdue"]}


def test_a_change_in_conditions_queues_the_lessons_of_that_subject(local):
    condition = {"text": "Before version 16", "test": {"version": {"<": 16}}}
    lesson = local.interpret("Vacuum by hand.", subject="orders-db", conditions=[condition])
    local.observe("Patched.", subject="orders-db", context={"version": 15})
    local.observe("Upgraded.", subject="billing-db", context={"version": 17})
    assert grounds(local) == {}
    for version in (16, 17):
        local.observe("Upgraded.", subject="Orders DB", context={"version": version})
        assert grounds(local) == {lesson.id: ["conditions"]}


def test_surprise_nominates_and_never_decides(local):
    lesson = local.interpret("Lead with the benefit.")
    for number in range(15):
        local.feedback(lesson, "helped", source=f"run-{number}")
    assert grounds(local) == {}
    local.feedback(lesson, "harmed", source="run-15")
    assert grounds(local) == {lesson.id: ["surprise"]}
    (queued,) = local.review_queue()
    assert queued.status == "supported"
    assert "1 in 32" in queued.reasons[0]


def test_a_challenge_that_is_taken_back_leaves_the_queue(local):
    lesson = local.interpret("Lead with the benefit.")
    doubt = local.challenge(lesson, "It was a holiday week.")
    assert grounds(local) == {lesson.id: ["defeater"]}
    local.correct(doubt, reason="It was not.")
    assert grounds(local) == {}


def test_the_command_line_reviews_lists_and_rules(local, cli):
    lesson = local.interpret("Lead with the [bold]benefit.", review_at="2020-01-01")
    local.feedback(lesson, "helped", source="one")
    assert "No night has run" in cli("last-night")
    assert "would make 2 changes" in cli("consolidate", "--dry-run")
    printed = cli("consolidate")
    assert f"inconclusive  {lesson.short_id}  Lead with the [bold]benefit." in printed
    assert cli("last-night") == printed
    assert "due for review on 2020-01-01" in cli("review-queue")
    assert "limited, by a ruling" in cli(
        "rule", lesson.short_id, "limit", "--reason", "Seen.", "--conditions", "In May"
    )
    assert cli("review-queue", "--json") == []


def test_a_ruling_answers_what_no_night_has_nominated_yet(local):
    conditions = [{"text": "On pricing pages", "test": {"page": "pricing"}}]
    lesson = local.interpret("Lead with the benefit.", review_at="2020-01-01", conditions=conditions)
    local.observe("Retitled.", kind="intervention", evidence=[lesson], plan={"due": "2020-01-01"})
    local.observe("Wrote a post.", context={"page": "blog"})
    assert len(local.review_queue()[0].concerns) == 3
    local.rule(lesson, "promote", reason="It still holds.")
    assert grounds(local) == {}


def test_one_night_nominates_a_record_however_many_its_grounds(local):
    lesson = local.interpret("Lead with the benefit.")
    for page in range(8):
        local.observe(f"Retitled page {page}.", kind="intervention", evidence=[lesson], plan={"due": "2020-01-01"})
    report = local.consolidate()
    assert (len(report.changes), [job.postponed for job in report.jobs if job.postponed]) == (8, [])
    assert local.consolidate().changes == []


@pytest.mark.parametrize("verb", ["correct", "erase"])
def test_only_a_ruling_keeps_a_changed_condition_from_coming_back(local, verb):
    lesson = local.interpret("Vacuum by hand.", conditions=[{"text": "On 15", "test": {"version": 15}}])
    false_alarm = local.observe("Upgraded.", context={"version": 16})
    assert grounds(local) == {lesson.id: ["conditions"]}
    getattr(local, verb)(false_alarm, reason="Another server.")
    assert grounds(local) == {}
    local.observe("Upgraded at last.", context={"version": 16})
    assert grounds(local) == {lesson.id: ["conditions"]}
    local.rule(lesson, "promote", reason="It still holds.")
    local.observe("Restarted.", context={"version": 16})
    assert grounds(local) == {}


@pytest.mark.parametrize("verb", ["revise", "withdraw", "correct", "erase"])
def test_an_overdue_intervention_is_queued_itself_once_its_lesson_is_gone(local, verb):
    lesson = local.interpret("Lead with the benefit.")
    seen = local.observe("Titles are dull.")
    change = local.observe("Retitled.", kind="intervention", evidence=[lesson, seen], plan={"due": "2020-01-01"})
    assert grounds(local) == {lesson.id: ["overdue"]}
    getattr(local, verb)(
        lesson, reason="Outdated.", **({"text": "Lead with a number."} if verb == "revise" else {})
    )
    assert "overdue" in grounds(local)[change.id]


def test_a_measurement_that_is_taken_back_is_overdue_again(local):
    lesson = local.interpret("Lead with the benefit.")
    change = local.observe("Retitled.", kind="intervention", evidence=[lesson], plan={"due": "2020-01-01"})
    measured = local.measure(change, metric="clicks", treated=(5, 100))
    assert grounds(local) == {}
    local.correct(measured, reason="Another page's figures.")
    assert "overdue" in grounds(local)[lesson.id]


def test_a_back_dated_observation_yields_to_a_later_one_that_an_earlier_night_read(local):
    conditions = [{"text": "On 15", "test": {"version": 15}}]
    lesson = local.interpret("Vacuum by hand.", conditions=conditions, at="2020-01-01")
    local.observe("Upgraded.", context={"version": 15}, at="2020-03-01")
    assert grounds(local) == {}
    local.observe("From an old log.", context={"version": 14}, at="2020-02-01")
    assert grounds(local) == {}
    local.observe("From a newer log.", context={"version": 16}, at="2020-04-01")
    assert grounds(local) == {lesson.id: ["conditions"]}


@pytest.mark.parametrize("reworded", [False, True])
def test_a_concern_stays_however_many_reports_follow_it(embedded, reworded):
    lesson = embedded.interpret("Lead with the benefit.", review_at="2020-01-01")
    model = embedded.acting(trusted_with_outcomes=False)
    embedded.challenge(lesson, "It misleads.")
    embedded.consolidate()
    early = embedded.position
    for number in range(25):
        model.feedback(lesson, "helped", source=f"chat-{number}")
        if reworded and number == 12:
            lesson = embedded.revise(lesson, "Lead with the gain.", reason="Shorter.", wording_only=True)
    assert grounds(embedded) == {lesson.id: ["defeater", "due", *["self_report"] * 25]}
    assert len(embedded.review_queue(as_of=early + 11)[0].concerns) == 13

    embedded.rule(lesson, "inconclusive", reason="Looked at it.")
    for number in range(12):
        model.feedback(lesson, "harmed", source=f"later-{number}")
    assert grounds(embedded) == {lesson.id: ["self_report"] * 12}


def test_a_models_report_does_not_answer_a_verdicts_date(local):
    lesson = local.interpret("Lead with the benefit.")
    local.feedback(lesson, "helped", source="one")
    local.consolidate()
    night_after(local, 61)
    local.acting(trusted_with_outcomes=False).feedback(lesson, "helped", source="chat")
    local.consolidate()
    assert grounds(local) == {lesson.id: ["due", "self_report"]}


def test_a_queue_that_is_read_often_while_no_night_runs_is_the_one_that_a_first_reading_gives(local, monkeypatch):
    def listed(days=0):
        moment, found = datetime.now(UTC) + timedelta(days=days), []
        for backlog in (0, 10**9):
            monkeypatch.setattr(nominations, "_LONG_BACKLOG", backlog)
            queue = review_queue(local._scope, moment)
            found.append([(one.id, [(each.ground, each.event) for each in one.concerns]) for one in queue])
        assert found[0] == found[1]
        return sorted(ground for _, concerns in found[0] for ground, _ in concerns)

    lesson = local.interpret("Cache the index.", conditions={"text": "On 3.11", "test": {"python": "3.11"}})
    local.interpret("Renew the lease.", review_at=datetime.now(UTC) + timedelta(days=5))
    for n in range(12):
        local.feedback(lesson, "helped", source=f"run-{n}")
    assert listed() == []
    harm = local.feedback(lesson, "harmed", source="late")
    seen = local.observe("Upgraded.", context={"python": "3.13"})
    assert listed() == listed() == ["conditions", "surprise"]
    assert listed(days=6) == ["conditions", "due", "surprise"]
    local.correct(harm, reason="Misread.")
    local.erase(seen, reason="Asked.")
    assert listed() == ["correction"]


def test_a_rule_whose_outcomes_go_against_it_stays_in_force_and_comes_before_a_person(local):
    rule = local.interpret("Vacuum the database on Sundays.", pinned=True)
    for night in range(2):
        for number in range(9):
            local.feedback(rule, "harmed", source=f"run-{night}-{number}")
        assert local.consolidate().ok
    (waiting,) = local.review_queue()
    assert (waiting.id, waiting.status, len(waiting.concerns)) == (rule.id, "disputed", 1)
    assert [one.id for one in local.rules()] == [rule.id]
