import gzip

import pytest

from afterword.importers import import_paths
from afterword.importers.decision_records import supersessions

MADR = """---
status: superseded by [ADR-0009](0009-gone.md)
date: 2021-05-06
---
# Pick a queue

## Context and Problem Statement
Jobs get lost.

## Considered Options
* Redis
* Redis Streams

## Decision Outcome
Chosen option: "Redis Streams", because it acknowledges.

### Consequences
* Good, because jobs survive.

## Pros and Cons of the Options
### Redis
* Bad, because lists drop jobs
"""


@pytest.fixture
def adr(save):
    def write(number, title, status="Accepted", decision=None, folder="adr"):
        sections = (
            f"## Status\n\n{status}\n\n## Context\n\nWe must choose.\n\n## Decision\n\n{decision or title}.\n"
        )
        return save(
            f"{folder}/{number:04}-x.md", f"# {number}. {title}\n\nDate: 2018-07-0{number}\n\n{sections}"
        ).parent

    return write


def statuses(memory):
    return {record.text.split("\n")[0]: record.status for record in memory.records()}


def test_supersession_declared_on_either_side_and_in_any_order_makes_a_chain(memory, adr):
    adr(3, "Cron", "Superceded by [1. Lambda](0001-x.md)")
    adr(1, "Lambda")
    folder = adr(2, "Airflow", "Accepted\n\nSupersedes ADR-0001")
    import_paths(memory, folder)
    assert [(one.text, one.at.day) for one in memory.history(memory.records()[0])] == [
        ("Cron\n\nCron.", 3),
        ("Lambda\n\nLambda.", 1),
        ("Airflow\n\nAirflow.", 2),
    ]
    assert (import_paths(memory, folder).known, memory.position) == (3, 3)


def test_a_proposal_supersedes_nothing_until_it_is_accepted(local, adr):
    adr(1, "Cron")
    import_paths(local, adr(2, "Lambda", "Proposed\n\nSupersedes ADR 1"))
    assert statuses(local) == {"Cron": "provisional", "Lambda (proposed, not yet accepted)": "provisional"}
    import_paths(local, adr(2, "Lambda", "Accepted\n\nSupersedes ADR 1"))
    assert [one.text for one in local.records(status="provisional")] == ["Lambda\n\nLambda."]


def test_records_that_supersede_each_other_still_import(local, adr):
    adr(1, "Cron", "Supersedes ADR 2")
    assert import_paths(local, adr(2, "Lambda", "Supersedes ADR 1")).added == 2


def test_a_madr_record_keeps_its_rejected_options_and_is_no_advice_once_superseded(local, save):
    save("decisions/adr-template.md", MADR)
    report = import_paths(local, save("decisions/0004-queue.md", MADR).parent)
    (record,) = local.records()
    assert record.text == 'Pick a queue\n\nChosen option: "Redis Streams", because it acknowledges.'
    assert record.rejected == [{"option": "Redis", "reason": "lists drop jobs"}]
    assert "Jobs get lost." in record.rationale
    assert (record.status, record.at.year, report.withdrawn) == ("withdrawn", 2021, 1)


def test_an_edit_in_a_moved_folder_is_a_revision_but_another_projects_record_is_not(local, adr):
    folder = adr(1, "Cron")
    import_paths(local, folder)
    assert import_paths(local, adr(1, "Cron", decision="Hourly", folder="other")).added == 1
    folder.rename(folder.with_name("moved"))
    assert import_paths(local, adr(1, "Cron", decision="Daily", folder="moved")).revised == 1


@pytest.mark.parametrize("verb", ["erase", "correct", "withdraw"])
@pytest.mark.parametrize("which", [0, 1])
def test_a_record_that_was_overruled_is_not_revived_even_by_an_edit(local, adr, verb, which):
    adr(1, "Cron")
    folder = adr(2, "Lambda", "Supersedes ADR 1" if which else "Accepted")
    import_paths(local, folder)
    getattr(local, verb)(local.records()[which], reason="No.")
    before = local.position
    import_paths(local, folder)
    import_paths(local, adr(which + 1, ["Cron", "Lambda"][which], decision="Reworded"))
    assert local.position == before


@pytest.mark.parametrize(
    ("status", "found"),
    [
        ("Supersedes ADR-3, ADR-4 and 5", [(False, 3), (False, 4), (False, 5)]),
        (
            "Supersedes:\n- [1. See part A](0001-a.md)\n- [B](./0002-b.md)",
            [(False, "0001-a.md"), (False, "0002-b.md")],
        ),
        ("Superseded by ADR-5, 12 March 2020; see ADR-6", [(True, 5)]),
        ("Superseded by [the new plan](https://example.com/pull/12)", []),
        ("Partly superseded by ADR-5", []),
        ("Amended by ADR-5", []),
        ("Replaces 3 servers", []),
    ],
)
def test_only_a_whole_supersession_of_a_named_record_counts(status, found):
    assert supersessions([status], ["It replaces ADR-9 in spirit."]) == found


@pytest.mark.parametrize(
    ("written", "is_read", "unclear"),
    [("14.03.2024 (by Dana)", True, 0), ("03/04/2024", False, 1), ("TBD", False, 0)],
)
def test_a_decisions_date_is_read_or_counted(local, save, written, is_read, unclear):
    report = import_paths(local, save("adr/0001-x.md", f"# Queue\n\nDate: {written}\n\n## Decision\n\nRedis.\n"))
    assert (local.records()[0].at.year == 2024, sum(report.skipped.values())) == (is_read, unclear)


@pytest.mark.parametrize(
    "top",
    [
        "| Status | Date |\n|---|---|\n| Rejected | 2024-03-14 |",
        "| | |\n|---|---|\n| Status | Rejected |\n| Date | 2024-03-14 |",
        "| Status | Rejected |\n|---|---|\n| Date | 2024-03-14 |",
        "**Date**\n\n2024-03-14\n\n**Status**\n\nRejected",
        "Date: 2024-03-14\n\n## Status\n\n2024-03-14: Rejected",
    ],
)
def test_a_rejected_decision_is_withdrawn_however_its_status_is_laid_out(local, save, top):
    import_paths(local, save("adr/0001-x.md", f"# Queue\n\n{top}\n\n## Decision\n\nRedis.\n"))
    assert [(one.status, one.at.year) for one in local.records()] == [("withdrawn", 2024)]


def test_gzipped_records_are_decisions_too(local, adr):
    adr(1, "Lambda")
    folder = adr(2, "Cron", "Accepted. Supersedes [1. Lambda](0001-x.md)")
    (folder / "template.md").write_text(MADR)
    for file in list(folder.iterdir()):
        file.with_name(f"{file.name}.gz").write_bytes(gzip.compress(file.read_bytes()))
        file.unlink()
    assert import_paths(local, folder).files == {"decisions": 2}
    assert statuses(local) == {"Lambda": "superseded", "Cron": "provisional"}
    assert import_paths(local, folder).added == 0


def test_a_gzipped_copy_does_not_make_a_records_number_ambiguous(local, adr):
    adr(1, "Lambda")
    folder = adr(2, "Cron", "Accepted. Supersedes ADR-1")
    (folder / "0001-x.md.gz").write_bytes(gzip.compress((folder / "0001-x.md").read_bytes()))
    import_paths(local, folder)
    assert statuses(local) == {"Lambda": "superseded", "Cron": "provisional"}
    assert len(local.records()) == 2


@pytest.mark.parametrize(
    ("status", "title", "standing"),
    [
        ("Not accepted", "Use Kafka", "withdrawn"),
        ("Won’t do", "Use Kafka", "withdrawn"),
        ("Accepted, reverted in May", "Use Kafka", "withdrawn"),
        ("~~Accepted~~ Deprecated", "Use Kafka", "withdrawn"),
        ("- [ ] Proposed\n- [ ] Accepted\n- [x] Rejected", "Use Kafka", "withdrawn"),
        ("[x] Proposed [x] Accepted [ ] Rejected", "Use Kafka", "provisional"),
        ("- [ ] Accepted\n- [ ] Rejected", "Use Kafka (draft, not yet accepted)", "provisional"),
        ("Accepted 4th March 2023. Deprecated on 2024-05-01.", "Use Kafka", "withdrawn"),
        ("Decided against", "Use Kafka", "withdrawn"),
        ("Accepted (replaced the old cron job)", "Use Kafka", "provisional"),
        ("Proposed → Accepted", "Use Kafka", "provisional"),
        ("~~Accepted~~", "Use Kafka (status: no longer Accepted)", "provisional"),
        ("- 2026-03-04: Accepted by Ana\n- 2026-04-01: Deprecated", "Use Kafka", "withdrawn"),
        ("- 2026-04-01: Deprecated\n- 2026-03-04: Accepted by Ana", "Use Kafka", "withdrawn"),
        ("- 2026-04-01: Accepted\n- 2026-03-04: Proposed", "Use Kafka", "provisional"),
        ("- 2026-03-04: Proposed by Ana\n- 2026-04-01: Accepted", "Use Kafka", "provisional"),
        ("- 2026-01-01: Rejected\n- 2026-02-01: Accepted", "Use Kafka", "provisional"),
        ("* Rejected by Bob\n* Accepted by Ana", "Use Kafka", "provisional"),
        ("Rejected, then accepted", "Use Kafka", "provisional"),
        ("Accepted by Ana, deprecated in May", "Use Kafka", "withdrawn"),
        ("Accepted after a long debate\n\nReplaced by a managed queue.", "Use Kafka", "withdrawn"),
        ("Accepted\n\nReplaced MySQL.", "Use Kafka", "provisional"),
        ("Accepted\n\nOpen questions remain.", "Use Kafka", "provisional"),
        ("Accepted\n\nThe old queue was\ndeprecated in May.", "Use Kafka", "provisional"),
        ("Deprecated\n\nApproved by Ana", "Use Kafka", "withdrawn"),
        ("Deprecated\n\n- 2020-01-01: Proposed\n- 2020-02-01: Accepted", "Use Kafka", "withdrawn"),
        ("Deprecated (accepted 2020-02-01)", "Use Kafka", "withdrawn"),
        ("Superseded by ADR-9\n\nSupersedes ADR-7", "Use Kafka", "withdrawn"),
        ("Rejected, decided by the board", "Use Kafka", "withdrawn"),
        ("Superseded by ADR-7, now active", "Use Kafka", "withdrawn"),
        ("Accepted\n\nDeprecated last year", "Use Kafka", "withdrawn"),
        ("* Deprecated in March 2026\n* Accepted in May 2025", "Use Kafka", "withdrawn"),
        ("Accepted by the team.\n\nRejected: MySQL, MongoDB", "Use Kafka", "provisional"),
        ("- Deprecated\n- Accepted\n- Proposed", "Use Kafka", "withdrawn"),
        ("Deprecated 2026-03-01\n\nImplemented 2026-04-01 (removal)", "Use Kafka", "withdrawn"),
        ("Deferred", "Use Kafka (deferred, not yet accepted)", "provisional"),
        ("Abgelehnt", "Use Kafka (status: Abgelehnt)", "provisional"),
    ],
)
def test_only_a_known_status_passes_for_accepted(local, adr, status, title, standing):
    import_paths(local, adr(1, "Use Kafka", status))
    assert statuses(local) == {title: standing}


def test_a_record_is_in_force_again_when_its_successor_is_rejected(local, adr):
    adr(1, "Cron")
    import_paths(local, adr(2, "Lambda", "Supersedes ADR 1"))
    folder = adr(2, "Lambda", "Rejected")
    assert [import_paths(local, folder).added for _ in range(2)] == [1, 0]
    assert [one.text.split()[0] for one in local.records(status="provisional")] == ["Cron"]


@pytest.mark.parametrize("verb", [None, "erase", "correct"])
def test_a_record_that_an_import_withdrew_comes_back_unless_a_person_has_overruled_it(local, adr, verb):
    for status in ("Accepted", "Deprecated") * 2:
        import_paths(local, adr(1, "Cron", status))
    assert not local.records(status="provisional")
    if verb:
        getattr(local, verb)(local.records()[-1], reason="No.")
    assert [import_paths(local, adr(1, "Cron")).revised for _ in range(2)] == [verb is None, 0]
    assert len(local.records(status="provisional")) == (verb is None)


def test_a_date_that_is_mended_makes_a_new_version(local, save):
    for day in ("04/03/2024", "2024-03-04", "4 March 2024"):
        import_paths(local, save("adr/0001-x.md", f"# Queue\n\nDate: {day}\n\n## Decision\n\nRedis.\n"))
    assert [(one.version, f"{one.at:%F}") for one in local.records(status="provisional")] == [(2, "2024-03-04")]


def test_a_mended_date_sheds_no_ruling(local, save):
    text = "# Queue\n\nDate: {}\n\n## Decision\n\nRedis.\n"
    import_paths(local, save("adr/0001-x.md", text.format("2024-03-04")))
    local.rule(local.records()[0], "dispute", reason="It lost jobs.")
    import_paths(local, save("adr/0001-x.md", text.format("2024-03-05")))
    assert [one.status for one in local.records()] == ["disputed"]


def test_another_projects_copy_does_not_end_a_record(local, save):
    text = "# Queue\n\n## Status\n\n{}\n\n## Decision\n\nRedis.\n"
    for project, status in (("shop", "Accepted"), ("blog", "Deprecated")) * 2:
        import_paths(local, save(f"{project}/adr/0001-x.md", text.format(status)))
    assert [one.status for one in local.records()] == ["provisional"]
