"""recall@10 on the labelled sets, through the public API with default settings.

python -m benchmarks.recall_quality DATA
"""

import time

import numpy as np

from afterword import Recalled, Record
from afterword.retrieval.prompts.packing import count_tokens
from benchmarks.labelled import arguments, cases, opened


def main() -> None:
    given = arguments(__doc__).parse_args()
    print(f"{'set':<26}{'queries':>8}{'recall@10':>11}{'first':>8}{'refused':>9}{'tokens':>8}{'p50 ms':>8}")
    with opened(given.store) as store:
        for name in given.sets:
            marks, times, carried = [], [], []
            for memory, queries in cases(store, given.data, name, given.night):
                for query in queries:
                    start = time.perf_counter()
                    found = memory.recall(query.text, at=query.at)
                    times.append(1000 * (time.perf_counter() - start))
                    share = np.mean([record in found for record in query.relevant])
                    first = bool(found) and found[0].id in [record.id for record in query.relevant]
                    marks.append((share, first, not found, count_tokens(found.prompt())))
                    if name.startswith("changed-facts"):
                        carried += change_marks(found, *query.relevant)
            share, first, refused, tokens = np.mean(marks, axis=0)
            figures = f"{share:>11.3f}{first:>8.3f}{refused:>9.1%}{tokens:>8.0f}{np.median(times):>8.1f}"
            print(f"{name:<26}{len(marks):>8}{figures}")
            if carried:
                came, led = np.sum(carried, axis=0)
                print(f"  of {len(carried)} old statements shown, {came} came with the later, and {led} after it")


def change_marks(found: Recalled, later: Record, earlier: Record) -> list[tuple[bool, bool]]:
    ids = [hit.id for hit in found]
    return [
        (later in found or later.id in [one.id for one in hit.bundle.later], later.id in ids[:place])
        for place, hit in enumerate(found)
        if hit.id == earlier.id
    ]


if __name__ == "__main__":
    main()
