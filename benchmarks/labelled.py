"""Loads the labelled recall sets through the public API, one scope for each case."""

import argparse
import gzip
import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from afterword import Memory, Record

SETS = ("locomo", "longmemeval", "bug-reports")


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
    return parser


@contextmanager
def opened(store: str | None = None) -> Iterator[Memory]:
    with tempfile.TemporaryDirectory() as folder, Memory.open(store or folder) as memory:
        yield memory


def read_lines(path: Path) -> list[dict]:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def cases(store: Memory, data: Path, name: str) -> Iterator[Case]:
    """The product sees neither the labels' ids nor the questions' types."""
    for number, case in enumerate(read_lines(data / "recall" / f"{name}.jsonl.gz")):
        memory = store.acting(scope=f"{name}-{number}")
        given = [record for record in case["records"] if record["text"].strip()]
        records = memory.records() or memory.observe_many(
            {field: value for field, value in record.items() if field != "id"} for record in given
        )
        memory.index()
        by_label = {label["id"]: record for label, record in zip(given, records, strict=True)}
        queries = [
            Query(query["text"], query.get("at"), [by_label[label] for label in query["relevant"]])
            for query in case["queries"]
        ]
        yield Case(memory, queries)
