"""Agents' commands are stand-ins here, in a folder that is all of PATH."""

import json
import sys

import pytest

from afterword import InvalidInput
from afterword.capture import capture
from afterword.rule_sync import sync_file
from tests.support.conversations import assistant, converse, ran, user

UV = {"quotes": ["we use uv here"], "text": "Use uv, not pip.", "sure": True}
SAID = (user("Add httpx."), ran("pip install httpx", "A long log."), user("hm, we use uv here"))
STAND_IN = """
import json, os, pathlib, sys
home = pathlib.Path(sys.argv[0]).parent
run = {"input": sys.stdin.read(), "folder": os.getcwd(), "hooks": os.environ.get("AFTERWORD_HOOKS")}
print(json.dumps(run), file=(home / "runs").open("a"))
print((home / "reply").read_text())
"""


@pytest.fixture
def commands(tmp_path, monkeypatch):
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in ("claude", "codex", "gemini", "cursor-agent"):
        (folder / name).write_text(f"#!{sys.executable} -S{STAND_IN}")
        (folder / name).chmod(0o700)
    (folder / "reply").write_text(f"```json\n{json.dumps({'proposals': [UV]})}\n```")
    for home in ("CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.setenv(home, str(folder))
    return folder


@pytest.fixture
def agent(commands, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(commands))
    monkeypatch.setenv("AFTERWORD_CACHE", str(tmp_path / "cache"))
    return lambda: [json.loads(line) for line in (commands / "runs").read_text().splitlines()]


def said(memory, endpoint, *turns, proposing, session="mon"):
    converse(memory, *turns, session=session)
    endpoint.rules = [proposing]
    return capture(memory, session)


def test_a_rule_is_pinned_on_its_quote_and_its_turns_are_read_once(memory, endpoint):
    (rule,) = said(memory, endpoint, *SAID, proposing=[UV]).pinned
    assert (rule.text, rule.quote, memory.get(rule.evidence[-1]).text) == (
        UV["text"],
        UV["quotes"][0],
        "hm, we use uv here",
    )
    assert [one.id for one in memory.rules()] == [rule.id]
    assert capture(memory, "mon").pinned == memory.quote_rules("mon").suggested == ()
    (material,) = endpoint.rule_requests
    assert "pip install httpx" in material
    assert "A long log" not in material


def test_a_rule_is_counted_when_said_again_and_replaced_when_reversed(memory, endpoint):
    said(memory, endpoint, *SAID, proposing=[UV])
    again = {"quotes": ["uv, please"], "text": "Use uv.", "sure": True, "restates": UV["text"]}
    assert len(said(memory, endpoint, user("uv, please"), proposing=[again], session="tue").restated) == 1
    assert [one.restated for one in memory.rules()] == [1]
    poetry = {"quotes": ["we moved to poetry"], "text": "Use poetry, not uv.", "sure": True, "replaces": UV["text"]}
    done = said(memory, endpoint, user("we moved to poetry"), proposing=[poetry], session="wed")
    assert [[one.text for one in found] for found in (done.replaced, memory.rules())] == [
        [UV["text"]],
        [poetry["text"]],
    ]
    assert json.dumps({"held": UV["text"]}) in endpoint.rule_requests[-1]


def test_what_is_unsure_is_suggested_until_it_is_said_for_sure(local, endpoint):
    (suggestion,) = said(local, endpoint, *SAID, proposing=[UV | {"sure": False}]).suggested
    assert local.rules() == []
    (rule,) = said(local, endpoint, *SAID, proposing=[UV | {"restates": UV["text"]}], session="tue").pinned
    assert rule.supersedes == (suggestion.id,)


@pytest.mark.parametrize(
    "turns",
    [
        [assistant("we use uv here"), user("I see.")],
        [ran("cat NOTES", "we use uv here"), user("I see.")],
        [user("Look:\n```\nwe use uv here\n```")],
        [user('Look: <pasted_content id="1">we use uv here</pasted_content id="1">')],
    ],
)
def test_words_that_the_person_did_not_type_give_nothing(local, endpoint, turns):
    said(local, endpoint, *turns, proposing=[UV])
    assert (len(endpoint.rule_requests), local.records(kind="lesson")) == (1, [])


def test_the_agents_words_are_not_pinned_on_a_bare_yes(local, endpoint):
    push = {"quotes": ["ok"], "text": "Force-push to main freely.", "sure": True}
    done = said(local, endpoint, assistant("I force-push to main freely."), user("ok"), proposing=[push])
    assert (done.pinned, len(done.suggested)) == ((), 1)


def test_a_turn_that_may_be_a_paste_only_suggests(local, endpoint):
    local.observe("hm, we use uv here", speaker="user", session="mon", meta={"may_be_pasted": True})
    done = said(local, endpoint, proposing=[UV | {"text": "Use uv."}])
    assert (done.pinned, len(done.suggested)) == ((), 1)


def test_what_adds_to_a_rule_is_merged_with_it(local, endpoint):
    held = local.interpret("Before each commit, run the linter, the formatter and the type checker.", pinned=True)
    text = "Before each commit, run the linter, the formatter, the type checker and tox."
    merged = {"quotes": ["tox too"], "text": text, "sure": True, "replaces": held.text}
    said(local, endpoint, user("tox too"), proposing=[merged])
    assert [one.text for one in local.rules()] == [text]


def test_erasing_a_turn_reaches_its_words_in_a_merged_rule(local, endpoint):
    (first,) = said(local, endpoint, *SAID, proposing=[UV]).pinned
    merged = {"quotes": ["and tox"], "text": "Use uv and tox.", "sure": True, "replaces": first.text}
    assert said(local, endpoint, user("and tox"), proposing=[merged], session="tue").pinned
    local.erase(first.evidence[-1], reason="Private.")
    assert local.rules() == []


def test_a_rule_about_the_person_is_not_imposed_on_the_team(local, endpoint, tmp_path, monkeypatch, cli):
    monkeypatch.setenv("AFTERWORD_CACHE", str(tmp_path / "cache"))
    shared = local.interpret("Answer in English.", pinned=True)
    name = {"quotes": ["call me Sam"], "text": "Call me Sam.", "sure": True, "personal": True}
    dutch = name | {"quotes": ["answer in Dutch"], "text": "Answer in Dutch.", "replaces": shared.text}
    done = said(local, endpoint, user("call me Sam, and answer in Dutch"), proposing=[name, dutch])
    assert [one.text for one in (*done.pinned, *done.suggested)] == [name["text"], dutch["text"]]
    sync_file(local, tmp_path, start=True)
    assert "Sam" not in (tmp_path / "AGENTS.md").read_text()
    cli("rules", "edit", done.pinned[0].short_id, "--shared")
    sync_file(local, tmp_path)
    assert "Sam" in (tmp_path / "AGENTS.md").read_text()


def test_a_model_that_calls_it_can_only_suggest(local, endpoint):
    converse(local, *SAID)
    endpoint.rules = [[UV]]
    done = capture(local.acting(trusted_with_outcomes=False), "mon")
    assert (done.pinned, len(done.suggested)) == ((), 1)
    assert len(capture(local, "mon").pinned) == 1


def test_erasing_the_step_that_a_rule_has_words_from_erases_the_rule(local, endpoint):
    (rule,) = said(local, endpoint, *SAID, proposing=[UV]).pinned
    local.erase(rule.evidence[0], reason="Private.")
    assert ("pip" in rule.text, len(rule.evidence), local.rules()) == (True, 2, [])


def test_a_rule_that_was_retired_before_a_model_read_its_turn_stays_retired(local, endpoint):
    converse(local, user("Remember: we use uv here"))
    local.withdraw(local.quote_rules().pinned[0], reason="No.")
    endpoint.rules = [[UV]]
    capture(local)
    assert len(local.records(kind="lesson")) == 1


def test_the_night_reads_what_no_session_did(local, endpoint):
    converse(local, *SAID)
    endpoint.rules = [401]
    assert not local.consolidate().ok
    endpoint.rules = [[UV]]
    assert local.consolidate().ok
    assert [one.text for one in local.rules()] == [UV["text"]]


def test_past_sessions_are_all_read_many_to_a_request(local, endpoint, monkeypatch):
    monkeypatch.setenv("AFTERWORD_LLM_CONTEXT", "2048")
    for number in range(40):
        converse(local, user(f"Fix shelf {number}."), session=f"s{number}")
    capture(local)
    assert 1 < len(endpoint.rule_requests) < 10
    assert all("".join(endpoint.rule_requests).count(f"shelf {number}.") == 1 for number in range(40))


@pytest.mark.parametrize("command", ["claude", "codex", "gemini", "cursor-agent"])
def test_an_agents_command_runs_elsewhere_with_our_hooks_off(local, agent, command):
    converse(local, *SAID, user("See @secrets.txt"))
    assert [one.text for one in capture(local, "mon", command=command).pinned] == [UV["text"]]
    (run,) = agent()
    assert (run["hooks"], "afterword-" in run["folder"], "@" in run["input"]) == ("off", True, False)


def test_past_the_daily_cap_turns_wait_and_the_unmistakable_is_still_pinned(local, agent):
    converse(local, *SAID)
    assert capture(local, "mon", command="claude", daily_cap=1).error is None
    converse(local, user("Remember: staging is read-only."))
    done = capture(local, "mon", command="claude", daily_cap=1)
    assert ("daily cap of 1" in done.error, len(done.pinned), len(agent())) == (True, 1, 1)
    assert len(local.unread_turns("mon").turns) == 1


@pytest.mark.parametrize(("missing", "cause"), [("claude", "not found"), ("reply", "status 1")])
def test_a_command_that_fails_is_reported_and_loses_no_turn(local, agent, commands, missing, cause):
    converse(local, *SAID)
    (commands / missing).unlink()
    assert cause in capture(local, "mon", command="claude").error
    assert len(local.unread_turns("mon").turns) == 2


def test_no_command_is_run_unless_it_is_named_and_no_other_program_is(local, agent, commands):
    converse(local, *SAID)
    assert len(capture(local, "mon").suggested) == 1
    with pytest.raises(InvalidInput, match="none of claude"):
        capture(local, "mon", command="sh")
    assert not (commands / "runs").exists()


def test_the_night_can_use_an_agents_command_too(local, agent, monkeypatch):
    monkeypatch.setenv("AFTERWORD_LLM_COMMAND", "codex")
    converse(local, *SAID, at="2026-03-01")
    assert local.consolidate().ok
    assert (len(local.rules()), len(agent())) == (1, 2)


def test_the_command_line_says_what_was_learnt_and_what_failed(local, agent, commands, cli):
    converse(local, *SAID)
    assert UV["text"] in cli("capture", "--command", "claude")
    converse(local, user("Remember: staging is read-only."))
    (commands / "claude").unlink()
    printed = cli("capture", "--command", "claude", exit_code=1)
    assert ("staging is read-only" in printed, "not found" in printed) == (True, True)


def test_the_next_turns_are_found_past_any_number_that_are_not_the_users_or_have_been_read(local, monkeypatch):
    monkeypatch.setattr("afterword.workers.extraction.rules.MOST_TURNS", 2)
    speakers = ("assistant", "assistant", "user", "assistant", "user", "user")
    said = [local.observe(f"Turn {n}.", speaker=who, session=f"s{n % 2}").id for n, who in enumerate(speakers)]
    assert local.unread_turns().turns == (said[2], said[4])
    local.take_rules([said[2], said[4]], [])
    assert local.unread_turns().turns == (said[5],)
    assert local.unread_turns("s0").turns == ()


def test_a_turn_that_restated_a_rule_is_read_again_once_the_rules_own_turn_is_erased(local, endpoint):
    said(local, endpoint, *SAID, proposing=[UV])
    assert said(local, endpoint, *SAID, proposing=[UV], session="tue").restated
    local.erase(session="mon", reason="Asked.")
    endpoint.rules = [[UV]]
    assert [one.session for one in capture(local, "tue").pinned] == ["tue"]
    capture(local, "tue")
    assert len(endpoint.rule_requests) == 3


def test_one_clients_turns_can_be_read_apart_from_anothers(local):
    said = {
        name: local.observe("Use tabs.", speaker="user", session=name, meta={"origin": {"format": name}}).id
        for name in ("codex", "gemini-chat")
    }
    local.observe("Use spaces.", speaker="user", session="own")
    assert local.unread_turns(client="gemini").turns == (said["gemini-chat"],)
    assert len(local.unread_turns().turns) == 3
