import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from densemeans.density import points
from densemeans.density.points import distinct_points
from densemeans.density.spanning_tree import spanning_tree
from densemeans.engine.rows import ArrayRows
from tests.datasets import blobs
from tests.naive import hdbscan as naive


def assert_minimal(found, min_samples, alpha=1.0):
    tree, count = spanning_tree(found, min_samples, alpha), len(found.weights)
    graph = naive.mutual_reachability(found.values, found.weights, min_samples, alpha)
    np.testing.assert_array_equal(tree.cores, graph.diagonal())
    np.testing.assert_allclose(tree.levels, naive.prim(graph), rtol=1e-14)
    np.testing.assert_allclose(tree.levels, graph[tuple(tree.ends.T)], rtol=1e-14)
    edges = coo_array((np.ones(count - 1), tuple(tree.ends.T)), (count, count))
    assert connected_components(edges, directed=False)[0] == 1


@pytest.mark.parametrize("seed", range(60))
def test_the_tree_weighs_as_much_as_prims(seed):
    rng = np.random.default_rng(seed)
    n, width = rng.choice([1, 2, 33, 200, 700]), rng.choice([1, 2, 3, 8, 13, 50])
    X = blobs(n, width, rng.integers(1, 20), rng.choice([1, 10]), seed)[0]
    grid = rng.choice([0.25, 1, 4, 2**17])
    weights = rng.choice([1, 2, 7], n) / rng.choice([1, 32]) if seed % 2 else np.ones(n)
    weights[0] += 1
    min_samples = min(rng.choice([1, 2, 5, 20, 90]), int(weights.sum()))
    found = distinct_points(ArrayRows((X * grid).round() / grid, weights))
    assert_minimal(found, min_samples, rng.choice([1, 1, 0.6, 1.7]))


@pytest.mark.parametrize("width", [2, 16])
def test_light_points_reach_as_far_as_their_weight_needs(width):
    X, y = blobs(600, width, 3)
    assert_minimal(distinct_points(ArrayRows(X, np.array([4, 1, 1 / 64])[y])), 10)


@pytest.mark.parametrize("width", [2, 16])
def test_threads_do_not_choose_among_equal_edges(width):
    X = blobs(8000, width, 9)[0].round(1)
    one, many = (spanning_tree(distinct_points(ArrayRows(X, None, jobs)), 5) for jobs in (1, 8))
    np.testing.assert_array_equal(one.ends, many.ends)


def test_different_rows_with_one_hash_stay_apart(monkeypatch):
    monkeypatch.setattr(points, "hash_rows", lambda rows: np.zeros(len(rows), np.uint64))
    X = blobs(300, 2, 3)[0].round()
    found = distinct_points(ArrayRows(X))
    np.testing.assert_array_equal(found.values[found.of_row], X)
    assert len(found.values) == len(np.unique(X + 0.0, axis=0))
