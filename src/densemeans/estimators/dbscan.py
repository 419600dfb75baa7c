"""The DBSCAN estimator."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self, cast

import numpy as np

from densemeans.density.dbscan import DensityIndex, nearest_core_labels
from densemeans.engine.rows import Array, ArrayRows, frozen
from densemeans.estimators import inputs
from densemeans.estimators.base import Clusterer
from densemeans.estimators.completeness import split_known
from densemeans.estimators.lazy import lazy_on_dask
from densemeans.estimators.metrics import SAVED_METRIC, check_metric, measured
from densemeans.fields import Field, Floats, Integers, Number, require
from densemeans.geometry.distances import cosine_distance, unit_length
from densemeans.parameters import check_choice, check_count, check_jobs, check_number
from densemeans.selection.radius import search_radius


@dataclass(eq=False, repr=False)
class DBSCAN(Clusterer):
    """Clusters of any shape, as dense regions with noise between them.

    A drop-in for :class:`sklearn.cluster.DBSCAN` for Euclidean or cosine distance, whose memory
    does not grow with ``eps``. A border row joins its nearest core row, so the answer depends on
    neither the order of the rows nor the number of threads.

    Parameters
    ----------
    eps : float or "auto", default="auto"
        Rows at most this far apart are neighbours. "auto" takes the radius at which the clusters
        agree best with the groups that valleys of density part.
    min_samples : int, default=5
        A row is core if the rows within ``eps``, itself included, have at least this weight.
    n_jobs : int or None, default=None
        Threads to use. ``None`` is every core, or ``OMP_NUM_THREADS`` if that is set.
    metric, metric_params, p
        "cosine", under which ``eps`` is one minus the cosine and a row of zeros is noise; or
        Euclidean distance, as "euclidean", "l2", or "minkowski" with p=2.
    algorithm, leaf_size
        Accepted so that code written for scikit-learn runs. They change nothing.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Clusters are numbered by falling size, and noise is -1.
    core_sample_indices_ : ndarray of shape (n_core_samples,)
    components_ : ndarray of shape (n_core_samples, n_features)
        A copy of the core rows.
    eps_ : float
        The radius that was used.
    n_clusters_ : int
        Noise is not counted.
    cluster_sizes_ : ndarray of shape (n_clusters_,)
        The rows, or their total weight, in each cluster.

    Examples
    --------
    >>> from densemeans import DBSCAN
    >>> model = DBSCAN(1.5, min_samples=2).fit([[0], [1], [10], [11], [12], [30]])
    >>> model.labels_.tolist(), model.n_clusters_
    ([1, 1, 0, 0, 0, -1], 2)
    >>> model.predict([[13], [20]]).tolist()
    [0, -1]
    """

    _saved: ClassVar[dict[str, Field]] = Clusterer._saved | {
        "labels_": Integers("rows", least=-1, below="clusters"),
        "core_sample_indices_": Integers("core rows", least=0, below="rows"),
        "components_": Floats("core rows", "features"),
        "eps_": Number(0),
        "metric": SAVED_METRIC,
    }

    eps: float | str = "auto"
    _: KW_ONLY
    min_samples: int = 5
    n_jobs: int | None = None
    metric: str = "euclidean"
    metric_params: dict[str, Any] | None = None
    algorithm: str = "auto"
    leaf_size: int = 30
    p: float | None = None

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of ``X``. A whole-number weight acts as that many copies of its row."""
        self._check_parameters()
        inputs.require_runner(self._method, X)  # Finding what is known would compute a collection.
        X, completeness = split_known(X, sample_weight)
        rows = self._rows(X, completeness.weights, reset=True)
        with inputs.naming_columns(X):
            points, placed = measured(rows, self.metric, fitting=True)
            index = DensityIndex(points, self.min_samples)
        if self.eps == "auto":
            found = search_radius(index)
            self.eps_ = cosine_distance(found.eps) if self.metric == "cosine" else found.eps
        else:
            self.eps_ = float(self.eps)
            found = index.clusters(self._radius)
        labels = found.labels
        labels[~placed] = -1
        order, self.cluster_sizes_ = completeness.recount(labels, found.sizes)
        self.labels_, self.core_sample_indices_ = completeness.labels(labels, order), found.cores
        self.components_ = rows.values.take(found.cores, axis=0)
        self.n_clusters_ = len(order)
        return self

    @lazy_on_dask
    def predict(self, X: Any) -> Array:
        """The cluster of each row's nearest core row, or -1 if none is within ``eps_``."""
        inputs.require_fitted(self)
        X, completeness = split_known(X)
        rows, labels = self._rows(X), self.labels_[self.core_sample_indices_]
        cores = self.components_
        if self.metric == "cosine" and len(cores):
            cores = unit_length(frozen(cores, np.float64))
        with inputs.naming_columns(X):
            points, placed = measured(rows, self.metric)
            found = nearest_core_labels(points, cores, labels, self._radius)
        return completeness.labels(np.where(placed, found, -1))

    @property
    def _radius(self) -> float:
        """``eps_`` as a Euclidean distance."""
        return math.sqrt(2 * self.eps_) if self.metric == "cosine" else self.eps_

    def _rows(self, X: Any, sample_weight: Any = None, reset: bool = False) -> ArrayRows:
        inputs.require_runner(self._method, X)
        return cast(ArrayRows, inputs.as_rows(self, X, sample_weight, reset=reset))

    def _check_saved(self) -> None:
        cores = self.core_sample_indices_
        ordered = (np.diff(cores) > 0).all()
        require(ordered and (self.labels_[cores] >= 0).all(), "core_sample_indices_")

    def _check_parameters(self) -> None:
        check_number("eps", self.eps, also=["auto"])
        check_count("min_samples", self.min_samples)
        check_choice("algorithm", self.algorithm, ("auto", "ball_tree", "kd_tree", "brute"))
        check_count("leaf_size", self.leaf_size)
        check_jobs(self.n_jobs)
        check_metric("DBSCAN", self.metric, self.metric_params, self.p)
