import json

import pytest

from afterword import NotFound
from afterword.mcp.tools import Get


def test_what_responds_to_one_record_can_be_listed(memory):
    lesson, other = (memory.interpret(text) for text in ("Restart the cache.", "Warm the cache."))
    memory.challenge(lesson, "It was a quiet week.")
    memory.challenge(other, "It is never cold.")
    memory.feedback(lesson, "used")
    assert [one.kind for one in memory.events(about=lesson.short_id)] == ["defeater", "feedback"]
    assert [one.text for one in memory.records(kind="defeater", about=lesson.id)] == ["It was a quiet week."]
    (shown,) = json.loads(Get(record=lesson.id).run(memory))["latest_challenges"]
    assert "quiet week" in str(shown)
    with pytest.raises(NotFound):
        memory.records(about="99-abcdef")


def test_responses_are_listed_for_any_wording_and_with_no_kind_named(memory):
    lesson = memory.interpret("Retry twice.")
    memory.challenge(lesson, "It doubles the load.")
    reworded = memory.revise(lesson, "Retry two times.", reason="Clearer", wording_only=True)
    assert [one.text for one in memory.records(about=reworded)] == ["It doubles the load."]
