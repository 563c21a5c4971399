"""Who gets what, for every route that the app has. A new route is tried here without being listed."""

import re
from types import SimpleNamespace

import pytest
from fastapi import routing

from afterword.registry import VERBS

PRIVATE = "The otter's den is under the weir."
ALSO_NEEDED = {
    "observe": {"text"},
    "revise": {"text"},
    "measure": {"metric", "treated"},
    "erase": {"record"},
    "rehearse": {"query"},
}

# In older releases of FastAPI the routes are a flat list.
iter_route_contexts = getattr(routing, "iter_route_contexts", iter)


@pytest.fixture(scope="module")
def routes(server):
    found = [
        (method, re.sub(r"\{.*?\}", "1-abcdef", route.path))
        for route in iter_route_contexts(server.app.routes)
        for method in route.methods or ("GET", "POST", "DELETE")  # a mounted app takes any
    ]
    assert {("POST", f"/v1/{name}") for name in VERBS} < set(found)
    return found


@pytest.fixture
def owner(server, scope):
    """A scope with something in it, and a value for each argument that a verb requires."""
    memory = server.memory.acting(scope=scope)
    memory.observe(PRIVATE, session="monday")
    lesson = memory.interpret(PRIVATE, kind="procedure")
    words = "Never run `make clean` at the weir."
    turn = memory.observe(words, speaker="user", session="monday")
    rule = memory.bind(memory.interpret(words, pinned=True))
    suggestion = memory.acting(actor="bot", trusted_with_outcomes=False).interpret("Avoid the weir.", pinned=True)
    queries = [{"query": "Where is the den?", "abstain": True}]
    memory.keep_gold_set("dens", queries)
    memory.promote({"floor": 0.4}, reason="So that there is one to undo")
    values = {
        "name": "dens",
        "queries": queries,
        "candidate": {"floor": 0.5},
        "text": "Noted",
        "start": 0,
        "reason": "Because",
        "query": "Where is the den?",
        "record": lesson.id,
        "approved": [lesson.id],
        "observations": [{"text": "Noted"}],
        "receipt": memory.recall("otter").receipt,
        "output": "Done",
        "task": "Find the den",
        "messages": [{"role": "user", "content": "Noted"}],
        "steps": [{"fields": {"text": "Noted"}}],
        "signal": "helped",
        "session": "monday",
        "verdict": "dispute",
        "subject": "otter",
        "same_as": "lutra",
        "metric": "clicks",
        "turns": [],
        "days": 30,
        "rule": rule.id,
        "turn": turn.id,
        "quote": words,
        "suggestion": suggestion.id,
        "prompt": "Where is the den?",
        "records": [lesson.id],
        "statement": turn.id,
        "proposals": [],
        "treated": [1, 2],
    }
    return SimpleNamespace(memory=memory, values=values)


def body_for(name, owner):
    required = {one.name for one in VERBS[name].signature.parameters.values() if one.default is one.empty}
    required |= ALSO_NEEDED.get(name, set())
    return {name: value for name, value in owner.values.items() if name in required}


def bearing(key):
    return {"Authorization": f"Bearer {key.secret}"}


def test_without_a_good_key_no_route_gives_anything(server, stranger, routes, scope):
    revoked = server.key(role="admin", all_scopes=True)
    assert stranger.get("/v1/key", headers=bearing(revoked)).is_success
    server.memory.keys.revoke(revoked.id)
    for headers in ({}, {"Authorization": "Bearer aw_0_0"}, bearing(revoked)):
        for method, path in routes:
            answer = stranger.request(method, path, params={"scope": scope}, headers=headers)
            if path in ("/health", "/ready"):
                assert (answer.status_code, answer.content) == (204, b"")
            else:
                assert (answer.status_code, answer.headers["WWW-Authenticate"]) == (401, "Bearer"), path


def test_metrics_are_not_for_agents(server, stranger):
    assert stranger.get("/metrics", headers=bearing(server.key(scopes=["a"]))).status_code == 403
    assert stranger.get("/metrics", headers=bearing(server.key(scopes=["a"], role="auditor"))).is_success


def test_an_agent_cannot_erase_rule_or_change_policy():
    assert {VERBS[name].access for name in ("erase", "rule", "promote", "undo_promotion", "opt_in")} == {"admin"}


@pytest.mark.parametrize("name", VERBS)
def test_a_verb_gives_nothing_to_the_wrong_role_or_to_another_scope(server, stranger, owner, scope, name):
    def call(in_scope=scope, **terms):
        headers = bearing(server.key(**terms))
        return stranger.post(f"/v1/{name}", params={"scope": in_scope}, json=body, headers=headers)

    body, access, before = body_for(name, owner), VERBS[name].access, owner.memory.head()
    other = f"{scope}0"
    server.memory.acting(scope=other).observe_many([{"text": "At the same positions"}] * before.position)

    assert call(role="admin", scopes=[other]).status_code == 403
    with_their_ids = call(other, role="admin", scopes=[other])
    assert "weir" not in with_their_ids.text
    if body.keys() & {"record", "approved", "receipt", "rule", "suggestion", "statement"}:
        assert with_their_ids.status_code == 404

    assert call(role="auditor", scopes=[scope]).status_code == (200 if access in ("read", "audit") else 403)
    assert call(role="admin", reads=[scope]).status_code == (200 if access == "read" else 403)
    if access in ("audit", "admin"):
        assert call(role="agent", scopes=[scope]).status_code == 403
    assert owner.memory.head() == before

    # The same request succeeds with the right key, so it was the key that was refused.
    allowed = call(role="admin" if access in ("audit", "admin") else "agent", scopes=[scope])
    assert allowed.status_code == 200, allowed.text


def test_a_key_that_was_just_used_is_refused_once_revoked_whatever_it_asks(server, stranger, scope):
    for path in ("head", "rebuild", "head?scpoe=a", "head?scope=theirs"):
        key = server.key(scopes=[scope])
        assert stranger.post("/v1/head", headers=bearing(key)).is_success
        server.memory.keys.revoke(key.id)
        assert stranger.post(f"/v1/{path}", headers=bearing(key)).status_code == 401
