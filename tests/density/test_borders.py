import numpy as np
import pytest
from scipy.sparse import csr_array

from densemeans.density.borders import BorderTest
from densemeans.density.merging import links_between
from densemeans.neighbors.graph import neighbor_graph


def table_of(graph):
    starts, ends, weights, _ = graph.edges
    return csr_array((weights, ends, starts), (len(graph),) * 2).toarray()


@pytest.mark.parametrize("seed", range(5))
def test_a_borders_ratio_is_that_of_cuts_summed_one_by_one(seed):
    random = np.random.default_rng(seed)
    points = random.normal(size=(150, 1 + seed)) + 3 * (np.arange(150) % 2)[:, None]
    graph, sides = neighbor_graph(points), np.arange(150) % 3
    border = BorderTest(graph)(np.flatnonzero(sides == 0), np.flatnonzero(sides == 1), True)
    assert sorted(border.order) == np.flatnonzero(sides < 2).tolist()
    weights, at = table_of(graph)[np.ix_(border.order, border.order)], border.before
    cuts = np.array([weights[:count, count:].sum() for count in range(1, 101)])
    usual = min(cuts[:at].mean(), cuts[at:].mean())
    assert border.ratio == pytest.approx(min(cuts[at - 1] / usual, 2), abs=1e-9)


def test_the_graph_is_symmetric_and_links_sum_its_edges():
    points = np.random.default_rng(0).normal(size=(80, 3))
    graph, labels = neighbor_graph(points), np.arange(80) % 4
    weights, members = table_of(graph), np.eye(4)[labels]
    np.testing.assert_allclose(weights, weights.T)
    first, second, sums = links_between(graph, labels)
    np.testing.assert_allclose(sums, (members.T @ weights @ members)[first, second])
    assert len(sums) == 6


@pytest.mark.parametrize("width", [1, 2, 4])
def test_thinness_is_about_one_over_the_dimension(width):
    points = np.pad(np.random.default_rng(0).random((3000, width)), [(0, 0), (0, 3)])
    assert 1 / neighbor_graph(points).thinness.mean() == pytest.approx(width, rel=0.15)


def test_scatter_tells_even_spacing_from_chance():
    random = np.random.default_rng(0)
    grid = np.mgrid[:30, :30].reshape(2, -1).T + random.uniform(-0.1, 0.1, (900, 2))
    assert neighbor_graph(grid).scatter < 0.5
    assert neighbor_graph(random.random((900, 2))).scatter > 0.95
