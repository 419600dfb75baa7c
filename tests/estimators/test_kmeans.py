import multiprocessing
import signal
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import estimator_checks

from densemeans import InputError, KMeans
from tests.datasets import blobs, same_partition, three_blobs
from tests.naive import kmeans as naive

B, y = three_blobs()
LARGE = np.round(blobs(60_000, 3, 12, spread=2)[0], 1)


@estimator_checks.parametrize_with_checks(
    [KMeans(), KMeans(3, init="k-means++", search="off"), KMeans(3, init="random", n_init=2)]
)
def test_passes_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "check",
    [
        "check_dataframe_column_names_consistency",
        "check_get_feature_names_out_error",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_global_output_transform_pandas",
        "check_set_output_transform_polars",
    ],
)
@pytest.mark.filterwarnings("ignore:X .* feature names")
def test_passes_the_checks_on_names_and_set_output(check):
    getattr(estimator_checks, check)("KMeans", KMeans(3))


def test_finds_the_blobs():
    model = KMeans(3).fit(B)
    assert same_partition(model.labels_, y)
    assert model.inertia_ == pytest.approx(74.729, abs=1e-3)


@pytest.mark.parametrize(
    "X",
    [
        B + 1e9,
        (B + 1e5).astype(np.float32),
        np.column_stack([B, np.full(150, 1.7e12)]),
        B * 1e-170,
        B * 1e150,
    ],
)
def test_offsets_and_extreme_scales_change_nothing(X):
    model = KMeans(3).fit(X)
    assert same_partition(model.labels_, y)
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    np.testing.assert_array_equal(model.predict(X[:3]), model.labels_[:3])
    np.testing.assert_array_equal(model.transform(X).argmin(axis=1), model.labels_)


def test_one_wild_value_does_not_hide_the_other_clusters():
    labels = KMeans(4).fit_predict(np.vstack([B, [9.97e36, 0]]))
    assert same_partition(labels, [*y, 3])


@pytest.mark.parametrize("X", [B, LARGE, np.indices((12, 12)).reshape(2, -1).T * 0.1])
def test_row_order_changes_nothing(X):
    order = np.random.default_rng(1).permutation(len(X))
    first, second = KMeans(7).fit(X), KMeans(7).fit(X[order])
    np.testing.assert_array_equal(first.labels_[order], second.labels_)
    np.testing.assert_array_equal(first.cluster_centers_, second.cluster_centers_)
    assert (np.diff(np.bincount(first.labels_)) <= 0).all()


def test_equal_clusters_are_numbered_by_their_centres():
    assert KMeans(3).fit(B).cluster_centers_[:, 0].argsort().tolist() == [0, 1, 2]


def fingerprint(n_jobs=None):
    model = KMeans(20, n_jobs=n_jobs).fit(LARGE)
    return model.cluster_centers_.tobytes(), model.labels_.tobytes(), model.inertia_


def test_threads_and_concurrent_fits_change_no_bit():
    with ThreadPoolExecutor(2) as pool:
        assert len({*map(fingerprint, [1, 2, 8]), *pool.map(fingerprint, [2, 2])}) == 1


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_gets_the_same_bits():
    expected = fingerprint(2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(fingerprint, [2]).get(60) == expected


@pytest.mark.parametrize("seed", range(10))
def test_finds_every_blob_of_a_grid_and_tiny_blobs(seed):
    rng = np.random.default_rng(seed)
    cell = rng.integers(25, size=2500)
    grid = np.column_stack(divmod(cell, 5)) * 12 + rng.normal(size=(2500, 2))
    assert same_partition(KMeans(25).fit_predict(grid), cell)
    blob = np.repeat([0, 1, 2], [2000, 20, 20])
    uneven = np.array([[0, 0], [20, 0], [0, 20]])[blob] + rng.normal(size=(2040, 2))
    assert same_partition(KMeans(3).fit_predict(uneven), blob)


def test_a_few_far_rows_among_very_many_get_their_clusters():
    X = np.random.default_rng(0).normal(size=(300_000, 2))
    X[:2] += 3000
    X[2] -= 4000
    assert KMeans(3).fit(X).cluster_sizes_.tolist() == [299_997, 2, 1]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("options", [{}, {"init": "random", "max_iter": 1}, {"tol": 0.5}])
def test_every_view_of_a_fit_agrees(options, dtype):
    X = blobs(3000, 5, 4, spread=1)[0].astype(dtype)
    model = KMeans(9, random_state=0, **options).fit(X)
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    np.testing.assert_array_equal(model.transform(X).argmin(axis=1), model.labels_)
    assert model.inertia_ == pytest.approx(naive.inertia(X, model.cluster_centers_), rel=1e-12)
    assert -model.score(X) == pytest.approx(model.inertia_, rel=1e-12)
    assert model.cluster_centers_.dtype == dtype


@pytest.mark.parametrize("init", ["density", "k-means++", "random", np.eye(5, 2)])
def test_too_few_distinct_rows_give_one_cluster_each_and_one_warning(init):
    X = np.array([[0.1, 0.7], [1.1, 0.3], [2.3, 5.9]])[np.arange(100) % 3]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = KMeans(5, init=init).fit(X)
    assert [warning.category for warning in caught] == [ConvergenceWarning]
    assert (model.n_clusters_, model.inertia_, len(model.cluster_centers_)) == (3, 0, 3)


def test_extreme_shapes():
    np.testing.assert_allclose(KMeans(1).fit(B).cluster_centers_, [B.mean(axis=0)])
    assert KMeans(150).fit(B).inertia_ == 0
    assert len(np.unique(KMeans(300).fit_predict(LARGE[:2000]))) == 300
    assert same_partition(KMeans(2).fit_predict(B[:, :1]), y == 1)
    wide, blob = blobs(12, 500, 3)
    assert same_partition(KMeans(3).fit_predict(wide), blob)
    with pytest.raises(InputError, match=r"151 clusters .* 150 rows"):
        KMeans(151).fit(B)


@pytest.mark.parametrize("X", [B, LARGE[:15_000], LARGE])
def test_whole_weights_act_as_repeats_and_zero_as_absence(X):
    weights = np.random.default_rng(0).integers(4, size=len(X))
    weighted = KMeans(8).fit(X, sample_weight=weights)
    repeated = KMeans(8).fit(X.repeat(weights, axis=0))
    np.testing.assert_array_equal(weighted.cluster_centers_, repeated.cluster_centers_)
    assert weighted.inertia_ == pytest.approx(repeated.inertia_)
    np.testing.assert_array_equal(weighted.labels_, weighted.predict(X))


def test_negative_weights_are_refused():
    with pytest.raises(InputError, match=r"-1 in row 3.*negative"):
        KMeans(3).fit(B, sample_weight=np.where(np.arange(150) == 3, -1, 1))


@pytest.mark.parametrize(("cell", "word"), [(np.nan, "NaN"), (-np.inf, "infinity"), ("x", "'x'")])
@pytest.mark.parametrize("method", ["fit", "predict", "transform", "score"])
@pytest.mark.parametrize("named", [False, True])
def test_a_bad_cell_is_named(cell, word, method, named):
    def form(values):
        return pd.DataFrame(values, columns=["a", "b"]) if named else values

    X = B.astype(object if cell == "x" else float)
    X[17, 1] = cell
    column = "'b'" if named else "1"
    with pytest.raises(InputError, match=f"row 17, column {column} .*{word}.*TablePreparer"):
        getattr(KMeans(3).fit(form(B)), method)(form(X))


@pytest.mark.parametrize("X", [[], np.empty((0, 2)), pd.DataFrame({"a": []})])
def test_no_rows_are_refused(X):
    with pytest.raises(InputError, match="no rows"):
        KMeans(2).fit(X)


WHOLE = np.round(B * 5 + 20)
FORMS = {
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "read-only": lambda X: np.frombuffer(X.tobytes()).reshape(X.shape),
    "big-endian": lambda X: X.astype(">f8"),
    "big-endian float32": lambda X: X.astype(">f4"),
    "float32": lambda X: X.astype(np.float32),
    "uint8": lambda X: X.astype(np.uint8),
    "lists": lambda X: X.tolist(),
    "pandas": pd.DataFrame,
    "nullable": lambda X: pd.DataFrame(X).astype("Int64"),
    "polars": pl.DataFrame,
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.filterwarnings("ignore:X .* feature names")
def test_every_form_of_input_gives_the_float64_result(form):
    X, expected = FORMS[form](WHOLE.copy()), KMeans(5).fit(WHOLE)
    model = KMeans(5).fit(X)
    np.testing.assert_array_equal(model.labels_, expected.labels_)
    np.testing.assert_array_equal(model.predict(WHOLE), expected.predict(X))
    np.testing.assert_array_equal(np.asarray(X, float), WHOLE)


def test_booleans_and_mapped_files(tmp_path):
    assert same_partition(KMeans(3).fit_predict(B > 5), y)
    np.save(tmp_path / "rows.npy", B)
    assert same_partition(KMeans(3).fit_predict(np.load(tmp_path / "rows.npy", mmap_mode="r")), y)


def test_twenty_million_float32_rows_keep_their_mean():
    X = np.random.default_rng(0).random((20_000_000, 1), np.float32) + np.float32(100)
    assert KMeans(1).fit(X).cluster_centers_[0, 0] == np.float32(X.mean(dtype=np.float64))


def test_a_callable_init_is_called_as_scikit_learn_calls_it():
    model = KMeans(3, init=lambda X, n_clusters, random_state: X[:n_clusters]).fit(B)
    np.testing.assert_array_equal(model.initial_centers_, B[:3])


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_random_seedings_follow_their_seed(init):
    a, b, c = (KMeans(9, init=init, n_init=1, random_state=seed).fit(B) for seed in (0, 0, 1))
    np.testing.assert_array_equal(a.initial_centers_, b.initial_centers_)
    assert not np.array_equal(a.initial_centers_, c.initial_centers_)
    assert KMeans(9, init=init, n_init=30, random_state=0).fit(B).inertia_ < a.inertia_


@pytest.mark.parametrize(
    "options",
    [
        {"n_clusters": 0},
        {"n_clusters": 2.5},
        {"init": "best"},
        {"init": np.zeros((3, 2))},
        {"search": True},
        {"tol": -1},
        {"n_jobs": 0},
        {"metric": "manhattan"},
    ],
)
def test_a_bad_parameter_is_named(options):
    with pytest.raises(InputError, match="|".join([*options, "seeding"])):
        KMeans(**options).fit(B)


def test_verbose_draws_progress_on_standard_error(capsys):
    KMeans(3, verbose=True).fit(B)
    captured = capsys.readouterr()
    assert "Done" in captured.err
    assert not captured.out


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_stops_a_fit_that_would_take_minutes():
    script = """
import signal, threading, numpy as np, densemeans
signal.signal(signal.SIGINT, signal.default_int_handler)
X = np.random.default_rng(0).random((400_000, 16))
densemeans.KMeans(50).fit(X[:60_000])
threading.Timer(0.5, print, ["working"], {"flush": True}).start()
densemeans.KMeans(4000, search="thorough", tol=0).fit(X)
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], text=True, **pipes) as child:
        try:
            child.stdout.readline()
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=30)[1].splitlines()[-1] == "KeyboardInterrupt"
        finally:
            child.kill()
