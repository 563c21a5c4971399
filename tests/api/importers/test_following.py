"""Following a transcript as it grows stores what importing all of it each time would, and reads far less."""

import json
from itertools import accumulate

import pytest

from afterword.importers import import_paths
from afterword.importers.following import import_new
from tests.api.importers.test_transcripts import CODEX, GEMINI, chat, item, message, shell, turn, wrapped

# Words come again, and in some formats only their number tells them apart.
PROMPTS = ["Build the shop's first page in blue.", "go on", "go on", "Build the shop's last page in red.", "go on"]


def line(name, parent, role, content):
    return {"type": role, "sessionId": "mon", "uuid": name, "parentUuid": parent, "message": {"content": content}}


def claude(n, prompt):
    return [
        line(f"p{n}", f"r{n - 1}" if n else None, "user", prompt),
        line(f"c{n}", f"p{n}", "assistant", [{"type": "tool_use", "id": f"t{n}", "name": "Bash", "input": {}}]),
        line(f"r{n}", f"c{n}", "user", [{"type": "tool_result", "tool_use_id": f"t{n}", "content": "Done."}]),
    ]


def codex(n, prompt):
    call = item("function_call", name="shell", call_id=f"c{n}", arguments='{"command": "make"}')
    return [message("user", prompt), call, item("function_call_output", call_id=f"c{n}", output="Done.")]


def gemini(n, prompt):
    calls = [[one | {"id": f"c{n}"} for one in shell(*state)] for state in (["scheduled"], ["success", "Done."])]
    return [
        chat(f"p{n}", "user", [{"text": prompt}]),
        *(chat(f"r{n}", "gemini", "", toolCalls=one) for one in calls),
    ]


def cursor(_n, prompt):
    return [turn("user", f"<user_query>{prompt}</user_query>"), turn("assistant", "Done.")]


def session(client):
    header = {codex: CODEX[:1], gemini: GEMINI[:1]}.get(client, [])
    return [*header, *(one for n, prompt in enumerate(PROMPTS) for one in client(n, prompt))]


def rows(lines):
    return [json.dumps(one).encode() + b"\n" for one in lines]


@pytest.fixture
def follow(local, tmp_path, monkeypatch):
    """Imports each state of a file in both ways. Gives how many steps each resumed import handed to the ledger."""

    def run(states):
        path, whole, bookmark, counts = tmp_path / "mon.jsonl", local.acting(scope="whole"), None, []
        take_in = local.take_in
        monkeypatch.setattr(local, "take_in", lambda steps: counts.append(len(kept := [*steps])) or take_in(kept))
        for state in states:
            path.write_bytes(state)
            bookmark = import_new(local, path, bookmark)
            import_paths(whole, path)
        ours, theirs = (
            [(one.key, one.text, one.meta, one.status) for one in memory.records()] for memory in (local, whole)
        )
        assert ours == theirs
        return counts

    return run


@pytest.mark.parametrize("client", [claude, codex, gemini, cursor])
def test_only_the_last_turn_is_read_again_wherever_the_file_is_cut(follow, client):
    first, *rest = rows(session(client))
    counts = follow(accumulate([first, *(half for row in rest for half in (row[:30], row[30:]))]))
    assert max(counts) <= 4


@pytest.mark.parametrize(
    ("client", "more"),
    [
        (claude, [line("again", "r3", "user", "go on"), line("first", None, "user", "Build the shop.")]),
        (claude, [line("late", "r4", "user", [{"type": "tool_result", "tool_use_id": "t0", "content": "Late."}])]),
        (codex, [wrapped("event_msg", type="thread_rolled_back", num_turns=3), message("user", "go on")]),
        (gemini, [{"$rewindTo": "p1"}, chat("again", "user", [{"text": "go on"}])]),
        (gemini, gemini(0, PROMPTS[0])),
    ],
    ids=["claude's rewind", "a late result", "codex's rewind", "gemini's rewind", "a line written again"],
)
def test_a_line_that_reaches_back_has_the_whole_file_read(follow, client, more):
    counts = follow(accumulate([b"".join(rows(session(client))), *rows(more)]))
    assert counts[1] >= counts[0]


@pytest.mark.parametrize("client", [claude, codex, gemini, cursor])
def test_a_file_that_was_replaced_or_cut_short_is_read_from_its_start(follow, client):
    before = b"".join(rows(session(client)))
    edited = before.replace(b"blue", b"pink").replace(b'"p0"', b'"q0"')
    follow([before, edited, edited[: len(edited) // 2], edited.replace(b"go on", b"stop!")])


def test_a_bookmark_is_no_use_in_a_store_that_lacks_what_was_read(local, save):
    path, emptied = save("mon.jsonl", session(cursor)), local.acting(scope="emptied")
    import_new(emptied, path, import_new(local, path, None))
    assert emptied.position == local.position
