import pytest

from afterword.importers import chat_logs, import_paths

AIDER = "\n".join(
    [
        "# aider chat started at 2025-03-04 09:00:00\n",
        "> Aider v0.80.0  \n",
        "#### /add menu.md  ",
        "> Added menu.md to the chat  \n",
        "#### /ask Add rye,  ",
        "#### and spelt.  \n",
        "<thinking-content-1a>Hmm.</thinking-content-1a>\nHere it is:\n\n```\n#### Breads\n> Rye\n```\n",
        "> Tokens: 2k sent, 80 received.  \n",
        "# aider chat started at 2025-03-05 09:00:00\n",
        "#### Thanks.  \n",
    ]
)


def said(memory):
    return [(one.speaker, one.text) for one in memory.records(kind="message")]


@pytest.mark.parametrize("history", [AIDER, AIDER.replace("  \n", "\n")])
def test_aiders_history_is_a_conversation_in_sessions(local, save, history):
    import_paths(local, save("history.md", history))
    assert said(local) == [
        ("user", "Add rye,\nand spelt."),
        ("assistant", "Here it is:\n\n```\n#### Breads\n> Rye\n```"),
        ("user", "Thanks."),
    ]
    assert len({(one.session, one.at.day) for one in local.records()}) == 2
    assert import_paths(local, save("history.md", f"{history}\nNot at all.\n")).added == 1


def test_a_notice_of_several_lines_is_not_the_assistants(local, save):
    import_paths(local, save("history.md", f"{AIDER}> Error: no key.\nSet one.  \n\nReady.\n"))
    assert said(local)[-1] == ("assistant", "Ready.")


def test_lessons_once_made_of_a_log_are_withdrawn_and_an_erased_one_stays_out(local, save, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(chat_logs, "turns", lambda *_: [])
        import_paths(local, path := save("history.md", AIDER))
    local.erase(next(one for one in local.records() if "Here it is" in one.text), reason="Asked to.")
    import_paths(local, path)
    assert {one.status for one in local.records(kind="lesson")} == {"withdrawn", "erased"}
    assert [speaker for speaker, _ in said(local)] == ["user", "user"]


@pytest.mark.parametrize(
    ("asks", "answers"),
    [
        ("## User\n\n", "## Assistant\n\n"),
        ("### 👤 You\n", "### 🤖 Claude\n"),
        ("## USER 🙂\n\n", "## MODEL ✨\n\n"),
        ("## Prompt:\n", "## Response:\n"),
        ("---\n\n**User**\n\n", "---\n\n**Cursor**\n\n"),
        ("_**User (2025-03-04 09:00Z)**_\n\n", "_**Agent (model small, mode Agent)**_\n\n"),
        ("**Human:** ", "**AI**: "),
        ("You said:\n", "ChatGPT said:\n"),
        ("dana: ", "GitHub Copilot: "),
        ("[09:00] User: ", "[09:01] Assistant: "),
    ],
)
def test_a_log_with_named_speakers_is_a_conversation(local, save, asks, answers):
    exchange = f"{asks}Which flour?\n\n{answers}Rye.\n\n## Why\n\n- It keeps.\n\n"
    import_paths(local, save("flour.md", f"# Flour\n\n_Exported on Monday_\n\n{exchange * 2}"))
    assert said(local) == [("user", "Which flour?"), ("assistant", "Rye.\n\n## Why\n\n- It keeps.")] * 2


def test_a_log_between_people_is_a_conversation_too(local, save):
    import_paths(
        local, save("monday.md", "**Dana** 09:00\nRye?\n\n**Ravi** 09:02\nYes.\n\n**Dana** 09:03\nGood.\n")
    )
    assert [(one.meta["name"], one.text) for one in local.records()][1:] == [("Ravi", "Yes."), ("Dana", "Good.")]


@pytest.mark.parametrize(
    "notes",
    [
        "# Style\n\n- Be brief, as here:\n\nUser: Which flour?\n\nAssistant: Rye.\n",
        "## User\n\n- Prefers rye.\n\n## Model\n\n- Keep it small.\n",
        "Problem: It sank.\n\nFix: Less water.\n\n" * 3,
        "```\nUser: Hi.\nAssistant: Hello.\n```\n",
    ],
)
def test_notes_that_look_a_little_like_a_log_are_still_lessons(local, save, notes):
    assert import_paths(local, save("notes.md", notes)).files == {"lessons": 1}


@pytest.mark.parametrize("line", ["[{}] {}: {}", "**{1}** ({0}): {2}"])
def test_turns_keep_their_dates(local, save, line):
    turns = [
        ("2021-03-04 10:00", "User", "I live in Berlin."),
        ("10:01", "Assistant", "Noted."),
        ("03/04/2021 10:02", "User", "Thanks."),
        ("2021-03-05 09:30", "Assistant", "Welcome."),
    ]
    report = import_paths(local, save("chat.md", "\n".join(line.format(*turn) for turn in turns)))
    assert [f"{record.at:%F %R}" for record in local.records()] == ["2021-03-04 10:00"] * 3 + ["2021-03-05 09:30"]
    assert sum(report.skipped.values()) == 1


@pytest.mark.parametrize(
    "line", ["## {name} ({clock})\n{text}", "{clock} - {name}: {text}", "**{name}** {clock}\n{text}"]
)
@pytest.mark.parametrize(
    ("clock", "is_dated"),
    [
        ("2021-03-04 3:10 pm", True),
        ("2021-03-04T15:10:00.123Z", True),
        ("2021-03-04T16:10:00+01:00", True),
        ("2021-03-04 15:10 UTC", True),
        ("2021-03-04 17:10 GMT+2", True),
        ("Thursday, March 4, 2021 at 3:10\u202fPM", True),
        ("3:10 p.m., 4 Mar 2021", True),
        ("2021-03-04 15:10 CST", False),
        ("Today at 3:10 p.m.", False),
    ],
)
def test_a_stamp_is_read_in_any_usual_spelling(local, save, line, clock, is_dated):
    turns = [("User", "Drop it?"), ("Assistant", "Yes.")] * 2
    import_paths(local, save("a.md", "\n\n".join(line.format(name=n, clock=clock, text=t) for n, t in turns)))
    assert said(local) == [(name.lower(), text) for name, text in turns]
    assert {f"{one.at:%F %R}" == "2021-03-04 15:10" for one in local.records()} == {is_dated}


def test_no_turn_of_an_erased_paragraph_comes_back(local, save, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(chat_logs, "turns", lambda *_: [])
        import_paths(local, path := save("chat.md", "User: Hi.\nAI: Hello.\nUser: I am ill.\n\nAI: Rest.\n"))
    local.erase(local.records()[0], reason="Asked to.")
    import_paths(local, path)
    assert said(local) == [("assistant", "Rest.")]


@pytest.mark.parametrize("clock", ["", "[2021-03-04 10:00] "])
@pytest.mark.parametrize(
    "name", ["Carol", "Mary Price", "Mary Jane Smith", "Sean O'Brien", "Dr. Jan van der Berg", "李明"]
)
def test_someone_who_speaks_once_has_their_own_message(local, save, clock, name):
    turns = [("Ana", "Hi."), ("Bob", "Hello."), (name, "I am vegan."), ("Ana", "Noted."), ("Bob", "Fine.")]
    import_paths(local, save("chat.md", "".join(f"{clock}{who}: {text}\n" for who, text in turns)))
    assert [(one.meta["name"], one.text) for one in local.records()] == turns


@pytest.mark.parametrize(
    "aside",
    [
        "Note: bring cash.\nNote: and a coat.",
        "Error: disk full",
        "KeyError: no such name",
        "Here is the menu: soup",
        "That's odd: it ran",
        "Use these:\nHost: the old one\nRegion: west",
        "Port: 5432",
    ],
)
def test_a_label_within_a_message_is_nobody(local, save, aside):
    import_paths(local, save("chat.md", f"Ana: Hi.\nBob: Look.\n{aside}\nAna: Oh.\nBob: Yes.\n"))
    assert [one.text for one in local.records()] == ["Hi.", f"Look.\n{aside}", "Oh.", "Yes."]


def test_several_people_may_talk_with_an_assistant(local, save):
    import_paths(local, save("chat.md", "[10:00] Ana: Lunch?\n[10:01] Claude: Soup.\n[10:02] Bob: I am vegan.\n"))
    assert [one.meta.get("name") for one in local.records()] == ["Ana", None, "Bob"]


def test_a_timetable_in_a_reply_has_no_speakers(local, save):
    reply = "Like so.\n10:00 Breakfast: eggs\n12:00 Lunch: soup"
    import_paths(local, save("chat.md", f"[09:00] User: My day?\n[09:01] Assistant: {reply}\n"))
    assert said(local) == [("user", "My day?"), ("assistant", reply)]


def test_a_label_that_takes_every_other_turn_is_somebody(local, save):
    import_paths(local, save("transcript.md", "Interviewer: And then?\nSubject: I left.\n" * 2))
    assert [one.meta["name"] for one in local.records()] == ["Interviewer", "Subject"] * 2


@pytest.mark.parametrize("title", ["Staging Deploy", "Daily Standup Meeting"])
def test_a_journal_with_times_is_no_chat(local, save, title):
    entries = [
        (4, title, "Pin node 20."),
        (5, "Fixed Login", "Wait for the cookie."),
        (6, title, "Warm the cache."),
    ]
    import_paths(
        local, save("log.md", "".join("## March {}, 2021 3:10 pm - {}\n- {}\n".format(*one) for one in entries))
    )
    assert [one.kind for one in local.records()] == ["lesson"] * 3


def test_a_log_that_is_pasted_into_a_turn_has_no_speakers(local, save):
    pasted = "It says\n[09:00] nginx: upstream timed out"
    import_paths(local, save("chat.md", f"[10:02] Me: {pasted}\n[10:03] Claude: Raise the pool.\n"))
    assert said(local) == [("user", pasted), ("assistant", "Raise the pool.")]
