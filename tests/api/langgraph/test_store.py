import asyncio
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal
from typing import TypedDict
from uuid import uuid4

import pytest
from langgraph.config import get_store
from langgraph.graph import START, StateGraph
from langgraph.store.base import GetOp, InvalidNamespaceError, PutOp
from langgraph.store.memory import InMemoryStore

from afterword import AsyncMemory, InvalidInput
from afterword.langgraph import AfterwordStore

ANA, BEN = ("users", "ana"), ("users", "ben")
NAMESPACES = [ANA, BEN, ("users", "Ana"), ("users", "ana", "盘点"), ("users_1",), ("docs", " ", "ana")]
KEYS = ["a", "A", "a/b", "", "nul\0", "k" * 2_000]
FILTERS = [
    None,
    {"n": 20},
    {"n": {"$gte": 20, "$lt": 100}},
    {"n": {"$ne": 3}, "tags": ["x", "y"]},
    {"deep": {"colour": "red"}},
    {"deep": {"size": {"$gt": 1}}},
    {"missing": None},
]
PATHS = [None, ("users",), ("*", "ana"), ("ana",), ("*",)]


def random_value(rng):
    deep = {"size": rng.choice([1, 2.5]), "colour": rng.choice(["red", "", None])}
    return {"n": rng.choice([3, 20, 100]), "tags": rng.choice([[], ["x", "y"]]), "deep": deep}


def seen(items):
    return [item and (item.namespace, item.key, item.value) for item in items]


def test_it_answers_as_langgraphs_own_store_does(memory):
    ours, theirs, rng = AfterwordStore(memory), InMemoryStore(), random.Random(5)
    for _ in range(150):
        namespace, key = rng.choice(NAMESPACES), rng.choice(KEYS)
        put = PutOp(namespace, key, random_value(rng) if rng.random() < 0.7 else None)
        ours.batch([put])
        theirs.batch([put])
        namespace, key = rng.choice(NAMESPACES), rng.choice(KEYS)
        assert seen([ours.get(namespace, key)]) == seen([theirs.get(namespace, key)])

        # Theirs also counts namespaces that are empty or were only asked for, and orders its search by them.
        prefix, wanted = namespace[: rng.randrange(4)], rng.choice(FILTERS)
        found = [seen(store.search(prefix, filter=wanted, limit=99)) for store in (ours, theirs)]
        assert sorted(found[0]) == sorted(found[1])
        for empty in [name for name, held in theirs._data.items() if not held]:
            del theirs._data[empty]
        page = {"limit": rng.choice([1, 3, 99]), "offset": rng.choice([0, 2])}
        assert seen(ours.search(BEN, **page)) == seen(theirs.search(BEN, **page))
        listing = {"prefix": rng.choice(PATHS), "suffix": rng.choice(PATHS), "max_depth": rng.choice([None, 1, 2])}
        assert ours.list_namespaces(**listing, **page) == theirs.list_namespaces(**listing, **page)
    assert seen(AfterwordStore(memory).search(BEN)) == seen(theirs.search(BEN))


def test_a_batch_reads_before_it_writes_and_its_last_put_wins(local):
    ops = [PutOp(ANA, "k", {"v": 1}), GetOp(ANA, "k"), PutOp(ANA, "k", {})]
    for store in (AfterwordStore(local), InMemoryStore()):
        assert store.batch(ops) == [None, None, None]
        assert store.get(ANA, "k").value == {}


def test_a_put_is_a_revision_and_a_delete_a_withdrawal(local):
    store = AfterwordStore(local)
    store.put(ANA, "city", {"text": "Ana lives in Porto."})
    first = store.get(ANA, "city")
    store.put(ANA, "city", {"text": "Ana lives in Braga."})
    second, record = store.get(ANA, "city"), store.record(ANA, "city")
    assert (second.created_at, second.updated_at > first.updated_at) == (first.created_at, True)
    assert AfterwordStore(local).get(ANA, "city") == second

    store.delete(ANA, "city")
    assert store.get(ANA, "city") is None
    versions = [(one.text, one.status) for one in local.history(record)]
    assert versions == [("Ana lives in Porto.", "superseded"), ("Ana lives in Braga.", "withdrawn")]


def test_putting_the_same_value_keeps_its_track_record(local):
    store = AfterwordStore(local)
    store.put(ANA, "k", {"text": "Answer briefly."})
    local.feedback(store.record(ANA, "k"), "helped", source="run-1")
    store.put(ANA, "k", {"text": "Answer briefly."})
    assert store.record(ANA, "k").tally.helped == 1


def test_what_is_corrected_or_erased_elsewhere_shows_at_once(local):
    store = AfterwordStore(local)
    for key in "abc":
        store.put(ANA, key, {"memory": f"Ana keeps {key} in Porto."})
    local.correct(store.record(ANA, "a"), reason="Misheard.", text="Ana keeps it in Braga.")
    local.correct(store.record(ANA, "b"), reason="Never said.")
    local.erase(store.record(ANA, "c"), reason="She asked.")
    assert seen(store.search(ANA)) == [(ANA, "a", {"memory": "Ana keeps it in Braga."})]


def test_writers_that_race_leave_one_item_which_one_delete_removes(local):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: AfterwordStore(local).put(ANA, "k", {"n": n}), range(12)))
    store = AfterwordStore(local)
    assert len(local.records(kind="fact")) == 12
    assert len(store.search(ANA)) == 1
    store.delete(ANA, "k")
    assert AfterwordStore(local).get(ANA, "k") is None


def test_changing_a_value_that_was_read_does_not_change_the_store(local):
    store = AfterwordStore(local)
    store.put(ANA, "k", {"tags": ["x"]})
    store.get(ANA, "k").value["tags"].append("y")
    assert store.get(ANA, "k").value == {"tags": ["x"]}


def test_a_bad_value_or_namespace_stops_the_whole_batch(local):
    store, good = AfterwordStore(local), PutOp(ANA, "k", {"v": 1})
    for value in (object(), float("nan")):
        with pytest.raises(InvalidInput):
            store.batch([good, PutOp(BEN, "k", {"v": value})])
    with pytest.raises(InvalidNamespaceError):
        store.batch([good, PutOp(("afterword", "fact"), "k", {"v": 1})])
    assert local.position == 0


def test_a_query_ranks_only_what_the_namespace_and_the_filter_allow(local):
    store = AfterwordStore(local)
    for n in range(30):
        store.put(BEN, str(n), {"text": f"Ben likes to eat pizza number {n}.", "sure": True})
    store.put(ANA, "hidden", {"text": "Ana's favourite food to eat is pizza.", "sure": True}, index=False)
    store.put(ANA, "guess", {"text": "Ana may like to eat pizza.", "sure": False})
    store.put(ANA, "food", {"text": "Ana loves eating sushi.", "sure": True}, index=["text"])
    found = store.search(ANA, query="What food does Ana like to eat?", filter={"sure": True})
    assert [item.key for item in found] == ["food", "hidden"]
    assert found[0].score > 0
    assert found[1].score is None


def test_records_from_other_faces_can_be_read_but_are_not_items(local):
    store, lesson = AfterwordStore(local), local.interpret("Drain the queue before restarting the broker.")
    (found,) = store.search(("afterword", "lesson"), query="restart the broker")
    assert (found.key, found.value["text"], found.value["status"]) == (lesson.id, lesson.text, "provisional")
    assert store.get(found.namespace, found.key).value == found.value
    assert store.search(()) == store.search(("afterword", "fact")) == store.list_namespaces() == []
    local.withdraw(lesson, reason="No broker now.")
    assert store.get(found.namespace, found.key) is None


class State(TypedDict):
    said: str
    reply: str


def test_a_graph_remembers_across_threads_and_restarts(local):
    def remember(state):
        if state["said"].endswith("?"):
            return {"reply": get_store().search(ANA, query=state["said"], limit=1)[0].value["text"]}
        get_store().put(ANA, state["said"], {"text": state["said"]})
        return {"reply": "Noted."}

    async def count(state):
        return {"reply": f"{state['reply']} ({len(await get_store().asearch(ANA))})"}

    def ask(said):
        graph = StateGraph(State).add_sequence([remember, count]).add_edge(START, "remember")
        return asyncio.run(graph.compile(store=AfterwordStore(local)).ainvoke({"said": said}))["reply"]

    assert ask("I drive a blue van.") == "Noted. (1)"
    assert ask("I am allergic to peanuts.") == "Noted. (2)"
    assert ask("Which allergies do I have?") == "I am allergic to peanuts. (2)"


def test_a_value_that_only_python_takes_for_the_same_is_stored(local):
    store = AfterwordStore(local)
    for flag in (1, True, 1.0):
        store.put(ANA, "k", {"flag": flag}, index=False)
        assert type(store.get(ANA, "k").value["flag"]) is type(flag)


def test_a_search_leaves_out_what_is_confined_to_a_session_with_or_without_a_query(local):
    local.interpret("The broker may be to blame.", kind="note", session="mine")
    store = AfterwordStore(local)
    assert store.search(("afterword",)) == store.search(("afterword",), query="the broker") == []


def test_a_tuple_in_a_filter_equals_the_tuple_that_was_put(local):
    store, route = AfterwordStore(local), ("depot", {"via": (1, 2)})
    store.put(ANA, "a", {"route": route})
    assert len(store.search(ANA, filter={"route": {"$eq": route}})) == 1
    assert store.search(ANA, filter={"route": {"$ne": route}}) == []


def test_a_number_too_large_for_a_float_is_ordered(local):
    store = AfterwordStore(local)
    store.put(ANA, "huge", {"n": 10**400})
    store.put(ANA, "small", {"n": 2.5})
    assert [item.key for item in store.search(ANA, filter={"n": {"$gt": 3}})] == ["huge"]
    assert [item.key for item in store.search(ANA, filter={"n": {"$lt": 10**400}})] == ["small"]


def test_a_thread_is_a_session_on_trial(local):
    lesson = local.interpret("Restart the indexer before you retry the import.")
    local.start_trials()

    def look(_state):
        store, lessons = get_store(), ("afterword", "lesson")
        found = store.search(lessons, query="indexer"), store.search(lessons), store.get(lessons, lesson.id)
        return {"seen": set(map(bool, found))}

    graph = StateGraph(dict).add_sequence([look]).add_edge(START, "look").compile(store=AfterwordStore(local))
    seen = [graph.invoke({}, {"configurable": {"thread_id": n + 1}})["seen"] for n in range(24)]
    assert seen == [{not local.withheld([lesson.id], session=n + 1)} for n in range(24)]
    assert {True} in seen
    assert {False} in seen


@pytest.mark.parametrize("value", [{"text": "Ana has lupus and likes tea."}, {"health": "lupus", "likes": "tea"}])
@pytest.mark.parametrize("verb", ["revise", "correct"])
def test_a_value_that_was_changed_elsewhere_is_gone_once_its_version_is_erased(local, value, verb):
    store = AfterwordStore(local)
    store.put(ANA, "a", value)
    old = store.record(ANA, "a")
    getattr(local, verb)(old, text="Ana likes tea.", reason="Too much.")
    local.erase(old, reason="Asked to.")
    assert store.get(ANA, "a").value == {"text": "Ana likes tea."}
    assert "lupus" not in str([one.model_dump() for one in local.records()])


def test_a_new_meta_cannot_make_an_item_vanish(local):
    store = AfterwordStore(local)
    store.put(ANA, "a", {"text": "Ana likes tea."})
    record = store.record(ANA, "a")
    with pytest.raises(InvalidInput, match="LangGraph item"):
        local.revise(record, reason="Tagged.", meta={"ticket": 4})
    local.revise(record, reason="Tagged.", meta=record.meta | {"ticket": 4})
    assert store.get(ANA, "a").value == {"text": "Ana likes tea."}
    later = local.revise(store.record(ANA, "a"), "Ana likes rum.", reason="Moved on.", meta=record.meta)
    assert "tea" not in str(later.meta)


@pytest.mark.parametrize("limit", [2, 10])
def test_the_pages_of_a_query_give_each_item_once(local, limit):
    store = AfterwordStore(local)
    texts = ["Ana likes tea", "Ana likes green tea", "Ana drinks coffee", "Tea time is at five", "The car is red"]
    store.batch(PutOp(ANA, str(n), {"text": f"{texts[n % 5]} (note {n})"}) for n in range(50))
    pages = [store.search(ANA, query="tea", limit=limit, offset=start) for start in range(0, 50, limit)]
    assert sorted(int(item.key) for page in pages for item in page) == list(range(50))


def test_a_filter_matches_the_very_value_that_was_put(local):
    store, value = AfterwordStore(local), {"id": uuid4(), "due": date(2031, 3, 4)}
    store.put(ANA, "a", value, index=("due",))
    assert store.search(ANA, filter=value)
    assert store.search(ANA, filter={"due": {"$gt": date(2031, 3, 3)}})
    store.put(BEN, "a", {"n": 5})
    assert store.search(BEN, filter={"n": Decimal(5)})
    assert not store.search(ANA, filter={"id": {"$ne": value["id"]}})


def test_a_mistaken_call_says_what_is_wanted(local):
    store = AfterwordStore(local)
    for index in ("text", True):
        with pytest.raises(InvalidInput, match="list of fields"):
            store.put(ANA, "a", {"text": "Tea"}, index=index)
    with pytest.raises(InvalidInput, match="must be text"):
        store.batch([PutOp(ANA, 5, {"text": "Tea"})])
    with pytest.raises(InvalidInput, match="session"):
        store.prepare("Hello")
    with pytest.raises(InvalidInput, match="give a Memory"):
        AfterwordStore(AsyncMemory(local))


@pytest.mark.parametrize(
    "again", [{"owed": 1, "name": "Ana"}, {"name": "Ana", "owed": 1.0}, {"name": "Ana", "owed": True}]
)
def test_an_equal_value_that_is_spelt_otherwise_comes_back_whole(local, again):
    store = AfterwordStore(local)
    store.put(ANA, "account", {"name": "Ana", "owed": 1})
    store.put(ANA, "account", again)
    value = store.get(ANA, "account").value
    assert (value, type(value["owed"])) == (again, type(again["owed"]))


def test_a_value_can_be_put_back_after_an_edit_that_left_its_copy_as_it_was(local, monkeypatch):
    store, value = AfterwordStore(local), {"name": "Ana", "owed": 1}
    store.put(ANA, "account", value)
    with monkeypatch.context() as as_first_released:
        as_first_released.setattr("afterword.projections.write.items.merged", lambda old, new: {**old, **new})
        local.revise(store.record(ANA, "account"), "Ana owes nothing.", reason="Paid.")
    store.put(ANA, "account", value)
    assert store.get(ANA, "account").value == value
