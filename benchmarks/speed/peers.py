"""Afterword beside its peers. Each has a process of its own, and they take turns at each piece of work.

pip install . --group peers && python benchmarks/speed/peers.py DATA WORK

DATA holds filler.jsonl.gz. WORK keeps the stores, which the other speed benchmarks use, and the vectors.
"""

import argparse
import multiprocessing
import os
import shutil
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path

from embedders import Fp32, Handed, hand_to_afterword
from systems import Afterword, Chroma, EventSourcing, LangGraph, Mem0
from timing import filler, megabytes, percentiles, print_figures, queries_about, seconds, threaded_rate

from afterword.retrieval.index.searchable import passages_of

# Those marked * are handed the same ready-made vectors, so that only their engines are timed.
RUNS = ("Afterword", "Chroma", "Afterword*", "Chroma*", "LangGraph*", "mem0*", "Afterword log", "eventsourcing")
MEM0_RECORDS = 10_000  # it would take too long over more
EMBEDDED = 5_000  # the last records, which the other runs embed for themselves, and whose loading they time
TURNS = 10  # a shared machine's speed drifts, and this way it drifts for all alike
RATES = ("load until searchable", "batch append", "verify or read back", "appends from 16 threads")
LATENCIES = ("recall", "recall of 1%", "recall as of", "recall after an append", "one append")
ORDER = (*RATES[:3], "warm up", *LATENCIES, RATES[3])


def together(work):
    return lambda share: [seconds(work, share)]


def singly(work):
    return lambda share: [seconds(work, one) for one in share]


def log_work(system, stored, spare):
    """By label: a function that times a share of the inputs, and the inputs."""
    return {
        "batch append": (together(system.append_many), stored),
        "verify or read back": (together(lambda _share: system.read_back()), stored * TURNS),
        "one append": (singly(system.append), spare[:2000]),
        "appends from 16 threads": (together(partial(threaded_rate, system.append)), spare[2000:10_000]),
    }


def queries_for(stored):
    """Each has something to find, within its filter or its past too."""
    anywhere, lot = queries_about(stored, 1210), stored[7::100]
    return {
        "first": anywhere[:10],
        "plain": anywhere[10:1010],
        "fresh": anywhere[1010:],
        "lot": queries_about(lot, min(200, len(lot) // 2)),
        "past": queries_about(stored[: len(stored) // 2], 200),
    }


def search_work(system, stored, to_load, spare, queries):
    def find(query):
        assert len(system.search(query))

    def after_an_append(text, query):
        system.append(text)
        return seconds(system.search, query)

    is_quick = hasattr(system, "search_lot")
    work = {
        "load until searchable": (together(system.load), to_load),
        "warm up": (singly(find), queries["first"]),
        "recall": (singly(system.search), queries["plain"][: None if is_quick else 50]),
        "one append": (singly(system.append), spare[:300]),
    }
    if is_quick:
        work["recall of 1%"] = singly(system.search_lot), queries["lot"]
    if isinstance(system, Afterword):
        work["recall as of"] = singly(partial(system.search, as_of=len(stored) // 2)), queries["past"]
        pairs = list(zip(spare[300:500], queries["fresh"], strict=True))
        work["recall after an append"] = lambda share: [after_an_append(*pair) for pair in share], pairs
    return work


class Run:
    """The one in this process."""

    @classmethod
    def start(cls, run: str, data: Path, work: Path, records: int) -> None:
        cls.folder = folder = work / run.lower().replace("*", "-handed").replace(" ", "-")
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        texts = filler(data)
        stored, spare = texts[: min(records, MEM0_RECORDS) if run == "mem0*" else records], texts[records:]
        cls.figures, cls.times = {"records": len(stored)}, {}
        if run in ("Afterword log", "eventsourcing"):
            cls.system = EventSourcing(folder) if run == "eventsourcing" else Afterword(folder)
            cls.work = log_work(cls.system, stored, spare)
            return
        queries, handed = queries_for(stored), Handed(work / "vectors.pickle")
        every = chain(stored, spare[:500], *queries.values())
        handed.encode(list({part for text in every for part in (text, *passages_of({"text": text}))}))
        handed.save()
        hand_to_afterword(handed)
        peer = {"Chroma": Chroma, "LangGraph": LangGraph, "mem0": Mem0}.get(run.rstrip("*"))
        cls.system = peer(folder, handed.encode) if peer else Afterword(folder)
        to_load = stored
        if not run.endswith("*"):
            cls.system.load(stored[:-EMBEDDED])
            to_load, cls.system.embed = stored[-EMBEDDED:], Fp32() if peer else None
            hand_to_afterword(handed.model)
            cls.system.search(queries["first"][0])
        cls.work = search_work(cls.system, stored, to_load, spare, queries)

    @classmethod
    def take_turn(cls, label: str, turn: int) -> None:
        if label in cls.work:
            timed, inputs = cls.work[label]
            time.sleep(0.2)  # for the last one's threads to go idle
            share = inputs[len(inputs) * turn // TURNS : len(inputs) * (turn + 1) // TURNS]
            cls.times.setdefault(label, []).extend(timed(share))

    @classmethod
    def finish(cls) -> dict[str, float]:
        cls.system.close()
        for label, times in cls.times.items():
            if label in RATES:
                cls.figures[f"{label}, a second"] = len(cls.work[label][1]) / sum(times)
            elif label in LATENCIES:
                cls.figures |= percentiles(label, times)
        return cls.figures | {"disk, MB": megabytes(cls.folder)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument("--only", nargs="+", choices=RUNS, default=RUNS)
    given = parser.parse_args()
    processes = {run: ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) for run in given.only}
    for run, process in processes.items():
        process.submit(Run.start, run, given.data, given.work, given.records).result()
    for label in ORDER:
        print(label, file=sys.stderr)
        os.sync()  # or this work would be timed beside the last one's writes
        for turn in range(TURNS):
            for process in processes.values():
                process.submit(Run.take_turn, label, turn).result()
    print_figures({run: process.submit(Run.finish).result() for run, process in processes.items()})


if __name__ == "__main__":
    main()
