import random
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pytest

from afterword import Memory
from afterword.exports import export, restore
from afterword.mcp.tools import Get
from afterword.retrieval.text.equivalence import is_near_copy

LESSON = "Restart the indexer before you retry `make import`."
QUERY = "Should I restart the indexer when make import fails?"
SESSIONS = [f"s{n}" for n in range(24)]  # all fall one way once in eight million runs


def sides(memory, lesson, query=QUERY):
    """The sessions that were shown it, and those that were not."""
    shown = [session for session in SESSIONS if lesson in memory.recall(query, session=session)]
    assert 0 < len(shown) < len(SESSIONS)
    return shown, [session for session in SESSIONS if session not in shown]


def test_nothing_is_withheld_before_trials_start_or_after_they_stop(memory):
    lesson = memory.interpret(LESSON)
    before = memory.position
    assert [one.record for one in memory.start_trials(preview=True).lessons] == [lesson.id]
    assert memory.position == before
    assert all(lesson in memory.recall(QUERY, session=session) for session in SESSIONS)
    assert memory.start_trials().running
    _, without = sides(memory, lesson)
    assert lesson in memory.recall(QUERY)
    assert not memory.stop_trials().running
    assert all(lesson in memory.recall(QUERY, session=session) for session in without)


def test_the_receipt_and_why_not_tell_of_it(memory):
    lesson = memory.interpret(LESSON)
    memory.start_trials()
    assert "50% chance" in memory.why_not(QUERY, lesson, session="new").reason
    assert memory.trials().open_sessions == 0
    shown, without = sides(memory, lesson)
    assert memory.receipts(session=without[0])[0].withheld == (lesson.id,)
    assert memory.why_not(QUERY, lesson, session=without[0]).stage == "trial"
    assert memory.why_not(QUERY, lesson, session=shown[0]).stage == "shown"


def test_a_withheld_lesson_comes_by_no_other_way(local):
    seen = local.observe("The import went through once the indexer had been bounced.")
    lesson = local.interpret(LESSON, evidence=[seen])
    local.learn("Fix make import", outcome="success", lessons=[LESSON], worked=["Kicking the indexer"], session="a")
    local.interpret("Before you retry `make import`, restart the indexer process.")
    local.interpret(LESSON)
    local.observe("Tip of the day: before any retry of make import, restart the indexer.", speaker="assistant")
    local.interpret("A failed `make import` needs a look at the indexer's disk.", kind="fact", contradicts=[lesson])
    decision = local.interpret("We retry `make import` by hand.", kind="decision", evidence=[lesson])
    local.interpret("Just wait when `make import` fails.", contradicts=[lesson])
    local.consolidate()
    local.start_trials()
    shown, without = sides(local, lesson)

    def all_it_is_told(session):
        found = [
            local.recall(QUERY, session=session, k=20, kinds=kinds) for kinds in ((), "observation", "decision")
        ]
        found.append(local.briefing(session=session))
        reminder = local.remind(command="make import", session=session)
        assert [local.prompt(one.receipt) for one in found] == [one.prompt() for one in found]
        assert not reminder.receipt or local.prompt(reminder.receipt) == reminder.text
        prepared = local.prepare([{"role": "user", "content": "Why does make import fail?"}], session=session)
        opened = [Get(record=one.id, session=session).run(local) for one in (lesson, decision, seen)]
        return " ".join([*(one.prompt() for one in (*found, prepared)), reminder.text, *opened]).lower()

    giveaways = ("restart the indexer", "bounced", "kicking")
    assert all(words in all_it_is_told(shown[0]) for words in giveaways)
    for told in map(all_it_is_told, without[:4]):
        assert not [words for words in giveaways if words in told]
        assert "indexer's disk" in told
        assert "by hand" in told


def test_evidence_that_comes_up_first_settles_the_draw(local):
    seen = local.observe("The import went through once the indexer had been bounced.")
    lesson = local.interpret(LESSON, evidence=[seen])
    local.start_trials()
    first = [session for session in SESSIONS if seen in local.recall(seen.text, kinds="message", session=session)]
    assert first == sides(local, lesson)[0]


def test_what_a_person_said_or_vouched_for_is_never_withheld(local, cli, tmp_path):
    (tmp_path / "LESSONS.md").write_text("- Run the indexer with `--fresh` before `make import`.\n")
    cli("import", tmp_path / "LESSONS.md")
    for record in local.rules():
        local.unpin(record)  # as older stores hold them
    for kind in ("fact", "preference", "decision"):
        local.interpret(f"A {kind} on the indexer and `make import`.", kind=kind)
    local.interpret("Never kill the indexer during `make import`.", pinned=True)
    local.interpret("No, stop the indexer first for make import.", meta={"quoted": "correction"})
    local.rule(local.interpret("Drain the indexer for `make import`."), "promote", reason="It is our way.")
    everything = {hit.id for hit in local.recall(QUERY, k=20)}
    assert len(everything) == 7
    assert local.start_trials().lessons == ()
    assert all({hit.id for hit in local.recall(QUERY, k=20, session=one)} == everything for one in SESSIONS[:8])


def test_a_session_keeps_its_side_through_new_odds_a_revision_and_the_loss_of_receipts(tmp_path):
    with Memory.open(tmp_path) as memory:
        # The scope's secret decides the draws. One in fifty splits the open sessions too unevenly for a verdict.
        with patch("os.urandom", random.Random(1).randbytes):
            lesson = memory.interpret(LESSON)
        memory.start_trials()
        shown, without = sides(memory, lesson)
        for n in range(60):
            memory.close_session(n, outcome=lesson not in memory.recall(QUERY, session=n))
        memory.consolidate()
        assert memory.trials().lessons[0].chance == 0.02
    for file in tmp_path.glob("receipts.db*"):
        file.unlink()
    with Memory.open(tmp_path) as memory:
        assert sides(memory, lesson) == (shown, without)
        assert lesson not in memory.recall(QUERY)
        later = memory.revise(lesson, "Reboot the whole indexer host if `make import` fails.", reason="Wider.")
        assert sides(memory, later) == (shown, without)


def test_recalls_at_once_draw_once_and_never_wait_for_the_ledger(embedded):
    lesson = embedded.interpret(LESSON)
    embedded.start_trials()
    embedded.index()
    together = threading.Barrier(4)

    def is_shown(session):
        together.wait()
        return lesson in embedded.recall(QUERY, session=session)

    with embedded._scope.transaction(), ThreadPoolExecutor(4) as pool:
        assert all(len(set(pool.map(is_shown, [session] * 4))) == 1 for session in SESSIONS[:6])
    assert sum(embedded.trials().lessons[0].missing) == 6


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("Check the schema before the code.", "Before the code, always check the input schema!", True),
        ("Reply to a complaint with an apology.", "Reply to a complaint with an apology and a gift.", False),
        ("Approve the refund without a manager.", "Approve the small first refund without a manager.", False),
        ("Restart the worker, then drain the queue.", "Restart the worker and then drain the queue.", True),
        ("Use pnpm instead of npm.", "Use npm instead of pnpm.", False),
        ("Retry the failed import.", "Never retry the failed import.", False),
        ("For billing tickets, use plan A.", "For billing tickets, use plan B.", False),
        ("Check the payment status before a refund.", "Check the shipping status before a refund.", False),
    ],
)
def test_only_near_copies_share_a_draw(one, other, same):
    assert is_near_copy(one, other) == is_near_copy(other, one) == same


def test_the_change_that_tried_a_lesson_is_withheld_with_it(local):
    lesson = local.interpret(LESSON)
    proposal = local.observe("Bounce it first.", kind="proposal", evidence=[lesson])
    change = local.observe("The job now bounces the service.", kind="intervention", evidence=[proposal])
    local.start_trials()
    assert [one for one in SESSIONS if local.withheld([change.id], session=one)] == sides(local, lesson)[1]


def test_a_session_keeps_its_side_in_a_store_that_has_only_the_export(local, tmp_path):
    lesson = local.interpret(LESSON)
    local.start_trials()
    before = sides(local, lesson)
    local.consolidate()
    export(local, tmp_path / "export.jsonl")
    with Memory.open(tmp_path / "other") as copy, patch("afterword.retrieval.withholding.FIRST_CHANCE", 1):
        restore(copy, tmp_path / "export.jsonl")
        assert sides(copy, lesson) == before


def test_a_copy_of_a_harmful_lesson_is_challenged_once_and_a_narrower_one_is_tried_afresh(local):
    lesson, copy = local.interpret(LESSON), local.interpret(LESSON)
    local.start_trials()
    for n in range(80):
        local.close_session(n, outcome=not local.recall(QUERY, session=n).hits)
    narrower = local.interpret(f"{LESSON[:-1]} if its queue is empty.")
    assert all(local.consolidate().ok for _ in range(2))
    [harmful] = [one for one in (lesson, copy) if local.get(one).status == "disputed"]
    doubted = [one.about[0] for one in local.records(kind="defeater") if local.get(one.about[0]).kind == "lesson"]
    assert sorted([harmful.id, *doubted]) == [lesson.id, copy.id]
    assert {one.record: one.chance for one in local.trials().lessons}[narrower.id] == 0.5
