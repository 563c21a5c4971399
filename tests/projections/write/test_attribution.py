"""A measurement counts only for what it can tell apart, and a lift only for figures that are there."""

import pytest

from afterword import InvalidInput


def tried(memory, lessons, clicks=260):
    change = memory.observe("Half see a new title.", kind="intervention", evidence=lessons)
    figures = {"treated": (clicks, 5_000), "baseline": (200, 5_000)}
    return change, memory.measure(change, metric="clicks", design="randomised", **figures)


@pytest.mark.parametrize(
    ("texts", "status"), [(["Say less."], "supported"), (["Say less.", "Rhyme."], "inconclusive")]
)
def test_lessons_that_were_tried_together_earn_no_support(local, texts, status):
    lessons = [local.interpret(text, objective="clicks") for text in texts]
    for _ in range(8):
        tried(local, lessons)
    local.consolidate()
    assert {local.get(one).status for one in lessons} == {status}


def test_a_concurrent_change_is_added_to_a_measured_intervention_by_a_correction(local):
    change, _ = tried(local, [local.interpret("Say less.", objective="clicks")])
    with pytest.raises(InvalidInput, match="`correct`"):
        local.revise(change, reason="There was a sale.", concurrent_changes=["a sale"])


def test_erasing_bad_measurements_does_not_leave_a_flattering_lift(local):
    lesson = local.interpret("Say less.", objective="clicks")
    measured = [tried(local, [lesson], clicks)[1] for clicks in (260, 100) * 4]
    for one in measured[1::2]:
        local.erase(one, reason="Asked to.")
    local.consolidate()
    assert local.get(local.get(lesson).cause.id).details.get("lift") is None
