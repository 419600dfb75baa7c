"""EM for Gaussian mixtures, from the formulas. Every covariance is held as a full matrix."""

import numpy as np
from scipy.special import logsumexp
from scipy.stats import multivariate_normal


def expect(X, weights, means, covariances):
    """Each row's memberships and log-density."""
    parts = zip(weights, means, covariances, strict=True)
    logs = np.column_stack([np.log(w) + multivariate_normal(m, c).logpdf(X) for w, m, c in parts])
    scores = logsumexp(logs, axis=1)
    return np.exp(logs - scores[:, None]), scores


def maximize(X, row_weights, memberships, covariance_type, floor):
    weighted = memberships * row_weights[:, None]
    weights = weighted.sum(axis=0) / weighted.sum()
    means = np.array([np.average(X, axis=0, weights=w) for w in weighted.T])
    covariances = np.array(
        [(X - m).T * w @ (X - m) / w.sum() for m, w in zip(means, weighted.T, strict=True)]
    )
    identity = np.eye(X.shape[1])
    covariances += floor * identity
    if covariance_type == "tied":
        covariances[:] = np.average(covariances, axis=0, weights=weights)
    elif covariance_type == "diag":
        covariances *= identity
    elif covariance_type == "spherical":
        covariances = np.array([np.trace(c) / len(c) * identity for c in covariances])
    return weights, means, covariances


def bounded(covariance, bound):
    """The matrix with its eigenvalues, in units of the bound, raised to 1."""
    units = np.sqrt(np.outer(bound, bound))
    values, vectors = np.linalg.eigh(covariance / units)
    return vectors * np.maximum(values, 1) @ vectors.T * units


def as_matrices(covariances, covariance_type, k, n_columns):
    """Covariances in scikit-learn's shapes, as a matrix for each component."""
    if covariance_type in ("full", "tied"):
        return np.broadcast_to(covariances, (k, n_columns, n_columns))
    return covariances.reshape(k, 1, -1) * np.eye(n_columns)
