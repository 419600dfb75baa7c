"""What every estimator promises, whichever method it runs."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.utils import get_tags

from densemeans.engine.files import FileRows
from densemeans.errors import InputError
from densemeans.estimators.methods import MEMBERSHIPS, METHODS, TYPICALITIES
from tests.datasets import same_partition

RANDOM = np.random.default_rng(0)
TRUTH = RANDOM.permutation(np.repeat([0, 1, 2], 50))
X = np.array([[0, 0], [10, 0], [0, 10]])[TRUTH] + 0.5 * RANDOM.normal(size=(150, 2))
FIND_K = [name for name, method in METHODS.items() if not method.heeds("n_clusters")]
NEED_MEMORY = [name for name, method in METHODS.items() if "file" not in method.runners]
ROW_BY_ROW = ("predict", "predict_proba", "predict_typicality", "score_samples", "transform")


def make(method, k=3):
    return (
        METHODS[method].estimator_class()
        if method in FIND_K
        else METHODS[method].estimator_class(k)
    )


@pytest.mark.parametrize("method", [name for name in METHODS if name not in NEED_MEMORY])
def test_rows_in_a_file_give_the_model_found_in_memory(method):
    held, spilled = make(method).fit(X), make(method).fit(FileRows([X[:70], X[70:]]))
    assert same_partition(held.labels_, TRUTH)
    for name in ("labels_", "cluster_centers_", "memberships_", "typicalities_"):
        if hasattr(held, name):
            np.testing.assert_array_equal(np.asarray(getattr(spilled, name)), getattr(held, name))


@pytest.mark.parametrize("method", NEED_MEMORY)
def test_a_method_that_needs_memory_refuses_a_file(method):
    with pytest.raises(InputError, match="in memory"):
        make(method).fit(FileRows([X]))


@pytest.mark.parametrize("framed", [False, True])
@pytest.mark.parametrize("method", METHODS)
def test_a_fitted_model_answers_lazily_on_dask(method, framed):
    array, frame = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")
    if framed:
        held = pd.DataFrame(X, columns=["a", "b"])
        lazy = frame.from_pandas(held, npartitions=3)
    else:
        held, lazy = X, array.from_array(X, chunks=((70, 0, 1, 79), (1, 1)))
    model = make(method).fit(held)
    for answer in (getattr(model, name) for name in ROW_BY_ROW if hasattr(model, name)):
        np.testing.assert_allclose(answer(lazy).compute(scheduler="sync"), answer(held))


@pytest.mark.parametrize("method", [name for name in METHODS if METHODS[name].takes != "sparse"])
def test_a_sparse_matrix_is_refused_with_the_remedy(method):
    for call in (make(method).fit, make(method).fit(X).predict):
        with pytest.raises(TypeError, match=r"Sparse data.*toarray"):
            call(sparse.csr_array(X))


@pytest.mark.parametrize("method", METHODS)
def test_every_blob_of_a_grid_is_found(method):
    truth = np.repeat(np.arange(25), 40)
    noise = np.random.default_rng(1).normal(size=(1000, 2))
    labels = make(method, 25).fit_predict(10 * np.column_stack(divmod(truth, 5)) + 0.5 * noise)
    placed = (labels >= 0) | (method != "dbscan")  # DBSCAN alone leaves a blob's tail as noise.
    assert same_partition(labels[placed], truth[placed])
    assert np.bincount(truth[placed], minlength=25).min() > 30


# With a cluster for each row, the methods that heed neighbours pull centres together, and say so.
@pytest.mark.filterwarnings("ignore:.*some centres coincide")
@pytest.mark.parametrize("method", [name for name in METHODS if name not in FIND_K])
def test_k_runs_from_one_to_the_number_of_rows(method):
    assert [make(method, k).fit(X[:12]).n_clusters_ for k in (1, 12)] == [1, 12]
    with pytest.raises(InputError, match=r"13 clusters .* 12 rows"):
        make(method, 13).fit(X[:12])


@pytest.mark.parametrize("method", METHODS)
def test_rows_of_the_wrong_shape_are_an_input_error(method):
    with pytest.raises(InputError, match="3 features"):
        make(method).fit(X).predict(np.ones((4, 3)))
    with pytest.raises(InputError, match=r"(?i)reshape"):
        make(method).fit(X[:, 0])


@pytest.mark.parametrize("name", METHODS)
def test_the_table_says_what_a_method_can_do(name):
    method, model = METHODS[name], make(name).fit(X)
    names = {method.k_name if o.name == "n_clusters" else o.name for o in method.options}
    assert names <= set(model.get_params())
    assert all(np.isscalar(getattr(model, f"{figure}_")) for figure in method.figures)
    assert method.outlier_score == hasattr(model, "score_samples")
    assert method.streams == hasattr(model, "observe")
    assert method.is_mixed == get_tags(model).input_tags.string
    for soft in MEMBERSHIPS, TYPICALITIES:
        assert (method.soft_labels == soft) == hasattr(model, soft.method)
        assert (method.soft_labels == soft) == hasattr(model, soft.attribute)
    if method.centers:
        nearest = np.square(X[:, None] - model.cluster_centers_).sum(axis=2).argmin(axis=1)
        np.testing.assert_array_equal(nearest, model.labels_)


@pytest.mark.parametrize("name", METHODS)
def test_a_method_fits_on_dask_if_the_table_says_so(name):
    lazy = pytest.importorskip("dask.array").from_array(X, chunks=(80, 2))
    if "dask" in METHODS[name].runners:
        np.testing.assert_array_equal(make(name).fit(lazy).labels_, make(name).fit(X).labels_)
    else:
        with pytest.raises(InputError, match="in memory"):
            make(name).fit(lazy)
