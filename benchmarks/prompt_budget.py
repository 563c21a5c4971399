"""How much of its budget a prompt really takes, by GPT-2's tokenizer.

python benchmarks/prompt_budget.py DATA_FOLDER
"""

import gzip
import json
import random
import statistics
import sys
import tempfile
from itertools import product
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from afterword import Memory

BUDGETS = (150, 400, 1_500)
RECORDS = 150
QUERIES = 40


def shares_of_budget(file: Path) -> dict[str, list[float]]:
    tokenizer = Tokenizer.from_file(hf_hub_download("openai-community/gpt2", "tokenizer.json")).compile()
    with gzip.open(file, "rt") as lines:
        records = json.loads(next(lines))["records"][:RECORDS]
    queries = [record["text"][:200] for record in random.Random(0).sample(records, QUERIES)]
    with tempfile.TemporaryDirectory() as folder, Memory.open(folder) as memory:
        memory.observe_many({name: record.get(name) for name in ("text", "speaker", "at")} for record in records)
        asked = list(product(queries, BUDGETS))
        found = {"recall": [memory.recall(query, budget=budget) for query, budget in asked]}
        found["prepare"] = [
            memory.prepare(query, session=str(n), budget=budget) for n, (query, budget) in enumerate(asked)
        ]
    return {
        verb: [len(tokenizer.encode(one.prompt()).ids) / one.budget for one in some] for verb, some in found.items()
    }


if __name__ == "__main__":
    for file in sorted(Path(sys.argv[1], "recall").glob("*.jsonl.gz")):
        for verb, shares in shares_of_budget(file).items():
            over, median = sum(share > 1 for share in shares), statistics.median(shares)
            print(f"{file.name}, {verb}: median {median:.0%}, most {max(shares):.0%}, over {over} of {len(shares)}")
