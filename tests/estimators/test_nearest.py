import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.preprocessing import normalize

from densemeans import InputError, KMeans
from densemeans.engine.files import FileRows
from densemeans.engine.filled import filled_rows
from tests.datasets import blobs

X = blobs(300, 5, 8, spread=2)[0]


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("holder", [np.asarray, csr_array, lambda rows: FileRows([rows])])
def test_nearest_centres_are_those_of_the_formula(metric, holder):
    model = KMeans(8, metric=metric).fit(X)
    table = cdist(normalize(X) if metric == "cosine" else X, model.cluster_centers_)
    clusters, distances = map(np.asarray, model.nearest(holder(X), 3))
    assert (clusters == table.argsort()[:, :3]).all() and (clusters[:, 0] == model.labels_).all()
    np.testing.assert_allclose(distances, np.sort(table)[:, :3])


def test_ties_go_to_the_lowest_number_and_an_empty_row_has_none():
    model = KMeans(3, init=[[4], [0], [9]]).fit([[4], [0], [9]])
    clusters, distances = model.nearest(filled_rows(np.array([[2.0], [0]]), np.array([1, 0])), 2)
    assert clusters.tolist() == [[0, 1], [-1, -1]]
    np.testing.assert_array_equal(distances, [[2, 2], [np.nan, np.nan]])


@pytest.mark.parametrize(
    ("rows", "n", "message"), [(X, 9, "8 centres"), (X, 0, "n must"), (X * np.nan, 1, "NaN")]
)
def test_bad_requests_are_refused(rows, n, message):
    with pytest.raises(InputError, match=message):
        KMeans(8).fit(X).nearest(rows, n)
