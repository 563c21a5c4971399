"""What the hooks cost in time, and what tool calls, starts and prompts draw from memory.

python benchmarks/hooks.py DATA [--store URL] [--against PYTHON] [--only WORD] [--runs N]
python benchmarks/hooks.py DATA --reminders
python benchmarks/hooks.py DATA --prompts [--store FOLDER]

DATA holds imports/claude-code (transcripts), imports/markdown (lesson files of other projects) and
sessions/. PYTHON has another release installed, whose hooks are timed in turn with these.
Timing needs Linux.
"""

import argparse
import ctypes
import gzip
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections import Counter
from contextlib import suppress
from itertools import cycle, groupby, islice
from operator import itemgetter
from pathlib import Path

from huggingface_hub import constants

from afterword import Memory
from afterword.hooks.answers import query_of
from afterword.importers import import_paths
from afterword.retrieval.text.assertions import says_how_things_are
from afterword.retrieval.text.sentences import excerpt
from afterword.rule_sync import sync_file

LESSONS, RULES = 300, 40
SET_CHILD_SUBREAPER = 36
PUSH = {"tool_input": {"command": "git push --force"}}
# Each with its event, its fields, and whether this release shows anything.
CASES = {
    "call, silent": ("PreToolUse", {"tool_input": {"command": "make lint && git commit -a"}}, False),
    "call, reminder": ("PreToolUse", PUSH, True),
    "call, failed": ("PostToolUseFailure", PUSH | {"error": "Exit code 1\nThe remote rejected it."}, True),
    "prompt": ("UserPromptSubmit", {"prompt": "Force push the shared branch."}, True),
    "prompt, go ahead": ("UserPromptSubmit", {"prompt": "ok, go ahead"}, False),
    "start": ("SessionStart", {"source": "startup"}, True),
    "start, compacted": ("SessionStart", {"source": "compact"}, True),
    "start, synced": ("SessionStart", {"source": "startup", "cwd": "synced"}, True),
    "end": ("SessionEnd", {}, False),
    "subagent": ("SubagentStart", {"agent_id": "a"}, True),
    "stop": ("Stop", {}, False),
    "compaction": ("PreCompact", {}, False),
}
FILL = """
import json, sys
from afterword import Memory
lessons, is_other = json.load(sys.stdin)
with Memory.open(sys.argv[1], scope=sys.argv[2]) as memory:
    for number, text in enumerate(lessons):
        memory.interpret(text, **{"pinned": True} if 0 < number <= 40 and not is_other else {})
    memory.index()
"""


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


def show_prompts(memory, data):
    """Real sessions in order, each ended as the hooks end it. Prints all that is added, for someone to judge."""
    with gzip.open(data / "sessions/coding.jsonl.gz") as lines:
        sessions = [list(turns) for _, turns in groupby(map(json.loads, lines), itemgetter("session"))]
    with (data / "sessions/coding-labels.jsonl").open() as lines:
        labels = {row["key"]: row["label"] for row in map(json.loads, lines)}
    prompts = drew = 0
    kinds, quoted = Counter(), {}

    def show(occasion, hits):
        for hit in hits:
            sources = [hit] if hit.kind == "message" else map(memory.get, hit.evidence)
            said = {one.key: labels.get(one.key, "neither") for one in sources if one.details["speaker"] == "user"}
            kinds[hit.kind] += 1
            quoted.update(said)
            print(f"{occasion}\n    {hit.kind} {said or ''}: {excerpt(hit.text, 300)}", flush=True)

    started_with = set()
    for turns in sessions:
        name = turns[0]["session"]
        if not memory.records(session=name, limit=1):
            memory.observe_many(turns)
            memory.close_session(name)
            memory.consolidate()
        before = memory.records(session=name, limit=1)[0].position - 1
        briefing = memory.briefing(session=name, as_of=before)
        show(f"{name} starts", (hit for hit in briefing if hit.id not in started_with))
        started_with.update(shown := [hit.id for hit in briefing])
        for turn in (one for one in turns if one["speaker"] == "user"):
            prompts += 1
            if query := query_of(turn["text"]):
                found = memory.volunteer(query, session=name, skip=shown, at=turn["at"], as_of=before)
                shown += (hit.id for hit in found)
                drew += bool(found)
                show(f"{turn['key']}: {excerpt(query)}", found)
    print(f"{drew} of {prompts} prompts drew something. With what starts brought, that is {dict(kinds)}")
    print(f"People's turns that reached the agent, in any of those: {dict(Counter(quoted.values()))}")
    typed = (one for turns in sessions for one in turns if one["speaker"] == "user")
    plain = Counter(labels.get(one["key"], "neither") for one in typed if says_how_things_are(one["text"]))
    print(f"Those that some other prompt could have drawn: {dict(plain)}")


def run_hook(python, store, scope, event, **fields):
    """Its seconds of wall and of CPU time, and its context. Its background work is waited for, and not counted."""
    given = json.dumps({"hook_event_name": event, **fields}).encode()
    command = [python, "-P", "-m", "afterword", "hook", "--store", store, "--scope", scope]
    began = time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as hook:
        with hook.stdin as pipe:
            pipe.write(given)
        reply, usage = hook.stdout.read(), os.wait4(hook.pid, 0)[2]
    wall = time.perf_counter() - began
    if transcript := fields.get("transcript_path"):  # the client writes a prompt there once its hook has ended
        Path(transcript).write_text("\n")
    with suppress(ChildProcessError):
        while True:
            os.wait()
    context = json.loads(reply)["hookSpecificOutput"]["additionalContext"] if reply else ""
    return wall, usage.ru_utime + usage.ru_stime, context


def time_hooks(memory, given, folder):
    """Each release makes a store of its own. In this one, some of the lessons are rules."""
    import_paths(memory, [given.data / "imports/markdown"])
    texts = islice(cycle(one.text for one in memory.records(kind="lesson")), LESSONS - 1)
    lessons = ["Never run `git push --force` on a shared branch.", *(f"{one} ({n})" for n, one in enumerate(texts))]
    pythons, transcript = [sys.executable, *given.against], Path(folder, "transcript.jsonl")
    places = [(python, given.store or f"{folder}/{n}", uuid.uuid4().hex) for n, python in enumerate(pythons)]
    for number, (python, *place) in enumerate(places):
        subprocess.run([python, "-P", "-c", FILL, *place], input=json.dumps([lessons, number]).encode(), check=True)
    (synced := Path(folder, "synced")).mkdir()
    with Memory.open(places[0][1], scope=places[0][2]) as ours:
        sync_file(ours, synced, start=True)
    for name, (event, fields, shows) in CASES.items():
        fields = fields | {"cwd": str(Path(folder, fields.get("cwd", "")))}
        if name.startswith(tuple(given.only or [""])):
            runs = [[] for _ in places]
            for number, place in list(enumerate(places)) * (given.runs + 1):
                transcript.write_text("")
                session = {"session_id": str(uuid.uuid4()), "transcript_path": str(transcript)}
                if event != "SessionStart":  # or the agent would be owed every rule
                    run_hook(*place, "SessionStart", session_id=session["session_id"], cwd=fields["cwd"])
                runs[number].append(run_hook(*place, event, **session, **fields))
            runs = [release[1:] for release in runs]  # the first may have had to compile its modules
            assert all(bool(context) == shows for *_, context in runs[0])
            print(f"{name:<18} wall {compared(runs, 0)}   CPU {compared(runs, 1)}", flush=True)


def compared(runs, column):
    times = [[run[column] for run in release] for release in runs]
    medians = " against ".join(f"{statistics.median(release) * 1000:5.1f}" for release in times)
    won = sum(ours < theirs for ours, theirs in zip(times[0], times[-1], strict=True))
    return f"{medians} ms" + (f", less in {won} of {len(times[0])} turns" if times[1:] else "")


def use_as_home(folder):
    """Not by our own variables, which would spare the hooks the work of finding a user's folders."""
    os.environ |= {"XDG_CACHE_HOME": folder, "XDG_DATA_HOME": folder, "HF_HUB_CACHE": constants.HF_HUB_CACHE}
    for name in ("AFTERWORD_CACHE", "AFTERWORD_STORE", "PYTHONDONTWRITEBYTECODE"):
        os.environ.pop(name, None)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(SET_CHILD_SUBREAPER, 1)  # so that a hook's background work becomes our child


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--store", help="Default: a temporary folder.")
    parser.add_argument("--against", metavar="PYTHON", nargs=1, default=[])
    parser.add_argument("--only", metavar="WORD", nargs="+", help="Time the hooks whose names start so.")
    parser.add_argument("--runs", type=int, default=15)
    parser.add_argument("--reminders", action="store_true")
    parser.add_argument("--prompts", action="store_true")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        use_as_home(folder)
        store = given.store or f"{folder}/store"
        with Memory.open(store, scope="prompts" if given.prompts else uuid.uuid4().hex) as memory:
            if given.prompts:
                show_prompts(memory, given.data)
            elif given.reminders:
                count_reminders(memory, given.data)
            else:
                time_hooks(memory, given, folder)


if __name__ == "__main__":
    main()
