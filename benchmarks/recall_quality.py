"""recall@10 on the labelled sets, through the public API with default settings.

python -m benchmarks.recall_quality DATA
"""

import time

import numpy as np

from benchmarks.labelled import arguments, cases, opened


def main() -> None:
    given = arguments(__doc__).parse_args()
    print(f"{'set':<14}{'queries':>8}{'recall@10':>11}{'abstained':>11}{'p50 ms':>8}{'p99 ms':>8}")
    with opened(given.store) as store:
        for name in given.sets:
            shares, abstained, times = [], [], []
            for memory, queries in cases(store, given.data, name):
                for query in queries:
                    start = time.perf_counter()
                    found = memory.recall(query.text, at=query.at)
                    times.append(1000 * (time.perf_counter() - start))
                    shares.append(np.mean([record in found for record in query.relevant]))
                    abstained.append(not found)
            p50, p99 = np.percentile(times, [50, 99])
            print(
                f"{name:<14}{len(shares):>8}{np.mean(shares):>11.3f}{np.mean(abstained):>11.1%}{p50:>8.1f}{p99:>8.1f}"
            )


if __name__ == "__main__":
    main()
