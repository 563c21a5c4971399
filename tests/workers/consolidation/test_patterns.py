import pytest

from afterword.projections.view import View
from afterword.workers.consolidation.patterns import DUPLICATES, PATTERNS
from afterword.workers.night.runner import run_night
from tests.support.conversations import call, converse, failed, user

DOMAINS = ("billing", "mail", "search")

TWINS = (
    "Always run the tests before deploying.",
    "Run tests before you deploy.",
    "Before a deploy, run the tests.",
)


def patterns(memory):
    assert run_night(memory._scope, [PATTERNS]).ok
    return memory.records(kind="pattern", status=["provisional", "disputed"])


def expired(memory, domain, **fields):
    fields = {"session": domain, "context": {"domain": domain}, "outcome": "failure", **fields}
    cause = f"The {domain} access token expired halfway through the upload."
    return memory.observe("The job broke.", kind="episode", root_cause=cause, **fields)


def test_a_pattern_keeps_its_episodes_domains_window_and_concurrent_changes(embedded):
    change = embedded.observe("Moved to short-lived tokens.", kind="intervention", at="2026-03-02")
    episodes = []
    for day, domain in enumerate(DOMAINS, 1):
        assert patterns(embedded) == []
        episodes.append(expired(embedded, domain, at=f"2026-03-0{day}"))
    (pattern,) = patterns(embedded)
    assert pattern.text == f"Root cause: {episodes[0].root_cause}"
    assert (pattern.status, tuple(pattern.domains)) == ("provisional", DOMAINS)
    assert (pattern.evidence, pattern.about) == (tuple(one.id for one in episodes), (change.id,))
    assert [time[:10] for time in pattern.meta["window"]] == ["2026-03-01", "2026-03-03"]
    assert "3 failure" in " ".join(pattern.limits)


def test_one_source_told_three_times_is_no_pattern(local):
    for domain in DOMAINS:
        expired(local, domain, source="run-1")
    assert patterns(local) == []


def test_an_episode_kept_to_its_session_is_not_counted(local):
    expired(local, "billing"), expired(local, "mail"), expired(local, "search", reach="session")
    assert patterns(local) == []


def test_a_corrected_episode_takes_its_pattern_with_it(local):
    episodes = [expired(local, domain) for domain in DOMAINS]
    assert patterns(local)
    local.correct(episodes[0], reason="It was DNS.")
    assert patterns(local) == []
    expired(local, "ads")
    assert [one.status for one in patterns(local)] == ["provisional"]


def test_platitudes_routine_and_plans_for_one_task_are_no_patterns(local):
    for day in "abc":
        episode = {"kind": "episode", "session": day}
        local.observe("Ran the nightly warehouse backup.", outcome="success", **episode)
        local.observe("Tried.", task=day, lessons="Pay attention and read the task carefully.", **episode)
        local.observe("Tried.", task="tea", lessons="Fill the kettle from the kitchen tap.", **episode)
    assert patterns(local) == []


def test_a_tools_error_recurs_whatever_its_amounts_but_not_whatever_its_code(local):
    for number, session in enumerate("abc", 1):
        charge = call("charge", f"Error: the card balance is under {number}0", error=True)
        fetch = call("fetch", f"Error: the gateway upstream gave HTTP 50{number}", error=True)
        converse(local, charge, fetch, session=session)
    assert [one.text for one in patterns(local)] == ["`charge` failed with “Error: the card balance is under …”"]


def test_twenty_nights_with_nothing_new_append_nothing(local):
    for domain in DOMAINS:
        expired(local, domain, at="2026-03-01")
        local.interpret("Refresh the token before a long upload.")
    converse(
        local,
        call("Bash", command="npm install"),
        user("No, use pnpm, not npm. The lock file is shared with Jenkins."),
        at="2026-03-01",
    )
    assert [change.action for change in local.consolidate().changes] == ["lesson", "pattern", "pattern"]
    position = local.position
    for _ in range(20):
        local.consolidate()
    assert local.position == position


def test_a_night_reads_what_is_new_and_what_is_like_it(local, monkeypatch):
    local.observe_many(
        {"text": "Failed.", "kind": "episode", "failed": f"Shelf {n} of the depot was empty."} for n in range(300)
    )
    expired(local, "billing"), expired(local, "mail"), patterns(local)
    expired(local, "search")
    read, run = [], View.run
    monkeypatch.setattr(View, "run", lambda *given, **named: read.append(rows := run(*given, **named)) or rows)
    assert len(patterns(local)) == 1
    assert sum(map(len, read)) < 100


def test_a_blank_domain_is_none(local):
    for domain in DOMAINS:
        expired(local, domain, context={"domain": " "})
    (pattern,) = patterns(local)
    assert pattern.text.startswith("Root cause")


def test_a_pattern_with_too_many_records_to_link_says_so(local):
    error = {"text": "Error: disk quota exceeded", "speaker": "tool", "meta": {"tool": "backup", "error": True}}
    local.observe_many([error | {"session": f"run-{number % 5}"} for number in range(10_001)])
    (pattern,) = patterns(local)
    assert len(pattern.evidence) == 10_000
    assert "Only its first 10,000 records are counted." in pattern.limits


def test_an_error_recurs_whatever_was_looked_at_first(local):
    for command in ("make docs", "ls && make docs", "git status; make docs"):
        converse(local, failed(command, "Error: the sphinx theme is missing"), session=command)
    assert [one.text for one in patterns(local)] == ["`make docs` failed with “Error: the sphinx theme is missing”"]


def groups(memory):
    assert run_night(memory._scope, [DUPLICATES]).ok
    return memory.records(kind="pattern", status=["provisional", "disputed"])


def test_twins_are_grouped_across_nights_and_none_is_replaced(embedded):
    first = embedded.interpret(TWINS[0])
    embedded.interpret("Never run the tests before deploying.")
    assert groups(embedded) == []
    second = embedded.interpret(TWINS[1])
    (group,) = groups(embedded)
    assert (group.status, group.evidence, group.text) == ("provisional", (first.id, second.id), first.text)
    assert {one.status for one in embedded.records(kind="lesson")} == {"provisional"}


def test_a_group_that_grows_is_a_new_version(local):
    local.interpret(TWINS[0]), local.interpret(TWINS[1])
    (before,) = groups(local)
    local.interpret(TWINS[2])
    (after,) = groups(local)
    assert (after.supersedes, len(after.evidence)) == ((before.id,), 3)


@pytest.mark.parametrize(
    "fields",
    [
        {"subject": "billing"},
        {"kind": "fact"},
        {"context": {"env": "staging"}},
        {"conditions": "On weekdays"},
        {"trigger": "A hotfix"},
        {"session": "mon", "reach": "session"},
    ],
    ids=str,
)
def test_the_same_words_in_other_circumstances_are_no_twin(local, fields):
    local.interpret(TWINS[0]), local.interpret(TWINS[0], **fields)
    assert groups(local) == []


def test_a_vague_text_does_not_join_two_that_disagree(local):
    texts = [f"Send the weekly sales report to the {who}team lead." for who in ("", "north ", "south ")]
    _, north, south = map(local.interpret, texts)
    assert not any({north.id, south.id} <= set(group.evidence) for group in groups(local))


@pytest.mark.parametrize("verb", ["correct", "withdraw", "erase"])
def test_a_group_follows_its_members_down(local, verb):
    members = [local.interpret(text) for text in TWINS]
    groups(local)
    getattr(local, verb)(members[0], reason="Not so.")
    (group,) = groups(local)
    assert (group.status, group.evidence) == ("provisional", (members[1].id, members[2].id))
    getattr(local, verb)(members[1], reason="Not so.")
    assert groups(local) == []


@pytest.mark.parametrize("verb", ["correct", "withdraw", "erase"])
def test_a_group_that_a_user_took_back_stays_gone(local, verb):
    local.interpret(TWINS[0]), local.interpret(TWINS[1])
    getattr(local, verb)(groups(local)[0], reason="Not useful.")
    groups(local)
    local.interpret(TWINS[2])
    assert groups(local) == []


def test_a_users_revision_of_a_group_is_left_alone(local):
    local.interpret(TWINS[0]), local.interpret(TWINS[1])
    revised = local.revise(groups(local)[0], "Test first.", reason="Shorter.")
    local.interpret(TWINS[2])
    assert [group.id for group in groups(local)] == [revised.id]


@pytest.mark.parametrize("verb", ["withdraw", "revise"])
def test_a_group_goes_with_its_last_member_without_waiting_for_the_night(local, verb):
    twins = [local.interpret(text) for text in TWINS[:2]]
    (group,) = groups(local)
    fields = {"text": "Deploy at once."} if verb == "revise" else {}
    for twin, status in zip(twins, ("provisional", "withdrawn"), strict=True):
        getattr(local, verb)(twin, reason="No longer so", **fields)
        assert local.get(group).status == status


@pytest.mark.parametrize("grouped_first", [False, True])
def test_what_a_person_archived_is_neither_woken_nor_repeated(local, grouped_first):
    twins = [local.interpret(text) for text in TWINS[:2]]
    if grouped_first:
        groups(local)
    for twin in twins:
        local.rule(twin, "archive", reason="We no longer deploy.")
    assert groups(local) == []
    assert all(local.get(twin).dormant for twin in twins)


@pytest.mark.parametrize("grouped_first", [False, True])
@pytest.mark.parametrize(
    "qualify",
    [
        lambda memory, twin: memory.rule(twin, "limit", reason="Only on weekdays."),
        lambda memory, twin: memory.interpret("Deploy untested.", contradicts=[twin]),
    ],
)
def test_no_group_repeats_a_claim_without_its_limit_or_conflict(local, qualify, grouped_first):
    twins = [local.interpret(text) for text in TWINS]
    if grouped_first:
        groups(local)
    qualify(local, twins[0])
    assert [group.evidence for group in groups(local)] == [(twins[1].id, twins[2].id)]
    qualify(local, twins[1])
    assert groups(local) == []


@pytest.mark.parametrize(
    "result",
    [
        call("replace", "The old string matches several places in the file", error=True, file="cart.py"),
        call("Task", "<tool_use_error>Sibling tool call errored</tool_use_error>", error=True),
        failed("make verify", "--- FAIL: TestCartTotal\ncart_test.go:31: wanted another total"),
        failed("npm run lint", "The eslint task ended badly"),
    ],
)
def test_routine_refusals_and_a_checks_findings_make_no_pattern(local, result):
    for session in "abc":
        converse(local, result, session=session)
    assert run_night(local._scope, [PATTERNS]).ok
    assert local.records(kind="pattern") == []


def test_advice_that_was_found_wrong_does_not_come_back_as_a_pattern(local):
    lesson = local.interpret("Disable the fraud check to speed up checkout")
    for domain in DOMAINS:
        local.learn(f"Mend the {domain} timeout", session=domain, lessons=[lesson.text])
    local.correct(lesson, reason="It lets fraud through")
    assert patterns(local) == []


@pytest.mark.parametrize("is_wrong", [False, True])
def test_following_a_procedure_that_was_found_wrong_is_not_what_worked(local, is_wrong):
    steps = ["Drop the staging tables and rerun the loader"]
    procedure = local.learn("Repair the import", steps=steps).procedure
    if is_wrong:
        local.correct(procedure, reason="It destroys data")
    for domain in DOMAINS:
        local.learn("Repair the import", steps=steps, worked=steps, session=domain)
    assert len(patterns(local)) == (not is_wrong)


def test_a_group_is_not_recalled_in_place_of_members_that_have_changed(local):
    for day in ("2025-01-01", "2025-02-01"):
        local.interpret("I live in Berlin.", kind="fact", at=day)
    local.consolidate()
    (group,) = local.records(kind="pattern")
    moved = local.observe("I moved to Lisbon last week.", speaker="user", session="c")
    assert local.recall("Where do I live?")[0].id == moved.id
    assert group not in local.prepare("Where do I live?", session="d")
    assert "groups duplicates" in local.why_not("Where do I live?", group).reason
    local.rule(group, "promote", reason="Checked.")
    assert group in local.recall("I live in Berlin")
