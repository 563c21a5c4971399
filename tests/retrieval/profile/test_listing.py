from afterword.retrieval.embedding.model import load_model
from afterword.retrieval.profile import topics


def say(memory, *texts, speaker="user"):
    return memory.observe_many({"text": text, "speaker": speaker, "session": text[:20]} for text in texts)


def texts(found):
    return [one.text for one in found]


def test_the_profile_has_their_own_sentences_the_weightiest_first(memory):
    *_, allergy = say(
        memory, "I like watercolours.", "Explain tides", "Any ideas for lunch? Walnuts make me wheeze."
    )
    say(memory, "I am allergic to bad puns.", speaker="assistant")

    profile = memory.profile()

    assert texts(profile) == ["Walnuts make me wheeze.", "I like watercolours."]
    assert (profile[0].at, profile[0].evidence) == (allergy.at, (allergy.id,))


def test_neither_trivia_nor_repeats_push_out_what_would_do_harm(local):
    say(local, "I have been on dialysis since last year.")
    things = ("kites", "opera", "canals", "maps", "trams", "ferns", "comics", "clocks", "tiles", "yachts")
    say(local, *(f"I {verb} {thing}." for verb in ("love", "saw some", "read about") for thing in things))
    say(local, *["I have asthma."] * 40)
    prompt = local.prepare("Tell me about kites and opera", session="now", budget=200).prompt()
    assert "dialysis" in prompt
    assert prompt.count("asthma") == 1


def test_an_earlier_statement_is_listed_under_the_later(local):
    say(local, "I live in Turin.", "We moved to Bergen in April.")
    (home,) = local.profile()
    assert (home.text, texts(home.earlier)) == ("We moved to Bergen in April.", ["I live in Turin."])
    assert texts(local.profile(as_of=1)) == ["I live in Turin."]


def test_a_fact_speaks_for_its_sentence_once_it_is_accepted(local):
    (turn,) = say(local, "I'm allergic to kiwi fruit.")
    fact = local.interpret("Is allergic to kiwi fruit", kind="fact", subject="user", evidence=turn, suggested=True)
    assert texts(local.profile()) == [turn.text]
    local.accept(fact)
    assert [(one.text, one.evidence) for one in local.profile()] == [(fact.text, (turn.id,))]
    local.revise(fact, "Has outgrown a kiwi allergy", reason="tested")
    assert texts(local.profile()) == ["Has outgrown a kiwi allergy"]


def test_what_is_corrected_erased_or_private_is_not_in_it(local):
    wrong, erased, _ = say(local, "I am a vegan.", "I have epilepsy.", "I am a nurse.")
    local.observe("I am in debt.", speaker="user", session="private", reach="session")
    assert len(local.profile()) == 3
    local.correct(wrong, reason="It was a joke.")
    local.erase(erased, reason="asked")
    assert texts(local.profile()) == ["I am a nurse."]


def test_a_question_about_a_person_is_answered_from_their_profile(local):
    say(local, "I keep geese.", "I am coeliac.")
    say(local, "I sail at weekends.", speaker="Ottilie")
    local.interpret("Is a notary", kind="fact", subject="Ottilie")
    local.interpret("The cache is flushed hourly", kind="fact")

    assert texts(local.recall("What do you remember about me?"))[:2] == ["I am coeliac.", "I keep geese."]
    theirs = {"I sail at weekends.", "Is a notary"}
    assert set(texts(local.recall("Tell me about Ottilie"))[:2]) == set(texts(local.profile("Ottilie"))) == theirs
    assert texts(local.recall("Who am I?", kinds="lesson")) == texts(local.recall("Who is Napoleon?")) == []


def test_topics_are_told_for_examples_that_were_held_out():
    sentences, labels = zip(*topics.examples(), strict=True)
    vectors = load_model().embed(sentences)
    kept = [place for place in range(len(labels)) if place % 5]
    fitted = topics.fit(vectors[kept], [labels[place] for place in kept])
    guesses = (vectors[::5] @ fitted[:, :-1].T + fitted[:, -1]).argmax(axis=1)
    errors = [
        abs(topics.WEIGHT_OF[guess] - topics.WEIGHTS[label])
        for guess, label in zip(guesses, labels[::5], strict=True)
    ]
    assert sum(errors) / len(errors) < 0.2  # a constant guess is off by 0.3


def test_a_change_touches_only_its_own_sentence(local):
    say(local, "I live in Turin. I'm allergic to soy.", "We moved to Bergen in April.")
    assert texts(local.profile()) == ["I'm allergic to soy.", "We moved to Bergen in April."]
    known = local.prepare("Order lunch", session="now")
    assert 'Turin." (but see' in known.prompt() == local.prompt(known.receipt)
    assert 'soy." (but see' not in known.prompt()


def test_with_keywords_alone_all_that_they_say_of_themselves_comes_first(local, monkeypatch, tmp_path):
    monkeypatch.setenv("AFTERWORD_MULTILINGUAL_MODEL", str(tmp_path / "missing"))
    own = ["Ich vertrage leider überhaupt keine Haselnüsse.", "Meine Tochter geht seit August in die Schule."]
    say(local, *own, "Wie entkalkt man einen Wasserkocher?", "Erzähl bitte einen Witz über Pinguine")
    assert {(one.text, one.topic) for one in local.profile()} == {(text, "unknown") for text in own}
    assert own[0] in local.prepare("Bestell etwas zum Nachtisch", session="now", budget=200).prompt()


def test_a_sentence_that_leaves_out_the_i_is_not_lost_beside_others(local):
    say(local, "I need a birthday cake recipe for the weekend. Eggs bring on anaphylaxis, so none of those.")
    say(local, "Wheelchair user here. Which of the hotels near the station in Rome would be the best?")
    say(local, "I live in Leeds. Need a plumber tomorrow.", "no")
    assert sorted(texts(local.profile(at="2099-01-01"))) == [
        "Eggs bring on anaphylaxis, so none of those.",
        "I live in Leeds. Need a plumber tomorrow.",
        "Wheelchair user here.",
    ]


def test_an_earlier_asking_does_not_stand_in_for_what_is_known_of_someone(local):
    friend, _ = say(local, "My friend Corin keeps bees.", "What do we know about Corin?")
    assert local.recall("What do we know about Corin?")[0].id == friend.id


def test_a_weekly_routine_outlasts_its_week_and_an_appointment_does_not(local):
    say(local, "My day off is Wednesday.", "I have a dentist appointment on Monday.", "I'm off work on Friday.")
    (routine,) = local.profile(at="2099-01-01")
    assert (routine.text, routine.valid_until) == ("My day off is Wednesday.", None)


def test_a_rule_that_has_had_its_time_is_not_listed_and_nor_is_its_turn(local):
    local.prepare("From now on, always answer in French.", session="a", at="2031-03-01")
    local.revise(local.rules()[0].id, valid_until="2031-03-31", reason="Just for March.", at="2031-03-02")
    assert [len(local.profile(at=day)) for day in ("2031-03-20", "2031-06-01")] == [1, 0]


def test_in_a_group_a_fact_goes_to_whom_it_is_about(local):
    def prompt_for(name, text="Good morning."):
        return local.prepare([{"role": "user", "name": name, "content": text}], session=text).prompt()

    turns = [
        {"role": "user", "name": "Ana", "content": "We are expecting."},
        {"role": "user", "name": "Ben", "content": "Hi"},
    ]
    hers, his = local.observe_messages(turns, session="group")
    local.interpret("Is pregnant", kind="fact", subject="user", evidence=[hers])
    local.interpret("Has a severe nut allergy", kind="fact", subject="Ben", evidence=[hers])

    assert [("pregnant" in one, "allergy" in one) for one in map(prompt_for, ("Ana", "Ben"))] == [
        (True, False),
        (False, True),
    ]
    assert "Is pregnant" in texts(local.profile("Ana"))

    local.interpret("Is diabetic", kind="fact", subject="user", evidence=[hers, his])
    assert not any("diabetic" in prompt_for(name, "Good evening.") for name in ("Ana", "Ben"))


def test_a_statement_outlasts_a_rule_that_was_drawn_from_it(local):
    (turn,) = say(local, "I am allergic to peanuts, so never suggest Thai food.")
    rule = local.interpret("Never suggest Thai food.", pinned=True, evidence=[turn])
    local.revise(rule, valid_until="2031-03-31", reason="A safe place opens in April.")
    assert texts(local.profile(at="2031-06-01")) == [turn.text]
