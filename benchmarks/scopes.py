"""The memory of one `afterword serve` process as it serves more and more scopes. Linux only.

Usage: python benchmarks/scopes.py [--scopes 1000] [--records 20]
"""

import argparse
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from afterword import Memory, StoreError


def resident_megabytes(process: subprocess.Popen) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmRSS:")[2].split()[0]) / 1024


def connect(url: str, secret: str, process: subprocess.Popen) -> Memory:
    while process.poll() is None:
        try:
            return Memory.open(url, api_key=secret)
        except StoreError:
            time.sleep(0.2)
    raise SystemExit("the server did not start")


def visit(memory: Memory, number: int, records: int) -> None:
    """Fills a scope at the first visit, and checks that it recalls its own records alone."""
    tenant = memory.acting(scope=f"tenant-{number}")
    if not tenant.position:
        tenant.observe_many({"text": f"Order {number}-{n} left the depot on pallet {n}."} for n in range(records))
    found = tenant.recall("Which orders left the depot?")
    if not found or any(f"Order {number}-" not in hit.text for hit in found):
        raise SystemExit(f"{tenant.scope} recalled wrongly")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scopes", type=int, default=1000)
    parser.add_argument("--records", type=int, default=20)
    given = parser.parse_args()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]

    with tempfile.TemporaryDirectory() as folder, Memory.open(folder) as store:
        secret = store.keys.create("benchmark", all_scopes=True).secret
        command = [Path(sys.executable).with_name("afterword"), "--store", folder, "serve", "--port", str(port)]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
            try:
                memory = connect(f"http://127.0.0.1:{port}", secret, server)
                print("round  scopes  resident MiB")
                for round_number in range(1, 7):
                    for number in range(1, given.scopes + 1):
                        visit(memory, number, given.records)
                        if number == 1 or number % max(given.scopes // 4, 1) == 0:
                            print(f"{round_number:5}  {number:6}  {resident_megabytes(server):12.0f}", flush=True)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
