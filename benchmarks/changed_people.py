"""How often a person's later statement is taken for a change of an earlier one, rightly and wrongly.

python -m benchmarks.changed_people

Each person says twelve things, and then tells of eight changes, of which four are to those things. The changes are
told all in one scope, and then each in a scope of its own. The statements are model-written and model-labelled. A
link to what a change only `touches` is neither right nor wrong.
"""

import argparse
import re
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import groupby
from operator import itemgetter

from afterword import Memory
from benchmarks.labelled import opened, rows_of
from benchmarks.speed.timing import print_figures

FILES = ("changed_people.tsv", "changed_people_held_out.tsv")
START, NOW = datetime(2026, 1, 5, 9, tzinfo=UTC), datetime(2026, 3, 1, tzinfo=UTC)
EARLIER = 12
DATE = r"\d{4}-\d\d-\d\d"


def links_in(memory: Memory, rows: list[dict[str, str]]) -> dict[str, set[tuple[str, str]]]:
    """By verb, the labels of each earlier and later statement. Each is said on a day of its own."""
    days = {f"{START + timedelta(days=2 * number):%Y-%m-%d}": row for number, row in enumerate(rows)}
    stored = memory.observe_many(
        {"text": row["text"], "speaker": "user", "session": day, "at": day} for day, row in days.items()
    )
    label = {record.id: row["id"] for record, row in zip(stored, rows, strict=True)}
    listed = {(label[old.record], label[new.record]) for new in memory.profile(at=NOW) for old in new.earlier}
    recalled = {
        (label[hit.id], label[later.id])
        for row in rows
        for hit in memory.recall(row["text"], at=NOW)
        for later in hit.bundle.later
        if label[hit.id] == row["id"]
    }
    prompt = memory.prepare("What do you know about me?", session="now", budget=4_000, at=NOW).prompt()
    prompted = {
        (days[day]["id"], days[later]["id"])
        for day, pointer in re.findall(rf"(?m)^- ({DATE}).*?but see(.*)", prompt)
        for later in re.findall(DATE, pointer)
    }
    return {"profile": listed, "prepare": prompted, "recall": recalled}


def pairs_in(rows: list[dict[str, str]], column: str) -> set[tuple[str, str]]:
    return {(old.strip(), row["id"]) for row in rows for old in row[column].split(",") if old}


def histories(file: str, told: int) -> Iterator[list[dict[str, str]]]:
    """Each with so many of the person's changes."""
    for _, own in groupby(rows_of(file), itemgetter("person")):
        rows = list(own)
        for first in range(EARLIER, len(rows), told):
            yield rows[:EARLIER] + rows[first : first + told]


def measure(store: Memory, file: str, told: int, verbose: bool) -> Counter[str]:
    counts = Counter[str]()
    for number, rows in enumerate(histories(file, told)):
        text, changes = {row["id"]: row["text"] for row in rows}, pairs_in(rows, "changes")
        for verb, links in links_in(store.acting(scope=f"{file} {told} {number}"), rows).items():
            # The later statements are not labelled against each other.
            wrong = {pair for pair in links - changes - pairs_in(rows, "touches") if pair[0].startswith("a")}
            counts.update({f"{verb}: right links": len(links & changes), f"{verb}: wrong links": len(wrong)})
            for name, pairs in (("WRONG", wrong), ("MISSED", changes - links)) if verbose else ():
                for old, new in sorted(pairs):
                    print(f"{verb} {name}: {text[old]} -> {text[new]}")
        counts["changes"] += len(changes)
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", nargs="+", default=FILES)
    parser.add_argument("--verbose", action="store_true", help="print each link that is wrong or missed")
    given = parser.parse_args()
    with opened() as store:
        runs = {f"{file}, {told} at a time": (file, told) for file in given.files for told in (8, 1)}
        print_figures({name: measure(store, *run, given.verbose) for name, run in runs.items()})


if __name__ == "__main__":
    main()
