import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta

import pytest

from afterword import Memory, StoreError
from afterword.ledger.kinds.interpretations import Fact
from afterword.projections.write import commands
from afterword.workers.night.context import Job
from afterword.workers.night.lock import Busy, turn
from afterword.workers.night.runner import run_night
from tests.support.servers import wait_until
from tests.support.tampering import raw_sql


def restate(night, entry):
    fact = Fact(text=entry.payload["text"].upper(), evidence=[entry], key=f"restated {entry.id}")
    night.write(lambda tx: commands.record(tx, night.author, fact, **night.stamp), why="It was said.")


def restate_messages(night):
    for entry in night.new():
        if entry.kind == "message" and entry.status == "recorded":
            restate(night, entry)


RESTATE = Job("restate", 1, restate_messages)


def night(memory, *jobs, **options):
    return run_night(memory._scope, jobs, **options)


def test_a_job_sees_each_event_on_one_night_only(embedded):
    seen = []
    job = Job("watch", 1, lambda night: seen.append([entry.position for entry in night.new()]))
    embedded.observe("one")
    night(embedded, job)
    embedded.observe("two")
    night(embedded, job)
    night(embedded, job)
    assert seen == [[1], [2], []]


def test_a_dry_run_reports_what_a_real_one_then_does(embedded):
    said = embedded.observe("the depot opens at six")
    (planned,) = night(embedded, RESTATE, dry_run=True).changes
    assert (embedded.position, embedded.last_night()) == (1, None)
    (made,) = night(embedded, RESTATE).changes
    assert planned == made.model_copy(update={"event": None, "record": None})
    assert (made.text, made.about, made.reason) == ("THE DEPOT OPENS AT SIX", (said.id,), "It was said.")


def test_the_last_report_can_be_read_back(embedded):
    embedded.observe("the depot opens at six")
    assert night(embedded, RESTATE) == embedded.last_night()


def test_a_failing_job_is_reported_stops_no_other_and_loses_no_work(local):
    def fail_midway(night):
        restate(night, next(night.new()))
        raise KeyError("a secret")

    local.observe_many([{"text": "one"}, {"text": "two"}])
    report = night(local, Job("restate", 1, fail_midway), Job("other", 1, lambda night: night.note("ran")))
    assert not report.ok
    assert [(job.error, job.notes) for job in report.jobs] == [("KeyError; see the log", ()), (None, ("ran",))]
    night(local, RESTATE)
    assert [fact.text for fact in local.records(kind="fact")] == ["ONE", "TWO"]


def test_what_changes_while_a_job_reads_it_is_read_again(local):
    wrong, _ = local.observe_many([{"text": "one"}, {"text": "two"}])

    def overtaken(night):
        if local.get(wrong).status == "recorded":
            local.correct(wrong, reason="Misheard.", text="won")
        restate_messages(night)

    assert night(local, Job("restate", 1, overtaken)).jobs[0].postponed == ()
    assert [fact.text for fact in local.records(kind="fact")] == ["TWO", "WON"]


def test_a_reminder_comes_due_once(embedded):
    start, due = datetime(2031, 3, 4, tzinfo=UTC), []

    def wait_two_days(night):
        due.append([entry.position for entry in night.due()])
        for entry in night.new():
            night.remind(entry.position, night.now + timedelta(days=2))

    embedded.observe("one")
    for day in range(4):
        night(embedded, Job("wait", 1, wait_two_days), now=start + timedelta(days=day))
    assert due == [[], [], [1], []]


def test_the_last_report_keeps_no_erased_text(local):
    said = local.observe("dana lives in leeds")
    night(local, RESTATE)
    local.erase(said, reason="Asked.")
    assert "leeds" not in local.last_night().model_dump_json().lower()


def test_one_night_runs_in_a_scope_at_a_time(embedded):
    def start_others(_context):
        with pytest.raises(Busy):
            night(embedded, RESTATE, wait=False)
        assert night(elsewhere, RESTATE, wait=False).changes

    elsewhere = embedded.acting(scope=f"{embedded.scope}-2")
    embedded.observe("one"), elsewhere.observe("two")
    assert night(embedded, Job("others", 1, start_others)).ok
    assert night(embedded, RESTATE, wait=False).changes


def test_more_nights_at_once_than_pooled_connections_all_finish(postgres_url):
    def night(scope):
        with turn(memory._scope.store.ledger, -scope, wait=True):
            time.sleep(0.1)  # for the others to ask for their turns
            return memory.position

    with Memory.open(postgres_url, scope="unwritten") as memory, ThreadPoolExecutor(24) as pool:
        assert list(pool.map(night, range(1, 25))) == [0] * 24


def test_a_turn_outlasts_its_lease_and_the_servers_limit_on_idle_transactions(postgres_url, monkeypatch):
    monkeypatch.setattr("afterword.workers.night.lock._LEASE_SECONDS", 2)
    with Memory.open(f"{postgres_url}?options=-cidle_in_transaction_session_timeout%3D500") as memory:
        ledger = memory._scope.store.ledger
        with turn(ledger, -99, wait=False):
            time.sleep(3.1)
            with pytest.raises(Busy), turn(ledger, -99, wait=False):
                pass


def test_a_lease_that_ran_out_is_taken_over_and_its_holder_is_told(postgres_url, monkeypatch):
    monkeypatch.setattr("afterword.workers.night.lock._RENEWALS_IN_A_LEASE", 100)
    with Memory.open(postgres_url) as memory, raw_sql(postgres_url) as run, ExitStack() as second:
        ledger = memory._scope.store.ledger

        def take_over():
            run("UPDATE night_leases SET until = 0 WHERE scope = -98")
            with suppress(Busy):  # a renewal came between
                return second.enter_context(turn(ledger, -98, wait=False))

        with turn(ledger, -98, wait=False) as lost:
            wait_until(take_over)
            assert lost.wait(60)
        with pytest.raises(Busy), turn(ledger, -98, wait=False):  # the first gave back only its own
            pass


def test_a_job_is_tried_again_if_the_store_failed(local):
    local.observe("It rained.")
    failures = [StoreError("the connection was dropped")]

    def flaky(context):
        if failures:
            raise failures.pop()
        restate_messages(context)

    report = night(local, Job("flaky", 1, flaky))
    assert (report.ok, len(report.changes)) == (True, 1)
