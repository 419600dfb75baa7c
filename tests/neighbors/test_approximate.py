import numpy as np
import pytest
from scipy.spatial.distance import cdist

from densemeans.neighbors.approximate import ApproximateIndex
from tests.datasets import blobs


@pytest.mark.parametrize("n_points", [3, 33, 1500])
def test_the_search_is_exact_among_few_points(n_points):
    points, queries = blobs(n_points, 5, 3)[0], blobs(70, 5, 3, seed=1)[0]
    found, squares = ApproximateIndex(points).nearest(queries, 3, None)
    exact = cdist(queries, points, "sqeuclidean")
    np.testing.assert_array_equal(found, exact.argsort(axis=1)[:, :3])
    np.testing.assert_allclose(squares, np.sort(exact, axis=1)[:, :3])


@pytest.mark.parametrize(("n_columns", "excess"), [(2, 1.001), (16, 1.05)])
def test_among_many_points_the_found_neighbours_are_nearly_as_near(n_columns, excess):
    points = blobs(40_000, n_columns, 4)[0]
    index = ApproximateIndex(points)
    squares = index.nearest(points[:200], 9, None)[1]
    np.testing.assert_array_equal(squares, index.nearest(None, 9, None)[1][:200])
    exact = np.sort(cdist(points[:200], points), axis=1)[:, :9]
    assert np.sqrt(squares).mean() <= excess * exact.mean()
