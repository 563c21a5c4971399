"""The texts that the speed benchmarks use, and how they time things."""

import gzip
import json
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np


def filler(data: Path) -> list[str]:
    with gzip.open(data / "filler.jsonl.gz", "rt", encoding="utf-8") as file:
        texts = [json.loads(line)["text"] for line in file]
    random.Random(0).shuffle(texts)
    return texts


def queries_about(texts: list[str], count: int) -> list[str]:
    """Up to ten words from within stored texts, so that each query has something to find."""
    chosen = random.Random(1).sample([text for text in texts if len(text.split()) > 8], count)
    return [" ".join(text.split()[2:12]) for text in chosen]


@contextmanager
def new_postgres():
    """The URL of an empty database on a throwaway server, which is started as in the tests."""
    sys.path.append(str(Path(__file__).parents[2]))
    from tests.support.servers import Postgres

    server = Postgres()
    try:
        yield server.new_database()
    finally:
        server.remove()


def seconds(work, *arguments, **named) -> float:
    started = time.perf_counter()
    work(*arguments, **named)
    return time.perf_counter() - started


def percentiles(label: str, times: list[float]) -> dict[str, float]:
    p50, p99 = np.percentile(times, [50, 99]) * 1000
    return {f"{label}, p50 ms": p50, f"{label}, p99 ms": p99}


def threaded_rate(work, inputs, threads: int = 16) -> float:
    def run(share):
        for given in share:
            work(given)

    with ThreadPoolExecutor(threads) as pool:
        return len(inputs) / seconds(lambda: list(pool.map(run, [inputs[n::threads] for n in range(threads)])))


def batches(items: list, size: int = 1000) -> list[list]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def megabytes(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6


def print_figures(columns: dict[str, dict[str, float]]) -> None:
    """As a Markdown table."""

    def cell(value):
        return "" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"

    print(f"| | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name in dict.fromkeys(name for figures in columns.values() for name in figures):
        print(f"| {name} | {' | '.join(cell(figures.get(name)) for figures in columns.values())} |", flush=True)
