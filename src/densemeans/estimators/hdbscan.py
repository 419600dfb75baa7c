"""The HDBSCAN estimator."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self, cast

import numpy as np

from densemeans.density import hdbscan
from densemeans.density.cluster_selection import SelectionRule
from densemeans.density.representatives import centroids, medoids
from densemeans.density.spanning_tree import SpanningTree
from densemeans.engine.rows import Array, ArrayRows
from densemeans.errors import Argument, InputError
from densemeans.estimators import inputs
from densemeans.estimators.base import Clusterer
from densemeans.estimators.completeness import split_known
from densemeans.estimators.lazy import lazy_on_dask
from densemeans.estimators.metrics import SAVED_METRIC, check_metric, measured
from densemeans.fields import POSITIVE, Doubles, Field, Group, Integers, Longs, Number, require
from densemeans.parameters import check_choice, check_count, check_jobs, check_number

# Squared distances are multiplied by alpha², and must stay within float64's range.
_LEAST_ALPHA, _MOST_ALPHA = 1e-12, 1e12


@dataclass(eq=False, repr=False)
class HDBSCAN(Clusterer):
    """Clusters of any shape and of differing density, with noise between them.

    A drop-in for :class:`sklearn.cluster.HDBSCAN` for Euclidean or cosine distance, which also
    takes weights and labels new rows. Edges of equal length are cut together, so the answer depends
    on neither the order of the rows nor the number of threads.

    Parameters
    ----------
    min_cluster_size : int, default=5
        The least weight of a cluster. Lighter groups are noise, or part of a larger cluster.
    min_samples : int or None, default=None
        A row's core distance is the radius that holds this weight, its own included. Higher
        values smooth the density. ``None`` is ``min_cluster_size``.
    cluster_selection_epsilon : float, default=0.0
        Clusters that part at less than this distance stay together.
    max_cluster_size : int or None, default=None
        "eom" passes over heavier clusters.
    alpha : float, default=1.0
        Distances, but not core distances, are divided by this.
    cluster_selection_method : {"eom", "leaf"}, default="eom"
        The most stable clusters, by excess of mass, or the smallest.
    allow_single_cluster : bool, default=False
        Whether the answer may be one cluster.
    store_centers : {None, "centroid", "medoid", "both"}, default=None
        Which of ``centroids_`` and ``medoids_`` to compute.
    n_jobs : int or None, default=None
        Threads to use. ``None`` is every core, or ``OMP_NUM_THREADS`` if that is set.
    metric, metric_params
        "cosine", under which distances are one minus the cosine and a row of zeros is noise; or
        Euclidean distance, as "euclidean", "l2", or "minkowski" with p=2.
    algorithm, leaf_size, copy
        Accepted so that code written for scikit-learn runs. They change nothing.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Clusters are numbered by falling size, and noise is -1.
    probabilities_ : ndarray of shape (n_samples,)
        How long each row stays in its cluster as the density rises, from 0 to 1. Noise has 0.
    n_clusters_ : int
        Noise is not counted.
    cluster_sizes_ : ndarray of shape (n_clusters_,)
        The rows, or their total weight, in each cluster.
    centroids_, medoids_ : ndarray of shape (n_clusters_, n_features)
        With ``store_centers``: each cluster's mean and its most central row, weighted by
        ``probabilities_``. Under the cosine, they are those of the rows at unit length.

    Examples
    --------
    >>> from densemeans import HDBSCAN
    >>> model = HDBSCAN(2).fit([[0], [1], [10], [11], [12], [30]])
    >>> model.labels_.tolist(), model.n_clusters_
    ([1, 1, 0, 0, 0, -1], 2)
    >>> model.predict([[13], [-20]]).tolist()
    [0, -1]
    """

    _saved: ClassVar[dict[str, Field]] = Clusterer._saved | {
        "labels_": Integers("rows", least=-1, below="clusters"),
        "probabilities_": Doubles("rows", least=0, most=1),
        "centroids_": Doubles("clusters", "features", optional=True),
        "medoids_": Doubles("clusters", "features", optional=True),
        "hierarchy": Group(
            hdbscan.Hierarchy,
            at="_hierarchy",
            values=Doubles("points", "features"),
            weights=Doubles("points", least=POSITIVE),
            tree=Group(
                SpanningTree,
                ends=Longs("edges", 2, least=0, below="points"),
                levels=Doubles("edges", finite=False),
                cores=Doubles("points", finite=False),
            ),
            alpha=Number(_LEAST_ALPHA),
            row_points=Longs("rows", least=0, below="points"),
            row_levels=Doubles("rows", finite=False),
        ),
        "point_labels": Longs("points", least=-1, below="clusters", at="_point_labels"),
        "reaches": Doubles("clusters", finite=False, at="_reaches"),
        "metric": SAVED_METRIC,
    }

    min_cluster_size: int = 5
    _: KW_ONLY
    min_samples: int | None = None
    cluster_selection_epsilon: float = 0.0
    max_cluster_size: int | None = None
    metric: str = "euclidean"
    metric_params: dict[str, Any] | None = None
    alpha: float = 1.0
    algorithm: str = "auto"
    leaf_size: int = 40
    n_jobs: int | None = None
    cluster_selection_method: str = "eom"
    allow_single_cluster: bool = False
    store_centers: str | None = None
    copy: bool = False

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of ``X``. A whole-number weight acts as that many copies of its row."""
        self._check_parameters()
        inputs.require_runner(self._method, X)  # Finding what is known would compute a collection.
        X, completeness = split_known(X, sample_weight)
        rows = self._rows(X, completeness.weights, reset=True)
        min_samples = int(self.min_samples or self.min_cluster_size)
        with inputs.naming_columns(X):
            rows, placed = measured(rows, self.metric, fitting=True)
            hierarchy = hdbscan.build_hierarchy(
                rows, min_samples, float(self.alpha), self.metric == "cosine"
            )
            found = hdbscan.flat_clusters(hierarchy, int(self.min_cluster_size), self._rule())
        if completeness.known is not None:  # A row without values is near no point.
            placed &= completeness.known > 0
        points, levels = hierarchy.row_points, np.where(placed, hierarchy.row_levels, np.inf)
        labels = hdbscan.labels_within(found.labels[points], levels, found.reaches)
        strengths = hdbscan.strength_at(levels, labels, found.deaths)
        order, sizes = completeness.recount(labels, found.sizes)
        numbers = np.append(order.argsort(), -1)

        self._hierarchy = replace(hierarchy, row_levels=levels)
        self._point_labels, self._reaches = numbers[found.labels], found.reaches[order]
        self._store_centers(found.strengths)
        self.probabilities_ = np.minimum(found.strengths[points], strengths)
        self.labels_, self.cluster_sizes_, self.n_clusters_ = numbers[labels], sizes, len(order)
        return self

    @lazy_on_dask
    def predict(self, X: Any) -> Array:
        """The label of each row's nearest fitted row, or -1 if that is too far away.

        Too far is beyond the distance at which that row's cluster merges with another.
        """
        inputs.require_fitted(self)
        X, completeness = split_known(X)
        rows, fitted = self._rows(X), self._hierarchy
        with inputs.naming_columns(X):
            rows, placed = measured(rows, self.metric)
            at, levels = hdbscan.nearest_points(
                fitted.values, rows.values, fitted.alpha, self.metric == "cosine", self.n_jobs
            )
        labels = hdbscan.labels_within(self._point_labels[at], levels, self._reaches)
        return completeness.labels(np.where(placed, labels, -1))

    def dbscan_clustering(self, cut_distance: float, min_cluster_size: int = 5) -> Array:
        """The fitted rows' labels under DBSCAN at a radius just below ``cut_distance``.

        Border rows are noise, as are clusters that weigh less than ``min_cluster_size``.
        """
        inputs.require_fitted(self)
        check_number("cut_distance", cut_distance)
        check_count("min_cluster_size", min_cluster_size)
        return hdbscan.cut_labels(self._hierarchy, cut_distance, min_cluster_size)

    def _rows(self, X: Any, sample_weight: Any = None, reset: bool = False) -> ArrayRows:
        inputs.require_runner(self._method, X)
        return cast(ArrayRows, inputs.as_rows(self, X, sample_weight, reset=reset))

    def _rule(self) -> SelectionRule:
        return SelectionRule(
            leaves=self.cluster_selection_method == "leaf",
            epsilon=float(self.cluster_selection_epsilon),
            max_size=self.max_cluster_size or np.inf,
            allow_root=self.allow_single_cluster,
        )

    def _store_centers(self, strengths: Array) -> None:
        members = self._hierarchy.values, self._hierarchy.weights * strengths, self._point_labels
        for name in "centroids_", "medoids_":
            self.__dict__.pop(name, None)
        if self.store_centers in ("centroid", "both"):
            self.centroids_ = centroids(*members)
        if self.store_centers in ("medoid", "both"):
            self.medoids_ = medoids(*members, self.n_jobs)

    def _check_saved(self) -> None:
        fitted = self._hierarchy
        require(len(fitted.tree.levels) == len(fitted.weights) - 1, "hierarchy.tree")
        for levels in fitted.tree.levels, fitted.tree.cores, fitted.row_levels:
            require((levels >= 0).all(), "hierarchy", "has values out of range")
        require((self._reaches >= 0).all(), "reaches", "has values out of range")

    def _check_parameters(self) -> None:
        check_count("min_cluster_size", self.min_cluster_size, 2)
        check_count("min_samples", self.min_samples, also=[None])
        check_number("cluster_selection_epsilon", self.cluster_selection_epsilon)
        check_count("max_cluster_size", self.max_cluster_size, also=[None])
        check_number("alpha", self.alpha, _LEAST_ALPHA)
        if self.alpha > _MOST_ALPHA:
            raise InputError(
                Argument("alpha"), f" must be at most {_MOST_ALPHA:g}, not {self.alpha!r}"
            )
        check_choice("cluster_selection_method", self.cluster_selection_method, ("eom", "leaf"))
        if not isinstance(single := self.allow_single_cluster, bool | np.bool_):
            raise InputError(
                Argument("allow_single_cluster"), f" must be True or False, not {single!r}"
            )
        if self.store_centers is not None:
            check_choice("store_centers", self.store_centers, ("centroid", "medoid", "both"))
        check_choice("algorithm", self.algorithm, ("auto", "ball_tree", "kd_tree", "brute"))
        check_count("leaf_size", self.leaf_size)
        check_jobs(self.n_jobs)
        check_metric("HDBSCAN", self.metric, self.metric_params)
