"""Verbs through Python, MCP, HTTP and the CLI, on a small and a large scope.

python benchmarks/speed/verbs.py DATA WORK [--verbs NAME... | --verbs all] [--only FACE...] [--postgres]

DATA holds filler.jsonl.gz. WORK keeps the stores, which are built at the first run. A stand-in takes the
model's place, so the figures leave out embedding, except in the CLI's processes, which load the real one.
"""

import argparse
import asyncio
import multiprocessing
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from calls import Calls
from embedders import StandIn, hand_to_afterword
from lived_in import lived_in
from mcp import Client
from timing import filler, new_postgres, print_figures, seconds

from afterword import Memory
from afterword.__main__ import main as run_command
from afterword.backups import back_up, restore_backup
from afterword.mcp.server import create_server
from afterword.mcp.tools import TOOLS
from afterword.registry import VERBS

sys.path.append(str(Path(__file__).parents[2]))
from tests.support.servers import free_port, listening, wait_until
from tests.support.serving import AFTERWORD

# In this order, so that the rules which some of them make are in nobody's prompt.
USUAL = """observe get recall learn briefing prepare profile volunteer withheld close_session follow_up rules trials
    nights scopes retention keep_receipts unread_turns take_rules quote_rules restate note_breach mark_seen dismiss
    accept pin unpin bind unbind stop_trials start_trials backup restore forget erase""".split()  # noqa: SIM905


def median_ms(work, arguments) -> float:
    """Of 3 to 15 calls, as many as fit in a tenth of a second, after one that warms up."""
    work(**arguments())
    times = []
    while len(times) < 3 or (len(times) < 15 and sum(times) < 0.1):
        times.append(seconds(work, **arguments()))
    return 1000 * statistics.median(times)


def through_python(calls: Calls, names: list[str], memory: Memory | None = None) -> dict[str, float]:
    arguments, memory = calls.verbs(), memory or calls.memory
    return {name: median_ms(getattr(memory, name), arguments.get(name, dict)) for name in names if name in VERBS}


def through_mcp(calls: Calls, names: list[str]) -> dict[str, float]:
    """The SDK's client and server in one process, with no pipe between them."""

    async def timed(client, name):
        arguments = calls.tools()[name]()
        started = time.perf_counter()
        result = await client.call_tool(name, arguments)
        assert not result.is_error, result
        return 1000 * (time.perf_counter() - started)

    async def run():
        async with Client(create_server(lambda _request, _scope: calls.memory)) as client:
            tools = filter(TOOLS.__contains__, names)
            return {name: statistics.median([await timed(client, name) for _ in range(9)]) for name in tools}

    return asyncio.run(run())


def through_http(calls: Calls, names: list[str]) -> dict[str, float]:
    """One client, through the Python client."""
    key = calls.memory.keys.create("bench", role="admin", all_scopes=True)
    with _served(calls.location) as url, Memory.open(url, api_key=key.secret) as remote:
        remote.index()
        return through_python(calls, names, remote)


def through_cli(calls: Calls, names: list[str]) -> dict[str, float]:
    """A fresh process for each call."""
    words = calls.commands()

    def arguments(name):
        given = {"name": name, "command": [AFTERWORD, "--store", calls.location, *map(str, words[name]())]}
        calls.memory.index()
        return given

    def run(name, command):
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert not done.returncode or (name == "doctor" and done.stdout), (name, done.stderr)

    return {name: median_ms(run, partial(arguments, name)) for name in names if name in words}


FACES = {"Python": through_python, "MCP": through_mcp, "HTTP": through_http, "CLI": through_cli}


@contextmanager
def _served(store: str):
    port = free_port()
    process = multiprocessing.get_context("spawn").Process(target=_serve, args=(store, port))
    process.start()
    try:
        wait_until(lambda: listening(port))
        yield f"http://127.0.0.1:{port}"
    finally:
        process.terminate()
        process.join()


def _serve(store: str, port: int) -> None:
    hand_to_afterword(StandIn())
    sys.stderr = open(os.devnull, "w")  # noqa: SIM115 - it logs every request
    sys.argv = ["afterword", "--store", store, "serve", "--port", str(port)]
    run_command()


@contextmanager
def on_postgres(memory: Memory, scratch: Path):
    """A copy of it."""
    back_up(memory._scope.store.location, scratch / "moved")
    with new_postgres() as url:
        restore_backup(scratch / "moved", url)
        with Memory.open(url) as copy:
            yield copy


def measure(face: str, store: Path, spare: list[str], names: list[str], postgres: bool) -> dict[str, float]:
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=store.parent)))
        cache = shutil.copytree(store.parent / "cache", scratch / "cache")
        os.environ.update(AFTERWORD_CACHE=str(cache), AFTERWORD_SIGNING_KEY=str(scratch / "key.pem"))
        memory = stack.enter_context(Memory.open(shutil.copytree(store, scratch / "store")))
        if postgres:
            memory = stack.enter_context(on_postgres(memory, scratch))
        memory.index()
        return FACES[face](Calls(memory, spare, scratch), names)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--events", type=int, nargs="+", default=[1000, 100_000])
    parser.add_argument("--only", nargs="+", choices=FACES, default=FACES)
    parser.add_argument(
        "--verbs", nargs="+", choices=sorted({"all", *VERBS, *USUAL}), default=USUAL, metavar="NAME"
    )
    parser.add_argument("--postgres", action="store_true", help="in place of SQLite")
    given = parser.parse_args()
    names = [*sorted(VERBS.keys() - USUAL), *USUAL] if "all" in given.verbs else given.verbs
    hand_to_afterword(StandIn())
    texts = filler(given.data)
    (given.work / "cache").mkdir(parents=True, exist_ok=True)
    os.environ["AFTERWORD_CACHE"] = str(given.work / "cache")
    stores = {events: lived_in(given.work, texts, events) for events in given.events}
    columns = {
        f"{face}, {events:,}": measure(face, store, texts[::-1], names, given.postgres)
        for face in given.only
        for events, store in stores.items()
    }
    print("Milliseconds, by interface and events")
    print_figures(columns)


if __name__ == "__main__":
    main()
