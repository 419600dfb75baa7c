import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import cluster
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from densemeans import InputError, KMeans, initial_centers
from densemeans.engine.progress import listening
from densemeans.seeding import oicm
from densemeans.seeding.methods import NAMES
from densemeans.seeding.pool import Limits
from tests.datasets import blobs, same_partition, three_blobs
from tests.naive.seeding import METHODS

each_method = pytest.mark.parametrize("method", METHODS)


def random_case(seed):
    rng = np.random.default_rng(seed)
    n_rows, n_columns = rng.integers(25, 110), rng.choice([1, 2, 3, 9, 20])
    X = blobs(n_rows, n_columns, rng.integers(1, 6), rng.choice([1, 4, 30]), seed)[0]
    return X * rng.uniform(0.2, 5, n_columns), int(rng.integers(1, 8))


@each_method
@pytest.mark.parametrize("seed", range(12))
def test_a_method_equals_its_naive_version(method, seed):
    X, k = random_case(seed)
    if seed % 3 == 0:
        X = X.repeat(np.random.default_rng(seed).integers(1, 3, len(X)), axis=0)
    np.testing.assert_allclose(initial_centers(X, k, method), METHODS[method](X, k), atol=1e-9)


@pytest.mark.parametrize("method", [name for name in METHODS if name != "global"])
def test_a_method_equals_its_naive_version_over_many_tiles(method):
    X = blobs(500, 2, 12, spread=15)[0]
    np.testing.assert_allclose(initial_centers(X, 12, method), METHODS[method](X, 12), atol=1e-9)


@pytest.mark.parametrize("method", ["oicm", "cao"])
def test_the_farthest_rows_are_added_when_no_radius_gives_enough(method):
    X = blobs(60, 2, 2, spread=1e4)[0]
    np.testing.assert_array_equal(initial_centers(X, 6, method), METHODS[method](X, 6))


@pytest.mark.parametrize("method", ["max-min", "max-product"])
@pytest.mark.parametrize(
    "options", [{"eps": 1.5}, {"min_samples": 9}, {"eps": 0.3, "min_samples": 50}], ids=str
)
def test_the_dense_set_follows_its_options_and_widens_if_too_small(method, options):
    X = blobs(120, 2, 4)[0]
    expected = METHODS[method](X, 5, **options)
    np.testing.assert_array_equal(initial_centers(X, 5, method, **options), expected)


@pytest.mark.parametrize("method", [name for name in METHODS if "global" not in name])
def test_ties_on_a_grid_go_to_the_smallest_row(method):
    X = np.random.default_rng(0).permutation(np.indices((9, 9)).reshape(2, -1).T).astype(float)
    np.testing.assert_allclose(initial_centers(X, 4, method), METHODS[method](X, 4))


@each_method
def test_weights_act_as_repeats_in_any_order_and_on_any_threads(method):
    rng = np.random.default_rng(0)
    X = blobs(90, 3, 4, spread=3)[0].round(1)
    weights = rng.integers(4, size=len(X))
    repeated = rng.permutation(X.repeat(weights, axis=0))
    np.testing.assert_array_equal(
        initial_centers(X, 5, method, sample_weight=weights, n_jobs=1),
        initial_centers(repeated, 5, method, n_jobs=3),
    )


@each_method
@pytest.mark.parametrize("unit", [1e-200, 1e90])
def test_tiny_and_huge_weights_give_distinct_centres(method, unit):
    X = three_blobs()[0]
    weights = np.random.default_rng(0).uniform(0.1, 1, len(X)) * unit
    centers = initial_centers(X, 3, method, sample_weight=weights)
    assert np.isfinite(centers).all() and len(np.unique(centers, axis=0)) == 3


CHANGES = {
    "tiny": lambda X: X * 1e-170,
    "huge": lambda X: X * 1e150,
    "far": lambda X: X + 1e9,
    "far float32": lambda X: (X + 1e5).astype(np.float32),
    "constant column": lambda X: np.c_[np.full(len(X), 1.7e12), X],
    "tiny beside a huge constant": lambda X: np.c_[X * 1e-170, np.full(len(X), 1e200)],
}


@each_method
@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.filterwarnings("error")
def test_units_and_offsets_do_not_change_the_partition(method, change):
    X, y = three_blobs()
    assert same_partition(KMeans(3, init=method).fit(CHANGES[change](X)).labels_, y)


@each_method
@pytest.mark.parametrize("k", [1, 7, 19, 20])
@pytest.mark.filterwarnings("error")
def test_centres_are_distinct_among_heavy_duplicates_and_near_twins(method, k):
    X = np.r_[np.zeros((500, 2)), np.full((40, 2), 1e-300), blobs(17, 2, 2)[0], [[1e9, 0]]]
    centers = initial_centers(X, k, method)
    assert centers.shape == (k, 2) and len(np.unique(centers, axis=0)) == k


@pytest.mark.parametrize("method", [name for name in METHODS if name != "global"])
def test_three_hundred_centres_are_distinct(method):
    assert len(np.unique(initial_centers(blobs(400, 2, 3)[0], 300, method), axis=0)) == 300


@pytest.mark.parametrize("method", NAMES)
def test_too_few_distinct_rows_come_back_with_a_warning(method):
    with pytest.warns(ConvergenceWarning, match="only 3 distinct"):
        centers = initial_centers(np.arange(99)[:, None] % 3, 5, method)
    assert sorted(centers.ravel()) == [0, 1, 2]


@each_method
def test_a_coreset_of_many_rows_finds_every_blob_in_any_order(method):
    X, y = blobs(110_000, 4, 3, spread=30)
    centers = initial_centers(X, 3, method)
    np.testing.assert_array_equal(centers, initial_centers(X[::-1], 3, method))
    assert same_partition(KMeans(3, init=centers).fit(X).labels_, y)


def test_exact_overrides_the_coreset(monkeypatch):
    X = blobs(600, 2, 3)[0]
    expected = METHODS["oicm"](X, 3)
    monkeypatch.setattr(oicm, "_LIMITS", Limits(100, 50, 1000))
    assert not np.array_equal(initial_centers(X, 3, "oicm"), expected)
    np.testing.assert_array_equal(initial_centers(X, 3, "oicm", exact=True), expected)


def test_work_beyond_reason_is_refused_with_what_to_use():
    X = blobs(300_000, 2, 3)[0]
    with pytest.raises(InputError, match="leave out exact=True"):
        initial_centers(X, 20, "global", exact=True)
    with pytest.raises(InputError, match="use the 'density' seeding"):
        KMeans(2000, init="global").fit(X)


@each_method
def test_a_seeding_reports_progress_where_it_can_be_interrupted(method):
    def interrupt(stage, done, total):
        if stage == "Seeding":
            raise KeyboardInterrupt

    with listening(interrupt), pytest.raises(KeyboardInterrupt):
        initial_centers(three_blobs()[0], 3, method)


@pytest.mark.parametrize("method", NAMES)
def test_kmeans_starts_from_the_same_centres(method):
    X = three_blobs()[0].astype(np.float32)
    centers = initial_centers(X, 3, method, random_state=4)
    model = KMeans(3, init=method, n_init=1, random_state=4).fit(X)
    np.testing.assert_array_equal(model.initial_centers_, centers, strict=True)


@pytest.mark.parametrize("estimator", [KMeans, cluster.KMeans])
@pytest.mark.parametrize("method", NAMES)
def test_a_bound_method_is_an_init_for_both_kmeans(estimator, method):
    X = blobs(100, 2, 4, spread=2)[0]
    options = {"min_samples": 6} if method.startswith("max") else {}
    init = partial(initial_centers, method=method, **options)
    model = estimator(4, init=init, n_init=1, random_state=0, tol=0)
    model = pickle.loads(pickle.dumps(clone(model))).fit(X)
    start = init(X, 4, random_state=0)
    if method not in ("density", "k-means++", "random"):  # Their draws follow the rows' values.
        assert model.inertia_ == pytest.approx(KMeans(4, init=start, tol=0).fit(X).inertia_)
    assert len(set(model.labels_)) == 4


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("oicn", {}, "no seeding called 'oicn'"),
        ("oicm", {"eps": 1}, "no option 'eps'; its options are: exact"),
        ("random", {"rng": 1}, "its options are: none"),
        ("max-min", {"eps": -1}, "eps must be a number"),
        ("max-min", {"min_samples": 0}, "min_samples must be a whole number"),
        ("cao", {"exact": "no"}, "True or False"),
    ],
)
def test_bad_options_are_named(method, options, message):
    with pytest.raises(InputError, match=message):
        initial_centers(three_blobs()[0], 3, method, **options)


def test_bad_rows_are_named():
    with pytest.raises(InputError, match="row 1, column 'b'"):
        initial_centers(pd.DataFrame({"a": [1, 2, 3], "b": [1, None, 3]}), 2, "oicm")
    with pytest.raises(InputError, match="3 clusters cannot be made from 2 rows"):
        initial_centers([[1], [2]], 3, "oicm")


@pytest.mark.parametrize("method", ["oicm", "closest-pair", "modified-global"])
def test_dask_chunks_give_the_centres_of_the_array(method):
    array = pytest.importorskip("dask.array")
    X = blobs(300, 3, 4)[0]
    np.testing.assert_array_equal(
        initial_centers(array.from_array(X, chunks=(70, 3)), 4, method),
        initial_centers(X, 4, method),
    )


def test_sparse_rows_are_seeded_by_the_default_and_refused_by_the_papers_methods():
    X = sparse.random_array((50, 9), density=0.5, format="csr", random_state=0)
    np.testing.assert_array_equal(initial_centers(X, 3), KMeans(3).fit(X).initial_centers_)
    with pytest.raises(InputError, match="needs dense rows"):
        initial_centers(X, 3, "oicm")
