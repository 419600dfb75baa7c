import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from densemeans.errors import InputError
from densemeans.neighbors.exact import nearest_neighbors
from tests.datasets import blobs
from tests.naive import neighbors as naive


def assert_as_naive(points, queries, count, n_jobs=None):
    indices, distances = nearest_neighbors(points, queries, count, n_jobs)
    expected = naive.nearest_neighbors(points, queries, count)
    np.testing.assert_array_equal(indices, expected[0])
    np.testing.assert_array_equal(distances, expected[1])


@given(
    st.integers(1, 700),
    st.sampled_from([1, 2, 3, 8, 33]),
    st.sampled_from([1, 2, 5, 10**6]),
    st.integers(1, 70),
    st.sampled_from([np.float32, np.float64]),
)
def test_neighbours_match_the_full_matrix_with_ties_and_copies(n, width, levels, count, dtype):
    rows = np.random.default_rng(n).integers(levels, size=(n + 90, width)).astype(dtype) / 10
    points = rows[:n]
    assert_as_naive(points, points, min(count, n))
    assert_as_naive(points, rows[n:], min(count, n))


@pytest.mark.parametrize("n_jobs", [1, 2, 8])
def test_threads_change_nothing(n_jobs):
    points = blobs(6000, 7, 5)[0].round()
    assert_as_naive(points, points[::20] + 0.5, 9, n_jobs)


@pytest.mark.parametrize(("factor", "offset"), [(1e-170, 0), (1e150, 0), (1, 1e9)])
def test_scale_and_offset_change_nothing(factor, offset):
    points = blobs(300, 3, 4)[0]
    moved = np.column_stack([points * factor + offset, np.full(300, 1e200)])
    indices, distances = nearest_neighbors(moved, moved, 4)
    expected = naive.nearest_neighbors(points, points, 4)
    np.testing.assert_array_equal(indices, expected[0])
    np.testing.assert_allclose(distances / factor, expected[1], rtol=1e-4)


@pytest.mark.parametrize("width", [13, 32, 75])
@pytest.mark.parametrize("layout", ["plain", "ties", "tiny", "huge", "two far halves", "far row"])
def test_the_screen_loses_no_neighbour(width, layout):
    rows = blobs(1400, width, 3)[0]
    factor = {"tiny": 2.0**-560, "huge": 2.0**500}.get(layout, 1.0)
    if layout == "ties":
        rows = (rows / 2).round() + 1e-7 * (rows > 0)
    rows[::2] += 1e8 * (layout == "two far halves")
    rows[-1] += 1e40 * (layout == "far row")
    for points, queries in (rows[:800], rows[800:]), (rows[800:], rows[:800]):
        found = nearest_neighbors(points * factor, queries * factor, 3)
        np.testing.assert_array_equal(found.indices, naive.nearest_neighbors(points, queries, 3)[0])


def test_values_of_every_magnitude_keep_their_neighbours():
    points = 2.0 ** np.arange(-400, 400)[:, None]
    assert_as_naive(points, points, 3)


def test_many_copies_find_the_earliest_ones():
    points = np.arange(200_000.0)[:, None] % 2
    indices = nearest_neighbors(points, points, 3).indices
    np.testing.assert_array_equal(indices, points + np.array([0, 2, 4]))


def test_no_queries_give_no_lines():
    assert nearest_neighbors(np.ones((3, 2)), np.ones((0, 2)), 2).indices.shape == (0, 2)


@pytest.mark.parametrize(
    ("queries", "count", "message"),
    [([[1.0, 1]], 4, "no 4 nearest"), ([[1.0]], 1, "same columns"), ([[1, np.nan]], 1, "NaN")],
)
def test_impossible_requests_are_refused(queries, count, message):
    with pytest.raises(InputError, match=message):
        nearest_neighbors(np.ones((3, 2)), np.array(queries), count)
