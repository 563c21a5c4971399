"""One tenant does its worst within a server's limits, while another reads, recalls and writes in turn.

python benchmarks/speed/tenants.py [--postgres]

It needs Linux, for the memory of the server and of the processes that it starts.
"""

import argparse
import gc
import http.client
import json
import multiprocessing
import os
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from served import afterword_server
from timing import new_postgres, print_figures

from afterword import Memory

LINE = "The worker retried the upload after a timeout, and then moved the job to the other queue. "
QUESTION = "Why was the upload retried?"
HEADERS = {"Accept": "application/json", "Content-Type": "application/json"}


def observations(count, lines):
    """Each line is numbered, since a passage that is repeated would be embedded only once."""
    return [{"text": f"{number}: {LINE}" * lines} for number in range(count)]


def tool_call(name, **arguments):
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}


# By name: the clients at once, their path, and what makes its body.
LOADS = {
    "48 recalls": (48, "/v1/recall", lambda: {"query": QUESTION, "k": 100}),
    "200 writers": (200, "/v1/observe", lambda: {"text": LINE}),
    "8 batches of 200": (8, "/v1/observe_many", lambda: {"observations": observations(200, 1)}),
    "16 listings": (16, "/v1/records", lambda: {"limit": 1000}),
    "48 tool calls": (48, "/mcp", lambda: tool_call("recall", query=QUESTION)),
    "2 tool calls of 15 MiB": (2, "/mcp", lambda: tool_call("recall", query=LINE * 170_000)),
    "8 reads of 50 MB": (8, "/v1/recall", lambda: {"query": "Dump", "k": 1000, "where": {"dump": True}}),
    "126 MiB of {}": (2, "/v1/get", lambda: b'{"record":[' + b"{}," * 44_000_000 + b"{}]}"),
    "100,000 records": (1, "/v1/observe_many", lambda: {"observations": observations(100_000, 12)}),
}
# By name: the loads that run together. The last meets the batch's records, which nothing has indexed yet.
ROUNDS = {name: [name] for name in LOADS if name != "100,000 records"}
ROUNDS |= {"all of those": list(ROUNDS), "100,000 records": ["100,000 records"], "recalls after it": ["48 recalls"]}


def call(connection, secret, path, body=None):
    started = time.perf_counter()
    connection.request("POST" if body else "GET", path, body, HEADERS | {"Authorization": f"Bearer {secret}"})
    with connection.getresponse() as answer:
        while answer.read(2**20):
            pass
    return answer.status, time.perf_counter() - started


def press(name, port, secret, seconds, started, statuses):
    """In a process of its own. Once the time is over and one answer has come, its clients hang up.

    They would be on another machine, so they keep off the core that the server keeps for itself, at a low priority.
    """
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores - {min(cores)} or cores)
    os.nice(10)
    clients, path, make = LOADS[name]
    made, seen = make(), set()
    body = made if isinstance(made, bytes) else json.dumps(made).encode()
    del made
    started.wait()
    until, answered = time.monotonic() + seconds, threading.Event()

    def client():
        connection = http.client.HTTPConnection("127.0.0.1", port)
        while time.monotonic() < until:
            seen.add(call(connection, secret, path, body)[0])
            answered.set()

    threads = [threading.Thread(target=client, daemon=True) for _ in range(clients)]
    for thread in threads:
        thread.start()
    time.sleep(max(0, until - time.monotonic()))
    while not answered.wait(1):
        assert any(thread.is_alive() for thread in threads) or seen
    statuses.put(seen.copy())


def children_of(pid):
    found = []
    for task in Path(f"/proc/{pid}/task").iterdir():
        with suppress(OSError):
            found += (task / "children").read_text().split()
    return found


def mebibytes(pid, with_libraries=True):
    """A helper's libraries are the server's, and lie in memory once."""
    with suppress(OSError):
        resident, of_files = map(int, Path(f"/proc/{pid}/statm").read_text().split()[1:3])
        return (resident if with_libraries else resident - of_files) / 256
    return 0


def watch(pid, port, secret, record, goes_on):
    """Memory is read by a thread, since a peak can pass while a write waits."""
    connection, sizes, done = http.client.HTTPConnection("127.0.0.1", port), [], threading.Event()
    asked = {"get": {"record": record}, "recall": {"query": QUESTION}, "observe": {"text": "Noted."}}
    times, started = {name: [] for name in (*asked, "/ready")}, time.monotonic()

    helpers = []

    def weigh():
        while not sizes or not done.wait(0.1):
            sizes.append([mebibytes(pid), *(mebibytes(one, with_libraries=False) for one in helpers)])

    threading.Thread(target=weigh, daemon=True).start()
    while goes_on() or not times["get"]:
        helpers = children_of(pid)  # between calls, since the search takes longer than one of them
        for name in times:
            request = (f"/v1/{name}", json.dumps(asked[name]).encode()) if name in asked else (name,)
            status, seconds = call(connection, secret, *request)
            times[name].append(seconds * 1000 if status < 300 else np.inf)
            time.sleep(0.002)
    done.set()
    return {
        **{f"{name}, p99 ms": np.percentile(times[name], 99) for name in asked},
        **{f"{name}, p50 ms": np.median(times[name]) for name in asked},
        **{f"{name}, slowest ms": max(times[name]) for name in times},
        "seconds": time.monotonic() - started,
        "calls of each kind": len(times["/ready"]),
        "the server's peak, MiB": max(own for own, *_ in sizes),
        "with its helpers, MiB": max(map(sum, sizes)),
    }


def fill(busy, calm):
    """Gives the id of one of the calm tenant's records."""
    busy.observe_many(observations(300, 1))
    busy.observe_many({"text": f"Dump {n}", "meta": {"dump": True, "all": "x" * 10**6}} for n in range(50))
    busy.index()
    log = "".join(one["text"] for one in observations(3_000, 1))
    busy.observe(log, speaker="tool")  # which nothing has embedded yet
    record = calm.observe_many(observations(300, 1))[0]
    calm.index()
    return record.id


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", action="store_true", help="in place of SQLite")
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--only", nargs="+", choices=ROUNDS, default=ROUNDS)
    given, spawn = parser.parse_args(), multiprocessing.get_context("spawn")
    place = new_postgres if given.postgres else tempfile.TemporaryDirectory
    with place() as store, Memory.open(store) as memory:
        record = fill(memory.acting(scope="busy"), memory.acting(scope="calm"))
        busy, calm = (memory.keys.create(name, scopes=[name]).secret for name in ("busy", "calm"))
        gc.disable()  # a collection here would be taken for a slow answer
        with afterword_server(store) as (server, port):
            for seconds in (2, given.seconds):  # the first loads the model
                until = time.monotonic() + seconds
                figures = {"idle": watch(server.pid, port, calm, record, lambda end=until: time.monotonic() < end)}
            for name in given.only:
                chosen = ROUNDS[name]
                started, statuses = spawn.Barrier(len(chosen) + 1), spawn.SimpleQueue()
                shared = port, busy, given.seconds, started, statuses
                loads = [spawn.Process(target=press, args=(one, *shared)) for one in chosen]
                for load in loads:
                    load.start()
                started.wait()
                watched = watch(server.pid, port, calm, record, multiprocessing.active_children)
                assert {load.exitcode for load in loads} == {0}
                seen = set().union(*(statuses.get() for _ in loads))
                figures[f"{name} ({', '.join(map(str, sorted(seen)))})"] = watched
                print(f"{name}: {watched['seconds']:.0f} s", file=sys.stderr)
    print_figures(figures)


if __name__ == "__main__":
    main()
