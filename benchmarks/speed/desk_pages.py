"""Every page of the desk on a store of 100,000 events, as the owner who runs `afterword desk` meets it.

python benchmarks/speed/desk_pages.py DATA WORK [--postgres] [--only NAME...]

DATA holds filler.jsonl.gz. WORK keeps the store, which is built at the first run. A stand-in takes the model's
place, so the figures leave out embedding. The owner reads Today for a few seconds, and then opens each page.
"""

import argparse
import multiprocessing
import os
import random
import shutil
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import httpx2
from embedders import StandIn, hand_to_afterword
from lived_in import lived_in
from timing import filler, print_figures
from verbs import on_postgres

from afterword import Memory
from afterword.__main__ import main as afterword_command
from afterword.ledger.envelope import Draw
from afterword.projections.write.transaction import Author
from afterword.retrieval import draws

RULES, SESSIONS_ON_TRIAL, LESSONS_ON_TRIAL, REPEATS = 100, 2_000, 50, 5
READING_SECONDS = 5


def add_rules_and_trials(memory: Memory, texts: list[str]) -> None:
    for text in texts[:RULES]:
        memory.interpret(text, pinned=True)
    memory.start_trials()
    end_sessions(memory, SESSIONS_ON_TRIAL, random.Random(4))


def end_sessions(memory: Memory, count: int, chance: random.Random) -> None:
    tried = memory.records(kind="lesson", status="provisional", limit=LESSONS_ON_TRIAL)
    numbers = range(memory.position, memory.position + count)
    with memory._scope.transaction() as tx:
        for number in numbers:
            drawn = tuple(Draw(one.position, 0.5, chance.random() < 0.5) for one in chance.sample(tried, 3))
            draws.file(tx, Author("agent"), f"trial-{number}", draws.Drawn(drawn, ()), float(chance.random() < 0.6))


def pages(memory: Memory) -> dict[str, str]:
    """Paths under /desk. The whole store was written today, so the front page has all of it to tell."""
    busiest = max(memory.records(kind="lesson", limit=50), key=lambda lesson: lesson.tally.helped)
    receipt, half = memory.recall(busiest.text).receipt, memory.position // 2
    plain = ("queue", "rules", "lessons", "facts", "profile", "trials", "changes", "timeline", "receipts", "night")
    return {
        "today": "",
        "today, in the past": f"?as_of={half}",
        **{name: f"/{name}" for name in (*plain, "doctor", "scopes")},
        "queue, in the past": f"/queue?as_of={half}",
        "lessons by effect": "/lessons?sort=effect",
        "trials by words": "/trials?text=river",
        "profile by words": "/profile?text=river",
        "lessons by words": "/lessons?text=river",
        "changes since half": f"/changes?start={half}",
        "timeline by kind": "/timeline?kind=message",
        "timeline by actor": "/timeline?actor=nobody",
        "timeline by person": "/timeline?person=customer+3",
        "search": "/search?q=river",
        "search, a common word": "/search?q=the",
        "record": f"/records/{busiest.id}",
        "record, to edit": f"/records/{busiest.id}/edit",
        "record, to erase": f"/records/{busiest.id}/erase",
        "receipts by record": f"/receipts?record={busiest.id}",
        "receipt": f"/receipts/{receipt}",
        "recall and why not": f"/recall?query=a+small+river+in+the+north&record={busiest.id}",
    }


def run_desk(store: str, printed: Path) -> None:
    """The command itself, but for the model."""
    hand_to_afterword(StandIn())
    sys.argv[1:] = ["--store", store, "desk", "--no-browser"]
    with printed.open("w") as sys.stdout:
        afterword_command()


def measure(memory: Memory, scratch: Path, only: list[str]) -> dict[str, dict[str, float]]:
    paths, printed = (
        {name: path for name, path in pages(memory).items() if name in (only or [name])},
        scratch / "link",
    )
    printed.write_text("")
    desk = multiprocessing.get_context("spawn").Process(target=run_desk, args=(memory._store.location, printed))
    began = time.perf_counter()
    desk.start()
    try:
        while desk.is_alive() and "Ctrl-C" not in printed.read_text():
            time.sleep(0.01)
        started, link = 1000 * (time.perf_counter() - began), printed.read_text().split()[0]
        with httpx2.Client(base_url=link.partition("/desk")[0], trust_env=False, timeout=60) as browser:
            browser.get(link)

            def fetch(path: str) -> float:
                # The store is in use, so no page can lean on its being unchanged.
                memory.observe(f"I now live in flat {memory.position}.", speaker="user")
                end_sessions(memory, 1, random.Random(memory.position))
                browser.cookies.delete("afterword_read")
                asked = time.perf_counter()
                browser.get(f"/desk{path}").raise_for_status()
                return 1000 * (time.perf_counter() - asked)

            first = {"the command, until its link": started, "today": fetch("")}
            time.sleep(READING_SECONDS)
            first |= {name: fetch(path) for name, path in paths.items() if path}
            later = {name: statistics.median(fetch(path) for _ in range(REPEATS)) for name, path in paths.items()}
    finally:
        desk.terminate()
        desk.join()
    return {"first, ms": first, "later, median ms": later}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--events", type=int, default=100_000)
    parser.add_argument("--postgres", action="store_true")
    parser.add_argument("--only", nargs="+", default=[])
    given = parser.parse_args()
    os.environ["AFTERWORD_CACHE"] = str(given.work / "cache")  # what is fitted to the stand-in is kept apart
    hand_to_afterword(StandIn())
    texts = filler(given.data)
    store = lived_in(given.work, texts, given.events)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=given.work)))
        memory = stack.enter_context(Memory.open(shutil.copytree(store, scratch / "store")))
        if given.postgres:
            memory = stack.enter_context(on_postgres(memory, scratch))
            memory.consolidate()  # an export does not say how far the night had read
        add_rules_and_trials(memory, texts[::-1])
        memory.index()
        print_figures(measure(memory, scratch, given.only))


if __name__ == "__main__":
    main()
