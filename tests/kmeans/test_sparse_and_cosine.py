import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.preprocessing import normalize

from densemeans import InputError, KMeans
from tests.datasets import blobs, same_partition
from tests.naive import kmeans as naive


def documents(n_rows, n_words, n_topics, seed=0):
    """Counts of 12 words per row, drawn from the 20 words of the row's topic."""
    rng = np.random.default_rng(seed)
    topics = rng.integers(n_topics, size=n_rows)
    vocabulary = rng.permutation(n_words)[: n_topics * 20].reshape(n_topics, 20)
    codes = vocabulary[topics[:, None], rng.integers(20, size=(n_rows, 12))].ravel()
    cells = np.ones(len(codes)), (np.arange(n_rows).repeat(12), codes)
    return sparse.coo_array(cells, shape=(n_rows, n_words)), topics


@given(seed=st.integers(0, 2**32), k=st.integers(1, 40), max_iter=st.sampled_from([1, 3, 100]))
def test_sparse_lloyd_equals_the_naive_loop(seed, k, max_iter):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(300, 50)) * (rng.random((300, 50)) < 0.3)
    X[::50], weights = 0, rng.random(300)
    expected = naive.lloyd(X, X[1 : k + 1], max_iter, weights)
    assume(expected is not None)
    model = KMeans(k, init=X[1 : k + 1], tol=0, max_iter=max_iter)
    model.fit(matrix := sparse.csr_matrix(X), sample_weight=weights)
    np.testing.assert_array_equal(model.labels_, expected[0])
    np.testing.assert_array_equal(model.predict(matrix), expected[0])
    np.testing.assert_allclose(model.transform(matrix), model.transform(X), atol=1e-7)
    assert model.inertia_ == pytest.approx(naive.inertia(X, expected[1], weights))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_matrix_far_too_large_to_make_dense_is_clustered(metric):
    X, topics = documents(60_000, 300_000, 6)
    assert same_partition(KMeans(6, metric=metric).fit_predict(X), topics)


@pytest.mark.parametrize("form", [sparse.csc_matrix, sparse.coo_array, sparse.lil_array])
def test_sparse_rows_give_the_dense_answer_in_any_order(form):
    X = documents(900, 200, 5)[0].toarray()
    expected = KMeans(5).fit(X)
    np.testing.assert_array_equal(KMeans(5).fit_predict(form(X[::-1])), expected.labels_[::-1])


def test_repeated_cells_are_summed_and_the_input_is_kept():
    X = sparse.csr_array(([1.0, 2, 3, 9], [1, 1, 1, 0], [0, 2, 3, 4]), shape=(3, 2))
    model = KMeans(2).fit(X)
    assert (model.labels_.tolist(), model.inertia_, X.nnz) == ([0, 0, 1], 0, 4)


def test_sparse_duplicates_and_bad_cells():
    X = sparse.csr_array(np.array([[0.1, 0, 0.7], [0, 0, 0], [0.3, 0.2, 0]])[np.arange(30) % 3])
    with pytest.warns(UserWarning, match="3 distinct rows"):
        assert KMeans(5, init=np.eye(5, 3)).fit(X).inertia_ == 0
    model, X.data[5] = KMeans(2).fit(X), np.nan
    for method in model.predict, model.transform, model.fit:
        with pytest.raises(InputError, match="row 3, column 2"):
            method(X)


@pytest.mark.parametrize(("n_columns", "k"), [(5, 6), (70, 40)])
def test_cosine_equals_naive_spherical_k_means_whatever_the_lengths(n_columns, k):
    X = blobs(2000, n_columns, 50, spread=0.5)[0]
    unit, centers = normalize(X), normalize(X[:k])
    for _ in range(5):
        labels = (unit @ centers.T).argmax(axis=1)
        centers = normalize([unit[labels == c].sum(axis=0) for c in range(k)])
    stretched = X * 10.0 ** np.random.default_rng(0).integers(-200, 200, size=(2000, 1))
    model = KMeans(k, metric="cosine", init=X[:k], max_iter=5, tol=0).fit(stretched)
    np.testing.assert_allclose(model.cluster_centers_, centers, atol=1e-12)
    np.testing.assert_array_equal(model.predict(X), (unit @ centers.T).argmax(axis=1))
    assert model.inertia_ == pytest.approx(naive.inertia(unit, centers))


def test_cosine_accepts_rows_of_zeros_and_opposite_rows():
    X = np.array([[1.0, 0], [2, 0], [0, 0], [-1, 0], [0, 3]])
    for k in 1, 2, 3, 4:
        model = KMeans(k, metric="cosine").fit(X)
        assert np.isfinite(model.cluster_centers_).all()
        np.testing.assert_array_equal(model.predict(X), model.labels_)
