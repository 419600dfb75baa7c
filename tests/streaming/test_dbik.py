"""What DBIK-means finds, with its default settings throughout."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score as ari

from densemeans import DBIKMeans, load, save
from experiments.dbik import connections, detection, separation
from tests.datasets import public

CORNERS = np.array([[0, 0], [10, 0], [0, 10], [10, 10], [20, 5]])


def corners(n_rows, n_blobs=3, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(n_rows) % n_blobs
    return CORNERS[y] + 0.5 * rng.normal(size=(n_rows, 2)), y


@pytest.mark.parametrize("seed", range(3))
def test_finds_moons_and_blobs(seed):
    for X, y in make_moons(5000, noise=0.06, random_state=seed), corners(30, 3, seed):
        assert ari(y, DBIKMeans().fit_predict(X)) >= 0.97


@pytest.mark.parametrize("shape", [(500, 2), (5000, 2), (50_000, 2), (5000, 1), (3000, 10)])
def test_one_gaussian_or_cube_is_one_cluster(shape):
    rng = np.random.default_rng(0)
    for X in rng.normal(size=shape), rng.random(shape), rng.normal(0, 4, shape).round():
        assert DBIKMeans().fit(X).n_clusters_ == 1


def test_shapes_of_the_public_sets(data_dir):
    names = [path.stem for path in (data_dir / "sipu").glob("*.csv")]
    sets = {name: public(data_dir, f"sipu/{name}") for name in names}
    scores = {name: ari(y, DBIKMeans().fit_predict(X)) for name, (X, y) in sets.items()}
    assert min(scores[name] for name in ("jain", "spiral", "r15", "s1")) >= 0.97
    assert min(scores["aggregation"], scores["flame"]) >= 0.9
    assert np.mean(list(scores.values())) >= 0.8


def test_detects_attacks(data_dir):
    table, kinds = connections(data_dir)
    train, test, rest = np.split(np.random.default_rng(0).permutation(len(table)), [25_000, 85_000])
    model = DBIKMeans().fit(table.iloc[train], kinds.iloc[train])
    *found, false_alarms = detection(model.classify(table.iloc[test]), kinds.iloc[test])
    assert (np.array(found) >= [0.995, 0.96, 0.85, 0.995]).all() and false_alarms <= 0.003
    assert separation(model.score_samples(table.iloc[test]), kinds.iloc[test])[-1] > 0.75
    model.fit(table.iloc[rest[kinds.iloc[rest] == "normal"][:25_000]])
    areas = separation(model.score_samples(table.iloc[test]), kinds.iloc[test])
    assert (np.array(areas) >= [0.98, 0.98, 0.94, 0.98]).all()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("n_rows", "max_cells"), [(5000, 4000), (100_000, 4000), (100_000, 2000)])
def test_a_new_blob_is_exactly_one_new_cluster(n_rows, max_cells, seed):
    X, rng = corners(n_rows, seed=seed)[0], np.random.default_rng(seed)
    late = n_rows // 2 + rng.choice(n_rows // 2, 3 * n_rows // 100, replace=False)
    X[late] = 14 + 0.5 * rng.normal(size=(len(late), 2))
    model = DBIKMeans(max_cells=max_cells).partial_fit(X)
    (new,) = model.new_clusters_
    assert model.n_clusters_ == 4 and model.n_cells_ <= max_cells
    assert (model.predict(X[late]) == new).all()
    assert model.describe().loc[new, "first_seen"] == late.min()


def test_fit_finds_a_cluster_too_rare_for_the_sample():
    X = corners(200_000)[0]
    X[:100] += 30 - CORNERS[corners(200_000)[1][:100]]
    assert DBIKMeans().fit(X).cluster_sizes_.tolist()[3:] == [100]


def test_a_million_rows_leave_five_clusters_and_a_small_model():
    model = DBIKMeans()
    for seed in range(20):
        model.partial_fit(corners(50_000, 5, seed)[0])
    assert model.n_clusters_ == 5 and model.cluster_sizes_.sum() == 10**6
    assert len(pickle.dumps(model)) < 10**6


def test_columns_of_noise_and_of_names_do_not_merge_clusters():
    (X, y), rng = corners(3000), np.random.default_rng(1)
    table = pd.DataFrame(np.c_[X, rng.random((3000, 20))]).add_prefix("x")
    table = table.assign(colour=rng.choice(list("rgb"), 3000), name=table.index.astype(str))
    model = DBIKMeans().fit(table)
    assert ari(y, model.labels_) > 0.99
    usual = model.score_samples(table).min()
    assert model.score_samples(table[:1].assign(x5=3.0)) < usual
    assert model.score_samples(table[:1].assign(colour="ultraviolet")) < usual


def test_a_category_that_runs_across_clusters_does_not_cut_them():
    (X, y), rng = corners(1500), np.random.default_rng(1)
    # Each kind lives at two of three sites, so the site is no mere noise.
    table = pd.DataFrame(X).assign(site=((y + rng.integers(2, size=1500)) % 3).astype(str))
    assert ari(y, DBIKMeans().fit_predict(table)) > 0.99


def test_a_category_of_its_own_parts_a_cluster_from_one_with_like_numbers():
    X, y = corners(1500)
    X[y == 1] -= CORNERS[1]
    assert ari(y, DBIKMeans().fit_predict(pd.DataFrame(X).assign(kind=y.astype(str)))) > 0.99


def test_missing_numbers_do_not_bridge_clusters():
    X, y = corners(3000, 5)
    X[np.random.default_rng(1).random(X.shape) < 0.1] = np.nan
    whole = np.isfinite(X).all(axis=1)
    assert ari(y[whole], DBIKMeans().fit_predict(X)[whole]) > 0.99


@pytest.mark.parametrize("n_columns", [6, 16])
def test_something_can_be_new_among_categories_alone(n_columns):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=12_000)
    y[9000:][rng.random(3000) < 0.1] = 9
    slips = rng.random((len(y), n_columns)) < 0.1
    table = pd.DataFrame(np.where(slips, rng.integers(6, size=slips.shape), y[:, None]).astype(str))
    model = DBIKMeans().partial_fit(table)
    assert len(model.new_clusters_) == 1 and ari(y, model.predict(table)) > 0.9


def test_a_flood_of_like_rows_scores_as_more_unusual_than_the_traffic():
    usual = corners(5000)[0]
    flood = 30 + np.random.default_rng(0).integers(2, size=(20_000, 2)) / 100
    model = DBIKMeans().fit(np.r_[usual, flood])
    assert model.score_samples(flood).max() < model.score_samples(usual).min()


def test_a_stream_sorted_by_class_finds_separated_classes():
    X, y = corners(15_000, 5)
    model = DBIKMeans().partial_fit(X[y.argsort()])
    assert ari(y, model.predict(X)) > 0.99


@pytest.mark.parametrize(("width", "gap", "size"), [(2, 5, 3000), (2, 5, 300), (40, 9, 1500)])
def test_a_sorted_stream_parts_classes_that_touch(width, gap, size):
    y = np.arange(4).repeat(size)
    X = np.random.default_rng(0).normal(size=(len(y), width))
    X += gap * np.c_[y % 2, y // 2].repeat(width // 2, axis=1) / (width // 2) ** 0.5
    model = DBIKMeans().partial_fit(X)
    assert model.n_clusters_ == 4 and ari(y, model.predict(X)) > 0.9
    assert model.cluster_sizes_.sum() == len(y) and len(model.describe()) == 4


def test_a_sorted_stream_is_the_same_in_batches_and_after_a_restart(tmp_path):
    y = np.arange(3).repeat(1500)
    X = np.random.default_rng(0).normal(size=(len(y), 2)) + 5 * y[:, None] / 2**0.5
    whole, model, parts = DBIKMeans(sample_size=500), DBIKMeans(sample_size=500), []
    expected = whole.observe(X, y)
    for start in range(0, len(X), 333):
        parts.append(model.observe(X[start : start + 333], y[start : start + 333]))
        save(model, tmp_path / "state.dm")
        model = load(tmp_path / "state.dm")
    assert len(whole.new_clusters_) == 2
    pd.testing.assert_frame_equal(pd.concat(parts, ignore_index=True), expected)


def test_a_flood_that_varies_a_little_is_unusual_too():
    rng, usual = np.random.default_rng(0), corners(3000, 5)[0]
    exact, varied = np.full((12_000, 2), 30.0), 30 + 0.001 * rng.normal(size=(300, 2))
    model = DBIKMeans().fit(np.r_[usual, exact, varied])
    assert model.score_samples(exact[:1]) < np.quantile(model.score_samples(usual), 0.05)


def test_a_cluster_that_drifts_stays_one():
    X = np.random.default_rng(0).normal(size=(8000, 2))
    X[:, 0] += np.linspace(0, 50, len(X))
    assert DBIKMeans().partial_fit(X).n_clusters_ == 1


def test_overlapping_classes_of_a_mixed_table_are_found():
    rng = np.random.default_rng(0)
    y = np.arange(240) % 3
    table = pd.DataFrame(rng.normal(size=(240, 9)) + 1.8 * np.eye(3).repeat(3, axis=1)[y])
    table["kind"] = np.where(rng.random(240) < 0.6, y, rng.integers(3, size=240)).astype(str)
    assert ari(y, DBIKMeans().fit_predict(table)) > 0.8
    assert ari(y, DBIKMeans().partial_fit(table).predict(table)) > 0.7


def test_a_slanted_wide_or_unevenly_weighted_cloud_is_one_cluster():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 6)) + rng.normal(size=(600, 1))
    assert DBIKMeans().fit(X).n_clusters_ == DBIKMeans().fit(rng.random((40, 600))).n_clusters_ == 1
    assert DBIKMeans().fit(X[:, :2], sample_weight=np.exp(4 * X[:, 2])).n_clusters_ == 1


def test_few_distinct_rows_on_a_lattice_are_grouped():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=3000)
    X = np.c_[50 * y, 50 * (y % 2)] + rng.integers(3, size=(3000, 2))
    assert ari(y, DBIKMeans().fit_predict(X)) == 1
