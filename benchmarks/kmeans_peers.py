"""Whole k-means fits by each library, as contenders on ``(X, k)``. Each answers with its J."""

from itertools import count

import numpy as np


def inertia(X, centers):
    """J in float64, by the same code for every library."""
    from densemeans import KMeans

    model = KMeans(len(centers))
    model.cluster_centers_, model.n_features_in_ = np.asarray(centers), X.shape[1]
    return -model.score(X)


def _answer(X, centers):
    return lambda: inertia(X, centers)


def densemeans_fit(X, k, **options):
    from densemeans import KMeans

    return lambda: _answer(X, KMeans(k, **options).fit(X).cluster_centers_)


def _seeded(X, make):
    seeds = count()
    return lambda: _answer(X, make(next(seeds)).fit(X).cluster_centers_)


def sklearn_fit(X, k, **options):
    from sklearn.cluster import KMeans

    return _seeded(X, lambda seed: KMeans(k, random_state=seed, **options))


def intelex_fit(X, k, **options):
    from sklearnex.cluster import KMeans

    return _seeded(X, lambda seed: KMeans(k, random_state=seed, **options))


def bkmeans_fit(X, k):
    from bkmeans import BKMeans

    return _seeded(X, lambda seed: BKMeans(n_clusters=k, random_state=seed))


def faiss_fit(X, k, init=None, **options):
    """On all rows. faiss has no float64, so it is handed float32, converted off the clock."""
    import faiss

    singles = X.astype(np.float32, copy=False)
    start = None if init is None else init.astype(np.float32)

    def run():
        limits = {"max_points_per_centroid": len(X), "min_points_per_centroid": 1}
        model = faiss.Kmeans(X.shape[1], k, **limits, **options)
        model.train(singles, init_centroids=start)
        return _answer(X, model.centroids)

    return run


def superkmeans_fit(X, k, **options):
    from superkmeans import SuperKMeans

    singles = X.astype(np.float32, copy=False)
    return lambda: _answer(X, SuperKMeans(k, X.shape[1], **options).train(singles))
