"""Each rule is tried on every tool that the server lists, so a new tool cannot be missed."""

import httpx2
import pytest

from tests.support.agents import over_mcp

SECRET = "The vault's combination is kept behind the lighthouse painting."


@pytest.fixture(scope="module")
def tools(server):
    key = server.key(scopes=["listing"]).secret
    return over_mcp(server.url, lambda client: client.list_tools(), key).tools


@pytest.fixture
def owner(server, scope):
    return server.memory.acting(scope=scope)


def arguments_for(tool, record, **more):
    """Enough for the call to succeed, aimed at the record wherever a tool can name one."""
    known = {"record": record.id, "evidence": [record.id], "query": "vault combination", "signal": "helped"}
    known |= {"task": "Rotate the vault's combination", "text": "Lock it.", "reason": "So."}
    schema = tool.input_schema
    if "outcome" in schema.get("required", ()):
        known["outcome"] = "success"
    if "messages" in schema["properties"]:
        known |= {"messages": ["Where is the vault's combination kept?"], "session": "today"}
    assert set(schema.get("required", ())) <= known.keys()
    return {name: value for name, value in known.items() if name in schema["properties"]} | more


def use_all(server, key, tools, record, **more):
    async def work(client):
        return {tool.name: await client.call_tool(tool.name, arguments_for(tool, record, **more)) for tool in tools}

    return over_mcp(server.url, work, key.secret)


def test_every_tool_works_with_the_right_key(server, tools, owner):
    key = server.key(scopes=[owner.scope])
    for tool in tools:
        result = use_all(server, key, [tool], owner.interpret(SECRET))[tool.name]
        assert not result.is_error, result.content
        assert (SECRET in result.content[0].text) == (tool.annotations.read_only_hint or tool.name == "prepare")


@pytest.mark.parametrize("presented", ["none", "made up", "revoked"])
def test_no_tool_answers_without_a_good_key(server, tools, owner, presented):
    record, key = owner.interpret(SECRET), server.key(scopes=[owner.scope])
    server.memory.keys.revoke(key.id)
    secret = {"made up": "aw_0_0", "revoked": key.secret}.get(presented)
    headers = {"Accept": "application/json, text/event-stream"}
    headers |= {"Authorization": f"Bearer {secret}"} if secret else {}
    calls = [("tools/call", {"name": tool.name, "arguments": arguments_for(tool, record)}) for tool in tools]
    with httpx2.Client(base_url=server.url, headers=headers) as http:
        for method, params in [("initialize", {}), ("tools/list", {}), *calls]:
            response = http.post("/mcp", json={"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
            assert response.status_code == 401
            assert "lighthouse" not in response.text
    assert owner.position == 1


def test_revoking_a_key_ends_a_connection_that_is_open(server, owner):
    key, answers = server.key(scopes=[owner.scope]), []

    async def work(client):
        answers.append(await client.call_tool("observe", {"text": "Before."}))
        server.memory.keys.revoke(key.id)
        answers.append(await client.call_tool("observe", {"text": "After."}))

    with pytest.raises(ExceptionGroup):
        over_mcp(server.url, work, key.secret)
    assert len(answers) == owner.position == 1


@pytest.mark.parametrize("terms", ["auditor", "library"])
def test_a_key_that_may_only_read_writes_with_no_tool(server, tools, owner, terms):
    record = owner.interpret(SECRET)
    if terms == "auditor":
        key = server.key(role="auditor", scopes=[owner.scope])
    else:
        key = server.key(scopes=["its-own"], reads=[owner.scope])
    results = use_all(server, key, tools, record, scope=owner.scope)
    assert {name for name, result in results.items() if not result.is_error} == {"recall", "get"}
    assert owner.position == 1


def test_another_scopes_key_gets_nothing_by_its_name_or_its_ids(server, tools, owner):
    record, stranger = owner.interpret(SECRET), server.key(role="admin", scopes=[f"{owner.scope}0"])
    by_name = use_all(server, stranger, tools, record, scope=owner.scope)
    assert all(result.is_error for result in by_name.values())

    by_id = use_all(server, stranger, tools, record)
    for tool in tools:
        assert by_id[tool.name].is_error == (record.id in str(arguments_for(tool, record)))
    assert "lighthouse" not in str([by_name, by_id])
    assert owner.position == 1


@pytest.mark.parametrize(("parameter", "stored"), [("scope", 1), ("scop", 0)])
def test_the_url_names_the_default_scope(server, owner, parameter, stored):
    first = server.memory.acting(scope=f"{owner.scope}-first")
    secret = server.key(scopes=[first.scope, owner.scope]).secret
    call = {"name": "observe", "arguments": {"text": SECRET}}
    httpx2.post(
        f"{server.url}/mcp",
        params={parameter: owner.scope},
        headers={"Accept": "application/json, text/event-stream", "Authorization": f"Bearer {secret}"},
        json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call},
    )
    assert (first.position, owner.position) == (0, stored)
