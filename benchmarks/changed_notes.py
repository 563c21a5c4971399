"""How often recall takes a later note for a change of an earlier one, rightly and wrongly. No note has a speaker.

python -m benchmarks.changed_notes DATA

The pairs are model-written and model-labelled. No reference text changes another, so each link there is wrong.
"""

import argparse
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

from afterword import Memory
from benchmarks.labelled import opened, rows_of
from benchmarks.speed.timing import batches, filler, print_figures, queries_about

FILES = ("changed_notes.tsv", "changed_notes_held_out.tsv")
START = datetime(2024, 1, 1, tzinfo=UTC)
SPACINGS = {"stored together": timedelta(0), "hours apart": timedelta(hours=2)}


def store(memory: Memory, texts: list[str], spacing: timedelta) -> list[str]:
    notes = [{"text": text, "at": START + number * spacing} for number, text in enumerate(texts)]
    return [record.id for batch in batches(notes) for record in memory.observe_many(batch)]


def links_in(memory: Memory, query: str) -> set[tuple[str, str]]:
    return {(hit.id, later.id) for hit in memory.recall(query) for later in hit.bundle.later}


def shared_words(row: dict[str, str]) -> str:
    return " ".join(word for word in row["earlier"].split() if word in row["later"].split()) or row["question"]


def of_pairs(memory: Memory, file: str, spacing: timedelta) -> dict[str, float]:
    rows = rows_of(file)
    ids = store(memory, [row[side] for side in ("earlier", "later") for row in rows], spacing)
    pairs = list(zip(ids[: len(rows)], ids[len(rows) :], strict=True))
    linked = Counter(
        row["changes"] for row, pair in zip(rows, pairs, strict=True) if pair in links_in(memory, row["question"])
    )
    of = Counter(row["changes"] for row in rows)
    vaguely = sum(
        pair in links_in(memory, shared_words(row))
        for row, pair in zip(rows, pairs, strict=True)
        if row["changes"] == "no"
    )
    return {
        f"{file}: of {of['yes']} changes": linked["yes"],
        f"{file}: of {of['no']} look-alikes": linked["no"],
        f"{file}: of those, asked in the words of both": vaguely,
    }


def of_references(memory: Memory, texts: list[str], spacing: timedelta) -> dict[str, float]:
    if not memory.position:
        store(memory, texts, spacing)
    found = [memory.recall(query) for query in queries_about(texts, 1000)]
    return {
        "of 1,000 recalls of reference texts": sum(any(hit.bundle.later for hit in hits) for hits in found),
        "of those, with the link put first": sum(bool(hits and hits[0].matched) for hits in found),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds filler.jsonl.gz")
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument("--store", help="keep the reference texts here, so that the next run embeds nothing")
    given = parser.parse_args()
    texts, figures = filler(given.data)[: given.records], {name: {} for name in SPACINGS}
    with opened() as new, opened(given.store) as kept:
        for name, spacing in SPACINGS.items():
            for file in FILES:
                figures[name] |= of_pairs(new.acting(scope=f"{file} {name}"), file, spacing)
            figures[name] |= of_references(kept.acting(scope=name), texts, spacing)
    print_figures(figures)


if __name__ == "__main__":
    main()
