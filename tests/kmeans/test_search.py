import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans as Reference

from densemeans import KMeans
from tests.datasets import blobs, public
from tests.naive import kmeans as naive


@pytest.mark.parametrize("seed", range(4))
def test_each_level_of_search_lowers_j_and_the_default_beats_restarts(seed):
    X = blobs(2000, 2 + seed, 60, spread=6, seed=seed)[0]
    off, auto, thorough = (
        KMeans(40, search=s).fit(X).inertia_ for s in ("off", "auto", "thorough")
    )
    assert thorough <= auto < off
    assert auto < Reference(40, n_init=10, random_state=0).fit(X).inertia_


def test_thorough_searches_after_any_seeding_and_auto_does_not():
    X = blobs(1000, 2, 10, spread=30)[0]
    start = X[np.argsort(X[:, 0])[:10]]
    own = KMeans(10, init=start, tol=0).fit(X).inertia_
    assert KMeans(10, init=start, search="off", tol=0).fit(X).inertia_ == own
    assert KMeans(10, init=start, search="thorough").fit(X).inertia_ < own / 2


def test_no_single_row_can_move_with_gain_after_the_search():
    X = np.random.default_rng(0).normal(size=(120, 6))
    model = KMeans(10).fit(X)
    sizes, labels = model.cluster_sizes_, model.labels_
    distances = naive.squared_distances(X, model.cluster_centers_)
    leave = distances[np.arange(120), labels] * sizes[labels] / np.maximum(sizes[labels] - 1, 1)
    enter = np.where(np.eye(10)[labels], np.inf, distances * sizes / (sizes + 1))
    assert (leave - enter.min(axis=1)).max() < 1e-4 * model.inertia_


def test_thorough_reaches_the_best_known_values_on_iris(data_dir):
    X, known = public(data_dir, "uci/iris_fisher")[0], pd.read_csv(data_dir / "best_known.csv")
    for _, k, best in known[known.data == "uci/iris_fisher"].itertuples(index=False):
        assert KMeans(k, search="thorough").fit(X).inertia_ <= best * 1.001


@pytest.mark.parametrize("search", ["auto", "quick"])
def test_wide_rows_ignore_row_order_and_end_with_exact_labels(search):
    X = blobs(9000, 500, 150, spread=0.3)[0].astype(np.float32)
    first, second = (KMeans(130, search=search).fit(rows) for rows in (X, X[::-1]))
    np.testing.assert_array_equal(first.labels_, second.labels_[::-1])
    np.testing.assert_array_equal(first.labels_, first.transform(X).argmin(axis=1))
    plain = KMeans(130, search="off", max_iter=300 if search == "auto" else 1).fit(X)
    assert first.inertia_ < plain.inertia_ * (1 if search == "auto" else 1.02)


def test_with_tol_zero_the_search_ends_on_the_means_of_its_clusters():
    X = np.random.default_rng(0).normal(size=(30_000, 40))
    model = KMeans(12, tol=0, max_iter=5000).fit(X)
    means = [X[model.labels_ == c].mean(axis=0) for c in range(12)]
    np.testing.assert_allclose(model.cluster_centers_, means, atol=1e-12)
    np.testing.assert_array_equal(model.labels_, model.predict(X))
