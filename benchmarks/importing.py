"""Imports the samples twice, asks them questions, and measures memory on large transcript folders.

python benchmarks/importing.py DATA_FOLDER
"""

import json
import os
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

from afterword import Memory
from afterword.importers import import_paths

# For each folder of samples: a question, and words that one of the first three hits must hold.
QUESTIONS = {
    "adr": [
        ("Which search engine do we index with?", "OpenSearch"),
        ("Do we run the pipeline on AWS Lambda?", "Airflow"),
        ("Where do SSL certificates come from?", "ACM"),
    ],
    "chatgpt": [("Who founded Signal Sciences?", "Andrew Peterson"), ("What was the joke about?", "joke")],
    "claude-code": [
        ("What was wrong with scrolling in the terminal?", "xterm.js"),
        ("Which code quality tools were set up?", "Credo"),
    ],
    "markdown": [
        ("Can I edit package-lock.json by hand?", "package-lock.json"),
        ("Which Python version does the Erlang bridge use?", "3.12"),
    ],
    "mem0": [("What is Alex allergic to?", "nuts"), ("Does Alex eat meat?", "vegetarian")],
}


def samples(folder: Path, scratch: Path) -> None:
    for name, questions in QUESTIONS.items():
        with Memory.open(scratch / "samples", scope=name) as memory:
            added, position = import_paths(memory, folder / name).added, memory.position
            import_paths(memory, folder / name)
            print(f"{name}: {added} records, then {memory.position - position} new events")
            for question, answer in questions:
                found = any(answer in hit.text for hit in memory.recall(question, k=3))
                print(f"  {'answered' if found else 'MISSED  '}  {question}")


def write_transcripts(source: Path, folder: Path, megabytes: int, files: int) -> None:
    """The samples' messages over and over under new ids. With no bookkeeping lines, all of it is stored."""
    lines = [line for file in sorted(source.glob("*.jsonl")) for line in file.read_text("utf-8").splitlines()]
    messages = [line for line in map(json.loads, lines) if line["type"] in ("user", "assistant")]
    folder.mkdir()
    for number in range(files):
        with (folder / f"{number}.jsonl").open("w") as file:
            while file.tell() < megabytes * 1e6 / files:
                fresh = f"toolu_{uuid.uuid4().hex}"
                for message in messages:
                    line = message | {"uuid": str(uuid.uuid4()), "sessionId": f"session-{number}"}
                    print(json.dumps(line).replace("toolu_", fresh), file=file)


def peak_memory(source: Path, scratch: Path, megabytes: int, files: int) -> None:
    folder = scratch / f"{megabytes}-{files}"
    write_transcripts(source, folder, megabytes, files)
    command = [Path(sys.executable).with_name("afterword"), "--store", f"{folder}-store", "import", "--no-index"]
    with subprocess.Popen([*command, "--json", folder], stdout=subprocess.PIPE) as process:
        added = json.load(process.stdout)["added"]
        usage = os.wait4(process.pid, 0)[2]
    seconds, peak = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000
    print(f"{megabytes} MB in {files} files: {added:,} records, peak {peak:.0f} MB, {seconds:.0f} s of CPU")


if __name__ == "__main__":
    data = Path(sys.argv[1]) / "imports"
    with tempfile.TemporaryDirectory() as temporary:
        # First, since a child's peak starts from the size of its parent.
        for size, count in (10, 10), (100, 100), (100, 1):
            peak_memory(data / "claude-code", Path(temporary), size, count)
        samples(data, Path(temporary))
