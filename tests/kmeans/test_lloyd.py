import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn.cluster import KMeans as Reference

from densemeans import KMeans
from tests.datasets import blobs
from tests.naive import kmeans as naive


def fit_from(X, start, **options):
    return KMeans(len(start), init=start, **{"tol": 0, **options}).fit(X)


@settings(max_examples=300)
@given(
    seed=st.integers(0, 2**32),
    n_rows=st.integers(12, 200),
    n_columns=st.sampled_from([1, 2, 3, 7, 8, 9, 16, 17, 40]),
    k=st.integers(1, 9),
    levels=st.sampled_from([2, 3, 10, 1000]),
    max_iter=st.sampled_from([1, 2, 300]),
    weighted=st.booleans(),
)
def test_labels_equal_the_naive_loop_with_ties_and_duplicates(
    seed, n_rows, n_columns, k, levels, max_iter, weighted
):
    rng = np.random.default_rng(seed)
    X = rng.integers(levels, size=(n_rows, n_columns)).astype(float)
    weights = rng.integers(4, size=n_rows).astype(float) if weighted else None
    start = rng.permutation(np.unique(X, axis=0))[:k]
    expected = naive.lloyd(X, start, max_iter, weights)
    assume(expected is not None)
    model = KMeans(len(start), init=start, tol=0, max_iter=max_iter).fit(X, sample_weight=weights)
    np.testing.assert_array_equal(model.labels_, expected[0])
    np.testing.assert_array_equal(model.cluster_centers_, expected[1])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("n_rows", "n_columns", "k"), [(40_000, 3, 30), (9000, 17, 20), (2500, 65, 50), (600, 300, 33)]
)
@pytest.mark.parametrize("kind", ["noise", "blobs", "binary", "heavy tails", "far groups"])
def test_threaded_and_integer_paths_equal_the_naive_loop(kind, n_rows, n_columns, k, dtype):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(n_rows, n_columns))
    if kind == "blobs":
        X = blobs(n_rows, n_columns, k + 7)[0]
    elif kind == "binary":
        X = np.round(X * (3 if n_columns == 3 else 0.5))
    elif kind == "heavy tails":
        X = rng.standard_cauchy(size=X.shape)
    elif kind == "far groups":
        X[::2] += 1e5
    X = X.astype(dtype)
    start = rng.permutation(np.unique(X[:200], axis=0))[:k]
    labels, centers = naive.lloyd(X, start, 4)
    model = fit_from(X, start, max_iter=4)
    np.testing.assert_allclose(model.cluster_centers_, centers, rtol=1e-6, atol=1e-9)
    if dtype is np.float32:  # The labels are those of the rounded centres.
        labels = naive.squared_distances(X, model.cluster_centers_).argmin(axis=1)
    np.testing.assert_array_equal(model.labels_, labels)
    np.testing.assert_array_equal(model.predict(X), labels)


@pytest.mark.parametrize("tol", [0, 1e-4, 1e-2])
@pytest.mark.parametrize("n_rows", [500, 60_000])
def test_iterations_and_tol_mean_what_they_do_in_scikit_learn(tol, n_rows):
    X = np.random.default_rng(0).normal(size=(n_rows, 3)) * [1, 2, 3] + 50
    expected = Reference(12, init=X[:12], n_init=1, tol=tol).fit(X)
    model = fit_from(X, X[:12], tol=tol)
    assert model.n_iter_ == expected.n_iter_
    np.testing.assert_array_equal(model.labels_, expected.labels_)


@pytest.mark.parametrize("max_iter", [1, 300])
def test_an_empty_cluster_takes_the_costliest_row(max_iter):
    X = np.array([0, 1, 10, 11, 20, 21.0])[:, None]
    model = fit_from(X, [[0], [15], [1000]], max_iter=max_iter)
    assert model.labels_.tolist() == [0, 0, 1, 1, 2, 2]
    assert max_iter == 1 or model.inertia_ == 1.5


@given(seed=st.integers(0, 2**32), k=st.integers(2, 12), max_iter=st.integers(1, 5))
def test_no_cluster_is_left_empty_from_any_start(seed, k, max_iter):
    rng = np.random.default_rng(seed)
    X = np.concatenate([np.arange(12), rng.integers(3, size=40)])[:, None] / 10
    model = fit_from(X, rng.choice([-50.0, 0.0, 1e300], size=(k, 1)), max_iter=max_iter)
    assert len(np.unique(model.labels_)) == k
    np.testing.assert_array_equal(model.labels_, model.predict(X))


def test_a_huge_row_that_passes_through_a_cluster_leaves_no_trace():
    X = np.array([0.1, 0.2, 0.3, 5.1, 5.2, 1e30])[:, None]
    model = fit_from(X, [[0.0], [5.0], [0.25]])
    for label, center in enumerate(model.cluster_centers_):
        assert center == pytest.approx(X[model.labels_ == label].mean(), rel=1e-15)
    assert model.inertia_ < 0.03
