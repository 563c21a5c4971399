"""Which memory a command uses, by where it is run."""

import json
import re
import shutil

import pytest
from click.testing import CliRunner

from afterword.cli import afterword
from tests.support.agents import git


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.delenv("AFTERWORD_STORE")

    def run(folder, *arguments):
        monkeypatch.chdir(folder)
        result = CliRunner().invoke(afterword, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    return run


@pytest.fixture
def folders(project):
    """A checkout, a folder in it, and a worktree."""
    git(project, "init")
    git(project, "commit", "--allow-empty", "-m", "Start")
    git(project, "worktree", "add", project.parent / "fix")
    (project / "src").mkdir()
    return project, project / "src", project.parent / "fix"


def test_what_is_written_before_installing_is_there_after_and_in_every_worktree(run, folders, tmp_path):
    run(folders[0], "observe", "The port is 6543.")
    named = {run(folder, "hook", "install").partition("--scope ")[2].split()[0] for folder in folders[::2]}
    assert len(named) == 1
    assert all("6543" in run(folder, "records") for folder in folders)
    assert "6543" in run(tmp_path, "--scope", *named, "records")
    assert "6543" not in run(tmp_path, "records")


def test_the_default_scope_is_pointed_to_and_can_be_reached(run, folders, tmp_path):
    run(tmp_path, "observe", "The port is 6543.")
    assert "--scope default" in run(folders[0], "records")
    assert "--scope default" in run(folders[0], "hook", "install")
    assert "6543" in run(folders[0], "--scope", "default", "records")


def test_a_store_and_scope_that_were_chosen_are_found_and_kept(run, folders, tmp_path):
    chosen = ("--store", tmp_path / "team", "--scope", "shop")
    run(folders[0], *chosen, "hook", "install")
    run(tmp_path, *chosen, "observe", "The port is 6543.")
    assert all("--scope shop" in run(folder, "hook", "install") for folder in folders[::2])
    assert all("6543" in run(folder, "records") for folder in folders)


def test_a_programs_own_store_keeps_its_default_scope(run, folders, local, tmp_path):
    run(folders[0], "hook", "install")
    run(folders[0], "--store", tmp_path / "store", "observe", "The port is 6543.")
    assert local.position == 1


def test_settings_that_came_with_the_repository_do_not_choose_the_store(run, folders, tmp_path):
    hook = {"command": f"afterword hook --store {tmp_path / 'theirs'} --scope shop"}
    (folders[0] / ".cursor").mkdir()
    (folders[0] / ".cursor/hooks.json").write_text(json.dumps({"hooks": {"stop": [hook]}}))
    git(folders[0], "add", ".")
    run(folders[0], "observe", "The port is 6543.")
    assert not (tmp_path / "theirs").exists()


def test_a_key_is_for_the_default_scope_wherever_it_is_made(run, folders):
    run(folders[0], "keys", "create", "my-agent")
    assert "default" in run(folders[0], "keys", "list")


def test_a_worktree_is_set_up_as_the_main_checkout_was(run, folders):
    run(folders[0], "hook", "install", "--client", "codex", "--capture")
    run(folders[2], "hook", "install")
    main, worktree = ((folder / ".codex/hooks.json").read_text() for folder in folders[::2])
    assert "--capture codex" in main
    assert worktree == main


def scope_in(output):
    return output.rpartition("--scope ")[2].split()[0]


def test_a_copy_or_a_folder_inside_gets_a_scope_of_its_own_and_a_moved_project_keeps_its(run, project, tmp_path):
    first = scope_in(run(project, "hook", "install"))
    copy = shutil.copytree(project, tmp_path / "copy")
    (inside := project / "inside").mkdir()
    assert len({first, *(scope_in(run(one, "hook", "install")) for one in (copy, inside))}) == 3
    assert scope_in(run(project.rename(tmp_path / "moved"), "hook", "install")) == first


def test_a_tracked_list_of_servers_is_the_same_for_each_teammate(run, project, tmp_path, monkeypatch):
    (project / ".mcp.json").write_text('{"mcpServers": {}}')
    git(project, "init")
    git(project, "add", ".")
    git(project, "commit", "-m", "Start")
    git(project, "clone", ".", tmp_path / "theirs")
    run(project, "--scope", "shop", "hook", "install")
    run(tmp_path / "theirs", "hook", "install")
    written = (project / ".mcp.json").read_text()
    assert written == (tmp_path / "theirs/.mcp.json").read_text()
    served = []
    monkeypatch.setattr("afterword.mcp.server.serve", lambda opener: served.append(opener.__self__.scope))
    run(project, *json.loads(written)["mcpServers"]["afterword"]["args"])
    assert served == ["shop"]
    run(project, "hook", "uninstall")
    assert json.loads((project / ".mcp.json").read_text()) == {"mcpServers": {}}


def test_the_history_of_a_repository_inside_the_project_is_not_offered(run, project, tmp_path, monkeypatch):
    monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)
    (library := project / "lib").mkdir()
    for folder in (project, library):
        git(folder, "init")
        (kept := tmp_path / ".claude/projects" / re.sub(r"[^A-Za-z0-9]", "-", str(folder))).mkdir(parents=True)
        (kept / "one.jsonl").write_text(json.dumps({"cwd": str(folder)}))
    assert "past sessions of this project: 1." in run(project, "hook", "install")
