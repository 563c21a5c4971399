"""Loads the labelled recall sets through the public API, one scope for each case."""

import argparse
import csv
import gzip
import json
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from afterword import Memory, Record

SETS = ("locomo", "longmemeval", "bug-reports", "preferences", "preferences-mid-chat", "lessons", "changed-facts")
NOW = "2023-09-01T09:00:00Z"


class Query(NamedTuple):
    text: str
    at: str | None
    relevant: list[Record]


class Case(NamedTuple):
    memory: Memory
    queries: list[Query]


def arguments(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds recall/")
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--store", help="keep the store here, so that the next run embeds nothing")
    parser.add_argument("--night", action="store_true", help="run the night first; a kept store stays so")
    return parser


@contextmanager
def opened(store: str | None = None) -> Iterator[Memory]:
    with tempfile.TemporaryDirectory() as folder, Memory.open(store or folder) as memory:
        yield memory


def read_lines(path: Path) -> list[dict]:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def rows_of(name: str) -> list[dict[str, str]]:
    with Path(__file__).with_name(name).open(encoding="utf-8") as lines:
        return list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))


def exchange(label: str, said: str, reply: str, at: str) -> list[dict]:
    return [
        {"id": label, "text": said, "speaker": "user", "session": label, "at": at},
        {"id": f"{label} reply", "text": reply, "speaker": "assistant", "session": label, "at": at},
    ]


def lessons(histories: list[dict]) -> Iterator[dict]:
    """Each lesson has a task that needs it, and a remark in the task's words that a question needs instead.

    Every second question was asked before, in vain. They stand alone, and then amid a long history.
    """
    records, queries = [], []
    for number, row in enumerate(rows_of("lessons.tsv")):
        records.append({"id": f"lesson {number}", "text": row["lesson"], "kind": "lesson", "at": "2023-06-01"})
        records += exchange(f"remark {number}", row["remark"], "Noted.", "2023-07-01")
        if number % 2:
            shrug = f"I don't have any information on that. {row['question']} Perhaps a colleague knows."
            records += exchange(f"asking {number}", row["question"], shrug, "2023-08-01")
        queries.append({"text": row["task"], "relevant": [f"lesson {number}"], "at": NOW})
        queries.append({"text": row["question"], "relevant": [f"remark {number}"], "at": NOW})
    yield {"records": records, "queries": queries}
    yield {"records": histories[0]["records"] + records, "queries": queries}


def changed_facts(histories: list[dict], in_passing: bool = False) -> Iterator[dict]:
    """Five facts to a case, each changed later. They stand amid small talk, and then amid a long history.

    `in_passing` puts each inside a turn on something else, from histories that are not in the case.
    """
    others = (one for history in histories[30:] for one in history["records"] if one["speaker"] == "user")
    turns = (one["text"] for one in others if 120 < len(one["text"]) < 350)
    talk = [
        turn
        for number, row in enumerate(rows_of("lessons.tsv")[::2])
        for turn in exchange(f"talk {number}", row["task"], row["lesson"], "2023-05-01")
    ]
    rows = rows_of("changed_facts.tsv")
    for number, between in enumerate([talk] * 10 + [history["records"] for history in histories[:10]]):
        earlier, later, queries = [], [], []
        for place, row in enumerate(rows[number % 10 :: 10]):
            was, now = row["earlier"], row["later"]
            if in_passing:
                was, now = f"{next(turns)} By the way: {was}", f"{now} {next(turns)}"
            earlier += exchange(f"earlier {place}", was, "Good to know.", f"2021-01-1{place}")
            later += exchange(f"later {place}", now, "Thanks for telling me.", f"2023-08-1{place}")
            queries.append({"text": row["question"], "relevant": [f"later {place}", f"earlier {place}"], "at": NOW})
        yield {"records": earlier + between + later, "queries": queries}


def mid_chat(case: dict) -> dict:
    """As published, each preference is a session of its own, which would give it away."""
    wanted = {label for query in case["queries"] for label in query["relevant"]}
    records: list[dict] = []
    for record in case["records"]:
        joins = records and record["id"] in wanted
        records.append(record | {"session": records[-1]["session"]} if joins else record)
    return case | {"records": records}


def raw_cases(data: Path, name: str) -> Iterable[dict]:
    if name == "preferences-mid-chat":
        return map(mid_chat, raw_cases(data, "preferences"))
    made = {"lessons": lessons, "changed-facts": changed_facts}
    made["changed-facts-in-passing"] = partial(changed_facts, in_passing=True)
    if name in made:
        return made[name](read_lines(data / "recall" / "longmemeval.jsonl.gz"))
    return read_lines(data / "recall" / f"{name}.jsonl.gz")


def cases(store: Memory, data: Path, name: str, night: bool = False) -> Iterator[Case]:
    """The product sees neither the labels' ids nor the questions' types."""
    for number, case in enumerate(raw_cases(data, name)):
        memory = store.acting(scope=f"{name}-{number}")
        given = [record for record in case["records"] if record["text"].strip()]
        if not memory.position:
            unlabelled = ({field: value for field, value in one.items() if field != "id"} for one in given)
            for is_lesson, run in groupby(unlabelled, lambda record: "kind" in record):
                for lesson in run if is_lesson else ():
                    memory.interpret(**lesson)
                if not is_lesson:
                    memory.observe_many(run)
        if night:
            memory.consolidate()
        memory.index()
        by_label = {label["id"]: record for label, record in zip(given, memory.records(), strict=False)}
        queries = [
            Query(query["text"], query.get("at"), [by_label[label] for label in query["relevant"]])
            for query in case["queries"]
        ]
        yield Case(memory, queries)
