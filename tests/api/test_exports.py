import gzip
import json

import pytest

from afterword import Conflict, InvalidInput, Memory, NewerStore
from afterword.exports import export, restore, verify_export
from tests.support import stranger


@pytest.fixture
def told(local):
    seen = local.observe("Łódź \0 \u2028 was down", session="mon", subject="Łódź", key="k")
    lesson = local.interpret("Check first.", evidence=[seen])
    local.feedback(lesson, "helped", source="run-1")
    local.recall("What should I check first?")
    local.correct(seen, reason="It was up.")
    return local


@pytest.fixture
def file(told, tmp_path):
    export(told, tmp_path / "export.jsonl")
    return tmp_path / "export.jsonl"


def test_restoring_twice_gives_the_same_state_ids_and_hashes(told, file, new_store):
    with Memory.open(new_store, actor=told.actor) as copy:
        assert [restore(copy, file).events for _ in range(2)] == [4, 0]
        assert (copy.records(), copy.events()) == (told.records(), told.events())
        assert copy.receipts() == told.receipts() != []
        assert copy.verify(tables=True).ok
        assert len(copy.records(subject="łódź", session="mon")) == 1
        with pytest.raises(Conflict, match="key"):
            copy.observe("Other", key="k")


def test_a_later_export_adds_only_its_tail(told, file):
    copy = told.acting(scope="copy")
    restore(copy, file)
    told.observe("Later")
    export(told, file)
    assert (restore(copy, file).events, copy.head().hash) == (1, told.head().hash)


def test_another_ledger_is_not_overwritten(told, file):
    other = told.acting(scope="other")
    other.observe("Mine")
    with pytest.raises(Conflict, match="another ledger"):
        restore(other, file)
    assert other.position == 1


@pytest.mark.parametrize(
    ("position", "damage"),
    [
        (2, lambda lines: [line.replace("Check first", "Never check") for line in lines]),
        (3, lambda lines: [line.replace('\\"score\\":1.0', '\\"score\\":-1.0') for line in lines]),
        (2, lambda lines: lines[:2] + lines[3:]),
        (4, lambda lines: lines[:4]),
    ],
)
def test_damage_is_found_with_no_store_by_us_and_by_a_stranger(told, file, position, damage):
    assert verify_export(file).ok
    assert stranger.verifies(file)
    file.write_text("\n".join(damage(file.read_text("utf-8").rstrip("\n").split("\n"))), "utf-8")
    assert verify_export(file).faults[0].position == position
    assert not stranger.verifies(file)
    copy = told.acting(scope="copy")
    with pytest.raises(InvalidInput, match=f"position {position}"):
        restore(copy, file)
    assert copy.position == 0


def test_an_export_from_a_newer_release_is_refused(told, file):
    file.write_text(json.dumps({"afterword_export": 2, "new": True}))
    with pytest.raises(NewerStore, match="format 2"):
        restore(told, file)


def test_a_path_may_be_a_string_and_a_bad_one_is_named(told, tmp_path):
    path = str(tmp_path / "all.jsonl")
    written = export(told, path)
    assert verify_export(path).ok
    assert restore(told.acting(scope="copy"), path).hash == written.hash
    with pytest.raises(InvalidInput, match=r"all\.jsonl: cannot be written"):
        export(told, tmp_path / "absent" / "all.jsonl")


def test_a_gzipped_export_is_verified_and_a_cut_one_is_named(told, file):
    packed = file.with_suffix(".jsonl.gz")
    export(told, packed)
    assert gzip.decompress(packed.read_bytes()) == file.read_bytes()
    assert verify_export(packed) == verify_export(file)
    assert restore(told.acting(scope="copy"), packed).hash == told.head().hash
    packed.write_bytes(packed.read_bytes()[:-20])
    with pytest.raises(InvalidInput, match=r"export\.jsonl\.gz"):
        verify_export(packed)


def test_an_endless_line_is_refused_before_it_is_all_read(local, tmp_path, monkeypatch):
    monkeypatch.setattr("afterword.exports._LONGEST_LINE", 1_000)
    (tmp_path / "endless.jsonl").write_text("{" * 2_000)
    with pytest.raises(InvalidInput, match="line 1: it is longer than"):
        verify_export(tmp_path / "endless.jsonl")


def test_an_empty_scope_does_not_replace_an_export(told, file):
    before = file.read_bytes()
    with pytest.raises(InvalidInput, match="no event"):
        export(told.acting(scope="mistyped"), file)
    assert file.read_bytes() == before


@pytest.mark.parametrize("command", ["export", "checkpoint"])
def test_no_command_writes_over_a_store(cli, told, command):
    assert "own files" in cli(command, str(told._store.folder / "ledger.db"), exit_code=1)
    assert told.verify().ok


def test_a_checkpoint_is_not_written_over_its_key(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("AFTERWORD_SIGNING_KEY", str(key := tmp_path / "key.pem"))
    cli("observe", "The deploy failed.")
    assert "signing key" in cli("checkpoint", key, exit_code=1)
    assert "PRIVATE KEY" in key.read_text()
