from concurrent.futures import ThreadPoolExecutor

import pytest

from afterword import Conflict, InvalidInput
from afterword.operations import learning

TASK = "Repair the nightly import"
ATTEMPT = {
    "outcome": "success",
    "steps": ["Read the error log", "Compare the schema with the last good run"],
    "lessons": ["Schema drift shows first in the error log"],
}


def test_an_episode_is_bound_to_its_lessons_and_procedure_and_does_not_confirm_them(memory):
    episode = memory.learn(TASK, **ATTEMPT, session="mon")
    assert (episode.kind, episode.outcome, episode.lessons) == ("episode", "success", ATTEMPT["lessons"])
    assert episode.procedure.steps == ATTEMPT["steps"]
    assert episode.drawn[0].trigger == TASK
    memory.learn(TASK, **ATTEMPT, session="mon")
    for record in map(memory.get, (episode.procedure, *episode.drawn)):
        assert (record.evidence, record.status, record.tally.helped) == ((episode.id,), "provisional", 0)


def test_a_later_attempt_adds_an_outcome_and_makes_no_twin(memory):
    first = memory.learn(TASK, **ATTEMPT, session="mon")
    second = memory.learn(TASK, **ATTEMPT, session="tue")
    third = memory.learn(TASK, **ATTEMPT | {"outcome": "failure"}, session="wed", when_not_to_use="Logs are off")
    assert second.procedure.id == third.procedure.id == first.procedure.id
    assert [len(memory.records(kind=kind)) for kind in ("procedure", "lesson", "defeater")] == [1, 1, 1]
    assert (third.procedure.tally.helped, third.procedure.tally.harmed) == (1, 1)

    memory.correct(second, reason="That run never happened")
    assert memory.get(first.procedure).tally.helped == 0


def test_attempts_at_the_same_moment_make_one_procedure(embedded):
    with ThreadPoolExecutor(6) as pool:
        made = list(pool.map(lambda n: embedded.learn(TASK, **ATTEMPT, session=f"run-{n}"), range(6)))
    assert len({episode.procedure.id for episode in made}) == 1


def test_what_is_written_or_withdrawn_between_the_search_and_the_lock_counts(embedded, monkeypatch):
    stale, search, meanwhile = embedded.interpret(ATTEMPT["lessons"][0]), learning._search, []

    def overtaken(*arguments):
        likely = search(*arguments)
        monkeypatch.setattr(learning, "_search", search)
        embedded.withdraw(stale, reason="Old")
        meanwhile.append(embedded.learn(TASK, **ATTEMPT))
        return likely

    monkeypatch.setattr(learning, "_search", overtaken)
    late = embedded.learn(TASK, **ATTEMPT)
    assert late.procedure.id == meanwhile[0].procedure.id
    assert late.drawn[0].id == meanwhile[0].drawn[0].id != stale.id


def test_a_retry_writes_nothing_and_other_content_is_a_conflict(memory):
    first = memory.learn(TASK, **ATTEMPT, key="a")
    second = memory.learn(TASK, **ATTEMPT, key="b", defeaters="Logs rotate")
    position = memory.position
    assert memory.learn(TASK, **ATTEMPT, key="a").procedure.id == first.procedure.id
    assert memory.learn(TASK, **ATTEMPT, key="b", defeaters="Logs rotate").id == second.id
    for change in ({"steps": ["Reboot"]}, {"preconditions": ["Logs are kept"]}):
        with pytest.raises(Conflict):
            memory.learn(TASK, **ATTEMPT | change, key="a")
    with pytest.raises(Conflict):
        memory.learn(TASK, **ATTEMPT, key="b", defeaters=["Logs rotate", "Logs lie"])
    assert memory.position == position


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"subject": "acme"}, {"subject": "globex"}),
        ({"session": "mine", "reach": "session"}, {"session": "yours"}),
        ({"preconditions": "Logs are kept"}, {"preconditions": "Logs are off"}),
    ],
)
def test_another_subject_session_or_precondition_is_another_procedure(local, first, second):
    assert local.learn(TASK, **ATTEMPT, **first).procedure.id != local.learn(TASK, **ATTEMPT, **second).procedure.id


def test_following_an_old_version_does_not_bring_it_back(local):
    old = local.learn(TASK, **ATTEMPT).procedure
    new = local.revise(old, steps=["Page the vendor"], reason="They own the schema now")
    assert local.learn(TASK, **ATTEMPT).procedure.id == old.id
    assert [one.id for one in local.records(kind="procedure", status="provisional")] == [new.id]


def test_a_named_procedure_takes_the_outcome_whatever_the_words(local):
    procedure = local.learn(TASK, **ATTEMPT).procedure
    assert local.learn("Triage logs", outcome="success", procedure=procedure).procedure.tally.helped == 1


@pytest.mark.parametrize(
    ("task", "fields"),
    [
        ("implement [target]", {"steps": ["Read the error log"]}),
        (TASK, {"steps": ["implement [target]", "do it"]}),
        (TASK, {"lessons": ["Pin the schema", "Do better next time"]}),
        (TASK, {"preconditions": ["Logs are kept"]}),
        (TASK, {"stepz": ["Reboot"]}),
        (TASK, {"kind": "lesson"}),
    ],
)
def test_empty_or_malformed_advice_is_turned_away_whole(local, task, fields):
    with pytest.raises(InvalidInput):
        local.learn(task, outcome="success", **fields)
    assert local.position == 0


def test_learning_needs_no_model(local, monkeypatch):
    monkeypatch.setenv("AFTERWORD_MODEL", "no such model")
    assert local.learn(TASK, **ATTEMPT).procedure.id == local.learn(TASK, **ATTEMPT).procedure.id


def test_the_command_prints_all_that_it_wrote(cli):
    printed = cli("learn", TASK, "--outcome", "success", "--steps", "Read the log", "--lessons", "Pin the schema")
    assert [line.split()[1] for line in printed.splitlines()] == ["episode", "lesson", "procedure"]


def test_what_was_found_wrong_is_not_learnt_again_until_it_is_revised(memory):
    first = memory.learn(TASK, **ATTEMPT, session="mon")
    for advice in (first.procedure, *first.drawn):
        memory.correct(advice, reason="It loses data")
    second = memory.learn(TASK, **ATTEMPT, session="tue")
    assert [one.status for one in (second.procedure, *second.drawn)] == ["withdrawn"] * 2
    assert not memory.briefing()

    reinstated = memory.revise(first.drawn[0], reason="It was right", evidence=[second])
    assert memory.learn(TASK, **ATTEMPT, session="wed").drawn[0].id == reinstated.id


def test_what_only_fell_with_its_episode_is_learnt_afresh(local):
    local.correct(local.learn(TASK, **ATTEMPT, session="mon"), reason="A test run")
    assert local.learn(TASK, **ATTEMPT, session="tue").drawn[0].status == "provisional"


def test_a_lesson_stands_while_any_episode_that_drew_it_does(memory):
    episodes = [memory.learn(TASK, lessons=ATTEMPT["lessons"], session=day) for day in ("mon", "tue", "wed")]
    for wrong, left in zip(episodes, [*episodes[1:], None], strict=True):
        memory.correct(wrong, reason="A test run")
        standing = memory.records(kind="lesson", status="provisional")
        assert [one.evidence for one in standing] == ([(left.id,)] if left else [])


@pytest.mark.parametrize("bound", [{"reach": "session"}, {"subject": "Dana"}, {"valid_until": "2020-12-31"}])
def test_a_lesson_is_drawn_again_in_its_latest_words_from_an_episode_as_wide_as_itself(local, bound):
    first, _, last = (
        local.learn(TASK, lessons=ATTEMPT["lessons"], session=day, **fields)
        for day, fields in [("mon", {}), ("tue", bound), ("wed", {})]
    )
    local.revise(first.drawn[0], "The error log shows schema drift first", reason="Plainer", wording_only=True)
    local.correct(first, reason="A test run")
    (lesson,) = local.records(kind="lesson", status="provisional")
    assert (lesson.text, lesson.evidence) == ("The error log shows schema drift first", (last.id,))


def test_correcting_a_revised_episode_reaches_what_it_first_drew(memory):
    first = memory.learn(TASK, **ATTEMPT, session="mon")
    memory.correct(memory.revise(first, reason="Found it", root_cause="A renamed column"), reason="It never ran")
    assert [memory.get(one).status for one in (first.procedure, *first.drawn)] == ["withdrawn"] * 2


def test_a_later_end_makes_no_twin_of_advice_that_still_holds(local):
    first = local.learn(TASK, **ATTEMPT, session="mon", valid_until="2098-01-01")
    second = local.learn(TASK, **ATTEMPT | {"outcome": "failure"}, session="tue", valid_until="2099-01-01")
    assert (second.procedure.id, second.procedure.tally.harmed) == (first.procedure.id, 1)
    assert local.learn(TASK, **ATTEMPT, session="wed").drawn[0].valid_until is None


def test_a_retired_lesson_does_not_come_back_when_its_episode_is_corrected(local):
    first, _ = (local.learn(TASK, lessons=ATTEMPT["lessons"], session=day) for day in ("mon", "tue"))
    local.withdraw(first.drawn[0], reason="Old")
    local.correct(first, reason="A test run")
    assert [one.status for one in local.records(kind="lesson")] == ["withdrawn"]


def test_advice_ends_with_its_episode_and_can_then_be_learnt_afresh(local):
    first, second = (local.learn(TASK, **ATTEMPT, valid_until="2020-12-31") for _ in range(2))
    assert first.drawn[0].valid_until == first.procedure.valid_until == first.valid_until
    assert second.drawn[0].id == first.drawn[0].id
    assert not local.briefing()
    assert local.learn(TASK, **ATTEMPT).drawn[0] in local.briefing()
