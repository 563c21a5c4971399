import asyncio
import itertools
import json
import socket
import subprocess
import sys
import threading
from datetime import date

import numpy as np
import pytest
from click.testing import CliRunner

from afterword import AsyncMemory, Forbidden, InvalidInput, Memory, StoreError, Unauthorized
from afterword.cli import afterword
from afterword.projections.write.checks import Stale
from afterword.server import schemas
from afterword.transport import Answer
from tests.support.serving import Server


@pytest.fixture
def remote(server, scope):
    with server.open(scopes=[scope]) as opened:
        yield opened


def test_what_needs_the_store_itself_says_so(remote):
    assert remote.is_remote
    with pytest.raises(InvalidInput, match="needs the store itself"):
        remote.keys.list()


def test_a_result_is_the_same_as_the_stores_own(server, remote):
    lesson = remote.interpret("Zażółć 盘点 🙂", trigger="Always", meta={"n": [2**70, 0.1, None]})
    assert lesson == server.memory.acting(scope=remote.scope).get(lesson)
    assert lesson.trigger == "Always"


def test_an_error_comes_back_as_its_own_class(remote):
    first = remote.interpret("One")
    remote.revise(first, "Two", reason="Better")
    with pytest.raises(Stale, match="stale version"):
        remote.revise(first, "Three", reason="Late")
    with pytest.raises(Forbidden):
        remote.rebuild()


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize("limit", [None, 0, 2, 3, 7, 99])
def test_a_listing_is_followed_through_its_pages(server, remote, monkeypatch, limit, newest_first):
    monkeypatch.setattr(schemas, "PAGE", 3)
    remote.observe_many({"text": f"Item {number}"} for number in range(11))
    asked = {"after": 1, "before": 11, "limit": limit, "newest_first": newest_first}
    assert remote.records(**asked) == server.memory.acting(scope=remote.scope).records(**asked)


def test_what_json_cannot_carry_is_refused_by_name(remote):
    with pytest.raises(InvalidInput, match="meta"):
        remote.observe("Hello", meta={"what": object()})
    with pytest.raises(InvalidInput, match="at most"):
        remote.observe_many(itertools.repeat({"text": "Again"}))
    assert remote.position == 0


def test_counts_from_numpy_are_sent_as_numbers(remote):
    measured = remote.measure(remote.interpret("Be brief"), metric="clicks", treated=np.array([3, 10]))
    assert measured.treated == {"hits": 3, "n": 10}


def test_a_trusted_key_can_still_mark_an_outcome_as_a_models_own(server, scope):
    with server.open(scopes=[scope], trusted_with_outcomes=True) as remote:
        lesson = remote.interpret("Retry once")
        assert remote.acting(trusted_with_outcomes=False).feedback(lesson, "helped").self_reported
        assert not remote.feedback(lesson, "helped").self_reported


def test_a_missing_or_wrong_key_or_scope_fails_at_opening(server, monkeypatch):
    monkeypatch.delenv("AFTERWORD_API_KEY", raising=False)
    for secret in (None, "wrong", "two\nlines"):
        with pytest.raises(Unauthorized):
            Memory.open(server.url, api_key=secret)
    with pytest.raises(Forbidden):
        Memory.open(server.url, api_key=server.key(scopes=["mine"]).secret, scope="theirs")


@pytest.mark.parametrize(
    "url", ["http://", "http://127.0.0.1:99999", "http://127.0.0.1:0", "http://127.0.0.1:port", "https://a..b"]
)
def test_a_malformed_url_is_refused_before_the_key_is_sent(url, monkeypatch):
    monkeypatch.setattr(socket, "create_connection", lambda *_arguments, **_named: pytest.fail("it was sent"))
    with pytest.raises(InvalidInput, match="malformed"):
        Memory.open(url, api_key="aw_0_0")


def test_a_forked_child_gets_its_own_answers(server, scope):
    program = """
import os, sys
from afterword import Memory
memory = Memory.open(sys.argv[1], api_key=sys.argv[2])
child = os.fork()
assert all(memory.observe(f"{child} {n}").text == f"{child} {n}" for n in range(30))
assert not child or os.waitpid(child, 0)[1] == 0
"""
    secret = server.key(scopes=[scope]).secret
    subprocess.run([sys.executable, "-c", program, server.url, secret], check=True, timeout=120)
    assert server.memory.acting(scope=scope).position == 60


def test_a_server_that_has_gone_is_a_store_error(tmp_path):
    with Server(tmp_path) as server:
        remote = server.open(scopes=["a"])
    with remote, pytest.raises(StoreError, match="did not answer"):
        remote.observe("Anyone there?")


def test_the_command_line_works_against_a_url_and_says_what_does_not(server, scope):
    def run(*words):
        environment = {"AFTERWORD_API_KEY": secret}
        return CliRunner().invoke(afterword, ["--store", server.url, *words], env=environment)

    secret = server.key("shell", role="admin", scopes=[scope]).secret
    assert run("observe", "From afar").exit_code == 0
    (record,) = json.loads(run("records", "--json").stdout)
    assert (record["text"], record["actor"], record["scope"]) == ("From afar", "shell", scope)
    assert run("verify").exit_code == 0
    for local_only in (run("keys", "list"), run("migrate"), run("serve")):
        assert local_only.exit_code == 1
        assert "needs the store itself" in local_only.stderr


def test_the_async_form_works_against_a_url_and_off_the_event_loop(server, scope):
    threads = set()

    def observations(number):
        threads.add(threading.current_thread())
        yield {"text": f"Task {number}"}

    async def use():
        secret = server.key(scopes=[scope]).secret
        async with AsyncMemory.open(server.url, api_key=secret) as memory:
            await asyncio.gather(*(memory.observe_many(observations(number)) for number in range(8)))
        async with await AsyncMemory.open(server.store, scope=scope) as memory:
            return await memory.position

    assert asyncio.run(use()) == 8
    assert threading.main_thread() not in threads


@pytest.mark.parametrize(
    "fields",
    [
        *({"meta": {"held": value}} for value in (date(2031, 3, 4), (1, 2), [{3}], {4: "four"})),
        {"context": {"day": date(2031, 3, 4)}},
    ],
)
def test_what_meta_or_context_cannot_hold_is_refused_as_by_a_local_memory(local, remote, fields):
    for memory in (local, remote):
        with pytest.raises(InvalidInput, match=next(iter(fields))):
            memory.observe("Hello", **fields)
        with pytest.raises(InvalidInput, match=next(iter(fields))):
            memory.observe_many({"text": "Hello", **fields} for _ in range(2))
        assert memory.position == 0


def test_a_checkpoints_file_is_read_where_the_caller_is(remote, tmp_path):
    signed = remote.checkpoint()
    (tmp_path / "head.json").write_text(signed.model_dump_json())
    assert remote.verify(tmp_path / "head.json").signed_by == signed.public_key


def test_fields_that_a_later_server_adds_are_passed_over(remote, monkeypatch):
    body, more = Answer.body.fget, b'"novelty":1,"short_id":'
    monkeypatch.setattr(Answer, "body", property(lambda answer: body(answer).replace(b'"short_id":', more)))
    written = remote.observe("The kayak is in the shed.")
    assert remote.records() == [written]
