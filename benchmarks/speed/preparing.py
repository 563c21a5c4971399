"""Times `prepare` beside `recall` of the same turns, by the clock, with 50 stored messages and with 100,000.

Each conversation has five turns of the user's, and LongMemEval's replies, of about 1,700 characters. The turns are
either those that drew the replies, of about 180 characters, or PrefEval's requests, of about 90.

`recall` gets each turn alone, embeds it afresh, and has nothing to store or to index. Then `prepare` gets the
conversation so far, turn by turn. Both have a budget of 1,500 tokens, and make their prompt. All this runs with a
pause before each call, as while a model writes its reply, and then with none. What `prepare` has left unembedded
at the end of a conversation is embedded off the clock.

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
from functools import partial
from itertools import cycle, groupby, islice
from pathlib import Path
from statistics import median

from timing import batches, print_figures, seconds

from afterword import Memory

PAUSE = 0.2  # seconds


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
    with Memory.open(folder) as memory:
        for batch in batches(history):
            memory.observe_many(batch)
        memory.index()


def conversations(data: Path, count: int) -> dict[str, list[list[dict]]]:
    """From the end of the data, so that the stores hold few of them."""
    every = [list(turns)[:9] for _, turns in groupby(read(data, "longmemeval"), lambda one: one["session"])]
    chosen = [turns for turns in every if [one["speaker"] for one in turns[::2]] == ["user"] * 5][-count:]
    talks = [[{"role": one["speaker"], "content": one["text"]} for one in turns] for turns in chosen]
    requests = ({"role": "user", "content": one["text"]} for one in cycle(read(data, "preferences", "queries")))
    short = [[next(requests) if one["role"] == "user" else one for one in talk] for talk in talks]
    return {"long turns": talks, "short turns": short}


def measure(memory: Memory, talks: list[list[dict]], pause: float, times: dict[str, list[float]]) -> None:
    for number, messages in enumerate(talks):
        asked, ends = {"session": f"new-{number}", "budget": 1_500}, range(1, len(messages) + 1, 2)
        calls = {
            "recall": [partial(memory.recall, messages[end - 1]["content"], **asked) for end in ends],
            "prepare": [partial(memory.prepare, messages[:end], **asked) for end in ends],
        }
        for name, some in calls.items():
            memory.index()
            for call in some:
                time.sleep(pause)
                times[name].append(seconds(lambda call=call: call().prompt()))


def figures_of(folder: Path, talks: list[list[dict]], at_once: int) -> dict[str, float]:
    """A fresh copy of the store takes each few conversations, so that a small one stays small."""
    figures = {}
    for label, pause in (("after a pause", PAUSE), ("with no pause", 0)):
        times = defaultdict(list)
        for some in batches(talks, at_once):
            with tempfile.TemporaryDirectory() as copy, Memory.open(shutil.copytree(folder, f"{copy}/s")) as memory:
                memory.prepare("What should I cook for my family?", session="first")  # loads the index
                measure(memory, some, pause, times)
        for name, taken in times.items():
            figures[f"`{name}` {label}, median ms"] = median(taken) * 1000
        figures[f"Ratio {label}"] = median(times["prepare"]) / median(times["recall"])
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds recall/")
    parser.add_argument("work", type=Path, help="where the stores are built and kept")
    parser.add_argument("--sizes", type=int, nargs="+", default=[50, 100_000])
    parser.add_argument("--conversations", type=int, default=8)
    given = parser.parse_args()
    talks, figures = conversations(given.data, given.conversations), {}
    for size in given.sizes:
        if not (folder := given.work / f"preparing-{size}").exists():
            build(folder, given.data, size)
        for name, some in talks.items():
            figures[f"{size:,} messages, {name}"] = figures_of(folder, some, max(size // 50, 1))
    print_figures(figures)


if __name__ == "__main__":
    main()
