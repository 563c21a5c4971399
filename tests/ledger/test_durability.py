import multiprocessing
import os
import random
import re
import subprocess
import sys
import time

from afterword import Memory
from tests.support.servers import wait_until

# Forks writers from one warm process, so that many can be killed in little time.
WRITERS = """
import itertools, os, sys
from afterword import Memory

store, scope, acknowledged = sys.argv[1:]
log = os.open(acknowledged, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
for _ in sys.stdin:
    if child := os.fork():
        print(child, flush=True)
        continue
    memory = Memory.open(store, scope=scope)
    for turn in itertools.count():
        batch = [{"text": f"{os.getpid()} {turn}"}] * 3
        os.write(log, "".join(f"<{record.id}>" for record in memory.observe_many(batch)).encode())
"""


def test_four_writers_killed_again_and_again_lose_nothing_acknowledged(new_store, scope, tmp_path):
    acknowledged = tmp_path / "acknowledged"
    acknowledged.touch()
    command = [sys.executable, "-c", WRITERS, new_store, scope, acknowledged]
    chance = random.Random(1)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as parent:

        def start():
            print(file=parent.stdin, flush=True)
            return int(parent.stdout.readline())

        writers = [start() for _ in range(4)]
        try:
            for _ in range(16):
                size = acknowledged.stat().st_size
                wait_until(lambda size=size: acknowledged.stat().st_size > size)
                time.sleep(chance.random() / 20)
                os.kill(writers.pop(0), 9)
                writers.append(start())
        finally:
            for writer in writers:
                os.kill(writer, 9)

    with Memory.open(new_store, scope=scope) as memory:
        stored = memory.records()
        # A kill can cut a write to the test's own log short, where it crosses a page.
        whole = re.findall(r"<([\w-]+)>", acknowledged.read_text())
        assert len(whole) >= 16
        assert set(whole) <= {record.id for record in stored}
        assert len(stored) == 3 * len({record.text for record in stored})  # whole batches only
        assert memory.verify().ok


def test_a_forked_child_can_use_its_parents_memory(store, scope):
    with Memory.open(store, scope=scope) as memory:
        memory.observe("Parent")
        child = multiprocessing.get_context("fork").Process(target=memory.observe, args=["Child"])
        child.start()
        memory.observe("Parent again")
        child.join()
        assert (child.exitcode, memory.position, memory.verify().ok) == (0, 3, True)
