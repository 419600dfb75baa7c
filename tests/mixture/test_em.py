import numpy as np
import pytest

from densemeans.engine.rows import ArrayRows
from densemeans.mixture.em import fit_mixture
from densemeans.mixture.guards import Guards, guarded
from densemeans.mixture.model import KINDS
from tests.datasets import blobs, three_blobs
from tests.naive import mixture as naive

# Around the edges of a vector, a patch, a tile and a block.
SHAPES = [(9, 1, 1), (33, 1, 3), (257, 2, 19), (300, 3, 2), (511, 8, 4), (700, 17, 5), (400, 50, 2)]
SHAPES += [(14_000, 5, 3)]


@pytest.mark.parametrize("covariance_type", KINDS)
@pytest.mark.parametrize(("n_rows", "n_columns", "k"), SHAPES)
def test_each_step_follows_the_formulas(covariance_type, n_rows, n_columns, k):
    rng = np.random.default_rng(n_rows)
    X, labels = blobs(n_rows, n_columns, k, spread=rng.choice([0.5, 4]), seed=n_rows)
    X = (X * rng.uniform(0.1, 10, n_columns) + 50).astype(rng.choice(["f4", "f8"]))
    weights, floor = rng.integers(0, 4, n_rows) / 2, rng.uniform(0.01, 0.1, n_columns)
    plain, memberships = X.astype(float), np.eye(k)[labels]
    for n_steps in range(4):
        expected = naive.maximize(plain, weights, memberships, covariance_type, floor)
        memberships, scores = naive.expect(plain, *expected)
        found = fit_mixture(ArrayRows(X, weights), labels, covariance_type, floor, n_steps, 0)
        matrices = naive.as_matrices(found.covariances, covariance_type, k, n_columns)
        for ours, theirs in zip((found.weights, found.means, matrices), expected, strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-9)
        assert found.log_likelihood == pytest.approx(np.average(scores, weights=weights), 1e-11)


@pytest.mark.parametrize("covariance_type", KINDS)
def test_groups_far_apart_keep_their_digits(covariance_type):
    X, y = three_blobs()
    near, far = (
        fit_mixture(ArrayRows(X + gap * y[:, None]), y, covariance_type, 0.0, 3, 0)
        for gap in (100, 1e9)
    )
    np.testing.assert_allclose(far.covariances, near.covariances, atol=1e-6)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("covariance_type", KINDS)
def test_an_unused_label_and_unlabelled_rows_do_no_harm(covariance_type):
    X, y = three_blobs()
    labels = np.where(np.arange(150) < 20, -1, y + (y == 2))
    found = fit_mixture(ArrayRows(X), labels, covariance_type, 0.0, 20, 1e-9)
    np.testing.assert_allclose(found.weights, [1 / 3, 1 / 3, 0, 1 / 3], atol=1e-12)
    assert found.converged and np.isfinite(found.log_likelihood)


@pytest.mark.parametrize("seed", range(6))
def test_the_bound_raises_only_the_eigenvalues_below_it(seed):
    rng = np.random.default_rng(seed)
    roots, bound = rng.normal(size=(4, 6, 2 + 2 * seed)), rng.uniform(0.1, 1, 6)
    matrices, guards = roots @ roots.swapaxes(1, 2), Guards(np.zeros(6), bound)
    found = guarded(matrices, "full", guards, np.zeros(4), np.zeros(6))
    np.testing.assert_allclose(found, [naive.bounded(m, bound) for m in matrices], atol=1e-10)
