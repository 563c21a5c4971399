import gzip
import re

import pytest

from afterword import Memory
from afterword.exports import export
from afterword.importers import ImportFailed, import_paths
from afterword.masking import Masker

GOOD = '{"text": "The depot opens at six.", "key": "hours"}\n'


def test_lines_of_observes_fields_import_once_and_twins_stay_two(memory, save):
    episode = {"kind": "episode", "text": "Deployed.", "outcome": "success", "at": "2019-03-04", "meta": {"n": 1}}
    path = save("o.jsonl", [episode, {"text": "Ok."}, {"text": "Ok."}, {"text": "Keyed.", "key": "k"}])
    assert (import_paths(memory, path).added, import_paths(memory, path).known) == (4, 4)
    first = memory.records()[0]
    assert (first.outcome, first.at.year, first.meta) == ("success", 2019, {"n": 1})


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"text": "a", "sesion": "x"}', "line 3: sesion: unknown field"),
        ('{"text": "a", "at": "03/04/2031"}', "line 3: at: .* ambiguous"),
        ('{"text": "a", "meta": {"n": NaN}}', "line 3: meta: nan is not a finite number"),
        ('{"text": "a", "kind": "lesson"}', "line 3: kind"),
        ('{"text": "Other.", "key": "hours"}', "line 3: key: 'hours' was used"),
        ('{"text": "\\ud83d"}', "line 3: .*surrogate"),
        ('{"text": "a"', "line 3: not valid JSON"),
        ("[1]", "line 3: expected an object"),
    ],
)
def test_a_bad_line_is_named_in_one_line_and_nothing_is_kept(cli, local, line, message):
    output = cli("import", "-", input=f"{GOOD}\n{line}", exit_code=1)
    assert re.fullmatch(f"Error: standard input: {message}.*\n", output)
    assert local.position == 0


@pytest.mark.parametrize("message", ["Hi.", 7, ["Hi."], None])
def test_a_field_of_the_wrong_type_is_refused_in_plain_words(local, save, message):
    with pytest.raises(ImportFailed, match=r"line 1: a field is not of the type that this format has there$"):
        import_paths(local, save("a.jsonl", [{"type": "user", "sessionId": "s", "message": message}]))


def test_a_bad_file_stops_no_other_and_all_that_is_left_out_is_counted(local, save):
    save("a.md", "- Café", "cp1252")
    save("package.json", {"name": "x"})
    save("README.md", "Not a lesson.")
    save("logo.png", "")
    with pytest.raises(ImportFailed, match=r"a\.md: it is not UTF-8") as failed:
        import_paths(local, save("z.jsonl", GOOD).parent)
    assert (local.position, sum(failed.value.report.skipped.values())) == (1, 3)


@pytest.mark.parametrize(("name", "cause"), [("nowhere", "there is no such file"), ("cut.zip", "not a zip")])
def test_a_path_that_cannot_be_opened_fails_alone(local, save, name, cause):
    with pytest.raises(ImportFailed, match=f"{name}: .*{cause}") as failed:
        import_paths(local, [save("cut.zip", "PK").with_name(name), save("a.jsonl", GOOD)])
    assert failed.value.report.added == 1


def test_progress_runs_to_the_end_through_a_compressed_file(local, tmp_path):
    (path := tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(GOOD.encode()))
    calls = []
    assert import_paths(local, path, progress=lambda *call: calls.append(call)).added == 1
    assert calls[-1] == (path.stat().st_size,) * 2


def test_an_export_is_restored_to_the_same_hashes(local, tmp_path):
    local.observe("PASSWORD=kept-as-exported")
    export(local, tmp_path / "ledger.jsonl")
    with Memory.open(tmp_path / "other") as other:
        assert [import_paths(other, tmp_path / "ledger.jsonl").added for _ in range(2)] == [1, 0]
        assert other.head() == local.head()


def test_secrets_never_reach_the_stores_files_unless_masking_is_off(cli, save, tmp_path):
    def stored():
        return b"".join(file.read_bytes() for file in (tmp_path / "store").rglob("*") if file.is_file())

    save("a.md", "- Set DB_PASSWORD=fake-otter-123")
    save("b.json", [{"id": "1", "memory": "Uses DB_PASSWORD=fake-otter-123"}])
    path = save("c.jsonl", [{"text": "Hello.", "meta": {"password": "fake-otter-123"}}])
    assert "Secrets masked: 3." in cli("import", "--no-index", path.parent)
    assert b"fake-otter" not in stored()
    cli("import", "--no-index", "--no-mask", path)
    assert b"fake-otter" in stored()


def test_the_command_leaves_what_it_imported_ready_to_recall(cli, save):
    assert cli("import", save("a.jsonl", GOOD), "--json")["added"] == 1
    assert cli("recall", "When does the depot open?", "--json")["hits"][0]["key"] == "hours"


def test_a_model_that_cannot_be_loaded_does_not_fail_the_import(cli, local, save, tmp_path, monkeypatch):
    (tmp_path / "no-model").mkdir()
    monkeypatch.setenv("AFTERWORD_MODEL", str(tmp_path / "no-model"))
    assert "stored, but not yet indexed" in cli("import", save("a.jsonl", GOOD))
    assert local.position == 1


def test_a_gzipped_changelog_in_a_folder_is_left_out_too(local, tmp_path):
    (folder := tmp_path / "papers").mkdir()
    (folder / "CHANGELOG.md.gz").write_bytes(gzip.compress(b"- Fixed the build."))
    with pytest.raises(ImportFailed, match="papers: nothing was read"):
        import_paths(local, folder)


@pytest.mark.parametrize("erased", [False, True])
def test_what_was_imported_when_less_was_masked_is_still_known(local, save, monkeypatch, erased):
    text = "Pay with 4111 1111 1111 1111. <private>Locker 12.</private>"
    turns = [{"role": "user", "content": text}, {"role": "assistant", "content": "Paid."}]
    save("a.jsonl", [{"text": text}, {"text": text, "key": "k"}])
    save("b.json", turns)
    save("c.json", [{"memory": text}, {"id": "m", "memory": text}])
    save("d.csv", f"metric,treated_hits,treated_n,text\nsales,1,2,{text}\n")
    save("adr/0001-pay.md", f"# Pay\n\n## Decision\n\n{text}\n")
    folder = save("e.md", f"- {text}").parent
    with monkeypatch.context() as patched:
        patched.setattr(Masker, "_further", lambda *_: ())
        import_paths(local, folder)
        local.observe_messages(turns)
    for record in local.records() if erased else ():
        local.erase(record, reason="Asked to.")
    before = local.position
    import_paths(local, folder)
    local.observe_messages(turns)
    assert local.position == before


def test_the_outputs_that_claude_code_keeps_beside_a_transcript_are_passed_over(local, save):
    save("session/tool-results/toolu_1.json", [{"type": "text", "text": "A long listing."}])
    assert import_paths(local, save("a.jsonl", GOOD).parent).added == 1
