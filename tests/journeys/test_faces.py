"""One store behind every face."""

import json

import pytest

from afterword.hooks import jobs
from afterword.hooks.target import Target
from afterword.langgraph import AfterwordStore
from tests.support.agents import ClaudeCode, call_tool

FACTS = {
    "python": ("The depot in Leeds closes at four on Fridays.", "When does the Leeds depot close?"),
    "cli": ("Invoices are numbered by the ledger service.", "What numbers the invoices?"),
    "http": ("The staging database listens on port 6543.", "Which port is the staging database on?"),
    "mcp": ("Marta approves every refund above 200 euros.", "Who approves large refunds?"),
    "hook": ("Our tulip bulbs come from a grower near Haarlem.", "Where do the tulip bulbs come from?"),
    "langgraph": ("The forklift is serviced every March.", "When is the forklift serviced?"),
}


@pytest.fixture
def faces(server, scope, cli, tmp_path):
    """How each writes a text, and how it recalls."""
    memory, key = server.memory.acting(scope=scope), server.key(scopes=[scope]).secret
    remote, graph = server.open(scopes=[scope]), AfterwordStore(memory)
    here = ("--store", server.store, "--scope", scope)

    def said_in_a_session(text):
        agent = ClaudeCode(tmp_path / "project")
        agent.user_says(text)
        jobs.end(Target(server.store, scope), agent.id, str(agent.transcript))

    def prompt_hook(query):
        event = {"hook_event_name": "UserPromptSubmit", "session_id": "later", "prompt": query}
        return cli(*here, "hook", input=json.dumps(event))

    return {
        "python": (memory.observe, lambda query: memory.recall(query).prompt()),
        "cli": (lambda text: cli(*here, "observe", text), lambda query: str(cli(*here, "recall", query, "--json"))),
        "http": (remote.observe, lambda query: remote.recall(query).prompt()),
        "mcp": (
            lambda text: call_tool(server.url, "interpret", key, text=text, kind="fact"),
            lambda query: call_tool(server.url, "recall", key, query=query),
        ),
        "hook": (said_in_a_session, prompt_hook),
        "langgraph": (
            lambda text: graph.put(("facts",), "one", {"text": text}),
            lambda query: str([item.value for item in graph.search((), query=query) if item.score]),
        ),
    }


def test_what_is_written_through_any_face_is_recalled_through_every_other(faces):
    missed = []
    for writer, (write, _) in faces.items():
        text, query = FACTS[writer]
        write(text)
        missed += [(writer, reader) for reader, (_, recall) in faces.items() if text not in recall(query)]
    assert missed == []
