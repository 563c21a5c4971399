"""What is passed to a helper process is answered as the server itself would answer it."""

import asyncio
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx2
import pytest

from afterword import InvalidInput, Memory, NotFound, StoreError, TooLarge, Unauthorized
from afterword.memory import scope_behind
from afterword.projections import view
from afterword.retrieval.index.index import index_of
from afterword.server import admission, bodies, helpers, scheduler
from tests.api.server.test_admission import in_flight, locked, sent, tool
from tests.support.servers import wait_until
from tests.support.serving import Server


@pytest.fixture(scope="module")
def started():
    """Each helper that this module's server has started."""
    made, start = [], helpers._Helper._start
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(helpers._Helper, "_start", lambda helper: made.append(helper) or start(helper))
        yield made
    assert all(helper.has_ended() for helper in made)


@pytest.fixture(scope="module")
def shared(tmp_path_factory, started):
    with Server(tmp_path_factory.mktemp("shared"), sets_aside=True) as server:
        for name in "ab":
            with server.open(scopes=[name]) as company:
                company.head()
        yield server


@pytest.fixture
def aside(monkeypatch):
    """Every scope is busy, and this process can run no verb."""
    monkeypatch.setattr(scheduler, "_BUSY_DEBT", -float("inf"))
    monkeypatch.setattr(bodies, "result_of", None)
    monkeypatch.setattr(scheduler.Scheduler, "run", None)


def test_only_a_scope_that_stays_busy_among_others_is_set_aside(monkeypatch):
    clock = [1e6]
    monkeypatch.setattr(scheduler, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    queues = scheduler.Scheduler(sets_aside=True)

    def is_aside_after(scope, calls, seconds, at_once=1):
        for _ in range(calls):
            for ticket in [queues.enter(scope) for _ in range(at_once)]:
                queues._seat(ticket.share.lanes["read"], ticket)
                clock[0] += seconds
                ticket.share.charge(clock[0] - seconds, seconds)
                queues.leave(ticket)
        return ticket.is_aside

    assert not is_aside_after("alone", 50, 0.1)
    assert not is_aside_after("one client", 500, 0.01)
    assert not is_aside_after("slow first calls", 2, 3)
    assert is_aside_after("long calls", 5, 0.1)
    assert is_aside_after("many clients", 20, 0.005, at_once=8)
    clock[0] += 11
    assert not is_aside_after("many clients", 1, 0.005)


def test_a_scope_that_keeps_a_queue_is_set_aside_whatever_cpu_time_it_gets(monkeypatch):
    async def flood():
        queues, gone = scheduler.Scheduler(sets_aside=True), asyncio.Future()
        calm, *tickets = (queues.enter(name) for name in ["calm"] + ["busy"] * 20)
        waits = [asyncio.ensure_future(queues.start(one, "read", 0, lambda: gone)) for one in (*tickets, calm)]
        await asyncio.sleep(0)
        for ticket, wait in zip((*tickets, calm), waits, strict=True):
            await wait
            queues.leave(ticket)
        return [one.is_aside for one in (calm, *tickets)]

    monkeypatch.setattr(scheduler, "_LONG_WAIT", 60)
    assert not any(asyncio.run(flood()))
    monkeypatch.setattr(scheduler, "_LONG_WAIT", -1)
    assert asyncio.run(flood()) == [False] * 9 + [True] * 12


def test_a_busy_scope_pauses_only_while_one_that_is_not_is_calling(monkeypatch):
    clock, pauses = [1e6], []

    async def sleep(seconds):
        pauses.append(seconds)

    monkeypatch.setattr(scheduler, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    monkeypatch.setattr(scheduler, "asyncio", SimpleNamespace(sleep=sleep))
    queues = scheduler.Scheduler(sets_aside=True)

    def waits(scope):
        pauses.clear()
        asyncio.run(queues.give_way(queues.enter(scope)))
        return bool(pauses)

    for name in ("busy", "as busy"):
        queues.enter(name).share.paid_up_at = clock[0] + 10
    clock[0] += 1
    assert [waits(name) for name in ("busy", "as busy", "busy", "calm", "busy")] == [False] * 4 + [True]
    clock[0] += 1
    assert not waits("busy")


def test_a_busy_scopes_writes_never_hold_sqlites_lock_in_the_process_that_searches(
    shared, scope, aside, monkeypatch
):
    taken, take = [], helpers.Helpers._take
    monkeypatch.setattr(helpers.Helpers, "_take", lambda own, kind: taken.append(kind) or take(own, kind))
    key = shared.key(scopes=[scope]).secret
    headers = {"Authorization": f"Bearer {key}", "Accept": "application/json"}
    with Memory.open(shared.url, api_key=key) as busy:
        taken.clear()
        made = busy.observe("By a verb")
        httpx2.post(f"{shared.url}/mcp", json=tool("observe", text="By a tool"), headers=headers, timeout=60)
        busy.get(made)
        busy.prepare("It searches too", session="mon")
        assert taken == ["writes", "writes", "busy", "busy"]
        assert busy.position == 3


def test_a_busy_scopes_verbs_tools_and_pages_are_all_answered(shared, scope, aside):
    key = shared.key(role="admin", scopes=[scope])
    headers = {"Authorization": f"Bearer {key.secret}", "Accept": "application/json", "X-Request-ID": "mine"}
    with Memory.open(shared.url, api_key=key.secret) as busy, httpx2.Client(headers=headers, timeout=60) as plain:
        made = busy.observe_many({"text": f"Zażółć {number} " + "x" * 900} for number in range(700))
        assert busy.records() == made == shared.memory.acting(scope=scope).records()
        large = shared.memory.acting(scope=scope).observe("Dump", meta={"all": "x" * 5_000_000})
        assert busy.get(large) == large
        with pytest.raises(NotFound):
            busy.get("1-abcdef")
        answer = plain.post(f"{shared.url}/mcp", json=tool("observe", text="By a tool"))
        assert (answer.json()["result"]["isError"], answer.headers["X-Request-ID"]) == (False, "mine")
        assert "Zażółć 0" in plain.get(f"{shared.url}/desk/records/{made[0].id}").text
        assert busy.position == 702
        shared.memory.keys.revoke(key.id)
        with pytest.raises(Unauthorized):
            busy.head()


def test_a_helper_answers_only_its_parent_and_drops_a_write_whose_client_has_gone(shared, scope, aside, started):
    key = shared.key(scopes=[scope]).secret
    with Memory.open(shared.url, api_key=key) as busy:
        with pytest.raises(NotFound):
            busy.withdraw("1-abcdef", reason="This starts the helper.")
        with locked(shared, scope):
            with sent(shared, key, "/v1/observe", {"text": "Late"}):
                wait_until(lambda: in_flight(shared))
            wait_until(lambda: not in_flight(shared))
            with pytest.raises(InvalidInput):
                busy.observe(" ")  # by now the helper has heard too
        assert busy.observe("Wanted").position == 1
    with pytest.raises(StoreError, match="403"):
        Memory.open(f"http://127.0.0.1:{started[-1]._port.result()}", api_key=key)


def test_a_large_read_goes_to_the_helper_and_one_past_the_limit_is_refused(shared, scope, started):
    memory = shared.memory.acting(scope=scope)
    dump = {"text": "The dump of the night", "meta": {"all": "x" * 7_900_000}}
    large = memory.observe(**dump)
    with shared.open(scopes=[scope]) as far:
        assert far.get(large) == large
        assert any(one.timer for one in started if one._kind == "busy")
        assert large in far.recall("Which dump?")
        assert len(memory.receipts()) == 1
        lesson = memory.interpret("Dumps are large", evidence=[large, *memory.observe_many([dump] * 8)])
        with pytest.raises(TooLarge, match="ask for fewer"):
            far.provenance(lesson)


def test_a_large_tool_call_is_passed_on_unread(shared, scope, monkeypatch):
    monkeypatch.setattr(admission, "_tool_call", None)
    headers = {"Authorization": f"Bearer {shared.key(scopes=[scope]).secret}", "Accept": "application/json"}
    with httpx2.Client(base_url=shared.url, headers=headers, timeout=60) as plain:
        assert not plain.post("/mcp", json=tool("observe", text="ż" * 600_000)).json()["result"]["isError"]
        assert plain.post("/mcp", json=tool("observe", text=[1] * 600_000)).status_code == 413
        assert plain.post("/mcp", content=iter([b" " * 2**20] * 17)).status_code == 413
    assert len(shared.memory.acting(scope=scope).records()[0].text) == 600_000


def test_a_helper_that_dies_fails_its_request_and_is_replaced(shared, scope, aside, started):
    key = shared.key(scopes=[scope]).secret
    with Memory.open(shared.url, api_key=key) as busy:
        with locked(shared, scope), sent(shared, key, "/v1/observe", {"text": "Lost"}) as waiting:
            (helper,) = wait_until(lambda: [one for one in started if one.requests and one._port.done()])
            os.kill(helper._child.pid, 9)
            assert waiting.recv(12) == b"HTTP/1.1 503"
        wait_until(helper.has_ended)
        assert busy.observe("Kept").position == 1


def test_a_large_body_that_trickles_gives_way_to_another_scopes_large_read(shared, scope, monkeypatch):
    monkeypatch.setattr(scheduler, "SLOW_CLIENT_SECONDS", 0)
    large = shared.memory.acting(scope=scope).observe("Dump", meta={"all": "x" * 5_000_000})
    queues, slow_key = shared.app.state.scheduler, shared.key(scopes=["slow"]).secret
    with sent(shared, slow_key, "/v1/observe", {}, length=2**27) as slow, ThreadPoolExecutor() as pool:
        wait_until(lambda: queues._bulk_size)
        with shared.open(scopes=[scope]) as other:
            read = pool.submit(other.get, large)
            wait_until(lambda: queues._queued)
            slow.sendall(b" ")
            assert slow.recv(12) == b"HTTP/1.1 429"
            assert read.result() == large


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("POST", "/v1/recall", {"query": "Order 77"}),
        ("POST", "/mcp", tool("recall", query="Order 77")),
        ("GET", "/desk/recall?query=Order+77", None),
    ],
)
def test_a_recall_that_meets_a_backlog_runs_once_and_in_the_helper(shared, scope, method, path, body):
    memory = shared.memory.acting(scope=scope)
    memory.observe_many({"text": f"Order {number} left the depot."} for number in range(130))
    headers = {
        "Authorization": f"Bearer {shared.key(role='admin', scopes=[scope]).secret}",
        "Accept": "application/json",
    }
    answer = httpx2.request(method, shared.url + path, json=body, headers=headers, timeout=60)
    assert "Order 77 left" in answer.text
    assert len(memory.receipts()) == (method == "POST")
    assert shared.app.state.scheduler._shares[scope].aside_until
    assert index_of(scope_behind(memory)).snapshot.vectors.position == 0


def test_an_allowance_counts_all_that_is_read_and_cannot_be_ignored(local):
    local.observe_many({"text": "x" * size} for size in (1, 1, 1, 900))
    now = scope_behind(local).view()

    def careless():
        with pytest.raises(TooLarge):
            now.entries([4, 3]), now.entry(4)

    assert len(view.within_allowance(1_500, now.entries, [1, 2, 3, 4])) == 4
    with pytest.raises(TooLarge):
        view.within_allowance(1_500, careless)


def test_a_page_of_long_records_is_a_short_one(local, monkeypatch):
    monkeypatch.setattr(view, "_PAGE_BYTES", 10_000)
    local.observe_many({"text": "x" * size} for size in [1_000] * 20 + [1] * 50)
    now = scope_behind(local).view()
    assert 4 <= now.page_after(0).position < 10
    assert now.page_after(20).position == 70
    streamed = view.within_allowance(1, list, now.streamed(range(70, 0, -1)))
    assert [one.position for one in streamed] == list(range(70, 0, -1))


def test_a_long_answer_is_the_same_in_pieces(server, scope, monkeypatch):
    monkeypatch.setattr(bodies, "SMALL", 3_000)
    memory = server.memory.acting(scope=scope)
    memory.observe_many({"text": f"Order {number} left depot {number * 7}."} for number in range(40))
    asked = {"query": "Which orders left?", "k": 30, "at": "2099-01-01T00:00Z", "floor": 0}
    with server.open(scopes=[scope]) as far:
        assert far.recall_across(**asked)[scope].hits == far.recall(**asked).hits == memory.recall(**asked).hits
        assert len(far.recall(**asked)) == 30


def test_an_old_proxys_request_that_names_no_host_is_answered_by_the_helper(shared, scope, aside):
    key = shared.key(scopes=[scope]).secret
    with socket.create_connection(("127.0.0.1", httpx2.URL(shared.url).port), timeout=60) as line:
        line.sendall(f"POST /v1/head HTTP/1.0\r\nAuthorization: Bearer {key}\r\n\r\n".encode())
        assert line.makefile().readline().split()[1] == "200"
