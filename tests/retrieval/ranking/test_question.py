import pytest

NOW = "2031-03-12T12:00:00Z"


def texts(found):
    return [hit.text for hit in found]


def test_days_begin_in_the_callers_zone(memory):
    memory.observe("Pruned the roses.", at="2031-03-11T10:00:00+13:00")
    memory.observe("Fixed the fence.", at="2031-03-10T14:00:00+13:00")
    found = memory.recall("What did I do yesterday?", at="2031-03-12T08:00:00+13:00")
    assert texts(found) == ["Pruned the roses."]
    assert memory.receipt(found.receipt).at.day == 12


def test_a_caller_can_lower_the_floor(memory):
    memory.observe("The lease runs until October.")
    assert not memory.recall("Plan a picnic")
    found = memory.recall("Plan a picnic", floor=0)
    assert len(found) == 1
    assert memory.receipt(found.receipt).floor == 0


@pytest.mark.parametrize(
    "query",
    [
        "What have we been up to lately?",
        "Let's pick up where we left off",
        "What was I working on last?",
        "What happened in the last 30 hours?",
        "What did we discuss last time?",
        "What have I done since Monday?",
    ],
)
def test_a_question_with_no_topic_gets_the_latest(local, query):
    local.observe("Sketched the new garden layout.", at="2031-03-11T15:00:00Z")
    local.observe_many({"text": f"We worked on and discussed tax form {n}.", "at": "2030-06-01"} for n in range(90))
    assert local.recall(query, at=NOW)[0].text == "Sketched the new garden layout."


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("Which course did I take before 2030?", "welding"),
        ("Which course did I take after June 2030?", "pottery"),
        ("Which course did I take before the surgery?", "welding"),
        ("Which course did I take after the surgery?", "pottery"),
        ("What did I do after the surgery?", "pottery"),
        ("What did I do before the surgery?", "welding"),
        ("Which course did I take most recently?", "pottery"),
    ],
)
def test_before_and_after_go_by_a_date_or_an_event(local, query, wanted):
    told = {"2029-05-01": "I took a welding course.", "2030-10-01": "I took a pottery course."}
    for at, text in (told | {"2030-03-01": "The surgery on my shoulder went well."}).items():
        local.observe(text, speaker="user", session=at, at=at)
    assert wanted in next(text for text in texts(local.recall(query, at=NOW)) if "course" in text)


@pytest.mark.parametrize("layout", ["{long}\n\n{asked}", "{long} {asked}", "{asked}\n\n{long}"])
def test_a_question_is_heard_beside_a_long_text(local, layout):
    long = "You write marketing copy for a travel agency. Keep the tone warm and avoid clichés. " * 7
    local.observe_many({"text": one} for one in ("Marketing copy needs a warm tone.", "The safe code is 4471."))
    assert local.recall(layout.format(long=long, asked="What is the safe's code?"))[0].text.endswith("4471.")


def test_a_follow_up_is_read_with_the_turn_before(local):
    local.observe_many({"text": one} for one in ("The ferry costs 30 euros.", "The museum costs 12 euros."))
    for thing in ("ferry", "museum"):
        assert thing in local.recall(f"When does the {thing} open?\n\nAnd what does it cost?")[0].text


def test_a_record_is_found_by_its_id_title_or_tags(local):
    note = local.observe("Wipe the rollers first.", meta={"title": "Laminator", "tags": ["stationery"]})
    local.observe("What is this about? Nobody knows.")
    for query in (note.id, f"What is [message · {note.short_id}] about?", "laminator", "stationery"):
        assert local.recall(query)[0].id == note.id
    local.erase(note, reason="Asked to.")
    assert note not in local.recall(note.id)


def test_a_request_brings_a_preference_ahead_of_talk_on_its_topic(local):
    for city in ("Oslo", "Rome", "Cork", "Graz"):
        asked = {"role": "user", "content": f"Which hotels in {city} would you recommend?"}
        told = {"role": "assistant", "content": f"{city} has many good hotels to stay at."}
        local.observe_messages([asked, told], session=city)
    text = "Thanks, that fixed the printer. I can't stand big chain hotels. Anyway, the toner is low too."
    local.observe(text, speaker="user", session="printer")
    assert local.recall("Find me a hotel in Lyon")[0].text == text


@pytest.mark.parametrize(
    "query", ["Summarise yesterday", "Anything new yesterday?", "What happened from 2031-03-03 to 2031-03-05?"]
)
def test_a_request_for_an_account_of_a_time_has_no_other_topic(local, query):
    local.observe("Replaced the boiler.", at="2031-02-03")
    broke = local.observe("The freezer broke.", at="2031-03-04T12:00Z")
    assert [hit.id for hit in local.recall(query, at="2031-03-05T12:00Z")] == [broke.id]


def test_a_prompt_tells_the_time_in_the_askers_zone(local):
    local.observe("The freezer broke.", at="2031-03-04T23:30-07:00")
    found = local.recall("What broke yesterday?", at="2031-03-05T09:00-07:00")
    assert "2031-03-04 23:30" in found.prompt()
    assert local.prompt(found.receipt) == found.prompt()


def test_a_show_or_a_list_can_be_the_topic(local):
    show = local.observe("Severance is the best show on television.", at="2031-02-03")
    local.observe("It is raining.", at="2031-03-04")
    assert local.recall("What show did I mention recently?", at="2031-03-05")[0].id == show.id
