"""Large k: each local step against its formula, and whole fits."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from densemeans import InputError, KMeans, initial_centers
from densemeans.engine import narrow
from densemeans.engine.rows import ArrayRows
from densemeans.geometry.byte_filter import byte_centers, nearest_by_bytes
from densemeans.geometry.nearest import label_rows
from densemeans.kmeans import center_index
from densemeans.kmeans.large import lists, pools
from densemeans.kmeans.large.clusters import Clusters
from densemeans.kmeans.large.fit import LARGE_K, seed_large
from densemeans.kmeans.large.levels import share_out
from densemeans.kmeans.large.points import draw_points
from densemeans.kmeans.problem import Problem
from tests.datasets import same_partition


def random_clusters(n_columns, k=40, spherical=False):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, n_columns)) + 0.3
    X /= np.linalg.norm(X, axis=1, keepdims=True) if spherical else 1
    problem = Problem(ArrayRows(X, rng.uniform(0.2, 3, 900)), k, spherical)
    labels = rng.permutation(900).astype(np.int32) % k
    return Clusters(draw_points(problem, 900, True), labels, k, 1)


def naive_error(points, labels):
    X, w, error = points.as_rows(points.values), points.weights, 0.0
    for members in (labels == label for label in np.unique(labels)):
        mean = np.average(X[members], 0, w[members])
        mean /= np.linalg.norm(mean) if points.spherical else 1
        error += w[members] @ np.square(X[members] - mean).sum(axis=1)
    return error * points.source.zoom**2


@pytest.mark.parametrize("n_columns", [3, 11, 45])
def test_an_offer_is_the_least_rise_in_j_among_the_listed_clusters(n_columns):
    clusters = random_clusters(n_columns)
    near, groups = lists.near_lists(clusters, 9, np.random.default_rng(0)), clusters.groups()
    offers, (means, held, _) = clusters.offers(groups, near), clusters.tally
    squares = cdist(clusters.points.values[groups.order], means, "sqeuclidean")
    costs = squares * held / (held + clusters.points.weights[groups.order, None])
    for at, label in enumerate(clusters.labels[groups.order]):
        others = near[label, 1:][near[label, 1:] >= 0]
        assert label not in others and offers.rivals[at] in others
        found = offers.own[at], offers.costs[at], costs[at, offers.rivals[at]]
        np.testing.assert_allclose(
            found, [squares[at, label], *[costs[at, others].min()] * 2], 1e-3
        )


@pytest.mark.parametrize("spherical", [False, True])
@pytest.mark.parametrize("n_columns", [3, 45])
def test_a_pass_lowers_j_by_what_it_says(n_columns, spherical):
    clusters = random_clusters(n_columns, spherical=spherical)
    near = lists.near_lists(clusters, 15, np.random.default_rng(0))
    for _ in range(3):
        before = naive_error(clusters.points, clusters.labels)
        fall = clusters.improve(near)
        assert (
            0 < fall == pytest.approx(before - naive_error(clusters.points, clusters.labels), 1e-2)
        )
    anew = clusters.relabelled(clusters.labels, 40).tally
    np.testing.assert_allclose(clusters.tally.means, anew.means, atol=1e-9 * anew.means.max())
    np.testing.assert_allclose(clusters.tally.lengths, anew.lengths, atol=1e-3)


@pytest.mark.parametrize(
    ("n_columns", "pool", "recall"), [(3, 4096, 1), (11, 4096, 1), (11, 300, 0.8)]
)
def test_a_list_holds_the_nearest_other_centre(monkeypatch, n_columns, pool, recall):
    # By chance, a pool of 300 would hold it for a third of the centres.
    for module in lists, pools:
        monkeypatch.setattr(module, "POOL_SIZE", pool)
    clusters = random_clusters(n_columns, k=900)
    nearest = cdist(clusters.tally.means, clusters.tally.means).argsort()[:, 1:2]
    near = lists.near_lists(clusters, 15, np.random.default_rng(0))
    assert (near == nearest).any(axis=1).mean() >= recall


def test_parts_share_the_centres_by_error_within_their_rows():
    errors, counts = np.array([300.0, 100, 0, 0, 1e6]), np.array([99, 99, 99, 0, 5])
    assert share_out(46, np.ones(5), errors, counts, 10**6).tolist() == [30, 10, 1, 0, 5]


def awkward(kind, n_rows, n_columns):
    rng = np.random.default_rng(n_rows)
    X = rng.normal(size=(n_rows, n_columns))
    return {
        "plain": X,
        "ties": np.rint(X * 0.7),
        "tails": X**7,
        "tiny": X * 1e-150,
        "far apart": X + 1e7 * rng.integers(2, size=(n_rows, 1)),
    }[kind]


@pytest.mark.parametrize("kind", ["plain", "ties", "tails", "tiny", "far apart"])
@pytest.mark.parametrize("n_columns", [2, 50, 131])
def test_an_index_gives_the_nearest_centre_and_no_more_than_the_gap(kind, n_columns):
    X, centers = awkward(kind, 333, n_columns), awkward(kind, 301, n_columns)
    X[:9] = centers[:9]
    distances = cdist(X * 2.0**100, centers * 2.0**100) / 2.0**100
    found, gaps = center_index.index_centers(centers)(X, np.arange(333, dtype=np.int32))
    settled = found >= 0
    np.testing.assert_array_equal(found[settled], distances.argmin(axis=1)[settled])
    assert (gaps <= np.diff(np.sort(distances)[:, :2]).ravel() * (1 + 1e-9))[settled].all()
    assert kind not in ("plain", "tiny") or (settled.all() and (gaps > 0).all())


@pytest.mark.parametrize("n_columns", range(1, 8))
def test_a_tree_breaks_near_ties_as_the_exact_distance_does(monkeypatch, n_columns):
    monkeypatch.setitem(center_index._TREE_CENTERS, n_columns, 2)
    rng = np.random.default_rng(0)
    X, centers = rng.integers(9, size=(2, 900, n_columns)) / 10 + [[[0.05]], [[0]]]
    found, usual = (f(ArrayRows(X), centers) for f in (center_index.label_by_index, label_rows))
    np.testing.assert_array_equal(found.collect("labels"), usual.collect("labels"))


def test_bytes_leave_rows_that_are_far_away_or_not_finite():
    X = awkward("plain", 4, 50)
    X[:3, 0] = np.nan, np.inf, 1e200
    rounded = byte_centers(awkward("plain", 99, 50))
    found, _ = nearest_by_bytes(rounded, X, np.arange(4, dtype=np.int32))
    assert (found >= 0).tolist() == [False, False, False, True]


@pytest.mark.parametrize(
    ("kind", "n_columns", "k"),
    [("plain", 2, 2500), ("plain", 50, 1000), ("ties", 12, 1000), ("far apart", 50, 1000)],
)
def test_labels_are_the_nearest_centres(kind, n_columns, k):
    X = awkward(kind, 3000, n_columns)
    model = KMeans(k, search="quick").fit(X)
    squares = cdist(X, model.cluster_centers_, "sqeuclidean")
    np.testing.assert_array_equal(model.labels_, model.predict(X))
    np.testing.assert_allclose(squares[np.arange(3000), model.labels_], squares.min(axis=1), 1e-12)
    assert model.inertia_ == pytest.approx(squares.min(axis=1).sum())
    assert model.n_clusters_ == k and (np.diff(model.cluster_sizes_) <= 0).all()
    X[2990, 1] = np.nan
    with pytest.raises(InputError, match="2990"):
        model.predict(X)


def test_the_search_finds_every_one_of_many_blobs():
    rng = np.random.default_rng(0)
    truth = np.arange(8 * LARGE_K) % LARGE_K
    X = rng.uniform(-20, 20, (LARGE_K, 12))[truth] + rng.normal(size=(len(truth), 12))
    model = KMeans(LARGE_K).fit(X)
    assert same_partition(model.labels_, truth)
    np.testing.assert_array_equal(model.initial_centers_, initial_centers(X, LARGE_K))


def test_without_a_tolerance_the_centres_are_their_rows_means():
    X = awkward("plain", 2000, 50)
    model = KMeans(LARGE_K, tol=0).fit(X)
    means = [X[model.labels_ == label].mean(axis=0) for label in range(LARGE_K)]
    np.testing.assert_allclose(model.cluster_centers_, means, atol=1e-12)


def test_too_few_distinct_rows_are_each_a_cluster():
    with pytest.warns(UserWarning, match="only 30 distinct"):
        assert KMeans(LARGE_K).fit(awkward("plain", 30, 2).repeat(40, axis=0)).inertia_ == 0


def test_rows_that_the_codes_cannot_tell_apart_take_the_usual_path():
    X = awkward("plain", 1500, 2)
    X[::2] += 1e12
    assert seed_large(Problem(ArrayRows(X), LARGE_K)) is None
    assert KMeans(LARGE_K).fit(X).n_clusters_ == LARGE_K


@pytest.mark.parametrize(("dtype", "metric"), [("float16", "cosine"), ("int8", "euclidean")])
def test_small_types_give_the_answer_of_their_float64_copy(monkeypatch, dtype, metric):
    X = (awkward("plain", 3000, 40) * 20).astype(dtype)
    expected = KMeans(5, metric=metric).fit(X.astype(float))
    monkeypatch.setattr(narrow, "_COPIED_CELLS", 0)
    model = KMeans(5, metric=metric).fit(X)
    assert isinstance(model._rows(X), narrow.NarrowRows)
    np.testing.assert_array_equal(model.cluster_centers_, expected.cluster_centers_)
    np.testing.assert_array_equal(model.predict(X), expected.labels_)
    np.testing.assert_array_equal(model.transform(X), expected.transform(X.astype(float)))
