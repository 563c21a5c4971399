import itertools
import sqlite3
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import httpx2
import psycopg
import pytest
from psycopg.errors import InsufficientPrivilege

from afterword import Memory, StoreError
from tests.support.deployment import DEPLOY, PASSWORDS, Deployment
from tests.support.servers import free_port, program, wait_until


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("deployment")) as running:
        running.start()
        yield running


@pytest.fixture(scope="module")
def apis(deployment):
    """Two API processes, and a key to them that was made as the docs say."""
    ports = free_port(), free_port()
    processes = [deployment.up("api", AFTERWORD_PORT=str(port)) for port in ports]
    secret = deployment.run("migrate", "keys", "create", "ops", "--role", "admin", "--all-scopes").strip()
    return SimpleNamespace(urls=[one.url(port) for one, port in zip(processes, ports, strict=True)], secret=secret)


@pytest.fixture
def both(apis, scope):
    one, other = (Memory.open(url, api_key=apis.secret, scope=scope) for url in apis.urls)
    with one, other:
        yield one, other


def test_the_compose_file_is_valid_and_has_no_default_password(tmp_path):
    (tmp_path / "env").touch()  # in place of a developer's own deploy/.env

    def check(passwords):
        files = ("--env-file", tmp_path / "env", "-f", DEPLOY / "compose.yaml")
        command = [program("docker-compose"), *files, "config"]
        return subprocess.run(command, env=passwords, capture_output=True, text=True, check=False)

    assert check(PASSWORDS).returncode == 0, check(PASSWORDS).stderr
    for missing in PASSWORDS:
        refusal = check(PASSWORDS | {missing: ""})
        assert refusal.returncode != 0
        assert "set it in deploy/.env" in refusal.stderr


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM events",
        "UPDATE payloads SET payload = ''",
        "ALTER TABLE events DISABLE TRIGGER USER",
        "DROP TABLE payloads",
        "DELETE FROM scopes",
        "UPDATE api_keys SET revoked_at = NULL",
        "INSERT INTO api_keys SELECT * FROM api_keys",
        "CREATE TABLE more (id int)",
    ],
)
def test_the_servers_role_cannot_rewrite_the_ledger_or_make_keys(deployment, statement):
    with psycopg.connect(deployment.store("api")) as connection, pytest.raises(InsufficientPrivilege):
        connection.execute(statement)


def test_a_write_or_correction_through_one_process_shows_in_the_others_next_recall(both):
    one, other = both
    question = "Can I edit the production config?"
    assert not other.recall(question)
    outage = one.observe("Edited config.json in production; the API was down 20 minutes.")
    lesson = one.interpret("Never edit the production config directly.", evidence=[outage])
    assert lesson in other.recall(question)
    assert lesson in one.recall(question)
    other.correct(outage, reason="The outage was a DNS fault.")
    assert lesson not in one.recall(question)
    assert other.rebuild().position == one.position


def test_a_revoked_key_is_refused_by_every_process_at_once(deployment, apis):
    def answers():
        headers = {"Authorization": f"Bearer {key.secret}"}
        return [httpx2.post(f"{url}/v1/head", headers=headers).status_code for url in apis.urls]

    with Memory.open(deployment.store("migrate")) as owner:
        key = owner.keys.create("bot", scopes=["a"])
        assert answers() == [200, 200]
        owner.keys.revoke(key.id)
    assert answers() == [401, 401]


def test_restarting_postgresql_under_load_loses_nothing_acknowledged(deployment, apis, both):
    acknowledged, failures, stop = [], [], threading.Event()

    def write(writer):
        for number in itertools.count():
            while not stop.is_set():
                try:
                    acknowledged.append(both[writer % 2].observe("Under load", key=f"{writer}/{number}"))
                    break
                except StoreError as error:
                    failures.append(error)
                    stop.wait(0.05)
            else:
                return

    def writes_go_on_through_both():
        before = len(acknowledged)
        wait_until(lambda: len(new := acknowledged[before:]) > 40 and len({one.key[0] for one in new}) == 4)

    def probes():
        return [httpx2.get(url + path).status_code for url in apis.urls for path in ("/health", "/ready")]

    workers = [deployment.up("worker"), deployment.up("beat", AFTERWORD_CATCH_UP="1")]
    for worker in workers:
        worker.wait_for(lambda log=worker.log: "ready" in log.read_text())
    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(write, writer) for writer in range(4)]
        try:
            writes_go_on_through_both()
            deployment.postgres.stop()  # with no checkpoint, as in a crash
            assert probes() == [204, 503, 204, 503]
            wait_until(lambda: failures)
            deployment.postgres.start()
            writes_go_on_through_both()
        finally:
            stop.set()
    assert [writer.exception() for writer in writers] == [None] * 4

    assert probes() == [204] * 4
    assert {one.key: one.id for one in both[0].records()} == {one.key: one.id for one in acknowledged}
    assert both[1].verify(tables=True).ok
    after = both[0].acting(scope="after-the-restart")
    after.observe("The workers find their way back too.")
    assert wait_until(after.last_night).ok


def test_a_dump_restores_the_ledger_and_its_keys_and_later_records_are_not_recalled(deployment, both, tmp_path):
    one, other = both
    kept = one.interpret("The depot opens at six.", kind="fact")
    head, owner = one.head(), deployment.store("migrate")
    subprocess.run([program("pg_dump"), "--format=custom", "-f", tmp_path / "dump", owner], check=True)
    later = one.interpret("The depot closes at nine.", kind="fact")
    assert later in one.recall("depot hours")

    subprocess.run([program("psql"), "-d", owner, "-c", "DROP OWNED BY afterword_owner"], check=True)
    subprocess.run([program("pg_restore"), "--single-transaction", "-d", owner, tmp_path / "dump"], check=True)
    assert other.head() == head
    assert other.verify(tables=True).ok
    instead = other.interpret("The depot is shut on Sundays.", kind="fact")
    assert {hit.text for hit in one.recall("depot hours")} == {kept.text, instead.text}


def test_a_folder_is_backed_up_while_in_use_and_restored_from_its_ledger_alone(local, tmp_path):
    kept, key = local.interpret("The depot opens at six.", kind="fact"), local.keys.create("bot", all_scopes=True)
    (tmp_path / "backup").mkdir()
    source, copy = (sqlite3.connect(tmp_path / folder / "ledger.db") for folder in ("store", "backup"))
    with closing(source), closing(copy):
        source.backup(copy)
    with Memory.open(tmp_path / "backup", api_key=key.secret) as restored:
        assert restored.verify(tables=True).ok
        assert kept in restored.recall("When does the depot open?")
