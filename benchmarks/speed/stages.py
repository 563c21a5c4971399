"""Where the time of a recall and of a batch append goes.

python benchmarks/speed/stages.py DATA WORK

It puts a stopwatch round a few functions, which distorts far less than a profiler. Recall runs on the store
that peers.py left in WORK.
"""

import argparse
import gc
import tempfile
import threading
import time
from collections import Counter
from functools import wraps
from pathlib import Path
from pkgutil import resolve_name

from systems import Afterword
from timing import filler, print_figures, queries_about, seconds

RECALL = {
    "checking the ledger's head": ["afterword.retrieval.recall.ready"],
    "reading the query": ["afterword.retrieval.ranking.pipeline.part"],
    "the model, while another core filters and matches keywords": [
        "afterword.retrieval.ranking.pipeline.meanwhile",
        "afterword.retrieval.embedding.model.Model.embed",
    ],
    "FAISS, and rescoring what it proposes": ["afterword.retrieval.ranking.pipeline.candidates"],
    "features of relevance": ["afterword.retrieval.ranking.pipeline.describe"],
    "floor, standing and diversity": [
        "afterword.retrieval.ranking.pipeline.similarity_needed",
        "afterword.retrieval.ranking.pipeline._finish",
    ],
    "looking for later statements": ["afterword.retrieval.ranking.pipeline._add_changes"],
    "reading the hits from the ledger": ["afterword.projections.view.View.entries"],
    "bundles and reasons": ["afterword.retrieval.ranking.hits.hits_of"],
    "the receipt": ["afterword.retrieval.recall.deliver"],
}
APPEND = {
    "validating": ["afterword.operations.writing.parse_observation"],
    "envelope, hashes, rules and fold": ["afterword.projections.write.commands.record"],
    "three tables, and the commit": ["afterword.projections.scope.Scope.write_drafted"],
    "the records returned": ["afterword.operations.writing.records_of"],
}


class Stopwatch:
    """Charges each moment to the innermost stage."""

    def __init__(self, stages: dict[str, list[str]]):
        self.spent, self.within, self.since = Counter(dict.fromkeys(stages, 0)), ["the rest"], 0.0
        for stage, paths in stages.items():
            for path in paths:
                owner, _, name = path.rpartition(".")
                setattr(resolve_name(owner), name, self.timed(stage, getattr(resolve_name(owner), name)))

    def timed(self, stage, function):
        @wraps(function)
        def call(*arguments, **named):
            self.turn(stage)
            try:
                return function(*arguments, **named)
            finally:
                self.turn(None)

        return call

    def turn(self, entered: str | None):
        if threading.current_thread() is not threading.main_thread():
            return
        now = time.perf_counter()
        self.spent[self.within[-1] if entered else self.within.pop()] += now - self.since
        self.within += [entered] if entered else []
        self.since = now

    def microseconds(self, work, count: int) -> dict[str, float]:
        def collecting(phase, _details):
            self.turn("garbage collection" if phase == "start" else None)

        gc.callbacks.append(collecting)
        self.since = time.perf_counter()
        whole = seconds(work)
        gc.callbacks.remove(collecting)
        return {stage: 1e6 * spent / count for stage, spent in (*self.spent.items(), ("all", whole))}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    given = parser.parse_args()
    texts = filler(given.data)[:100_000]

    system, queries = Afterword(given.work / "afterword"), queries_about(texts, 2000)
    system.search("warm up")
    spent = Stopwatch(RECALL).microseconds(lambda: sum(len(system.search(one)) for one in queries), len(queries))
    print_figures({"µs in a recall": spent})

    with tempfile.TemporaryDirectory(dir=given.work) as folder:
        system = Afterword(folder)
        spent = Stopwatch(APPEND).microseconds(lambda: system.append_many(texts), len(texts))
        print_figures({"µs for each record of a batch": spent})


if __name__ == "__main__":
    main()
