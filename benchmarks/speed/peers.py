"""Afterword beside its peers, one after another, each in a fresh process.

pip install . --group peers && python benchmarks/speed/peers.py DATA WORK

DATA holds filler.jsonl.gz. WORK keeps the stores, which the other speed benchmarks use, and the vectors.
"""

import argparse
import multiprocessing
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from embedders import Handed, hand_to_afterword
from systems import Afterword, Chroma, EventSourcing, LangGraph, Mem0
from timing import filler, latency, megabytes, print_figures, queries_about, seconds, threaded_rate

from afterword.retrieval.chunks import passages

# Those marked * are handed the same ready-made vectors, so that only their engines are timed.
RUNS = ("Afterword", "Chroma", "Afterword*", "Chroma*", "LangGraph*", "mem0*", "Afterword log", "eventsourcing")
QUERIES = 1000
MEM0_RECORDS = 10_000  # it would take too long over more


def measure_log(system, stored, spare):
    figures = {"batch append, a second": len(stored) / seconds(system.append_many, stored)}
    figures["verify or read back, a second"] = len(stored) / seconds(system.read_back)
    figures |= latency("one append", system.append, spare[:2000])
    return figures | {"appends from 16 threads, a second": threaded_rate(system.append, spare[2000:10_000])}


def measure_search(system, stored, spare, queries):
    figures = {
        "records": len(stored),
        "load until searchable, a second": len(stored) / seconds(system.load, stored),
    }
    assert all(len(system.search(query)) for query in queries[-5:])
    count = QUERIES if hasattr(system, "search_lot") else QUERIES // 20
    figures |= latency("recall", system.search, queries[:count])
    if hasattr(system, "search_lot"):
        figures |= latency("recall of 1%", system.search_lot, queries[QUERIES : QUERIES + 200])
    if isinstance(system, Afterword):
        past = len(stored) // 2
        figures |= latency("recall as of", lambda query: system.search(query, as_of=past), queries[-400:-200])
        waits = [
            (system.append(text), seconds(system.search, query))[1]
            for text, query in zip(spare[300:500], queries[-200:], strict=True)
        ]
        figures["recall after an append, p50 ms"] = 1000 * sorted(waits)[len(waits) // 2]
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
        figures = measure_search(system, stored, spare, queries_about(stored, QUERIES + 600))
    else:
        queries, handed = queries_about(stored, QUERIES + 600), Handed(work / "vectors.pickle")
        if run.endswith("*"):
            handed.encode([part for text in (*stored, *queries, *spare[:500]) for part in {text, *passages(text)}])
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
