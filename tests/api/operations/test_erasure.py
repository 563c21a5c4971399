import subprocess
from pathlib import Path

import pytest

from afterword import Conflict, InvalidInput, Memory
from afterword.exports import export, restore
from afterword.ledger import erasures
from afterword.operations import erasure as operation
from afterword.retrieval.embedding.model import load_model
from afterword.retrieval.index import stored
from tests.support import stranger
from tests.support.servers import program
from tests.support.tampering import raw_sql

SECRET = "Zofia Quetzalcoatl takes xylometazoline for her allergy."
WORDS = ("quetzalcoatl", "xylometazolin", "zofia")


def statuses(memory, *records):
    return [memory.get(record).status for record in records]


def bytes_in(folder):
    return b"".join(file.read_bytes() for file in Path(folder).rglob("*") if file.is_file())


def stored_vector(memory, record):
    entry = memory._scope.view().find(record)
    return next(stored.embed(load_model(), [entry], {}))["code"][0].tobytes()


def test_erasure_takes_what_rests_on_it_alone_and_disputes_the_rest(memory):
    secret, other = memory.observe(SECRET), memory.observe("The pharmacy is shut on Sundays.")
    only = memory.interpret("Zofia needs her spray.", kind="fact", evidence=[secret])
    both = memory.interpret("Order medicine by Friday.", evidence=[only, other])
    note = memory.feedback(secret, "used", note="Told Zofia")

    preview = memory.erase(secret, reason="Asked", preview=True)
    assert (preview.event, preview.erased[0].text, memory.position) == (None, SECRET, 5)
    report = memory.erase(secret, reason="Asked")
    assert [one.id for one in report.erased] == [one.id for one in preview.erased] == [secret.id, only.id, note.id]
    assert [(one.id, one.status) for one in report.disputed] == [(both.id, "disputed")]
    assert (memory.get(secret, as_of=1).status, memory.get(secret, as_of=1).text) == ("erased", "")
    assert memory.erase(secret, reason="Again").event is None
    with pytest.raises(Conflict):
        memory.interpret("Anew", evidence=[secret])
    assert memory.verify(tables=True).ok


def test_a_subject_takes_its_aliases_and_what_the_person_said(local):
    local.observe("About her", subject="Dana Okoro")
    local.observe("Under another name", subject="user-dana")
    local.observe("By her", speaker="dana okoro")
    local.observe("About another", subject="Dana Smith")
    local.alias("user-dana", "Dana Okoro")
    local.erase(subject="dana-okoro", reason="Asked")
    assert [event.payload["text"] for event in local.events(before=6) if event.payload] == ["About another"]


def test_a_version_with_the_same_text_goes_too_and_others_are_listed(local):
    first = local.interpret(SECRET, kind="fact")
    second = local.revise(first, reason="Tagged", meta={"a": 1})
    third = local.revise(second, "A colleague has an allergy.", reason="Anonymous")
    assert [one.id for one in local.erase(first, reason="Asked").other_versions] == [third.id]
    assert statuses(local, first, second, third) == ["erased", "erased", "provisional"]


def test_a_session_takes_the_rewordings_made_in_later_sessions(local, tmp_path):
    said = local.observe(SECRET, session="visit")
    local.revise(said, SECRET.rstrip("."), reason="Tidied", wording_only=True, session="later")
    local.erase(session="visit", reason="Asked")
    assert b"Quetzalcoatl" not in bytes_in(tmp_path / "store")


def test_a_subject_leaves_a_record_that_was_moved_to_another(local):
    first = local.observe("Has an allergy", subject="Dana")
    moved = local.correct(first, reason="Mixed up", replacement={"subject": "Zofia"}, keep_text=True)
    local.erase(subject="Dana", reason="Asked")
    assert local.get(moved.replacement).text == "Has an allergy"


def test_feedback_takes_a_replacement_that_kept_its_account(local, tmp_path):
    feedback = local.feedback(local.interpret("Ask about allergies."), "harmed", note=SECRET)
    local.correct(feedback, reason="Wrong button", signal="helped")
    local.erase(feedback, reason="Asked")
    assert b"Quetzalcoatl" not in bytes_in(tmp_path / "store")


@pytest.mark.parametrize("part", ["lessons", "steps"])
def test_what_learn_drew_takes_every_episode_that_states_it(local, tmp_path, part):
    first = local.learn("Treat an allergy", **{part: [SECRET]})
    advice = first.procedure or first.drawn[0]
    local.learn("Treat an allergy", outcome="success", **{part: [SECRET.rstrip(".")]})
    applied = local.learn("Treat a cold", related=[advice], lessons=["Rest for two days."])
    local.erase(advice, reason="Asked")
    assert b"Quetzalcoatl" not in bytes_in(tmp_path / "store")
    assert statuses(local, applied, *applied.drawn) == ["recorded", "provisional"]


def test_an_accounts_episode_takes_the_feedback_that_told_it(local, tmp_path):
    lesson = local.interpret("Ask about allergies.")
    local.feedback(lesson, "harmed", note=SECRET)
    local.erase(local.records(kind="episode")[0], reason="Asked")
    assert b"Quetzalcoatl" not in bytes_in(tmp_path / "store")
    assert (local.get(lesson).status, local.get(lesson).tally.harmed) == ("provisional", 1)


@pytest.mark.parametrize("targets", [{}, {"subject": "a", "session": "b"}])
def test_erasure_needs_exactly_one_target(local, targets):
    with pytest.raises(InvalidInput, match="exactly one"):
        local.erase(**targets, reason="Asked")


def fill(memory):
    memory.observe_many({"text": f"Pallet {number} left the depot."} for number in range(150))
    memory.recall("Does anybody take xylometazoline?")  # before it is stored, so it shows nothing of it
    secret = memory.observe(SECRET, session="visit", speaker="user", subject="Zofia Quetzalcoatl", key="visit-1")
    memory.observe("No, never give Zofia that; always use xylometazoline.", session="visit", speaker="user")
    memory.observe_many({"text": f"Lorry {number} reached the depot."} for number in range(150))
    memory.close_session("visit")
    assert secret in memory.recall("Who has an allergy?")
    memory.recall("When did pallet 7 leave?")
    memory.consolidate()
    return secret


def test_no_byte_of_it_is_left_in_an_embedded_store(tmp_path):
    folder = tmp_path / "store"
    with Memory.open(folder) as memory, Memory.open(folder) as other:
        secret = fill(memory)
        assert secret in other.recall("allergy")
        vector = stored_vector(memory, secret)
        assert vector in bytes_in(folder)
        assert all(word.encode() in bytes_in(folder).lower() for word in WORDS)

        memory.erase(session="visit", reason="Asked")
        for _ in ("at once", "and after another process has recalled"):
            assert vector not in bytes_in(folder)
            assert [word for word in WORDS if word.encode() in bytes_in(folder).lower()] == []
            assert secret not in other.recall("allergy")
        assert "When did pallet 7 leave?" in [receipt.query for receipt in memory.receipts()]
        before = memory.records()
        memory.rebuild()
        assert (memory.records(), memory.verify().ok) == (before, True)


def test_no_byte_of_it_is_left_in_a_postgresql_dump(postgres):
    def dump():
        return subprocess.run([program("pg_dump"), url], check=True, capture_output=True, text=True).stdout

    url = postgres.new_database()
    with Memory.open(url) as memory:
        telltales = [stored_vector(memory, fill(memory)).hex(), b"Quetzalcoatl".hex(), b"xylometazolin".hex()]
        before = dump()
        assert all(telltale in before for telltale in telltales)
        memory.erase(session="visit", reason="Asked")
        after = dump()
        assert [telltale for telltale in telltales if telltale in after] == []


def test_an_erasure_cut_short_finishes_at_the_next_start(tmp_path, monkeypatch):
    with Memory.open(tmp_path) as memory:
        secret = memory.observe(SECRET)
        memory.recall("allergy")
        vector = stored_vector(memory, secret)
        with monkeypatch.context() as crash:
            crash.setattr(operation, "finish_erasures", lambda store: 1 / 0)
            with pytest.raises(ZeroDivisionError):
                memory.erase(secret, reason="Asked")
        assert vector in bytes_in(tmp_path)
        with Memory.open(tmp_path) as reopened:
            assert vector not in bytes_in(tmp_path)
            assert b"Quetzalcoatl" not in bytes_in(tmp_path)
            assert erasures.unfinished(reopened._scope.store.ledger) == []


def test_neither_its_key_nor_an_older_export_brings_it_back(local, tmp_path):
    secret = local.observe(SECRET, key="line-1")
    local.recall("Does Zofia have an allergy?")
    export(local, tmp_path / "older.jsonl")
    local.erase(secret, reason="Asked")
    assert local.observe(SECRET, key="line-1").status == "erased"
    restore(local, tmp_path / "older.jsonl")
    export(local, tmp_path / "newer.jsonl")
    assert "Zofia" not in (tmp_path / "newer.jsonl").read_text()
    assert stranger.verifies(tmp_path / "newer.jsonl")

    with Memory.open(tmp_path / "backup") as backup:
        assert restore(backup, tmp_path / "older.jsonl").receipts == 1
        assert secret in backup.recall("allergy")
        restore(backup, tmp_path / "newer.jsonl")
        assert b"zofia" not in bytes_in(tmp_path / "backup").lower()


def test_the_next_review_strengthens_nothing(local):
    lesson = local.interpret("Lesson")
    for run in range(12):
        local.feedback(lesson, "helped", source=f"good-{run}")
        local.feedback(lesson, "harmed", source=f"bad-{run}", session="complaints")
    local.consolidate()
    local.erase(session="complaints", reason="Asked")
    local.consolidate()
    assert (local.get(lesson).status, local.get(lesson).tally.harmed) == ("inconclusive", 12)


def test_everything_is_erased_with_no_cap_and_the_scope_still_works(local, cli):
    local.observe_many({"text": f"Record {number}"} for number in range(4500))
    assert "Erased 4,500 events" in cli("erase", "--everything", "--reason", "Contract ended")
    assert len(local.records(status="erased")) == 4500
    fresh = local.observe("A new start for the depot")
    assert [hit.id for hit in local.recall("depot start")] == [fresh.id]
    assert local.verify().erased == 4500


def test_the_night_keeps_no_checksum_of_erased_words(local, tmp_path):
    def checksums():
        with raw_sql(tmp_path / "store") as run:
            return run("SELECT count(*) FROM night_watches").scalar()

    secret = local.interpret(SECRET, kind="fact")
    local.consolidate()
    assert checksums()
    local.erase(secret, reason="Asked")
    assert not checksums()


@pytest.mark.parametrize("verb", ["revise", "correct"])
@pytest.mark.parametrize("gone", [[0], [1], [0, 1]])
def test_a_keyed_retry_writes_nothing_whichever_versions_were_erased(local, verb, gone):
    def write():
        return getattr(local, verb)(first, text="A colleague has an allergy.", reason="Anonymous", key="k")

    first = local.observe(SECRET)
    written, versions = write(), local.history(first)
    for number in gone:
        local.erase(versions[number], reason="Asked")
    position = local.position
    assert (write(), local.position) == (local.get(written), position)


def test_a_retry_is_told_from_other_content_though_what_it_linked_to_is_erased(local):
    other = local.observe("Sneezed", kind="episode")
    first = local.observe(SECRET, kind="episode", related=[other])
    second = local.revise(first, "Treated an allergy", reason="Anonymous", key="k")
    for gone in (other, first):
        local.erase(gone, reason="Asked")
        assert local.revise(first, "Treated an allergy", reason="Anonymous", key="k").id == second.id
        for key in ("k", "another"):
            with pytest.raises(Conflict):
                local.revise(first, "Treated a cold", reason="Anonymous", key=key)


def test_a_procedure_goes_with_the_session_that_worded_it_and_later_episodes_stay(local):
    attempt = {"task": "Treat an allergy", "steps": ["Give the nasal spray"], "outcome": "success"}
    procedure = local.learn(**attempt, session="visit").procedure
    later = local.learn(**attempt, session="later")
    assert procedure.id in [one.id for one in local.erase(session="visit", reason="Asked").erased]
    assert local.get(later).steps == attempt["steps"]
    assert local.learn(**attempt, session="again").procedure.status == "provisional"


def test_erasing_the_change_that_set_the_policy_keeps_its_numbers(local, tmp_path):
    default = local.policy().version
    strict = local.promote({"review": {"threshold": 1000}}, reason=SECRET).version
    (change,) = local.events(kind="policy")
    local.erase(change.id, reason="Asked.")
    assert local.policy().version == strict
    assert b"Quetzalcoatl" not in bytes_in(tmp_path)
    assert local.undo_promotion(reason="Too strict.").version == default


def test_an_undo_does_not_take_an_erased_policy_for_the_default(local):
    first = local.promote({"review": {"threshold": 1000}}, reason="Stricter.")
    local.promote({"floor": 0.4}, reason="Quieter.")
    local.erase(first.event, reason="Asked.")
    with pytest.raises(Conflict, match="was erased"):
        local.undo_promotion(reason="Too quiet.")


def test_erasing_an_id_again_reaches_what_was_left_when_ids_were_folded(local):
    first = local.interpret("Has a nut allergy.", kind="fact")
    named = local.revise(first, "Cannot eat nuts.", subject="cus-9fq2", reason="Named.")
    local.erase(named, reason="Asked.")
    assert local.get(first).text
    local.erase(subject="cus_9fQ2", reason="Asked.")
    assert local.get(first).status == "erased"


def test_a_gold_set_goes_with_a_record_that_was_written_after_it(local):
    local.keep_gold_set("people", [{"query": "What has Maria?", "expect": "Maria has lupus"}])
    local.keep_gold_set("depot", [{"query": "When does it open?", "expect": "at seven"}])
    local.observe("The depot opens at seven.")
    local.erase(local.interpret("Maria has lupus, and comes at seven.", kind="fact"), reason="Asked to")
    assert len(local.gold_sets()) == 2
    assert "lupus" not in str(local.events())
    assert "When does it open?" in str(local.events())
