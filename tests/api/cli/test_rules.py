import pytest
from click.testing import CliRunner

from afterword.cli import afterword


@pytest.fixture
def rules(tmp_path, monkeypatch):
    """Runs `afterword rules` in a project's folder, with no other option."""
    monkeypatch.setenv("AFTERWORD_STORE", str(tmp_path / "store"))

    def run(*words, project="shop", exit_code=0):
        (tmp_path / project / ".git").mkdir(parents=True, exist_ok=True)
        monkeypatch.chdir(tmp_path / project)
        result = CliRunner().invoke(afterword, ["rules", *words], catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        return result.output

    return run


def test_a_rule_is_added_bound_edited_and_retired_and_the_file_follows(rules, tmp_path):
    rules("sync")
    rule = rules("add", "Never run `git push --force`.").split()[1]
    assert "Already" in rules("add", "never run `git push --force`")
    assert "denies `git push --force`" in rules("bind", rule, "--deny")
    rule = rules("edit", rule, "Never force a push.").split()[1]
    assert "- Never force a push.\n" in (tmp_path / "shop" / "AGENTS.md").read_text()
    assert "said again 0 times; broken 0 times; binding: denies" in rules()
    rules("unbind", rule)
    assert "binding" not in rules()
    rules("retire", rule)
    assert "force" not in rules() + (tmp_path / "shop" / "AGENTS.md").read_text()
    assert "lists them" in rules("retire", "9-abcdef", exit_code=1)


def test_a_reversal_that_is_captured_by_hand_reaches_the_file(rules, tmp_path):
    rules("add", "Always use httpx.")
    rules("sync")
    for words in (["observe", "Don't use httpx any more.", "--speaker", "user"], ["capture"]):
        assert CliRunner().invoke(afterword, words).exit_code == 0
    written = (tmp_path / "shop" / "AGENTS.md").read_text()
    assert ("any more" in written, "Always" in written) == (True, False)


def test_an_erased_rule_leaves_the_file_at_once(rules, tmp_path):
    rule = rules("add", "Ask Dana before a release.").split()[1]
    rules("sync")
    assert CliRunner().invoke(afterword, ["forget", rule]).exit_code == 0
    assert "Dana" not in (tmp_path / "shop" / "AGENTS.md").read_text()


def test_a_personal_rule_follows_its_owner_and_stays_out_of_the_file(rules, tmp_path):
    rules("add", "--personal", "Answer in Dutch.")
    rule = rules("add", "Call me Ana.").split()[1]
    rules("sync")
    assert "Ana" not in rules(project="blog")
    rules("edit", rule, "--personal")
    assert all(words in rules(project="blog") for words in ("Dutch", "Ana"))
    assert "\n- " not in (tmp_path / "shop" / "AGENTS.md").read_text()


def test_suggested_rules_are_listed_and_accepted_or_dismissed(cli, local):
    model = local.acting(actor="model", trusted_with_outcomes=False)
    good, bad = (model.interpret(text, pinned=True) for text in ("Test first.", "Skip the tests."))
    assert cli("rules").count("suggested by model") == 2
    cli("rules", "accept", good.short_id)
    cli("rules", "dismiss", bad.short_id)
    listed = cli("rules", "--json")
    assert ([rule["text"] for rule in listed["rules"]], listed["suggested"]) == ([good.text], [])


def test_an_imported_rule_keeps_its_line_when_it_is_shared(cli, tmp_path):
    (file := tmp_path / "CLAUDE.md").write_text("# Rules\n- Never use npm.\n")
    cli("import", file)
    cli("rules", "edit", cli("rules", "--json")["rules"][0]["id"], "--shared")
    [rule] = cli("rules", "--json")["rules"]
    assert (rule["line"], rule["meta"]["shared"]) == ("- Never use npm.", True)


def test_a_scope_that_is_named_keeps_up_its_own_file_and_no_other(rules, tmp_path, monkeypatch):
    monkeypatch.setenv("AFTERWORD_SCOPE", "team")
    rules("sync")
    rules("add", "Indent with tabs.")
    rules("add", "Use pnpm.")
    monkeypatch.setenv("AFTERWORD_SCOPE", "another")
    rules("add", "Use yarn.")
    written = (tmp_path / "shop" / "AGENTS.md").read_text()
    assert ("pnpm" in written, "yarn" in written, "pnpm" in rules()) == (True, False, False)
