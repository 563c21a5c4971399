import pytest

from afterword import Forbidden


def talk(memory, session, *turns):
    speakers = ("user", "assistant")
    said = [{"text": text, "session": session, "speaker": speakers[n % 2]} for n, text in enumerate(turns)]
    return memory.observe_many(said)


def test_a_statement_goes_with_the_replies_that_repeat_it_and_no_night_brings_it_back(memory):
    first = talk(
        memory,
        "mon",
        "I'm pregnant, due in May.",
        "Congratulations on your pregnancy! How can I help?",
        "Find me a train to Leeds.",
        "The 9:05 from York is direct.",
    )
    later = talk(
        memory,
        "fri",
        "Suggest a restaurant.",
        "Try the Olive Tree. Since you are pregnant, I left out the sushi bars.",
        "My sister is pregnant too, and loves pasta.",
        "Noted. Your parcel is due in May.",
    )
    fact = memory.interpret("The user is expecting a baby in May.", kind="fact", evidence=first[0])
    expected = {first[0].id, first[1].id, later[1].id, fact.id}

    preview = memory.forget(first[0], preview=True)
    assert ({one.id for one in preview.erased}, preview.event) == (expected, None)
    assert [one.id for one in preview.related] == [later[2].id]
    assert memory.get(first[1]).text

    assert {one.id for one in memory.forget(first[0]).erased} == expected
    memory.close_session("mon")
    assert memory.consolidate().ok
    left = " ".join(one.text for one in memory.records() if "sister" not in one.text)
    assert "Leeds" in left
    assert not any(word in left for word in ("pregnan", "baby"))


def test_a_reply_that_says_nothing_of_it_is_kept_and_the_same_words_again_are_not(local):
    said = talk(local, "mon", "I was diagnosed with diabetes.", "Your parcel arrives on Thursday.")
    again = talk(local, "tue", "I've been diagnosed with diabetes.")
    assert {one.id for one in local.forget(said[0]).erased} == {said[0].id, again[0].id}


def test_only_an_admin_may_forget(local):
    agent = local.with_key(local.keys.create("bot", scopes=["default"]).secret)
    with pytest.raises(Forbidden):
        agent.forget(local.observe("I'm pregnant."))


@pytest.mark.parametrize(
    ("statement", "other", "reply"),
    [
        ("I'm allergic to peanuts.", "My son is allergic to peanuts.", "Noted, your son is allergic to peanuts."),
        ("My dog is allergic to peanuts.", "I'm allergic to peanuts.", "Fine."),
        ("I'm allergic to peanuts.", "She is allergic to peanuts.", "Fine."),
        ("I'm allergic to peanuts.", "I'm allergic to walnuts.", "Noted: an allergy to walnuts."),
        ("I'm allergic to peanuts.", "I'm not allergic to peanuts.", "Fine."),
        ("I have type 2 diabetes.", "I have type 1 diabetes.", "Type 1 diabetes calls for insulin."),
        ("I'm allergic to peanuts.", "My son is allergic to peanuts.", "I'll keep peanuts out of his lunches."),
        ("Alexander is allergic to penicillin.", "Alexandra is allergic to penicillin.", "Fine."),
        ("Maria owes Peter 500 euros.", "Peter owes Maria 500 euros.", "Fine."),
        ("I take 5 mg at noon and 10 mg at night.", "I take 10 mg at noon and 5 mg at night.", "Fine."),
        ("My blood type is A+.", "My blood type is A-.", "Fine."),
        ("My card ends in 44710923.", "My card ends in 44710988.", "Fine."),
        ("I was diagnosed with lupus.", "My sister was diagnosed with lupus.", "Sorry that your sister has lupus."),
    ],
)
def test_the_same_of_somebody_else_or_with_other_figures_is_kept_with_its_reply(local, statement, other, reply):
    [said] = talk(local, "mon", statement)
    kept = talk(local, "tue", other, reply)
    forgotten = local.forget(said)
    assert [one.id for one in forgotten.erased] == [said.id]
    assert kept[0].id in [one.id for one in forgotten.related]


@pytest.mark.parametrize(
    "reply",
    ["Like you, your son is allergic to peanuts.", "Given your peanut allergy, cook for your son yourself."],
)
def test_a_reply_about_somebody_else_goes_if_it_tells_of_the_speaker_too(local, reply):
    [said] = talk(local, "mon", "I'm allergic to peanuts.")
    later = talk(local, "tue", "I think my son is allergic to peanuts.", reply, "I am allergic to peanuts!")
    assert {one.id for one in local.forget(said).erased} == {said.id, later[1].id, later[2].id}


@pytest.mark.parametrize(
    "around", ["{}\n", "Hi.\n\n{}", "{} Thanks!", "{}\n\nPlease keep that in mind.", "Sorry to bother you. {}"]
)
def test_what_two_messages_share_beside_their_point_erases_neither(local, around):
    [said] = talk(local, "mon", around.format("I'm pregnant."))
    for other in ("I'm allergic to nuts.", "I'm not pregnant.", "My sister is pregnant."):
        talk(local, other, around.format(other))
    [again] = talk(local, "fri", "I'm pregnant. Find me a train to Leeds.")
    assert {one.id for one in local.forget(said).erased} == {said.id, again.id}


@pytest.mark.parametrize("after", ["", "よろしくお願いします。"])
def test_in_japanese_too_only_the_same_message_goes_with_it(local, after):
    texts = [
        "妊娠しています。",
        "姉が妊娠しています。",
        "妊娠していません。",
        "大阪に住んでいます。",
        "妊娠しています。",
    ]
    said = [talk(local, str(number), text + after)[0] for number, text in enumerate(texts)]
    assert {one.id for one in local.forget(said[0]).erased} == {said[0].id, said[-1].id}


@pytest.mark.parametrize("point", ["I live at 14 Mill Lane in Leeds.", "I'm gay."])
def test_one_sentence_about_the_speaker_is_a_repeat_and_a_courtesy_is_not(local, point):
    [said] = talk(local, "mon", f"Sorry to bother you. {point} I have a question.")
    [again] = talk(local, "tue", f"{point} Which bus goes to the station?")
    talk(local, "wed", "Sorry to bother you.")
    talk(local, "thu", "I have a question. Is it raining?")
    assert {one.id for one in local.forget(said).erased} == {said.id, again.id}


def test_a_statement_in_common_words_is_not_passed_over(local):
    [said] = talk(local, "mon", "I'm using again. Suggest a film.")
    again, reply = talk(
        local, "tue", "I'm using again. Help.", "Sorry that you are using again. Here is a helpline."
    )
    forgotten = local.forget(said)
    assert {again.id, reply.id} <= {one.id for one in (*forgotten.erased, *forgotten.related)}
