import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

from afterword.cli import COMMANDS, afterword


def test_the_verbs_take_the_same_fields_as_in_python(cli, local):
    seen = cli("observe", "-", "--context", "n=20", "--context", "python=3.10", "--json", input="From a pipe")
    lesson = cli(
        *("interpret", "Lesson", "--evidence", seen["short_id"], "--objective", "clicks", "--json"),
        *("--conditions", '{"text": "Busy", "test": {"n": {">": 9}}}', "--conditions", "In winter"),
    )
    cli("measure", lesson["id"], *"--metric clicks --treated 90/999 --baseline 9/999 --design control".split())  # noqa: SIM905
    assert (local.get(seen["id"]).text, seen["context"]) == ("From a pipe", {"n": 20, "python": "3.10"})
    assert lesson["details"]["conditions"] == [{"text": "Busy", "test": {"n": {">": 9}}}, {"text": "In winter"}]

    assert "lesson  disputed" in cli("correct", seen["id"], "--reason", "Misheard")
    assert "Misheard" in cli("get", lesson["id"])
    assert cli("get", lesson["id"], "--as-of", 3, "--json")["status"] == "provisional"
    revised = cli("revise", lesson["id"], "Better", "--reason", "Why", "--json")
    assert [one["id"] for one in cli("history", lesson["id"], "--json")] == [lesson["id"], revised["id"]]
    assert [one["text"] for one in cli("records", "--status", "disputed", "--json")] == ["Better"]


def test_stored_text_cannot_drive_the_terminal(cli):
    record = cli("observe", "[bold]plain[/bold] \x1b[2J :smile:", "--json")
    for shown in (cli("records"), cli("events"), cli("get", record["id"])):
        assert "[bold]plain[/bold] \\x1b[2J :smile:" in shown


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["observe", "Hi", "--at", "03/04/2031"], "at: "),
        (["observe", "Hi", "--meta", "{broken"], "meta: "),
        (["observe", "Hi", "--task", "An episode's"], "task: "),
        (["get", "1-abcdef"], "1-abcdef"),
        (["--scope", "../up", "records"], "scope: "),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(cli, local, arguments, named):
    (line,) = cli(*arguments, exit_code=1).splitlines()
    assert named in line
    assert local.position == 0


def test_every_listed_command_has_help(cli):
    for name in (name for section in COMMANDS.values() for name in section):
        assert "Usage:" in cli(name, "--help")


def test_help_imports_nothing_heavy():
    program = (
        "import sys; from afterword.cli import afterword; afterword(['--help'], standalone_mode=False);"
        "assert not {'pydantic', 'sqlalchemy', 'rich', 'numpy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True, stdout=subprocess.DEVNULL)


def test_text_that_the_output_cannot_encode_is_escaped(local, tmp_path):
    local.observe("Café 盘点")
    command = [sys.executable, "-m", "afterword", "--store", tmp_path / "store", "records"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert r"Café \u76d8\u70b9" in printed.decode("cp1252")


@pytest.mark.parametrize("command", ["recall x", "doctor", "review-queue", "rules", "keys list", "consolidate"])
def test_a_command_that_needs_a_store_makes_none_of_a_mistyped_name(cli, tmp_path, command):
    assert "there is none at" in cli(*command.split(), exit_code=1)
    assert not (tmp_path / "store").exists()


def test_a_folder_of_other_files_or_another_database_is_no_store(cli, tmp_path, postgres, monkeypatch):
    (tmp_path / "notes.txt").write_text("Mine")
    database = postgres.new_database()
    assert "there is none in that database" in cli("--store", database, "scopes", exit_code=1)
    monkeypatch.setenv("AFTERWORD_STORE", str(tmp_path))
    assert "there is none at" in CliRunner().invoke(afterword, ["scopes"]).output
    assert not (tmp_path / "ledger.db").exists()
    cli("--store", database, "--scope", "shop", "observe", "Open at ten.")
    assert "shopp holds nothing. This store has shop." in cli("--store", database, "--scope", "shopp", "records")
