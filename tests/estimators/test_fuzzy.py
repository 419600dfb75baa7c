import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import pdist
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import estimator_checks

import densemeans
from densemeans import DLFCM, FCM, InputError
from densemeans.estimators.methods import FUZZY
from densemeans.seeding.methods import NAMES
from tests.datasets import blobs, same_partition, three_blobs

B, Y = three_blobs()
WITH_NEIGHBORS = ("FCMS", "FLICM", "DLFCM")


@pytest.fixture(params=list(FUZZY.values()))
def kind(request):
    return getattr(densemeans, request.param)


def shares(model, X):
    return (getattr(model, "predict_proba", None) or model.predict_typicality)(X)


@pytest.mark.filterwarnings("ignore")
def test_passes_scikit_learns_checks(kind):
    estimator_checks.check_estimator(kind())
    estimator_checks.check_dataframe_column_names_consistency(kind.__name__, kind())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "X",
    [B + 1e9, (B + 1e5).astype("f4"), np.c_[B, np.full(150, 1.7e12)], B * 1e-170, B * 1e150],
    ids=["far", "far float32", "constant column", "tiny", "huge"],
)
def test_offsets_and_units_do_not_matter(kind, X):
    model = kind().fit(X)
    assert same_partition(model.labels_, Y)
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    assert same_partition(model.predict(np.nextafter(X, np.inf)), Y)


def test_the_order_of_rows_does_not_matter_even_with_ties(kind):
    X = blobs(600, 2, 4, spread=4)[0].round()
    order = np.random.default_rng(0).permutation(600)
    first, second = kind(4).fit(X), kind(4).fit(X[order])
    np.testing.assert_array_equal(first.labels_[order], second.labels_)
    assert (np.diff(first.cluster_sizes_) <= 0).all()
    np.testing.assert_array_equal(first.cluster_sizes_, np.bincount(first.labels_))


def test_threads_and_concurrent_fits_change_no_bit(kind):
    X = blobs(17_000, 3, 4, spread=3)[0]
    with ThreadPoolExecutor(2) as pool:
        models = list(pool.map(lambda n: kind(4, n_jobs=n, max_iter=5).fit(X), (1, 2, 8)))
    assert (
        len({m.cluster_centers_.tobytes() + shares(m, X[:50] + 1).tobytes() for m in models}) == 1
    )


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_child_gets_the_same_bits():
    X = blobs(17_000, 3, 4, spread=3)[0]
    here = DLFCM(4, max_iter=5).fit(X)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        there = pool.apply_async(DLFCM(4, max_iter=5).fit, [X]).get(60)
    np.testing.assert_array_equal(there.memberships_, here.memberships_)


def test_weights_are_repeats_and_a_zero_weight_is_an_absent_row(kind):
    X, weights = blobs(200, 2, 3, spread=3)[0], np.random.default_rng(0).integers(0, 12, 200)
    weighted, repeated = kind().fit(X, sample_weight=weights), kind().fit(X.repeat(weights, 0))
    np.testing.assert_allclose(shares(weighted, X), shares(repeated, X), atol=1e-8)
    np.testing.assert_array_equal(weighted.labels_, repeated.predict(X))
    with pytest.raises(InputError, match="negative"):
        kind().fit(X, sample_weight=-weights)


@pytest.mark.parametrize("bad", [np.nan, np.inf, "text"])
def test_a_bad_cell_is_named(kind, bad):
    table = pd.DataFrame(B, columns=["a", "b"])
    model = kind().fit(table)
    table["b"] = [*B[:7, 1], bad, *B[8:, 1]]
    for call in kind().fit, kind(init=B[:3]).fit, model.predict:
        with pytest.raises(InputError, match="row 7, column 'b'"):
            call(table)


def test_layouts_and_types_give_the_same_answer(kind):
    X = (B * 4 + 20).round()
    model, before = kind().fit(X), X.copy()
    forms = (
        np.asfortranarray(X),
        X.repeat(2, 1)[:, ::2],
        X.astype(">f8"),
        X.astype("u1"),
        X.tolist(),
    )
    for form in (*forms, X.astype("f4"), pd.DataFrame(X).astype("Int64")):
        np.testing.assert_array_equal(kind().fit_predict(form), model.labels_)
        np.testing.assert_allclose(shares(model, form), shares(model, X), atol=1e-6)
    np.testing.assert_array_equal(X, before)


def test_memberships_at_and_between_centres():
    model = FCM(2, m=2).fit([[0], [4]])
    expected = [[1, 0], [0.9, 0.1], [0.5, 0.5], [0, 1]]
    np.testing.assert_allclose(model.predict_proba([[0], [1], [2], [4]]), expected)


@pytest.mark.filterwarnings("error")
def test_m_near_one_and_far_rows_do_not_overflow(kind):
    model = kind(m=1.01).fit(B * 1000)
    assert same_partition(model.labels_, Y)
    assert np.isfinite(shares(model, [[1e9, 0], [1e200, -1e200]])).all()


@pytest.mark.parametrize(
    "options",
    [{"m": 1}, {"m": "two"}, {"smoothing": -1}, {"n_neighbors": 0}, {"density_width": 0}],
)
def test_a_bad_parameter_is_named(options):
    with pytest.raises(InputError, match=f"{next(iter(options))} must be"):
        DLFCM(**options).fit(B)


@pytest.mark.filterwarnings("error")
def test_ten_blobs_in_a_hundred_columns_are_all_found(kind):
    X, y = blobs(600, 100, 10, spread=2)
    model = kind(10).fit(X)
    assert same_partition(model.labels_, y) and pdist(model.cluster_centers_).min() > 10


def test_too_few_distinct_rows_give_fewer_clusters_and_one_warning(kind):
    X = np.tile([[0.0], [1.0], [5.0]], (30, 1))
    with pytest.warns(ConvergenceWarning, match="only 3 distinct") as caught:
        model = kind(5).fit(X)
    assert len(caught) == 1
    np.testing.assert_allclose(model.cluster_centers_, X[:3], atol=1e-6)


@pytest.mark.parametrize("init", NAMES)
def test_any_seeding_can_start_a_fit(init):
    model = FCM(init=init, random_state=0).fit(B)
    assert same_partition(model.labels_, Y) and model.initial_centers_.shape == (3, 2)


def test_a_saved_model_keeps_its_answers_and_its_chosen_k(kind, tmp_path):
    model, X = kind("auto").fit(B), np.r_[B, B[:20] + 3]
    densemeans.save(model, tmp_path / "model")
    for twin in densemeans.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert twin.n_clusters_ == 3
        np.testing.assert_array_equal(shares(twin, X), shares(model, X))


def test_dask_gives_the_same_fit_or_a_refusal(kind):
    lazy = pytest.importorskip("dask.array").from_array(B, chunks=(64, 2))
    if kind.__name__ in WITH_NEIGHBORS:
        with pytest.raises(InputError, match="in memory"):
            kind().fit(lazy)
        model = kind().fit(B)
    else:
        model = kind().fit(lazy)
    np.testing.assert_array_equal(model.labels_, kind().fit_predict(B))
    np.testing.assert_allclose(shares(model, lazy).compute(), shares(kind().fit(B), B), atol=1e-8)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@given(
    arrays(float, st.tuples(st.integers(3, 40), st.integers(1, 4)), elements=st.integers(-9, 9)),
    st.sampled_from(list(FUZZY.values())),
    st.integers(1, 3),
)
def test_memberships_are_shares_that_agree_with_the_labels(X, name, k):
    model = getattr(densemeans, name)(k).fit(X)
    u = shares(model, X)
    assert ((u >= 0) & (u <= 1)).all() and ("PCM" in name or np.allclose(u.sum(axis=1), 1))
    np.testing.assert_array_equal(u[np.arange(len(X)), model.labels_], u.max(axis=1))
