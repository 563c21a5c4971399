import pytest

from afterword import InvalidInput, NotFound


def test_diff_lists_new_beliefs_and_changes_of_status(memory):
    seen = memory.observe("Seen")
    doubted, _steady = memory.interpret("Doubted", evidence=[seen]), memory.interpret("Steady")
    memory.feedback(doubted, "helped", source="run-1")
    start = memory.position
    memory.feedback(_steady, "used")
    memory.observe("Not a belief")
    memory.correct(seen, reason="No")
    middle = memory.position
    memory.interpret("New", kind="fact")
    assert [(one.text, one.was, one.status) for one in memory.diff(start)] == [
        ("Seen", "recorded", "withdrawn"),
        ("Doubted", "provisional", "disputed"),
        ("New", None, "provisional"),
    ]
    assert len(memory.diff(start, middle)) == 2
    with pytest.raises(InvalidInput, match="after the end"):
        memory.diff(middle, start)


def test_exposures_are_the_recalls_from_before_it_was_found_wrong(memory):
    seen = memory.observe("The kettle blew the fuse.")
    lesson = memory.interpret("Unplug the heater before boiling water.", evidence=[seen])
    memory.feedback(lesson, "helped", source="run-1")
    misled = memory.recall("Should I unplug the heater?", k=1, session="tue")
    assert memory.exposures(seen) == []
    memory.correct(seen, reason="It was the toaster.")
    assert lesson in memory.recall("Should I unplug the heater?")
    assert [(one.receipt, one.actor, one.session, one.record) for one in memory.exposures(seen)] == [
        (misled.receipt, memory.actor, "tue", lesson.id),
        (misled.receipt, memory.actor, "tue", seen.id),  # in the lesson's bundle
    ]


def test_a_diff_takes_in_its_first_day_and_tells_each_step(memory):
    said = memory.observe_many([{"text": f"Line {n}.", "speaker": "Dana"} for n in range(3)])
    lesson = memory.interpret("Ship on Tuesdays.")
    memory.rule(lesson, "promote", reason="It works.")
    start = memory.position
    memory.erase(subject="Dana", reason="Asked.")
    memory.rule(lesson, "dispute", reason="It failed.")
    memory.rule(lesson, "promote", reason="That was the weather.")

    belief, *blank = memory.diff(start)
    assert [(one.status, one.cause.text) for one in belief.transitions] == [
        ("disputed", "It failed."),
        ("supported", "That was the weather."),
    ]
    assert [one.id for one in blank] == [one.id for one in said]
    day = lesson.recorded_at.date()
    assert [one.id for one in memory.diff(day)] == [one.id for one in memory.diff(str(day), "now")] == [lesson.id]


def test_a_time_as_a_table_prints_it_takes_in_its_event(memory):
    said = memory.observe("The depot opens at eight.")
    for printed in (f"{said.recorded_at:%d %b %Y, %H:%M:%S}", f"{said.recorded_at:%Y-%m-%d %H:%M}", "now"):
        assert memory.get(said, as_of=printed) == said
    with pytest.raises(InvalidInput, match="position 2521"):
        memory.get(said, as_of="2,521")


def test_records_are_found_by_their_words_their_speaker_and_their_actor_in_any_case(memory):
    spoken = memory.observe("Моя Встреча moved; 100% sure.", speaker="Dana Okoro", session="a")
    about = memory.observe('The "session" is at_ten.', subject="staff-77")
    memory.alias("staff-77", "Dana Okoro")
    for asked, found in [
        ({"text": "встреча MOVED"}, [spoken]),
        ({"text": "%"}, [spoken]),
        ({"text": "session"}, [about]),
        ({"text": '"session" t_t'}, [about]),
        ({"text": "moved ten"}, []),
        ({"person": "staff-77"}, [spoken, about]),
        ({"person": "dana okoro", "text": "ten"}, [about]),
        ({"actor": "TESTER"}, [spoken, about]),
    ]:
        assert memory.records(**asked) == found, asked


def test_a_recall_is_followed_up_through_its_bundles_and_every_later_change(memory):
    tests = memory.observe_many([{"text": f"Trial {n} went well."} for n in range(2)])
    lesson = memory.interpret("Warm the oven first.", evidence=tests)
    procedure = memory.interpret("Bake sourdough.", kind="procedure", steps=["Knead"], evidence=[lesson])
    found = memory.recall("How do I bake sourdough?", kinds="procedure")
    memory.cite(found.receipt, f"[lesson · {lesson.short_id}]")
    memory.feedback(lesson, "used")
    memory.feedback(lesson, "harmed", receipt=found.receipt)
    for n, test in enumerate(tests):
        memory.correct(test, reason=f"Fault {n}.")
    memory.rule(lesson, "promote", reason="Sound anyway.")
    memory.challenge(lesson, "Not a gas oven.")
    memory.revise(lesson, "Warm the stone first.", reason="Sharper.")

    hit, member = memory.follow_up(found.receipt).records
    assert (hit.id, member.id, member.score, member.signals) == (procedure.id, lesson.id, None, ("used", "harmed"))
    assert [one.text for one in member.since] == [
        "Fault 0.",
        "Fault 1.",
        "Sound anyway.",
        "Not a gas oven.",
        "Sharper.",
    ]
    assert (member.found_wrong, member.since[-1].replacement_text) == (True, "Warm the stone first.")
    assert [one.id for one in memory.receipts(record=lesson)] == [found.receipt]
    assert lesson.id in {one.record for one in memory.exposures(tests[0], as_of=found.position + 5)}
    with pytest.raises(NotFound, match="not been made yet"):
        memory.follow_up(found.receipt, as_of=procedure.recorded_at)
    memory.erase(lesson, reason="Asked.")
    assert [one.status for one in memory.follow_up(found.receipt).records][1] == "erased"


def test_impact_and_exposures_follow_a_record_through_a_rewording(memory):
    seen = memory.observe("The vendor alows 100 requests a second.")
    lesson = memory.interpret("Send the vendor at most 100 requests a second.", evidence=[seen])
    memory.recall("How many requests does the vendor take?")
    reworded = memory.revise(seen, "The vendor allows 100 requests a second.", wording_only=True, reason="A typo.")
    assert [one.id for one in memory.impact(reworded)] == [lesson.id]
    memory.correct(reworded, reason="It is 10.")
    assert {one.record for one in memory.exposures(reworded)} == {seen.id, lesson.id}


def test_the_impact_of_a_replacement_takes_in_what_rested_on_the_wrong_record(memory):
    seen = memory.observe("The cache was down on Monday.")
    lesson = memory.interpret("Add a fallback.", evidence=[seen])
    correction = memory.correct(seen, reason="It was DNS.", text="DNS was down on Monday.")
    assert [one.id for one in memory.impact(correction.replacement)] == [lesson.id]
