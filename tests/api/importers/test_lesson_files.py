import pytest

from afterword.importers import ImportFailed, import_paths

TESTS = "Run the tests before every push to main."
PINS = "Pin the base image by its digest."
LOGS = "Keep logs for thirty days."
EDITED = "Run the tests and the linter before every push to main."


def bullets(*texts):
    return "# Lessons\n\n" + "".join(f"- {text}\n" for text in texts)


def in_use(memory):
    return [record.text for record in memory.records(status="provisional")]


def test_each_bullet_or_paragraph_is_a_lesson_that_makes_sense_alone(local, save):
    text = """# CLAUDE.md
@docs/more.md
<!-- a remark -->
## Context
Build with:

```sh
# not a heading
make
```
## Decisions
- Use uv
  - for tools too

Never do these:
- force push
## Don't
1. Mock the database
## 2024-03-04 Disk full
- **Problem**: logs grew.
- **Fix**: rotate them.
"""
    import_paths(local, save("CLAUDE.md", text))
    assert [(one.trigger, one.text) for one in local.records(kind="lesson")] == [
        ("Context", "Build with:\n\n```sh\n# not a heading\nmake\n```"),
        ("Decisions", "Use uv\n- for tools too"),
        ("Decisions", "Never do these: force push"),
        ("Don't", "Don't: Mock the database"),
        ("2024-03-04 Disk full", "- **Problem**: logs grew.\n- **Fix**: rotate them."),
    ]
    assert local.records()[-1].at.year == 2024


def test_an_edit_is_a_revision_a_removal_a_withdrawal_and_a_reordering_nothing(memory, save):
    import_paths(memory, save("MEMORY.md", bullets(TESTS, PINS, LOGS)))
    path = save("MEMORY.md", bullets("Ask first.", PINS.replace(" by ", "\n  by\xa0"), EDITED))
    report = import_paths(memory, path)
    assert (report.added, report.revised, report.withdrawn, report.known) == (1, 1, 1, 1)
    assert in_use(memory) == [PINS, "Ask first.", EDITED]
    assert [one.text for one in memory.history(memory.records()[0])] == [TESTS, EDITED]
    before = memory.position
    import_paths(memory, path)
    assert memory.position == before


def test_an_edit_or_a_removal_can_be_undone(local, save):
    for texts in (TESTS, PINS), (EDITED,), (TESTS, PINS), (EDITED,), (TESTS, PINS):
        import_paths(local, save("MEMORY.md", bullets(*texts)))
        assert in_use(local) == list(texts)


def test_a_file_that_was_moved_and_edited_is_still_the_same_file(local, save):
    import_paths(local, old := save("a/MEMORY.md", bullets(TESTS, PINS, LOGS)))
    old.unlink()
    report = import_paths(local, save("b/NOTES.md", bullets(EDITED, PINS, LOGS)))
    assert (report.added, report.revised) == (0, 1)


def test_another_projects_file_revises_nothing_however_alike(local, save):
    save("a/MEMORY.md", bullets(TESTS, PINS, LOGS))
    import_paths(local, save("b/MEMORY.md", bullets(EDITED, PINS, LOGS)).parents[1])
    assert in_use(local) == [TESTS, PINS, LOGS, EDITED]


@pytest.mark.parametrize(
    ("verb", "text"),
    [("erase", TESTS), *((verb, text) for verb in ("correct", "withdraw") for text in (TESTS, EDITED))],
)
def test_a_lesson_that_was_overruled_is_not_revived(local, save, verb, text):
    import_paths(local, old := save("a/MEMORY.md", bullets(TESTS, PINS)))
    getattr(local, verb)(local.records()[0], reason="No.")
    import_paths(local, save("a/MEMORY.md", bullets(text, PINS)))
    old.unlink()
    import_paths(local, save("b/MEMORY.md", bullets(text, PINS)))
    assert in_use(local) == [PINS]


def test_an_emptied_file_withdraws_nothing(local, save):
    import_paths(local, save("MEMORY.md", bullets(TESTS)))
    with pytest.raises(ImportFailed, match="it is empty"):
        import_paths(local, save("MEMORY.md", ""))
    assert in_use(local) == [TESTS]


def test_words_between_two_comments_are_kept(local, save):
    import_paths(local, save("MEMORY.md", "- Push <!-- Dana --> only after review. <!-- 2024 -->"))
    assert "only after review." in in_use(local)[0]


def test_lessons_may_be_parted_by_rules(local, save):
    import_paths(local, save("MEMORY.md", f"Deploys\n---\n{TESTS}\n---\n{PINS}\n---\n{LOGS}\n"))
    assert [(one.trigger, one.text) for one in local.records()] == [("Deploys", one) for one in (TESTS, PINS, LOGS)]


def test_headings_and_front_matter_that_reach_no_lesson_are_counted(local, save):
    text = (
        f"---\nFix: rotate logs\ndescription: Ops\n---\n# Rules\n## Never force push\n## Tests\n{TESTS}\n## Ask\n"
    )
    assert import_paths(local, save("MEMORY.md", text)).skipped == {
        "headings with nothing under them": 2,
        "fields of front matter other than title, tags, description and date": 1,
    }


@pytest.mark.parametrize("day", ["14 March 2024", "Mar 14th, 2024", "2024/03/14", "14.03.2024", "2024-3-14"])
@pytest.mark.parametrize("layout", ["## Deploy of {}\n- Ask.", "---\ndate: {}\n---\n- Ask.", "- **{}**: ask."])
def test_a_date_is_read_in_any_usual_spelling(local, save, day, layout):
    import_paths(local, save("MEMORY.md", layout.format(day)))
    assert local.records()[0].at.date().isoformat() == "2024-03-14"


def test_a_date_that_could_be_read_in_two_ways_is_counted(local, save):
    report = import_paths(local, save("MEMORY.md", "## 03/04/2024\n- Ask.\n## Release 2024.3.1\n- Wait."))
    assert report.skipped == {"dates that are ambiguous or unreadable (write 2031-03-04)": 1}
    assert all(one.at.year > 2024 for one in local.records())


def test_private_text_may_span_several_lessons(local, save):
    import_paths(
        local, save("MEMORY.md", "- Lint first.\n\n<private>\n\n- Locker 12.\n\n</private>\n\n- Test last.\n")
    )
    assert [one.text for one in local.records()] == ["Lint first.", "Test last."]


def rules(memory):
    return sorted(rule.text for rule in memory.rules())


@pytest.mark.parametrize("order", [1, -1])
def test_a_rule_that_moves_to_another_file_stays_and_then_follows_that_file(local, save, order):
    def update(claude, agents):
        import_paths(local, [save("CLAUDE.md", claude), save("AGENTS.md", agents)][::order])
        return rules(local)

    assert update(bullets(TESTS, PINS), bullets(LOGS)) == sorted([TESTS, PINS, LOGS])
    assert update(bullets(PINS), bullets(LOGS, TESTS)) == sorted([TESTS, PINS, LOGS])
    assert update("@AGENTS.md", bullets(LOGS, TESTS, PINS)) == sorted([TESTS, PINS, LOGS])
    assert update("@AGENTS.md", bullets(LOGS, EDITED)) == sorted([EDITED, LOGS])
    before = local.position
    update("@AGENTS.md", bullets(LOGS, EDITED))
    assert local.position == before


def test_two_files_share_a_rule_unless_each_is_for_its_own_folder(local, save):
    for name in ("api/AGENTS.md", "api/CLAUDE.md", "web/AGENTS.md"):
        project = save(name, bullets(TESTS)).parents[1]
    assert [import_paths(local, project).added for _ in range(2)] == [2, 0]
    assert [line for line in local.briefing().prompt().split("\n") if TESTS in line] == [
        f"- In api/: {TESTS}",
        f"- In web/: {TESTS}",
    ]


def test_a_rule_takes_its_new_heading(local, save):
    for heading in ("Without asking", "Ask first", "Ask first"):
        import_paths(local, save("AGENTS.md", f"## {heading}\n- Delete remote branches.\n"))
    assert "- Ask first: Delete remote branches." in local.briefing().prompt()
    assert local.position == 2


def test_striking_through_a_files_last_rule_ends_it(local, save):
    import_paths(local, save("AGENTS.md", bullets(TESTS)))
    import_paths(local, save("AGENTS.md", bullets(f"~~{TESTS}~~")))
    assert rules(local) == []


def test_a_lesson_that_comes_back_is_erased_with_its_earlier_copy(local, save):
    for texts in ((TESTS, PINS), (TESTS,), (TESTS, PINS)):
        import_paths(local, save("AGENTS.md", bullets(*texts)))
    assert rules(local) == sorted([TESTS, PINS])
    local.erase(local.records()[-1], reason="Asked.")
    assert [one.text for one in local.records() if one.text] == [TESTS]


@pytest.mark.parametrize("target", [".rules", "docs/guidelines.md"])
def test_a_link_is_read_by_its_own_name(local, save, tmp_path, target):
    (link := tmp_path / "CLAUDE.md").symlink_to(save(target, bullets(TESTS)))
    import_paths(local, link)
    assert rules(local) == [TESTS]


def test_a_secret_is_masked_when_its_label_is_a_heading_or_comes_before_a_fence(local, save):
    text = "## Staging password\n- Zq81xK7vPw2m\n## Release\n- Zq81xK7vPw2n\n\n"
    text += "The API key:\n\n```\na8Kd93jfLq0Pz7Xw\n```"
    import_paths(local, save("MEMORY.md", text))
    assert in_use(local) == ["[masked]", "Zq81xK7vPw2n", "The API key:\n\n```\n[masked]\n```"]


def test_a_new_heading_sheds_no_limit_and_no_binding_and_asks_nobody(local, save):
    import_paths(local, save("AGENTS.md", f"## Git\n- {TESTS}\n- {PINS}\n- {LOGS}\n"))
    limited, bound, _ = local.records()
    local.rule(limited, "limit", reason="Seen.", conditions=["on release branches"])
    local.bind(bound, commands=["docker pull"])
    before = local.position
    path = save("AGENTS.md", f"## Workflow\n- {TESTS}\n- {PINS}\n- {LOGS}\n")
    import_paths(local.with_key(local.keys.create("bot", role="agent", scopes=["default"]).secret), path)
    assert local.position == before
    assert import_paths(local, path).revised == 1
    assert "on release branches" in local.briefing().prompt()


def test_a_lesson_is_a_rule_for_as_long_as_it_is_among_instructions(local, save):
    def update(claude, notes, order):
        import_paths(local, [save("CLAUDE.md", bullets(*claude)), save("MEMORY.md", bullets(*notes))][::order])
        return rules(local)

    for order in (1, -1):
        assert update([PINS], [LOGS, TESTS], order) == [PINS]
        assert update([PINS, TESTS], [LOGS], order) == [PINS, TESTS]
    assert update([PINS], [LOGS, TESTS], 1) == [PINS]


def test_a_renamed_folder_takes_its_rules_along_and_a_linked_file_serves_both(local, save):
    api = save("api/AGENTS.md", bullets(TESTS)).parent
    import_paths(local, api.parent)
    server = api.rename(api.with_name("server"))
    (web := api.with_name("web")).mkdir()
    (web / "AGENTS.md").symlink_to(server / "AGENTS.md")
    import_paths(local, api.parent)
    before = local.position
    import_paths(local, api.parent)
    assert sorted(rule.meta["topic"] for rule in local.rules()) == ["In server/", "In web/"]
    assert local.position == before


@pytest.mark.parametrize("order", [1, -1])
def test_a_limited_rule_keeps_its_limit_in_another_file(local, save, order):
    import_paths(local, save("CLAUDE.md", bullets(TESTS, PINS)))
    local.rule(local.records()[0], "limit", reason="Seen.", conditions=["on release branches"])
    import_paths(local, [save("CLAUDE.md", bullets(PINS)), save("AGENTS.md", bullets(TESTS))][::order])
    assert "on release branches" in local.briefing().prompt()


def test_a_note_that_is_copied_among_instructions_is_a_rule_only_there(local, save):
    project = save("MEMORY.md", bullets(TESTS)).parent
    save("api/AGENTS.md", bullets(TESTS, PINS))
    import_paths(local, project)
    assert f"In api/: {TESTS}" in local.briefing().prompt()
    save("api/AGENTS.md", bullets(PINS))
    import_paths(local, project)
    assert (rules(local), TESTS in in_use(local)) == ([PINS], True)


def test_a_limited_rule_ends_in_its_folder_though_another_folder_has_it(local, save):
    project = save("api/AGENTS.md", bullets(TESTS, PINS)).parents[1]
    save("web/AGENTS.md", bullets(TESTS))
    import_paths(local, project)
    local.rule(local.records()[0], "limit", reason="Seen.", conditions=["on release branches"])
    save("api/AGENTS.md", bullets(PINS))
    import_paths(local, project)
    assert [one.line for one in local.rules() if one.text == TESTS] == [f"- In web/: {TESTS}"]


@pytest.mark.parametrize("layout", ["## {}\n", "---\ndate: {}\n---\n", "---\ndate: 2023-01-01\n---\n## {}\n"])
def test_a_date_that_is_mended_makes_a_new_version_and_one_that_moves_on_does_not(local, save, layout):
    for day in ("04/03/2024", "2024-03-04", "2024-03-04", "2024-03-05"):
        import_paths(local, save("MEMORY.md", f"{layout.format(day)}- {PINS}\n"))
    assert [(one.version, f"{one.at:%F}") for one in local.records(status="provisional")] == [(2, "2024-03-04")]


def test_a_mended_date_sheds_no_limit(local, save):
    import_paths(local, save("MEMORY.md", f"## 04/03/2024\n- {PINS}\n"))
    local.rule(local.records()[0], "limit", reason="Seen.", conditions=["on release branches"])
    report = import_paths(local, save("MEMORY.md", f"## 2024-03-04\n- {PINS}\n"))
    assert (report.revised, sum(report.skipped.values())) == (0, 1)
