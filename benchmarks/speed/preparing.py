"""Times `prepare` beside `recall` of the same turns, by the clock, with 50 stored messages and with 100,000.

Each conversation has five turns of the user's, and LongMemEval's replies, of about 1,700 characters. The turns are
either those that drew the replies, of about 180 characters, or PrefEval's requests, of about 90. In the third
shape, each of those requests opens a session of its own, so every call must first index the turn before it.

`recall` gets each turn alone, embeds it afresh, and has nothing to store or to index. It runs with its defaults,
and then with `prepare`'s budget of 1,500 tokens. `prepare` gets the conversation so far. All make their prompt.
The calls follow each other at once, or after `--pause` seconds, as while a model writes its reply. What `prepare`
has left unembedded at the end of a conversation is embedded off the clock.

The stored turns are LongMemEval's users', repeated as needed, with LoCoMo's turns as the replies.
"""

import argparse
import gzip
import json
import shutil
import tempfile
import time
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import cycle, groupby, islice
from pathlib import Path
from statistics import median
from unittest.mock import patch

from timing import batches, print_figures, seconds

from afterword import Memory
from afterword.retrieval.embedding.local import LocalModel

Calls = list[tuple[str, list[dict]]]  # each with its session


def read(data: Path, name: str, part: str = "records") -> list[dict]:
    with gzip.open(data / "recall" / f"{name}.jsonl.gz", "rt", encoding="utf-8") as file:
        return [one for line in file for one in json.loads(line)[part] if one["text"].strip()]


def build(folder: Path, data: Path, size: int) -> None:
    asked = [one["text"] for one in read(data, "longmemeval") if one["speaker"] == "user"]
    replies = [one["text"] for one in read(data, "locomo")]
    turns = (
        turn for pair in zip(cycle(asked), cycle(replies)) for turn in zip(("user", "assistant"), pair, strict=True)
    )
    start = datetime(2024, 1, 1, tzinfo=UTC)
    history = [
        {"speaker": speaker, "text": text, "session": str(n // 10), "at": start + timedelta(minutes=10 * n)}
        for n, (speaker, text) in enumerate(islice(turns, size))
    ]
    once_each = patch.object(LocalModel, "_encode_one", cache(LocalModel._encode_one))  # the turns repeat
    with once_each, Memory.open(folder) as memory:
        for batch in batches(history):
            memory.observe_many(batch)
        memory.index()


def conversations(data: Path, count: int) -> dict[str, list[Calls]]:
    """From the end of the data, so that the stores hold few of them."""
    every = [list(turns)[:9] for _, turns in groupby(read(data, "longmemeval"), lambda one: one["session"])]
    chosen = [turns for turns in every if [one["speaker"] for one in turns[::2]] == ["user"] * 5][-count:]
    talks = [[{"role": one["speaker"], "content": one["text"]} for one in turns] for turns in chosen]
    requests = ({"role": "user", "content": one["text"]} for one in cycle(read(data, "preferences", "queries")))
    short = [[next(requests) if one["role"] == "user" else one for one in talk] for talk in talks]

    def growing(some: list[list[dict]]) -> list[Calls]:
        return [[(f"new-{n}", talk[:end]) for end in range(1, len(talk) + 1, 2)] for n, talk in enumerate(some)]

    apart = [[(f"new-{n}-{place}", [next(requests)]) for place in range(5)] for n in range(count)]
    return {"long turns": growing(talks), "short turns": growing(short), "a session each": apart}


def measure(memory: Memory, calls: Calls, pause: float, times: dict[str, list[float]]) -> None:
    ways = {
        "`recall`": lambda session, messages: memory.recall(messages[-1]["content"]),
        "`recall` with the budget": lambda session, messages: memory.recall(messages[-1]["content"], budget=1_500),
        "`prepare`": lambda session, messages: memory.prepare(messages, session=session),
    }
    memory.index()
    for name, way in ways.items():
        for call in calls:
            time.sleep(pause)
            times[name].append(seconds(lambda way=way, call=call: way(*call).prompt()))
    memory.index()
    times["`profile`"].append(seconds(memory.profile))


def figures_of(folder: Path, talks: list[Calls], at_once: int, pause: float) -> dict[str, float]:
    """A fresh copy of the store takes each few conversations, so that a small one stays small."""
    times = defaultdict(list)
    for some in batches(talks, at_once):
        with tempfile.TemporaryDirectory() as copy, Memory.open(shutil.copytree(folder, f"{copy}/s")) as memory:
            memory.prepare("What should I cook for my family?", session="first")  # loads the index
            for calls in some:
                measure(memory, calls, pause, times)
    medians = {name: median(taken) * 1000 for name, taken in times.items()}
    ratios = {f"`prepare` / {name}": medians["`prepare`"] / medians[name] for name in medians if "recall" in name}
    return {f"{name}, median ms": one for name, one in medians.items()} | ratios


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds recall/")
    parser.add_argument("work", type=Path, help="where the stores are built and kept")
    parser.add_argument("--sizes", type=int, nargs="+", default=[50, 100_000])
    parser.add_argument("--conversations", type=int, default=8)
    parser.add_argument("--pause", type=float, default=0)
    given = parser.parse_args()
    talks, figures = conversations(given.data, given.conversations), {}
    for size in given.sizes:
        if not (folder := given.work / f"preparing-{size}").exists():
            build(folder, given.data, size)
        for name, some in talks.items():
            figures[f"{size:,} messages, {name}"] = figures_of(folder, some, max(size // 50, 1), given.pause)
    print_figures(figures)


if __name__ == "__main__":
    main()
