import json
import uuid

import pytest
from click.testing import CliRunner

from afterword import Memory
from afterword.cli import afterword
from tests.servers import Postgres, Redis


@pytest.fixture(scope="session", autouse=True)
def away_from_the_users_store(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AFTERWORD_STORE", str(tmp_path_factory.mktemp("default-store")))
        patch.setenv("AFTERWORD_CACHE", str(tmp_path_factory.mktemp("cache")))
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


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, tmp_path):
    """A store's location, once for each database. Other tests' scopes may be in it."""
    return str(tmp_path / "store") if request.param == "sqlite" else request.getfixturevalue("postgres_url")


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
def memory(store, scope):
    """An empty memory, once for each database."""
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
