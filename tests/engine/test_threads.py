import os
import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from joblib import cpu_count

from densemeans.engine.progress import announce
from densemeans.engine.rows import block_bounds
from densemeans.engine.threads import map_tasks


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


def in_a_new_process(code, **environment):
    command = [sys.executable, "-c", textwrap.dedent(code)]
    settings = {k: v for k, v in os.environ.items() if k != "OMP_NUM_THREADS"} | environment
    done = subprocess.run(command, env=settings, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


COUNTING = """
import os
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits
from densemeans.engine.threads import thread_count

print(thread_count(None))
with threadpool_limits(1):
    print(thread_count(None), thread_count(5))
os.environ["OMP_NUM_THREADS"] = "1"  # As starting a LocalCluster does, for good.
print(thread_count(None))
"""


def test_threads_are_counted_as_scikit_learn_counts_them():
    assert in_a_new_process(COUNTING) == [str(cpu_count()), "1", "5", str(cpu_count())]
    assert in_a_new_process(COUNTING, OMP_NUM_THREADS="3")[:3] == ["3", "1", "5"]
    assert in_a_new_process(COUNTING, OMP_NUM_THREADS="1")[0] == "1"


def test_no_two_threads_draw_a_task_at_once(monkeypatch):
    class Unguarded:
        """An iterator as it is without the GIL: another thread can run between its two steps."""

        def __init__(self, numbers):
            self.at, self.stop = 0, len(numbers)

        def __next__(self):
            at = self.at
            time.sleep(0.0005)
            self.at = at + 1
            return at if at < self.stop else -1

    done = []
    monkeypatch.setattr("densemeans.engine.threads.iter", Unguarded, raising=False)
    map_tasks(done.append, 40, 4)
    assert sorted(done) == list(range(40))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
@pytest.mark.parametrize("busy", ["surveying", "compiling"])
def test_a_child_forked_while_another_thread_fits_does_not_hang(busy):
    code = f"""
    import os, signal, threading, time
    import numpy as np
    from numba.core.compiler_lock import global_compiler_lock
    from densemeans import KMeans
    from densemeans.kmeans import problem

    X, inside, survey = np.arange(40.0)[:, None], threading.Event(), problem.bounding_box

    def slowly(rows):
        problem.bounding_box = survey
        with global_compiler_lock if {busy == "compiling"} else threading.Lock():
            inside.set()
            time.sleep(1)
        return survey(rows)

    problem.bounding_box = slowly
    threading.Thread(target=KMeans(2).fit, args=[X]).start()
    inside.wait()
    if not os.fork():
        signal.alarm(90)
        os._exit(KMeans(3).fit(X).n_clusters_)
    print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert in_a_new_process(code) == ["3"]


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
