import time
from concurrent.futures import ThreadPoolExecutor

from afterword import Memory
from afterword.workers.night.turns import turn


def test_more_nights_at_once_than_pooled_connections_all_finish(postgres_url):
    def night(scope):
        with turn(memory._scope.store.ledger, -scope, wait=True):
            time.sleep(0.1)  # for the others to ask for their turns
            return memory.position

    with Memory.open(postgres_url, scope="unwritten") as memory, ThreadPoolExecutor(24) as pool:
        assert list(pool.map(night, range(1, 25))) == [0] * 24
