"""The fuzzy methods, straight from their formulas, with dense matrices."""

import numpy as np
from scipy.spatial.distance import cdist


def memberships(costs, m):
    least = costs.min(axis=1, keepdims=True)
    with np.errstate(invalid="ignore"):
        shares = np.where(costs == least, 1.0, least / costs) ** (1 / (m - 1))
    return shares / shares.sum(axis=1, keepdims=True)


def spread(X):
    return np.sqrt(X.var(axis=0).sum())


def densities(X, among=None):
    """Relative densities over all other rows, or the mean over those marked in ``among``."""
    near = 1 / np.sqrt(cdist(X, X, "sqeuclidean") + (0.05 * spread(X)) ** 2)
    among = 1 - np.eye(len(X)) if among is None else among
    z = (near * among).sum(axis=1) / among.sum(axis=1)
    return z / z.mean()


def row_ties(X):
    """Who is whose neighbour, and FLICM's a."""
    distances = cdist(X, X)
    near = np.zeros(distances.shape)
    np.put_along_axis(near, distances.argsort(axis=1)[:, 1:9], 1, axis=1)
    return near, near / (1 + distances / distances[near > 0].mean())


def pixel_ties(inside):
    places = np.argwhere(inside)
    near = 1.0 * (cdist(places, places, "chebyshev") == 1)
    return near, near / (1 + cdist(places, places))


def fit(
    X, centers, n_iter, m, *, w=None, near=None, alpha=0, a=None, own=None, width=None, eta=None
):
    """The centres after ``n_iter`` iterations, the memberships at them, and the objective."""
    w, own = (np.ones(len(X)) if each is None else each for each in (w, own))
    mean_of = np.eye(len(X)) if near is None else near / near.sum(axis=1, keepdims=True)
    u = memberships(cdist(X, centers, "sqeuclidean"), m)
    for step in range(n_iter + 1):
        D = cdist(X, centers, "sqeuclidean")
        K = 1.0 if width is None else np.exp(-D / (2 * width**2))
        costs = own[:, None] * D + alpha * mean_of @ D if width is None else 2 * (1 - K)
        if a is not None:
            costs = costs + a @ (own[:, None] * (1 - u) ** m * D)
        u = memberships(costs, m) if eta is None else 1 / (1 + (costs / eta) ** (1 / (m - 1)))
        weighted = w[:, None] * u**m * K
        if step < n_iter:
            centers = (
                weighted.T @ (X + alpha * mean_of @ X) / (1 + alpha) / weighted.sum(axis=0)[:, None]
            )
    terms = u**m * costs + (0 if eta is None else eta * (1 - u) ** m)
    return centers, u, w @ terms.sum(axis=1)


def fit_possibilistic(X, centers, n_iter, m, width=None):
    centers = fit(X, centers, n_iter, 2.0)[0]
    D = cdist(X, centers, "sqeuclidean")
    costs = D if width is None else 2 * (1 - np.exp(-D / (2 * width**2)))
    inside = [costs[D.argmin(axis=1) == c, c] for c in range(len(centers))]
    eta = np.array([np.quantile(each, 0.5, method="lower") for each in inside]) / 2
    return fit(X, centers, n_iter, m, width=width, eta=eta)


def fit_named(name, X, centers, n_iter, m):
    if "PCM" in name:
        return fit_possibilistic(X, centers, n_iter, m, spread(X) if name == "KPCM" else None)
    near, a = row_ties(X)
    pieces = {
        "FCM": {},
        "WeightedFCM": {"w": densities(X)},
        "FCMS": {"near": near, "alpha": 1},
        "FLICM": {"a": a},
        "DLFCM": {"a": a, "w": densities(X)},
        "KFCM": {"width": spread(X)},
    }
    return fit(X, centers, n_iter, m, **pieces[name])
