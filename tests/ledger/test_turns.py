import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from afterword.ledger import turns


def test_one_thread_works_at_a_time_and_all_can_wait_at_once(monkeypatch):
    monkeypatch.setattr(turns, "_LONGEST", 60)
    all_waiting, working = threading.Barrier(4, timeout=60), []

    def work():
        turns.out_of_turn(all_waiting.wait)
        working.append(1)
        time.sleep(0.002)
        return len(working), working.pop()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(turns.in_turns, [work] * 4)) == [(1, 1)] * 4


def test_a_thread_that_keeps_its_turn_stops_nobody_and_an_error_gives_it_back():
    both = threading.Barrier(2, timeout=60)
    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(turns.in_turns, [both.wait] * 2)) == [0, 1]
    with pytest.raises(ZeroDivisionError):
        turns.in_turns(turns.out_of_turn, divmod, 1, 0)
    assert not turns._turn.locked()
    assert not turns.is_crowded()
