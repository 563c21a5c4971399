"""How corrections, versions and feedback move a record's status."""

import pytest

from afterword import Conflict, InvalidInput


def statuses(memory, *records):
    return [memory.get(record).status for record in records]


def test_a_correction_withdraws_all_that_rests_on_it_alone(memory):
    seen = memory.observe("The cache was stale.")
    cause = memory.interpret("Stale caches caused it.", kind="cause", evidence=[seen])
    lesson = memory.interpret("Flush caches.", evidence=[cause])
    correction = memory.correct(seen, reason="It was fresh.")
    assert statuses(memory, seen, cause, lesson) == ["withdrawn"] * 3
    assert (memory.get(lesson).cause.id, memory.get(lesson).cause.text) == (correction.id, "It was fresh.")


def test_what_has_other_evidence_is_disputed_and_so_is_what_rests_on_that(memory):
    one, two = memory.observe("One"), memory.observe("Two")
    fact = memory.interpret("Both", kind="fact", evidence=[one, two])
    lesson = memory.interpret("So", evidence=[fact])
    memory.correct(one, reason="No")
    assert statuses(memory, fact, lesson) == ["disputed"] * 2
    memory.correct(two, reason="Nor this")
    assert statuses(memory, fact, lesson) == ["withdrawn"] * 2


def test_a_replacement_is_shown_beside_the_dispute(memory):
    seen = memory.observe("Down for 20 minutes.", subject="api", at="2020-01-01")
    lesson = memory.interpret("Deploys are risky.", evidence=[seen])
    correction = memory.correct(seen, reason="Misread", text="Down for 2 minutes.")
    replacement = memory.get(correction.replacement)
    assert (replacement.subject, replacement.at, replacement.status) == ("api", seen.at, "recorded")
    assert memory.get(lesson).cause.replacement_text == "Down for 2 minutes."
    assert statuses(memory, seen, lesson) == ["withdrawn", "disputed"]
    memory.correct(replacement, reason="Never down")
    assert statuses(memory, lesson) == ["withdrawn"]


def test_an_outcome_keeps_a_lesson_disputed_until_it_is_corrected_too(memory):
    seen = memory.observe("Seen", session="mon")
    lesson = memory.interpret("Lesson", evidence=[seen])
    outcome = memory.feedback(lesson, "helped", source="run-1")
    memory.correct(seen, reason="No")
    assert statuses(memory, lesson) == ["disputed"]
    memory.correct(outcome, reason="Wrong run")
    assert statuses(memory, lesson) == ["withdrawn"]


def test_withdrawn_evidence_is_refused_and_disputed_evidence_starts_disputed(memory):
    one, two = memory.observe("One"), memory.observe("Two")
    fact = memory.interpret("Both", kind="fact", evidence=[one, two])
    memory.correct(one, reason="No")
    with pytest.raises(Conflict, match="withdrawn"):
        memory.interpret("Lesson", evidence=[one])
    assert memory.interpret("Lesson", evidence=[fact]).status == "disputed"


def test_only_a_revision_with_sound_evidence_ends_a_dispute(memory):
    one, two = memory.observe("One"), memory.observe("Two")
    lesson = memory.interpret("Lesson", evidence=[one, two])
    memory.correct(one, reason="No")
    carried = memory.revise(lesson, "Reworded", reason="Try")
    bare = memory.revise(carried, "Bare", reason="Try", evidence=[])
    with pytest.raises(Conflict):
        memory.revise(bare, "Same again", reason="Try", evidence=[one, two])
    sound = memory.revise(bare, "Sound", reason="Try", evidence=[two])
    assert [carried.status, bare.status, sound.status] == ["disputed", "disputed", "provisional"]


def test_revising_only_the_text_carries_the_rest_over_and_does_not_cascade(memory):
    seen = memory.observe("Seen")
    first = memory.interpret("One", subject="depot", meta={"a": 1}, trigger="When", evidence=[seen])
    dependent = memory.interpret("On top", evidence=[first])
    second = memory.revise(first, "Two", reason="Clearer")
    assert (second.subject, second.meta, second.trigger, second.evidence) == ("depot", {"a": 1}, "When", (seen.id,))
    assert statuses(memory, first, second, dependent) == ["superseded", "provisional", "provisional"]
    assert [(one.version, one.text) for one in memory.history(first)] == [(1, "One"), (2, "Two")]
    with pytest.raises(Conflict, match="stale"):
        memory.revise(first, "Three", reason="Too late")


def test_a_shared_subject_supersedes_nothing(memory):
    facts = [memory.interpret(text, kind="fact", subject="depot") for text in ("Opens at 8.", "Has two docks.")]
    assert statuses(memory, *facts) == ["provisional"] * 2


def test_versions_merge_and_split(memory):
    a, b = memory.interpret("A"), memory.interpret("B")
    merged = memory.interpret("A and B", supersedes=[a, b])
    parts = [memory.interpret(text, supersedes=[merged]) for text in ("Left", "Right")]
    assert memory.get(merged).successors == tuple(part.id for part in parts)
    assert [one.text for one in memory.history(merged)] == ["A", "B", "A and B", "Left", "Right"]


def test_withdrawing_does_not_cascade(memory):
    lesson = memory.interpret("Use the old API.")
    dependent = memory.interpret("On top", evidence=[lesson])
    assert memory.withdraw(lesson, reason="The API is gone.").status == "withdrawn"
    assert statuses(memory, dependent) == ["provisional"]


def test_a_source_counts_once_and_as_harmed_if_any_report_says_so(memory):
    lesson = memory.interpret("Lesson", evidence=[memory.observe("Seen", session="origin")])
    for signal, fields in [
        *[("helped", {"source": "run-1"})] * 3,
        ("helped", {"session": "run-2"}),
        ("helped", {"session": "origin"}),
        *[("helped", {})] * 2,
        ("accepted", {"source": "run-3"}),
    ]:
        memory.feedback(lesson, signal, **fields)
    tally = memory.get(lesson).tally
    assert (tally.helped, tally.harmed, tally.accepted) == (3, 0, 1)

    harm = memory.feedback(lesson, "harmed", source="run-1")
    assert (memory.get(lesson).tally.helped, memory.get(lesson).tally.harmed) == (2, 1)
    memory.correct(harm, reason="Another lesson's run")
    assert (memory.get(lesson).tally.helped, memory.get(lesson).tally.harmed) == (3, 0)
    assert statuses(memory, lesson) == ["provisional"]


def test_a_new_version_earns_its_own_outcomes_unless_only_the_wording_changed(memory):
    first = memory.interpret("One")
    memory.feedback(first, "helped", source="a")
    reworded = memory.revise(first, "One, reworded", reason="Typo", wording_only=True)
    memory.feedback(first, "helped", source="b")
    memory.feedback(reworded, "helped", source="a")
    assert memory.get(reworded).tally.helped == 2
    with pytest.raises(InvalidInput, match="trigger"):
        memory.revise(reworded, "More", reason="Sly", wording_only=True, trigger="Other")
    assert memory.revise(reworded, "Two", reason="New idea").tally.helped == 0


def test_correcting_one_wording_corrects_the_claim(memory):
    first = memory.interpret("One", kind="fact")
    dependent = memory.interpret("On top", evidence=[first])
    memory.correct(memory.revise(first, "One.", reason="Typo", wording_only=True), reason="False")
    assert statuses(memory, first, dependent) == ["withdrawn"] * 2


def test_a_measurement_reaches_the_version_that_the_intervention_tried(memory):
    lesson = memory.interpret("Shorter titles", objective="clicks", guardrails=[("bounces", "down")])
    proposal = memory.observe("Shorten it", kind="proposal", evidence=[lesson])
    memory.feedback(proposal, "accepted")
    change = memory.observe("Shortened", kind="intervention", evidence=[proposal])
    later = memory.revise(lesson, "Much shorter titles", reason="Bolder")
    rise = {"treated": (90, 1000), "baseline": (40, 1000), "design": "randomised"}

    memory.measure(change, metric="shares", **rise)
    memory.measure(change, metric="clicks", **rise | {"design": "before_after"})
    assert memory.get(lesson).tally.helped == 0
    memory.measure(change, metric="clicks", **rise)
    memory.measure(change, metric="clicks", source="a second report", **rise)
    assert (memory.get(lesson).tally.helped, memory.get(later).tally.helped) == (1, 0)
    memory.measure(change, metric="bounces", **rise)
    tally = memory.get(lesson).tally
    assert (tally.helped, tally.harmed, tally.accepted) == (0, 1, 0)


def test_an_intervention_still_happened_when_its_advice_was_wrong(memory):
    lesson = memory.interpret("Lesson")
    change = memory.observe("Changed", kind="intervention", evidence=[lesson])
    memory.correct(lesson, reason="Wrong")
    assert statuses(memory, change) == ["recorded"]


@pytest.mark.parametrize("verdict", ["supported", "limited", "disputed", "inconclusive"])
def test_a_ruling_may_name_any_verdict(local, verdict):
    assert local.rule(local.interpret("Ring ahead."), verdict, reason="Looked into it").status == verdict


def test_saying_where_a_correction_comes_from_does_not_restate_the_wrong_text(memory):
    seen = memory.observe("It was the config.")
    correction = memory.correct(seen, reason="It was DNS.", source="post-mortem", at="2031-03-04")
    assert (correction.source, correction.at.year, correction.replacement) == ("post-mortem", 2031, None)
    assert memory.records(status="recorded") == []
