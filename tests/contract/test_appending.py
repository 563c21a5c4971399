"""Appending, as every store and every client must do it."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import numpy as np
import pytest

from afterword import Conflict, InvalidInput, Memory, NotFound
from afterword.ledger import limits, times

KINDS = {
    "episode": {"task": "Deploy", "outcome": "failure", "failed": ["No dry run"], "metrics": {"minutes": 20.0}},
    "proposal": {"target": "/pricing"},
    "intervention": {"target_version": "v7", "plan": {"metric": "clicks", "design": "control"}},
    "measurement": {"metric": "clicks", "treated": {"hits": 3, "n": 10}},
    "message": {"speaker": "Dana"},
    "fact": {"alternatives": ["A seasonal dip"]},
    "preference": {"conditions": [{"text": "In winter", "test": {"season": "winter"}}]},
    "decision": {"rationale": "Fewer parts", "rejected": [{"option": "Kafka", "reason": "Too heavy"}]},
    "lesson": {"trigger": "Asked to deploy", "objective": {"metric": "errors", "direction": "down"}},
    "pattern": {"domains": ["etl", "logs"]},
    "procedure": {"steps": ["Copy", "Check"], "when_not_to_use": ["On a live disk"]},
    "cause": {"effect": "Outage", "because": "DNS"},
    "capsule": {"defeaters": ["The session went on"]},
    "note": {},
}


def test_every_kind_keeps_its_own_fields(memory):
    for number, (kind, fields) in enumerate(KINDS.items()):
        write = memory.observe if number < 5 else memory.interpret
        stored = memory.get(write("Some text", kind=kind, **fields))
        assert (stored.kind, stored.status) == (kind, "recorded" if number < 5 else "provisional")
        assert {name: getattr(stored, name) for name in fields} == fields


def test_text_and_metadata_are_kept_exactly(memory):
    text, meta = "a\0b \U0001f9a6 '; DROP TABLE events; --", {"z": 1, "a": [1.0, 10**30, None], "\0": "\0"}
    stored = memory.get(memory.observe(text, meta=meta, session="\0", key="\0"))
    assert (stored.text, stored.session) == (text, "\0")
    assert repr(stored.meta) == repr(meta)


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"text": " "}, "text"),
        ({"text": "x" * (limits.TEXT + 1)}, "text"),
        ({"text": "half \ud83e"}, "text|surrogate"),
        ({"meta": {"a": "half \ud83e"}}, "surrogate"),
        ({"meta": {"a": [float("nan")]}}, "meta|finite|JSON"),
        ({"context": {"a": float("inf")}}, "finite|JSON"),
        ({"meta": {"a": [10**limits.DIGITS]}}, "meta: a number has more"),
        ({"context": {"a": -(10**limits.DIGITS)}}, "context: a number has more"),
        ({"context": {"a": {"b": 1}}}, "context.a: expected text, a number"),
        ({"meta": nested(limits.META_DEPTH + 1)}, "meta"),
        ({"sesion": "mon"}, "sesion: unknown field"),
        ({"trigger": "a lesson's field"}, "trigger: unknown field"),
        ({"kind": "lesson"}, "kind"),
        ({"at": "03/04/2031"}, "ambiguous"),
        ({"reach": "session"}, "needs a session"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_by_name_and_writes_nothing(memory, fields, named):
    with pytest.raises(InvalidInput, match=named) as refusal:
        memory.observe(**{"text": "Fine", **fields})
    assert "\n" not in str(refusal.value)
    assert memory.position == 0


def test_numpy_values_in_a_context_keep_their_types(memory):
    context = memory.observe("Sold.", context={"id": np.int64(2**60 + 1), "new": np.True_}).context
    assert repr(context) == repr({"id": 2**60 + 1, "new": True})
    assert memory.recall("Sold.", where={"new": np.True_})


def test_the_same_text_twice_is_two_records(memory):
    assert memory.observe("Again").id != memory.observe("Again").id


def test_a_retry_with_the_same_key_returns_the_first_result(memory):
    lesson = memory.interpret("Check first.", key="a")
    writes = [
        lambda: memory.feedback(lesson, "helped", key="b"),
        lambda: memory.revise(lesson, "Check twice.", reason="Sharper", key="c"),
        lambda: memory.correct(memory.history(lesson)[1], reason="Wrong", text="Never check.", key="d"),
    ]
    first = [write().id for write in writes]
    position = memory.position
    assert [write().id for write in writes] == first
    assert memory.interpret("Check first.", key="a").id == lesson.id
    assert memory.position == position


@pytest.mark.parametrize(
    "change", [{"text": "Other"}, {"at": "2020-01-02"}, {"kind": "episode"}, {"meta": {"a": 1}}]
)
def test_the_same_key_with_other_content_is_a_conflict(memory, change):
    fields = {"text": "One", "at": "2020-01-01", "key": "k"}
    memory.observe(**fields)
    with pytest.raises(Conflict, match="key"):
        memory.observe(**fields | change)


def test_eight_appends_at_once_with_one_key_are_one_event(memory):
    with ThreadPoolExecutor(8) as pool:
        ids = set(pool.map(lambda _: memory.observe("Once", key="k").id, range(8)))
    assert (len(ids), memory.position) == (1, 1)


def test_a_failing_write_does_not_take_other_threads_writes_with_it(memory):
    memory.observe("First", key="taken")

    def write(number):
        try:
            return memory.observe(f"Text {number}", key="taken" if number % 3 == 0 else None)
        except Conflict:
            return None

    with ThreadPoolExecutor(8) as pool:
        written = list(pool.map(write, range(60)))
    assert [record is None for record in written] == [number % 3 == 0 for number in range(60)]
    assert {record.id for record in memory.records(after=1)} == {record.id for record in written if record}
    assert memory.verify().ok


def test_a_batch_is_all_or_nothing(memory):
    with pytest.raises(InvalidInput, match=r"observations\.1"):
        memory.observe_many([{"text": "Good"}, {"txt": "Bad"}])
    with pytest.raises(Conflict, match=r"observations\.2"):
        memory.observe_many([{"text": "Good"}, {"text": "A", "key": "k"}, {"text": "B", "key": "k"}])
    assert memory.position == 0
    assert [record.text for record in memory.observe_many({"text": text} for text in "abc")] == list("abc")


def test_when_it_happened_is_apart_from_when_it_was_recorded(memory):
    started = datetime.now(UTC)
    old = memory.observe("Long ago", at="2019-05-01T09:00:00+09:00")
    assert old.at == datetime(2019, 5, 1, tzinfo=UTC)
    assert old.recorded_at >= started


def test_another_scopes_id_is_not_found(local):
    theirs = local.acting(scope="south").observe("Theirs")
    ours = local.observe("Ours", meta={"scope": "south"})
    assert ours.scope == "default"
    for attempt in (
        lambda: local.get(theirs),
        lambda: local.interpret("Lesson", evidence=[theirs]),
        lambda: local.correct(theirs, reason="No"),
        lambda: local.feedback(theirs, "helped"),
    ):
        with pytest.raises(NotFound):
            attempt()


def test_scopes_that_look_alike_are_apart(new_store):
    names = ["lab_1", "lab-1", "Lab_1", "lab_10"]
    with Memory.open(new_store) as memory:
        for name in names:
            memory.acting(scope=name).observe(name)
        assert [[record.text for record in memory.acting(scope=name).records()] for name in names] == [
            [name] for name in names
        ]
        for name in ("*", "../lab_1", "", "lab%"):
            with pytest.raises(InvalidInput, match="scope"):
                memory.acting(scope=name)


def test_a_lone_metric_and_direction_is_one_guardrail(memory):
    one = memory.interpret("Shorten the form.", guardrails=("bounces", "down"))
    two = memory.interpret("Shorten the form.", guardrails=("sales", "visits"))
    assert one.guardrails == [{"metric": "bounces", "direction": "down"}]
    assert two.guardrails == [{"metric": "sales"}, {"metric": "visits"}]


def test_a_recall_stands_for_its_hits_and_a_receipt_for_its_id(memory):
    seen = memory.observe("The depot was shut.")
    found = memory.recall("Was the depot shut?")
    receipt = memory.receipt(found.receipt)
    assert memory.interpret("Ring ahead.", evidence=found).evidence == (seen.id,)
    assert memory.feedback(seen, "used", receipt=receipt).receipt == found.receipt
    assert memory.prompt(receipt) == found.prompt()


def test_another_scopes_receipt_is_not_found(local):
    theirs = local.acting(scope="south").recall("Anything").receipt
    with pytest.raises(NotFound, match="receipt"):
        local.feedback(local.interpret("Ring ahead."), "helped", receipt=theirs)
    assert local.position == 1


def test_a_filter_that_is_no_value_is_refused_in_plain_words(local):
    with pytest.raises(InvalidInput, match=r"^where\.lot: expected text, a number, true or false$"):
        local.recall("Crates", where={"lot": None})


def test_a_note_stays_private_when_its_next_version_names_no_session(memory):
    note = memory.interpret("The key is under the mat.", kind="note", session="mon")
    later = memory.revise(note, "The key is in the shed.", reason="Moved.", session=None)
    assert (later.session, later.reach) == ("mon", "session")


def test_a_recalls_context_with_half_a_surrogate_pair_is_refused(local):
    with pytest.raises(InvalidInput, match="surrogate"):
        local.recall("Anything", context={"name": "\ud800"})


@pytest.mark.parametrize("odd_one", [0, 60, 119])
def test_a_large_batch_keeps_a_field_that_only_one_record_has(memory, odd_one):
    batch = [{"text": f"Crate {number}"} for number in range(120)]
    batch[odd_one] |= {"session": "mon", "subject": "Depot"}
    written = memory.observe_many(batch)
    assert memory.records(session="mon") == memory.records(subject="Depot") == [written[odd_one]]
    assert memory.records() == written
    assert memory.verify(tables=True).ok


def test_one_write_under_a_clock_that_ran_ahead_misdates_no_other(embedded, monkeypatch):
    def clock():
        return times.from_micros(times.now())

    early = embedded.observe("Before")
    with monkeypatch.context() as patch:
        patch.setattr(times.time, "time_ns", lambda real=times.time.time_ns: real() + 365 * 86_400 * 10**9)
        ahead = embedded.observe("A year ahead")
    start = clock()
    late, backdated = embedded.observe("After"), embedded.observe("Long ago", at="2001-01-01")
    between = clock()
    last = embedded.observe("Last")

    assert start <= late.at <= between
    assert ahead.recorded_at <= late.recorded_at <= last.recorded_at
    assert embedded.records(as_of=clock()) == [early, ahead, late, backdated, last]
    assert embedded.records(as_of=between) == [early, ahead, late, backdated]
    assert embedded.records(as_of="2001-06-01") == []
    assert embedded.verify().ok


@pytest.mark.parametrize(
    "write",
    [
        "memory.measure(lesson, **figures)",
        "memory.observe_many([dict(figures, kind='measurement', record=lesson)])",
        "memory.correct(measured, reason='Recounted', treated=(3, 10))",
        "memory.revise(output, 'TOKEN=fake-2', reason='Run again')",
    ],
)
def test_no_heavy_library_is_loaded_under_the_write_lock(local, tmp_path, write):
    figures = {"metric": "clicks", "treated": (2, 10), "baseline": (1, 10), "design": "control"}
    lesson = local.interpret("Shorten it.")
    given = lesson.id, local.measure(lesson, **figures).id, local.observe("ls", speaker="tool").id, figures
    script = f"""
import sys
from afterword import Memory
from afterword.projections.write.transaction import Transaction
memory, lock, held = Memory.open(sys.argv[1]), Transaction.__init__, []
Transaction.__init__ = lambda *arguments: (lock(*arguments), held.append(set(sys.modules)))[0]
lesson, measured, output, figures = {given!r}
{write}
loaded = {{name.partition(".")[0] for name in sys.modules.keys() - held[0]}}
print(loaded - sys.stdlib_module_names - {{"pydantic"}})
"""
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "store"], text=True) == "set()\n"


def test_a_measurement_that_goes_against_its_lessons_aim_is_refused(memory):
    figures = {"metric": "latency", "design": "randomised", "treated": (120, 20, 50), "baseline": (200, 20, 50)}
    with pytest.raises(InvalidInput, match=r"direction: .* the other way"):
        memory.measure(memory.interpret("Preload.", objective="latency"), direction="down", **figures)
    lesson = memory.interpret("Preload.", objective=("latency", "down"))
    memory.measure(lesson, direction="down", **figures)
    assert memory.get(lesson).tally.helped == 1


def test_a_key_that_a_batch_repeats_names_no_record_that_was_never_stored(memory):
    with pytest.raises(Conflict, match=r"observations\.1: .* earlier in this call"):
        memory.observe_many([{"text": "One", "key": "k"}, {"text": "Two", "key": "k"}])
