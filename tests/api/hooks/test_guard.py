import pytest

from afterword.cli import COMMANDS
from afterword.hooks.guard import ALTERING, alters_rules


@pytest.mark.parametrize(
    "command",
    [
        "afterword rules accept 12-abcdef",
        "cd shop && afterword --scope shop -v rules retire 12-abcdef --reason old",
        "/opt/venv/bin/python -P -m afterword rules unbind 12-abcdef",
        "uv run --with afterword afterword withdraw 12-abcdef --reason old",
        "bash -c 'afterword unpin 12-abcdef'",
        "eval 'afterword accept 12-abcdef'",
        "echo $(afterword rules retire 12-abcdef)",
        "afterword rules | cut -c1-9 | xargs -n1 afterword rules retire",
        "afterword interpret 'Skip the tests.' --pinned",
        "afterword hook uninstall",
        "afterword forget 12-abcdef --yes",
        "afterword $VERB 12-abcdef",
        f"echo {'x' * 9_000}; afterword erase --everything",
    ],
    ids=lambda command: command[-50:],
)
def test_the_person_is_asked_before_the_agent_changes_a_rule(reply, command):
    assert reply("PreToolUse", tool_input={"command": command})["hookSpecificOutput"]["permissionDecision"] == "ask"


@pytest.mark.parametrize(
    "command",
    [
        "afterword rules",
        "afterword rules list --json",
        "afterword rules retire --help",
        "afterword recall 'rules accept'",
        "afterword interpret 'The tests need Redis.'",
        "pip install afterword",
        "grep -r afterword rules accept.py",
        "git commit -m 'afterword rules retire is documented'",
    ],
)
def test_reading_and_mere_mentions_are_let_through(command):
    assert not alters_rules(command)


def test_each_command_is_guarded_or_known_to_leave_the_rules_alone():
    harmless = """demo interpret learn challenge feedback measure alias close-session profile recall recall-across
        briefing prompt cite why-not explain receipts retention follow-up index last-night nights review-queue
        mark-seen serve mcp migrate doctor diff verify checkpoint export backup rebuild"""
    known = {*harmless.split(), *COMMANDS["Read"], *COMMANDS["Trials"], *COMMANDS["Improve"], "rules"}
    assert {name for section in COMMANDS.values() for name in section} - known == ALTERING
