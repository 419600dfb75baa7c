import numpy as np
import pytest
from sklearn.metrics import calinski_harabasz_score, silhouette_score

from densemeans import KMeans
from tests.datasets import blobs, public, three_blobs

rng = np.random.default_rng(0)


@pytest.mark.parametrize("name", ["s1", "s2", "a1", "a2", "a3", "r15", "d31", "unbalance"])
def test_finds_the_published_number_of_clusters(data_dir, name):
    X, y = public(data_dir, f"sipu/{name}")
    model = KMeans("auto").fit(X)
    assert model.n_clusters_ == y.nunique()
    assert model.selection_.clarity.clear


@pytest.mark.parametrize(
    "X",
    [
        rng.random((2000, 2)),
        rng.random((60, 2)),
        rng.random((500, 1)),
        rng.random((30_000, 8)),
        rng.normal(size=(2000, 2)),
        rng.normal(size=(300, 20)),
        rng.normal(size=(1000, 3)) @ [[3, 3, 3], [0, 1, 0], [0, 0, 1]],
        rng.exponential(size=(2000, 3)),
    ],
)
def test_data_without_groups_are_called_so(X):
    model = KMeans("auto").fit(X)
    assert not model.selection_.clarity.clear
    assert 2 <= model.n_clusters_ <= 10


@pytest.mark.parametrize("n_columns", [1, 2, 5])
def test_groups_that_one_column_shows_are_clear(n_columns):
    X = np.random.default_rng(1).normal(size=(600, n_columns))
    X[:, 0] += 10 * (np.arange(600) % 3)
    selection = KMeans("auto").fit(X).selection_
    assert selection.n_clusters == 3
    assert selection.clarity.clear


def test_scores_equal_scikit_learns():
    B, y = three_blobs()
    X, labels = np.vstack([B, B[:40]]), np.concatenate([y, y[:40]])
    selection = KMeans("auto").fit(X).selection_
    assert selection.silhouettes[1] == pytest.approx(silhouette_score(X, labels))
    assert selection.calinski_harabasz[1] == pytest.approx(calinski_harabasz_score(X, labels))
    assert selection.runner_up not in (None, 3)


def test_row_order_does_not_change_the_scores():
    X = blobs(20_000, 4, 6, spread=3)[0]
    first, second = (KMeans("auto").fit(rows).selection_ for rows in (X, X[::-1]))
    np.testing.assert_array_equal(first.silhouettes, second.silhouettes)


@pytest.mark.parametrize(
    ("rows", "k"), [([1.0], 1), ([1.0] * 9, 1), ([1, 2], 2), ([1, 5, 9] * 20, 3)]
)
def test_tiny_tables(rows, k):
    assert KMeans("auto").fit(np.array(rows)[:, None]).n_clusters_ == k


@pytest.mark.parametrize("n_blobs", [1, 4])
def test_very_wide_rows_are_judged_rightly(n_blobs):
    X, _ = blobs(200, 1100, n_blobs, spread=0.7)
    selection = KMeans("auto").fit(X).selection_
    assert selection.clarity.clear == (n_blobs > 1)
    assert n_blobs in (1, selection.n_clusters)


def test_groups_too_small_for_a_valley_are_counted():
    X = np.random.default_rng(0).normal(size=(48, 12)) + 30 * np.eye(12).repeat(4, axis=0)
    assert KMeans("auto").fit(X).n_clusters_ == 12


def test_groups_within_two_far_families_are_counted():
    y = np.arange(600) % 6
    X = np.random.default_rng(0).normal(size=(600, 2)) + np.c_[200 * (y % 2), 9 * (y // 2)]
    assert KMeans("auto").fit(X).n_clusters_ == 6
