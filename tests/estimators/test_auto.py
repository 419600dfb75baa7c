import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks import generated
from densemeans import AutoCluster, InputError, TablePreparer, load, save
from densemeans.engine.files import FileRows
from tests.datasets import same_partition

MOONS, SIDES = make_moons(600, noise=0.06, random_state=0)


@parametrize_with_checks([AutoCluster()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_curved_groups_are_found_and_called_clear():
    model = AutoCluster().fit(MOONS)
    assert same_partition(model.labels_, SIDES)
    assert (model.verdict_, model.found_by_, model.n_parted_) == ("clear", "density", 2)
    assert model.stability_.min() > 0.9 and model.borders_.max() < 0.05
    fresh, sides = make_moons(600, noise=0.06, random_state=1)
    assert adjusted_rand_score(sides, model.predict(fresh)) > 0.98


def test_many_groups_are_found():
    truth = np.repeat(np.arange(64), 60)
    X = 8.0 * np.column_stack(divmod(truth, 8)) + np.random.default_rng(0).normal(size=(3840, 2))
    assert adjusted_rand_score(truth, AutoCluster().fit_predict(X)) > 0.97


def test_columns_of_noise_and_unrelated_categories_are_ignored():
    random = np.random.default_rng(0)
    table = pd.DataFrame(np.column_stack([MOONS, random.normal(size=(600, 10))])).add_prefix("c")
    X = TablePreparer().fit_transform(table.assign(shop=random.choice(list("abcd"), 600)))
    model = AutoCluster().fit(X)
    assert model.relevant_features_.tolist() == [True] * 2 + [False] * 14
    assert adjusted_rand_score(SIDES, model.labels_) > 0.98


def test_a_gap_between_whole_numbers_parts_groups_and_their_steps_do_not():
    ages = np.random.default_rng(0).normal([30, 60], 3, (500, 2)).round()
    model = AutoCluster().fit(ages.T.reshape(-1, 1))
    assert same_partition(model.labels_, np.repeat([0, 1], 500)) and model.verdict_ == "clear"
    assert AutoCluster().fit(ages[:, :1]).verdict_ == "none"


def test_overlapping_groups_in_many_columns_come_from_the_mixture():
    random = np.random.default_rng(0)
    truth = random.integers(3, size=600)
    X = random.normal(size=(600, 12)) + 1.1 * np.repeat(np.eye(3), 4, axis=1)[truth]
    model = AutoCluster().fit(X)
    assert (model.n_clusters_, model.found_by_) == (3, "mixture") and model.verdict_ != "clear"
    assert adjusted_rand_score(truth, model.labels_) > 0.6


def test_gaussians_that_cross_are_found_and_said_to_overlap():
    truth = np.arange(900) % 3
    spreads = np.array([[6, 0.15], [0.15, 6], [1, 1]])[truth]
    X = np.random.default_rng(0).normal(size=(900, 2)) * spreads + 3.5 * (truth == 2)[:, None]
    model = AutoCluster().fit(X)
    assert (model.n_clusters_, model.found_by_, model.verdict_) == (3, "mixture", "overlapping")
    assert adjusted_rand_score(truth, model.labels_) > 0.9


def test_evenly_spaced_discs_that_touch_are_parted():
    random = np.random.default_rng(0)
    grid = np.mgrid[-7:21, -7:8].reshape(2, -1).T + random.uniform(-0.2, 0.2, (420, 2))
    sides = grid[:, 0] > 6.5
    inside = np.hypot(grid[:, 0] - 13 * sides, grid[:, 1]) < 6.7
    assert adjusted_rand_score(sides[inside], AutoCluster().fit_predict(grid[inside])) > 0.9


def test_sparse_spiral_arms_are_followed():
    truth = np.arange(900) % 2
    turns = 2.5 * np.sqrt(np.random.default_rng(0).uniform(0.05, 1, 900))
    angles = np.pi * (2 * turns + truth)
    X = turns[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    assert same_partition(AutoCluster().fit_predict(X), truth)


def test_a_column_counts_if_groups_lie_round_a_centre_in_it():
    truth = np.arange(189) % 7
    X = 3.0 * np.concatenate([np.eye(3), -np.eye(3), [[0, 0, 0]]])[truth]
    X += np.random.default_rng(0).normal(0, 0.35, X.shape)
    assert same_partition(AutoCluster().fit_predict(X), truth)


def test_topics_among_embeddings_are_found():
    random = np.random.default_rng(0)
    truth = np.arange(2400) % 24
    topics = random.normal(size=(4, 96)).repeat(6, axis=0) + 0.6 * random.normal(size=(24, 96))
    X = topics[truth] + random.normal(size=(2400, 96))
    assert adjusted_rand_score(truth, AutoCluster(metric="cosine").fit_predict(X)) > 0.9


@pytest.mark.parametrize("n_rows", [300, 9000])
def test_the_order_of_few_columns_does_not_matter(n_rows):
    X = make_blobs(n_rows, 3, centers=9, cluster_std=1.6, random_state=2)[0]
    assert same_partition(*(AutoCluster().fit_predict(rows) for rows in (X, X[:, ::-1])))


@pytest.mark.parametrize("kind", [kind for kind in generated.NULLS if kind != "curve"])
def test_rows_without_groups_get_a_few_segments_and_are_said_to_have_none(kind):
    for seed in range(3):
        table = generated.no_groups(np.random.default_rng([7, seed]), kind, 3000)
        model = AutoCluster().fit(TablePreparer().fit_transform(table))
        assert model.verdict_ == "none" and 2 <= model.n_clusters_ <= 10


@pytest.mark.parametrize("n_rows", [200, 2000, 20_000])
def test_a_curve_has_no_groups(n_rows):
    random = np.random.default_rng(n_rows)
    along = random.uniform(0, 10, n_rows)
    X = np.column_stack([along, np.sin(along)]) + random.normal(0, 0.05, (n_rows, 2))
    assert AutoCluster().fit(X).verdict_ == "none"


@pytest.mark.parametrize(("wanted", "found"), [(1, 1), (2, 2), (7, 7), ((2, 9), 4), ((5, 6), 5)])
def test_a_number_or_a_range_is_kept(wanted, found):
    X, truth = make_blobs(400, centers=[[0, 0], [0, 10], [30, 0], [30, 10]], random_state=0)
    model = AutoCluster(wanted).fit(X)
    assert model.n_clusters_ in (found, 6 if wanted == (5, 6) else found)
    assert (model.verdict_ == "clear") == (found in (2, 4))
    assert found != 2 or same_partition(model.labels_, truth // 2)


@pytest.mark.parametrize("wanted", [0, "many", (3, 2), (1, 2, 3), (0, 4), 2.5])
def test_a_bad_number_of_clusters_is_named(wanted):
    with pytest.raises(InputError, match="n_clusters must be"):
        AutoCluster(wanted).fit(MOONS)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(("n_rows", "width"), [(500, 2), (8000, 3), (700, 40)])
def test_one_answer_for_any_order_dtype_threads_weights_and_runner(n_rows, width, metric):
    X = make_blobs(n_rows, width, centers=4, cluster_std=width / 5, random_state=1)[0].astype("f4")
    order, weights = np.random.default_rng(0).permutation(n_rows), 1 + np.arange(n_rows) % 3

    def fitted(rows, weights=None, n_jobs=None):
        return np.asarray(
            AutoCluster(metric=metric, n_jobs=n_jobs).fit_predict(rows, None, weights)
        )

    labels = fitted(X)
    np.testing.assert_array_equal(fitted(X[order].astype("f8"), n_jobs=1), labels[order])
    np.testing.assert_array_equal(fitted(FileRows([X[:99], X[99:]])), labels)
    np.testing.assert_array_equal(fitted(X.repeat(weights, 0)), fitted(X, weights).repeat(weights))


@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_the_unit_does_not_matter(scale):
    assert same_partition(AutoCluster().fit_predict(MOONS * scale), SIDES)


@pytest.mark.parametrize("rows", [MOONS, np.random.default_rng(0).normal(size=(300, 2))])
def test_a_saved_model_holds_no_row(rows, tmp_path):
    X = np.concatenate([rows, [[90.0, 90.0]]])
    save(AutoCluster().fit(X), tmp_path / "model.dm")
    saved, model = (tmp_path / "model.dm").read_bytes(), load(tmp_path / "model.dm")._prototypes
    assert not any(value.tobytes() in saved for value in X.flat)
    apart = np.square(model.projection(X)[:, None] - model.centers).sum(axis=2)
    assert apart.min() > 1e-12 and len(model.centers) < 60


@pytest.mark.parametrize("rows", [[[1.0]], [[1, 2]] * 50, [[0], [1]], [[0, 0], [5, 5]] * 40])
def test_very_few_distinct_rows_are_no_error(rows):
    model = AutoCluster().fit(rows)
    assert model.n_clusters_ == len(np.unique(rows, axis=0)) and model.verdict_ == "none"
