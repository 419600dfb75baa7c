import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from densemeans.neighbors.mixed import MixedIndex
from tests.naive import mixed as naive


def mixed_points(rng, count, n_numbers, n_categories):
    numbers = rng.integers(8, size=(count, n_numbers)) / 4
    return np.c_[numbers, rng.integers(1, 4, (count, n_categories))].astype(np.float32)


@given(
    st.integers(1, 2500), st.integers(0, 4), st.integers(0, 3), st.sampled_from([1, 2, 3, 4, 5, 70])
)
def test_neighbours_are_the_nearest_with_ties_to_the_earliest(count, n_numbers, others, k):
    rng, k = np.random.default_rng(count), min(k, count)
    points, rows = (
        mixed_points(rng, n, n_numbers, others or int(not n_numbers)) for n in (count, 40)
    )
    rows[:, :n_numbers][rng.random((40, n_numbers)) < 0.2] = np.nan
    found, distances = MixedIndex(points, n_numbers).neighbours(rows, k)
    expected = naive.dissimilarities(rows, points, n_numbers)
    np.testing.assert_allclose(distances, np.sort(expected)[:, :k], rtol=1e-6)
    whole = np.isfinite(rows).all(axis=1)
    np.testing.assert_array_equal(found[whole], expected.argsort(kind="stable")[whole, :k])


@pytest.mark.parametrize("count", [1, 33, 1500])
def test_a_radius_is_the_least_that_holds_the_share(count):
    rng = np.random.default_rng(0)
    points, masses = rng.random((count, 3), np.float32), rng.random(count)
    distances = naive.dissimilarities(points[:20], points, 3)
    expected = [naive.radius_holding(row, masses, 0.1) for row in distances]
    np.testing.assert_allclose(
        MixedIndex(points, 3).radii(points[:20], masses, 0.1), expected, 1e-6
    )
