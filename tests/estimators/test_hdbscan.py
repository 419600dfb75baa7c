import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn import cluster
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from densemeans import DBSCAN, HDBSCAN, InputError, TablePreparer, load, report, save
from tests.datasets import blobs, same_partition, three_blobs
from tests.naive import hdbscan as naive

B, Y = three_blobs()


def assert_same_clusters(ours, theirs):
    np.testing.assert_array_equal(ours < 0, theirs < 0)
    assert same_partition(ours, theirs)


def scikit_learns(X, **options):
    return cluster.HDBSCAN(copy=True, **options).fit(X)


@pytest.mark.parametrize("seed", range(60))
def test_without_ties_everything_equals_scikit_learns(seed):
    """Edges tie at core distances, which are too short to count for up to two samples."""
    rng = np.random.default_rng(seed)
    X = blobs(300, rng.choice([1, 2, 5, 20]), rng.integers(1, 9), rng.choice([2, 10]), seed)[0]
    options = {
        "min_cluster_size": rng.choice([2, 5, 20, 160]),
        "min_samples": rng.choice([1, 2]),
        "alpha": rng.choice([1, 0.7]),
        "cluster_selection_method": str(rng.choice(["eom", "eom", "leaf"])),
        "allow_single_cluster": seed % 3 == 0,
        "max_cluster_size": rng.choice([None, 40]),
        "store_centers": "both",
    }
    ours = HDBSCAN(**options).fit(X)
    try:
        theirs = scikit_learns(X, **options)
    except KeyError:  # It fails where one cluster is allowed and chosen, but is not the root.
        theirs = scikit_learns(X, **options | {"allow_single_cluster": False})
    assert_same_clusters(ours.labels_, theirs.labels_)
    np.testing.assert_allclose(ours.probabilities_, theirs.probabilities_)
    for own in range(ours.n_clusters_):
        members = ours.labels_ == own
        other = theirs.labels_[members][0]
        np.testing.assert_allclose(ours.centroids_[own], theirs.centroids_[other])
        # Two rows can be equally central.
        medoids = np.array([ours.medoids_[own], theirs.medoids_[other]])
        costs = np.linalg.norm(medoids[:, None] - X[members], axis=2) @ ours.probabilities_[members]
        assert costs[0] == pytest.approx(costs[1])


@pytest.mark.parametrize("method", ["eom", "leaf"])
@pytest.mark.parametrize(
    ("epsilon", "single", "sizes"),
    [
        (0.0, False, [3, 3, 3, 3]),
        (4.0, False, [6, 3, 3]),
        (7.0, False, [6, 6]),
        (99.0, False, [6, 6]),
        (7.0, True, [6, 6]),
        (99.0, True, [12]),
    ],
)
def test_epsilon_undoes_the_splits_below_it(method, epsilon, single, sizes):
    x = np.add.outer([0, 5, 50, 58], [0, 1, 2]).reshape(-1, 1)
    model = HDBSCAN(3, min_samples=1, cluster_selection_epsilon=epsilon)
    model.set_params(cluster_selection_method=method, allow_single_cluster=single)
    assert model.fit(x).cluster_sizes_.tolist() == sizes


@pytest.mark.parametrize("seed", range(30))
def test_with_ties_and_weights_the_labels_follow_the_paper(seed):
    rng = np.random.default_rng(seed)
    X = blobs(70, rng.choice([1, 2, 4]), rng.integers(1, 6), 4, seed)[0].round(
        rng.choice([0, 1, 9])
    )
    weights = rng.choice([1, 1, 2, 6], 70) / rng.choice([1, 4]) if seed % 2 else np.ones(70)
    size, samples, leaves = rng.choice([2, 4, 9]), rng.choice([1, 3, 7]), seed % 3 == 0
    model = HDBSCAN(size, min_samples=samples, cluster_selection_method=["eom", "leaf"][leaves])
    labels = model.fit_predict(X, sample_weight=weights)
    assert_same_clusters(labels, naive.hdbscan(X, weights, size, samples, leaves))
    np.testing.assert_array_equal(model.predict(X), labels)
    np.testing.assert_array_equal(model.cluster_sizes_, np.bincount(labels + 1, weights)[1:])
    assert (np.diff(model.cluster_sizes_) <= 0).all()


@pytest.mark.parametrize("width", [2, 8, 32])
def test_ties_move_few_rows_from_scikit_learns_clusters(width):
    X = blobs(1500, width, 6, 8 / width**0.5)[0]
    ours, theirs = HDBSCAN(15).fit(X), scikit_learns(X, min_cluster_size=15)
    assert adjusted_rand_score(ours.labels_, theirs.labels_) > 0.98
    for cut in np.quantile(theirs._single_linkage_tree_["value"], [0.3, 0.9]) * (1 + 1e-9):
        assert_same_clusters(ours.dbscan_clustering(cut), theirs.dbscan_clustering(cut))


def test_a_cut_gives_dbscans_core_rows():
    X = blobs(2000, 2, 5)[0].round(1)
    labels, flat = HDBSCAN(5).fit(X).dbscan_clustering(0.25, 1), DBSCAN(0.25).fit(X)
    np.testing.assert_array_equal(np.flatnonzero(labels >= 0), flat.core_sample_indices_)
    assert same_partition(labels[labels >= 0], flat.labels_[labels >= 0])


@parametrize_with_checks([HDBSCAN()])
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("width", [2, 16])
def test_order_threads_and_dtype_change_no_bit(width):
    rng = np.random.default_rng(0)
    X = (blobs(6000, width, 6)[0] * 8).round()
    weights, order = rng.uniform(0.5, 2, len(X)), rng.permutation(len(X))
    first = HDBSCAN(n_jobs=1, store_centers="both").fit(X, sample_weight=weights)
    second = HDBSCAN(n_jobs=8, store_centers="both")
    second.fit(X[order].astype(np.float32), sample_weight=weights[order])
    for name in "labels_", "probabilities_":
        np.testing.assert_array_equal(getattr(first, name)[order], getattr(second, name))
    for name in "cluster_sizes_", "centroids_", "medoids_":
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name))


def test_whole_weights_act_as_copies_and_zero_as_absence():
    X = blobs(600, 2, 4)[0]
    weights = np.random.default_rng(1).integers(4, size=600)
    weighted, repeated = (
        HDBSCAN().fit(X, sample_weight=weights),
        HDBSCAN().fit(X.repeat(weights, 0)),
    )
    np.testing.assert_array_equal(weighted.probabilities_.repeat(weights), repeated.probabilities_)
    np.testing.assert_array_equal(weighted.cluster_sizes_, repeated.cluster_sizes_)
    np.testing.assert_array_equal(weighted.labels_, repeated.predict(X))
    cuts = weighted.dbscan_clustering(0.3), repeated.dbscan_clustering(0.3)
    np.testing.assert_array_equal(cuts[0].repeat(weights), cuts[1])


def test_tenths_add_up_to_a_cluster():
    X = np.append(np.arange(20), 100 + np.arange(20))[:, None]
    model = HDBSCAN(2, min_samples=1).fit(X, sample_weight=np.full(40, 0.1))
    assert model.cluster_sizes_.tolist() == [2, 2]


@pytest.mark.parametrize(
    "X", [B + 1e9, np.column_stack([B, np.full(150, 1.7e12)]), B * 1e-170, B * 1e150]
)
def test_offset_and_scale_change_nothing(X):
    model, plain = (HDBSCAN(store_centers="medoid").fit(rows) for rows in (X, B))
    assert same_partition(model.labels_, Y)
    np.testing.assert_array_equal(model.predict(X), plain.labels_)
    np.testing.assert_array_equal(model.predict(model.medoids_), [0, 1, 2])
    np.testing.assert_allclose(model.probabilities_, plain.probabilities_, rtol=1e-4)


def test_a_new_row_is_noise_beyond_its_clusters_reach():
    model = HDBSCAN(3, min_samples=1).fit([[0], [1], [2], [3], [10], [11], [12]])
    assert model.predict([[-8], [-6], [6], [7], [18], [20]]).tolist() == [-1, 0, 0, 1, 1, -1]


def test_much_repeated_rows_are_each_a_cluster():
    model = HDBSCAN().fit(np.eye(3, 2)[np.arange(300_000) % 3])
    assert model.cluster_sizes_.tolist() == [100_000] * 3
    assert (model.probabilities_ == 1).all()


@pytest.mark.parametrize(
    ("n_rows", "single", "label"), [(1, True, -1), (4, True, -1), (50, False, -1), (50, True, 0)]
)
def test_copies_of_one_row_are_one_cluster_only_if_that_is_allowed(n_rows, single, label):
    model = HDBSCAN(allow_single_cluster=single, store_centers="both").fit(np.ones((n_rows, 2)))
    assert set(model.labels_) == {label}
    assert model.predict([[1, 1], [2, 2]]).tolist() == [label, -1]
    assert model.centroids_.shape == model.medoids_.shape == (label + 1, 2)


@pytest.mark.parametrize(("size", "samples"), [(200, 5), (5, 200)])
def test_too_few_rows_are_noise(size, samples, tmp_path):
    save(HDBSCAN(size, min_samples=samples, allow_single_cluster=True).fit(B), tmp_path / "m.dm")
    model = load(tmp_path / "m.dm")
    assert set(model.labels_) == set(model.predict(B)) == set(model.dbscan_clustering(9, size))
    assert model.n_clusters_ == 0


def test_memory_does_not_grow_with_min_samples():
    X = np.random.default_rng(0).random((10_000, 2))
    HDBSCAN(50).fit(B)
    tracemalloc.start()
    try:
        HDBSCAN(500).fit(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 20e6


def test_a_bad_cell_is_named():
    good = pd.DataFrame(B, columns=["a", "b"])
    bad = good.assign(b=[*B[:7, 1], np.nan, *B[8:, 1]])
    for call in HDBSCAN().fit, HDBSCAN().fit(good).predict:
        with pytest.raises(InputError, match=r"row 7, column 'b' holds .*NaN"):
            call(bad)


@pytest.mark.parametrize(
    "options",
    [
        {"min_cluster_size": 1},
        {"min_samples": 0},
        {"cluster_selection_epsilon": -1},
        {"max_cluster_size": 0},
        {"alpha": 0},
        {"alpha": 1e200},
        {"cluster_selection_method": "best"},
        {"allow_single_cluster": "no"},
        {"store_centers": "mean"},
        {"algorithm": "grid"},
        {"metric": "precomputed"},
        {"metric_params": {"p": 1}, "metric": "minkowski"},
    ],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        HDBSCAN(**options).fit(B)


def test_scikit_learns_euclidean_options_change_nothing():
    model = HDBSCAN(metric="minkowski", algorithm="ball_tree", leaf_size=5, copy=True)
    np.testing.assert_array_equal(model.fit_predict(B), HDBSCAN().fit_predict(B))


def test_a_saved_pipeline_predicts_cuts_and_reports(tmp_path):
    table = pd.DataFrame(B, columns=["width", "height"])
    table.iloc[3] = table.iloc[5, 0] = np.nan
    model = make_pipeline(TablePreparer(), HDBSCAN(store_centers="centroid")).fit(table)
    save(model, tmp_path / "model.dm")
    loaded, fitted = load(tmp_path / "model.dm"), model[-1]
    assert (fitted.labels_[3], fitted.probabilities_[3], fitted.dbscan_clustering(9)[3]) == (
        -1,
        0,
        -1,
    )
    np.testing.assert_array_equal(loaded.predict(table), fitted.labels_)
    np.testing.assert_array_equal(loaded[-1].dbscan_clustering(0.1), fitted.dbscan_clustering(0.1))
    np.testing.assert_array_equal(loaded[-1].centroids_, fitted.centroids_)
    report(loaded, table).save(tmp_path / "report.html")
    assert "HDBSCAN" in (tmp_path / "report.html").read_text()
