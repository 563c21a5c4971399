import pytest

from afterword import Forbidden, InvalidInput, Memory, NotFound
from afterword.backups import back_up

LESSON = "Restart the indexer before you retry `make import`."


def is_shown(memory, lesson, session):
    return lesson in memory.briefing(session=session)


def work(memory, lesson, sessions, outcome, closer=None):
    """`outcome` is given whether the lesson was shown. None reports nothing."""
    for session in sessions:
        if (result := outcome(is_shown(memory, lesson, session))) is not None:
            (closer or memory).close_session(session, outcome=result)


def on_trial(memory):
    lesson = memory.interpret(LESSON)
    memory.start_trials()
    return lesson


def finding(memory):
    return memory.trials().lessons[0]


@pytest.mark.parametrize(("helps", "status", "chance"), [(True, "supported", 0.97), (False, "disputed", 0.02)])
def test_a_trial_gives_a_measured_verdict_that_the_ledger_alone_gives_again(memory, helps, status, chance):
    lesson = on_trial(memory)
    work(memory, lesson, range(50), lambda shown: "success" if shown == helps else "failure")
    assert memory.consolidate().ok
    found, record = finding(memory), memory.get(lesson)
    assert (found.verdict, record.status, found.chance, found.needed) == (status, status, chance, 0)
    assert found.shown + found.withheld == 50
    assert (found.interval[0] > 0) == helps
    assert "A trial measured" in record.cause.text
    assert not [change for change in memory.consolidate().changes if change.action in (status, "odds")]

    verdict = memory.get(record.cause.id)
    memory.rebuild()
    again = memory.trials(as_of=verdict.details["as_of"]).lessons[0]
    assert (again.verdict, list(again.interval)) == (status, verdict.details["interval"])
    assert memory.verify(tables=True, receipts=True).ok


def test_success_with_or_without_it_earns_nothing(local):
    lesson = on_trial(local)
    work(local, lesson, range(60), lambda _shown: "success")
    local.consolidate()
    report = local.trials()
    assert local.get(lesson).status == "provisional"
    assert "too little traffic" in " ".join(report.summary)
    assert abs(report.worth.value) < 0.1


def test_outcomes_that_come_late_twice_or_are_corrected(memory):
    lesson = on_trial(memory)
    shown = {n: is_shown(memory, lesson, n) for n in range(50)}
    memory.consolidate()
    memory.stop_trials()
    assert (memory.trials().open_sessions, memory.trials(as_of=memory.position).open_sessions) == (50, 50)
    closures = [memory.close_session(n, outcome=float(side)) for n, side in shown.items()]
    position = memory.position
    assert memory.close_session(0, outcome=float(shown[0])) == memory.close_session(0) == closures[0]
    assert memory.position == position
    memory.consolidate()
    assert memory.get(lesson).status == "supported"

    for n in shown:
        memory.close_session(n, outcome="partial")
    memory.consolidate()
    assert (memory.get(lesson).status, memory.trials().sessions, finding(memory).effect) == ("inconclusive", 50, 0)


def test_an_untrusted_outcome_changes_no_odds_and_no_verdict(local):
    lesson, model = on_trial(local), local.acting(actor="model", trusted_with_outcomes=False)
    work(model, lesson, range(40), float)
    local.consolidate()
    assert (finding(local).chance, finding(local).shown, local.get(lesson).status) == (0.5, 0, "provisional")
    work(local, lesson, range(40), float)
    before = finding(local)
    work(model, lesson, range(40), lambda shown: not shown)
    assert (before.verdict, finding(local)) == ("supported", before)
    with pytest.raises(Forbidden):
        local.with_key(local.keys.create(actor="bot", scopes=["default"]).secret).stop_trials()


def test_outcomes_missing_on_one_side_give_no_verdict(local):
    lesson = on_trial(local)
    work(local, lesson, range(60), float)
    work(local, lesson, range(60, 200), lambda shown: None if shown else 0)
    local.consolidate()
    record = local.get(lesson)
    assert record.status == "inconclusive"
    assert "missing on one side" in record.cause.text


def test_erasing_sessions_changes_no_finding_and_leaves_no_name(local, tmp_path):
    lesson = on_trial(local)
    for n in range(40):
        found = local.briefing(session=f"visit-of-zelda-{n}", context={"who": "zelda"})
        if n:
            local.close_session(f"visit-of-zelda-{n}", outcome=lesson not in found, context={"who": "zelda"})
    local.consolidate()
    before = finding(local)
    for n in range(3):
        local.erase(session=f"visit-of-zelda-{n}", reason="Asked")
    local.consolidate()
    assert (before.verdict, finding(local)) == ("disputed", before)
    local.erase(everything=True, reason="Asked")
    assert local.consolidate().ok
    assert not [file for file in (tmp_path / "store").glob("*.db*") if b"zelda" in file.read_bytes()]


def test_a_copy_does_not_bring_back_what_harms(local):
    lesson = on_trial(local)
    work(local, lesson, range(40), lambda shown: not shown)
    local.interpret("Before you retry `make import`, always restart the indexer.")
    local.consolidate()
    assert {one.chance for one in local.trials().lessons} == {0.02}
    assert not local.recall(LESSON)
    local.rule(lesson, "promote", reason="I know better.")
    local.consolidate()
    assert (local.get(lesson).status, finding(local).chance) == ("supported", 1)
    assert is_shown(local, lesson, "later")


def test_a_revised_lesson_starts_afresh_and_a_reworded_one_does_not(local):
    lesson = on_trial(local)
    work(local, lesson, range(40), float)
    reworded = local.revise(lesson, "Restart the indexer, then retry `make import`.", reason="x", wording_only=True)
    local.consolidate()
    assert local.get(reworded).status == "supported"
    revised = local.revise(reworded, "Wipe the disk when `make import` fails.", reason="Another idea.")
    local.consolidate()
    found = {one.record: one for one in local.trials().lessons}[revised.id]
    assert (found.status, found.chance, found.shown) == ("provisional", 0.5, 0)


@pytest.mark.parametrize(("measured", "status"), [(False, "supported"), (True, "disputed")])
def test_a_trial_outweighs_reports_of_harm_but_not_measurements(local, measured, status):
    lesson = on_trial(local)
    for n in range(40):
        local.close_session(n, outcome=lesson in local.recall(LESSON, session=n))
    for n in range(10):
        if measured:
            local.measure(lesson, metric="ok", treated=(10, 100), baseline=(90, 100), design="randomised", source=n)
        else:
            local.feedback(lesson, "harmed", source=f"critic-{n}")
    local.consolidate()
    assert local.get(lesson).status == status


@pytest.mark.parametrize("with_keys", [False, True])
def test_customers_sessions_try_the_teams_lessons(embedded, with_keys):
    team, lesson = embedded, on_trial(embedded)

    def customer(name, trusted=True):
        name = f"{team.scope}-{name}"
        if not with_keys:
            return team.acting(scope=name, trusted_with_outcomes=trusted)
        key = team.keys.create(actor="app", scopes=[name], reads=[team.scope], trusted_with_outcomes=trusted)
        return team.with_key(key.secret)

    for memory in [*map(customer, range(40)), customer("untrusted", trusted=False)]:
        found = memory.recall_across(LESSON, scopes=[memory.scope, team.scope], session="our-first-chat")
        memory.close_session("our-first-chat", outcome=lesson in found[team.scope], context={"plan": "gold"})
    team.consolidate()
    assert (team.get(lesson).status, team.trials().sessions, team.trials().open_sessions) == ("supported", 40, 1)
    assert not [event for event in team.events() if "chat" in str(event) or "gold" in str(event)]
    with pytest.raises(InvalidInput, match="several scopes"):
        team.close_session("our-first-chat", outcome="success")


def test_a_backup_holds_the_draws_of_open_sessions(local, tmp_path):
    lesson = on_trial(local)
    shown = is_shown(local, lesson, "open")
    back_up(tmp_path / "store", tmp_path / "copy")
    with Memory.open(tmp_path / "copy") as copy:
        copy.close_session("open", outcome=0.25)
        assert (finding(copy).shown, finding(copy).withheld) == (shown, not shown)


@pytest.mark.parametrize("outcome", ["great", 1.5, -1, float("nan"), [1]])
def test_a_bad_outcome_is_refused(local, outcome):
    local.observe("Hello", session="s")
    with pytest.raises(InvalidInput, match="outcome: expected success"):
        local.close_session("s", outcome=outcome)


def test_a_session_that_only_recalled_can_be_closed(memory):
    memory.recall("Anything?", session="quiet")
    assert memory.close_session("quiet", outcome="Failed").outcome == "failure"
    with pytest.raises(NotFound):
        memory.close_session("misspelt", outcome="success")


def test_the_commands(local, cli):
    lesson = local.interpret(LESSON)
    assert lesson.short_id in cli("start-trials", "--preview")
    assert not local.trials().running
    cli("start-trials")
    cli("briefing", "--session", "s")
    cli("close-session", "s", "--outcome", "0.8", "--context", "tier=2")
    assert cli("trials", "--json")["sessions"] == 1
    assert "more sessions are needed" in " ".join(cli("trials").split())
    assert "stopped" in cli("stop-trials")


def test_harm_that_a_trial_found_stays_with_the_same_words(local):
    lesson = on_trial(local)
    work(local, lesson, range(50), lambda shown: "failure" if shown else "success")
    local.consolidate()
    local.stop_trials()
    for _ in range(2):
        later = local.revise(lesson, reason="Look again", review_at="2099-01-01", key="once")
    assert local.briefing().prompt().count("A trial found") == len(local.records(kind="defeater")) == 1
    assert [one.id for one in local.review_queue()] == [later.id]
