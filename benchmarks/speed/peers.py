"""Afterword beside its peers, one after another, each in a fresh process.

pip install . --group peers && python benchmarks/speed/peers.py DATA WORK

DATA holds filler.jsonl.gz. WORK keeps the stores, which the other speed benchmarks use, and the vectors.
"""

import argparse
import multiprocessing
import shutil
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path

from embedders import Handed, hand_to_afterword
from systems import Afterword, Chroma, EventSourcing, LangGraph, Mem0
from timing import filler, latency, megabytes, print_figures, queries_about, seconds, threaded_rate

from afterword.retrieval.chunks import passages

# Those marked * are handed the same ready-made vectors, so that only their engines are timed.
RUNS = ("Afterword", "Chroma", "Afterword*", "Chroma*", "LangGraph*", "mem0*", "Afterword log", "eventsourcing")
MEM0_RECORDS = 10_000  # it would take too long over more


def measure_log(system, stored, spare):
    figures = {"batch append, a second": len(stored) / seconds(system.append_many, stored)}
    figures["verify or read back, a second"] = len(stored) / seconds(system.read_back)
    figures |= latency("one append", system.append, spare[:2000])
    return figures | {"appends from 16 threads, a second": threaded_rate(system.append, spare[2000:10_000])}


def queries_for(stored):
    """Each has something to find, within its filter or its past too."""
    anywhere, lot = queries_about(stored, 1205), stored[7::100]
    return {
        "first": anywhere[:5],
        "plain": anywhere[5:1005],
        "fresh": anywhere[1005:],
        "lot": queries_about(lot, min(200, len(lot) // 2)),
        "past": queries_about(stored[: len(stored) // 2], 200),
    }


def measure_search(system, stored, spare, queries):
    figures = {
        "records": len(stored),
        "load until searchable, a second": len(stored) / seconds(system.load, stored),
    }
    assert all(len(system.search(query)) for query in queries["first"])
    is_quick = hasattr(system, "search_lot")
    figures |= latency("recall", system.search, queries["plain"][: None if is_quick else 50])
    if is_quick:
        figures |= latency("recall of 1%", system.search_lot, queries["lot"])
    if isinstance(system, Afterword):
        figures |= latency("recall as of", partial(system.search, as_of=len(stored) // 2), queries["past"])
        waits = []
        for text, query in zip(spare[300:500], queries["fresh"], strict=True):
            system.append(text)
            waits.append(seconds(system.search, query))
        figures["recall after an append, p50 ms"] = 1000 * statistics.median(waits)
    return figures | latency("one append", system.append, spare[:300])


def measure(run: str, data: Path, work: Path, records: int) -> dict[str, float]:
    folder = work / run.lower().replace("*", "-handed").replace(" ", "-")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    texts = filler(data)
    stored, spare = texts[: min(records, MEM0_RECORDS) if run == "mem0*" else records], texts[records:]

    if run in ("Afterword log", "eventsourcing"):
        system = EventSourcing(folder) if run == "eventsourcing" else Afterword(folder)
        figures = measure_log(system, stored, spare)
    elif run == "Afterword":
        system = Afterword(folder)
        figures = measure_search(system, stored, spare, queries_for(stored))
    else:
        queries, handed = queries_for(stored), Handed(work / "vectors.pickle")
        if run.endswith("*"):
            handed.encode(
                [part for text in chain(stored, spare[:500], *queries.values()) for part in {text, *passages(text)}]
            )
        hand_to_afterword(handed)
        peer = {"Chroma": Chroma, "LangGraph": LangGraph, "mem0": Mem0}.get(run.rstrip("*"))
        system = peer(folder, handed.encode if run.endswith("*") else handed.model) if peer else Afterword(folder)
        figures = measure_search(system, stored, spare, queries)
        handed.save()
    system.close()
    return figures | {"disk, MB": megabytes(folder)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument("--only", nargs="+", choices=RUNS, default=RUNS)
    given = parser.parse_args()
    columns = {}
    for run in given.only:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            columns[run] = process.submit(measure, run, given.data, given.work, given.records).result()
        print(run, columns[run], file=sys.stderr)
    print_figures(columns)


if __name__ == "__main__":
    main()
