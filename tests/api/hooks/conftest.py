import json

import pytest

from afterword.hooks import background, failures, jobs
from afterword.hooks.answers import answer
from afterword.hooks.events import Answer, Event
from afterword.hooks.target import Target


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setattr(failures, "log_file", lambda: tmp_path / "failures.jsonl")
    (tmp_path / "shop").mkdir()
    return tmp_path / "shop"


@pytest.fixture
def reply(local, tmp_path, monkeypatch):
    """Answers an event in this process, and does its background work at once. Gives the client's JSON."""
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("AI_AGENT", "CLAUDE_CONFIG_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(jobs, "_WRITING_SECONDS", 0)
    monkeypatch.setattr(background, "start", lambda job, target, arguments: jobs.JOBS[job](target, **arguments))

    def send(name, session="s", target=None, client="claude-code", **fields):
        event = Event(json.dumps({"hook_event_name": name, "session_id": session, **fields}).encode())
        target = (target or Target(str(tmp_path / "store")))._replace(client=client)
        parts = list(answer(target.agent.hooks[name].moment, event, target))
        return json.loads(event.reply(Answer.joined(parts), client) or "{}")

    return send


@pytest.fixture
def hook(reply):
    """Gives only the context for the model."""
    return lambda *event, **fields: (
        reply(*event, **fields).get("hookSpecificOutput", {}).get("additionalContext", "")
    )
