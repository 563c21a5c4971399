import json
import os
import subprocess
import sys

import platformdirs
import pytest

from afterword.hooks import failures, running
from afterword.hooks.clients import Hook
from afterword.hooks.events import Answer
from afterword.ledger.locations import cache_home, default_location
from tests.support.serving import AFTERWORD

CALL = {"session_id": "s", "hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "npm i"}}


@pytest.fixture(autouse=True)
def own_log(tmp_path, monkeypatch):
    monkeypatch.setenv("AFTERWORD_CACHE", str(tmp_path / "cache"))


def run(arguments, given):
    raw = given if isinstance(given, bytes) else json.dumps(given).encode()
    return subprocess.run([AFTERWORD, *arguments], input=raw, capture_output=True)


@pytest.mark.parametrize(
    ("arguments", "given"),
    [
        (["hook"], b""),
        (["hook"], b"\xff\xfe{"),
        (["hook"], b"[" * 100_000),
        (["hook"], [1]),
        (["hook"], CALL | {"tool_input": "npm i"}),
        (["hook"], CALL | {"tool_input": {"edits": 3}}),
        (["hook", "--nonsense"], CALL),
        (["hook", "instal"], CALL),
        (["hook", "--client", "emacs"], CALL),
        (["hook", "--store"], CALL),
        (["--nonsense", "x", "hook"], CALL),
        (["--scope", "hook"], CALL),
        (["--store", "mysql://nowhere/db", "hook"], CALL),
        (["--store", __file__, "hook"], CALL),
    ],
    ids=lambda value: str(value)[-40:],
)
def test_bad_input_or_arguments_end_quietly_and_are_noted(arguments, given):
    ended = run(arguments, given)
    assert (ended.returncode, ended.stdout) == (0, b"")
    assert len(failures.recent()) == 1


@pytest.mark.parametrize("arguments", [["hook", "install", "--nonsense"], ["stray", "hook"]])
def test_even_a_usage_error_does_not_exit_with_the_status_that_blocks(arguments):
    assert run(arguments, CALL).returncode == 1


@pytest.mark.parametrize("given", [CALL, CALL | {"hook_event_name": "FromALaterRelease"}, CALL | {"cwd": "\ud83d"}])
def test_having_nothing_to_say_is_no_failure(tmp_path, given):
    ended = run(["--store", str(tmp_path / "not-made-yet"), "hook"], given)
    assert (ended.returncode, ended.stdout, failures.recent()) == (0, b"", [])


def test_work_that_hangs_is_given_up_and_what_was_ready_is_still_given(cli, monkeypatch):
    silent, writer = os.pipe()

    def answer(*_arguments):
        yield Answer(decision="deny", reason="It is forbidden.")
        os.read(silent, 1)

    monkeypatch.setattr(running, "answer", answer)
    monkeypatch.setattr(Hook, "seconds", 1)
    assert "It is forbidden." in cli("hook", input=json.dumps(CALL))
    os.close(writer)
    assert [(one.step, one.cause) for one in failures.recent()] == [("PreToolUse", "gave up after 1 s")]


def test_the_person_is_told_when_the_rules_cannot_be_read():
    ended = run(["--store", __file__, "hook"], CALL | {"hook_event_name": "SubagentStart"})
    assert "a store is a folder" in json.loads(ended.stdout)["systemMessage"]


def test_hooks_do_nothing_in_a_client_that_we_run_ourselves(monkeypatch):
    monkeypatch.setenv("AFTERWORD_HOOKS", "off")
    ended = run(["hook"], CALL | {"hook_event_name": "SessionStart"})
    assert (ended.returncode, ended.stdout) == (0, b"")


def test_doctor_shows_the_failures_of_every_projects_hooks(cli, local):
    cli("--scope", "shop", "hook", input="not JSON")
    diagnosis = cli("doctor", "--json")
    (finding,) = [one for one in diagnosis["findings"] if one["check"] == "hooks"]
    assert not diagnosis["ok"]
    assert "shop" in finding["summary"]
    assert "the input is not JSON" in finding["summary"]


def test_a_tool_calls_hook_imports_nothing_heavy(local, tmp_path):
    local.interpret("Never run `yarn`.")
    command = [sys.executable, "-X", "importtime", "-m", "afterword", "--store", tmp_path / "store", "hook"]
    imported = subprocess.run(command, input=json.dumps(CALL), capture_output=True, text=True).stderr.split()
    assert "afterword.retrieval.reminders.matching" in imported
    assert not {"click", "pydantic", "sqlalchemy", "numpy", "structlog", "inspect", "tempfile"}.intersection(
        imported
    )


@pytest.mark.parametrize("base", ["", " ", "/srv/ana", "/srv/ana/", " /srv/ana ", "relative", "~/ana"])
def test_a_users_folders_are_those_that_platformdirs_gives(base, monkeypatch):
    for name in ("AFTERWORD_STORE", "AFTERWORD_CACHE"):
        monkeypatch.delenv(name, raising=False)
    for name in ("XDG_DATA_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, base)
    assert default_location() == platformdirs.user_data_dir("afterword", appauthor=False)
    assert cache_home() == platformdirs.user_cache_path("afterword", appauthor=False)
