import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from sklearn.pipeline import make_pipeline

from densemeans import InputError, KMeans, TablePreparer
from tests.cli.running import synthetic_table


def test_a_dask_table_with_empty_partitions_is_prepared_and_clustered_as_in_memory():
    table = synthetic_table(3000)
    lazy = dd.from_pandas(table, npartitions=12)
    table, lazy = (rows[rows.order_id >= 700] for rows in (table, lazy))
    expected, model = (make_pipeline(TablePreparer(), KMeans(3)).fit(x) for x in (table, lazy))
    assert model[0].steps_ == expected[0].steps_
    assert np.array_equal(model[0].transform(lazy).compute(), expected[0].transform(table))
    assert np.array_equal(model.predict(lazy).compute(), expected[1].labels_)
    with pytest.raises(InputError, match="no column 'mass'"):
        model[0].transform(lazy.drop(columns="mass"))


def test_a_dask_array_cut_across_its_columns_is_prepared_as_in_memory():
    X = synthetic_table(1000)[["width", "mass"]].to_numpy()
    matrix = TablePreparer().fit_transform(da.from_array(X, chunks=((1, 0, 999), (1, 1))))
    assert matrix.shape == (1000, 2)
    assert np.array_equal(matrix.compute(), TablePreparer().fit_transform(X))
