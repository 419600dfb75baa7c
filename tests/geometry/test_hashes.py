import numpy as np
import pytest

from densemeans.engine.rows import ArrayRows
from densemeans.geometry.hashes import LAST_DRAW, draw_of, locate_rows, lowest_distinct
from densemeans.geometry.samples import draw_sample


def test_draws_run_from_one_to_the_last():
    assert draw_of(np.array([0, 2**11, 2**64 - 1], np.uint64)).tolist() == [1, 2, LAST_DRAW]


@pytest.mark.parametrize("n_values", [0, 1, 200])
@pytest.mark.parametrize("count", [0, 1, 7, 500])
def test_the_lowest_distinct_values_are_the_first_unique_ones(n_values, count):
    values = np.random.default_rng(0).integers(30, size=n_values) / 2
    np.testing.assert_array_equal(lowest_distinct(values, count), np.unique(values)[:count])


def test_a_sampled_row_is_located_at_its_last_copy_that_has_weight():
    rng = np.random.default_rng(0)
    X, weights = rng.integers(20, size=(300_000, 2)) / 2, rng.integers(2, size=300_000) / 2
    sample = draw_sample(ArrayRows(X, weights), 25).values
    expected = [np.flatnonzero((row == X).all(axis=1) & (weights > 0))[-1] for row in sample]
    assert locate_rows(ArrayRows(X, weights), sample).tolist() == expected
