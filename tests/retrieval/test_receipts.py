import pytest

from afterword import NotFound
from afterword.retrieval import receipts
from afterword.retrieval.ranking.pipeline import rank
from afterword.retrieval.recall import ready


def test_receipts_are_listed_by_actor_session_record_and_time(memory):
    ferns, _ = memory.observe("Water the ferns on Fridays."), memory.observe("The canteen closes at three.")
    one = memory.recall("When are plants watered?", session="mon").receipt
    two = memory.recall("canteen hours").receipt

    def listed(**filters):
        return [receipt.id for receipt in memory.receipts(**filters)]

    first = memory.receipt(one)
    assert listed(actor="tester") == listed(newest_first=True)[::-1] == [one, two]
    assert listed(session="mon") == listed(record=ferns) == listed(until=first.recorded_at) == [one]
    assert (listed(actor="other"), listed(after=first.number)) == ([], [two])
    assert "ferns" not in first.model_dump_json()


def test_another_scopes_receipt_is_not_found(local):
    with pytest.raises(NotFound):
        local.acting(scope="elsewhere").receipt(local.recall("ferns").receipt)


def test_a_receipt_is_reproduced_whatever_came_after(local):
    turns = ["Is the boiler fixed?", "Yes, a new valve went in.", "The boiler still knocks."]
    said = local.observe_many({"text": text, "session": "a", "speaker": "Ana"} for text in turns)
    lesson = local.interpret("Bleed the boiler before changing a valve.", evidence=[said[1]])
    receipt = local.receipt(local.recall("What did Ben do about the boiler valve?").receipt)

    local.observe_many({"text": f"Boiler valve {n}", "session": "a", "speaker": "Ben"} for n in range(20))
    local.feedback(lesson, "helped", source="run-1")
    local.correct(said[1], reason="It was a washer.")
    local.revise(said[2], "The boiler is quiet.", reason="Fixed.")

    again = rank(*ready(local._scope, receipt.position), receipt).hits
    assert len(again) == 4
    assert [(hit.position, hit.score) for hit in again] == [(hit.position, hit.score) for hit in receipt.shown]


def test_an_auditors_recall_is_marked_and_is_not_usage(local):
    local.observe("Water the ferns on Fridays.")
    auditor = local.with_key(local.keys.create("audit", role="auditor", scopes=["default"]).secret)
    assert len(auditor.recall("ferns")) == 1
    assert local.receipts() == []
    assert [(one.audit, one.query) for one in local.receipts(audits=True)] == [(True, "")]


@pytest.mark.parametrize("read_only", [False, True])
def test_a_receipt_of_the_first_release_is_found_by_what_its_bundles_held(local, read_only):
    learnt = local.learn("Deploy the site", outcome="success", steps=["Build", "Upload"], lessons="Build first")
    (lesson,), scope = local.records(kind="lesson"), local._scope
    made = local.receipt(local.recall("Deploy the site", kinds="procedure").receipt)
    assert [one.id for one in made.shown] == [learnt.procedure.id]
    receipts.drop(scope)
    receipts.write(scope, [made.model_copy(update={"bundled": (), "situated": False})])
    local.correct(lesson, reason="Upload first")
    if read_only:
        scope.store.receipts.close()
        scope.store.receipts.read_only = True
    for _ in range(2):
        assert [one.id for one in local.receipts(record=lesson)] == [made.id]
        assert [(one.receipt, one.record) for one in local.exposures(lesson)] == [(made.id, lesson.id)]
    assert local.receipts(record=local.records(kind="correction")[0]) == []
