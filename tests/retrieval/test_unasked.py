import pytest


@pytest.mark.parametrize(
    ("independent", "own_word", "offered"), [("harmed", "helped", False), ("helped", "harmed", True)]
)
def test_a_briefing_and_a_reminder_weigh_a_models_own_word_alike(local, independent, own_word, offered):
    lesson = local.interpret("Never run `git push --force`.")
    model = local.acting(trusted_with_outcomes=False)
    for run in range(2):
        local.feedback(lesson, independent, source=f"run-{run}")
    for chat in range(3):
        model.feedback(lesson, own_word, source=f"chat-{chat}")
    assert (lesson in local.briefing()) == offered
    assert (lesson.id in local.remind(command="git push -f").shown) == offered
