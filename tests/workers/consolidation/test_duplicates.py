import pytest

from afterword.workers.consolidation.duplicates import DUPLICATES
from afterword.workers.night.runner import run_night

TWINS = (
    "Always run the tests before deploying.",
    "Run tests before you deploy.",
    "Before a deploy, run the tests.",
)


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
