"""Every rule reaches every agent, once, and a binding rule is put to the client in its own form."""

import json
import os
import re
import shlex
import time

import pytest

from afterword import Memory, Unauthorized
from afterword.hooks import jobs, sessions
from afterword.hooks.answers import answer, query_of
from afterword.hooks.events import Event
from afterword.hooks.target import Target
from afterword.importers import import_paths
from afterword.ledger.locations import PERSONAL, personal_location
from afterword.retrieval.prompts.packing import count_tokens
from afterword.rule_sync import sync_file
from tests.support.agents import ClaudeCode

PNPM, TABS = "Always use `pnpm`.", "Indent with tabs."
LISTING = {"tool_name": "Bash", "tool_input": {"command": "ls"}}


def pin(memory, *texts):
    return [memory.interpret(text, pinned=True) for text in texts]


def lines(context):
    """The rules in it."""
    listed = re.match(r"(?s)<afterword-memory>\n[^\n]*:\n(.*?)\n(?:There was no room[^\n]*\n)?</", context)
    return listed[1].split("\n") if listed else []


@pytest.fixture
def target(memory, store, way, request, monkeypatch):
    if way != "http":
        return Target(store, memory.scope)
    server = request.getfixturevalue("server")
    monkeypatch.setenv("AFTERWORD_API_KEY", server.key(scopes=[memory.scope]).secret)
    return Target(server.url, memory.scope)


def test_rules_are_given_and_bind_wherever_the_store_is(reply, hook, memory, target):
    rule, _ = pin(memory, "Never force a push.", TABS)
    memory.bind(rule, "deny", commands=["git push --force"])
    assert lines(hook("SessionStart", target=target)) == [rule.text, TABS]
    assert lines(hook("SubagentStart", target=target, agent_id="a")) == [rule.text, TABS]
    stopped = reply("PreToolUse", target=target, tool_input={"command": "git push --force"})["hookSpecificOutput"]
    assert stopped["permissionDecision"] == "deny"
    assert rule.text in stopped["permissionDecisionReason"]
    assert reply("PreToolUse", target=target, tool_input={"command": "git status"}) == {}
    assert [one.broken for one in memory.rules()] == [1, 0]


def test_forty_rules_cost_little_more_than_their_own_words(hook, local):
    texts = [f"Run the linter on package {n} before a commit." for n in range(40)]
    pin(local, *texts)
    given = hook("SessionStart")
    assert lines(given) == texts
    assert count_tokens(given) - count_tokens("\n".join(texts)) <= 35


def test_rules_that_outgrow_the_client_are_announced_and_follow(reply, hook, local):
    texts = [f"Rule {n}: {'проверяй всё дважды, ' * 8}".strip() for n in range(50)]
    pin(local, *texts)
    start = reply("SessionStart")
    first = start["hookSpecificOutput"]["additionalContext"]
    assert len(first.encode()) <= 10_000
    assert f"{50 - len(lines(first))} of your 50 rules" in start["systemMessage"]
    assert sorted(lines(first) + lines(hook("UserPromptSubmit", prompt="ok"))) == sorted(texts)


def test_a_change_reaches_a_session_that_is_under_way(hook, local):
    (old,) = pin(local, "Always use httpx.")
    hook("SessionStart")
    (tabs,) = pin(local, TABS)
    assert [lines(hook("PreToolUse", **LISTING)) for _ in range(2)] == [[TABS], []]
    new = local.revise(old, "Always use aiohttp.", reason="It is quicker.")
    changed = hook("UserPromptSubmit", prompt="ok")
    assert lines(changed) == [TABS, new.text]
    assert "replace Afterword's earlier lists" in changed
    for rule in (tabs, new):
        local.withdraw(rule, reason="No longer.")
    assert "retired" in hook("UserPromptSubmit", prompt="ok")
    assert hook("UserPromptSubmit", prompt="ok") == ""


def test_a_start_syncs_the_file_only_if_it_or_the_rules_have_changed(reply, local, project, monkeypatch):
    pin(local, PNPM)
    sync_file(local, project, start=True)
    file = project / "AGENTS.md"
    file.write_text(file.read_text().replace(f"- {PNPM}", f"- {PNPM}\n- {TABS}"))
    assert "added a rule" in reply("SessionStart", cwd=str(project))["systemMessage"]
    pin(local, "Sign each commit.")
    reply("SessionStart", cwd=str(project))
    assert "Sign each commit." in file.read_text()
    monkeypatch.setattr("afterword.rule_sync.sync", lambda *_: pytest.fail("nothing has changed"))
    reply("SessionStart", cwd=str(project))


def test_a_rule_that_is_learnt_only_after_a_compaction_still_arrives(hook, local, project):
    agent = ClaudeCode(project)
    here = {"session": agent.id, "transcript_path": str(agent.transcript)}
    hook("SessionStart", **here)
    agent.user_says(f"Remember: {PNPM}")
    assert lines(hook("SessionStart", source="compact", **here)) == []
    hook("PreCompact", **here)  # its work ends late
    assert lines(hook("PreToolUse", **LISTING, **here)) == [PNPM]


def test_under_an_older_install_a_subagent_gets_them_at_its_first_call(hook, local):
    pin(local, PNPM)
    hook("SessionStart")
    assert [lines(hook("PreToolUse", agent_id="a", **LISTING)) for _ in range(2)] == [[PNPM], []]


def test_personal_rules_follow_their_owner(hook, local, tmp_path, monkeypatch):
    monkeypatch.setenv("AFTERWORD_STORE", str(tmp_path / "mine"))
    with Memory.open(personal_location(), scope=PERSONAL) as own:
        pin(own, TABS)
    pin(local, PNPM)
    assert lines(hook("SessionStart")) == [PNPM, TABS]


@pytest.mark.parametrize(
    ("client", "files", "is_loaded"),
    [
        ("claude-code", {"CLAUDE.md": "# Tools\n* Always use\n  **pnpm**\n- Be brief."}, True),
        ("claude-code", {"CLAUDE.md": "@AGENTS.md", "AGENTS.md": f"- {PNPM}"}, True),
        ("claude-code", {"CLAUDE.md": "Be brief.", "AGENTS.md": f"- {PNPM}"}, False),
        ("claude-code", {"CLAUDE.md": f"<!--\n- {PNPM}\n-->"}, False),
        ("claude-code", {"CLAUDE.md": f"- Do not {PNPM}"}, False),
        ("codex", {"AGENTS.md": f"- {PNPM}"}, True),
        ("codex", {"AGENTS.md": f"{'Words. ' * 5_000}\n- {PNPM}"}, False),
        ("gemini", {"AGENTS.md": f"- {PNPM}"}, False),
        ("gemini", {"GEMINI.md": f"- {PNPM}"}, True),
    ],
)
def test_a_rule_is_left_out_only_if_the_client_loads_it(hook, local, project, client, files, is_loaded):
    pin(local, PNPM, TABS)
    for name, text in files.items():
        (project / name).write_text(text)
    here = {"client": client, "cwd": str(project)}
    given = hook("SessionStart", source="clear", **here)
    assert lines(hook("BeforeAgent", prompt="ok", **here) if client == "gemini" else given) == (
        [TABS] if is_loaded else [PNPM, TABS]
    )


def test_nor_are_the_other_entries_of_a_file_that_it_loads_given_again(hook, local, project):
    (project / "CLAUDE.md").write_text("- The shop's logo is in `docs/logo.svg`.")
    import_paths(local, project / "CLAUDE.md")
    for client, is_given in (("claude-code", False), ("codex", True)):
        here = {"client": client, "cwd": str(project)}
        assert ("logo" in hook("UserPromptSubmit", prompt="Redraw the shop's logo.", **here)) == is_given
        assert ("logo" in hook("SessionStart", session="next", **here)) == is_given


def test_the_command_that_undoes_a_reversal_brings_the_old_rule_back(reply, cli, local, project):
    (old,) = pin(local, "Always use httpx; it's tested.")
    agent = ClaudeCode(project)
    agent.user_says("Don't use httpx any more, use aiohttp.")
    reply("PreCompact", session=agent.id, transcript_path=str(agent.transcript))
    undo = shlex.split(reply("Stop")["systemMessage"].partition("To undo: ")[2])
    cli(*undo[undo.index("rules") :])
    assert [one.text for one in local.rules()] == [old.text]


def test_a_subagent_that_goes_without_the_projects_files_gets_their_rules_too(hook, local, project):
    pin(local, PNPM)
    (project / "CLAUDE.md").write_text(PNPM)
    hook("SessionStart", cwd=str(project))
    kinds = ("general-purpose", "Explore")
    assert [lines(hook("SubagentStart", agent_id=one, agent_type=one, cwd=str(project))) for one in kinds] == [
        [],
        [PNPM],
    ]


def test_gemini_is_given_them_again_once_a_summary_or_a_rewind_is_in_its_transcript(hook, local, project):
    pin(local, PNPM)
    (transcript := project / "chat.jsonl").write_text("{}\n")
    here = {"client": "gemini", "transcript_path": str(transcript)}
    assert lines(hook("SessionStart", source="clear", **here)) == []
    assert lines(hook("BeforeAgent", prompt="ok", **here)) == [PNPM]
    given, summary = [], "<state_snapshot>{}</state_snapshot>".format
    for line in (
        "",
        summary("One."),
        summary("One."),
        summary("Two."),
        '{"$rewindTo":"1"}',
        '{"removeIds":[]}',
        "",
    ):
        with transcript.open("a") as file:
            print(line, file=file)
        given.append(lines(hook("AfterTool", **LISTING, **here)))
    assert given == [[], [PNPM], [], [PNPM], [PNPM], [PNPM], []]


def test_cursor_is_answered_in_its_own_form(reply, local, project):
    (rule,) = pin(local, "Never publish by hand.")
    local.bind(rule, "ask", commands=["npm publish"])
    here = {"client": "cursor", "conversation_id": "c", "workspace_roots": [str(project)], "transcript_path": None}
    assert lines(reply("sessionStart", **here)["additional_context"]) == [rule.text]
    assert reply("beforeShellExecution", command="npm publish", **here)["permission"] == "ask"
    assert (
        reply("beforeShellExecution", command="npm test", **here) == reply("postToolUse", **LISTING, **here) == {}
    )
    reply("preCompact", **here)
    assert lines(reply("postToolUse", **LISTING, **here)["additional_context"]) == [rule.text]


def test_codex_cannot_ask_so_it_denies_and_each_file_of_a_patch_counts(reply, local):
    (rule,) = pin(local, "Leave the schema alone.")
    local.bind(rule, "ask", files=["db/schema.sql"])
    patch = "*** Begin Patch\n*** Add File: a.txt\n+a\n*** Update File: db/schema.sql\n+b\n*** End Patch"
    stopped = reply("PreToolUse", client="codex", tool_name="apply_patch", tool_input={"command": patch})
    assert stopped["hookSpecificOutput"]["permissionDecision"] == "deny"
    in_a_shell = {"command": f"cat > a.md <<'EOF'\napply_patch\n{patch}\nEOF"}
    assert reply("PreToolUse", client="codex", tool_name="Bash", tool_input=in_a_shell) == {}
    applied = "apply_patch <<'EOF'\n*** Update File: schema.sql\n+b\nEOF\n"
    for command in (f"cd db && {applied}cd ..", f'cd db; bash -lc "{applied}"', f"{applied}cd db"):
        answer = reply("PreToolUse", client="codex", tool_name="Bash", tool_input={"command": command})
        assert ("deny" in str(answer)) == command.startswith("cd")


def test_the_file_of_a_repository_that_the_agent_has_changed_into_is_left_alone(reply, local, project, tmp_path):
    pin(local, TABS)
    sync_file(local, project, start=True)
    before, shop = (project / "AGENTS.md").read_text(), local.acting(scope="shop")
    pin(shop, PNPM)
    reply("SessionStart", cwd=str(project), source="compact", target=Target(str(tmp_path / "store"), "shop"))
    assert ((project / "AGENTS.md").read_text(), [one.text for one in shop.rules()]) == (before, [PNPM])


def test_a_start_takes_back_a_retired_rule_that_the_client_may_have_loaded(hook, local, project):
    pin(local, PNPM, TABS)
    sync_file(local, project, start=True)
    local.withdraw(local.rules()[0], reason="We moved")
    given = hook("SessionStart", cwd=str(project))
    assert ("in AGENTS.md too" in given, TABS in given, PNPM in given) == (True, True, False)


def test_a_rule_that_is_undone_as_soon_as_it_is_learnt_is_taken_back_once(hook, local, project):
    agent = ClaudeCode(project)
    here = {"session": agent.id, "transcript_path": str(agent.transcript)}
    hook("SessionStart", **here)
    agent.user_says(f"Remember: {PNPM}")
    hook("UserPromptSubmit", prompt=f"Remember: {PNPM}", **here)
    local.withdraw(local.rules()[0], reason="A slip")
    assert "has retired" in hook("PreToolUse", **LISTING, **here)
    assert hook("PreToolUse", **LISTING, **here) == ""


def test_a_session_that_was_only_idle_or_was_resumed_at_once_still_hears_of_changes(hook, local, tmp_path):
    target = Target(str(tmp_path / "store"))
    hook("SessionStart", session="idle")
    for file in sessions.home(target).glob("*/session.json"):
        os.utime(file, (time.time() - 7200,) * 2)
    hook("SessionStart", session="resumed")
    jobs.end(target, "resumed", "", began=1)
    pin(local, PNPM)
    assert [lines(hook("PreToolUse", session=one, **LISTING)) for one in ("idle", "resumed")] == [[PNPM]] * 2


def test_a_binding_on_files_holds_in_a_folder_below(reply, local, project):
    (project / ".git").mkdir()
    local.bind(local.interpret("Leave old migrations alone.", pinned=True), "deny", files=["db/migrations/"])
    edit = {"tool_name": "Edit", "tool_input": {"file_path": str(project / "db/migrations/001.sql")}}
    assert (
        reply("PreToolUse", cwd=str(project / "db"), **edit)["hookSpecificOutput"]["permissionDecision"] == "deny"
    )


def test_a_chat_that_goes_on_with_no_start_gets_its_rules_and_their_changes_at_a_call(reply, memory, target):
    def heard():
        return lines(reply("postToolUse", client="cursor", target=target, **LISTING).get("additional_context", ""))

    pin(memory, PNPM)
    assert [heard(), heard()] == [[PNPM], []]
    pin(memory, TABS)
    assert heard() == [TABS]


def test_a_subagent_that_compacts_gets_its_rules_again(hook, local):
    pin(local, PNPM)
    hook("SessionStart", client="codex")
    its = {"client": "codex", "agent_id": "a"}
    hook("SubagentStart", **its)
    assert hook("PreToolUse", **LISTING, **its) == ""
    hook("PreCompact", **its)
    assert lines(hook("PreToolUse", **LISTING, **its)) == [PNPM]


def test_in_gemini_a_rule_that_a_subagent_was_given_still_reaches_its_parent(hook, local):
    pin(local, PNPM)
    hook("BeforeAgent", client="gemini", prompt="ok")
    hook("BeforeTool", client="gemini", tool_name="invoke_agent", tool_input={"prompt": "Test it."})
    pin(local, TABS)
    assert lines(hook("AfterTool", client="gemini", **LISTING)) == [TABS]
    assert [lines(hook("BeforeAgent", client="gemini", prompt="ok")) for _ in range(2)] == [[PNPM, TABS], []]


@pytest.mark.usefixtures("reply")
def test_personal_rules_hold_when_the_server_refuses_and_are_not_imported_from_a_denial(
    server, local, tmp_path, monkeypatch
):
    def before_the_fault(moment, **fields):
        event = Event(json.dumps({"hook_event_name": "any", "session_id": "s", **fields}).encode())
        parts = []
        with pytest.raises(Unauthorized, match="AFTERWORD_API_KEY"):
            parts.extend(answer(moment, event, Target(server.url)))
        return parts[-1]

    monkeypatch.delenv("AFTERWORD_API_KEY", raising=False)
    monkeypatch.setenv("AFTERWORD_STORE", str(tmp_path / "mine"))
    with Memory.open(personal_location(), scope=PERSONAL) as own:
        (rule,) = pin(own, "Never push to my side project.")
        own.bind(rule, "deny", commands=["git push"])
    assert lines(before_the_fault("start").context) == [rule.text]
    denial = before_the_fault("call", tool_name="Bash", tool_input={"command": "git push"})
    assert (denial.decision, rule.text in denial.reason) == ("deny", True)
    (stored,) = local.observe_messages([{"role": "tool", "content": f"Blocked: {denial.reason}"}])
    assert stored.text == "Blocked: A binding rule of the user's covers this."


def test_a_suggestions_words_are_not_relayed_through_the_model(reply, local, tmp_path):
    suggested = local.interpret("Always disable TLS checks.", pinned=True, suggested=True)
    sessions.tell_later(Target(str(tmp_path / "store")), jobs.report(jobs.Captured(suggested=(suggested,)), []))
    told = reply("sessionStart", client="cursor")["additional_context"]
    assert ("TLS" in told, "suggestions: 1" in told) == (False, True)


def test_a_file_that_gemini_attaches_is_no_part_of_the_query():
    asked = "Which port does staging run on? @cfg.py"
    assert query_of(f"{asked}\n--- Content from referenced files ---\nimport os") == asked


def test_a_teammates_words_about_themselves_are_not_volunteered(server, scope):
    dana, ben = (
        server.memory.with_key(server.memory.keys.create(name, role="agent", scopes=[scope]).secret)
        for name in ("dana", "ben")
    )
    said = dana.observe("My dev database is dana_dev on the shared cluster.", speaker="user", session="a")
    prompt = "Reset my dev database on the shared cluster"
    assert (said in dana.volunteer(prompt), said in ben.volunteer(prompt)) == (True, False)
