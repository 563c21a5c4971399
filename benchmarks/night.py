"""What a night with 1,000 new events costs, in a small ledger and in a large one.

    python benchmarks/night.py DATA    # DATA/filler*

In every hundred events there are 78 messages, 2 episodes, 3 interpretations and 17 pieces of feedback, of which
10 are outcomes. Outcomes go to any of the 100 oldest lessons, whose history grows with the ledger.
"""

import argparse
import gzip
import json
import random
import tempfile
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import fmean

from afterword import Memory, Record

NEW = 1_000
NIGHTS = 12  # enough for the reviews that wait on a heavy night to come round


def add_events(memory: Memory, count: int, texts: Iterator[str], lessons: list[Record], rng: random.Random) -> None:
    for _ in range(count // 100):
        session, at = f"session {memory.position}", datetime.now(UTC) - timedelta(days=2)
        turns = [{"text": next(texts), "speaker": ("user", "assistant")[n % 2]} for n in range(78)]
        episodes = [{"text": next(texts), "kind": "episode", "outcome": "success"} for _ in range(2)]
        seen = memory.observe_many([one | {"session": session, "at": at} for one in turns + episodes])
        lessons.append(memory.interpret(next(texts), evidence=seen[-1]))
        memory.interpret(next(texts), kind="fact", evidence=seen[0])
        memory.interpret(next(texts), kind="note", session=session)
        for number in range(17):
            signal = "used" if number >= 10 else rng.choices(("helped", "harmed"), (4, 1))[0]
            context = {"page": rng.choice(("pricing", "blog", "docs"))}
            memory.feedback(rng.choice(lessons[:100]), signal, source=f"{session} run {number}", context=context)


def nights(size: int, texts: list[str]) -> tuple[float, float]:
    """The mean, in seconds of CPU and by the clock."""
    rng, lessons, supply, taken = random.Random(0), [], iter(texts), []
    with tempfile.TemporaryDirectory() as folder, Memory.open(folder) as memory:
        add_events(memory, size, supply, lessons, rng)
        for _ in range(2):
            assert memory.consolidate().ok
        for _ in range(NIGHTS):
            add_events(memory, NEW, supply, lessons, rng)
            cpu, clock = time.process_time(), time.perf_counter()
            report = memory.consolidate()
            taken.append((time.process_time() - cpu, time.perf_counter() - clock))
            assert report.ok
    cpu, clock = map(fmean, zip(*taken, strict=True))
    print(
        f"{size:>9,} events: {cpu:.2f} s of CPU, {clock:.2f} s by the clock",
        flush=True,
    )
    return cpu, clock


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sizes", type=int, nargs=2, default=(10_000, 100_000))
    arguments = parser.parse_args()
    with gzip.open(arguments.data / "filler.jsonl.gz", "rt", encoding="utf-8") as lines:
        texts = [json.loads(line)["text"] for line in lines]
    random.Random(0).shuffle(texts)
    small, large = (nights(size, texts) for size in arguments.sizes)
    print(f"Ratio: {large[0] / small[0]:.2f} by CPU, {large[1] / small[1]:.2f} by the clock")


if __name__ == "__main__":
    main()
