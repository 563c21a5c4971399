import pytest

from afterword.importers import import_paths

RULES = [
    "NEVER run migrations against production from a laptop.",
    "Use pnpm, not npm.",
    "Every endpoint must have a test.",
    "If a hook fails, fix the cause.",
    "**Errors**: wrap them with `%w`.",
    "No default exports.",
    "Heed the deprecation notices.",
]
REMARKS = [
    "The logo is in `docs/logo.md`.",
    "Test fixtures are generated nightly.",
    "`scripts/` holds the release tools.",
    "Contains the admin pages. In the past it was a monolith.",
    "Sessions never expire in development.",
]


def bullets(heading, *texts):
    return f"## {heading}\n" + "".join(f"- {text}\n" for text in texts)


def lines(memory):
    return [rule.line for rule in memory.rules()]


def test_an_instruction_files_rules_are_pinned_and_its_remarks_are_not(memory, save):
    text = bullets("Notes", *RULES, *REMARKS) + bullets("Frontend style", "Tabs.") + bullets("Setup", "Run `make`.")
    text += bullets("Value constraints in signatures", "Only literals, so far.")
    path = save("CLAUDE.md", text)
    import_paths(memory, path)
    assert lines(memory) == [*(f"- {rule}" for rule in RULES), "- Frontend style: Tabs."]
    assert {rule.file for rule in memory.rules()} == {str(path)}
    assert [hit.text for hit in memory.briefing()][: len(RULES)] == RULES


@pytest.mark.parametrize(
    ("name", "opening", "pinned"),
    [
        ("MEMORY.md", "", False),
        ("CLAUDE.local.md", "", True),
        (".claude/rules/web.md", "", True),
        (".claude/rules/web.md", "---\npaths: web/**\n---\n", False),
        ("web.mdc", "---\nalwaysApply: true\n---\n", True),
        ("web.mdc", "---\nalwaysApply: false\n---\n", False),
    ],
)
def test_only_a_file_that_is_always_loaded_gives_rules(local, save, name, opening, pinned):
    import_paths(local, save(name, opening + bullets("Notes", RULES[0])))
    assert [one.pinned for one in local.records()] == [pinned]


def test_a_rule_of_a_subfolder_says_where_it_holds(local, save):
    save("web/app/AGENTS.md", "Use tabs.")
    import_paths(local, save("AGENTS.md", "Use spaces.").parent)
    assert sorted(lines(local)) == ["- In web/app/: Use tabs.", "- Use spaces."]


def test_a_later_import_undoes_no_unpinning_and_lifts_no_binding(local, save):
    import_paths(local, save("AGENTS.md", bullets("Notes", *RULES[:3])))
    first, second, third = local.rules()
    local.bind(first, commands="alembic upgrade")
    local.bind(second, commands="npm")
    local.unpin(third)
    for last in (RULES[2], "Every endpoint must have a unit test."):
        import_paths(local, save("AGENTS.md", bullets("Notes", "Use pnpm, or npm.", last)))
        assert (
            [rule.text for rule in local.rules() if rule.binding]
            == [rule.text for rule in local.rules()]
            == RULES[:2]
        )
    assert [one.text for one in local.records(status="suggested")] == ["Use pnpm, or npm."]


def test_an_agents_import_gives_lessons_which_a_persons_then_pins(local, save):
    path = save("AGENTS.md", bullets("Notes", RULES[0], REMARKS[0]))
    import_paths(local.acting(trusted_with_outcomes=False), path)
    assert [(one.status, one.pinned) for one in local.records()] == [("provisional", False)] * 2
    assert import_paths(local, path).revised == 1
    assert lines(local) == [f"- {RULES[0]}"]


@pytest.mark.parametrize("tags", ["[greenhouse, tomatoes]", "greenhouse, tomatoes", "'#greenhouse #tomatoes'"])
def test_a_notes_title_and_tags_are_kept(local, save, tags):
    import_paths(local, save("note.md", f"---\ntitle: Irrigation\ntags: {tags}\n---\n- Open the valve at dawn.\n"))
    (note,) = local.records()
    assert (note.meta["title"], note.meta["tags"]) == ("Irrigation", ["greenhouse", "tomatoes"])


def test_a_tight_budget_keeps_a_rule_that_is_in_no_file(local, save):
    import_paths(local, save("AGENTS.md", bullets("Notes", *(f"Never stop worker {n}." for n in range(30)))))
    said = local.interpret("Never deploy on a Friday afternoon.", pinned=True)
    briefing = local.briefing(budget=150)
    assert briefing.rules_left_out
    assert briefing[-1].id == said.id
    assert local.prompt(briefing.receipt) == briefing.prompt()


@pytest.mark.parametrize(("name", "is_checkout"), [("web/.claude/rules/a.md", True), ("web/AGENTS.md", False)])
def test_so_does_one_with_no_file_above_it(local, save, name, is_checkout):
    file = save(name, "Use tabs.")
    if is_checkout:
        save(".git/HEAD", "")
    import_paths(local, file if is_checkout else file.parent.parent)
    assert lines(local) == ["- In web/: Use tabs."]


def test_a_rule_that_is_struck_through_is_withdrawn(local, save):
    import_paths(local, save("AGENTS.md", bullets("Rules", "Always use npm.", "Use tabs.")))
    struck = ("~~Always use npm.~~", "Use tabs.", "~~Never mock.~~ (dropped in May)", "Use ~~pip~~ uv.")
    struck += ("~~Keep PRs under ~400 lines.~~ - no longer applies", "<del>Always squash.</del>")
    text = bullets("Rules", *struck) + "\n\n~~Never do these:~~\n- Use async code.\n"
    report = import_paths(local, save("AGENTS.md", text))
    assert lines(local) == ["- Use tabs.", "- Use ~~pip~~ uv."]
    assert report.skipped["lines that are struck through"] == 5


@pytest.mark.parametrize(
    ("text", "lead"),
    [
        ("## Never do\n### Git\n- {}", "Never do > Git:"),
        ("## What not to do\n### Git\n#### Tags\n1. {}", "What not to do > Git > Tags:"),
        ("## Forbidden actions\n### Why\nIt hurts.\n### Git\n- {}", "Forbidden actions > Git:"),
        ("## Rules\nNever do any of these:\n### Git\n- {}", "Never do any of these > Git:"),
        ("Never do any of the following.\n\n- {}", "Never do any of the following."),
        ("CI is fragile. The following are banned.\n\n1. {}", "The following are banned."),
        ("Do NOT\n- {}", "Do NOT:"),
        ("You must not\n- {}", "You must not:"),
        ("Never do these:\n- Mock\n\n<!-- March -->\n\n- {}", "Never do these:"),
        ("Never do these:\n- Mock\n\n```\nmock()\n```\n\n- {}", "Never do these:"),
        ("Never do these:\n1. Mock\n\n```\nmock()\n```\n\n2. {}", "Never do these:"),
        ("Never do these:\n- Mock\n* Sleep\n+ {}", "Never do these:"),
    ],
)
def test_a_prohibition_stays_with_its_bullets(local, save, text, lead):
    import_paths(local, path := save("AGENTS.md", text.format("Push to main")))
    assert lines(local)[-1] == f"- {lead} Push to main"
    before = local.position
    import_paths(local, path)
    assert local.position == before


@pytest.mark.parametrize(
    "above",
    [
        "## Do's and don'ts\n### Git",
        "## Patterns and anti-patterns\n### Git",
        "## Never push to main\n### Git",
        "## Why we do not use an ORM\n### Git",
        "## Never do\n### Instead",
        "## Never do\n### Exceptions\n#### Git",
        "## Never do\n### Git\n- Mock\n## Tests",
        "Never push to main.",
        "Never push to main",
        "Force pushes are forbidden.",
        "Never use `any`.",
        "The build writes two folders. Never edit these.",
        "Do not let coverage fall below 80%.",
        "Never do these:\n- Mock\n\n---",
        "Never do these:\n- Mock\n\nThe rest is routine.",
        "Never do these:\n1. Mock",
        "Never do this:\n```\nmock()\n```",
    ],
)
def test_a_prohibition_is_put_on_no_other_bullet(local, save, above):
    import_paths(local, save("AGENTS.md", f"{above}\n\n- Run the tests"))
    assert local.records()[-1].text == "Run the tests"


def test_a_bullet_with_its_own_always_keeps_it(local, save):
    import_paths(local, save("AGENTS.md", "Never do these:\n- Mock\n\n* Always run the tests\n* --no-verify"))
    assert lines(local)[1:] == ["- Always run the tests", "- Never do these: --no-verify"]


@pytest.mark.parametrize("above", ["## Never do\n### Git\n", "Never do any of the following.\n\n"])
def test_bullets_stored_without_their_prohibition_gain_it_unless_they_were_overruled(local, save, above):
    listed = "- Use sudo\n- Skip CI\n- Edit logs\n"
    import_paths(local.acting(trusted_with_outcomes=False), save("AGENTS.md", listed))
    kept, withdrawn, erased = local.records()
    local.withdraw(withdrawn, reason="No.")
    local.erase(erased, reason="No.")
    import_paths(local, path := save("AGENTS.md", above + listed))
    (rule,) = local.rules()
    assert rule.text.startswith("Never do")
    assert [one.text for one in local.history(kept)] == ["Use sudo", rule.text]
    before = local.position
    import_paths(local, path)
    assert local.position == before
