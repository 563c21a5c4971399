import logging
from uuid import uuid4

import httpx2
import pytest

from afterword import InvalidInput, Memory, RateLimited, TooLarge
from afterword.server.guard import Lookups
from afterword.server.scheduler import Scheduler
from tests.support.servers import free_port
from tests.support.serving import Command, Server


def test_an_idempotency_key_makes_a_retry_give_the_first_result(client):
    def post(verb, key, /, **body):
        return client.post(f"/v1/{verb}", json=body, headers={"Idempotency-Key": key})

    first = post("observe", "a", text="Once").json()
    assert post("observe", '"a"', text="Once").json() == first
    assert post("observe", "a", text="Twice").status_code == 409
    assert post("observe", "a", text="Once", key="b").status_code == 422
    batch = [{"text": "Same"}, {"text": "Same"}]
    made = post("observe_many", "c", observations=batch).json()
    assert post("observe_many", "c", observations=batch).json() == made
    assert post("head", "reads ignore it").json()["position"] == 3


def test_writes_between_pages_change_nothing_in_a_listing(client):
    made = client.post("/v1/observe_many", json={"observations": [{"text": "Said"}] * 3}).json()
    first = client.post("/v1/records", json={"limit": 2}).json()
    client.post("/v1/correct", json={"record": made[2]["id"], "reason": "Misheard", "text": "Meant"})
    second = client.post("/v1/records", json={"limit": 2, "cursor": first["next"]}).json()
    assert (first["items"] + second["items"], second["next"]) == (made, None)


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("observe", b'{"text": ', 422, "not JSON"),
        ("observe", b"\xff\xfe\xff", 422, "not JSON"),
        pytest.param("observe", b"[" * 100_000, 422, "not JSON", id="deep"),
        ("observe", b"[]", 422, "JSON object"),
        ("observe", b'{"text": "Hi", "actor": "boss"}', 422, "actor: unknown field"),
        ("observe", b'{"text": "Hi", "scope": "theirs"}', 422, "scope: unknown field"),
        ("observe", b'{"text": "Hi", "\\ud83d": 1}', 422, ""),
        ("observe", '{"text": "Hi", "²": 1}'.encode(), 422, "²: unknown field"),
        ("observe?scpoe=a", b'{"text": "Hi"}', 422, "scpoe"),
        ("observe?scope=../a", b'{"text": "Hi"}', 422, "scope"),
        ("observe?self_reported=perhaps", b'{"text": "Hi"}', 422, "self_reported"),
        ("records", b'{"cursor": "nonsense"}', 422, "cursor"),
        ("get", b'{"record": "1-abcdef"}', 404, "1-abcdef"),
        ("unheard_of", b"{}", 404, "openapi.json"),
    ],
)
def test_bad_input_gets_problem_details_and_writes_nothing(client, path, body, status, cause):
    answer = client.post(f"/v1/{path}", content=body)
    assert answer.headers["Content-Type"] == "application/problem+json"
    assert (answer.status_code, answer.json()["status"]) == (status, status)
    assert cause in answer.json()["detail"]
    assert client.post("/v1/head").json()["position"] == 0


def test_a_body_past_the_limit_is_refused_whether_or_not_it_declares_its_length(tmp_path):
    with Server(tmp_path, max_body=1_000) as server:
        secret = server.key(scopes=["a"]).secret
        with Memory.open(server.url, api_key=secret) as remote:
            with pytest.raises(TooLarge, match="1,000 bytes"):
                remote.observe("x" * 900_000)
            chunks = iter([b'{"text": "', b"x" * 2_000, b'"}'])
            headers = {"Authorization": f"Bearer {secret}"}
            assert httpx2.post(f"{server.url}/v1/observe", content=chunks, headers=headers).status_code == 413
            assert remote.observe("Short").position == 1


def test_a_key_past_its_rate_is_refused_and_no_other_is(tmp_path):
    with Server(tmp_path, rate_limit="3/day") as server, server.open(scopes=["a"]) as busy:
        busy.observe("Opening was the first request")
        busy.observe("This is the third")
        with pytest.raises(RateLimited, match="try again in"):
            busy.observe("Refused")
        with server.open(scopes=["a"]) as calm:
            assert calm.position == 2
    with pytest.raises(InvalidInput, match="600/minute"):
        Server(tmp_path, rate_limit="fast")


def test_logs_and_metrics_hold_request_ids_and_no_memory_text(client, caplog, monkeypatch):
    def fail(*_arguments, **_named):
        raise KeyError("otter")

    caplog.set_level(logging.INFO, "afterword")
    assert client.post("/v1/observe", json={"text": "otter"}, headers={"X-Request-ID": "mine-1"}).is_success
    client.post("/v1/observe", json={"otter": "otter"}, headers={"X-Request-ID": "an otter"})
    client.get("/otter?otter=otter")
    monkeypatch.setattr(Memory, "get", fail)
    failure = client.post("/v1/get", json={"record": "otter"})
    metrics = client.get("/metrics").text

    assert failure.json()["status"] == 500
    assert "request_id=mine-1" in caplog.text
    assert f"request_id={failure.headers['X-Request-ID']}" in caplog.text
    assert 'exception="KeyError ' in caplog.text
    assert 'afterword_requests_total{route="/v1/get",status="500"} 1.0' in metrics
    assert "otter" not in caplog.text + metrics + failure.text


def test_the_first_start_says_how_to_get_in(tmp_path, cli):
    port = free_port()
    with Command(tmp_path / "log", "--store", tmp_path / "store", "serve", "--port", port) as serving:
        url = serving.url(port)
        (advice,) = [line.split() for line in serving.log.read_text().splitlines() if "keys create" in line]
        with Memory.open(url, api_key=cli(*advice[1:], "--json")["secret"]) as remote:
            assert remote.observe("I am in").scope == "default"


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_an_idempotency_key_outside_ascii_is_the_same_key_as_in_the_body(client, encoding):
    first = client.post("/v1/observe", json={"text": "Once", "key": "voilà"}).json()
    for body in ({"text": "Once"}, {"text": "Once", "key": "voilà"}):
        again = client.post("/v1/observe", json=body, headers={b"Idempotency-Key": "voilà".encode(encoding)})
        assert again.json() == first


def test_an_empty_idempotency_key_is_refused_for_a_batch_too(client):
    for verb, body in (("observe", {"text": "One"}), ("observe_many", {"observations": [{"text": "One"}]})):
        assert client.post(f"/v1/{verb}", json=body, headers={"Idempotency-Key": ""}).status_code == 422


def test_a_look_up_needs_no_thread_on_sqlite_unless_the_record_is_long(server, scope, monkeypatch):
    run, hops = Scheduler.run, []
    short, long = server.memory.acting(scope=scope).observe_many({"text": "x" * size} for size in (9, 90_000))
    monkeypatch.setattr(Scheduler, "run", lambda *arguments: hops.append(1) or run(*arguments))
    with server.open(scopes=[scope]) as remote:
        assert (remote.get(short), len(hops)) == (short, 0)
        assert (remote.get(long), len(hops)) == (long, 1)


def test_a_read_changes_threads_once_on_postgresql(postgres, monkeypatch):
    with Server(postgres.new_database()) as server, server.open(scopes=["a"]) as remote:
        monkeypatch.setattr(Lookups, "run", None)
        assert remote.position == 0


def test_a_scope_that_is_not_utf_8_is_refused(client):
    answer = client.post("/v1/observe?scope=jos%E9", json={"text": "Private"})
    assert (answer.status_code, "UTF-8" in answer.text) == (422, True)


def test_a_uuid_names_a_scope_in_a_body_too(server):
    user = uuid4()
    with Memory.open(server.url, api_key=server.key(scopes=[user]).secret, scope=user) as remote:
        said = remote.observe("The kayak is in the shed.")
        assert said in remote.recall_across("kayak", scopes=[user])[str(user)]
