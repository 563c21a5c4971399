def test_a_reminder_names_no_rival_that_is_confined_to_another_session(embedded):
    lesson = embedded.interpret("Run `kubectl apply` after the smoke tests.")
    embedded.interpret("A private hunch", kind="note", session="mine", contradicts=[lesson])
    mine, theirs = (embedded.remind(command="kubectl apply", session=name) for name in ("mine", "theirs"))
    assert mine.shown == theirs.shown == (lesson.id,)
    assert ("hunch" in mine.text, "hunch" in theirs.text) == (True, False)
    assert [embedded.prompt(one.receipt) for one in (mine, theirs)] == [mine.text, theirs.text]


def test_a_reminder_keeps_the_caveats_of_earlier_versions_unless_they_were_wrong(embedded):
    first = embedded.interpret("Run `kubectl apply` after the smoke tests.")
    embedded.challenge(first, "The smoke tests are flaky.")
    second = embedded.revise(first, "Run `kubectl apply` after all the tests.", reason="Stricter")
    assert "flaky" in embedded.remind(command="kubectl apply").text
    embedded.correct(second, reason="Wrong order", text="Run `kubectl apply` before the tests.")
    assert "flaky" not in embedded.remind(command="kubectl apply").text


def test_a_reminder_keeps_a_conflict_whose_other_side_was_revised_but_not_if_it_was_wrong(embedded):
    rival = embedded.interpret("Deploy by hand.")
    embedded.interpret("Run `kubectl apply` after the smoke tests.", contradicts=[rival])
    embedded.revise(rival, "Deploy by hand, in pairs.", reason="Safer")
    assert "IN CONFLICT with: Deploy by hand, in pairs." in embedded.remind(command="kubectl apply").text
    embedded.correct(rival, reason="Never so")
    assert "IN CONFLICT" not in embedded.remind(command="kubectl apply").text


def test_a_past_reminder_marks_an_erased_lesson_in_its_place(embedded):
    kept = embedded.interpret("Run `kubectl apply` after the smoke tests.")
    gone = embedded.interpret("Ask Dana before `kubectl apply`.")
    shown = embedded.remind(command="kubectl apply")
    expected = shown.text
    for lesson in (gone, kept):
        embedded.erase(lesson, reason="Asked")
        expected = expected.replace(f"(provisional) {lesson.text}", "(erased)")
        assert embedded.prompt(shown.receipt) == expected != shown.text
