import time
from datetime import UTC, datetime, timedelta

import pytest

from afterword import InvalidInput
from afterword.ledger.kinds.catalogue import INTERPRETATIONS
from afterword.ledger.kinds.housekeeping import Decay
from afterword.projections.write import commands
from afterword.workers.jobs import JOBS
from afterword.workers.night.context import JobContext
from afterword.workers.night.runner import run_night
from tests.support.conversations import converse, ran, user

TEXT, QUERY = "Restart the cache after each deploy.", "Should I restart the cache after a deploy?"


def night_after(memory, days):
    report = run_night(memory._scope, JOBS, now=datetime.now(UTC) + timedelta(days=days))
    assert report.ok
    return report


def show_often(memory, record):
    for _ in range(25):
        assert record in memory.recall(QUERY)


def drawn(memory, kind="lesson", evidence=(), **fields):
    """As a job of the night would write it."""
    content = INTERPRETATIONS[kind](text=TEXT, evidence=[one.id for one in evidence], **fields)
    with memory._scope.transaction() as tx:
        written = commands.record(tx, JobContext.author, content, method="extraction/1").id
    return memory.get(written)


def test_what_the_night_drew_and_is_shown_and_never_used_goes_dormant_can_be_found_and_wakes(embedded):
    lesson = drawn(embedded)
    show_often(embedded, lesson)
    night_after(embedded, 1)
    assert not embedded.get(lesson).dormant

    (change,) = night_after(embedded, 8).changes
    assert (change.action, change.text, change.reason) == ("decay", TEXT, "It was shown 25 times and never used.")
    assert embedded.get(lesson).status == "provisional"
    assert lesson not in embedded.recall(QUERY)
    assert lesson in embedded.recall(QUERY, dormant=True)

    embedded.interpret("Deploys leave stale entries.", kind="fact", evidence=[lesson])
    night_after(embedded, 9)
    assert lesson in embedded.recall(QUERY)


@pytest.mark.parametrize(
    "protect",
    [
        lambda memory, lesson: memory.feedback(lesson, "used"),
        lambda memory, lesson: memory.feedback(lesson, "harmed"),
        lambda memory, lesson: memory.challenge(lesson, "It was a quiet week."),
        lambda memory, lesson: memory.interpret("Never touch it.", contradicts=[lesson]),
        lambda memory, lesson: memory.rule(lesson, "dispute", reason="It lost data."),
    ],
)
def test_neither_what_is_used_nor_a_doubt_fades(local, protect):
    lesson = drawn(local)
    protect(local, lesson)
    show_often(local, lesson)
    night_after(local, 3_000)
    assert not any(record.dormant for record in local.records())


def quoted_correction(memory):
    converse(
        memory, user("Ship it."), ran("redis-cli flushall"), user("No, never restart the cache after a deploy.")
    )
    night_after(memory, 0)
    (lesson,) = memory.records(kind="lesson")
    return memory.unpin(lesson)  # as older stores hold them


@pytest.mark.parametrize(
    "write",
    [
        lambda memory: memory.interpret(TEXT),
        lambda memory: memory.interpret(TEXT, kind="procedure"),
        lambda memory: memory.interpret(TEXT, kind="fact"),
        lambda memory: memory.observe(TEXT),
        lambda memory: drawn(memory, "fact"),
        lambda memory: drawn(memory, "preference"),
        lambda memory: drawn(memory, evidence=[memory.observe("Always do it.", speaker="Dana")]),
        lambda memory: memory.pin(drawn(memory)),
        quoted_correction,
    ],
)
def test_a_fact_or_a_persons_rule_never_fades_for_want_of_a_citation(local, write):
    record = write(local)
    local.feedback(local.observe("Something else."), "used")
    show_often(local, record)
    night_after(local, 100)
    assert record in local.recall(QUERY)


def test_what_faded_by_an_older_rule_comes_back_and_what_was_archived_does_not(embedded):
    fact, rule, note, archived = (
        embedded.interpret(f"Do not touch the {kind}.", kind=kind) for kind in ("fact", "lesson", "note", "cause")
    )
    guess = drawn(embedded)
    show_often(embedded, guess)
    night_after(embedded, 0)
    faded = Decay(reason="It was shown 25 times and never used.", at=datetime.now(UTC) + timedelta(days=8))
    with embedded._scope.transaction() as tx:
        for record in (fact, rule, note, archived, guess):
            commands.respond(tx, JobContext.author, record.id, faded, method="decay/1")
    embedded.rule(archived, "archive", reason="Done with.")
    rule = embedded.revise(rule, "Leave the lesson alone.", reason="Plainer.", wording_only=True)

    woken = {change.record for change in night_after(embedded, 9).changes if change.action == "waking"}
    assert woken == {fact.id, rule.id, note.id}
    assert [embedded.get(one).dormant for one in (fact, rule, note, archived, guess)] == [False] * 3 + [True] * 2
    assert night_after(embedded, 10).changes == []
    assert rule in embedded.briefing()
    assert embedded.verify(tables=True).ok


def test_records_age_by_kind(local):
    kinds = ("note", "capsule", "pattern", "lesson", "decision", "preference", "fact")
    for kind, text in zip(
        kinds, ("Rain.", "Lunch.", "Trains.", "Taxes.", "Paint.", "Music.", "Maps."), strict=True
    ):
        local.interpret(text, kind=kind)
    local.rule(local.interpret("Rarely needed.", kind="pattern"), "promote", reason="Seen to hold.")
    faded = [
        [local.get(change.record).kind for change in night_after(local, days).changes]
        for days in (0, 29, 31, 181, 366, 9_000)
    ]
    assert faded == [[], [], ["note"], ["capsule"], ["pattern"], []]


def test_a_lesson_whose_conditions_changed_ages(local):
    lesson = local.interpret(TEXT, conditions=[{"text": "On the old cluster", "test": {"cluster": "old"}}])
    local.observe("We moved.", context={"cluster": "new"})
    night_after(local, 0)
    night_after(local, 89)
    assert not local.get(lesson).dormant
    night_after(local, 91)
    assert local.get(lesson).dormant


def test_a_record_from_the_end_of_time_stops_no_job(local):
    lesson = drawn(local, at="9999-12-31")
    local.observe("Valid for ever.", session="mon", at="9999-12-31T23:59:59Z")
    show_often(local, lesson)
    night_after(local, 8)
    assert not local.get(lesson).dormant


@pytest.mark.parametrize("wording_only", [False, True])
def test_a_revision_does_not_let_one_side_of_a_doubt_fade(local, wording_only):
    challenged, contradicted = (local.interpret(text, kind="pattern") for text in ("Rain.", "Trains."))
    local.challenge(challenged, "It was one wet week.")
    local.interpret("Buses.", kind="pattern", contradicts=[contradicted])
    for record in (challenged, contradicted):
        local.revise(record, f"Often: {record.text}", reason="Clearer.", wording_only=wording_only)
    assert night_after(local, 400).changes == []


def test_an_idle_time_for_a_misspelt_kind_is_refused(local):
    with pytest.raises(InvalidInput, match="'notes' is not a kind"):
        local.promote({"decay": {"idle_days": {"notes": 3}}}, reason="Sooner.")


@pytest.mark.parametrize("is_an_audit", [False, True])
def test_what_prompts_still_hold_is_not_idle(local, monkeypatch, is_an_audit):
    note = local.interpret(TEXT, kind="note")
    real = time.time_ns
    monkeypatch.setattr(time, "time_ns", lambda: real() + 20 * 86_400 * 10**9)
    if is_an_audit:
        auditor = local.with_key(local.keys.create("ada", role="auditor", scopes=["default"]).secret)
        assert note in auditor.recall(QUERY)
    else:
        assert note in local.prepare(QUERY, session="a")
    monkeypatch.undo()
    night_after(local, 31)
    assert local.get(note).dormant == is_an_audit
    night_after(local, 51)
    assert local.get(note).dormant


def test_advice_does_not_fade_for_being_in_briefings(local):
    lesson = drawn(local)
    for _ in range(25):
        assert lesson in local.briefing()
    night_after(local, 1)
    night_after(local, 8)
    assert lesson in local.briefing()
    assert local.verify(receipts=True).ok
