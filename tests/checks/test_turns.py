import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from makegood.checks.turns import Turns

NEVER = 3600


def test_no_more_work_runs_at_once_than_there_are_cores():
    turns, pair, inside, most = Turns(2, NEVER), threading.Barrier(2), set(), []

    def work(number):
        with turns.take():
            inside.add(number)
            pair.wait(60)
            most.append(len(inside))
            pair.wait(60)
            inside.remove(number)

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(work, range(8)))
    assert most == [2] * 8


def test_work_that_outlasts_its_turn_lets_the_next_begin():
    turns, all_three = Turns(1, 0.01), threading.Barrier(3)

    def work(_):
        with turns.take():
            return all_three.wait(60)

    with ThreadPoolExecutor(3) as threads:
        assert sorted(threads.map(work, range(3))) == [0, 1, 2]


def test_work_that_raises_gives_up_its_turn():
    turns = Turns(1, NEVER)
    for _ in range(2):
        with pytest.raises(KeyError), turns.take():
            raise KeyError
