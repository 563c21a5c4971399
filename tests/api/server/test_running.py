import asyncio
import re
from contextlib import closing

import httpx2
from starlette.responses import Response

from afterword import Memory
from afterword.server import spreading
from afterword.server.rates import Rates
from tests.support.servers import free_port, listening, wait_until
from tests.support.serving import Command


def test_processes_that_share_a_rate_let_through_no_more_than_it(tmp_path):
    with closing(Rates("2501/day", tmp_path)) as one, closing(Rates("2501/day", tmp_path)) as other:
        waits = [rates.wait("key") for _ in range(1_000) for rates in (one, other, one)]
        assert waits.count(0) == 2_501
        assert 86_000 < waits[-1] <= 86_400
        assert one.wait("another") == 0


def test_a_window_that_has_ended_begins_afresh(monkeypatch):
    with closing(Rates("2/minute", None)) as rates:
        for now, waits in ((100, [0, 0, 60]), (159, [1]), (160, [0, 0, 60])):
            monkeypatch.setattr("time.time", lambda now=now: now)
            assert [rates.wait("key") for _ in waits] == waits


def test_only_a_process_with_a_queue_asks_a_client_to_connect_again(monkeypatch):
    monkeypatch.setattr(spreading, "_EVERY_SECONDS", 60)

    async def slow(scope, receive, send):
        await asyncio.sleep(0)
        await Response(status_code=int(scope["path"][1:]))(scope, receive, send)

    async def closed(at_once, status=200):
        async with httpx2.AsyncClient(transport=httpx2.ASGITransport(spreading.Spreading(slow))) as client:
            answers = await asyncio.gather(*(client.get(f"http://here/{status}") for _ in range(at_once)))
        return sum(answer.headers.get("Connection") == "close" for answer in answers)

    assert [asyncio.run(closed(*case)) for case in ((2,), (8,), (8, 413))] == [0, 1, 0]


def test_several_processes_count_as_one_server_and_end_together(tmp_path):
    with Memory.open(tmp_path / "store") as memory:
        agent, auditor = (memory.keys.create("a", role=role, scopes=["a"]) for role in ("agent", "auditor"))
    port = free_port()
    options = "--port", port, "--processes", 2, "--rate-limit", "20/day"
    (temporary := tmp_path / "temporary").mkdir()
    with Command(
        tmp_path / "log", "--store", tmp_path / "store", "serve", *options, TMPDIR=str(temporary)
    ) as serving:
        serving.wait_for(lambda: serving.log.read_text().count("startup complete") == 2)
        url = serving.url(port)

        def ask(key, method, path):  # on a new connection, which either process may take
            return httpx2.request(method, url + path, headers={"Authorization": f"Bearer {key.secret}"}, timeout=60)

        assert [ask(agent, "POST", "/v1/head").status_code for _ in range(24)] == [200] * 20 + [429] * 4
        metrics = ask(auditor, "GET", "/metrics").text
        assert 'afterword_requests_total{route="/v1/head",status="200"} 20.0' in metrics
        assert re.search(r'process_resident_memory_bytes\{pid="\d+"\}', metrics)
    assert serving.log.read_text().count("Finished server process") == 2
    assert wait_until(lambda: not listening(port))
    assert not list(temporary.glob("afterword-*"))
