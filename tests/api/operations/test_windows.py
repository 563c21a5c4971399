import random

import pytest

SUMMARY = "Summary: the user is pregnant, and asked for walks."
ERASED = [
    "Hello",
    "Hi!",
    "I am pregnant.",
    "A pregnancy! How lovely.",
    "Any wine for me?",
    "No.",
    "What about tea?",
    "Yes.",
    "Thanks a lot",
]


def chat(*texts):
    return [{"role": ("user", "assistant")[place % 2], "content": text} for place, text in enumerate(texts)]


def stored(memory, **filters):
    return [one.text for one in memory.records(session="now", kind="message", **filters)]


def summed_up(role):
    return lambda turns, call: [{"role": role, "content": f"{SUMMARY} {call}"}] * (len(turns) > 5) + turns[-5:]


SHAPES = {
    "whole": lambda turns, _: turns,
    "window": lambda turns, _: turns[-3:],
    "even window": lambda turns, _: turns[-4:],
    "first and last": lambda turns, _: turns[:1] + turns[1:][-4:],
    "user's summary": summed_up("user"),
    "assistant's summary": summed_up("assistant"),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_each_turn_is_stored_once_however_the_history_is_shortened(local, shape):
    turns = chat(*(f"This is turn {number}" for number in range(14)))
    for end in range(1, len(turns), 2):
        for _ in range(2):
            local.prepare(SHAPES[shape](turns[:end], end), session="now")
    local.observe_messages(SHAPES[shape](turns, 0), session="now")
    local.observe_messages(turns, session="now")
    assert stored(local) == [one["content"] for one in turns]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("erased_after", [3, 5, 7])
def test_an_erased_turn_comes_back_by_no_shape_and_neither_call(local, shape, erased_after):
    turns = chat(*ERASED, "Bye")
    for end in range(1, len(turns), 2):
        local.prepare(SHAPES[shape](turns[:end], end), session="now")
        if end == erased_after:
            local.forget(local.records(text="I am pregnant")[0])
    local.observe_messages(SHAPES[shape](turns, 0), session="now")
    assert "pregnan" not in str([stored(local), local.receipts()])
    assert [text for text in stored(local) if text in ERASED[4:]] == ERASED[4:]


@pytest.mark.parametrize("start", [0, 1, 2, 3])
def test_the_closing_call_keeps_no_reply_to_an_erased_turn(local, start):
    turns = chat(*ERASED[:4])
    local.prepare(turns[:3], session="now")
    local.forget(local.records(text="pregnant")[0])
    local.observe_messages(turns[start:], session="now")
    assert stored(local) == [*ERASED[:2], "", "(a reply to a turn that was erased)"]


def test_a_result_that_was_cleared_is_not_stored_again(local):
    def history(result):
        call = {
            "role": "assistant",
            "tool_calls": [{"id": "call_8fJq2LmXw0", "function": {"name": "find", "arguments": "{}"}}],
        }
        return [
            *chat("Find it"),
            call,
            {"role": "tool", "tool_call_id": "call_8fJq2LmXw0", "content": result},
            *chat("", "Here.", "Ta")[1:],
        ]

    local.prepare(history("Shelf 4"), session="now")
    local.prepare([*history("[cleared]"), *chat("", "Welcome.", "Bye")[1:]], session="now")
    assert stored(local) == ["Find it", "find: {}", "Shelf 4", "Here.", "Ta", "Welcome.", "Bye"]


def test_new_turns_alone_are_stored_though_they_repeat_earlier_ones(local):
    turns = chat("Orders?", "Cancel it?", "yes", "And the lamp?", "no", "Cancel it?", "yes", "And the rug?", "yes")
    for end in range(1, len(turns) + 1, 2):
        for _ in range(2):
            local.prepare(turns[:end][-2:], session="now")
    assert stored(local) == [one["content"] for one in turns]


def test_replies_that_were_not_passed_at_first_are_stored_later(local):
    for text in "ac":
        local.prepare(text, session="now")
    local.observe_messages(chat(*"abcd"), session="now")
    assert sorted(stored(local)) == list("abcd")


def test_a_batch_that_ends_like_the_last_is_stored(local):
    for first in ("Book a cab", "Book a table"):
        local.observe_messages(chat(first, "Sure?", "yes", "Done."), session="now")
    assert "Book a table" in stored(local)


def test_another_branch_adds_only_itself(local):
    for texts in ("abcde", "abcdx", "cdf", "fgh"):
        local.prepare(chat(*texts), session="now")
    assert stored(local, status="recorded") == list("abcdexfgh")


@pytest.mark.parametrize("lead", [[], ["Booked."]])
@pytest.mark.parametrize("repeated", [["ok"], ["Shall I confirm?", "yes"]])
@pytest.mark.parametrize("verb", ["prepare", "observe_messages"])
def test_what_comes_before_a_repeat_of_the_last_turn_is_stored(local, lead, repeated, verb):
    def turns(*texts):
        return [{"role": "assistant" if text[0].isupper() else "user", "content": text} for text in texts]

    getattr(local, verb)(turns("book a table", *repeated), session="now")
    getattr(local, verb)(turns(*lead, "nuts make me ill", *repeated, "tell them"), session="now")
    assert {"nuts make me ill", "tell them", *lead} <= {*stored(local)}


def test_a_reply_that_is_passed_alone_is_stored_each_time(local):
    for text in ("Book a cab", "Book a table"):
        local.prepare(text, session="now")
        for _ in range(2):
            local.observe_messages(chat("", "Done.")[1:], session="now")
    assert stored(local) == ["Book a cab", "Done.", "Book a table", "Done."]


def test_what_the_assistant_says_after_an_erased_exchange_is_kept(local):
    local.observe_messages(chat(*ERASED[:4]), session="now")
    local.erase(session="now", reason="Asked to")
    local.observe_messages(chat("", "Your parcel has come.")[1:], session="now")
    assert stored(local)[-1] == "Your parcel has come."


@pytest.mark.parametrize("seed", range(8))
def test_any_mix_of_shapes_loses_no_turn_and_brings_none_back(local, seed):
    chance, erased = random.Random(seed), set()
    turns = chat(*(f"Word{number}x and more" for number in range(20)))
    for end in range(1, len(turns), 2):
        shape = chance.choice([*SHAPES.values(), lambda turns, _: turns[-2:]])
        for _ in range(chance.choice([1, 2])):
            local.prepare(shape(turns[:end], end), session="now")
        if chance.random() < 0.25:
            gone = chance.randrange(0, end, 2)
            for turn in turns[gone : gone + 2]:
                for record in local.records(text=turn["content"]):
                    local.erase(record, reason="Asked to")
            erased |= {gone, gone + 1}
    local.observe_messages(turns[-chance.choice([1, 2, 3, 20]) :], session="now")
    kept = [text for text in stored(local) if text.startswith("Word")]
    assert kept == [one["content"] for place, one in enumerate(turns) if place not in erased]


def test_each_failure_is_stored_though_the_user_answers_alike(local):
    turns = chat("Deploy the shop", "No disk.", "Try it again", "No token.", "Try it again", "Done.", "Thanks")
    for end in (1, 3, 5, 7):
        local.prepare(turns[:end][-2:], session="now")
    assert stored(local) == [one["content"] for one in turns]


def test_an_exchange_before_a_repeated_one_is_no_summary(local):
    local.observe_messages(chat("Pay the gas bill", "Paid."), session="now")
    local.observe_messages(chat("I am allergic to nuts.", "Noted.", "Pay the gas bill", "Paid."), session="now")
    assert "I am allergic to nuts." in stored(local)


@pytest.mark.parametrize("stored_before", [3, 4])
def test_a_new_turn_after_an_erasure_is_not_taken_for_the_erased_one(local, stored_before):
    local.observe_messages(chat(*ERASED[:stored_before]), session="now")
    for record in local.records(text="pregnan"):
        local.erase(record, reason="Asked to")
    local.prepare(chat("I am allergic to nuts.", "Noted.", "Book dinner"), session="now")
    assert stored(local)[-3:] == ["I am allergic to nuts.", "Noted.", "Book dinner"]


@pytest.mark.parametrize("minutes", [[0], [0, 5]])
@pytest.mark.parametrize("window", [2, 3, 4, 5, 6, 100])
def test_the_same_exchange_on_another_day_is_no_retry(local, window, minutes):
    turns = []
    for day in range(1, 6):
        turns += chat("", "Did you take your tablets?", "Yes")[1:]
        for minute in minutes:
            local.prepare(turns[-window:], session="now", at=f"2031-03-0{day}T09:0{minute}Z")
    assert [(one.at.day, one.text) for one in local.records()] == [
        (place // 2 + 1, turn["content"]) for place, turn in enumerate(turns)
    ]


def test_a_conversation_that_is_taken_up_days_later_is_not_stored_again(local):
    turns = chat("I am in the office today.", "Noted.", "Where shall I have lunch?")
    for day in ("2031-03-01", "2031-03-09"):
        local.prepare(turns, session="now", at=day)
    assert len(stored(local)) == 3
