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
from densemeans.fuzzy.sheets import frame_of
from densemeans.kmeans.problem import Problem
from experiments.dlfcm import on_gaussians
from tests.datasets import blobs, public
from tests.naive import fuzzy as naive


@pytest.mark.parametrize("name", FUZZY.values())
@pytest.mark.parametrize(
    ("shape", "m"), [((300, 2, 3), 2), ((531, 1, 2), 1.5), ((700, 2, 19), 1.3)]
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
    found = weigh_by_density(rows, problem, frame_of(rows, problem.box), 0.05).collect("masses")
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


def test_digits_need_a_smaller_m_and_a_given_m_that_collapses_names_one():
    X, y = load_digits(return_X_y=True)
    model = FCM(10)
    assert nmi(y, model.fit_predict(X)) >= 0.70
    assert nmi(y, DLFCM(10).fit_predict(X)) >= 0.75
    with pytest.warns(ConvergenceWarning, match=f"coincide.*use m={model.m_}"):
        assert FCM(10, m=2).fit(X).m_ == 2
