import json
import re

import pytest
from mcp import StdioServerParameters

from afterword.mcp.server import create_server
from tests.support.agents import call_tool, over_mcp
from tests.support.serving import AFTERWORD

LESSON = "Drain the queue before restarting the broker."


@pytest.fixture
def tools(local):
    return create_server(lambda _request, _scope: local)


def id_in(text):
    return re.findall(r"\d+-[0-9a-f]{6}", text)[-1]


def test_a_model_can_keep_recall_revise_and_correct_a_lesson(tools, local):
    outage = id_in(call_tool(tools, "observe", text="The broker's restart lost 40 jobs.", speaker="user"))
    first = id_in(call_tool(tools, "interpret", text=LESSON, evidence=[outage], rationale=None, rejected=[]))
    second = id_in(call_tool(tools, "revise", record=first, text=f"{LESSON} Wait for zero.", reason="Clearer."))
    assert f"[lesson · {second}]" in call_tool(tools, "recall", query="Can I restart the broker?")
    assert f"[lesson · {second}]" in call_tool(tools, "recall")

    shown = json.loads(call_tool(tools, "get", record=second))
    assert [one["id"] for one in shown["first_evidence"] + shown["latest_versions"]] == [outage, first, second]

    call_tool(tools, "correct", record=outage, reason="They were duplicates.")
    assert local.get(second).status == "withdrawn"
    assert "Nothing relevant" in call_tool(tools, "recall", query="Can I restart the broker?")


def test_what_does_not_fit_the_budget_is_not_passed_off_as_nothing(tools, local):
    local.interpret(f"{LESSON} " * 40)
    for arguments in ({"query": "Can I restart the broker?"}, {}):
        assert "left out to fit the budget: 1" in call_tool(tools, "recall", budget=200, **arguments)


def test_a_finished_task_leaves_lessons_for_the_next(tools):
    call_tool(tools, "learn", task="Upgrade RabbitMQ on the billing host", outcome="success", lessons=[LESSON])
    assert LESSON in call_tool(tools, "recall", query="restart the broker", kinds="lesson")


def test_outcomes_are_the_models_own_word_even_with_a_trusted_key(server, scope):
    key = server.key(role="admin", scopes=[scope]).secret
    memory = server.memory.acting(scope=scope)
    lesson = memory.interpret(LESSON)
    receipt = call_tool(server.url, "recall", key, query="restart the broker").split()[-1]
    call_tool(server.url, "feedback", key, record=lesson.short_id, signal="helped", receipt=receipt)
    tally = memory.get(lesson).tally
    assert (tally.helped, tally.self_helped) == (0, 1)
    assert memory.records(kind="feedback")[0].actor == "bot"


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("interpret", {"text": LESSON, "triger": "x"}, "triger: unknown field"),
        ("interpret", {"text": " "}, "text: must not be blank"),
        ("interpret", {"text": ""}, "text:"),
        ("get", {"record": "9-abcdef"}, "9-abcdef"),
    ],
)
def test_a_mistake_is_named_to_the_model_and_writes_nothing(tools, local, name, arguments, cause):
    assert cause in call_tool(tools, name, fails=True, **arguments)
    assert local.position == 0


def test_an_unknown_tool_is_an_error_of_the_protocol(tools):
    async def work(client):
        with pytest.raises(Exception, match="is not one of the tools") as raised:
            await client.call_tool("erase", {})
        return raised.value.error.code

    assert over_mcp(tools, work) == -32602


def test_over_stdio_it_starts_with_no_store_or_model_and_keeps_to_its_scope(tmp_path, local):
    store = tmp_path / "later"
    store.write_text("a file in the way")
    command = StdioServerParameters(command=AFTERWORD, args=["-v", "--store", str(store), "--scope", "a", "mcp"])

    async def work(client):
        assert "recall" in [tool.name for tool in (await client.list_tools()).tools]
        refused = await client.call_tool("interpret", {"text": LESSON})
        store.unlink()
        kept = await client.call_tool("interpret", {"text": LESSON})
        strayed = await client.call_tool("interpret", {"text": LESSON, "scope": "b"})
        return [(result.is_error, result.content[0].text) for result in (refused, kept, strayed)]

    refused, kept, strayed = over_mcp(command, work, mode="legacy")
    assert refused[0] and "is a file" in refused[1]  # noqa: PT018
    assert not kept[0]
    assert strayed[0]


def test_lists_and_objects_that_come_as_strings_of_json_are_read(tools, local):
    lessons = [LESSON, "Take a dump first."]
    given = {"lessons": json.dumps(lessons), "context": '{"env": "test"}', "steps": "[]", "failed": "null"}
    call_tool(tools, "learn", task='["a task"]', outcome="success", worked="[db] Stopping it", **given)
    assert [one.text for one in local.records(kind="lesson")] == lessons
    episode = local.records(kind="episode")[0]
    assert (episode.text, episode.context, episode.worked) == ('["a task"]', {"env": "test"}, ["[db] Stopping it"])
    assert LESSON in call_tool(tools, "recall", query="Restart the broker?", kinds='["lesson"]', k="3")


def test_what_a_model_writes_or_asks_is_masked(tools, local):
    call_tool(tools, "interpret", text="The password is otter42. <private>Locker 12.</private>")
    call_tool(tools, "recall", query="Who paid with 4111 1111 1111 1111?")
    assert local.records()[0].text == "The password is [masked]. [masked]"
    assert local.receipts()[0].query == "Who paid with [masked]?"


def test_get_shows_doubts_and_nothing_that_is_confined_to_another_conversation(tools, local):
    private = local.observe("Bob is leaving on Friday.", session="a", reach="session")
    lesson = local.interpret(LESSON, evidence=[private])
    local.challenge(lesson, "The queue never drains.")
    shown = call_tool(tools, "get", record=lesson.id, session="b")
    assert ("never drains" in shown, "Bob" in shown) == (True, False)
    assert "Bob" not in call_tool(tools, "get", record=private.id, session="b")
    assert "Bob" in call_tool(tools, "get", record=private.id, session="a")


def test_a_model_is_told_what_a_new_version_keeps_and_can_replace_it(tools, local):
    first = local.interpret("Use Redis.", kind="decision", rationale="It is deployed.", rejected=["RabbitMQ"])
    told = call_tool(tools, "revise", record=first.id, text="Use RabbitMQ.", reason="Jobs were lost.")
    assert "It is deployed." in told
    told = call_tool(tools, "revise", record=id_in(told), text="Use RabbitMQ.", reason="Why.", rationale="It acks.")
    assert (local.get(id_in(told)).rationale, list(local.get(id_in(told)).rejected)) == ("It acks.", [])


def test_a_model_is_told_of_an_end_that_carries_over_and_can_lift_it(tools, local):
    first = id_in(call_tool(tools, "interpret", text="Is on crutches", kind="fact", valid_until="2020-03-31"))
    told = call_tool(tools, "revise", record=first, text="Uses a wheelchair", reason="It is lasting.")
    assert "2020-03-31" in told
    last = call_tool(
        tools, "revise", record=id_in(told), text="Uses a wheelchair", reason="As said.", valid_until="never"
    )
    assert local.get(id_in(last)).valid_until is None
