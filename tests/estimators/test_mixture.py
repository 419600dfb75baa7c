import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import mixture
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import densemeans
from densemeans import GaussianMixture, InputError
from densemeans.engine.files import FileRows
from densemeans.mixture.model import KINDS
from tests.datasets import blobs, same_partition, three_blobs
from tests.naive import mixture as naive

B, Y = three_blobs()
ARRAYS = ("weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_")
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(params=KINDS)
def shape(request):
    return request.param


def make(k, shape, **options):
    return GaussianMixture(k, covariance_type=shape, **options)


def matrices(model):
    return naive.as_matrices(model.covariances_, model.covariance_type, *model.means_.shape)


def bits(model):
    return b"".join(getattr(model, name).tobytes() for name in ARRAYS)


@pytest.mark.filterwarnings("ignore")
def test_passes_scikit_learns_checks():
    estimator_checks.check_estimator(GaussianMixture(3))
    estimator_checks.check_dataframe_column_names_consistency("GaussianMixture", GaussianMixture())


@pytest.mark.parametrize("n_rows", [400, 5000], ids=["all in the sample", "more"])
def test_a_given_start_ends_as_in_scikit_learn(shape, n_rows):
    X = blobs(n_rows, 3, 3, spread=2)[0] * [1, 5, 0.3] + 7
    first = mixture.GaussianMixture(3, covariance_type=shape, tol=1, random_state=0).fit(X)
    options = {"weights_init": [0.2, 0.3, 0.5], "means_init": first.means_ + 0.3, "reg_covar": 1e-3}
    options |= {"precisions_init": first.precisions_, "covariance_type": shape}
    ours, theirs = (
        GaussianMixture(3, **options).fit(X),
        mixture.GaussianMixture(3, **options).fit(X),
    )
    for name in (*ARRAYS, "n_iter_", "converged_", "lower_bound_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-7, 1e-9)
    for name in "predict", "predict_proba", "score_samples", "score", "bic", "aic":
        np.testing.assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(X), 1e-7, 1e-9)


def test_given_means_keep_their_order_even_if_no_row_is_near(shape):
    means = [[0, 10], [500, 500], [0, 0], [10, 0]]
    model = make(4, shape, means_init=means).fit(B)
    np.testing.assert_allclose(model.means_, means, atol=0.3)
    assert model.cluster_sizes_.tolist() == [50, 0, 50, 50]


@pytest.mark.parametrize(
    "X",
    [B + 1e9, (B + 1e5).astype("f4"), np.c_[B, np.full(150, 1.7e12)], B * 1e-170, B * 1e200],
    ids=["far", "far float32", "constant column", "tiny", "huge"],
)
def test_offsets_and_units_do_not_matter(shape, X):
    model = make(3, shape).fit(X)
    assert same_partition(model.labels_, Y) and np.isfinite(model.score(X))
    assert same_partition(model.predict(np.nextafter(X, np.inf)), Y)


@pytest.mark.parametrize("shape", ["full", "tied", "diag"])
def test_each_column_may_have_units_of_its_own(shape):
    plain, scaled = make(3, shape).fit(B), make(3, shape).fit(X := B * [1e-120, 1e120])
    assert same_partition(scaled.labels_, Y)
    np.testing.assert_allclose(scaled.score_samples(X), plain.score_samples(B), atol=1e-6)


def awkward_tables():
    rng = np.random.default_rng(0)
    return {
        "one row": np.full((1, 3), 2.0),
        "all alike": np.zeros((20, 2)),
        "wide": rng.normal(size=(8, 30)),
        "binary": rng.integers(2, size=(200, 4)).astype(float),
        "dependent": np.c_[B, B.sum(axis=1), B[:, 0]],
        "far row": np.r_[B, [[1e12, -1e12]]],
    }


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("reg_covar", ["auto", 0])
@pytest.mark.parametrize("name", awkward_tables())
def test_awkward_rows_give_a_sound_model(shape, name, reg_covar):
    X = awkward_tables()[name]
    model = make(min(len(X), 4), shape, reg_covar=reg_covar).fit(X)
    assert all(np.isfinite(getattr(model, name)).all() for name in ARRAYS)
    assert np.isfinite(model.score_samples(np.r_[X, X + 1, X * 0 + 1e250])).all()
    np.testing.assert_allclose(model.predict_proba(np.r_[X, X * 0 - 1e250]).sum(axis=1), 1)


@pytest.mark.parametrize("copies", [1, 500])
@pytest.mark.parametrize("point", [[30, 30], [0.2, 0.1]], ids=["apart", "within"])
def test_no_component_is_a_spike_on_one_point(shape, point, copies):
    model = make(4, shape).fit(np.r_[B, [point] * copies])
    assert model.converged_ and np.linalg.eigvalsh(matrices(model)).min() > 1e-3


def test_a_value_that_the_sample_misses_gets_no_spike():
    X, y = blobs(30_000, 3, 3)
    model = GaussianMixture(3).fit(np.c_[X, np.arange(30_000) == 5])
    assert same_partition(model.labels_, y)


def test_a_factor_on_all_weights_does_not_sway_the_choice_of_k():
    for weight in 1e-3, 100:
        assert GaussianMixture("auto").fit(B, sample_weight=weight).n_clusters_ == 3


def test_no_component_is_narrower_than_a_columns_steps():
    X = np.c_[B, 5 * (Y == 0)]
    for shape in "full", "tied", "diag":
        np.testing.assert_allclose(matrices(make(3, shape).fit(X))[:, 2, 2], 25 / 12)


def test_a_tight_group_of_many_rows_keeps_its_width():
    X = np.r_[B, 5 + 1e-4 * B[Y == 0]]
    assert np.linalg.eigvalsh(matrices(GaussianMixture(4).fit(X))).min() < 1e-5


def test_order_type_and_copies_change_no_bit_of_a_small_fit(shape):
    rng = np.random.default_rng(0)
    X, weights = (4 * blobs(400, 2, 4, spread=3)[0]).round(), rng.integers(0, 4, 400)
    X[weights.argmin()] = 1e6
    model = make(4, shape).fit(X, sample_weight=weights)
    copies = rng.permutation(X.repeat(weights, axis=0))
    twin = make(4, shape).fit(copies.astype("f4"))
    np.testing.assert_array_equal(twin.predict(X), model.labels_)
    np.testing.assert_array_equal(twin.cluster_sizes_, np.bincount(twin.labels_, minlength=4))
    assert bits(twin) == bits(model) and (np.diff(model.cluster_sizes_) <= 0).all()
    assert model.bic(X, weights) == pytest.approx(twin.bic(copies))


def test_a_large_fit_has_one_answer(shape):
    X = blobs(14_000, 2, 3, spread=3)[0].astype("f4").astype("f8")
    model = make(3, shape, n_jobs=1).fit(X)
    for twin in make(3, shape, n_jobs=3).fit(X.astype("f4")), make(3, shape).fit(FileRows([X])):
        assert bits(twin) == bits(model)
    lazy = pytest.importorskip("dask.array").from_array(X[::-1], chunks=(9000, 2))
    twin = make(3, shape).fit(lazy)
    np.testing.assert_array_equal(twin.labels_[::-1], model.labels_)
    np.testing.assert_allclose(twin.memberships_[::-1], model.memberships_, atol=1e-10)
    assert twin.score(lazy) == pytest.approx(model.score(X))


def test_the_search_finds_bars_that_k_means_cuts_across():
    rng = np.random.default_rng(0)
    y = np.arange(900) % 3
    X = rng.normal(size=(900, 2)) * [10, 0.3] + np.c_[0 * y, 3 * y]
    assert same_partition(GaussianMixture(3).fit_predict(X), y)
    assert not same_partition(GaussianMixture(3, search="off").fit_predict(X), y)


def test_the_search_finds_a_core_within_a_fringe():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 4)) * np.repeat([0.2, 3, 1], 300)[:, None]
    X[600:] += 30
    spreads = np.sqrt(np.sort(make(3, "spherical").fit(X).covariances_))
    np.testing.assert_allclose(spreads, [0.2, 1, 3], rtol=0.1)


@pytest.mark.parametrize("k", [1, 5, 14])
def test_bic_chooses_the_number_of_blobs(k):
    y = np.arange(60 * k) % k
    X = 12 * np.column_stack(divmod(y, 4)) + np.random.default_rng(0).normal(size=(len(y), 2))
    model = GaussianMixture("auto").fit(X)
    assert model.n_clusters_ == model.selection_.n_clusters == k
    assert model.selection_.bics.min() == pytest.approx(model.bic(X), rel=1e-3)
    assert not hasattr(model.set_params(n_components=1).fit(X), "selection_")


def test_too_few_distinct_rows_give_fewer_components(shape):
    with pytest.warns(ConvergenceWarning, match="only 3 distinct"):
        model = make(5, shape).fit(np.tile([[0.0], [1.0], [5.0]], (30, 1)))
    np.testing.assert_allclose(model.means_.ravel(), [0, 1, 5], atol=0.01)


def test_a_fit_that_is_cut_short_says_so():
    with pytest.warns(ConvergenceWarning, match="raise max_iter"):
        assert not GaussianMixture(3, tol=0, max_iter=4).fit(B).converged_


def test_drawn_rows_follow_the_model(shape):
    model = make(3, shape, random_state=0).fit(B @ [[1, 0.8], [0, 2]] + 100)
    X, y = model.sample(30_000)
    found = naive.maximize(X, np.ones(len(X)), np.eye(3)[y], "full", 0)
    for ours, theirs in zip(found, (model.weights_, model.means_, matrices(model)), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=0.06)
    np.testing.assert_array_equal(model.sample(30_000)[0], X)
    with pytest.raises(NotFittedError):
        GaussianMixture().sample()


@pytest.mark.parametrize(
    "options",
    [
        {"n_components": 0},
        {"covariance_type": "round"},
        {"reg_covar": -1},
        {"search": True},
        {"weights_init": [0.5, 0.6]},
        {"means_init": [[0, 0]]},
        {"means_init": [[0, 0], [np.nan, 0]]},
        {"precisions_init": [[[1, 2], [2, 1]]] * 2},
        {"precisions_init": [[[1, 0.5], [0, 1]]] * 2},
        {"precisions_init": [1, 0], "covariance_type": "spherical"},
    ],
)
def test_a_bad_parameter_is_named(options):
    with pytest.raises(InputError, match=f"{next(iter(options))} must"):
        GaussianMixture(**{"n_components": 2} | options).fit(B)


def test_a_bad_cell_is_named():
    table = pd.DataFrame(B, columns=["a", "b"], copy=True)
    model = GaussianMixture(3).fit(table)
    table.loc[7, "b"] = np.inf
    for call in GaussianMixture().fit, model.predict, model.score_samples, model.score:
        with pytest.raises(InputError, match="row 7, column 'b'"):
            call(table)


def test_a_row_without_values_is_in_no_component():
    table = pd.DataFrame(np.r_[B, [[np.nan, np.nan]]], columns=["a", "b"])
    model = make_pipeline(densemeans.TablePreparer(), GaussianMixture(3)).fit(table)
    assert model[-1].labels_[-1] == -1 and not model[-1].memberships_[-1].any()
    np.testing.assert_array_equal(model.predict(table), model[-1].labels_)


def test_a_saved_model_keeps_its_answers(shape, tmp_path):
    model = make("auto", shape).fit(B)
    densemeans.save(model, tmp_path / "model")
    for twin in densemeans.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert bits(twin) == bits(model) and twin.selection_.n_clusters == 3
        np.testing.assert_array_equal(twin.score_samples(B + 1), model.score_samples(B + 1))


@pytest.mark.parametrize("fault", ["count", "sign", "weights"])
def test_a_saved_model_whose_parts_disagree_is_refused(shape, fault, tmp_path):
    model = make(3, shape).fit(B)
    covariances = model._mixture.covariances
    changes = {
        "count": {"covariances": covariances[[0, 0]]},
        "sign": {"covariances": -covariances},
        "weights": {"weights": np.full(3, 0.5)},
    }
    model._mixture = replace(model._mixture, **changes[fault])
    with pytest.raises(InputError, match="mixture"):
        densemeans.save(model, tmp_path / "model")
        densemeans.load(tmp_path / "model")
