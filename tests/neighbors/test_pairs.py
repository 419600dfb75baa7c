import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

from densemeans.neighbors.balls import ball_sums, radii_holding
from densemeans.neighbors.pairs import mean_distance, tile_points
from densemeans.neighbors.partition import kd_partition
from densemeans.seeding.gains import captured_means, gains
from tests.datasets import blobs


@pytest.fixture(params=[(2, 1), (33, 3), (700, 2), (1500, 70)], ids=str)
def case(request):
    X = blobs(*request.param, 6)[0]
    X = X[kd_partition(X, full=True)[0]]
    weights = np.random.default_rng(1).integers(1, 4, len(X)).astype(float)
    return X, weights, tile_points(X, weights), cdist(X, X)


def test_the_mean_distance_counts_weights_as_copies(case):
    X, weights, tiled, _ = case
    assert mean_distance(tiled, 2) == pytest.approx(pdist(X.repeat(weights.astype(int), 0)).mean())


def test_balls_hold_the_weight_and_distances_within_each_radius(case):
    _, weights, tiled, D = case
    radii = D.mean() * np.array([1, 0.5, 0.1, 0])
    masses, sums = ball_sums(tiled, radii, 2)
    inside = radii[:, None, None] >= D
    np.testing.assert_array_equal(masses, inside @ weights)
    np.testing.assert_allclose(sums, (inside * D) @ weights)


@pytest.mark.parametrize("wanted", [1, 5, 60, 10**6])
def test_each_radius_is_the_least_that_holds_the_weight(case, wanted):
    _, weights, tiled, D = case
    lines = np.sort(D.repeat(weights.astype(int), axis=1))
    expected = lines[:, min(wanted, lines.shape[1]) - 1]
    np.testing.assert_allclose(radii_holding(tiled, float(wanted), 2), expected)


def test_gains_and_captured_means_follow_their_formulas(case):
    X, weights, tiled, D = case
    distances = cdist(X, X[::200] + 0.1, "sqeuclidean").min(1)
    np.testing.assert_allclose(
        gains(tiled, tiled, distances, 2), np.maximum(distances - D**2, 0) @ weights
    )
    shares = (distances > D**2) * weights
    expected = shares @ X / shares.sum(1, keepdims=True)
    np.testing.assert_allclose(captured_means(tiled, distances, 2), expected, atol=1e-10)
