import os
import shutil
import threading
from types import SimpleNamespace

import numpy as np
import pytest

from afterword import InvalidInput, Memory
from afterword.retrieval.embedding.model import load_model
from afterword.retrieval.index import index as indexes
from afterword.retrieval.index import vectors
from afterword.retrieval.ranking.pipeline import rank
from afterword.retrieval.recall import ready
from afterword.retrieval.results import Request

TEXTS = [
    f"The {thing} is kept in the {place}." for thing in ("ladder", "drill", "kayak") for place in ("shed", "loft")
]


@pytest.fixture(autouse=True)
def small_scopes_behave_as_large_ones(monkeypatch):
    monkeypatch.setattr(indexes, "_SAVE_AFTER", 3)
    monkeypatch.setattr(vectors, "EXACT_UP_TO", 4)
    monkeypatch.setattr(vectors, "_TRAINING_SAMPLE", 32)


@pytest.fixture
def embedded(monkeypatch):
    """The texts that the model is given from here on."""
    model, given = load_model(), []
    encode = model.encode
    monkeypatch.setattr(model, "encode", lambda texts: given.extend(texts) or encode(texts))
    return given


def fill(memory):
    return memory.observe_many({"text": text, "session": "a", "meta": {"n": n}} for n, text in enumerate(TEXTS))


def answer(memory):
    return [
        (hit.id, hit.score) for hit in memory.recall("Where is the kayak?", at="2040-01-01", where={"n": {">": 0}})
    ]


def index_files(memory):
    return list(memory._scope.store.cache.rglob("*.index"))


@pytest.mark.parametrize("harm", ["none", "flipped", "cut", "deleted"])
def test_a_restart_embeds_nothing_and_answers_the_same_whatever_befell_the_file(local, embedded, harm):
    fill(local)
    local.index()
    local.observe("The kayak paddle is lost.", meta={"n": 9})
    before = answer(local)
    (file,) = index_files(local)
    saved = bytearray(file.read_bytes())
    saved[len(saved) // 2] ^= harm == "flipped"
    file.write_bytes(saved[:100] if harm == "cut" else saved)
    if harm == "deleted":
        file.unlink()
    indexes.forget_all()
    embedded.clear()
    assert answer(local) == before
    assert embedded == ["Where is the kayak?"]


def test_what_is_repeated_is_embedded_once_and_each_record_keeps_its_own_vector(local, embedded):
    local.index()
    embedded.clear()
    local.observe_many({"text": text, "meta": {"n": n}} for n, text in enumerate([*TEXTS, *TEXTS, "-" * 128 * 50]))
    local.index()
    assert embedded == [*TEXTS, "-" * 128]
    assert local.recall("Where is my canoe?", where={"n": {">": 5}}).hits[0].text in TEXTS[4:]


def test_a_number_of_any_size_is_saved_with_the_index(local):
    kayak = local.observe("The kayak is in the shed.", meta={"serial": 2**70 + 1})
    fill(local)
    local.index()
    assert len(index_files(local)) == 1
    indexes.forget_all()
    assert [hit.id for hit in local.recall("kayak", where={"serial": 2**70 + 1})] == [kayak.id]
    assert not local.recall("kayak", where={"serial": 2**70})


def test_vectors_and_files_from_another_ledger_are_not_trusted(tmp_path):
    for name, texts in (("a", TEXTS), ("b", TEXTS[::-1])):
        with Memory.open(tmp_path / name) as memory:
            memory.observe_many({"text": text} for text in texts)
            memory.index()
    shutil.copy(tmp_path / "a" / "vectors.db", tmp_path / "b")
    shutil.copytree(tmp_path / "a" / "cache", tmp_path / "b" / "cache", dirs_exist_ok=True)
    indexes.forget_all()
    with Memory.open(tmp_path / "b") as memory:
        assert memory.recall("canoe")[0].text.startswith("The kayak")


def test_an_erased_record_leaves_memory_files_and_stored_vectors(memory, embedded):
    kayak = fill(memory)[-1]
    assert kayak in memory.recall("kayak in the loft")
    memory.erase(kayak, reason="Asked to.")
    embedded.clear()
    assert kayak not in memory.recall("kayak in the loft", as_of=kayak.position)
    assert memory.index().passages == len(TEXTS) - 1
    assert embedded == ["kayak in the loft"]


def test_a_record_erased_while_it_is_embedded_leaves_no_vector(local, monkeypatch):
    secret = local.observe("The safe's code is on a card.")
    model = load_model()
    encode = model.encode

    def erase_meanwhile(texts):
        if secret.text in texts:
            local.erase(secret, reason="Asked to.")
        return encode(texts)

    monkeypatch.setattr(model, "encode", erase_meanwhile)
    assert len(local.recall("safe code")) == 0
    with local._scope.store.vectors.connect() as connection:
        assert connection.cursor.execute("SELECT count(*) FROM vectors").fetchall() == [(0,)]


def test_a_server_searches_a_large_backlog_by_keyword_and_says_so(local, monkeypatch):
    model, go_on = load_model(), threading.Event()
    encode = model.encode
    monkeypatch.setattr(model, "encode", lambda texts: (len(texts) == 1 or go_on.wait(60)) and encode(texts))
    local._scope.store.serving = True
    kayak, *_ = local.observe_many({"text": text} for text in ["The kayak leaks.", *map(str, range(140))])
    found = local.recall("kayak")
    assert (found.pending, found[0].id) == (141, kayak.id)
    assert local.why_not("canoe", kayak).stage == "pending"
    go_on.set()
    local.index()
    assert (local.recall("canoe").pending, local.recall("canoe")[0].id) == (0, kayak.id)


def test_only_the_indexes_used_last_are_kept(local, monkeypatch):
    monkeypatch.setattr(indexes, "_MOST_INDEXES", 2)
    for name in "abcda":
        memory = local.acting(scope=name)
        memory.observe(f"Kayak {name}")
        assert {hit.text for hit in memory.recall("kayak")} == {f"Kayak {name}"}
    assert [scope for _, scope, _ in indexes._kept] == ["d", "a"]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_recall(local):
    fill(local)
    before = answer(local)
    if (child := os.fork()) == 0:
        try:
            os._exit(answer(local) != before)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


def test_a_damaged_stored_vector_is_embedded_again_once(local, embedded):
    fill(local)
    before = answer(local)
    with local._scope.store.vectors.transaction() as connection:
        block = bytearray(connection.cursor.execute("SELECT block FROM vectors").fetchall()[0][0])
        block[-100] ^= 0x10
        connection.cursor.execute("UPDATE vectors SET block = ?", [bytes(block)])
    embedded.clear()
    for _ in range(2):
        indexes.forget_all()
        assert answer(local) == before
    assert [text for text in embedded if "Where" not in text] == [TEXTS[-1]]


def test_a_saved_search_is_not_used_once_a_record_that_it_lacks_has_been_embedded(local, monkeypatch):
    model = load_model()

    def refusing(texts):
        return np.where([[text == TEXTS[0]] for text in texts], np.nan, model.embed(texts))

    fill(local)
    with monkeypatch.context() as patch:
        patch.setattr(model, "embed_accepted", refusing)
        assert local.index().passages == len(TEXTS) - 1
    for _ in ("this process embeds it", "and the next finds it stored"):
        indexes.forget_all()
        local.index()
    kept = indexes.index_of(local._scope).vectors
    nearest = [kept.nearest(vector, 1, np.arange(len(TEXTS) + 1) > 0)[0] for vector in model.embed(TEXTS)]
    restored = kept.compressed().values.copy()
    kept._search.reset()
    assert (nearest, kept.compressed().values.tolist()) == ([1, 2, 3, 4, 5, 6], restored.tolist())


def test_a_recall_that_an_erasure_overtakes_still_knows_who_spoke(local, monkeypatch):
    first, *others = local.observe_many({"text": text, "speaker": "Dana"} for text in TEXTS)
    local.index()
    model = load_model()
    encode = model.encode

    def erase_meanwhile(texts):
        monkeypatch.setattr(model, "encode", encode)
        local.erase(first, reason="Asked to.")
        local.index()
        return encode(texts)

    monkeypatch.setattr(model, "encode", erase_meanwhile)
    assert {hit.id for hit in local.recall("What did Dana say?")} == {one.id for one in others}


def test_erasing_everything_leaves_nothing_that_was_trained_on_it(local):
    fill(local)
    local.index()
    assert indexes.index_of(local._scope).vectors.trained_on
    local.erase(everything=True, reason="Asked to.")
    local.index()
    assert not len(indexes.index_of(local._scope).vectors.compressed())


def test_a_snapshot_ranks_the_same_whatever_comes_after_it(local):
    def ranked(**asked):
        request = Request(query="What did Dana say of the kayak?", at="2040-01-01", session="b", **asked)
        return rank(held, view, request).hits

    fill(local)
    local.observe("The kayak is mine.", speaker="Dana", session="a", meta={"n": 7})
    lesson = local.interpret("Dry the kayak.", session="b", reach="session", meta={"n": 8})
    index, view = ready(local._scope)
    held = SimpleNamespace(snapshot=index.snapshot, model=index.model)
    before = ranked(), ranked(where={"n": {">": 4}})
    assert all(before)

    local.observe_many({"text": "Kayak", "session": "a", "meta": {"n": n}} for n in range(10, 60))
    local.interpret("Wax the kayak.", session="b", reach="session")
    local.feedback(lesson, "harmed")
    local.revise(lesson, "Dry the kayak well.", reason="Clearer")
    local.index()
    assert (ranked(), ranked(where={"n": {">": 4}})) == before
    local.erase(session="a", reason="Asked to.")
    local.index()
    assert (ranked(), ranked(where={"n": {">": 4}})) == before


def test_an_append_copies_no_array_of_the_snapshot(local):
    fill(local)
    earlier = ready(local._scope)[0].snapshot.contents
    local.observe("The kayak is mine.", session="a")
    later = ready(local._scope)[0].snapshot.contents
    assert later.position == earlier.position + 1
    assert np.shares_memory(earlier.rows.values, later.rows.values)


def test_a_malformed_memory_limit_is_named(local, monkeypatch):
    monkeypatch.setenv("AFTERWORD_INDEX_MEGABYTES", "1G")
    with pytest.raises(InvalidInput, match="AFTERWORD_INDEX_MEGABYTES"):
        local.index()
