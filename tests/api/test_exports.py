import gzip
import io
import json

import pytest

from afterword import Conflict, InvalidInput, Memory, NewerStore
from afterword.exports import export, restore, verify_export
from tests.support import stranger
from tests.support.tampering import raw_sql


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


@pytest.mark.parametrize("everything", [False, True])
def test_a_later_exports_erasure_reaches_the_receipts_that_are_here(local, tmp_path, everything):
    dana = local.acting(scope="dana")
    dana.observe("The depot opens at six.")
    dana.observe("Takes insulin.", subject="Dana Okoro")
    dana.recall("Where is Dana Okoro?", kinds=["lesson"])
    export(dana, file := tmp_path / "export.jsonl")
    with Memory.open(tmp_path / "restored", scope="dana") as copy:
        restore(copy, file)
        copy.recall("Is Dana Okoro in?", kinds=["lesson"])
        dana.erase(**{"everything": True} if everything else {"subject": "Dana Okoro"}, reason="Asked to.")
        export(dana, file)
        restore(copy, file)
        assert [one.query for one in copy.receipts()] == ([] if everything else ["", ""])
        assert [one.name for one in copy.scopes()] == [one.name for one in local.scopes()]


def test_a_damaged_ledger_replaces_no_export_and_still_goes_to_a_stream(told, file, tmp_path):
    before, stream = file.read_bytes(), io.BytesIO()
    with raw_sql(tmp_path / "store", guards=False) as run:
        run("DELETE FROM payloads WHERE position = 2")
    for target in (file, stream):
        with pytest.raises(Conflict, match="damaged at position 2"):
            export(told, target)
    assert (file.read_bytes(), stream.getvalue().count(b"\n")) == (before, before.count(b"\n"))


def test_a_changed_secret_is_a_fault(told, file, tmp_path):
    header, rest = file.read_bytes().split(b"\n", 1)
    file.write_bytes(json.dumps(json.loads(header) | {"secret": "00" * 32}).encode() + b"\n" + rest)
    with raw_sql(tmp_path / "store", guards=False) as run:
        run("UPDATE scopes SET secret = x'00'")
    for report in (verify_export(file), told.verify()):
        assert ["secret" in one.problem for one in report.faults] == [True]
    with pytest.raises(Conflict, match="secret"):
        export(told, file)


def test_an_auditors_slip_signs_nothing_and_overwrites_nothing(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("AFTERWORD_SIGNING_KEY", str(key := tmp_path / "key.pem"))
    cli("--scope", "acme", "observe", "Kept.")
    for command in ("verify", "checkpoint"):
        assert "--scope" in cli(command, exit_code=1)
    cli("--scope", "acme", "export", file := tmp_path / "acme.jsonl")
    for _ in range(2):
        cli("--scope", "acme", "checkpoint", tmp_path / "head.json")
    assert "no checkpoint" in cli("--scope", "acme", "checkpoint", file, exit_code=1)
    assert "signing key" in cli("--scope", "acme", "export", key, exit_code=1)
