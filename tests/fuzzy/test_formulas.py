"""Each method against its formulas, and against published or agreed figures."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import normalized_mutual_info_score as nmi

import densemeans
from densemeans import DLFCM, FCM, FLICM, WeightedFCM
from densemeans.engine.rows import ArrayRows
from densemeans.estimators.methods import FUZZY
from densemeans.fuzzy.density import weigh_by_density
from densemeans.fuzzy.tiles import units_of
from densemeans.kmeans.problem import Problem
from experiments.dlfcm import on_gaussians
from tests.datasets import blobs, public
from tests.naive import fuzzy as naive


@pytest.mark.parametrize("name", list(FUZZY.values()))
@pytest.mark.parametrize(
    ("shape", "m"), [((300, 2, 3), 2), ((531, 1, 2), 1.5), ((700, 2, 19), 1.3), ((403, 5, 9), 1.2)]
)
def test_each_method_equals_its_formulas(name, shape, m):
    X = blobs(*shape, spread=3)[0]
    start = X[: shape[2]] + 0.01
    model = getattr(densemeans, name)(shape[2], m=m, init=start, max_iter=6, tol=0).fit(X)
    centers, u, objective = naive.fit_named(name, X, start, 6, m)
    np.testing.assert_allclose(model.cluster_centers_, centers, atol=1e-9)
    shares = model.typicalities_ if "PCM" in name else model.memberships_
    np.testing.assert_allclose(shares, u, atol=1e-9)
    np.testing.assert_array_equal(model.labels_, u.argmax(axis=1))
    assert model.objective_ == pytest.approx(objective)


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("shape", [(301, 47, 5), (333, 48, 4), (270, 131, 7), (90, 1000, 2)])
def test_wide_rows_far_from_zero_equal_the_formulas(shape, dtype):
    X = (blobs(*shape, spread=1)[0] + 100).astype(dtype)
    start, tolerance = X[: shape[2]] + 0.5, 1e-9 if dtype == "f8" else 1e-4
    model = DLFCM(shape[2], m=1.05, smoothing=1, init=start, max_iter=3, tol=0).fit(X)
    centers, u, _ = naive.fit_named("DLFCM", X.astype(float), start, 3, 1.05)
    np.testing.assert_allclose(model.cluster_centers_, centers, atol=tolerance)
    np.testing.assert_allclose(model.memberships_, u, atol=tolerance)


@pytest.mark.parametrize("name", ["FCM", "KFCM", "DLFCM"])
def test_short_cuts_reach_the_same_end_in_fewer_iterations(name):
    X = np.random.default_rng(0).random((1500, 2))
    kind = getattr(densemeans, name)
    quick = kind(8, tol=1e-7).fit(X)
    same_count, plain = (kind(8, tol=0, max_iter=n).fit(X) for n in (quick.n_iter_, 1500))
    ours, theirs = (np.abs(m.memberships_ - plain.memberships_).max() for m in (quick, same_count))
    assert ours < 2e-3 and ours < theirs / 5


@pytest.mark.parametrize("name", ["FCM", "WeightedFCM", "PCM"])
def test_repeated_rows_equal_the_formulas(name):
    X = blobs(100, 2, 3, spread=3)[0].repeat(np.arange(100) % 7 + 1, axis=0)
    model = getattr(densemeans, name)(3, m=1.5, max_iter=4, tol=0).fit(X)
    centers = naive.fit_named(name, X, model.initial_centers_, 4, 1.5)[0]
    assert cdist(model.cluster_centers_, centers).min(axis=1).max() < 1e-8


@pytest.mark.parametrize("kind", [FLICM, DLFCM])
@pytest.mark.parametrize("n_rows", [2000, 5000])
def test_in_many_columns_no_cluster_swallows_the_others(kind, n_rows):
    rng = np.random.default_rng(0)
    y = rng.integers(6, size=n_rows)
    X = rng.normal(size=(n_rows, 200)) + rng.normal(0, 0.2, (6, 200))[y]
    model = kind(6).fit(X)
    assert model.smoothing_ < 0.1 and nmi(y, model.labels_) > 0.6
    assert nmi(y, kind(6, smoothing=1, max_iter=50).fit_predict(X)) < 0.5
    assert kind(6).fit(X + 3 * np.eye(6, 200)[y] * 5).smoothing_ == 1


@pytest.mark.parametrize("kind", [FLICM, DLFCM])
@pytest.mark.parametrize("sizes", [[3, 3], [4, 3, 3], [2] * 6])
def test_clusters_smaller_than_a_neighbourhood_survive(kind, sizes):
    y = np.repeat(range(len(sizes)), sizes)
    X = np.random.default_rng(0).normal(50 * np.c_[y % 3, y // 3])
    assert nmi(y, kind(len(sizes)).fit_predict(X)) == pytest.approx(1)


def test_the_automatic_m_follows_the_top_eigenvalue():
    X = blobs(3000, 12, 30, spread=1)[0]
    directions = (X - X.mean(axis=0)) / np.linalg.norm(X - X.mean(axis=0), axis=1)[:, None]
    top = np.linalg.eigvalsh(directions.T @ directions / len(X))[-1]
    assert FCM(2).fit(X).m_ == pytest.approx(1 + 0.6 * (1 / (1 - 2 * top) - 1), abs=1e-3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["FCM", "PCM"])
def test_tight_clusters_beside_a_wide_one_have_not_met(name):
    rng = np.random.default_rng(0)
    X = rng.normal([[0], [1], [1e5]], [[0.01], [0.01], [1000]], (3, 200)).reshape(-1, 1)
    model = getattr(densemeans, name)(m=1.2, init=[[0], [1], [1e5]]).fit(X)
    assert model.cluster_sizes_.tolist() == [200] * 3


def test_validity_indices_equal_their_formulas():
    X = blobs(400, 11, 4, spread=2)[0]
    model = FCM(4).fit(X)
    u, centers = model.memberships_, model.cluster_centers_
    assert model.partition_coefficient_ == pytest.approx((u**2).sum() / 400)
    assert model.partition_entropy_ == pytest.approx(-(u * np.log(u)).sum() / 400)
    scatter = ((u * cdist(X, centers)) ** 2).sum()
    assert model.xie_beni_ == pytest.approx(scatter / 400 / pdist(centers).min() ** 2)


@pytest.mark.parametrize("m", [2.0, 1.4])
def test_fcm_equals_scikit_fuzzy_from_the_same_start(m):
    skfuzzy = pytest.importorskip("skfuzzy")
    X = blobs(30_000, 9, 5, spread=2)[0]
    first = naive.memberships(cdist(X, X[:5] + 0.1, "sqeuclidean"), m)
    theirs = skfuzzy.cmeans(X.T, 5, m, 0, 12, init=first.T)
    ours = FCM(5, m=m, init=X[:5] + 0.1, max_iter=12, tol=0).fit(X)
    np.testing.assert_allclose(ours.cluster_centers_, theirs[0], atol=1e-9)
    np.testing.assert_allclose(ours.memberships_, theirs[1].T, atol=1e-9)


@pytest.mark.parametrize(
    ("options", "simpler"), [({"density_width": 1e6}, FLICM), ({"smoothing": 0}, WeightedFCM)]
)
def test_dlfcm_without_one_of_its_pieces_is_the_simpler_method(options, simpler):
    X = blobs(300, 3, 3, spread=2)[0]
    ours, theirs = (model.fit(X) for model in (DLFCM(tol=1e-9, **options), simpler(tol=1e-9)))
    np.testing.assert_allclose(ours.memberships_, theirs.memberships_, atol=1e-7)
    assert np.abs(DLFCM().fit(X).memberships_ - theirs.memberships_).max() > 1e-3


@pytest.mark.parametrize("name", ["FCMS", "FLICM", "DLFCM"])
def test_a_new_row_takes_its_neighbours_from_the_training_rows(name):
    X, new = np.split(blobs(330, 2, 3, spread=2)[0], [300])
    model = getattr(densemeans, name)(m=2).fit(X)
    d, D = cdist(new, X), cdist(X, model.cluster_centers_, "sqeuclidean")
    near = d <= np.sort(d, axis=1)[:, 7:8]
    a = near / (1 + d / np.sort(cdist(X, X), axis=1)[:, 1:9].mean())
    extra = near @ D / 8 if name == "FCMS" else a @ ((1 - model.memberships_) ** 2 * D)
    costs = cdist(new, model.cluster_centers_, "sqeuclidean") + extra
    np.testing.assert_allclose(model.predict_proba(new), naive.memberships(costs, 2), atol=1e-9)


def test_densities_from_cells_are_within_half_a_percent_on_average():
    X = blobs(20_000, 6, 5)[0]
    problem = Problem(rows := ArrayRows(X), 5)
    found = weigh_by_density(rows, problem, units_of(rows, problem.box), 0.05).collect("masses")
    h = 0.05 * naive.spread(X)
    exact = (1 / np.hypot(cdist(X[:200], X), h)).sum(axis=1) - 1 / h
    assert np.abs(found[:200] / found[:200].mean() / (exact / exact.mean()) - 1).mean() < 0.005


def test_fishers_iris(data_dir):
    X, y = public(data_dir, "uci/iris_fisher")
    assert FCM(m=2).fit(X).objective_ == pytest.approx(60.5057, abs=1e-4)
    assert nmi(y, DLFCM(m=2).fit_predict(X)) >= 0.78


def test_dlfcm_on_overlapping_gaussians_with_noise_and_with_outliers():
    assert on_gaussians("DLFCM")[0] >= 0.66
    assert on_gaussians("DLFCM", noise=1)[0] >= 0.59
    assert on_gaussians("DLFCM", n_outliers=180)[2] <= 0.45


@pytest.mark.parametrize("name", ["FCM", "KFCM"])
def test_the_m_that_a_warning_names_parts_centres_within_one_blob(name):
    X, kind = blobs(6000, 128, 3)[0], getattr(densemeans, name)
    with pytest.warns(ConvergenceWarning, match="use m=") as caught:
        kind(6, m=2).fit(X)
    m = float(str(caught[0].message).split("use m=")[1].split()[0])
    assert pdist(kind(6, m=m).fit(X).cluster_centers_).min() > 0.5


def test_digits_need_a_smaller_m_and_a_given_m_that_collapses_names_one():
    X, y = load_digits(return_X_y=True)
    model = FCM(10)
    assert nmi(y, model.fit_predict(X)) >= 0.70
    assert nmi(y, DLFCM(10).fit_predict(X)) >= 0.75
    with pytest.warns(ConvergenceWarning, match=f"coincide.*use m={model.m_}"):
        assert FCM(10, m=2).fit(X).m_ == 2
