import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from densemeans.neighbors.partition import kd_partition, split_cells
from tests.datasets import blobs
from tests.naive import neighbors as naive


@given(
    st.integers(1, 1500),
    st.sampled_from([1, 2, 7, 20]),
    st.sampled_from([1, 2, 5, 10**6]),
    st.booleans(),
    st.integers(0, 3),
)
def test_one_column_parts_the_sides_of_every_cut(n, width, levels, full, n_categories):
    rows = np.random.default_rng(n).integers(1, levels + 1, (n, width)).astype(float)
    order, cuts = kd_partition(rows, 1, full, max(width - n_categories, 0))
    assert sorted(order) == list(range(n))
    sizes = [len(part) for part in naive.parts_of(rows[order], cuts, 0, n, 0)]
    assert sum(sizes) == n and 0 < min(sizes) <= max(sizes) <= 32
    assert not full or set(sizes[:-1]) <= {32}


@pytest.mark.parametrize("full", [False, True])
def test_threads_make_the_same_parts(full):
    rows = np.random.default_rng(0).standard_cauchy((9000, 3))
    np.testing.assert_array_equal(kd_partition(rows, 3, full), kd_partition(rows, 1, full))


def test_the_size_of_a_category_code_does_not_decide_a_cut():
    rng = np.random.default_rng(0)
    rows = np.c_[rng.random(64) * 100, rng.integers(1, 3, 64) * 10**6]
    order, _ = kd_partition(rows, full=True, n_numbers=1)
    assert rows[order[:32], 0].max() < rows[order[32:], 0].min()


@pytest.mark.parametrize("odd", [np.nan, np.inf, -np.inf])
def test_values_that_are_not_finite_still_end_in_parts(odd):
    rows = blobs(500, 2, 3)[0]
    rows[::3] = rows[1::3] = odd
    assert sorted(kd_partition(rows, full=True)[0]) == list(range(500))


@pytest.mark.parametrize("n_points", [1, 5, 17, 1000])
def test_cells_hold_each_point_once_and_are_of_like_size(n_points):
    order, bounds = split_cells(blobs(n_points, 3, 2)[0], 16)
    assert sorted(order) == list(range(n_points))
    assert len(bounds) - 1 == min(n_points, 16) and np.ptp(np.diff(bounds)) <= 1
