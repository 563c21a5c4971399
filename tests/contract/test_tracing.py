import pytest

from afterword import InvalidInput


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
        (misled.receipt, memory.actor, "tue", lesson.id)
    ]
