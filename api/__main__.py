"""The `afterword` command. A coding agent's hook is answered before the command line proper is imported."""

import atexit
import gc
import io
import os
import sys
from contextlib import suppress

# Commands that go on running, or that may run other programs. The rest give one answer, and end.
_LASTING = {"serve", "worker", "mcp", "desk", "compare", "capture", "consolidate", "demo", "hook"}


def main() -> None:
    # Most of a short command is importing and exiting, and the collector would go over every module in both.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    arguments = sys.argv[1:]
    if "hook" in arguments:
        from afterword.hooks.running import is_hook_call, run

        if is_hook_call(arguments):
            gc.disable()
            # Or pydantic would read the entry points of every package, and NumPy start a thread for each core.
            os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
            os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
            run(arguments)
            os._exit(0)  # work that ran past its time may still be going, and must not be waited for
    if is_brief := _LASTING.isdisjoint(arguments):
        os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
        os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "10")  # or its idle threads spin for a tenth of a second
    from afterword.cli import afterword

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a pipe on Windows, say, cannot take every character
    try:
        afterword(prog_name="afterword")
    except SystemExit as ending:
        if is_brief and not ending.code:  # the store is closed by now, and unloading modules or a model is slow
            with suppress(OSError, ValueError):
                sys.stdout.flush()
                sys.stderr.flush()
                os._exit(0)
        # Click's status for a usage error is the one by which a hook blocks a prompt or a tool call.
        if ending.code == 2 and "hook" in arguments:
            sys.exit(1)
        raise


if __name__ == "__main__":
    main()
