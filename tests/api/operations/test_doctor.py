from datetime import UTC, datetime, timedelta

import pytest

from afterword.ledger.kinds.interpretations import Fact
from afterword.operations.doctor import diagnose, look_alikes
from afterword.projections.write import commands
from afterword.projections.write.transaction import Author
from afterword.workers.night.runner import run_night
from afterword.workers.usage import USAGE


def findings(memory, check):
    return [finding for finding in memory.doctor().findings if finding.check == check]


def test_an_empty_memory_is_well_and_a_check_up_writes_nothing(memory):
    assert {finding.level for finding in memory.doctor().findings} == {"ok"}
    assert (memory.position, memory.receipts()) == (0, [])


def test_index_lag_counts_the_records_that_are_not_embedded(memory):
    memory.feedback(memory.interpret("Bisect first."), "used")
    assert findings(memory, "index")[0].numbers == {"pending": 1}
    memory.index()
    assert findings(memory, "index")[0].level == "ok"


def test_events_that_wait_days_for_the_night_are_a_warning(local):
    def later():
        diagnosis = diagnose(local._scope, datetime.now(UTC) + timedelta(days=3))
        return next(finding.level for finding in diagnosis.findings if finding.check == "worker")

    local.observe("Hello")
    assert (findings(local, "worker")[0].level, later()) == ("note", "warning")
    local.consolidate()
    assert later() == "ok"


def test_actors_that_only_write_or_only_read_are_named(embedded):
    embedded.acting(actor="scribe").observe("Hello")
    embedded.acting(actor="AGENTS.md").interpret("Use tabs.", pinned=True)
    embedded.acting(actor="lurker").briefing()
    embedded.observe("Hello")
    embedded.briefing()
    assert [one.summary.split()[0] for one in findings(embedded, "write_only")] == ["scribe"]
    assert [one.summary.split()[0] for one in findings(embedded, "read_only")] == ["lurker"]


def test_citation_rates_and_records_that_are_shown_but_never_cited(local, cli):
    used, unused = local.interpret("Bisect first."), local.interpret("Water the ferns.")
    receipts = [local.briefing().receipt for _ in range(10)]
    for receipt in receipts[:3]:
        local.cite(receipt, used.short_id)
    assert findings(local, "citations")[0].numbers == {"recalls": 10, "cited": 3, "rate": 0.3}
    assert findings(local, "never_cited")[0].records == (unused.id,)
    assert unused.short_id in cli("doctor", "--strict", exit_code=1)


def test_the_best_rated_are_compared_with_the_most_used(local):
    good, bad = local.interpret("Bisect first."), local.interpret("Guess first.")
    local.feedback(good, "helped", source="a")
    local.feedback(bad, "harmed", source="a")
    local.feedback(bad, "used")
    gap, harm = findings(local, "rated_and_used")
    assert (gap.records, harm.records, harm.level) == ((good.id,), (bad.id,), "warning")


def test_two_versions_of_an_extractor_are_noted(local):
    for method in ("extract/1", "extract/2", "extract/2"):
        local._scope.write(lambda tx, m=method: commands.record(tx, Author("night"), Fact(text="So"), method=m))
    (finding,) = findings(local, "extractors")
    assert (finding.level, finding.numbers) == ("note", {"extract/1": 1, "extract/2": 2})


def test_subjects_look_alike_until_they_are_declared_one(memory):
    for subject in ("Dana Okoro", "dana_okoro", "Okoro, Dana", "Billing"):
        memory.observe("Hello", subject=subject)
    assert len(findings(memory, "subjects")) == 1
    memory.alias("Okoro, Dana", "Dana Okoro")
    assert findings(memory, "subjects") == []


@pytest.mark.parametrize(
    ("names", "alike"),
    [
        (["Łódź", "Lodz"], True),
        (["post gres", "Postgres"], True),
        (["kubernetes", "kuberentes"], True),
        (["Dana", "Dana Okoro"], True),
        (["Dana", "Dana Okoro", "Dana Lind"], False),
        (["customer-113", "customer-114", "customer"], False),
        (["C", "C++", "C#"], False),
        (["Tim", "Tom"], False),
    ],
)
def test_which_names_look_alike(names, alike):
    assert bool(look_alikes(names)) == alike


def test_records_are_rated_by_the_live_policy(local):
    lesson = local.interpret("Restart the cache.")
    local.feedback(lesson, "used")
    local.acting(trusted_with_outcomes=False).feedback(lesson, "harmed", source="itself")
    assert not local.doctor().ok
    local.promote({"self_reported": 0}, reason="Our agent misjudges itself.")
    assert local.doctor().ok


def test_a_model_that_is_not_asked_to_cite_is_not_blamed_for_it(local):
    local.observe("I am allergic to peanuts.", speaker="user")
    for citations in (False, True):
        for _ in range(10):
            local.prepare([], session="chat", citations=citations)
        assert bool(findings(local, "citations")) == bool(findings(local, "never_cited")) == citations


def test_nobody_is_blamed_for_not_citing_what_had_no_tag(local):
    local.interpret("Be brief.", pinned=True)
    for _ in range(10):
        local.acting(actor="reader").briefing()
    local.observe("I am allergic to peanuts.", speaker="user")
    for _ in range(10):
        local.prepare([], session="chat")
    local.recall("peanuts")
    assert findings(local, "citations") == findings(local, "never_cited") == []


def test_archiving_a_record_answers_the_warnings_about_it(local):
    lesson = local.interpret("Guess first.")
    for _ in range(10):
        local.briefing()
    local.feedback(lesson, "harmed", source="a")
    for is_archived in (False, True):
        if is_archived:
            local.rule(lesson, "archive", reason="It harms")
        assert [bool(findings(local, check)) for check in ("never_cited", "rated_and_used")] == [
            not is_archived
        ] * 2


def test_an_actor_whose_receipts_have_expired_is_not_warned_of(local):
    local.observe_many({"text": f"Job {number} ran."} for number in range(10))
    local.keep_receipts(30)
    local.briefing()
    local.consolidate()
    assert run_night(local._scope, [USAGE], now=datetime.now(UTC) + timedelta(days=40)).ok
    assert (local.receipts(), [one.level for one in findings(local, "write_only")]) == ([], ["note"])
