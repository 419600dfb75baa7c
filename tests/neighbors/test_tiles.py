import numpy as np
import pytest

from densemeans.neighbors.tiles import full_tiles, lay_out
from tests.naive import neighbors as naive


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("origins", ["none", "shared", "own"])
@pytest.mark.parametrize(("n_tiles", "width"), [(1, 1), (9, 3), (200, 100)])
def test_tiles_of_any_size_hold_their_points_by_column(n_tiles, width, origins, dtype):
    rng = np.random.default_rng(0)
    bounds = np.append(0, rng.integers(1, 33, n_tiles).cumsum())
    points, members = rng.normal(size=(bounds[-1], width)), rng.permutation(bounds[-1])
    origins = rng.normal(size=({"none": 0, "shared": 1, "own": n_tiles}[origins], width))
    tiles = lay_out(points, members, bounds, dtype, origins, 4.0, n_jobs=2)
    expected = [tile.astype(dtype) for tile in naive.tiles(points, members, bounds, origins, 4.0)]
    np.testing.assert_array_equal(tiles.values, np.concatenate([*expected, [0] * 32], axis=None))
    np.testing.assert_array_equal(tiles.boxes, [(tile.min(1), tile.max(1)) for tile in expected])


@pytest.mark.parametrize("n_points", [1, 32, 33, 100])
def test_the_last_point_fills_the_spare_lanes_of_full_tiles(n_points):
    rng = np.random.default_rng(0)
    points, order = rng.normal(size=(n_points, 3)), rng.permutation(n_points)
    values, members, _ = full_tiles(points, order)
    assert members.tolist() == [*order, *[order[-1]] * (-n_points % 32)]
    np.testing.assert_array_equal(values, points[members].reshape(-1, 32, 3).swapaxes(1, 2))
