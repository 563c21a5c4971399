import json
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest

from afterword import Memory, ModelError
from afterword.memory import scope_behind
from afterword.retrieval.embedding.model import DEFAULT_MODEL, load_model
from afterword.retrieval.index import index, stored
from afterword.retrieval.index.index import forget_all
from tests.support.serving import AFTERWORD

TEXTS = ["The kayak is in the shed.", "Invoices are paid monthly.", "The cat needs her pills."]


class Embeddings(BaseHTTPRequestHandler):
    """The real model's vectors, made wider and all drawn one way, as those of the E5 family are."""

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen.append((self.path, asked["model"], self.headers["Authorization"]))
        vectors = np.hstack([load_model(DEFAULT_MODEL).embed(asked["input"]), np.ones((len(asked["input"]), 3))])
        data = [
            {"index": place, "embedding": vectors[place].tolist()}
            for place, text in enumerate(asked["input"])
            if text != self.server.fails_on
        ]
        self.send_response(self.server.status(asked["input"]) if asked["model"] == "wide" else 403)
        self.send_header("Retry-After", self.server.retry_after)
        self.end_headers()
        self.wfile.write(json.dumps({"data": self.server.arranged(data)}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def endpoint():
    with ThreadingHTTPServer(("127.0.0.1", 0), Embeddings) as server:
        server.seen, server.fails_on, server.url = [], None, f"http://127.0.0.1:{server.server_port}"
        server.status, server.retry_after, server.arranged = lambda texts: 200, "0", lambda data: data[::-1]
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_a_model_of_another_width_and_scale_takes_over(tmp_path, endpoint, monkeypatch):
    monkeypatch.setenv("AFTERWORD_MODEL_KEY", "fake-key")
    with Memory.open(tmp_path) as memory:
        memory.observe_many({"text": text} for text in TEXTS)
        memory.index()
    with Memory.open(tmp_path, model=f"{endpoint.url}/v1#wide") as memory:
        assert [hit.text for hit in memory.recall("Where is my canoe?")] == TEXTS[:1]
        assert len(memory.recall("How do black holes evaporate?")) == 0
    assert set(endpoint.seen) == {("/v1/embeddings", "wide", "Bearer fake-key")}


def test_a_failure_on_one_text_is_named_and_loses_nothing(tmp_path, endpoint):
    endpoint.fails_on = TEXTS[1]
    with Memory.open(tmp_path, model=f"{endpoint.url}/v1#wide") as memory:
        memory.observe_many({"text": text} for text in TEXTS)
        with pytest.raises(ModelError, match="no vector"):
            memory.recall("bills")
        endpoint.fails_on = None
        assert [memory.recall(text)[0].text for text in TEXTS] == TEXTS


@pytest.mark.parametrize(("refused", "status"), [(0, 400), (2, 500)])
def test_a_refused_text_is_found_by_keyword_until_it_is_taken(tmp_path, endpoint, caplog, refused, status):
    def warned_of():
        return [id for finding in memory.doctor().findings if finding.level == "warning" for id in finding.records]

    endpoint.status = lambda texts: status if TEXTS[refused] in texts else 200
    with Memory.open(tmp_path, model=f"{endpoint.url}/v1#wide") as memory:
        record = memory.observe_many({"text": text} for text in TEXTS)[refused]
        for _ in ("this process", "the next"):
            assert memory.recall("When are bills settled?")[0].text == TEXTS[1]
            assert record in memory.recall(["kayak", "", "pills"][refused])
            assert (warned_of(), record.id in caplog.text) == ([record.id], True)
            forget_all()
        endpoint.status = lambda texts: 200
        assert record in memory.recall(["canoe", "", "kitten medicine"][refused])
        assert warned_of() == []


@pytest.mark.parametrize("status", [400, 429, 503])
@pytest.mark.parametrize("lasting", [1, 2, 3, 4])
def test_a_passing_failure_leaves_no_text_out(tmp_path, endpoint, status, lasting):
    with Memory.open(tmp_path, model=f"{endpoint.url}/v1#wide") as memory:
        memory.index()
        memory.observe_many({"text": text} for text in TEXTS)
        failures = iter([status] * lasting)
        endpoint.status = lambda texts: next(failures, 200)
        for _ in range(lasting):
            with suppress(ModelError):
                memory.index()
        assert memory.recall("Where is my canoe?")[0].text == TEXTS[0]


def test_a_reply_may_leave_out_the_first_index(tmp_path, endpoint):
    endpoint.arranged = lambda data: [{"embedding": data[0]["embedding"]}, *data[1:]]
    with Memory.open(tmp_path, model=f"{endpoint.url}/v1#wide") as memory:
        memory.observe_many({"text": text} for text in TEXTS)
        assert [memory.recall(text)[0].text for text in TEXTS] == TEXTS


def test_a_short_rate_limit_is_waited_out(tmp_path, endpoint):
    statuses = iter([429, 503])
    endpoint.status = lambda texts: next(statuses, 200)
    with Memory.open(tmp_path, model=f"{endpoint.url}/v1#wide") as memory:
        memory.observe(TEXTS[0])
        assert memory.recall("Where is my canoe?")


def test_under_a_quota_each_try_gets_further_and_no_text_is_paid_for_twice(tmp_path, endpoint):
    paid, notes = [], [f"Crate {number} holds apples." for number in range(100)]

    def within_quota(texts):
        if len(paid) + len(texts) > quota:
            return 429
        paid.extend(texts)
        return 200

    endpoint.status, endpoint.retry_after = within_quota, "60"
    with Memory.open(tmp_path, model=f"{endpoint.url}/v1#wide") as memory:
        memory.observe_many({"text": text} for text in notes)
        for quota in (40, 80):
            with pytest.raises(ModelError, match="429"):
                memory.recall("apples")
            assert len(paid) > quota - 32
            forget_all()
        quota = 120
        assert memory.recall("apples")
    assert sorted(text for text in paid if text in notes) == sorted(notes)


@pytest.mark.parametrize("sizes", [[700] * 12, [12_000]])
def test_indexing_waits_out_a_quota_however_long_the_records_are(tmp_path, endpoint, monkeypatch, sizes):
    paid, waits = [], []

    def within_quota(texts):
        if len(paid) + len(texts) > 50 * (1 + len(waits)):
            return 429
        paid.extend(texts)
        return 200

    monkeypatch.setattr(index, "time", SimpleNamespace(sleep=waits.append))
    endpoint.status, endpoint.retry_after = within_quota, "30"
    with Memory.open(tmp_path, model=f"{endpoint.url}/v1#wide") as memory:
        for number, size in enumerate(sizes):
            memory.observe(" ".join(f"{number}-{word}" for word in range(size)), speaker="tool")
        assert memory.index().passages == len(set(paid) - {"width"}) == len(paid) - 1 > 100
        assert set(waits) == {30}

        endpoint.status = lambda texts: 429
        memory.observe("One more.")
        waits.clear()
        with pytest.raises(ModelError, match="429"):
            memory.index()
        assert waits == [30]  # which got it no further


def test_indexing_waits_if_the_quota_is_spent_before_it_starts(tmp_path, endpoint, monkeypatch):
    waits = []
    monkeypatch.setattr(index, "time", SimpleNamespace(sleep=waits.append))
    endpoint.status, endpoint.retry_after = lambda texts: 200 if waits else 429, "30"
    with Memory.open(tmp_path, model=f"{endpoint.url}/v1#wide") as memory:
        memory.observe(TEXTS[0])
        assert (memory.index().passages, waits) == (1, [30])


@pytest.mark.parametrize("place", [0, 40])
def test_what_another_process_erases_meanwhile_is_not_sent_again_nor_kept(tmp_path, endpoint, place):
    calls, name = [], f"{endpoint.url}/v1#wide"

    def erasing_in_the_first_of_two_calls(texts):
        calls.append(texts)
        if len(calls) == 1:
            subprocess.run([AFTERWORD, "--store", tmp_path, "erase", gone.id, "--reason=x", "--yes"], check=True)
        return 200 if len(calls) <= 2 else 429

    with Memory.open(tmp_path, model=name) as memory:
        memory.index()
        gone = memory.observe_many({"text": f"Crate {number} holds apples."} for number in range(100))[place]
        endpoint.status, endpoint.retry_after = erasing_in_the_first_of_two_calls, "60"
        with pytest.raises(ModelError, match="429"):
            memory.recall("apples")
        blocks = scope_behind(memory).store.vectors.run_sql("SELECT block FROM vectors", ())
    kept = np.frombuffer(b"".join(block for (block,) in blocks), stored.block_type(load_model(name).width))
    assert not [texts for texts in calls[1:] if gone.text in texts]
    assert gone.position not in kept["position"]
    assert len(kept) >= 63


def test_a_turn_that_was_shortened_as_a_query_is_not_stored_so(tmp_path, endpoint):
    endpoint.status = lambda texts: 500 if max(map(len, texts)) > 60 else 200
    said = "Look at the long report about the depot roof and the broken gutters by the north gate"
    with Memory.open(tmp_path, model=f"{endpoint.url}/v1#wide") as memory:
        memory.observe(TEXTS[0])
        memory.prepare(said, session="mon")
        assert memory.index().passages == 1


def test_a_query_that_is_too_long_for_the_endpoint_is_read_by_its_opening(tmp_path, endpoint):
    endpoint.status = lambda texts: 500 if max(map(len, texts)) > 60 else 200
    asked = "Where is my canoe, the long green one that we took down the river in the summer"
    with Memory.open(tmp_path, model=f"{endpoint.url}/v1#wide") as memory:
        memory.observe_many({"text": text} for text in TEXTS)
        assert memory.recall(asked)[0].text == TEXTS[0]
        assert TEXTS[0] in memory.prepare(asked, session="mon").prompt()
        assert memory.prepare(
            [{"role": "user", "content": one} for one in (asked, "And that?")], session="mon"
        ).receipt


def test_with_no_usable_model_appends_work_and_recall_names_the_cause(tmp_path, endpoint):
    causes = {
        tmp_path: "needs tokenizer.json",
        "./nowhere": "not a folder",
        f"{endpoint.url}#other": "answered 403",
    }
    for model, cause in causes.items():
        with Memory.open(tmp_path / "store", model=model) as memory:
            memory.observe(TEXTS[0])
            with pytest.raises(ModelError, match=cause):
                memory.recall("canoe")


def test_a_word_that_is_refused_wherever_it_stands_can_be_recalled_and_forgotten(tmp_path, endpoint):
    endpoint.status = lambda texts: 400 if "kayak" in " ".join(texts) else 200
    with Memory.open(tmp_path, model=f"{endpoint.url}/v1#wide") as memory:
        record, *others = memory.observe_many({"text": text} for text in TEXTS)
        assert [hit.id for hit in memory.recall("kayak shed")] == [record.id]
        assert [one.id for one in memory.forget(record).erased] == [record.id]
        assert others[0] in memory.prepare("kayak invoices, paid monthly?", session="mon")


def test_a_model_that_changes_its_width_is_named(tmp_path, endpoint):
    with Memory.open(tmp_path, model=f"{endpoint.url}/v1#wide") as memory:
        memory.observe(TEXTS[0])
        memory.index()
        endpoint.arranged = lambda data: [one | {"embedding": one["embedding"][:32]} for one in data]
        with pytest.raises(ModelError, match="now gives 32 numbers"):
            memory.recall("canoe")


def test_two_paths_on_one_host_are_two_models_and_neither_is_told():
    paths = ("v1", "small/v1", "large/v1", "large/v1/embeddings")
    plain, small, large, same = (load_model(f"http://127.0.0.1:9/{path}#default").name for path in paths)
    assert plain == "http://127.0.0.1:9#default"
    assert plain != small != large == same
    assert "large" not in large
