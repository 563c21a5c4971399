"""Afterword and its dependencies leave nothing in a home but Afterword's own folders, and report to nobody."""

import json
import os
import subprocess
import sys
import threading
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from afterword.retrieval.embedding.local import hub_folder
from afterword.retrieval.embedding.model import DEFAULT_MODEL, DEFAULT_REVISION

COMMIT = DEFAULT_REVISION

# Python's sockets are watched here. Native code is seen by the proxy that it is given, and by what it leaves.
WATCH = """
import sys
def watch(event, arguments):
    address = arguments[1] if event == "socket.connect" else arguments
    if event in ("socket.connect", "socket.getaddrinfo") and address[0] != "127.0.0.1":
        print("reached for", arguments, flush=True)
        raise OSError("only loopback may be reached")
sys.addaudithook(watch)
"""
USE = """
from afterword import Memory
with Memory.open() as memory:
    memory.observe("The kayak is in the shed.")
    assert memory.recall("Where is my canoe?")
    assert memory.consolidate().ok
"""
SERVE = """
import afterword.langgraph, afterword.workers.celery_app, afterword.workers.extraction.client, platformdirs
from tests.support.agents import call_tool
from tests.support.serving import Server
with Server(platformdirs.user_data_dir("afterword")) as server:
    with server.open(scopes=["default"]) as remote:
        assert remote.recall("canoe")
    assert "kayak" in call_tool(server.url, "recall", server.key(scopes=["default"]).secret, query="canoe")
"""


class Hub(BaseHTTPRequestHandler):
    """Offers the default model as the hub does, Xet included, and notes every request, as a proxy too."""

    def do_GET(self):
        self.server.seen.append((self.path, self.headers["User-Agent"]))
        files, (_, resolved, name) = self.server.files, self.path.partition(f"/resolve/{COMMIT}/")
        if resolved:
            body = files[name].read_bytes()
        else:
            body = json.dumps({"id": DEFAULT_MODEL, "siblings": [{"rfilename": path} for path in files]}).encode()
        self.send_response(200)
        digest = sha256(body).hexdigest()
        headers = {"Content-Length": len(body), "ETag": digest, "X-Repo-Commit": COMMIT, "X-Xet-Hash": digest}
        for header, value in (headers | {"X-Xet-Refresh-Route": f"{self.server.url}/xet"}).items():
            self.send_header(header, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_POST = do_CONNECT = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def hub():
    folder = hub_folder(DEFAULT_MODEL)
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files = {name: folder / name for name in ("tokenizer.json", "onnx/model_quantized.onnx")}
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def run(hub, tmp_path, pytestconfig):
    """Runs a program with an empty home and none of our settings, as CI=true quiets some libraries."""
    settings = {"HOME": str(tmp_path), "TMPDIR": str(tmp_path), "PATH": os.defpath, "HF_ENDPOINT": hub.url}
    settings |= {"http_proxy": hub.url, "https_proxy": hub.url, "no_proxy": "127.0.0.1", "AI_AGENT": "some-agent"}

    def run(program):
        command = [sys.executable, "-c", WATCH + program]
        done = subprocess.run(command, env=settings, cwd=pytestconfig.rootpath, capture_output=True, text=True)
        assert (done.returncode, done.stdout) == (0, ""), done.stderr

    return run


def test_a_first_run_fetches_only_the_model_and_leaves_only_that_and_our_folders(run, hub, tmp_path):
    run("import huggingface_hub.constants as theirs" + USE + "assert not theirs.HF_HUB_DISABLE_XET")
    assert {path.partition(f"{DEFAULT_MODEL}/")[2].partition("?")[0] for path, _ in hub.seen} == {
        f"revision/{COMMIT}",
        *(f"resolve/{COMMIT}/{name}" for name in hub.files),
    }
    assert not [agent for _, agent in hub.seen if "agent/" in agent]

    hub.seen.clear()
    run(USE + SERVE)
    assert hub.seen == []
    left = [path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*") if path.is_file()]
    assert [path for path in left if "/afterword/" not in path and "/huggingface/hub/" not in path] == []
