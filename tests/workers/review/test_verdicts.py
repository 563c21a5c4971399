import itertools
from datetime import UTC, datetime, timedelta

import pytest

from afterword import InvalidInput
from afterword.workers.night.runner import run_night
from afterword.workers.review.verdicts import REVIEW

_RUNS = itertools.count()
WIN = {"treated": (200, 2_000), "baseline": (100, 2_000), "design": "randomised"}
LOSS = WIN | {"treated": (100, 2_000), "baseline": (200, 2_000)}


def report(memory, lesson, signal, times, **fields):
    return [memory.feedback(lesson, signal, source=f"run-{next(_RUNS)}", **fields) for _ in range(times)]


def reviewed(memory, record):
    assert memory.consolidate().ok
    return memory.get(record)


def erase(memory, records):
    for record in records:
        memory.erase(record, reason="Asked.")


@pytest.fixture
def lesson(local):
    return local.interpret("Lead with the benefit.", objective="clicks", guardrails=[("bounces", "down")])


def test_a_verdict_carries_its_figures_inputs_and_method(memory):
    lesson = memory.interpret("Lead with the benefit.")
    outcomes = report(memory, lesson, "helped", 11) + report(memory, lesson, "harmed", 1)
    lesson = reviewed(memory, lesson)
    verdict = memory.get(lesson.cause.id)
    assert (lesson.status, lesson.version, verdict.method) == ("supported", 1, "review/2")
    assert (verdict.sources, verdict.helped, verdict.harmed, verdict.effect) == (12, 11, 1, 0.833)
    assert 0 <= verdict.interval[0] < verdict.effect < verdict.interval[1] <= 1
    assert verdict.review_at
    assert memory.events(kind="verdict")[0].envelope["inputs"] == [one.position for one in outcomes]


def test_an_inconclusive_verdict_says_what_would_settle_it(local, lesson):
    report(local, lesson, "helped", 3)
    assert local.get(reviewed(local, lesson).cause.id).would_settle.startswith(
        "More independent sources: 4 finding"
    )
    report(local, lesson, "helped", 4)
    assert reviewed(local, lesson).status == "supported"


def test_twenty_nights_with_nothing_new_append_nothing(local, lesson):
    report(local, lesson, "helped", 8)
    report(local, lesson, "harmed", 1)
    position = local.consolidate().position
    assert {local.consolidate().position for _ in range(20)} == {position}


def test_a_source_counts_once_however_many_agents_report_it(local, lesson):
    for number in range(20):
        local.acting(actor=f"agent-{number}").feedback(lesson, "helped", source="one-experiment")
        local.feedback(lesson, "helped")
    assert local.get(reviewed(local, lesson).cause.id).sources == 2


def test_acceptance_is_not_impact(local, lesson):
    report(local, lesson, "accepted", 20)
    report(local, lesson, "used", 20)
    assert reviewed(local, lesson).status == "provisional"


def test_a_models_own_word_earns_no_support(local, lesson):
    report(local.acting(trusted_with_outcomes=False), lesson, "helped", 20)
    lesson = reviewed(local, lesson)
    assert lesson.status == "inconclusive"
    assert "20 on a model's own word" in lesson.cause.text


def test_the_episodes_that_suggested_a_lesson_do_not_confirm_it(local):
    episodes = [local.observe("It worked.", kind="episode", session=f"day-{n}") for n in range(10)]
    lesson = local.interpret("Do it again.", evidence=episodes)
    for episode in episodes:
        local.feedback(lesson, "helped", session=episode.session)
    assert local.get(reviewed(local, lesson).cause.id).sources == 0


@pytest.mark.parametrize(
    ("changed", "status"),
    [
        ({}, "supported"),
        ({"baseline": None}, "inconclusive"),
        ({"design": "before_after"}, "inconclusive"),
        ({"concurrent_changes": "A sale."}, "inconclusive"),
        ({"metric": "likes"}, "inconclusive"),
    ],
)
def test_only_a_sound_measurement_of_the_objective_supports(local, lesson, changed, status):
    for number in range(10):
        local.measure(lesson, **{"metric": "clicks", "source": f"test-{number}", **WIN, **changed})
    assert reviewed(local, lesson).status == status


def test_a_breached_guardrail_prevents_support_until_it_is_corrected(local, lesson):
    for number in range(30):
        local.measure(lesson, metric="clicks", source=f"test-{number}", **WIN)
    breach = local.measure(lesson, metric="bounces", source="audit", **WIN)
    assert reviewed(local, lesson).status == "inconclusive"
    local.correct(breach, reason="Bots.")
    assert reviewed(local, lesson).status == "supported"


def test_reporting_again_never_adds_support(local, lesson):
    for figures in (LOSS, WIN, WIN, WIN):
        for number in range(8):
            local.measure(lesson, metric="clicks", source=f"test-{number}", **figures)
        assert reviewed(local, lesson).status == "disputed"


def test_the_worst_of_many_looks_does_not_dispute_a_placebo(local, lesson):
    for number, hits in itertools.product(range(15), (85, 95, 100, 105, 115)):
        local.measure(lesson, metric="clicks", source=f"test-{number}", **WIN | {"treated": (hits, 2_000)})
    assert reviewed(local, lesson).status == "inconclusive"


def test_correcting_an_outcome_voids_support_which_must_be_earned_in_full_again(local, lesson):
    outcomes = report(local, lesson, "helped", 7)
    assert reviewed(local, lesson).status == "supported"
    local.correct(outcomes[0], reason="Another lesson was followed.")
    assert local.get(lesson).status == "provisional"
    assert reviewed(local, lesson).status == "inconclusive"


def test_a_dispute_ends_when_its_outcomes_are_corrected(local, lesson):
    outcomes = report(local, lesson, "harmed", 7)
    assert reviewed(local, lesson).status == "disputed"
    for outcome in outcomes:
        local.correct(outcome, reason="The sign was flipped.", signal="helped")
    assert reviewed(local, lesson).status == "supported"


def test_a_revision_earns_its_own_support_and_a_rewording_keeps_it(local, lesson):
    report(local, lesson, "helped", 7)
    reworded = local.revise(lesson, "Put the benefit first.", reason="Plainer.", wording_only=True)
    assert reviewed(local, reworded).status == "supported"
    revised = local.revise(reworded, "Put the price first.", reason="A new idea.")
    assert reviewed(local, revised).status == "provisional"


def test_an_intervention_stays_tied_to_the_version_that_it_tried(local, lesson):
    changes = [local.observe("Retitled.", kind="intervention", evidence=[lesson]) for _ in range(8)]
    revised = local.revise(lesson, "Lead with the price.", reason="A new idea.")
    for change in changes:
        local.measure(change, metric="clicks", **WIN)
    assert reviewed(local, revised).status == "provisional"
    assert [(one.verdict, one.about) for one in local.records(kind="verdict")] == [("supported", (lesson.id,))]


def test_a_limited_verdict_states_its_condition(local, lesson):
    report(local, lesson, "helped", 10, context={"page": "pricing"})
    report(local, lesson, "harmed", 10, context={"page": "blog"})
    lesson = reviewed(local, lesson)
    assert lesson.status == "limited"
    assert local.get(lesson.cause.id).conditions == [{"text": "page is pricing", "test": {"page": "pricing"}}]


@pytest.mark.parametrize("reviewed_first", [True, False])
def test_erasing_the_contexts_that_limit_a_lesson_does_not_make_it_supported(local, lesson, reviewed_first):
    harms = report(local, lesson, "harmed", 12, context={"page": "blog"})
    report(local, lesson, "helped", 60, context={"page": "pricing"})
    if reviewed_first:
        assert reviewed(local, lesson).status == "limited"
    erase(local, harms)
    report(local, lesson, "helped", 1, context={"page": "pricing"})
    assert reviewed(local, lesson).status == "inconclusive"
    report(local, lesson, "helped", 6, context={"page": "blog"})
    assert reviewed(local, lesson).status == "supported"


def test_erased_harm_keeps_counting_and_erased_help_stops(local, lesson):
    other = local.interpret("Lead with the price.")
    outcomes = report(local, lesson, "harmed", 8) + report(local, other, "helped", 8)
    local.consolidate()
    erase(local, outcomes[:-2])
    assert (reviewed(local, lesson).status, local.get(other).status) == ("disputed", "inconclusive")


def test_support_survives_an_erasure_that_leaves_enough(local, lesson):
    harms = report(local, lesson, "harmed", 2)
    helps = report(local, lesson, "helped", 30)
    local.consolidate()
    erase(local, [harms[0], helps[0]])
    assert reviewed(local, lesson).status == "supported"


def test_erasing_a_sources_weakest_report_does_not_raise_its_score(local, lesson):
    faint = WIN | {"treated": (101, 2_000)}
    first = [local.measure(lesson, metric="clicks", source=f"test-{n}", **faint) for n in range(10)]
    for number in range(10):
        local.measure(lesson, metric="clicks", source=f"test-{number}", **WIN)
    erase(local, first)
    assert reviewed(local, lesson).status == "inconclusive"


def test_a_ruling_stands_until_later_sources_settle_it_by_themselves(local, lesson):
    report(local, lesson, "helped", 20)
    ruled = local.rule(lesson, "dispute", reason="Legal objects.")
    assert (ruled.status, ruled.cause.ruling, ruled.cause.actor) == ("disputed", True, "tester")
    report(local, lesson, "helped", 6)
    assert reviewed(local, lesson).cause == ruled.cause
    report(local, lesson, "helped", 1)
    lesson = reviewed(local, lesson)
    assert (lesson.status, lesson.cause.ruling) == ("supported", False)


def test_a_promotion_is_lost_to_harm_and_a_limit_is_not_lifted_by_help(local, lesson):
    limited = local.rule(local.interpret("Use emoji."), "limit", reason="Only on social posts.")
    local.rule(lesson, "promote", reason="House style.")
    report(local, lesson, "harmed", 7)
    report(local, limited, "helped", 20)
    assert (reviewed(local, lesson).status, local.get(limited).status) == ("disputed", "limited")


def test_an_unknown_ruling_is_refused(local, lesson):
    with pytest.raises(InvalidInput, match="verdict"):
        local.rule(lesson, "bless", reason="Why not.")


def test_recall_states_a_limited_lessons_condition_and_ranks_by_it(local):
    lesson = local.interpret("Lead the page title with the benefit.")
    other = local.interpret("Lead the page title with the feature.")
    report(local, lesson, "helped", 14, context={"page": "pricing"})
    report(local, lesson, "harmed", 10, context={"page": "blog"})
    local.consolidate()
    for page, order, fit in (("pricing", [lesson, other], "met"), ("blog", [other, lesson], "unmet")):
        found = local.recall("What should a page title lead with?", context={"page": page})
        assert [hit.id for hit in found] == [one.id for one in order]
        assert [(one.text, one.fit) for hit in found for one in hit.fit] == [("page is pricing", fit)]
        assert "page is pricing" in found.prompt()


def test_a_long_record_is_not_read_again_for_a_little_good_news_but_is_for_bad(local, lesson):
    def sources(days=0):
        assert run_night(local._scope, [REVIEW], now=datetime.now(UTC) + timedelta(days=days)).ok
        return local.get(local.get(lesson).cause.id).sources

    report(local, lesson, "helped", 1_000)
    assert sources() == 1_000
    report(local, lesson, "helped", 10)
    assert (sources(), sources(days=29), sources(days=31)) == (1_000, 1_000, 1_010)
    report(local, lesson, "helped", 102)
    assert sources() == 1_112
    report(local, lesson, "harmed", 5)
    assert sources() == 1_117
    local.measure(lesson, metric="bounces", source="audit", **WIN)
    assert reviewed(local, lesson).status == "inconclusive"


def test_erasing_a_persons_limit_does_not_lift_it(local, lesson):
    report(local, lesson, "helped", 9)
    erase(local, [local.rule(lesson, "limit", reason="Dana saw it only on the blog.").cause.id])
    report(local, lesson, "helped", 9)
    assert reviewed(local, lesson).status == "provisional"
    assert [one.id for one in local.review_queue()] == [lesson.id]
    report(local, lesson, "harmed", 50)
    assert reviewed(local, lesson).status == "disputed"


def test_the_night_does_not_narrow_a_rule_but_asks_a_person(local):
    rule = local.interpret("Ask for approval before a refund.", pinned=True)
    report(local, rule, "helped", 24, context={"plan": "pro"})
    report(local, rule, "harmed", 24, context={"plan": "free"})
    assert "plan is pro" in reviewed(local, rule).cause.text
    assert f"- {rule.text}\n" in local.briefing(context={"plan": "free"}).prompt()
    assert [one.id for one in local.review_queue()] == [rule.id]


@pytest.mark.parametrize(("aim", "direction"), [(None, None), ("clicks", None), (None, "up")])
def test_a_verdict_says_if_it_took_a_rise_for_help_untold(local, aim, direction):
    lesson = local.interpret("Lead with the benefit.", objective=aim)
    for run in range(8):
        local.measure(lesson, metric="clicks", source=f"page-{run}", direction=direction, **WIN)
    assert ("No direction" in reviewed(local, lesson).cause.text) == (not aim and not direction)
