import subprocess
from pathlib import Path

import pytest

from afterword import Memory
from afterword.importers import import_paths
from afterword.rule_file import marked_part
from afterword.rule_sync import sync, sync_file

PNPM, PUSH, TABS = "Use pnpm, not npm.", "Never run `git push --force`.", "Indent with tabs."
OPENING = "# Shop\n\nOur own words.\n"


class Checkout:
    def __init__(self, memory, folder):
        self.memory, self.folder, self.file = memory, folder, folder / "AGENTS.md"

    def git(self, *words):
        who = ["-c", "user.name=Ana", "-c", "user.email=ana@example.org", "-c", "commit.gpgsign=false"]
        subprocess.run(["git", *who, *map(str, words)], cwd=self.folder, check=True, capture_output=True)

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-m", "Change the rules")

    def publish(self, *, add=None, retire=None):
        for rule in (one for one in self.memory.rules() if one.text == retire):
            self.memory.withdraw(rule, reason="We moved")
        if add:
            self.memory.interpret(add, pinned=True)
        self.sync()
        self.commit()

    def pull(self, other):
        """Gives the verb of each line that the sync then tells."""
        self.git("pull", "--ff-only", other.folder, "main")
        return [line.split()[1] for line in self.sync()]

    def replace(self, old, new):
        self.file.write_bytes(self.file.read_bytes().replace(old.encode(), new.encode()))

    def sync(self, **options):
        return sync(self.memory, self.folder, **options)

    @property
    def lines(self):
        return marked_part(self.file.read_bytes().decode()).items

    @property
    def rules(self):
        return sorted(rule.text for rule in self.memory.rules())


@pytest.fixture
def ana(local, tmp_path, scope):
    checkout = Checkout(local.acting(scope=scope), tmp_path / "shop")
    checkout.folder.mkdir()
    checkout.file.write_text(OPENING)
    for text in (PNPM, PUSH):
        checkout.memory.interpret(text, pinned=True)
    assert checkout.sync() == []
    assert checkout.file.read_text() == OPENING
    sync_file(checkout.memory, checkout.folder, start=True)
    checkout.git("init", "-b", "main")
    checkout.commit()
    return checkout


@pytest.fixture
def joins(ana, tmp_path, scope):
    """Makes a teammate, who has a clone and a scope of their own."""

    def joins(name):
        ana.git("clone", ".", tmp_path / name)
        mate = Checkout(ana.memory.acting(scope=f"{scope}-{name}"), tmp_path / name)
        mate.sync()
        return mate

    return joins


def test_rules_go_to_the_file_and_leave_the_rest_of_it_alone(ana):
    ana.replace("\n", "\r\n")
    ana.file.write_bytes(ana.file.read_bytes() + b"Last words")
    ana.memory.withdraw(ana.memory.rules()[0], reason="We moved")
    ana.memory.interpret(f"{TABS}\n<!-- /afterword:rules -->", pinned=True)
    assert ana.sync(take=False) == []
    written = ana.file.read_bytes()
    assert ana.lines == [PUSH, f"{TABS} <!-- /afterword:rules -->"]
    assert written.startswith(OPENING.replace("\n", "\r\n").encode())
    assert written.endswith(b"-->\r\nLast words")
    assert written.count(b"\n") == written.count(b"\r\n")
    assert (ana.sync(), ana.file.read_bytes()) == ([], written)


def test_each_change_from_the_file_is_made_and_told_once(ana):
    ana.replace(f"- {PUSH}\n", "* Indent\n  with tabs.\n")
    ana.replace("not npm", "not yarn")
    assert (ana.sync(take=False), ana.rules) == ([], [PUSH, PNPM])
    assert [line.split()[1] for line in ana.sync()] == ["changed", "retired", "added"]
    assert ana.rules == [TABS, "Use pnpm, not yarn."]
    assert {rule.said_by for rule in ana.memory.rules()} == {"AGENTS.md"}
    assert ana.sync() == []
    ana.replace("- Use", f"- {PUSH}\n- Use")
    assert "added" in ana.sync()[0]


@pytest.mark.parametrize("edit", ["", "- Never run `git push --force` on Fridays.\n"])
def test_the_file_neither_lifts_nor_changes_a_binding_rule(ana, edit):
    ana.memory.bind(ana.memory.rules()[1], "deny")
    ana.replace(f"- {PUSH}\n", edit)
    assert len(ana.sync()) == 1
    assert ana.lines == [PNPM, PUSH]
    assert ana.memory.remind(command="git push -f").decision == "deny"
    assert len(ana.memory.review_queue()) == bool(edit)


def test_with_an_agents_key_the_file_only_suggests(ana):
    ana.memory = ana.memory.acting(trusted_with_outcomes=False)
    ana.replace(PUSH, TABS)
    assert len(ana.sync()) == 2
    assert (ana.rules, ana.lines) == ([PUSH, PNPM], [PNPM, TABS, PUSH])


def test_an_older_version_of_the_file_ends_no_rule_and_brings_none_back(ana):
    ana.memory.erase(ana.memory.rules()[0], reason="Asked to")
    ana.memory.interpret(TABS, pinned=True)
    ana.sync()
    ana.git("stash")
    assert ana.sync() == []
    assert ana.rules == sorted(ana.lines) == [TABS, PUSH]


def test_a_teammates_changes_come_through_git_and_spare_what_they_never_had(ana, tmp_path, scope):
    ana.git("clone", ".", tmp_path / "theirs")
    with Memory.open(tmp_path / "their-store", scope=f"{scope}-ben") as theirs:
        ben = Checkout(theirs, tmp_path / "theirs")
        assert len(ben.sync()) == 2
        theirs.withdraw(theirs.rules()[0], reason="We moved")
        theirs.interpret("Squash before merging.", pinned=True)
        ben.sync()
        ben.commit()
    ana.memory.interpret(TABS, pinned=True)
    ana.sync()
    ana.git("stash")
    ana.git("pull", "--ff-only", ben.folder, "main")
    assert [line.split()[1] for line in ana.sync()] == ["retired", "added", "lacked"]
    assert ana.rules == sorted(ana.lines) == [TABS, PUSH, "Squash before merging."]


def test_no_transcript_secret_or_path_of_this_machine_goes_into_the_file(ana):
    said = ana.memory.observe("ugh, as I told Ben at lunch, leave vendor alone", speaker="user")
    ana.memory.interpret(f"Leave {ana.folder}/vendor/ alone.", evidence=said, quote=said.text, pinned=True)
    for text in (f"Read {Path.home()}/notes.md.", "Use /Users/ben/bin/go.", "Log in with password=hunter2hunter2"):
        ana.memory.interpret(text, pinned=True)
    assert len(sync_file(ana.memory, ana.folder, start=True)) == 2
    assert ana.lines == [PNPM, PUSH, "Leave vendor/ alone.", "Read ~/notes.md."]
    assert "lunch" not in ana.file.read_text()
    assert (ana.sync(), len(ana.rules)) == ([], 6)


def test_importing_the_file_doubles_no_rule_in_either_direction(ana):
    ana.replace("Our own words.", TABS)
    import_paths(ana.memory, ana.file)
    assert (ana.sync(), ana.rules, ana.lines) == ([], [TABS, PUSH, PNPM], [PNPM, PUSH])


@pytest.mark.parametrize(("old", "new"), [("- Use", "<<<<<<< HEAD\n- Use"), ("<!-- /afterword", "<!-- afterword")])
def test_a_damaged_file_is_left_as_it_is_and_the_person_is_told(ana, old, new):
    ana.replace(old, new)
    before = ana.file.read_bytes()
    assert "is not synced" in ana.sync()[0]
    assert (ana.file.read_bytes(), ana.rules) == (before, [PUSH, PNPM])


def test_indenting_the_list_changes_no_rule(ana):
    sync_file(ana.memory, ana.folder, start=True)
    ana.replace("\n- ", "\n  - ")
    assert (ana.sync(), ana.rules) == ([], [PUSH, PNPM])


@pytest.mark.parametrize("line", ["- ~~{}~~", "- ~~{}~~ (dropped)", "<!--\n- {}\n-->", "- <!-- {} -->"])
def test_a_line_that_is_struck_or_commented_out_retires_its_rule_and_stays(ana, line):
    sync_file(ana.memory, ana.folder, start=True)
    ana.replace(f"- {PNPM}", line.format(PNPM))
    assert "retired" in ana.sync()[0]
    assert (ana.sync(), ana.rules) == ([], [PUSH])
    assert line.format(PNPM) in ana.file.read_text()


@pytest.mark.parametrize(
    "lead_in", ["Never do these:", "**In the frontend:**", "### Don'ts", "### Only in legacy/"]
)
def test_a_lead_in_stops_the_sync_and_is_named(ana, lead_in):
    sync_file(ana.memory, ana.folder, start=True)
    ana.replace(PUSH, f"{PUSH}\n\n{lead_in}\n- Delete migrations.")
    assert lead_in in ana.sync()[0]
    assert ana.rules == [PUSH, PNPM]


def test_what_a_person_says_of_themselves_or_of_a_login_stays_out_of_the_file(ana):
    said = ["I'm on antidepressants.", "my phone is 555-0142.", "log in to staging as admin / Winter2026!"]
    for text in (*said, "sign in with SSO.", "pin Node to 20.11."):
        ana.memory.observe(f"Remember: {text}", speaker="user", session="mon")
    assert len(ana.memory.quote_rules("mon").pinned) == 5
    sync_file(ana.memory, ana.folder, start=True)
    assert [line.partition(" (said")[0] for line in ana.lines[2:]] == ["sign in with SSO.", "pin Node to 20.11."]


def test_a_doubt_about_a_rule_is_no_part_of_its_line_in_the_file(ana):
    ana.memory.rule(ana.memory.rules()[0], "dispute", reason="We may go back")
    assert (ana.sync(), ana.lines) == ([], [PNPM, PUSH])
    ana.replace(f"- {PNPM}\n", "")
    ana.sync()
    assert ana.rules == [PUSH]


def test_a_teammate_follows_a_rule_that_is_added_taken_back_and_added_again(ana, joins):
    ben = joins("ben")
    for change, told in [({"add": TABS}, "added"), ({"retire": TABS}, "retired")] * 2:
        ana.publish(**change)
        assert ben.pull(ana) == [told]
        assert (ben.rules, ben.file.read_text()) == (ana.rules, ana.file.read_text())


def test_a_rule_that_ended_here_is_not_revived_by_a_teammate_who_has_yet_to_hear(ana, joins):
    ben = joins("ben")
    ben.memory.withdraw(ben.memory.rules()[0], reason="We moved")
    ana.publish(add=TABS)
    ben.pull(ana)
    assert ben.rules == sorted(ben.lines) == [TABS, PUSH]


def test_a_teammates_deletion_of_a_wrapped_line_is_followed(ana, joins):
    ana.replace(f"- {PNPM}", "1. Use pnpm,\n   not npm.")
    ana.commit()
    ben = joins("ben")
    ana.publish(retire=PNPM, add="Be brief.")
    assert (ben.pull(ana), ben.rules) == (["retired", "added"], ana.rules)


def test_a_version_from_before_somebody_joined_ends_no_rule_and_brings_none_back(ana, joins):
    ana.publish(retire=PUSH)
    ana.publish(retire=PNPM, add=PUSH)
    ben = joins("ben")
    for version in ("HEAD~1", "HEAD~1", "main"):
        ben.git("checkout", "-f", version)
        assert (ben.sync(), ben.rules, ben.file.read_text()) == ([], [PUSH], ana.file.read_text())


def test_a_line_that_is_wrapped_with_no_indent_is_read_whole(ana):
    ana.replace(PUSH, f"{PUSH}\n- Delete the database\nonly when Dana agrees.")
    ana.sync()
    assert "Delete the database only when Dana agrees." in ana.rules


def test_a_lead_in_that_is_an_item_stops_the_sync(ana):
    ana.replace(PUSH, f"{PUSH}\n- Never do these:\n- Push to main.")
    assert ("Never do these" in ana.sync()[0], ana.rules) == (True, [PUSH, PNPM])


def test_markers_in_a_code_block_are_an_example(ana):
    ana.file.write_text(example := f"```markdown\n{ana.file.read_text().replace(PNPM, TABS)}```\n")
    assert (ana.sync(), ana.rules, ana.file.read_text()) == ([], [PUSH, PNPM], example)


def test_our_heading_makes_no_rule_of_what_follows_the_marked_part(ana):
    ana.file.write_text(f"{ana.file.read_text()}\nThe logo is in docs/logo.svg.\n")
    import_paths(ana.memory, ana.file)
    assert ana.rules == [PUSH, PNPM]


def test_a_rule_that_a_line_cannot_hold_or_that_came_from_another_file_is_kept_out_and_named(ana):
    (private := ana.folder / "CLAUDE.local.md").write_text("- Always test against the account of Maria.")
    import_paths(ana.memory, private)
    ana.memory.revise(ana.memory.rules()[-1], "Always test against Maria's account.", reason="Shorter")
    ana.memory.interpret("Do not deploy.", pinned=True, valid_until="2099-01-01")
    ana.memory.interpret("~~Old~~ - never use strike-through.", pinned=True)
    assert len(sync_file(ana.memory, ana.folder, start=True)) == 3
    assert (ana.sync(), len(ana.rules), ana.lines) == ([], 5, [PNPM, PUSH])


def test_a_note_under_a_rule_is_no_part_of_it(ana):
    ana.replace(PUSH, f"{PUSH}\nKeep this list short.")
    assert ("Keep this list short." in ana.sync()[0], ana.rules) == (True, [PUSH, PNPM])


def test_a_rule_that_is_retired_after_a_conflict_stays_retired(ana, joins):
    ben = joins("ben")
    ben.publish(retire=PNPM)
    ana.publish(add=TABS)
    ana.git("fetch", ben.folder, "main")
    ana.git("reset", "--hard", "FETCH_HEAD")
    ana.replace(PUSH, f"{PUSH}\n- {TABS}")  # as a rebase leaves it, with Ben's stamp
    ana.commit()
    ana.publish(retire=TABS)
    assert ana.rules == ana.lines == [PUSH]


@pytest.mark.parametrize(("change", "verb"), [({"add": TABS}, "retired"), ({"retire": PUSH}, "added")])
def test_a_revert_undoes_a_change_for_everyone(ana, joins, change, verb):
    ben, before = joins("ben"), ana.rules
    ana.publish(**change)
    ben.pull(ana)
    ana.git("revert", "--no-edit", "HEAD")
    assert [line.split()[1] for line in ana.sync()] == ben.pull(ana) == [verb]
    assert ana.rules == ben.rules == sorted(ana.lines) == before
    assert ana.sync() == ben.sync() == []


def test_a_revert_is_followed_once_and_not_again_after_a_stash(ana):
    ana.publish(add=TABS)
    ana.git("revert", "--no-edit", "HEAD")
    ana.sync()
    ana.memory.interpret(TABS, pinned=True)
    ana.sync()
    ana.git("stash")
    assert ana.sync() == []
    assert TABS in ana.rules


def test_a_revert_brings_back_no_erased_rule(ana):
    ana.memory.erase(ana.memory.rules()[0], reason="Asked to")
    ana.publish()
    ana.git("revert", "--no-edit", "HEAD")
    ana.sync()
    assert ana.rules == list(ana.lines) == [PUSH]


@pytest.fixture
def colleague(ana, tmp_path, monkeypatch):
    """Has a clone and a machine of their own, but the same store and scope."""

    class Elsewhere(Checkout):
        def sync(self):
            with monkeypatch.context() as another_machine:
                another_machine.setenv("AFTERWORD_CACHE", str(tmp_path / "their-cache"))
                return super().sync()

    ana.git("clone", ".", tmp_path / "theirs")
    checkout = Elsewhere(ana.memory, tmp_path / "theirs")
    assert checkout.sync() == []
    return checkout


@pytest.mark.parametrize("verb", ["erase", "withdraw", "unpin"])
def test_a_teammate_on_the_same_store_revives_no_rule_from_a_file_that_is_behind(ana, colleague, verb):
    ana.publish(add=TABS)
    colleague.git("pull", "--ff-only", ana.folder, "main")
    getattr(ana.memory, verb)(ana.memory.rules()[-1], reason="We moved")
    assert (len(colleague.sync()), ana.rules, colleague.lines) == (1, [PUSH, PNPM], [PNPM, PUSH])


def test_two_on_one_store_write_the_same_file_and_keep_a_rule_with_a_path(ana, colleague):
    ana.publish(add=TABS)
    ana.memory.observe("Lunch is at noon.")
    colleague.sync()
    assert colleague.file.read_text() == ana.file.read_text()

    ana.publish(add=f"Leave {ana.folder}/vendor/ alone.")
    colleague.git("checkout", "-f")
    colleague.git("pull", "--ff-only", ana.folder, "main")
    colleague.sync()
    assert "Leave vendor/ alone." in colleague.lines
