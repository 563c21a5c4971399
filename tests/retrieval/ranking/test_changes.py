import random
from datetime import date, timedelta

import pytest

NOW = "2031-06-01"
FACTS = (
    "I live in Leeds.",
    "I work as a nurse.",
    "I'm vegetarian.",
    "I drive an old Honda.",
    "I go to the gym on Tuesdays.",
)


def said(memory, text, at, speaker="user"):
    return memory.observe(text, speaker=speaker, session=at, at=at)


def later_than(record, found):
    return [one.id for hit in found if hit.id == record.id for one in hit.bundle.later]


@pytest.mark.parametrize(
    ("old", "new", "query"),
    [
        ("I live in Graz.", "We moved to Tallinn.", "Where do I live?"),
        ("I work as a florist.", "I quit, and my new job is at the library.", "What is my occupation?"),
        ("The retro is on Tuesdays.", "The retro is on Thursdays.", "When is the retro?"),
        ("I ride a Vespa to work.", "I sold the scooter.", "How do I commute to work?"),
    ],
)
def test_the_later_statement_comes_first_and_with_the_old(local, old, new, query):
    old, new = said(local, old, "2030-01-01"), said(local, new, "2031-01-01")
    found = local.recall(query, at=NOW)
    assert [hit.id for hit in found] == [new.id, old.id]
    assert later_than(old, found) == [new.id]
    assert local.get(old).status == "recorded"
    assert local.recall(query, at=NOW, k=1)[0].id == new.id
    assert later_than(old, local.recall(query, at=NOW, as_of=old.position)) == []


def test_a_question_about_the_past_gets_the_old_first_but_never_alone(memory):
    new = said(memory, "We moved to Tallinn.", "2031-01-01")
    old = said(memory, "I live in Graz.", "2030-01-01")  # learnt late
    found = memory.recall("Where did I live before Tallinn?", at=NOW, k=2)
    assert found[0].id == old.id
    assert later_than(old, found) == [new.id]
    assert "Tallinn" in memory.recall("Did I live in Graz?", k=1).prompt()
    memory.erase(new, reason="Asked to.")
    assert "Tallinn" not in memory.recall("Did I live in Graz?").prompt()


@pytest.mark.parametrize(
    ("old", "new", "speaker", "query"),
    [
        ("I live in Graz.", "I moved to Tallinn.", "Imre", "Where do I live?"),
        ("My sister lives in Graz.", "I moved to Tallinn.", "user", "Where does my sister live?"),
        ("I live in Graz.", "I might have moved to Tallinn if I had the money.", "user", "Where do I live?"),
        ("I live in Graz.", "I haven't moved to Tallinn.", "user", "Where do I live?"),
        ("Room 12 seats eight.", "Room 14 seats twenty.", "user", "How big is room 12?"),
        ("I am allergic to kiwi.", "I switched to a standing desk.", "user", "What am I allergic to?"),
    ],
)
def test_what_is_about_something_else_changes_nothing(local, old, new, speaker, query):
    old = said(local, old, "2030-01-01")
    said(local, new, "2031-01-01", speaker)
    found = local.recall(query, at=NOW)
    assert (found[0].id, later_than(old, found)) == (old.id, [])


@pytest.mark.parametrize(
    ("change", "changed"),
    [
        ("I no longer use Facebook.", []),
        ("I changed my email password.", []),
        ("We switched to a new energy supplier.", []),
        ("My meeting with the bank was moved to Friday.", []),
        ("My best mate has moved to Greenland.", []),
        ("I sold the car.", ["I drive an old Honda."]),
        ("My wife and I have moved to Bristol.", ["I live in Leeds."]),
    ],
)
def test_a_persons_only_change_is_not_taken_for_one_to_all_that_they_said(local, change, changed):
    for day, text in enumerate(FACTS, 1):
        said(local, text, f"2031-05-0{day}")
    said(local, change, "2031-05-20")
    assert [old.text for one in local.profile(at=NOW) for old in one.earlier] == changed
    assert local.prepare("Hello", session="now", at=NOW).prompt().count("but see") == len(changed)
    assert [
        hit.text for text in FACTS for hit in local.recall(text) if hit.text == text and hit.bundle.later
    ] == changed


def test_a_change_is_found_amid_other_talk_though_it_has_no_i(local):
    old = said(local, "My landlord is Mrs Okafor.", "2030-01-01")
    talk = "The weather was awful all week. Mr Lund replaced Mrs Okafor as landlord. Any tips for drying boots?"
    new = said(local, f"{talk} They are leather, and I wear them daily.", "2031-01-01")
    assert later_than(old, local.recall("Who is my landlord?", at=NOW)) == [new.id]


def test_a_note_is_restated_only_by_one_on_the_same_thing(local):
    old, sibling, new = local.observe_many(
        {"text": f"The nightly {job} runs at {hour} in the morning.", "at": f"2030-01-0{hour}"}
        for job, hour in (("backup is a job that", 2), ("export is a job that", 3), ("backup is a job that", 4))
    )
    found = local.recall("When does the nightly job run?", at=NOW)
    assert (later_than(old, found), later_than(sibling, found)) == ([new.id], [])


def noted(memory, *texts):
    return memory.observe_many({"text": text, "at": date(2030, 1, day)} for day, text in enumerate(texts, 1))


@pytest.mark.parametrize(
    ("old", "new", "query"),
    [
        ("12 berths are free.", "7 berths are free.", "How many berths are free?"),
        ("Lunch 12:15, canteen", "Lunch 13:00, canteen", "When is lunch?"),
        ("Crew can use the club showers.", "Crew cannot use the club showers.", "Can crew use the showers?"),
    ],
)
def test_a_note_with_another_value_comes_first(local, old, new, query):
    old, new = noted(local, old, new)
    found = local.recall(query, at=NOW)
    assert ([hit.id for hit in found], later_than(old, found)) == ([new.id, old.id], [new.id])


@pytest.mark.parametrize(
    ("old", "new", "query"),
    [
        ("Norwood Dairy is paid in euros.", "Norwood Dairy is twenty miles away.", "Norwood Dairy"),
        ("Odile likes rowing.", "Odile likes jazz.", "What does Odile like?"),
        ("Ines is allergic to peanuts.", "Ines is allergic to penicillin.", "What is Ines allergic to?"),
        ("TODO: fix the login bug", "TODO: fix the export bug", "Which bugs are to be fixed?"),
        ("Terms: a berth is a ship's place", "Terms: a quay is a ship's landing", "terms for a ship"),
    ],
)
def test_notes_that_are_both_true_are_not_linked(local, old, new, query):
    noted(local, old, new)
    found = local.recall(query, at=NOW)
    assert [hit.bundle.later for hit in found] == [(), ()]


@pytest.mark.parametrize("shape", ["loaded", "very many"])
def test_in_a_catalogue_only_plain_changes_are_linked(local, monkeypatch, shape):
    monkeypatch.setattr("afterword.retrieval.ranking.catalogues._LOAD", 8)
    if shape == "very many":
        monkeypatch.setattr("afterword.retrieval.ranking.catalogues._VERY_MANY", 8)
    texts = [
        "mooring: a place where a boat can be tied up in a harbour",
        "The harbour office opens at 8.",
        "The fuel dock is on the north pier.",
        "Chandler: Rope Street",
        *(f"Locker {number} holds ropes." for number in range(8)),
        "mooring: the ropes and anchors that keep boats tied up in harbours",
        "Harbour office opens at 9.",
        "The fuel dock has moved to the south pier.",
        "Chandler: moved to Tar Lane",
    ]
    records = noted(local, *texts) if shape == "very many" else local.observe_many({"text": one} for one in texts)
    queries = (
        "mooring a boat in a harbour",
        "When does the harbour office open?",
        "Where is the fuel dock?",
        "Where is the chandler?",
    )
    links = [later_than(old, local.recall(query)) for old, query in zip(records, queries, strict=False)]
    assert links == [[], *([one.id] for one in records[-3:])]


@pytest.mark.parametrize(
    "wordings",
    [
        ["My resting pulse is {}."],
        ["{} is the resting pulse."],
        ["Resting pulse today: {}", "I measured a resting pulse of {} bpm."],
    ],
)
def test_the_newest_of_a_long_series_is_found(local, wordings):
    chance, days = random.Random(0), [date(2030, 1, 1) + timedelta(days=n) for n in range(300)]
    told = [{"text": chance.choice(wordings).format(chance.randrange(50, 200)), "at": day} for day in days]
    records = local.observe_many(one | {"speaker": "user", "session": str(one["at"])} for one in told)
    found = local.recall("What is my resting pulse?", at=NOW)
    assert found[0].id == records[-1].id
    assert max(len(hit.bundle.later) for hit in found) <= 2
    assert local.recall("What was my resting pulse on 3 March 2030?", at=NOW)[0].at.date() == date(2030, 3, 3)


def test_notes_from_one_template_on_different_things_are_no_series(local):
    wording = "Language pack {}: translated menus and messages for the office suite, with its help and templates."
    codes = [first + second for first in "bcdf" for second in "jkqx"]
    notes = local.observe_many(
        {"text": wording.format(code), "at": date(2030, 1, day)} for day, code in enumerate(codes, 1)
    )
    new = local.observe(wording.format(codes[0]).replace("menus", "dialogs"), at="2030-02-01")
    found = local.recall("language pack bj for the office suite", at=NOW, k=20)
    assert {hit.id: later_than(hit, found) for hit in found if hit.bundle.later} == {notes[0].id: [new.id]}


def test_a_rules_old_words_come_with_what_replaced_or_retired_it(local):
    turn = said(local, "Always indent with tabs.", "2030-01-01")
    rule = local.interpret("Indent with tabs.", evidence=turn, pinned=True)
    new = local.revise(rule, text="Indent with four spaces.", reason="The team voted.")
    assert later_than(turn, local.recall("tabs", kinds="message")) == [new.id]
    local.withdraw(new, reason="The formatter decides.")
    assert "The formatter decides." in local.recall("tabs", kinds="message").prompt()


def test_a_dismissed_suggestion_retires_nothing(local):
    turn = said(local, "Please don't ever give me long recipes.", "2030-01-01")
    (suggestion,) = local.quote_rules().suggested
    local.dismiss(suggestion)
    found = local.recall("long recipes")
    assert (found[0].id, later_than(turn, found)) == (turn.id, [])
    assert "long recipes" in local.prepare("Any long recipes?", session="next").prompt()


@pytest.mark.parametrize("revised", [False, True])
def test_a_withdrawn_rule_retires_only_its_own_sentence(memory, revised):
    turn = said(
        memory, "The staging database is on db7. Always indent with tabs. Builds run nightly.", "2030-01-01"
    )
    rule = memory.interpret("Indent with tabs.", evidence=turn, pinned=True)
    if revised:
        rule = memory.revise(rule, text="Leave builds to the formatter.", reason="The team voted.")
    memory.withdraw(rule, reason="No longer.")

    found = memory.recall("Where is the staging database?")
    assert [one.details["sentences"] for one in found[0].bundle.later] == [["Always indent with tabs."]]
    assert 'Only "Always indent with tabs." is retired since' in found.prompt()
    assert "Retired since" not in found.prompt()
    prompt = memory.prepare("Where is the staging database?", session="next").prompt()
    assert ("db7" in prompt, "nightly" in prompt, "tabs" in prompt) == (True, True, False)


def test_a_withdrawal_in_other_words_does_not_claim_the_whole_turn(local):
    turn = said(local, "The staging database is on db7. Keep it short.", "2030-01-01")
    local.withdraw(local.interpret("Answer briefly.", evidence=turn, pinned=True), reason="No longer.")
    assert "Something drawn from it is retired since" in local.recall("Where is the staging database?").prompt()


def test_what_has_ended_ranks_below_what_holds(local):
    ended = local.interpret("The office is at Quay Street.", kind="fact", valid_until="2031-01-31")
    local.interpret("We have a desk at the Mill Lane office.", kind="fact")
    assert local.recall("Where is the office?", at="2031-01-01")[0].id == ended.id
    assert "past: it ended on 2031-01-31" in local.recall("Where is the office?", at=NOW)[1].reasons


@pytest.mark.parametrize("right", ["My daughter's school is Elm Road.", None])
def test_a_reply_to_a_corrected_message_does_not_pass_for_the_truth(local, right):
    said = local.observe("My daughter's school is Oakfield.", speaker="user", session="mon")
    local.observe("Saved.", speaker="tool", session="mon")
    reply = local.observe("Got it, your daughter goes to Oakfield.", speaker="assistant", session="mon")
    local.correct(said, reason="Misheard.", **({"text": right} if right else {}))
    query = "Which school does my daughter go to?"

    recalled = local.recall(query)
    [later] = next(hit for hit in recalled if hit.id == reply.id).bundle.later
    assert later.text == right if right else later.kind == "correction"
    assert local.prompt(recalled.receipt) == recalled.prompt()
    prompt = local.prepare([{"role": "user", "content": query}], session="tue").prompt()
    assert 'Oakfield." (but see' in prompt if right else "Oakfield" not in prompt
    assert not any(hit.bundle.later for hit in local.recall(query, as_of=reply.position))


def test_nor_does_a_reply_to_a_corrected_request(local):
    said = local.observe("Book the Hilton in Leeds for 12 May.", speaker="user", session="mon")
    local.observe("Your stay at the Hilton in Leeds is on 12 May.", speaker="assistant", session="mon")
    local.correct(said, reason="Misheard.", text="Book the Hilton in Leeds for 20 May.")
    prompt = local.prepare("When is my stay at the Hilton?", session="tue").prompt()
    assert prompt.index("20 May") < prompt.index('12 May." (but see')


@pytest.mark.parametrize(("env", "is_changed"), [("staging", False), ("production", True)])
def test_a_note_of_the_querys_context_is_not_changed_by_one_of_another(local, env, is_changed):
    here = {"env": "production"}
    old = local.observe("The API rate limit is 100 requests a second.", context=here, at="2026-01-10")
    local.observe("The API rate limit is 10 requests a second.", context={"env": env}, at="2026-03-02")
    found = local.recall("What is the API rate limit?", context=here)
    assert [bool(hit.bundle.later) for hit in found if hit.id == old.id] == [is_changed]
