import multiprocessing
import signal
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import cluster
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from densemeans import DBSCAN, InputError, TablePreparer, load, report, save
from densemeans.engine.rows import Rows
from tests.datasets import blobs, same_partition, three_blobs
from tests.naive import dbscan as naive
from tests.naive.neighbors import squared_distances

B, Y = three_blobs()


@st.composite
def problems(draw):
    """Rows on a grid, coarse enough at times for copies, and a radius that some pair lies on."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    n, width = rng.choice([1, 5, 33, 200, 900]), rng.choice([1, 2, 3, 8, 33, 170])
    X = blobs(n, width, rng.integers(1, 9), seed=rng.integers(99))[0]
    grid = rng.choice([0.25, 1, 4, 2**17])
    X = (X * grid).round() / grid
    reach = np.sort(squared_distances(X, X[:9]), axis=1)[:, min(rng.choice([1, 4, 30, 300]), n - 1)]
    eps = max(np.sqrt(rng.choice(reach)), 0.125)
    weights = rng.integers(1, 4, n) / rng.choice([1, 4]) if rng.random() < 0.4 else np.ones(n)
    return X, eps, int(rng.choice([1, 2, 5, 12, 80])), weights


@settings(max_examples=150)
@given(problems())
def test_core_rows_and_their_partition_equal_scikit_learns(problem):
    X, eps, min_samples, weights = problem
    ours = DBSCAN(eps, min_samples=min_samples).fit(X, sample_weight=weights)
    theirs = cluster.DBSCAN(eps, min_samples=min_samples, algorithm="brute")
    cores = theirs.fit(X, sample_weight=weights).core_sample_indices_
    np.testing.assert_array_equal(ours.core_sample_indices_, cores)
    np.testing.assert_array_equal(ours.components_, theirs.components_)
    np.testing.assert_array_equal(ours.labels_ < 0, theirs.labels_ < 0)
    assert same_partition(ours.labels_[cores], theirs.labels_[cores])


@settings(max_examples=150)
@given(problems())
def test_every_label_follows_the_rule_in_any_order_and_at_predict(problem):
    X, eps, min_samples, weights = problem
    weights[1::7] = 0
    expected = naive.dbscan(X, eps, min_samples, weights)[0]
    order = np.random.default_rng(0).permutation(len(X))
    model = DBSCAN(eps, min_samples=min_samples).fit(X[order], sample_weight=weights[order])
    np.testing.assert_array_equal(model.labels_, expected[order])
    np.testing.assert_array_equal(model.predict(X), expected)


@pytest.mark.parametrize(("width", "eps"), [(2, 0.06), (3, 0.25), (8, 1.5), (32, 5.3), (64, 8.4)])
def test_many_rows_on_many_threads_equal_scikit_learns(width, eps):
    X = blobs(12_000, width, 4)[0]
    ours, theirs = DBSCAN(eps, n_jobs=8).fit(X), cluster.DBSCAN(eps).fit(X)
    cores = theirs.core_sample_indices_
    assert 1000 < len(cores) < 11_000
    np.testing.assert_array_equal(ours.core_sample_indices_, cores)
    np.testing.assert_array_equal(ours.labels_ < 0, theirs.labels_ < 0)
    assert same_partition(ours.labels_[cores], theirs.labels_[cores])


@pytest.mark.parametrize("eps", [0.1, 0.2, 0.3, 0.5])
def test_decimal_ties_round_as_in_scikit_learns_tree(eps):
    X = blobs(3000, 3, 3, spread=2)[0].round(1)
    ours, theirs = DBSCAN(eps, min_samples=3).fit(X), cluster.DBSCAN(eps, min_samples=3).fit(X)
    cores = theirs.core_sample_indices_
    np.testing.assert_array_equal(ours.core_sample_indices_, cores)
    assert same_partition(ours.labels_[cores], theirs.labels_[cores])


@parametrize_with_checks([DBSCAN(), DBSCAN(0.5)])
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("X", "unit"),
    [
        (B + 1e9, 1),
        ((B + 1e5).astype(np.float32), 1),
        (np.column_stack([B, np.full(150, 1.7e12)]), 1),
        (B * 1e-170, 1e-170),
        (B * 1e150, 1e150),
    ],
)
def test_offset_and_scale_change_nothing(X, unit):
    model = DBSCAN(1.5 * unit).fit(X)
    assert same_partition(model.labels_, Y)
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    assert DBSCAN().fit(X).eps_ / unit == pytest.approx(DBSCAN().fit(B).eps_, rel=0.1)


def fit_crowd(n_jobs=None):
    model = DBSCAN(n_jobs=n_jobs).fit(blobs(20_000, 2, 6)[0])
    return model.eps_, model.labels_.tobytes(), model.core_sample_indices_.tobytes()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_forks_and_concurrent_fits_give_the_same_bits():
    expected = fit_crowd(1)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(fit_crowd, [2, 8, None])) == [expected] * 3
    if "fork" in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.apply_async(fit_crowd).get(60) == expected


def test_the_chosen_radius_ignores_the_order_of_rows():
    X = blobs(25_000, 2, 6)[0].round(2)
    model, mirrored = DBSCAN().fit(X), DBSCAN().fit(X[::-1])
    assert model.eps_ == mirrored.eps_
    np.testing.assert_array_equal(model.labels_, mirrored.labels_[::-1])


@pytest.mark.parametrize("eps", [0.2, "auto"])
def test_whole_weights_act_as_copies_and_zero_as_absence(eps):
    weights = np.random.default_rng(1).integers(4, size=150)
    weighted = DBSCAN(eps).fit(B, sample_weight=weights)
    repeated = DBSCAN(eps).fit(B.repeat(weights, axis=0))
    np.testing.assert_array_equal(weighted.labels_.repeat(weights), repeated.labels_)
    np.testing.assert_array_equal(weighted.cluster_sizes_, repeated.cluster_sizes_)
    np.testing.assert_array_equal(weighted.labels_, repeated.predict(B))


def test_ten_tenths_make_a_core_row():
    model = DBSCAN(1, min_samples=1).fit(np.zeros((10, 1)), sample_weight=np.full(10, 0.1))
    assert model.n_clusters_ == 1


def test_light_weights_widen_the_chosen_radius():
    assert DBSCAN().fit(B, sample_weight=np.full(150, 0.25)).eps_ == (
        DBSCAN(min_samples=20).fit(B).eps_
    )


@pytest.mark.parametrize("seed", range(5))
def test_a_border_row_joins_its_nearest_core_row(seed):
    x = np.random.default_rng(seed).permutation([0, 1, 2, 3, 12, 20, 23, 24, 25])
    model = DBSCAN(9, min_samples=4).fit(x[:, None])
    np.testing.assert_array_equal(model.labels_, x < 12)
    assert 12 not in model.components_


def test_memory_does_not_grow_with_the_radius():
    X = np.random.default_rng(0).random((30_000, 2))
    DBSCAN(0.3).fit(B)
    tracemalloc.start()
    try:
        model = DBSCAN(0.3).fit(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert model.cluster_sizes_.tolist() == [30_000]
    assert peak < 20e6


def test_the_chosen_radius_finds_moons_in_spite_of_a_far_row():
    X, y = make_moons(3000, noise=0.05, random_state=0)
    model = DBSCAN().fit(np.vstack([X, [1e6, 1e6]]))
    assert model.labels_[-1] == -1
    assert adjusted_rand_score(y, model.labels_[:-1]) > 0.9


def planted(sizes, gap, width=2, seed=0):
    """Unit Gaussian blobs in a row."""
    y = np.arange(len(sizes)).repeat(sizes)
    X = np.random.default_rng(seed).normal(size=(len(y), width))
    X[:, 0] += gap * y
    return X, y


@pytest.mark.parametrize(
    ("sizes", "width"),
    [([2000, 20, 20], 2), ([2000, 20, 20], 70), ([30_000] * 3, 2), ([30_000, 30, 30], 2)],
)
def test_the_chosen_radius_finds_every_far_blob_and_no_specks(sizes, width):
    X, y = planted(sizes, 40, width)
    model = DBSCAN().fit(X)
    assert model.n_clusters_ == 3
    assert adjusted_rand_score(y, model.labels_) > 0.9
    np.testing.assert_array_equal(DBSCAN(model.eps_).fit_predict(X), model.labels_)


@pytest.mark.parametrize("seed", range(3))
def test_the_chosen_radius_parts_blobs_that_touch(seed):
    X, y = planted([1500] * 4, 5, seed=seed)
    assert adjusted_rand_score(y, DBSCAN().fit_predict(X)) > 0.75


def test_the_chosen_radius_spans_the_chance_gaps_of_a_curve():
    turns = np.random.default_rng(0).uniform(0, 2 * np.pi, 4000)
    y = np.arange(4000) % 2
    rings = np.c_[np.cos(turns), np.sin(turns)] * (1 + y[:, None])
    assert same_partition(DBSCAN().fit_predict(rings), y)


@pytest.mark.parametrize(("count", "seed"), [(300, 1), (300, 2), (1000, 1), (1000, 2)])
def test_the_chosen_radius_leaves_scattered_rows_as_noise(count, seed):
    scattered = np.random.default_rng(seed).uniform(-15, 15, (count, 2))
    labels = DBSCAN().fit_predict(np.r_[planted([3000], 0)[0], scattered])
    assert (labels[:3000] == 0).mean() > 0.95 and (labels[3000:] < 0).mean() > 0.85


def test_the_chosen_radius_keeps_more_blobs_apart_than_a_sample_shows():
    y = np.arange(900).repeat(25)
    X = np.random.default_rng(0).normal(size=(len(y), 2)) + 12 * np.c_[y // 30, y % 30]
    assert DBSCAN().fit(X).n_clusters_ == 900


@pytest.mark.parametrize(("n_rows", "label"), [(1, -1), (4, -1), (500, 0)])
def test_copies_of_one_row_are_one_cluster_or_noise(n_rows, label):
    model = DBSCAN().fit(np.ones((n_rows, 2)))
    assert set(model.labels_) == {label}
    assert model.predict([[1, 1], [2, 2]]).tolist() == [label, -1]


def test_a_few_very_wide_rows_are_clustered():
    X, y = blobs(20, 3000, 2)
    assert same_partition(DBSCAN(100, min_samples=2).fit_predict(X), y)


def test_every_container_gives_the_same_labels(tmp_path):
    X = (B * 10 + 30).round()
    np.save(tmp_path / "rows.npy", X)
    model, before = DBSCAN(3).fit(X), X.copy()
    for form in (
        np.asfortranarray(X),
        X.repeat(2, axis=1)[:, ::2],
        np.load(tmp_path / "rows.npy", mmap_mode="r"),
        *(X.astype(kind) for kind in (">f8", "uint8", "float32")),
        X.tolist(),
        pd.DataFrame(X).astype("Int64"),
    ):
        np.testing.assert_array_equal(DBSCAN(3).fit_predict(form), model.labels_)
        np.testing.assert_array_equal(model.predict(form), model.labels_)
    np.testing.assert_array_equal(DBSCAN(3).fit_predict(pl.DataFrame(X)), model.labels_)
    assert same_partition(DBSCAN(0.5).fit_predict(B > 5), Y)
    np.testing.assert_array_equal(X, before)


@pytest.mark.parametrize(("cell", "word"), [(np.nan, "NaN"), (np.inf, "infinity"), ("x", "'x'")])
def test_a_bad_cell_is_named(cell, word):
    good = pd.DataFrame(B, columns=["a", "b"])
    bad = good.assign(b=[*B[:7, 1], cell, *B[8:, 1]])
    for call in DBSCAN().fit, DBSCAN().fit(good).predict, DBSCAN(1e-9).fit(good).predict:
        with pytest.raises(InputError, match=f"row 7, column 'b' holds .*{word}"):
            call(bad)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"eps": -1}, "eps must"),
        ({"eps": "knee"}, "eps must"),
        ({"min_samples": 0}, "min_samples must"),
        ({"algorithm": "grid"}, "algorithm must"),
        ({"metric": "precomputed"}, "cosine distance only"),
        ({"metric": "minkowski", "p": 1}, "cosine distance only"),
        ({"metric": "minkowski", "metric_params": {"w": [1, 2]}}, "cosine distance only"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        DBSCAN(**options).fit(B)


def test_negative_weights_and_no_rows_are_refused():
    with pytest.raises(InputError, match="negative"):
        DBSCAN().fit(B, sample_weight=-np.ones(150))
    with pytest.raises(InputError, match="no rows"):
        DBSCAN().fit(B[:0])


def test_scikit_learns_euclidean_options_change_nothing():
    model = DBSCAN(1.5, metric="minkowski", p=2, algorithm="ball_tree", leaf_size=5)
    np.testing.assert_array_equal(model.fit_predict(B), DBSCAN(1.5).fit_predict(B))


def test_a_dask_array_is_refused_before_any_of_it_is_computed():
    array = pytest.importorskip("dask.array")
    X = array.ones((10, 2)).map_blocks(lambda block: 1 / 0, meta=np.ones((0, 2)))
    with pytest.raises(InputError, match="DBSCAN needs all rows in memory"):
        DBSCAN().fit(X)


def test_rows_that_are_not_in_memory_are_refused_unread():
    class Elsewhere(Rows):
        n_rows, n_columns = 10**9, 2
        fold = collect = mapped = None

        def fresh(self):
            return self

    with pytest.raises(InputError, match="in memory"):
        DBSCAN().fit(Elsewhere())


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer signal")
def test_an_interrupt_stops_a_long_fit():
    DBSCAN(1).fit(B)
    X, model = np.random.default_rng(0).random((200_000, 40)), DBSCAN(1)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.4)
        with pytest.raises(KeyboardInterrupt):
            model.fit(X)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert not hasattr(model, "labels_")


@pytest.mark.parametrize("eps", ["auto", 1e-9])
def test_a_saved_pipeline_predicts_and_reports(eps, tmp_path):
    table = pd.DataFrame(B, columns=["width", "height"])
    model = make_pipeline(TablePreparer(), DBSCAN(eps)).fit(table)
    save(model, tmp_path / "model.dm")
    loaded = load(tmp_path / "model.dm")
    np.testing.assert_array_equal(loaded.predict(table), model[-1].labels_)
    report(loaded, table).save(tmp_path / "report.html")
    assert "DBSCAN" in (tmp_path / "report.html").read_text()


def test_a_few_much_repeated_rows_are_each_a_cluster():
    kinds = np.arange(150) % 3
    model = DBSCAN().fit(flags := np.eye(3, 2, dtype=bool)[kinds])
    assert model.cluster_sizes_.tolist() == [50, 50, 50]
    np.testing.assert_array_equal(model.predict(flags), model.labels_)
