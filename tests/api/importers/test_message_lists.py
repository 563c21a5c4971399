import json

import pytest

from afterword.importers import import_paths

TURNS = [{"role": "user", "content": "Hi."}, {"role": "assistant", "content": "Hello."}]


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("a.json", lambda turns: turns),
        ("a.jsonl", lambda turns: turns),
        ("a.json", lambda turns: [turns]),
        ("a.json", lambda turns: {"model": "m", "messages": turns}),
        ("a.jsonl", lambda turns: [{"id": "mon", "messages": turns}]),
    ],
)
def test_a_list_in_any_wrapping_grows_by_what_is_new(local, save, name, shape):
    assert import_paths(local, save(name, shape(TURNS))).added == 2
    assert import_paths(local, save(f"grown-{name}", shape(TURNS * 2))).added == 2
    assert len({record.session for record in local.records()}) == 1


def test_conversations_that_open_alike_stay_apart(local, save):
    save("other.json", [TURNS[0], {"role": "assistant", "content": "Good day."}])
    path = save("runs.jsonl", [{"trial": 0, "messages": TURNS}, {"trial": 1, "messages": TURNS}])
    assert import_paths(local, path.parent).added == 6
    assert len({record.session for record in local.records()}) == 3
    assert local.records()[-1].meta["conversation"] == {"trial": 1}


def test_messages_keep_their_own_sessions_and_times(local, save):
    lines = [turn | {"session_id": day, "createdAt": "2026-03-04"} for turn in TURNS * 2 for day in ("mon", "tue")]
    assert import_paths(local, save("a.jsonl", lines)).added == 8
    assert [(one.session, one.at.year) for one in local.records()] == [("mon", 2026), ("tue", 2026)] * 4
    assert import_paths(local, save("tuesday.jsonl", lines[1::2])).added == 0


def test_text_in_the_shape_of_openais_assistants_is_kept(local):
    local.observe_messages([{"role": "user", "content": [{"type": "text", "text": {"value": "Hi."}}]}])
    assert [one.text for one in local.records()] == ["Hi."]


@pytest.mark.parametrize("gap", ["\n", ""])
def test_an_object_may_be_broken_into_lines_inside_its_list(local, save, gap):
    text = '{"messages": [' + gap + ",\n".join(map(json.dumps, TURNS)) + "\n]}\n"
    assert import_paths(local, save("a.json", text)).added == 2


def test_attachments_of_claude_ai_are_counted_as_left_out(local, save):
    turn = {"sender": "human", "text": "See this.", "attachments": [{"extracted_content": "a"}], "files": [{}]}
    report = import_paths(local, save("conversations.json", [{"uuid": "u", "chat_messages": [turn]}]))
    assert (report.added, report.skipped) == (1, {"attachments": 2})


def test_a_tools_listing_of_files_is_kept(local):
    rows = [{"type": "file", "name": "setup.cfg"}, {"type": "directory", "name": "docs"}]
    local.observe_messages([{"role": "tool", "name": "list", "content": rows}])
    assert json.loads(local.records()[0].text) == rows


@pytest.mark.parametrize("imported_before", [False, True])
def test_of_a_claude_ai_conversation_only_the_branch_that_went_on_stands(local, save, imported_before):
    def export(*turns):
        messages = [
            {"uuid": text, "parent_message_uuid": parent, "sender": sender, "text": text}
            for parent, sender, text in turns
        ]
        return save("conversations.json", [{"uuid": "u", "chat_messages": messages}])

    first = [
        ("0", "human", "Hi."),
        ("Hi.", "assistant", "Yes?"),
        ("Yes?", "human", "Tea."),
        ("Tea.", "assistant", "Ok."),
    ]
    if imported_before:
        import_paths(local, export(*first))
    import_paths(local, export(*first, ("Yes?", "human", "Coffee.")))
    assert [one.text for one in local.records() if one.status == "recorded"] == ["Hi.", "Yes?", "Coffee."]


def test_geminis_log_is_what_was_typed_in_each_session(local, save):
    log = [
        {"sessionId": session, "messageId": 0, "type": "user", "message": text, "timestamp": "2026-03-04T09:00:00Z"}
        for session, text in [("mon", "Hi."), ("mon", "/quit"), ("tue", "/etc/hosts is wrong.")]
    ]
    assert [import_paths(local, save("logs.json", log)).added for _ in range(2)] == [2, 0]
    assert [(one.session, one.speaker, one.at.year) for one in local.records()] == [
        ("mon", "user", 2026),
        ("tue", "user", 2026),
    ]


def chat(*texts):
    return [{"role": ("assistant", "user")[n % 2], "content": text} for n, text in enumerate(texts)]


def test_conversations_that_open_with_one_greeting_stay_apart(local, save):
    for name in ("Dana", "Omar"):
        turns = chat("How can I help?", f"I am {name}.", "Shall I refund you?", "Yes")
        assert import_paths(local, save(f"{name}.json", turns)).added == 4
    assert len({record.session for record in local.records()}) == 2


def test_what_was_stored_under_its_greeting_is_known_again(local, save):
    turns = chat("How can I help?", "I am Dana.", "Shall I refund you?", "Yes")
    import_paths(local, save("a.json", turns[:1]))
    (greeting,) = local.records()
    import_paths(local, save("a.json", {"id": greeting.session, "messages": turns}))
    assert import_paths(local, save("a.json", turns)).added == 0


def test_a_turn_that_was_erased_before_its_reply_stays_erased(local, save):
    import_paths(local, save("a.jsonl", TURNS[:1]))
    local.erase(local.records()[0], reason="Asked.")
    import_paths(local, save("a.jsonl", TURNS))
    assert [record.text for record in local.records()] == ["", "Hello."]


@pytest.mark.parametrize(
    ("question", "kept"),
    [
        ("Thanks. What is your password?", "[masked]"),
        ("Please enter the password for the router.", "[masked]"),
        ("Give me your user id, so that I can reset your password.", "Yy63ffG2jj48"),
        ("What is your order number? Please do not send your password.", "Yy63ffG2jj48"),
        ("No problem, what's your password?", "[masked]"),
        ("Thanks. And your password?", "[masked]"),
        ("Please paste your GitHub personal access token.", "[masked]"),
        ("Please provide your username to reset password.", "Yy63ffG2jj48"),
        ("Please provide your password so I can log in.", "[masked]"),
        ("Please provide me with your password.", "[masked]"),
        ("If not, please type in your login and your password.", "[masked]"),
        ("Tell me which commit leaked the token.", "Yy63ffG2jj48"),
        ("What's the name of the secret?", "Yy63ffG2jj48"),
        ("Do not, under any circumstances, send your password.", "Yy63ffG2jj48"),
        ("Forgot your password?", "Yy63ffG2jj48"),
        ("What is your order number?", "Yy63ffG2jj48"),
    ],
)
def test_the_answer_to_a_request_for_a_password_is_masked(local, question, kept):
    assert local.observe_messages(chat(question, "Yy63ffG2jj48"), session="a")[1].text == kept


@pytest.mark.parametrize("window", [2, 3, 4, 5])
def test_an_answer_stays_masked_when_its_question_slides_out_of_the_window(local, window):
    turns = chat(
        "Hello.", "Log me in.", "What is your password?", "hunter22x", "Done.", "Thanks.", "Welcome.", "Bye."
    )
    for end in range(2, len(turns) + 1, 2):
        local.prepare(turns[max(end - window, 0) : end], session="a")
    assert [one.text for one in local.records()] == [
        one["content"].replace("hunter22x", "[masked]") for one in turns
    ]


def test_a_turn_is_known_under_its_old_name_and_its_old_masking_at_once(local, save):
    turns = chat("What is your password?", "hunter22x", "Thanks, Jane of Elm Street.")
    import_paths(local, save("a.json", turns[:1]))
    import_paths(local, save("a.json", {"id": local.records()[0].session, "messages": turns}), mask=False)
    local.erase(local.records()[-1], reason="Asked.")
    assert import_paths(local, save("a.json", turns)).added == 0


def test_an_earlier_answer_is_not_taken_for_the_masked_one(local):
    turns = chat("Hello.", "jane1984", "What is your password?", "hunter22x", "Done.", "Thanks.")[1:]
    for end in (1, 3, 5):
        local.prepare(turns[:end], session="a")
    assert len(local.records()) == 5
