import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from densemeans.engine.progress import announce
from densemeans.engine.rows import block_bounds
from densemeans.engine.threads import map_tasks, thread_count


def test_results_come_in_order_even_when_tasks_finish_out_of_order():
    second_done = threading.Event()

    def task(at):
        if at == 0:
            assert second_done.wait(30)
        second_done.set()
        return at

    assert map_tasks(task, 20, 2) == list(range(20))


def test_the_earliest_failure_is_raised():
    def task(at):
        if at >= 3:
            raise ValueError(at)

    with pytest.raises(ValueError, match=r"^3$"):
        map_tasks(task, 50, 4)


def test_an_interruption_also_ends_the_other_threads_long_tasks():
    both_busy, ended = threading.Barrier(2, timeout=30), []

    def task(at):
        both_busy.wait()
        if threading.current_thread() is threading.main_thread():
            raise KeyboardInterrupt
        for _ in range(30_000):
            announce("Working")
            time.sleep(0.001)
        ended.append(at)

    with pytest.raises(KeyboardInterrupt):
        map_tasks(task, 2, 2)
    assert not ended


def test_ctrl_c_inside_a_kernels_return_is_raised_as_itself():
    def task(at):
        raise SystemError("returned a result with an exception set") from KeyboardInterrupt()

    with pytest.raises(KeyboardInterrupt):
        map_tasks(task, 1, 1)


def test_omp_num_threads_sets_the_default_only(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert (thread_count(None), thread_count(5)) == (3, 5)


@pytest.mark.parametrize("shape", [(1, 1), (3, 10**6), (10**5, 2), (10**7, 16), (5000, 5000)])
def test_blocks_cover_the_rows_without_gaps(shape):
    starts, stops = zip(*block_bounds(*shape), strict=True)
    assert (0, *stops) == (*starts, shape[0])
    assert all(start < stop for start, stop in zip(starts, stops, strict=True))


def test_the_work_is_done_when_no_thread_can_start(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr("densemeans.engine.threads._pool", lambda _: ThreadPoolExecutor(4))
    monkeypatch.setattr("threading.Thread.start", refuse)
    assert map_tasks(lambda at: at * at, 5, n_jobs=3) == [0, 1, 4, 9, 16]
