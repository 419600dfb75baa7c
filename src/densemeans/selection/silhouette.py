"""The silhouette (Rousseeuw 1987) of a weighted sample, under many labellings."""

import numpy as np

from densemeans.engine.compiling import kernel
from densemeans.engine.rows import Array, ArrayRows
from densemeans.geometry.distance_table import distances_to
from densemeans.geometry.nearest import scale_among
from densemeans.geometry.samples import Sample

# Its standard error is then about 0.005, well under the margins that it is judged by.
SILHOUETTE_ROWS = 1500


class Silhouette:
    """Keeps the distances within a small sample, so that a labelling costs one pass over them."""

    def __init__(self, sample: Sample, n_jobs: int | None = None) -> None:
        self.weights = sample.copies
        values = sample.values.astype(np.float64, copy=False)
        self.distances = distances_to(ArrayRows(values, None, n_jobs), values, scale_among(values))

    def __call__(self, labels: Array) -> float:
        """The weighted mean silhouette. A row alone in its cluster scores 0."""
        labels = np.unique(labels, return_inverse=True)[1]
        sizes = np.bincount(labels, self.weights)
        if len(sizes) < 2:
            return 0.0
        sums = _sums_by_cluster(self.distances, self.weights, labels, len(sizes))
        own = labels, np.arange(len(labels))
        others = sizes[labels] - np.minimum(self.weights, 1)
        inside = sums[own] / np.maximum(others, 1e-9)
        sums[own] = np.inf
        outside = (sums / sizes[:, None]).min(axis=0)
        scores = (outside - inside) / np.maximum(np.maximum(inside, outside), 1e-300)
        return float(np.average(np.where(others > 1e-9, scores, 0), weights=self.weights))


@kernel
def _sums_by_cluster(distances: Array, weights: Array, labels: Array, n_clusters: int) -> Array:
    sums = np.zeros((n_clusters, len(labels)))
    for i in range(len(labels)):
        line, weight = sums[labels[i]], weights[i]
        for j in range(len(labels)):
            line[j] += weight * distances[i, j]
    return sums
