"""Loads Python's proposals as version chains, and asks about each replaced one by its title.

python -m benchmarks.version_chains DATA
"""

import argparse
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

from benchmarks.labelled import opened, read_lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    peps = {pep["pep"]: pep for pep in read_lines(parser.parse_args().data / "decisions" / "peps.jsonl.gz")}
    # Some links are declared on one side only.
    links = {(old, new) for new, pep in peps.items() for old in pep["replaces"]}
    links |= {(old, new) for old, pep in peps.items() for new in pep["superseded_by"]}
    replaces, successors = {number: [] for number in peps}, defaultdict(list)
    for old, new in sorted(links):
        if old in peps and new in peps:
            replaces[new].append(old)
            successors[old].append(new)

    def current(number: int) -> set[int]:
        return set().union(*map(current, successors[number])) if number in successors else {number}

    with opened() as memory:
        records = {}
        for number in TopologicalSorter(replaces).static_order():
            pep = peps[number]
            records[number] = memory.interpret(
                f"{pep['title']}\n{pep['abstract']}",
                kind="decision",
                at=pep["created"],
                meta={"pep": number},
                supersedes=[records[old] for old in replaces[number]],
            )
        complete = first = stale = 0
        for number in successors:
            found = [hit.meta["pep"] for hit in memory.recall(peps[number]["title"])]
            complete += current(number) <= set(found)
            first += bool(current(number).intersection(found[:1]))
            stale += sum(pep in successors for pep in found)
    merges = sum(len(olds) > 1 for olds in replaces.values())
    splits = sum(len(news) > 1 for news in successors.values())
    print(f"{len(peps)} proposals, {len(successors)} replaced, with {merges} merges and {splits} splits")
    print(f"all current successors in the top ten: {complete}; one of them first: {first}; replaced hits: {stale}")


if __name__ == "__main__":
    main()
