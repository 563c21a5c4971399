"""What `prepare`'s prompt holds, with no language model and after a night.

cases         the model-labelled cases in assistant_cases.tsv, in 400 tokens, among 20 other turns and among 80
held_out      the same, from assistant_held_out.tsv, which nothing was developed on
histories     DATA/assistant-cases.jsonl, in 400 tokens
preferences   whether the stated preference is in 1,000 tokens
locomo        the share of each question's evidence that is in 1,000 tokens; --prompts saves 200 for a model
"""

import csv
import json
import random
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from statistics import mean

from benchmarks.labelled import arguments, cases, opened

HERE = Path(__file__).parent
START, NOW = datetime(2026, 1, 5, 9, tzinfo=UTC), datetime(2026, 9, 1, 12, tzinfo=UTC)


def own_cases(others: int, name: str = "cases"):
    """In `said`, `|` parts statements made weeks apart, and `>` a turn from the one that follows it at once."""
    background = (HERE / "assistant_background.txt").read_text().splitlines()[:others]
    with (HERE / f"assistant_{name}.tsv").open() as file:
        for number, row in enumerate(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)):
            chance = random.Random(number)
            turns = [(chance.uniform(0, 230), text) for text in background]
            sittings = row["said"].split("|")
            for place, sitting in enumerate(sittings):
                day = 5 + 180 * place // len(sittings)
                turns += [(day + step / 1440, text) for step, text in enumerate(sitting.split(">"))]
            exchanges = [((START + timedelta(days=day)).isoformat(), text, "Noted.") for day, text in sorted(turns)]
            wanted = {name: list(filter(None, row[name].split("|"))) for name in ("need", "stale")}
            yield row | wanted | {"exchanges": exchanges, "at": NOW}


def passes(case: dict, prompt: str) -> bool:
    """What is stale may be shown only as past, or with all that is needed in its place."""
    lines = [line for line in prompt.splitlines() if any(stale in line for stale in case["stale"])]
    is_marked = all("now past" in line for line in lines) or (case["type"] != "expiry" and case["need"])
    return bool(is_marked) and all(need in prompt for need in case["need"])


def run_histories(store, name: str, histories, verbose: bool) -> None:
    results = defaultdict(list)
    for number, case in enumerate(histories):
        memory = store.acting(scope=f"{name}-{number}")
        if not memory.position:
            memory.observe_many(
                {"text": text, "speaker": speaker, "at": at, "session": at[:10]}
                for at, *texts in case["exchanges"]
                for speaker, text in zip(("user", "assistant"), texts, strict=True)
            )
            memory.consolidate()
        turns = [("user", case["previous"]), ("assistant", "I see.")] if case["previous"] else []
        messages = [{"role": role, "content": text} for role, text in (*turns, ("user", case["query"]))]
        prompt = memory.prepare(messages, session="now", budget=400, at=case["at"]).prompt()
        results[case["type"]].append(passed := passes(case, prompt))
        if verbose and not passed:
            print(f"MISSED {case['query']!r}, which needs {case['need']}\n{prompt}")
    results["all"] = [one for some in results.values() for one in some]
    print(name, ", ".join(f"{kind} {sum(some)}/{len(some)}" for kind, some in results.items()))


def run_labelled(store, data: Path, name: str, folder: Path | None) -> None:
    """Each question is withdrawn once it is asked, or it would be part of the history for the next."""
    shares, prompts, sessions = [], [], count()
    for memory, queries in cases(store, data, name, night=True):
        last = memory.records(kind="message")[-1].at
        for query in queries:
            session = f"asking-{memory.position}-{next(sessions)}"
            known = memory.prepare(
                query.text, session=session, budget=1_000, at=query.at or last + timedelta(days=1)
            )
            prompt = known.prompt()
            for asked in memory.records(session=session):
                memory.correct(asked, reason="It was only a question of the benchmark's.")
            if name == "preferences":  # its first sentence states it
                shares.append(mean(one.text.partition(". ")[0].strip() in prompt for one in query.relevant))
            else:
                shares.append(mean(one in known for one in query.relevant))
            evidence = [f"{one.at:%A %d %B %Y}, {one.speaker}: {one.text}" for one in query.relevant]
            prompts.append({"question": query.text, "prompt": prompt, "evidence": evidence})
    print(f"{name} {mean(shares):.3f} of {len(shares)}")
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.json").write_text(json.dumps(random.Random(0).sample(prompts, min(200, len(prompts)))))


def main() -> None:
    parser = arguments(__doc__)
    parser.set_defaults(sets=["cases", "held_out", "histories", "preferences", "locomo"])
    parser.add_argument("--prompts", type=Path, help="save 200 questions here, with their prompts and evidence")
    parser.add_argument("--verbose", action="store_true", help="print the prompts of the cases that fail")
    given = parser.parse_args()
    with opened(given.store) as store:
        for name in given.sets:
            if name in ("cases", "held_out"):
                for others in (20, 80):
                    run_histories(store, f"{name}-among-{others}", own_cases(others, name), given.verbose)
            elif name == "histories":
                lines = (given.data / "assistant-cases.jsonl").read_text("utf-8").splitlines()
                run_histories(store, name, map(json.loads, lines), given.verbose)
            else:
                run_labelled(store, given.data, name, given.prompts)


if __name__ == "__main__":
    main()
