"""Codex CLI, Gemini CLI and Cursor, and what holds for every transcript that is written a line at a time."""

import json
from datetime import UTC, datetime

import pytest

from afterword.capture import capture
from afterword.importers import ImportFailed, import_paths
from afterword.importers.reading import CUT_OFF, TORN

AT = "2019-03-04T09:00:00Z"
ASK, REPLY = "Build the café page.", "It has no rule."


def said(memory):
    return [(one.speaker, one.text) for one in memory.records(kind="message") if one.status != "withdrawn"]


def wrapped(kind, **payload):
    return {"timestamp": AT, "type": kind, "payload": payload}


def item(kind, **fields):
    return wrapped("response_item", type=kind, **fields)


def message(role, *texts, **more):
    return item("message", role=role, content=[{"type": "input_text", "text": text} for text in texts], **more)


def chat(name, kind, content, **more):
    return {"id": name, "timestamp": AT, "type": kind, "content": content, **more}


def shell(status, output=None):
    result = {"result": [{"functionResponse": {"response": {"output": output}}}]} if output else {}
    return [{"id": "c1", "name": "run_shell_command", "args": {"command": "make"}, "status": status, **result}]


def turn(role, *blocks):
    content = [{"type": "text", "text": one} if isinstance(one, str) else one for one in blocks]
    return {"role": role, "message": {"content": content}}


CODEX = [
    wrapped("session_meta", id="mon", source="cli"),
    message("developer", "Never ask."),
    message(
        "user", "# AGENTS.md instructions for /shop\n\nUse tabs.", "<environment_context>x</environment_context>"
    ),
    message("user", f"# Context from my IDE setup:\n\n## Open tabs:\n- a.py\n\n## My request for Codex:\n{ASK}"),
    item("reasoning", summary=[{"type": "summary_text", "text": "Hm."}]),
    item("function_call", name="shell", call_id="c1", arguments='{"command": ["bash", "-lc", "make"]}'),
    item("function_call_output", call_id="c1", output="Exit code: 2\nWall time: 1 seconds\nOutput:\nNo rule."),
    wrapped("event_msg", type="agent_message", message=REPLY),
    message("assistant", REPLY),
]
GEMINI = [
    {"sessionId": "mon", "projectHash": "f0", "startTime": AT},
    chat("m0", "user", [{"text": "<session_context>Use tabs.</session_context>"}]),
    chat("m1", "user", [{"text": f"<hook_context>Use tabs.</hook_context>\n\n{ASK}"}]),
    chat("m2", "gemini", "", thoughts=[{"subject": "Hm."}], toolCalls=shell("scheduled")),
    chat("m2", "gemini", "", toolCalls=shell("success", "Output: No rule.\nExit Code: 2")),
    chat("m3", "user", [{"functionResponse": {"id": "c1", "response": {"output": "No rule."}}}]),
    {"$set": {"lastUpdated": AT}},
    chat("m4", "gemini", REPLY),
]
CURSOR = [
    turn("user", "<rules>\n<user_query>Use tabs.</user_query>\n</rules>"),
    turn(
        "user",
        f"<timestamp>Monday, Mar 4, 2019, 2:30 PM (UTC+5:30)</timestamp>\n<user_query>\n{ASK}\n</user_query>",
    ),
    turn("assistant", "[REDACTED]", {"type": "tool_use", "name": "Shell", "input": {"command": "make"}}),
    {"type": "turn_ended", "status": "success"},
    turn("assistant", {"type": "text", "text": None}),
    turn("assistant", f"{REPLY}\n\n[REDACTED]"),
]
CLAUDE = [
    {"type": role, "sessionId": "mon", "uuid": text, "message": {"content": text}}
    for role, text in [("assistant", "Hello."), ("user", ASK), ("assistant", REPLY)]
]
LISTED = [{"role": line["type"], "content": line["uuid"]} for line in CLAUDE]


@pytest.mark.parametrize("lines", [CODEX, GEMINI, CURSOR], ids=["codex", "gemini", "cursor"])
def test_each_client_gives_the_same_fields_however_often_it_is_read_as_it_grows(local, save, lines):
    for length in range(1, len(lines) + 1):
        import_paths(local, save("mon.jsonl", lines[:length]))
    ask, call, *results, reply = local.records(session="mon")
    assert (ask.speaker, ask.text, ask.at) == ("user", ASK, datetime(2019, 3, 4, 9, tzinfo=UTC))
    assert (call.speaker, call.meta["command"], reply.speaker, reply.text) == (
        "assistant",
        "make",
        "assistant",
        REPLY,
    )
    failures = [(one.speaker, one.meta["error"], one.meta["command"], "No rule." in one.text) for one in results]
    assert failures == ([] if lines is CURSOR else [("tool", True, "make", True)])


@pytest.mark.parametrize("lines", [CODEX, GEMINI, CURSOR, CLAUDE, LISTED], ids=range(5))
def test_a_torn_line_costs_that_line_and_an_unfinished_one_is_read_next_time(local, save, lines):
    rows = [json.dumps(line).encode() + b"\n" for line in lines]
    whole = b"".join([b'{"type": "us\n', *rows[:-1], b'{"text": "caf\xc3\n', rows[-1]])
    path = save("mon.jsonl", "")
    path.write_bytes(whole[:-9])
    skipped = import_paths(local, path).skipped
    assert (skipped[TORN], skipped[CUT_OFF], ("user", ASK) in said(local)) == (2, 1, True)
    path.write_bytes(whole)
    assert (import_paths(local, path).added, said(local)[-1]) == (1, ("assistant", REPLY))


def test_a_torn_line_of_observations_refuses_the_file(local, save):
    with pytest.raises(ImportFailed, match="line 2: not valid JSON"):
        import_paths(local, save("a.jsonl", '{"text": "One."}\n{"text": "Tw\n{"text": "Three."}\n'))
    assert local.position == 0


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        (
            "a.jsonl",
            [wrapped("session_meta", id="sub", session_id="mon", source={"subagent": "review"}), *CODEX[1:]],
        ),
        ("mon/sub.jsonl", [GEMINI[0] | {"sessionId": "sub", "kind": "subagent"}, *GEMINI[1:]]),
        ("mon/subagents/sub.jsonl", CURSOR),
    ],
)
def test_a_subagents_task_is_no_persons(local, save, name, lines):
    import_paths(local, save(name, lines))
    task = local.records(session="mon")[0]
    assert (task.speaker, task.text, task.meta["agent"]) == ("assistant", ASK, "sub")


@pytest.mark.parametrize(
    ("lines", "rewind"),
    [(CODEX, wrapped("event_msg", type="thread_rolled_back", num_turns=1)), (GEMINI, {"$rewindTo": "m1"})],
)
def test_a_rewind_takes_back_its_turns(local, save, lines, rewind):
    import_paths(local, save("a.jsonl", lines))
    assert (import_paths(local, save("a.jsonl", [*lines, rewind])).withdrawn, said(local)) == (4, [])


def test_codex_says_which_parts_were_typed_by_a_label_or_an_event(local, save):
    labels = {"content_item_kinds": ["hooks.context", "user.text"]}
    lines = [
        CODEX[0],
        message("user", "Use tabs.", "<b>One</b>", internal_chat_message_metadata_passthrough=labels),
        message("user", "<b>Two</b>"),
        wrapped("event_msg", type="user_message", message="<b>Two</b>"),
    ]
    import_paths(local, save("a.jsonl", lines))
    assert said(local) == [("user", "<b>One</b>"), ("user", "<b>Two</b>")]


def test_the_earliest_rollouts_with_a_patch_and_a_refusal(local, save):
    patch = "*** Begin Patch\n*** Update File: a.py\n+x\n*** End Patch"
    items = [
        item(
            "function_call", name="shell", call_id="c1", arguments=json.dumps({"command": ["apply_patch", patch]})
        ),
        item("function_call_output", call_id="c1", output='{"output": "No.", "metadata": {"exit_code": 1}}'),
        item("local_shell_call", call_id="c2", action={"type": "exec", "command": ["rm", "a.py"]}),
        item("function_call_output", call_id="c2", output="exec command rejected by user"),
    ]
    lines = [{"id": "mon", "timestamp": AT}, {"record_type": "state"}, *(one["payload"] for one in items)]
    import_paths(local, save("a.jsonl", lines))
    _, failure, _, refusal = local.records(session="mon")
    assert (failure.text, failure.meta["file"], failure.meta["error"]) == ("Exit code 1\nNo.", "a.py", True)
    assert (refusal.meta["command"], refusal.meta["refused"], refusal.meta["error"]) == ("rm a.py", True, False)


def test_a_gemini_chat_is_read_once_from_its_old_file_its_new_file_and_the_log(local, save):
    save("chats/session-12345678.json", GEMINI[0] | {"sessionId": "12345678-9", "messages": [GEMINI[2]]})
    save("chats/session-12345678.jsonl", [GEMINI[0] | {"sessionId": "12345678-9"}, GEMINI[2], GEMINI[-1]])
    log = save("logs.json", [{"sessionId": "12345678-9", "messageId": 0, "type": "user", "message": ASK}])
    import_paths(local, log.parent)
    assert said(local) == [("user", ASK), ("assistant", REPLY)]


def test_a_saved_gemini_chat_leaves_out_the_files_that_were_attached(local, save):
    attached = [{"text": "\n--- Content from referenced files ---"}, {"text": "Use tabs."}]
    history = [
        {"role": "user", "parts": [{"text": ASK}, *attached]},
        {"role": "model", "parts": [{"functionCall": {"name": "read_file", "args": {"absolute_path": "/a"}}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "read_file", "response": {"error": "Gone."}}}]},
    ]
    import_paths(local, save("checkpoint-mon.json", history))
    ask, _, failure = local.records()
    assert (ask.text, failure.text, failure.meta["file"], failure.meta["error"]) == (ASK, "Gone.", "/a", True)


def test_a_codex_command_that_fails_after_its_call_has_returned_is_still_named(local, save):
    lines = [
        item("function_call", name="exec_command", call_id="c1", arguments='{"cmd": "make all"}'),
        item("function_call_output", call_id="c1", output="Process running with session ID 7\nOutput:\n"),
        item("function_call", name="write_stdin", call_id="c2", arguments='{"session_id": 7, "chars": ""}'),
        item("function_call_output", call_id="c2", output="Process exited with code 2\nOutput:\nNo rule."),
    ]
    import_paths(local, save("a.jsonl", lines))
    failure = local.records()[-1]
    assert (failure.meta["command"], failure.meta["error"]) == ("make all", True)


COPIES = [chat("s", "user", "<state_snapshot>So far.</state_snapshot>"), chat("m9", "gemini", [{"text": REPLY}])]


@pytest.mark.parametrize(
    "compression",
    [[*COPIES, {"$patch": {"removeIds": ["m0", "m1", "m2", "m3", "m4"]}}], [{"$set": {"messages": COPIES}}]],
)
def test_a_gemini_compression_adds_its_summary_and_neither_repeats_nor_loses_a_turn(local, save, compression):
    import_paths(local, save("a.jsonl", GEMINI))
    report = import_paths(local, save("a.jsonl", [*GEMINI, *compression]))
    summary = local.records()[-1]
    assert (report.added, report.withdrawn, summary.speaker, summary.meta["summary"]) == (1, 0, "assistant", True)


@pytest.mark.parametrize(
    "lines_of",
    [
        lambda text: [CODEX[0], message("user", text)],
        lambda text: [GEMINI[0], chat("m1", "user", [{"text": text}])],
        lambda text: [{"sessionId": "mon", "messageId": 0, "type": "user", "message": text}],
        lambda text: [turn("user", f"<user_query>\n{text}\n</user_query>")],
    ],
    ids=["codex", "gemini", "gemini's log", "cursor"],
)
@pytest.mark.parametrize(("more", "is_typed"), [("", True), ("\nIt is quicker.", False), (" Really." * 70, False)])
def test_a_turn_that_may_hold_a_paste_gives_no_rule(local, save, lines_of, more, is_typed):
    import_paths(local, save("mon.jsonl", lines_of(f"Remember: always use pnpm.{more}")))
    capture(local)
    (said,) = local.records(kind="message")
    assert (bool(local.rules()), "may_be_pasted" not in said.meta) == (is_typed, is_typed)
