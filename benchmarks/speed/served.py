"""Afterword's server beside Chroma's, each through its own Python client, taking turns in one run.

pip install . --group peers && python benchmarks/speed/served.py DATA WORK

DATA holds filler.jsonl.gz. WORK keeps both stores, so only the first run embeds and loads them. Chroma holds the
same vectors. Its server embeds nothing, so its client embeds each query: with the fp32 file that Chroma ships, as
in peers.py, and again with Afterword's quicker int8 file.
"""

import argparse
import gc
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from itertools import product
from pathlib import Path

import numpy as np
import systems  # noqa: F401, which turns Chroma's telemetry off
from embedders import Fp32
from timing import batches, filler, print_figures, queries_about, threaded_rate

from afterword import Memory
from afterword.memory import scope_behind
from afterword.retrieval.index.index import index_of
from afterword.retrieval.index.stored import spans

THREADS, TURNS = 8, 4


@contextmanager
def serving(*command):
    """Gives the process and its port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    process = subprocess.Popen(
        [*map(str, command), "--host", "127.0.0.1", "--port", str(port)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    try:
        while True:
            assert process.poll() is None, f"{command[0]} did not start"
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", port)):
                    break
            time.sleep(0.1)
        yield process, port
    finally:
        process.terminate()
        process.wait()


def afterword_server(store, *options):
    return serving(sys.executable, "-m", "afterword", "--store", store, "serve", *options)


def chroma_calls(port, memory, records):
    """By the name of each way to use it."""
    import chromadb

    client = chromadb.HttpClient("127.0.0.1", port, settings=chromadb.Settings(anonymized_telemetry=False))
    collection = client.get_or_create_collection("memory", embedding_function=None)
    index = index_of(scope_behind(memory))
    if collection.count() < len(records):
        view, vectors = index.catch_up(), {}
        for span in spans(1, view.position):
            for row in index._stored(view, *span)[0]:
                vectors.setdefault(int(row["position"]), row["code"] * row["scale"])
        for batch in batches(records, 5000):
            embedded = [vectors[one.position] for one in batch]
            collection.upsert([one.id for one in batch], embedded, documents=[one.text for one in batch])
    fp32 = Fp32()
    return {
        "Chroma": {
            "recall": lambda query: collection.query(fp32([query]), n_results=10),
            "get": lambda record: collection.get([record]),
        },
        "Chroma, int8": {"recall": lambda query: collection.query(index.model.encode([query]), n_results=10)},
    }


def cpu_seconds(pid):
    """Its own and its children's. It needs Linux."""
    ticks = Path(f"/proc/{pid}/stat").read_text().split()[13:15]
    children = " ".join(file.read_text() for file in Path(f"/proc/{pid}/task").glob("*/children"))
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK") + sum(map(cpu_seconds, children.split()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--records", type=int, default=20_000)
    parser.add_argument("--calls", type=int, default=1_200, help="of each kind, to each server")
    parser.add_argument("--processes", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--chroma", default=Path(sys.executable).with_name("chroma"), help="its command")
    given = parser.parse_args()
    work = given.work / f"served-{given.records}"
    with ExitStack() as stack:
        memory = stack.enter_context(Memory.open(store := work / "afterword"))
        if not memory.position:
            memory.observe_many({"text": text} for text in filler(given.data)[: given.records])
        memory.index()
        records, secret = memory.records(), memory.keys.create("timer", scopes=["default"]).secret
        chroma, port = stack.enter_context(serving(given.chroma, "run", "--path", work / "chroma"))
        servers = chroma_calls(port, memory, records)
        pids = dict.fromkeys(servers, chroma.pid)
        for count in given.processes:
            server, port = stack.enter_context(afterword_server(store, "--processes", count))
            remote = stack.enter_context(Memory.open(f"http://127.0.0.1:{port}", api_key=secret))
            name = f"Afterword, --processes {count}"
            servers[name], pids[name] = {"recall": remote.recall, "get": remote.get}, server.pid
        inputs = {
            "recall": queries_about([one.text for one in records], given.calls + 100),
            "get": [one.id for one in records[:: len(records) // (given.calls + 100)]],
        }
        figures = {name: {} for name in servers}
        del records
        gc.collect()
        gc.freeze()  # or a collection of what was loaded here would be counted against some client
        for call, values in inputs.items():
            totals = {name: np.zeros(4) for name in servers if call in servers[name]}
            for turn, name in product(range(-1, TURNS), totals):  # the first only warms up
                share = values[:100] if turn < 0 else values[100 + turn : 100 + given.calls : TURNS]
                time.sleep(0.2)  # for the last one's threads to go idle
                before = np.array([0, time.perf_counter(), time.process_time(), cpu_seconds(pids[name])])
                threaded_rate(servers[name][call], share, THREADS)
                after = [len(share), time.perf_counter(), time.process_time(), cpu_seconds(pids[name])]
                totals[name] += (turn >= 0) * (after - before)
            for name, (calls, seconds, in_client, in_server) in totals.items():
                figures[name] |= {
                    f"{call}, a second": calls / seconds,
                    f"{call}, times Chroma's rate": calls / seconds * totals["Chroma"][1] / totals["Chroma"][0],
                    f"{call}, the client's CPU, ms": in_client / calls * 1000,
                    f"{call}, the server's CPU, ms": in_server / calls * 1000,
                }
        print_figures(figures)


if __name__ == "__main__":
    main()
