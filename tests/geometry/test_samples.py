import numpy as np
import pytest

from densemeans.engine.rows import ArrayRows
from densemeans.geometry.samples import draw_sample
from densemeans.kmeans.coreset import build_coreset
from tests.naive import kmeans as naive

rng = np.random.default_rng(0)


def test_few_distinct_rows_come_back_whole_with_their_counts():
    X = rng.integers(6, size=(50_000, 2)).astype(float)
    X[X == 0] *= rng.choice([1, -1], size=(X == 0).sum())  # -0.0 is 0.0.
    sample = draw_sample(ArrayRows(X), 36)
    values, counts = np.unique(X + 0.0, axis=0, return_counts=True)
    order = np.lexsort(sample.values.T[::-1])
    assert sample.exact
    np.testing.assert_array_equal(sample.values[order], values)
    np.testing.assert_array_equal(sample.weights[order], counts)
    assert not draw_sample(ArrayRows(X), 35).exact


def test_a_much_repeated_row_is_always_drawn_at_its_true_weight():
    for _ in range(5):
        X = rng.normal(size=(600_000, 2))
        X[:60_000] = X[0]
        sample = draw_sample(ArrayRows(X), 2000)
        assert sample.weights[(sample.values == X[0]).all(axis=1)].tolist() == [60_000]
        assert sample.weights.sum() == pytest.approx(len(X), rel=0.1)


def test_a_coreset_keeps_the_cost_of_heavy_tails():
    X = rng.standard_t(1.5, size=(200_000, 3))
    sample = build_coreset(ArrayRows(X), 10, 4000)
    estimate = naive.inertia(sample.values, X[:10], sample.weights)
    assert len(sample.values) <= 4010
    assert estimate == pytest.approx(naive.inertia(X, X[:10]), rel=0.05)
