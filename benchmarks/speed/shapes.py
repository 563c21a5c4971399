"""Stores of awkward shapes, each at two sizes, so that whatever grows faster than its job shows.

python benchmarks/speed/shapes.py DATA WORK

DATA holds filler.jsonl.gz. Stores are made in WORK and removed. A stand-in takes the model's place.
"""

import argparse
import os
import statistics
import tempfile
from pathlib import Path

from embedders import StandIn, hand_to_afterword
from timing import batches, filler, print_figures, seconds

from afterword import Memory
from afterword.exports import export, restore

GROWTH = 4


def usual(work, *arguments, **named) -> float:
    """For a call that can be repeated."""
    return statistics.median(seconds(work, *arguments, **named) for _ in range(3))


def load(memory, observations):
    for batch in batches(list(observations)):
        memory.observe_many(batch)


def long_text(memory, texts, size):
    """Characters in one text."""
    text = ". ".join(texts)[:size]
    yield "observe", seconds(memory.observe, text, session="long")
    yield "observe a tool's output", seconds(memory.observe, text, speaker="tool", session="long")
    yield "interpret", seconds(memory.interpret, text)
    yield "learn", seconds(memory.learn, text[:200], lessons=[text], steps=[text])
    yield "index", seconds(memory.index)
    yield "recall and prompt", usual(lambda: memory.recall(texts[5], budget=2000).prompt())
    yield "recall by a tenth of it", usual(memory.recall, text[: size // 10])
    yield "remind", usual(memory.remind, error=text)
    yield "briefing", usual(memory.briefing)
    memory.close_session("long")
    yield "night", seconds(memory.consolidate)


def one_session(memory, texts, size):
    """Turns in one session."""
    speakers = ("user", "assistant")
    turns = ({"text": text, "speaker": speakers[n % 2], "session": "long"} for n, text in enumerate(texts[:size]))
    yield "load", seconds(load, memory, turns)
    yield "index", seconds(memory.index)
    yield "one more turn", usual(memory.observe, texts[-1], session="long")
    yield "recall", usual(memory.recall, texts[5], session="long")
    yield "latest turns", usual(memory.records, session="long", newest_first=True, limit=20)
    yield "close_session", seconds(memory.close_session, "long")
    yield "night", seconds(memory.consolidate)


def versions(memory, texts, size, wording_only=False):
    """Versions of one lesson, each with an outcome."""
    chain = [memory.interpret(texts[0], session="first")]

    def extend():
        chain.append(memory.revise(chain[-1], texts[len(chain)], reason="Again.", wording_only=wording_only))
        memory.feedback(chain[-1], "helped", session=f"session-{len(chain)}")

    yield "build", seconds(lambda: [extend() for _ in range(size)])
    yield "one more, with its outcome", usual(extend)
    yield "feedback on the first", usual(memory.feedback, chain[0], "used")
    yield "history", usual(memory.history, chain[size // 2])
    memory.index()
    yield "recall", usual(memory.recall, chain[-1].text)
    yield "recall by the first's words", usual(memory.recall, texts[0])
    yield "night", seconds(memory.consolidate)
    yield "rebuild", seconds(memory.rebuild)
    yield "correct", seconds(memory.correct, chain[-1], reason="Wrong.")


def wordings(memory, texts, size):
    """Wordings of one lesson, each with an outcome."""
    return versions(memory, texts, size, wording_only=True)


def dependents(memory, texts, size):
    """Lessons that rest on one message. Half of them have other evidence too."""
    root, other = memory.observe_many([{"text": texts[0]}, {"text": texts[1]}])
    for batch in batches(list(enumerate(texts[2 : size + 2]))):
        fields = (
            {"kind": "lesson", "text": text, "evidence": [root.id, other.id][: 1 + n % 2]} for n, text in batch
        )
        memory.take_in([{"fields": one} for one in fields])
    memory.index()
    yield "impact", seconds(memory.impact, root)
    yield "recall", usual(memory.recall, texts[0])
    yield "correct", seconds(memory.correct, root, reason="Wrong.")
    yield "the next recall", seconds(memory.recall, texts[0])
    yield "review_queue", seconds(memory.review_queue)
    yield "exposures", seconds(memory.exposures, root)
    yield "night", seconds(memory.consolidate)


def outcomes(memory, texts, size):
    """Outcomes of one lesson. Half of them name no source, and so share one."""
    lesson = memory.interpret(texts[0], session="first")
    sessions = [f"session-{n}" if n % 2 else None for n in range(size)]
    yield "build", seconds(lambda: [memory.feedback(lesson, "helped", session=name) for name in sessions])
    yield "one more, of a new source", seconds(memory.feedback, lesson, "harmed", session="new")
    yield "one more, of no source", usual(memory.feedback, lesson, "helped")
    yield "get", usual(memory.get, lesson)
    yield "recall", usual(memory.recall, texts[0])
    memory.feedback(lesson, "helped", session="newer")
    yield "recall straight after one", seconds(memory.recall, texts[0])
    yield "briefing", usual(memory.briefing)
    yield "night", seconds(memory.consolidate)
    yield "recall after the night", usual(memory.recall, texts[0])
    yield "rebuild", seconds(memory.rebuild)


def scopes(memory, texts, size):
    """Scopes of 20 records each."""
    members = [memory.acting(scope=f"tenant-{n}") for n in range(size)]
    shares = list(zip(members, batches(texts, 20), strict=False))
    yield "load", seconds(lambda: [load(member, ({"text": text} for text in share)) for member, share in shares])
    for turn in ("first", "second"):
        yield f"{turn} recall in each", seconds(lambda: [member.recall(share[0]) for member, share in shares])
    yield "observe", usual(members[0].observe, texts[-1])
    yield "open", usual(lambda: Memory.open(memory._scope.store.location, scope="tenant-0").close())


def whole_store(memory, texts, size):
    """Records about one subject."""
    folder = memory._scope.store.folder
    load(
        memory, ({"text": text, "subject": "Dana", "session": f"s{n // 40}"} for n, text in enumerate(texts[:size]))
    )
    memory.index()
    yield "verify, tables too", seconds(memory.verify, tables=True)
    yield "rebuild", seconds(memory.rebuild)
    yield "export", seconds(export, memory, folder / "export.jsonl")
    with Memory.open(folder / "restored") as restored:
        yield "restore", seconds(restore, restored, folder / "export.jsonl")
    yield "erase", seconds(memory.erase, subject="Dana", reason="Asked.")
    yield "the next recall", seconds(memory.recall, texts[0])


SIZES = {
    long_text: 1_000_000,
    one_session: 50_000,
    versions: 1000,
    wordings: 1000,
    dependents: 10_000,
    outcomes: 10_000,
    scopes: 1000,
    whole_store: 50_000,
}


def measure(shape, texts: list[str], size: int, work: Path) -> dict[str, float]:
    with tempfile.TemporaryDirectory(dir=work) as folder, Memory.open(folder) as memory:
        return {name: 1000 * taken for name, taken in shape(memory, texts, size)}


def main():
    shapes = {shape.__name__: shape for shape in SIZES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", nargs="+", choices=shapes, default=shapes)
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size")
    given = parser.parse_args()
    os.environ["AFTERWORD_CACHE"] = str(given.work / "cache")  # what is fitted to the stand-in is kept apart
    hand_to_afterword(StandIn())
    texts = filler(given.data)
    given.work.mkdir(parents=True, exist_ok=True)
    measure(one_session, texts, 50, given.work)  # so that no figure includes imports
    for shape in map(shapes.get, given.only):
        size = int(SIZES[shape] * given.scale)
        small, large = (measure(shape, texts, n, given.work) for n in (size // GROWTH, size))
        growth = {name: large[name] / small[name] for name in large}
        print(f"\n{shape.__doc__}")
        print_figures({f"{size // GROWTH:,}, ms": small, f"{size:,}, ms": large, "growth": growth})


if __name__ == "__main__":
    main()
