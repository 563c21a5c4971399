"""Throwaway PostgreSQL and Redis servers on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import psycopg
import pytest


def program(name):
    """Its path. Without it a test is skipped, except in CI, where every test must run."""
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    found = str(debian[-1]) if debian else shutil.which(name) or shutil.which(name, path="/usr/sbin")
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return found


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def wait_until(ready, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := ready()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return result


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Postgres:
    def __init__(self):
        initdb = program("initdb")
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="afterword-postgres-"))
        # PostgreSQL refuses to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run(initdb, "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "-N")
        self.start()

    def start(self):
        # With no fsync, a commit still outlives the server's being killed, which is all that a test can do to it.
        options = f"-F -p {self.port} -h 127.0.0.1 -k {self.folder}"
        self._run(program("pg_ctl"), "start", "-D", "data", "-l", "log", "-o", options)

    def stop(self):
        self._run(program("pg_ctl"), "stop", "-D", "data", "-m", "immediate")

    def url(self, database="postgres"):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def remove(self):
        self.stop()
        shutil.rmtree(self.folder)

    def _run(self, *command):
        subprocess.run(command, cwd=self.folder, user=self.user, check=True, stdout=subprocess.DEVNULL)


class Redis:
    def __init__(self, certificate=None):
        """With a `certificate`, a file that holds its key too, it speaks only TLS."""
        self.port = free_port()
        self.url = f"{'rediss' if certificate else 'redis'}://127.0.0.1:{self.port}/0"
        self._options = ["--port", str(self.port)]
        if certificate:
            self._options = ["--port", "0", "--tls-port", str(self.port), "--tls-auth-clients", "no"]
            self._options += ["--tls-cert-file", certificate, "--tls-key-file", certificate]
        self.start()

    def start(self):
        command = [program("redis-server"), *self._options, "--bind", "127.0.0.1", "--save", ""]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        wait_until(lambda: listening(self.port))

    def stop(self):
        self.process.kill()
        self.process.wait()


class PgBouncer:
    """In transaction mode, with fewer connections to the server than one process may ask for."""

    def __init__(self, postgres, pool_size=2):
        command, self.port = program("pgbouncer"), free_port()
        self._direct = f":{postgres.port}/"
        users, settings = (postgres.folder / f"pgbouncer-{self.port}.{kind}" for kind in ("users", "ini"))
        users.write_text('"postgres" ""\n')
        settings.write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            f"auth_type = trust\nauth_file = {users}\npool_mode = transaction\ndefault_pool_size = {pool_size}\n"
            "server_round_robin = 1\nquery_wait_timeout = 60\n"
        )
        self.process = subprocess.Popen([command, "-q", settings], user=postgres.user)
        wait_until(lambda: listening(self.port))

    def in_front_of(self, url):
        return url.replace(self._direct, f":{self.port}/")

    def stop(self):
        self.process.kill()
        self.process.wait()
