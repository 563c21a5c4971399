def test_an_outcome_with_an_account_adds_one_episode_however_often_it_is_retried(memory):
    lesson = memory.interpret("Bisect first.")
    account = {
        "note": "The history was squashed.",
        "failed": ["git bisect"],
        "context": {"domain": "git"},
        "key": "k",
    }
    feedback = memory.feedback(lesson, "harmed", **account)
    assert memory.feedback(lesson, "harmed", **account).id == feedback.id

    (episode,) = memory.records(kind="episode")
    assert (episode.text, episode.outcome, episode.failed) == (account["note"], "failure", ["git bisect"])
    assert (episode.about, episode.context) == ((lesson.id,), {"domain": "git"})
    assert memory.get(lesson).tally.harmed == 1

    memory.correct(feedback, reason="That was another lesson")
    assert memory.get(episode).status == "withdrawn"


def test_a_bare_outcome_or_a_note_on_a_reaction_adds_none(local):
    lesson = local.interpret("Bisect first.")
    local.feedback(lesson, "helped")
    local.feedback(lesson, "rejected", note="Too slow for my taste")
    assert local.records(kind="episode") == []


def test_the_account_of_a_sessions_own_note_stays_in_that_session(local):
    local.feedback(
        local.interpret("Try the cache.", kind="note", session="mine"), "helped", note="It was the cache"
    )
    (episode,) = local.records(kind="episode")
    assert (episode.reach, episode.session) == ("session", "mine")


def test_replacing_the_feedback_replaces_its_episode(local):
    lesson = local.interpret("Bisect first.")
    feedback = local.feedback(lesson, "harmed", note="It broke the build.")
    for _ in ("once", "and retried"):
        local.correct(feedback, reason="Mixed up", signal="helped", note="It fixed the build.", key="k")
    assert [(one.text, one.outcome, one.status) for one in local.records(kind="episode")] == [
        ("It broke the build.", "failure", "withdrawn"),
        ("It fixed the build.", "success", "recorded"),
    ]
