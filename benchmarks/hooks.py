"""How long the hooks take, and how often a tool call draws a reminder that it should not.

python benchmarks/hooks.py DATA [--store URL]

DATA holds imports/claude-code (transcripts) and imports/markdown (lesson files of other projects).
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

from afterword import Memory
from afterword.importers import import_paths

RUNS = 9
SETTLE = 4  # seconds, for a reminder's receipt to be stored before the next run is timed


def count_reminders(memory, data):
    """The lessons and the tool calls come from unrelated projects, so a reminder is almost surely a false alarm."""
    lessons, calls = memory.acting(scope=f"{memory.scope}-real"), memory.acting(scope=f"{memory.scope}-calls")
    import_paths(lessons, [data / "imports/markdown"])
    import_paths(calls, [data / "imports/claude-code"])
    steps = {
        (one.meta.get("command", ""), one.meta.get("file", ""), one.text if one.meta.get("error") else "")
        for one in calls.records()
        if one.meta.get("tool") in ("Bash", "Edit", "Write")
    }
    shown = [step for step in steps if lessons.remind(command=step[0], file=step[1], error=step[2]).shown]
    held = len(lessons.records(kind=["lesson", "preference"]))
    print(
        f"{len(shown)} of {len(steps)} tool calls drew a reminder from {held} unrelated lessons", *shown, sep="\n"
    )
    return [one.text for one in lessons.records(kind="lesson")]


def timed(store, scope, event, **fields):
    """Seconds on the clock and of CPU, and whether anything was shown."""
    given = json.dumps({"hook_event_name": event, "session_id": str(uuid.uuid4()), **fields})
    command = [sys.executable, "-P", "-m", "afterword", "hook", "--store", store, "--scope", scope]
    started, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    ended = subprocess.run(command, input=given, capture_output=True, text=True, check=True)
    seconds, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    assert not ended.stderr, ended.stderr
    return seconds, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, bool(ended.stdout)


def time_hooks(memory, store, texts):
    memory.interpret("Never run `git push --force` on a shared branch.")
    cases = {
        "tool call, silent": ("PreToolUse", {"tool_input": {"command": "make lint && git commit -a"}}, False),
        "tool call, reminder": ("PreToolUse", {"tool_input": {"command": "git push --force"}}, True),
        "prompt": ("UserPromptSubmit", {"prompt": "Force push the shared branch."}, True),
    }
    for size in (100, 1_000):
        for number in range(memory.position, size):
            memory.interpret(f"{texts[number % len(texts)]} ({number})")
        memory.index()
        for name, (event, fields, shows) in cases.items():
            runs = []
            for _ in range(RUNS):
                runs.append(timed(store, memory.scope, event, **fields))
                time.sleep(SETTLE if shows and event == "PreToolUse" else 0)
            clock, cpu, shown = zip(*runs, strict=True)
            assert set(shown) == {shows}
            medians = f"{statistics.median(clock):.3f} s, CPU {statistics.median(cpu):.3f} s"
            print(f"{size:>5} lessons  {name:<20} {medians}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--store", help="A PostgreSQL URL. Default: a temporary folder.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        os.environ["AFTERWORD_CACHE"] = f"{folder}/cache"
        store = given.store or f"{folder}/store"
        with Memory.open(store, scope=f"hooks-{uuid.uuid4().hex[:8]}") as memory:
            time_hooks(memory, store, count_reminders(memory, given.data))


if __name__ == "__main__":
    main()
