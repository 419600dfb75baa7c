"""DBSCAN and HDBSCAN by direction."""

import numpy as np
import pandas as pd
import pytest
from sklearn import cluster

from densemeans import DBSCAN, HDBSCAN, InputError, load, save
from tests.cli.running import run
from tests.datasets import blobs, same_partition

MODELS = [
    DBSCAN(0.02, metric="cosine"),
    DBSCAN(metric="cosine"),
    HDBSCAN(15, metric="cosine"),
]


def rays(width=8, seed=0, spread=8.0):
    """Blobs whose rows are stretched to all lengths."""
    X, y = blobs(400, width, 4, spread=spread, seed=seed)
    return X * np.exp(np.random.default_rng(seed).normal(size=(400, 1))), y


@pytest.mark.parametrize(("width", "eps"), [(2, 1e-4), (8, 0.006), (70, 0.013), (3, 1.5), (3, 0.0)])
def test_dbscan_equals_scikit_learns(width, eps):
    X = rays(width)[0]
    ours = DBSCAN(eps, metric="cosine").fit(X)
    theirs = cluster.DBSCAN(eps or 1e-15, metric="cosine").fit(X)
    cores = theirs.core_sample_indices_
    np.testing.assert_array_equal(ours.core_sample_indices_, cores)
    np.testing.assert_array_equal(ours.components_, theirs.components_)
    np.testing.assert_array_equal(ours.labels_ < 0, theirs.labels_ < 0)
    assert same_partition(ours.labels_[cores], theirs.labels_[cores]) and ours.eps_ == eps
    np.testing.assert_array_equal(ours.predict(X), ours.labels_)


@pytest.mark.parametrize("seed", range(3))
def test_hdbscan_equals_scikit_learns(seed):
    X = rays(3, seed, 3.0)[0]
    # With one sample, no two edges tie.
    options = {"min_samples": 1, "metric": "cosine"}
    ours, theirs = HDBSCAN(8, **options).fit(X), cluster.HDBSCAN(8, copy=True, **options).fit(X)
    assert same_partition(ours.labels_, theirs.labels_)
    np.testing.assert_allclose(ours.probabilities_, theirs.probabilities_, atol=1e-6)
    assert same_partition(ours.dbscan_clustering(0.001), theirs.dbscan_clustering(0.001))


def test_the_chosen_eps_is_a_cosine_distance():
    X, y = rays()
    model = DBSCAN(metric="cosine").fit(X)
    assert same_partition(model.labels_[model.labels_ >= 0], y[model.labels_ >= 0])
    for again in DBSCAN, cluster.DBSCAN:
        assert same_partition(again(model.eps_, metric="cosine").fit_predict(X), model.labels_)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_saved_model_predicts_by_direction(model, tmp_path):
    X = rays()[0].astype(np.float32)
    save(model.fit(X), tmp_path / "model.dm")
    assert model.n_clusters_ == 4
    np.testing.assert_array_equal(load(tmp_path / "model.dm").predict(X * 2**40), model.labels_)


@pytest.mark.parametrize("model", [*MODELS, DBSCAN(0.9, metric="cosine")], ids=repr)
def test_rows_of_zeros_are_noise_and_change_nothing(model):
    X = rays()[0]
    expected, sizes = np.r_[model.fit_predict(X), [-1] * 30], model.cluster_sizes_
    X = np.r_[X, np.zeros((30, 8))]
    np.testing.assert_array_equal(model.fit_predict(X), expected)
    np.testing.assert_array_equal(model.predict(X), expected)
    np.testing.assert_array_equal(model.cluster_sizes_, sizes)
    with pytest.raises(InputError, match="every row is all zeros"):
        model.fit(0 * X)
    X[7, 2] = np.inf
    with pytest.raises(InputError, match="row 7, column 2"):
        model.fit(X)


@pytest.mark.parametrize("method", ["dbscan", "hdbscan"])
def test_the_command_takes_the_metric(method, tmp_path):
    X, y = rays()
    table, out = tmp_path / "rays.csv", tmp_path / "out.csv"
    pd.DataFrame(X).add_prefix("e").to_csv(table, index=False)
    options = "--method", method, "--metric", "cosine", "--min-samples", "10"
    run("fit", table, *options, "-o", out, "--report", tmp_path / "report.html")
    labels = pd.read_csv(out).cluster.to_numpy()
    assert (labels >= 0).mean() > 0.95 and same_partition(labels[labels >= 0], y[labels >= 0])
