import gc
import json
import os
import uuid
from functools import cache, lru_cache

import httpcore2
import pytest
from click.testing import CliRunner

from afterword import AsyncMemory, Memory, migrations
from afterword.cli import afterword
from afterword.ledger.database import Sqlite
from tests.support.awaited import Awaited
from tests.support.servers import Postgres, Redis
from tests.support.serving import Server

# Or idle threads spin for a tenth of a second in each process.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "10")


def pytest_collection_finish():
    """Spares the collector a walk over every module and test, again and again."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(20_000)


def pytest_generate_tests(metafunc):
    """Runs a test once for each `way` of reaching its `store` or `memory`."""
    if "way" in metafunc.fixturenames:
        ways = ["sqlite", "postgresql"]
        if "memory" in metafunc.fixturenames:
            ways += ["http", "async"] if metafunc.definition.path.parent.name == "contract" else ["http"]
        metafunc.parametrize("way", ways)


@pytest.fixture(scope="session", autouse=True)
def away_from_the_users_store(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AFTERWORD_STORE", str(tmp_path_factory.mktemp("default-store")))
        patch.setenv("AFTERWORD_MULTILINGUAL_MODEL", "Xenova/all-MiniLM-L6-v2")  # which spares a large download
        patch.setenv("AFTERWORD_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("AFTERWORD_SIGNING_KEY", str(tmp_path_factory.mktemp("config") / "key.pem"))
        yield


@pytest.fixture(scope="session", autouse=True)
def model_downloaded():
    """Some tests start processes that are kept offline, and on a new machine they may come first."""
    from afterword.retrieval.embedding.local import hub_folder
    from afterword.retrieval.embedding.model import DEFAULT_MODEL

    hub_folder(DEFAULT_MODEL)


@pytest.fixture(scope="session", autouse=True)
def same_work_done_once():
    """The real model embeds each text once, and HTTP clients read each file of certificates once.

    A new SQLite file is a copy of the first that was migrated. Files that hold anything, PostgreSQL's databases and
    other processes' stores are migrated as usual.
    """
    from afterword.retrieval.embedding.local import LocalModel

    migrate, migrated = migrations._migrate, {}

    def migrate_or_copy(database, parts):
        is_new = isinstance(database, Sqlite) and not database.path.stat().st_size
        if is_new and parts in migrated:
            database.path.write_bytes(migrated[parts])
            return
        migrate(database, parts)
        if is_new:
            with database.connect() as connection:
                migrated[parts] = connection.cursor.connection.serialize()

    read_authorities = httpcore2.default_ssl_context
    authorities = cache(lambda _file, **named: read_authorities(**named))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            httpcore2, "default_ssl_context", lambda **named: authorities(os.getenv("SSL_CERT_FILE"), **named)
        )
        patch.setattr(migrations, "_migrate", migrate_or_copy)
        patch.setattr(LocalModel, "_encode_one", lru_cache(50_000)(LocalModel._encode_one))
        yield


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    yield server
    server.remove()


@pytest.fixture(scope="session")
def postgres_url(postgres):
    """One database that tests share, each in a scope of its own."""
    return postgres.new_database()


@pytest.fixture
def redis():
    server = Redis()
    yield server
    server.stop()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One HTTP server that tests share, each in a scope of its own."""
    with Server(tmp_path_factory.mktemp("served")) as running:
        yield running


@pytest.fixture
def store(request, way, tmp_path):
    """A store's location, once for each database. Other tests' scopes may be in it."""
    if way == "postgresql":
        return request.getfixturevalue("postgres_url")
    return request.getfixturevalue("server").store if way == "http" else str(tmp_path / "store")


@pytest.fixture(params=["sqlite", "postgresql"])
def new_store(request, tmp_path):
    """A location that nothing has opened yet, once for each database."""
    if request.param == "sqlite":
        return str(tmp_path / "new")
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def scope():
    return f"scope-{uuid.uuid4().hex[:12]}"


@pytest.fixture
def memory(request, way, store, scope):
    """An empty memory: on each database, over HTTP, and for the contract tests in its async form too."""
    if way == "http":
        opened = request.getfixturevalue("server").open("tester", role="admin", all_scopes=True, scopes=[scope])
    else:
        opened = Memory.open(store, scope=scope, actor="tester")
    with opened:
        yield Awaited(AsyncMemory(opened)) if way == "async" else opened


@pytest.fixture
def embedded(store, scope):
    """An empty memory on each database, for tests that reach inside it or act as several actors."""
    with Memory.open(store, scope=scope, actor="tester") as opened:
        yield opened


@pytest.fixture
def local(tmp_path):
    """An empty memory on SQLite, for rules that do not depend on the database. `cli` works on it too."""
    with Memory.open(tmp_path / "store", actor="tester") as opened:
        yield opened


@pytest.fixture
def cli(tmp_path):
    """Runs a command in this process, and gives what it printed: parsed, after `--json`."""

    def run(*arguments, input=None, exit_code=0):
        words = ["--store", str(tmp_path / "store"), *map(str, arguments)]
        result = CliRunner().invoke(afterword, words, input=input, catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        return json.loads(result.stdout) if "--json" in words and result.stdout else result.output

    return run
