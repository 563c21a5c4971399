"""How loading, recall, memory, verify and rebuild grow up to a million records.

python benchmarks/speed/million.py DATA WORK

Each record is a real text with a few words of another, and its vector is derived from those two texts' real
ones, which are kept in WORK. Queries are embedded as usual.
"""

import argparse
import multiprocessing
import random
import re
import shutil
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from embedders import Handed, hand_to_afterword
from timing import filler, megabytes, percentiles, print_figures, queries_about, seconds

from afterword import Memory
from afterword.retrieval.embedding.model import DEFAULT_MODEL, Model
from afterword.retrieval.index.searchable import passages_of, sentences_of

REAL = 100_000
STEP = 20_000


class Derived(Model):
    name = DEFAULT_MODEL

    def __init__(self, real, texts):
        self.vectors, self.texts = real.encode(texts), texts
        self.chance = random.Random(2)
        self.made_from = {}

    def new_texts(self, count):
        pairs = [self.chance.sample(range(len(self.texts)), 2) for _ in range(count)]
        made = [
            " ".join(f"{self.texts[a]:.200} {' '.join(self.texts[b].split()[:4]):.40}".split()) for a, b in pairs
        ]
        self.made_from = {
            part: pair
            for text, pair in zip(made, pairs, strict=True)
            for part in (*passages_of({"text": text}), *sentences_of({"text": text}).embedded)
        }
        return made

    def encode(self, texts):
        first, second = zip(*(self.made_from.get(text, (0, 0)) for text in texts), strict=True)
        assert len(texts) == 1 or all(text in self.made_from for text in texts)  # one alone asks for the width
        return self.vectors[list(first)] + 0.6 * self.vectors[list(second)]


def load(texts, work, folder, records):
    handed = Handed(work / "vectors.pickle")
    model = Derived(handed, texts)
    handed.save()
    hand_to_afterword(model)
    with Memory.open(folder) as memory:
        spent = 0
        for done in range(0, records, STEP):
            batch = [{"text": text} for text in model.new_texts(min(STEP, records - done))]
            spent += seconds(memory.observe_many, batch) + seconds(memory.index)
    return {"load until searchable, without the model, s": spent}


def use(queries, folder):
    with Memory.open(folder) as memory:
        figures = {"first recall in a process, s": seconds(memory.recall, queries[0])}
        figures |= percentiles("recall", [seconds(memory.recall, query) for query in queries[1:]])
        figures["verify, s"] = seconds(memory.verify)
        figures["rebuild, s"] = seconds(memory.rebuild)
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    return figures | {"most resident, MB": peak / 1000, "disk, MB": megabytes(folder)}


def in_a_fresh_process(work, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100_000, 1_000_000])
    given = parser.parse_args()
    texts, columns = filler(given.data)[: min(REAL, *given.sizes)], {}
    for records in given.sizes:
        folder = given.work / "million"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        figures = in_a_fresh_process(load, texts, given.work, folder, records)
        columns[f"{records:,}"] = figures | in_a_fresh_process(use, queries_about(texts, 1000), folder)
    print_figures(columns)


if __name__ == "__main__":
    main()
