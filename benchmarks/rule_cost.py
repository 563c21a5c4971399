"""What 40 captured rules cost in tokens, as a session's start delivers them.

    python -m benchmarks.rule_cost DATA REPLIES

DATA holds sessions/. REPLIES is a folder of recorded replies (see recorded.py). The model reads the first turn that
gives each labelled rule, with the step before it. All that it proposes is accepted.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from afterword import Memory
from afterword.capture import capture
from benchmarks.capture import CONTEXT, rows
from benchmarks.hooks import RULES, run_hook, use_as_home
from benchmarks.labelled import read_lines
from benchmarks.recorded import Recording, serving


def captured(store, data):
    """The rules' texts, in the order in which they were said."""
    groups = {row["key"]: row["group"] for row in rows(data / "sessions" / "coding-labels.jsonl")}
    texts, errors, seen, step = [], [], set(), []
    for one in read_lines(data / "sessions" / "coding.jsonl.gz"):
        step = [*(earlier for earlier in step[-12:] if earlier["session"] == one["session"]), one]
        if one["key"] in groups and groups[one["key"]] not in seen:
            seen.add(groups[one["key"]])
            memory = store.acting(scope=one["key"])
            memory.observe_many(step)
            done = capture(memory)
            texts += (rule.text for rule in (*done.pinned, *done.suggested))
            errors += filter(None, [done.error])
        if one["speaker"] == "user":
            step = []
    assert not errors, f"{len(errors)} requests have no reply, and were saved: {errors[0]}"
    print(f"{len(seen)} turns gave {len(texts)} rules")
    return texts


def delivered(store, folder, scope, texts):
    memory = store.acting(scope=scope)
    for text in texts:
        memory.interpret(text, pinned=True)
    context = run_hook(sys.executable, folder, scope, "SessionStart")[2]
    assert len(memory.rules()) == RULES
    assert all(text in context for text in texts)
    return context


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("replies", type=Path)
    given = parser.parse_args()
    tokenizer = Tokenizer.from_file(hf_hub_download("openai-community/gpt2", "tokenizer.json")).compile()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, Memory.open(folder) as store:
        use_as_home(folder)
        with serving(Recording(given.replies), CONTEXT):
            texts = captured(store, given.data)
        for name, chosen in (("first", texts[:RULES]), ("last", texts[-RULES:])):
            context = delivered(store, folder, name, chosen)
            block = context.rpartition("\n")[0]
            whole, listed, *own = (len(tokenizer.encode(text).ids) for text in (context, block, *chosen))
            print(f"\n{context}\n\nThe {name} {RULES}: {listed} tokens by GPT-2's tokenizer, of which {sum(own)}")
            print(f"are their own words. The session's id takes {whole - listed} more.")


if __name__ == "__main__":
    main()
