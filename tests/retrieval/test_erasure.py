"""No copy is left: the list of places is whole, and a byte search after any history finds nothing."""

import random
import subprocess
from fnmatch import fnmatch
from pathlib import Path

import psycopg
import pytest
from sqlalchemy import inspect

from afterword import Conflict, InvalidInput, Memory
from afterword.exports import export, restore
from afterword.hooks import failures
from afterword.hooks.sessions import Session
from afterword.hooks.target import Target
from afterword.ledger import chain
from afterword.migrations.privileges import grant_least
from afterword.operations import erasure as operation
from afterword.retrieval import erasure, receipts
from afterword.retrieval.index import index
from tests.support import stranger
from tests.support.old_stores import old_store
from tests.support.servers import program

TENANT = "wilhelmina@example.org"
PEOPLE = {"Zofia Quetzal": "xylometazoline", "aB3x": "zidovudine", "Ab3X": "haloperidol"}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("AFTERWORD_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(index, "_SAVE_AFTER", 1)


def files_in(folder):
    return [file for file in Path(folder).rglob("*") if file.is_file()]


def found_in(store, folder, words):
    """Which words are in any file under the folder, or in a dump of the database, where bytes are in hex."""
    kept = b"".join(bytes(file) + file.read_bytes() for file in files_in(folder))
    if "://" in store:
        kept += subprocess.run([program("pg_dump"), store], check=True, capture_output=True).stdout
    return [word for word in words if word.encode() in kept or word.encode().hex().encode() in kept]


def use_everything(memory, store):
    memory.keys.create("till", scopes=[memory.scope, "other"])
    memory.keys.revoke(memory.keys.create("old", scopes=["other"], reads=[memory.scope]).id)
    lesson = memory.learn("Dry the kayak", lessons=["Tip the kayak first."], session="monday").drawn[0]
    memory.feedback(lesson, "helped", receipt=memory.recall("kayak").receipt)
    memory.briefing()
    memory.consolidate()
    target = Target(store, memory.scope)
    Session(target, "monday").begin("transcript.jsonl")
    with failures.noted("start", target):
        raise InvalidInput(f"no room in {memory.scope}")


def test_every_table_and_file_is_in_the_list_of_places(new_store, tmp_path):
    with Memory.open(new_store) as memory:
        use_everything(memory, new_store)
        store = memory._scope.store
        databases = {store.ledger, store.vectors, store.receipts, store.draws}
        tables = {name for one in databases for name in inspect(one.engine).get_table_names()}
        files = [file.as_posix() for file in files_in(tmp_path)]
    names = [name for place in erasure.PLACES for name in place.names]
    patterns = [name for name in names if not name.isidentifier()]
    assert tables == {name for name in names if name.isidentifier()}
    assert [file for file in files if not any(fnmatch(file, f"*/{one}") for one in patterns)] == []
    assert any(file.endswith(".index") for file in files)


def live(memory, chance, person):
    """One thing is said of a person, and at some point it is made known whom it was about."""
    text = f"Takes {PEOPLE[person]} at {chance.randrange(24)} o'clock."
    named = {chance.choice(("subject", "subject", "speaker")): person}
    session = f"visit-{chance.randrange(10**6)}"
    match chance.randrange(5):
        case 0:
            record = memory.observe(text, session=session, meta={"drug": PEOPLE[person]}, **named)
        case 1:
            record = memory.observe(text, session=session)
            memory.feedback(record, "used", note=f"Asked about {PEOPLE[person]}")
            memory.interpret(f"Reorder {PEOPLE[person]} monthly.", evidence=[record])
            record = memory.revise(record, reason="Known now", **named)
        case 2:
            record = memory.revise(memory.observe(text), f"{text} Daily.", reason="More")
            record = memory.revise(record, "Is on a long course.", reason="Known now", **named)
        case 3:
            record = memory.learn("Refill a prescription", lessons=[f"{session}: {text}"]).drawn[0]
            record = memory.revise(record, reason="Known now", subject=person)
        case 4:
            record = memory.observe(text, subject=f"caller {chance.randrange(10**6)}")
            record = memory.revise(record, reason="Known now", subject=person)
    if chance.random() < 0.4:
        memory.revise(record, reason="Tagged", meta={"checked": True})
    if chance.random() < 0.5:
        memory.recall(chance.choice((f"What does {person} take?", f"Who takes {PEOPLE[person]}?")))
    if chance.random() < 0.1:
        memory.consolidate()


@pytest.mark.parametrize("seed", range(2))
def test_no_word_of_a_person_is_left_after_a_random_history(new_store, tmp_path, seed):
    chance = random.Random(seed)
    with Memory.open(new_store) as memory:
        for person in chance.sample([*PEOPLE] * 5, 15):
            live(memory, chance, person)
        memory.index()
        staying = dict(PEOPLE)
        assert found_in(new_store, tmp_path, PEOPLE.values()) == [*PEOPLE.values()]
        for person in chance.sample([*PEOPLE], 2):
            memory.erase(subject=person, reason="Asked")
            assert found_in(new_store, tmp_path, [person, staying.pop(person)]) == []
            assert found_in(new_store, tmp_path, staying.values()) == [*staying.values()]
            memory.index()
        assert memory.verify(tables=True, receipts=True).ok


def test_a_subject_takes_what_came_before_a_version_that_is_already_erased(local, tmp_path):
    named = local.revise(local.observe("Takes zidovudine."), "Is ill.", reason="Known now", subject="Dana")
    local.erase(named, reason="Asked")
    local.erase(subject="Dana", reason="Asked")
    assert found_in("", tmp_path, ["zidovudine"]) == []


def test_a_revision_by_another_does_not_take_a_third_persons_record(local):
    eves = local.observe("Has a spare key.", subject="Eve")
    local.acting(actor="bot").revise(eves, reason="Moved", subject="Dana")
    report = local.erase(subject="Dana", reason="Asked")
    assert [one.id for one in report.other_versions] == [eves.id]
    assert local.get(eves).text == "Has a spare key."


def test_a_models_alias_is_listed_and_not_followed(local, cli):
    local.observe("About her", subject="Dana")
    eves = local.observe("About another", subject="Eve")
    alias = local.with_key(local.keys.create("bot", scopes=["default"]).secret).alias("Eve", "Dana")
    assert [one.id for one in local.erase(subject="Dana", reason="Asked", preview=True).aliases] == [alias.id]
    assert "'Eve' and 'Dana'" in cli("erase", "--subject", "Dana", "--reason", "Asked")
    assert local.get(eves).text == "About another"


@pytest.mark.parametrize("moment", ["before its event", "after its event", "begun before and stored after"])
def test_a_receipt_stored_during_an_erasure_loses_its_words(local, tmp_path, monkeypatch, moment):
    def erase():
        local.erase(subject="Zofia Quetzal", reason="Asked")

    def first_doing(module, name, step):
        def both(*arguments, **named):
            monkeypatch.undo()
            step()
            return getattr(module, name)(*arguments, **named)

        monkeypatch.setattr(module, name, both)

    def ask():
        local.recall("Is Zofia Quetzal's xylometazoline due?", kinds=["lesson"])

    local.observe("Takes xylometazoline.", subject="Zofia Quetzal")
    if moment == "begun before and stored after":
        first_doing(receipts, "issue", erase)
        ask()
    else:
        first_doing(operation, "_append" if moment == "before its event" else "finish_erasures", ask)
        erase()
    assert [one.erased for one in local.receipts()] == [True]
    assert found_in("", tmp_path, ["Quetzal", "xylometazoline"]) == []


def test_receipts_keep_other_words_after_an_erasure_and_the_name_once_it_is_back(local):
    local.observe("Takes a spray.", subject="Zofia Quetzal")
    local.erase(subject="Zofia Quetzal", reason="Asked")
    for query in ("Where is the kayak?", "Ask zofia quetzal."):
        local.recall(query)
    local.observe("Signed up again.", subject="Zofia Quetzal")
    local.recall("Ask Zofia Quetzal.")
    assert [one.query for one in local.receipts()] == ["Where is the kayak?", "", "Ask Zofia Quetzal."]


def test_another_roles_index_file_goes_and_its_keys_wait_for_the_owner(postgres, tmp_path, scope):
    url, role = postgres.new_database(), scope.replace("-", "_")
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE ROLE {role} LOGIN")
    with Memory.open(url, scope=TENANT) as owner:
        grant_least(owner._scope.store.ledger, role)
        key = owner.keys.create("till", scopes=[TENANT])
        with Memory.open(url.replace("postgres@", f"{role}@"), scope=TENANT) as service:
            service.observe("Takes a spray.", subject="Zofia Quetzal")
            service.index()
            assert found_in("", tmp_path, ["Quetzal"])
            owner.erase(subject="Zofia Quetzal", reason="Asked")
            assert found_in(url, tmp_path, ["Quetzal"]) == []
            assert service.erase(everything=True, reason="Left").keys == (key.id,)
        assert owner.erase(everything=True, reason="Left").keys == ()
    assert found_in(url, tmp_path, ["wilhelmina"]) == []


def test_everything_takes_the_scopes_name_until_it_is_written_to_again(new_store, tmp_path, tmp_path_factory):
    file = tmp_path_factory.mktemp("elsewhere") / "export.jsonl"
    with Memory.open(new_store, scope=TENANT) as memory:
        use_everything(memory, new_store)
        secret, signed = memory.keys.create("app", scopes=[TENANT]).secret, memory.checkpoint()
        assert found_in(new_store, tmp_path, ["wilhelmina", "monday"]) == ["wilhelmina", "monday"]
        for _ in ("once", "and again"):
            memory.erase(everything=True, reason="Left")
            assert memory.verify(signed, tables=True, receipts=True).ok
            memory.rebuild()
            export(memory, file)
            assert found_in(new_store, tmp_path, ["wilhelmina", "monday"]) == []

        assert stranger.verifies(file)
        copy = memory.acting(scope="copy")
        assert (restore(copy, file).hash, copy.verify().ok) == (memory.head().hash, True)
        with pytest.raises(InvalidInput, match="stands for a name"):
            memory.acting(scope=chain.stand_in(TENANT)).observe("Planted")
        position = memory.position
        fresh = memory.with_key(secret, TENANT).observe("A new start")
        assert (fresh.position, memory.with_key(secret).scope) == (position + 1, TENANT)
        assert fresh in memory.recall("new start")


def test_the_name_goes_after_a_crash_unless_the_scope_was_used_since(tmp_path, monkeypatch):
    with Memory.open(tmp_path / "store") as memory, monkeypatch.context() as crash:
        crash.setattr(operation, "finish_erasures", lambda store: None)
        for name in (TENANT, "returning"):
            memory.acting(scope=name).observe("Said")
            memory.acting(scope=name).erase(everything=True, reason="Left")
        memory.acting(scope="returning").observe("Said again")
        memory.acting(scope="returning").recall("said")
    with Memory.open(tmp_path / "store", scope="returning") as memory:
        assert (found_in("", tmp_path, ["wilhelmina"]), len(memory.receipts())) == ([], 1)


@pytest.mark.parametrize("age", ["old", "new"])
def test_opaque_ids_that_differ_in_case_are_two_people(new_store, tmp_path, age):
    def texts(subject):
        listed = [one.text for one in memory.records(subject=subject, kind="message") if one.text]
        assert [one.text for one in memory.recall("locker or bees", where={"subject": subject})] == listed
        return listed

    locker, bees = "My locker is by the north stairs.", "I keep bees on the roof."
    if age == "old":
        old_store(new_store)
    with Memory.open(new_store, scope="bakery") as memory:
        if age == "new":
            memory.observe_many([{"text": locker, "subject": "aB3x"}, {"text": bees, "subject": "Ab3X"}])
        assert (texts("aB3x"), texts("Ab3X"), texts("ab3x")) == ([locker], [bees], [])
        assert [one.text for one in memory.records(subject="Ab3X", limit=1)] == [bees]
        memory.alias("aB3x", "Imre Lund")
        assert (texts("imre-lund"), texts("Ab3X")) == ([locker], [bees])
        spoken = memory.observe("Good morning.", speaker="Ab3X")
        memory.erase(subject="Imre Lund", reason="Asked")
        index.forget_all()
        assert (texts("aB3x"), texts("Ab3X"), memory.get(spoken).text) == ([], [bees], "Good morning.")
        assert found_in(new_store, tmp_path, ["north stairs", "aB3x"]) == []
        memory.observe(locker, subject="aB3x")
        assert (texts("aB3x"), memory.verify(tables=True, receipts=True).ok) == ([locker], True)


def test_an_old_record_that_was_attributed_later_goes_whole(new_store, tmp_path):
    old_store(new_store)
    with Memory.open(new_store, scope="bakery") as memory:
        assert found_in(new_store, tmp_path, ["cello"])
        memory.erase(subject="Priya Voss", reason="Asked")
        assert found_in(new_store, tmp_path, ["cello", "Priya"]) == []


def test_a_query_names_the_speaker_whose_id_it_spells(local):
    said = local.observe_many({"text": "The kayak leaks.", "speaker": name} for name in ("aB3x", "Ab3X"))
    assert [local.recall(f"What did {name} say?")[0].id for name in ("aB3x", "Ab3X")] == [one.id for one in said]


def test_a_receipt_of_events_that_the_ledger_lacks_shows_nothing(local, tmp_path):
    local.observe("The deploy failed.")
    export(local, tmp_path / "backup.jsonl")
    local.interpret("Restart the cache after a deploy.")
    receipt = local.receipt(local.recall("restart the cache", k=1).receipt)
    with Memory.open(tmp_path / "restored") as restored:
        restore(restored, tmp_path / "backup.jsonl")
        receipts.write(restored._scope, [receipt])
        with pytest.raises(Conflict, match="this ledger lacks"):
            restored.prompt(receipt.id)
        other = restored.interpret("Wire the money to the new account.")
        with pytest.raises(Conflict, match="this ledger lacks"):
            restored.cite(receipt.id, f"[{other.short_id}]")
        own = restored.recall("wire the money").receipt
        assert [one.id for one in restored.receipts(record=other, limit=1)] == [own]
        restored.consolidate()
        assert (restored.get(other).tally.shown, restored.verify(receipts=True).ok) == (1, True)
