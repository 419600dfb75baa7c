"""Every kind of input works or raises InputError, and no argument is passed over."""

import decimal
from contextlib import suppress

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pytest
import sklearn
import xarray
from scipy import sparse
from sklearn.pipeline import make_pipeline

import densemeans
from densemeans import DBIKMeans, IKMeans, InputError, KMeans, TablePreparer, load, report, save
from densemeans.engine.files import FileRows
from tests.datasets import same_partition, three_blobs

X, Y = three_blobs()
MODELS = {
    "kmeans": lambda: KMeans(3),
    "fcm": lambda: densemeans.FCM(3),
    "dbik": DBIKMeans,
    "prepared": lambda: make_pipeline(TablePreparer(), KMeans(3)),
}
each_model = pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)


@each_model
@pytest.mark.parametrize("chunked", [False, True])
def test_an_xarray_is_an_array(make, chunked):
    array = xarray.DataArray(X, dims=["row", "band"], coords={"band": ["a", "b"]})
    array = array.chunk(50) if chunked else array
    model = make().fit(array)
    assert same_partition(model.predict(array), Y)
    assert "3 clear" in report(model, array).html


@each_model
@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(
    "names", [("chunks", "columns"), ("to_pandas", "tocsr"), ("numblocks", "known")]
)
def test_a_column_may_be_named_like_an_attribute(make, names, lazy):
    frame = pd.DataFrame(X, columns=names)
    frame = dd.from_pandas(frame, npartitions=3) if lazy else frame
    assert same_partition(make().fit(frame).predict(frame), Y)


@each_model
@pytest.mark.parametrize("told", [False, True])
def test_sparse_chunks_are_refused(make, told):
    meta = sparse.csr_matrix((0, 0)) if told else X[:0]
    chunks = da.from_array(X, chunks=(50, 2)).map_blocks(sparse.csr_matrix, meta=meta)
    with pytest.raises(InputError, match="chunks"):
        make().fit(chunks)


ARROW_COLUMNS = {
    "list": pa.array([[int(y), 1] for y in Y]),
    "struct": pa.array([{"a": int(y)} for y in Y]),
    "decimal": pa.array([None, *(decimal.Decimal(int(y)) / 2 for y in Y[1:])]),
}


@pytest.mark.parametrize("kind", ARROW_COLUMNS)
def test_arrow_columns_are_clustered_or_named(kind):
    frame = pd.DataFrame(X, columns=["a", "b"])
    frame["odd"] = pd.arrays.ArrowExtensionArray(ARROW_COLUMNS[kind])
    for name in "prepared", "dbik":
        model = MODELS[name]().fit(frame)
        assert same_partition(model.predict(frame), Y) and "odd" in report(model, frame).html
    with pytest.raises(InputError, match="column 'odd'"):
        KMeans(3).fit(frame)


@each_model
def test_an_arrow_table_is_a_table(make):
    table = pa.table({"a": X[:, 0], "b": X[:, 1]})
    assert same_partition(make().fit(table).predict(table), Y)


def test_a_model_with_requests_for_metadata_is_saved(tmp_path):
    with sklearn.config_context(enable_metadata_routing=True):
        model = KMeans(3).set_fit_request(sample_weight=True).fit(X)
    save(model, tmp_path / "m.dm")
    np.testing.assert_array_equal(load(tmp_path / "m.dm").predict(X), model.labels_)


@pytest.mark.parametrize("name", ["kmeans", "fcm"])
def test_a_model_fitted_on_a_file_is_saved(name, tmp_path):
    save(MODELS[name]().fit(FileRows([X])), tmp_path / "m.dm")
    assert same_partition(load(tmp_path / "m.dm").predict(X), Y)


@pytest.mark.parametrize("name", ["kmeans", "fcm", "dbik"])
def test_a_file_heeds_and_checks_weights(name):
    weights = np.where(Y == 0, 5.0, 1.0)
    assert MODELS[name]().fit(FileRows([X]), sample_weight=weights).cluster_sizes_[0] == 250
    for wrong, message in (weights[1:], "one weight for each"), (-weights, "cannot be negative"):
        with pytest.raises(InputError, match=message):
            MODELS[name]().fit(FileRows([X]), sample_weight=wrong)


@pytest.mark.parametrize("name", ["kmeans", "fcm", "dbik"])
def test_a_file_heeds_n_jobs(name, monkeypatch):
    asked, original = set(), densemeans.engine.files.fold_tasks

    def spy(task, n_tasks, n_jobs, combine):
        asked.add(n_jobs)
        return original(task, n_tasks, n_jobs, combine)

    monkeypatch.setattr("densemeans.engine.files.fold_tasks", spy)
    MODELS[name]().set_params(n_jobs=3).fit(FileRows([np.tile(X, (200, 1))]))
    assert asked == {3}


def test_a_later_block_is_not_rounded_to_the_first_ones_type():
    with pytest.raises(InputError, match="use one type"):
        FileRows([X.astype(np.float32), X])


def test_a_stream_has_a_centre_for_every_id():
    rows = np.random.default_rng(0).normal(size=(5000, 32))
    model = IKMeans(5).partial_fit(rows)
    assert model.cluster_centers_.shape == (5, 32) and np.isfinite(model.cluster_centers_).all()
    model = DBIKMeans().partial_fit(np.random.default_rng(12).random((2500, 2)) ** 2)
    assert len(model.cluster_centers_) > model.n_clusters_, "no cluster was retired"
    assert np.isfinite(model.cluster_centers_).all()


ODD_INPUTS = {
    "views": lambda: pd.DataFrame(
        {"a": X[:, 0], "b": pd.arrays.ArrowExtensionArray(pa.array(map(str, Y), pa.string_view()))}
    ),
    "lazy": lambda: polars.DataFrame(X).lazy(),
    "dataset": lambda: xarray.Dataset({"a": ("row", X[:, 0]), "b": ("row", X[:, 1])}),
    "wide integers": lambda: polars.DataFrame({"a": Y}).cast(polars.Int128),
    "objects": lambda: da.from_array(X.astype(object), 100),
    "vast": lambda: pd.DataFrame({"a": pd.Series([10**400 * int(v) for v in Y], dtype=object)}),
}


@each_model
@pytest.mark.parametrize("odd", ODD_INPUTS.values(), ids=ODD_INPUTS)
def test_rare_containers_are_clustered_or_refused(make, odd):
    with suppress(InputError):
        assert len(np.asarray(make().fit_predict(odd()))) == len(X)
