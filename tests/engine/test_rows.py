import numpy as np
import pytest

from densemeans.engine.rows import ArrayRows


def double(block, state):
    state["twice"] = 2 * block.values


def add_one(block, state):
    state["twice"] += 1


def negate(block, state):
    state["twice"] = -state["twice"]


@pytest.mark.parametrize("n_rows", [10, 40_000, 400_000])
def test_the_state_is_collected_as_the_steps_left_it(n_rows):
    X = np.arange(2.0 * n_rows).reshape(-1, 2)
    rows = ArrayRows(X, n_jobs=3)
    for step, expected in (double, 2 * X), (add_one, 2 * X + 1), (negate, -2 * X - 1):
        rows.fold(step)
        np.testing.assert_array_equal(rows.collect("twice"), expected)
