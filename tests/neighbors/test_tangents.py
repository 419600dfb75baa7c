import numpy as np

from densemeans.neighbors.exact import nearest_neighbors
from densemeans.neighbors.tangents import alignments


def test_edges_across_lines_count_for_nothing_and_those_along_them_in_full():
    lines = np.arange(200) % 2
    points = np.column_stack([np.arange(200) / 2, 5.0 * lines]) @ [[0.6, 0.8], [-0.8, 0.6]]
    others = nearest_neighbors(points, points, 13).indices[:, 1:]
    factors, across = alignments(points, others)[20:-20], (lines[others] != lines[:, None])[20:-20]
    np.testing.assert_allclose(factors[~across], 1)
    assert across.any() and factors[across].max() < 1e-3


def test_edges_in_a_cloud_are_left_alone():
    points = np.random.default_rng(0).random((1000, 3))
    others = nearest_neighbors(points, points, 21).indices[:, 1:]
    assert (alignments(points, others) == 1).all()
