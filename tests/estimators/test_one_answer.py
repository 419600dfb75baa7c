"""Row order, weights against copies, dtype and runner change no label, on any path of a fit."""

from collections import Counter
from itertools import cycle

import dask.array as da
import numpy as np
import pytest
from scipy import sparse

from densemeans import InputError, KMeans
from densemeans.engine.files import FileRows
from densemeans.estimators.methods import METHODS
from densemeans.kmeans import fit, greedy, search
from densemeans.kmeans.large import fit as large
from densemeans.kmeans.large import lists, pools
from tests.datasets import blobs, same_partition

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def unclustered(n_rows, n_columns):
    """One cloud, in which the least change of path ends elsewhere. Float32 holds it exactly."""
    rows = np.random.default_rng(0).normal(size=(n_rows, n_columns))
    return (rows / np.sqrt(np.arange(1, n_columns + 1))).astype(np.float32).astype(np.float64)


def differences(make, X, runners=True):
    """How many labels change under each way of giving the same rows."""

    def labels(rows, **options):
        return np.asarray(make().fit(rows, **options).labels_)

    rng = np.random.default_rng(1)
    order, weights, usual = rng.permutation(len(X)), rng.integers(3, size=len(X)), labels(X)
    far = X * np.where(weights == 0, 8, 1)[:, None]  # A row of no weight may lie anywhere.
    weighted = labels(far, sample_weight=weights)
    pairs = {
        "order": (labels(X[order]), usual[order]),
        "dtype": (labels(X.astype(np.float32)), usual),
        "copies": (labels(X.repeat(weights, axis=0)), weighted.repeat(weights)),
    }
    if runners:
        pairs["file"] = labels(FileRows([far[:77], far[77:]]), sample_weight=weights), weighted
        pairs["dask"] = labels(da.from_array(X, chunks=(len(X) // 3 + 1, -1))), usual
    return +Counter({way: np.count_nonzero(a != b) for way, (a, b) in pairs.items()})


@pytest.fixture
def reached(monkeypatch):
    """The branches of the search that have run."""
    seen = set()

    def watch(owner, name):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, **k: seen.add(name) or original(*a, **k))

    for name in ("evolve", "sample_around", "rough_centers"):
        watch(fit, name)
    for owner, name in (search.Search, "shake"), (search, "move_rows"), (greedy, "sketch"):
        watch(owner, name)
    watch(search.Search, "improve")
    return seen


@pytest.mark.parametrize(
    ("shape", "k", "options", "branch"),
    [
        ((700, 20), 5, {}, "move_rows"),
        ((30_000, 12), 10, {}, "improve"),
        ((17_000, 256), 20, {}, "improve"),
        ((17_000, 256), 20, {"metric": "cosine"}, "improve"),
        ((9000, 500), 150, {}, "shake"),
        ((600, 2100), 5, {}, "sketch"),
        ((40_000, 40), 40, {"search": "quick"}, "rough_centers"),
        ((900, 10), 4, {"search": "thorough"}, "evolve"),
    ],
)
def test_k_means_on_each_branch(reached, shape, k, options, branch):
    assert not differences(lambda: KMeans(k, **options), unclustered(*shape))
    assert branch in reached


@pytest.mark.parametrize(
    ("shape", "options", "sampled"),
    [
        ((2500, 3), {}, False),
        ((2000, 50), {"metric": "cosine"}, False),
        ((2500, 12), {}, True),
        ((2500, 50), {"search": "quick"}, True),
    ],
)
def test_k_means_with_large_k(monkeypatch, shape, options, sampled):
    monkeypatch.setattr(large, "_MOST_FACTOR", 1)
    if sampled:
        monkeypatch.setattr(large, "_ROWS_PER_CLUSTER", 1)
        monkeypatch.setattr(large, "_FEWEST_PER_CLUSTER", 2)
        for module in lists, pools:
            monkeypatch.setattr(module, "POOL_SIZE", 300)
    threads = cycle([1, 2, 3])
    make = lambda: KMeans(large.LARGE_K, n_jobs=next(threads), **options)  # noqa: E731
    assert not differences(make, unclustered(*shape))


def test_k_means_after_a_second_sample(reached, monkeypatch):
    monkeypatch.setattr(fit, "_HIDDEN_SHARE", -1.0)
    assert not differences(lambda: KMeans(10), unclustered(30_000, 12))
    assert "sample_around" in reached


def test_the_choice_of_k():
    assert not differences(lambda: KMeans("auto"), unclustered(9000, 10))


@pytest.mark.parametrize("method", [name for name in METHODS if name != "kmeans"])
@pytest.mark.parametrize("tails", [1, 3])
def test_the_other_methods(method, tails):
    kind, X = METHODS[method].estimator_class, unclustered(3000, 6) ** tails
    make = kind if method in ("dbscan", "hdbscan", "dbik") else lambda: kind(5)
    runners = method in ("fcm", "weighted-fcm", "kfcm", "pcm", "kpcm", "dbik")
    assert not differences(make, X.astype(np.float32).astype(np.float64), runners)


@pytest.mark.parametrize("options", [{}, {"metric": "cosine"}, {"search": "quick"}])
def test_sparse_rows(options):
    X = sparse.random_array((3000, 900), density=0.1, format="csr", dtype="f4", random_state=0)
    weights = np.random.default_rng(0).integers(3, size=3000)
    weighted = KMeans(6, **options).fit(X, sample_weight=weights).labels_.repeat(weights)
    copies = X[np.arange(3000).repeat(weights)[::-1]].astype(np.float64)
    np.testing.assert_array_equal(KMeans(6, **options).fit(copies).labels_[::-1], weighted)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_rows_of_no_weight_get_their_nearest_centres(metric):
    X, weights = unclustered(3000, 64), np.arange(3000) % 3
    X[weights == 0] *= 1024
    model = KMeans(40, metric=metric).fit(X, sample_weight=weights)
    np.testing.assert_array_equal(model.labels_, model.transform(X).argmin(axis=1))
    assert model.inertia_ == pytest.approx(-model.score(X, sample_weight=weights), rel=1e-12)


@pytest.mark.parametrize("method", ["kmeans", "fcm"])
@pytest.mark.parametrize("far", [1e20, 1e30, 1e100, 1e200])
def test_beside_one_far_row_the_others_are_parted_or_refused(method, far):
    X, y = blobs(300, 2, 4, spread=100)
    X[0] = far
    if far < 1e50:
        assert same_partition(METHODS[method].estimator_class(5).fit_predict(X)[1:], y[1:])
    else:
        with pytest.raises(InputError, match=r"column \d runs from .* to 1e\+[12]00"):
            METHODS[method].estimator_class(5).fit(X)


def test_values_that_span_many_powers_of_ten_are_not_refused():
    X = 10.0 ** -np.random.default_rng(0).uniform(0, 300, (5000, 1))
    assert KMeans(4).fit(X).n_clusters_ == 4
