"""Work that the client must not wait for. It runs in a process of its own, which outlives the hook."""

import json
import sys
from typing import Any, Literal

from afterword.hooks import failures
from afterword.hooks.target import Target

Job = Literal["start", "receipt", "learn", "end"]


def start(job: Job, target: Target, arguments: dict[str, Any]) -> None:
    import subprocess

    # A client waits for whatever holds the hook's output open, and ends the hook's process group or console.
    apart: dict[str, Any] = {"start_new_session": True}
    if sys.platform == "win32":
        apart = {"creationflags": subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP}
    command = [sys.executable, "-P", "-m", "afterword.hooks.background"]
    process = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **apart
    )
    assert process.stdin is not None
    # Not as arguments, which any user of the machine can list.
    with process.stdin as pipe:
        pipe.write(json.dumps([job, target, arguments]).encode())


def main() -> None:
    job, named, arguments = json.load(sys.stdin)
    target = Target(*named)
    with failures.noted(f"background {job}", target):
        from afterword.hooks import jobs

        jobs.JOBS[job](target, **arguments)


if __name__ == "__main__":
    main()
