"""Whether nightly tuning wins back what poor weights lose, and whether it is fooled by random feedback.

    python -m benchmarks.tuning DATA

LoCoMo's chats share one scope, as one product's traffic would. A third of the questions are held out and never
asked with a receipt. The rest are asked over several days, and each relevant hit is reported as used.
"""

import argparse
import random
from functools import partial
from pathlib import Path

from afterword.retrieval.policy import FEATURES, default_policy
from afterword.retrieval.recall import ready
from afterword.workers.jobs import TUNING
from afterword.workers.night.runner import run_night
from afterword.workers.tuning.fitting import Case, fit_and_test
from benchmarks.labelled import Query, opened, read_lines

DAYS = 5
RANDOM_QUERIES = 90


def poor_weights(chance: random.Random) -> dict[str, dict[str, float]]:
    nothing, usual = dict.fromkeys(FEATURES, 0.0), list(default_policy().weights.values())
    return {
        "meaning alone": nothing | {"meaning": 10},
        "keywords alone": nothing | {"keywords": 10},
        "shuffled": dict(zip(FEATURES, chance.sample(usual, len(usual)), strict=True)),
    }


def load(memory, data) -> list[Query]:
    queries = []
    for number, case in enumerate(read_lines(data / "recall" / "locomo.jsonl.gz")):
        given = [record for record in case["records"] if record["text"].strip()]
        records = memory.observe_many(
            {"session": f"{number} {one['session']}"} | {field: one[field] for field in ("text", "speaker", "at")}
            for one in given
        )
        by_label = {label["id"]: record for label, record in zip(given, records, strict=True)}
        queries += [
            Query(one["text"], one.get("at"), [by_label[label] for label in one["relevant"]])
            for one in case["queries"]
        ]
    return queries


def recall_at_10(memory, queries: list[Query]) -> float:
    gold = [{"query": one.text, "at": one.at, "expect": [record.id for record in one.relevant]} for one in queries]
    return memory.evaluate(gold).completeness


def recover(memory, queries: list[Query], weights: dict[str, float], prepared: bool) -> str:
    held_out, asked = queries[: len(queries) // 3], queries[len(queries) // 3 :]
    default = recall_at_10(memory, held_out)
    memory.promote({"weights": weights}, reason="To start from poor weights.")
    memory.opt_in()
    poor = recall_at_10(memory, held_out)
    for day in range(DAYS):
        for number, query in enumerate(asked[day::DAYS]):
            ask = partial(memory.prepare, session=f"asking {day} {number}") if prepared else memory.recall
            found = ask(query.text, at=query.at)
            for record in filter(found.__contains__, query.relevant):
                memory.feedback(record, "used", receipt=found.receipt)
        run_night(memory._scope, [TUNING])
    tuned, replayed = recall_at_10(memory, held_out), memory.replay()
    return (
        f"default {default:.3f}, poor {poor:.3f}, tuned {tuned:.3f} on {len(held_out)} held-out queries:"
        f" {(tuned - poor) / (default - poor):.0%} recovered, in {len(memory.offers())} promotions."
        f" {replayed.reproduced} of {replayed.receipts} receipts reproduced."
    )


def offered_by_chance(memory, gains: tuple[float, ...], runs: int, chance) -> int:
    """The night's own fit and test, with two hits of each recall labelled at random."""
    receipts = [receipt for receipt in memory.receipts() if len(receipt.shown) > 1]
    index, view = ready(memory._scope)
    offered = 0
    for _ in range(runs):
        cases = [
            Case(receipt, {hit.position: chance.choice(gains) for hit in chance.sample(receipt.shown, 2)})
            for receipt in chance.sample(receipts, RANDOM_QUERIES)
        ]
        offered += fit_and_test(index, view, cases, default_policy())[1].is_gain
    return offered


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds recall/")
    parser.add_argument("--runs", type=int, default=100, help="of each kind of random feedback")
    parser.add_argument("--prepare", action="store_true", help="ask with `prepare`, and give no random feedback")
    given, chance = parser.parse_args(), random.Random(0)
    with opened() as store:
        for name, weights in poor_weights(chance).items():
            memory = store.acting(scope=name.replace(" ", "-"))
            queries = load(memory, given.data)
            random.Random(0).shuffle(queries)
            print(f"{name}: {recover(memory, queries, weights, given.prepare)}", flush=True)
        if given.prepare:
            return

        memory = store.acting(scope="random")
        for query in load(memory, given.data):
            memory.recall(query.text, at=query.at)
        for name, gains in {"used": (0.5,), "helped or harmed": (1, -1)}.items():
            offered = offered_by_chance(memory, gains, given.runs, chance)
            print(f"random feedback, {name}: a candidate was offered in {offered} of {given.runs} runs", flush=True)


if __name__ == "__main__":
    main()
