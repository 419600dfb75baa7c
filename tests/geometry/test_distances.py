import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from densemeans import KMeans
from densemeans.engine.rows import ArrayRows, frozen
from densemeans.geometry.codes import float_quantizer
from densemeans.geometry.distance_table import distances_to
from densemeans.geometry.nearest import label_rows, scale_among
from densemeans.geometry.samples import Sample
from densemeans.geometry.sketches import sketch
from tests.datasets import blobs, same_partition
from tests.naive import kmeans as naive


@settings(max_examples=200)
@given(
    seed=st.integers(0, 2**32),
    n_rows=st.integers(1, 100),
    n_columns=st.sampled_from([1, 2, 3, 4, 9, 40]),
    k=st.sampled_from([1, 4, 5, 16, 17, 50]),
    offset=st.sampled_from([0, 1e9]),
)
def test_distances_and_labels_equal_the_formula(seed, n_rows, n_columns, k, offset):
    rng = np.random.default_rng(seed)
    # Tenths give many near-ties, which the order of a sum would decide.
    X, centers = (rng.integers(3, size=(n, n_columns)) * 0.1 + offset for n in (n_rows, k))
    expected = naive.squared_distances(X, centers)
    found = distances_to(ArrayRows(X), centers, scale_among(centers))
    np.testing.assert_allclose(found, np.sqrt(expected), rtol=1e-14)
    np.testing.assert_array_equal(found.min(axis=1), np.sqrt(expected.min(axis=1)))
    labels = label_rows(ArrayRows(X), centers).collect("labels")
    np.testing.assert_array_equal(labels, expected.argmin(axis=1))


def test_a_huge_constant_beside_tiny_values_does_not_overflow():
    X = np.column_stack([np.arange(20) * 1e-170, np.full(20, 1e200)])
    found = distances_to(ArrayRows(X), X[:8], scale_among(X[:8]))
    np.testing.assert_allclose(found, abs(X[:, :1] - X[:8, 0]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_sketch_keeps_distances(dtype):
    X = frozen(np.random.default_rng(0).normal(1e3, size=(40, 3001)), dtype)
    quantizer = float_quantizer(X, scale_among(X))
    narrow = sketch(Sample(X, np.ones(40), True), quantizer, 1024)[0].values
    assert narrow.shape == (40, 1024)
    np.testing.assert_allclose(pdist(narrow) / quantizer.scale, pdist(X), rtol=0.1)


@pytest.mark.parametrize(
    ("n_columns", "k", "search"), [(2100, 12, "off"), (2100, 12, "auto"), (500, 150, "quick")]
)
def test_seeding_from_sketches_finds_every_blob(n_columns, k, search):
    X, truth = blobs(10 * k, n_columns, k)
    assert same_partition(KMeans(k, search=search).fit_predict(X), truth)
