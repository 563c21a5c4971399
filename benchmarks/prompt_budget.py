"""How much of its budget a prompt really takes, by GPT-2's tokenizer.

python benchmarks/prompt_budget.py DATA_FOLDER
"""

import gzip
import json
import random
import statistics
import sys
import tempfile
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from afterword import Memory

BUDGETS = (150, 400, 1_500)
RECORDS = 150
QUERIES = 40


def shares_of_budget(file: Path) -> list[float]:
    tokenizer = Tokenizer.from_file(hf_hub_download("openai-community/gpt2", "tokenizer.json")).compile()
    with gzip.open(file, "rt") as lines:
        records = json.loads(next(lines))["records"][:RECORDS]
    queries = [record["text"][:200] for record in random.Random(0).sample(records, QUERIES)]
    with tempfile.TemporaryDirectory() as folder, Memory.open(folder) as memory:
        memory.observe_many({name: record.get(name) for name in ("text", "speaker", "at")} for record in records)
        prompts = [
            (memory.recall(query, budget=budget).prompt(), budget) for query in queries for budget in BUDGETS
        ]
    return [len(tokenizer.encode(prompt).ids) / budget for prompt, budget in prompts]


if __name__ == "__main__":
    for file in sorted(Path(sys.argv[1], "recall").glob("*.jsonl.gz")):
        shares = shares_of_budget(file)
        over = sum(share > 1 for share in shares)
        median = statistics.median(shares)
        print(f"{file.name}: median {median:.0%}, most {max(shares):.0%}, over {over} of {len(shares)}")
