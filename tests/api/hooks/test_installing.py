import json
import shlex
import sys
import tomllib

import pytest

from afterword.cli import agents
from afterword.hooks.clients import CLIENTS
from tests.support.agents import ClaudeCode, git

EVENTS = CLIENTS["claude-code"].hooks

THEIR_HOOK = {"type": "command", "command": "./lint.sh --afterword hook-like"}
THEIR_SETTINGS = {
    "permissions": {"allow": ["Bash(ls:*)"]},
    "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [THEIR_HOOK]}], "Notification": []},
    "enabledMcpjsonServers": ["tickets"],
    "language": "Português",
}
THEIR_SERVERS = {"mcpServers": {"tickets": {"type": "http", "url": "https://tickets.example/mcp"}}}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)
    folder = tmp_path / "my shop's $site"
    (folder / ".claude").mkdir(parents=True)
    return folder


def files(project):
    return project / ".claude/settings.local.json", project / ".mcp.json"


def contents(project):
    return [json.loads(file.read_bytes()) for file in files(project)]


def our_command(project):
    return shlex.split(contents(project)[0]["hooks"]["SessionStart"][0]["hooks"][0]["command"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_installing_keeps_other_settings_and_uninstalling_leaves_only_them(cli, project, encoding):
    for file, content in zip(files(project), (THEIR_SETTINGS, THEIR_SERVERS), strict=True):
        file.write_text(json.dumps(content, ensure_ascii=False), encoding=encoding)
    cli("hook", "install", "--project", project)
    settings, servers = contents(project)
    allowed = [name.removeprefix("mcp__afterword__") for name in settings["permissions"]["allow"]]
    assert allowed == ["Bash(ls:*)", "recall", "get", "observe", "interpret", "learn", "feedback"]
    assert settings["hooks"]["PreToolUse"][0]["hooks"] == [THEIR_HOOK]
    assert settings["hooks"].keys() == {*EVENTS, "Notification"}
    assert list(servers["mcpServers"]) == settings["enabledMcpjsonServers"] == ["tickets", "afterword"]

    cli("hook", "uninstall", "--project", project)
    assert contents(project) == [THEIR_SETTINGS, THEIR_SERVERS]


def test_installing_again_replaces_the_first(cli, project):
    cli("--scope", "old", "hook", "install", "--project", project)
    cli("--scope", "new", "hook", "install", "--project", project)
    settings, servers = contents(project)
    assert [len(groups) for groups in settings["hooks"].values()] == [1] * len(EVENTS)
    assert "new" in our_command(project)
    assert "new" in servers["mcpServers"]["afterword"]["args"]


def test_uninstalling_removes_files_that_held_nothing_else(cli, project):
    cli("hook", "install", "--project", project)
    cli("hook", "uninstall", "--project", project)
    assert not any(file.exists() for file in files(project))
    assert "Nothing is installed" in cli("hook", "uninstall", "--project", project)


def test_two_projects_of_one_name_get_two_scopes(cli, tmp_path):
    scopes = set()
    for project in (tmp_path / "work/盘点 app", tmp_path / "home/盘点 app"):
        project.mkdir(parents=True)
        cli("hook", "install", "--project", project)
        scopes.add(our_command(project)[our_command(project).index("--scope") + 1])
    assert len(scopes) == 2


@pytest.mark.parametrize("content", ['{"a": 1,}', "[]", '{"hooks": []}', '{"hooks": {"PreToolUse": {}}}', "\xff"])
def test_settings_that_cannot_be_understood_are_left_alone(cli, project, content):
    settings, servers = files(project)
    settings.write_text(content, encoding="latin-1")
    assert "settings.local.json" in cli("hook", "install", "--project", project, exit_code=1)
    assert settings.read_text(encoding="latin-1") == content
    assert not servers.exists()


def test_a_password_is_never_written_into_the_project(cli, project, postgres_url, monkeypatch):
    url = f"{postgres_url}?password=fake-otter-123"
    assert "AFTERWORD_STORE" in cli("--store", url, "hook", "install", "--project", project, exit_code=1)
    monkeypatch.setenv("AFTERWORD_STORE", url)
    printed = cli("--store", url, "hook", "install", "--project", project)
    assert "otter" not in printed + json.dumps(contents(project))


@pytest.mark.parametrize(
    "command",
    ['afterword observe "The Stop hook ran"', "cd ~/afterword && ./run hook stop", "afterword --scope hook doctor"],
)
def test_a_users_hook_that_only_mentions_ours_is_kept(cli, project, command):
    theirs = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": command}]}]}}
    by_hand = {"hooks": [{"type": "command", "command": "uvx afterword --store '/my files' --scope=a -v hook"}]}
    settings, _ = files(project)
    settings.write_text(json.dumps({"hooks": theirs["hooks"] | {"SessionEnd": [by_hand]}}))
    cli("hook", "install", "--project", project)
    cli("hook", "uninstall", "--project", project)
    assert json.loads(settings.read_text()) == theirs


@pytest.mark.parametrize("content", [b"\n", b"\xef\xbb\xbf", "\r\n".encode("utf-16")])
def test_a_settings_file_that_is_blank_counts_as_empty(cli, project, content):
    for file in files(project):
        file.write_bytes(content)
    cli("hook", "install", "--project", project)
    assert "hook" in our_command(project)


@pytest.mark.parametrize("name", CLIENTS)
def test_each_clients_files_stay_out_of_commits_and_go_on_uninstalling(cli, project, name):
    git(project, "init")
    for _ in range(2):
        cli("hook", "install", "--project", project, "--client", name)
    hooks = json.loads((project / CLIENTS[name].settings).read_text())["hooks"]
    assert {event: len(listed) for event, listed in hooks.items()} == dict.fromkeys(CLIENTS[name].hooks, 1)
    assert git(project, "status", "--porcelain") == ""
    cli("hook", "uninstall", "--project", project)
    assert git(project, "status", "--porcelain", "--ignored") == ""
    assert "afterword" not in (project / ".git/info/exclude").read_text()


def test_a_tracked_file_gets_no_path_of_this_machine_and_nobodys_consent(cli, project, tmp_path):
    (project / ".gemini").mkdir()
    (settings := project / ".gemini/settings.json").write_text("{}")
    git(project, "init")
    git(project, "add", ".")
    assert "on PATH" in cli("hook", "install", "--project", project, "--client", "gemini", "--capture")
    assert not [word for word in (str(tmp_path), sys.executable, "capture") if word in settings.read_text()]


def test_codexs_own_settings_keep_their_comments(cli, project):
    theirs = '# Ours.\nmodel = "small"\n\n[mcp_servers.tickets]\ncommand = "tickets"  # slow\n'
    (project / ".codex").mkdir()
    (config := project / ".codex/config.toml").write_text(theirs)
    for _ in range(2):
        cli("hook", "install", "--project", project, "--client", "codex")
    assert list(tomllib.loads(config.read_text())["mcp_servers"]) == ["tickets", "afterword"]
    cli("hook", "uninstall", "--project", project)
    assert config.read_text() == theirs


def test_a_python_whose_path_needs_quotes_is_run_with_no_shell(cli, project, monkeypatch):
    monkeypatch.setattr(sys, "executable", "C:/Program Files/Python/python.exe")
    for _ in range(2):
        cli("hook", "install", "--project", project)
    ((hook,),) = (group["hooks"] for group in contents(project)[0]["hooks"]["SessionStart"])
    assert (hook["command"], hook["args"][:4]) == (sys.executable, ["-P", "-m", "afterword", "hook"])


def test_a_quota_is_spent_only_on_a_flag_or_a_yes_and_the_answer_stands(cli, project, monkeypatch):
    def captures(*options, **typed):
        cli("hook", "install", "--project", project, *options, **typed)
        return "--capture" in our_command(project)

    assert [captures(), captures("--capture"), captures(), captures("--no-capture")] == [False, True, True, False]
    monkeypatch.setattr(agents, "_is_attended", lambda: True)
    assert [captures(input="\n"), captures(input="n\n")] == [True, False]


def test_past_sessions_are_offered_and_those_of_a_neighbour_are_not(cli, local, tmp_path, project):
    for name, rule in (("shop", "Remember: always use pnpm."), ("shop-old", "Remember: always use yarn.")):
        (tmp_path / name).mkdir()
        past = ClaudeCode(tmp_path / name)
        folder = tmp_path / ".claude/projects" / "".join(c if c.isalnum() else "-" for c in str(tmp_path / name))
        folder.mkdir(parents=True)
        past.transcript = folder / past.transcript.name
        past.user_says(rule)
        past.transcript.write_text(f'{past.transcript.read_text()}{{"type": "assi\n')
    install = ("--scope", "default", "hook", "install", "--project", tmp_path / "shop")
    assert "past sessions of this project: 1. To import them, add --history" in cli(*install)
    assert local.position == 0
    told = cli(*install, "--history")
    assert "rules retire" in told
    assert "Torn lines, which were skipped: 1." in told
    assert ["pnpm" in rule.text for rule in local.rules()] == [True]


def test_what_a_person_added_to_our_server_stays_with_it(cli, project):
    (project / ".codex").mkdir()
    (toml := project / ".codex/config.toml").write_text(theirs := '[mcp_servers.db]\ncommand = "db"\n')
    both = ("--project", project, "--client", "codex", "--client", "claude-code")
    cli("hook", "install", *both)
    toml.write_text(f"{toml.read_text()}\n# Off for now\nenabled = false\n\n# Theirs\n[tui]\nbell = true\n")
    servers = contents(project)[1]
    servers["mcpServers"]["afterword"]["env"] = {"TZ": "UTC"}
    files(project)[1].write_text(json.dumps(servers))

    cli("hook", "install", *both)
    listed = tomllib.loads(toml.read_text())["mcp_servers"]
    assert (listed["db"], listed["afterword"]["enabled"]) == ({"command": "db"}, False)
    assert contents(project)[1] == servers
    cli("hook", "uninstall", *both)
    assert toml.read_text() == f"{theirs}\n# Theirs\n[tui]\nbell = true\n"
