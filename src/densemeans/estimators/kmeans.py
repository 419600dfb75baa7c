"""The k-means estimator."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import (
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)

from densemeans.engine.dask_runner import is_dask
from densemeans.engine.progress import progress_bar
from densemeans.engine.rows import Array, Rows, make_block
from densemeans.errors import InputError
from densemeans.estimators import inputs
from densemeans.estimators.base import Clusterer
from densemeans.estimators.centers import (
    CENTER_FIELDS,
    NearestCenters,
    resolve_n_clusters,
    wanted_clusters,
    warn_if_fewer,
)
from densemeans.estimators.completeness import split_known
from densemeans.estimators.kmeans_summary import SUMMARY
from densemeans.estimators.lazy import lazy_on_dask
from densemeans.estimators.methods import METRIC, SEARCH
from densemeans.fields import Field, Number, Text
from densemeans.geometry.distance_table import distances_to
from densemeans.geometry.distances import (
    cluster_errors,
    fit_in_single,
    row_costs,
    single_unit_length,
    unit_length,
)
from densemeans.geometry.nearest import scale_among
from densemeans.kmeans.center_index import label_by_index
from densemeans.kmeans.fit import KMeansResult, relabel
from densemeans.kmeans.online.summary import Summary, first_summary, learn, summary_of, weighty
from densemeans.kmeans.problem import Problem
from densemeans.parameters import (
    check_choice,
    check_count,
    check_jobs,
    check_number,
)
from densemeans.seeding.starts import run_kmeans


@dataclass(eq=False, repr=False)
class KMeans(NearestCenters, ClassNamePrefixFeaturesOutMixin, TransformerMixin, Clusterer):
    """K-means that gives the same answer every time, and a better one than restarts find.

    A drop-in for :class:`sklearn.cluster.KMeans`. The answer depends on the rows' values alone:
    not on their order, the number of threads, or a random seed.

    Parameters
    ----------
    n_clusters : int or "auto", default=8
        With "auto" the number is chosen from the data, and ``selection_`` tells how.
    init : str, array of shape (n_clusters, n_features) or callable, default="density"
        A seeding's name (see :func:`initial_centers`), the starting centres, or a function
        ``init(X, n_clusters, random_state)`` that returns them.
    search : {"auto", "off", "quick", "thorough"}, default="auto"
        "auto" searches for a lower J after the default seeding only, so that any other ``init``
        gives its own result. "thorough" searches 10 to 50 times as long, after any seeding.
        "quick" runs a few iterations on a uniform sample, and then one on all rows.
        From 1,000 clusters, the default seeding is followed by a search among near centres only.
    metric : {"euclidean", "cosine"}, default="euclidean"
        With "cosine", rows and centres are scaled to unit length (spherical k-means), and
        distances and ``inertia_`` are measured between the scaled points.
    n_init : int or "auto", default="auto"
        How many random starts to try. "auto" is 10 for "random", and otherwise 1.
    max_iter : int, default=300
        The most iterations of the final run of Lloyd's loop.
    tol : float, default=1e-4
        Stop when the centres' squared shifts add up to less than this share of the columns' mean
        variance. With 0, run until no label changes.
    random_state : int, RandomState, Generator or None, default=None
        Matters only to "k-means++", "random" and a callable ``init``.
    n_jobs : int or None, default=None
        Threads to use. ``None`` is every core, or ``OMP_NUM_THREADS`` if that is set.
    verbose : bool, default=False
        Show a progress bar on standard error.
    copy_x, algorithm
        Accepted so that code written for scikit-learn runs. They change nothing: the input is
        never modified, and "lloyd" and "elkan" have the same result.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters_, n_features)
        By falling size, unless ``init`` is an array, which keeps its order.
    labels_ : ndarray of shape (n_samples,)
        -1 only for a row in which `TablePreparer` found no value.
    inertia_ : float
        J: the weighted sum of squared distances from rows to their centres.
    n_clusters_ : int
        Less than ``n_clusters`` if there are fewer distinct rows.
    cluster_sizes_ : ndarray of shape (n_clusters_,)
        The rows, or their total weight, in each cluster.
    initial_centers_ : ndarray
        The seeding's centres, in the order in which it chose them.
    n_iter_ : int
        Iterations of the final run of Lloyd's loop. From 1,000 clusters there may be none.
    selection_ : Selection
        With ``n_clusters="auto"``: each k's scores, the runner-up, and ``clarity.clear``.

    Examples
    --------
    >>> from densemeans import KMeans
    >>> model = KMeans(2).fit([[0, 0], [0, 2], [0, 4], [10, 0], [10, 2]])
    >>> model.labels_.tolist(), model.cluster_centers_.tolist(), model.inertia_
    ([0, 0, 0, 1, 1], [[0.0, 2.0], [10.0, 1.0]], 10.0)
    >>> model.predict([[9, 9]]).tolist()
    [1]
    """

    _saved: ClassVar[dict[str, Field]] = CENTER_FIELDS | {
        "metric": Text(METRIC.choices),
        "inertia_": Number(finite=False),
        "summary": SUMMARY,
    }

    n_clusters: int | str = 8
    _: KW_ONLY
    init: Any = "density"
    search: str = "auto"
    metric: str = "euclidean"
    n_init: int | str = "auto"
    max_iter: int = 300
    tol: float = 1e-4
    random_state: Any = None
    n_jobs: int | None = None
    verbose: bool = False
    copy_x: bool = True
    algorithm: str = "lloyd"

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of ``X``. A whole-number weight acts as that many copies of its row."""
        self._check_parameters()
        self.__dict__.pop("_summary", None)
        X, completeness = split_known(X, sample_weight)
        blockwise = not callable(self.init)  # A function is given all rows in memory.
        rows = inputs.as_rows(self, X, completeness.weights, reset=True, blockwise=blockwise)
        with inputs.naming_columns(X), progress_bar(self.verbose):
            found = self._on_sphere(rows) if self.metric == "cosine" else self._cluster(rows)
        by_size = isinstance(self.init, str) or callable(self.init)
        order, self.cluster_sizes_ = completeness.recount(found.labels, found.sizes, by_size)
        self.cluster_centers_, self.initial_centers_ = found.centers[order], found.start
        self.labels_, self.n_clusters_ = completeness.labels(found.labels, order), len(order)
        self.inertia_, self.n_iter_ = found.inertia, found.n_iter
        warn_if_fewer(self.n_clusters_, wanted_clusters(self))
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more batch of dense rows, in bounded memory. Clusters keep their numbers.

        The first call is a `fit`, so it needs ``n_clusters`` rows. Later ones, and those after
        `fit` or `load`, go on from the present centres. ``labels_`` and ``inertia_`` are the
        batch's, and ``cluster_sizes_`` counts all rows so far.

        Examples
        --------
        >>> from densemeans import KMeans
        >>> model = KMeans(2).partial_fit([[0], [1], [2], [3]]).partial_fit([[50], [52]])
        >>> sorted(model.cluster_centers_.ravel().tolist())
        [1.5, 51.0]
        """
        self._check_parameters()
        if issparse(X) or is_dask(X) or isinstance(X, Rows):
            raise InputError("partial_fit needs dense rows in memory; for any others, call fit")
        first, spherical = "cluster_centers_" not in vars(self), self.metric == "cosine"
        if first:
            self.fit(X, sample_weight=sample_weight)
        X, completeness = split_known(X, sample_weight)
        values = inputs.as_matrix(self, X, reset=False)
        weights = inputs.as_weights(completeness.weights, len(values))
        block = make_block(unit_length(values) if spherical else values, weights, 0)
        if first:
            rows = weighty(block, self.labels_)
            self._summary = first_summary(wanted_clusters(self), rows, self.n_clusters_)
            return self
        with inputs.naming_columns(X):
            dtype = self.cluster_centers_.dtype
            summary, centers, labels = learn(self._resumed(), block, spherical, dtype, self.n_jobs)
        self._summary, self.cluster_centers_ = summary, centers
        self.cluster_sizes_, self.n_clusters_ = summary.weights.copy(), len(centers)
        self.labels_, scale = completeness.labels(labels), scale_among(centers)
        errors = row_costs(block, labels, centers.astype(np.float64), scale)[0]
        self.inertia_ = float(errors.sum()) / scale / scale
        return self

    def _resumed(self) -> Summary:
        """The summary of the rows so far. After `fit`, the centres are all that is left of them."""
        summary, sizes = vars(self).get("_summary"), self.cluster_sizes_
        if summary is None:
            wanted = self.n_clusters_ if self.n_clusters == "auto" else int(self.n_clusters)
            spread = math.sqrt(self.inertia_ / sizes.sum()) if self.inertia_ < math.inf else 0.0
            summary = summary_of(max(wanted, len(sizes)), self.cluster_centers_, sizes, spread)
        if self.n_clusters not in ("auto", summary.n_wanted):
            raise InputError(
                f"n_clusters is {self.n_clusters}, but the model began with {summary.n_wanted}; "
                "set it back, or call fit to start again"
            )
        return summary

    def _cluster(self, rows: Rows) -> KMeansResult:
        spherical = self.metric == "cosine"
        problem = Problem(rows, resolve_n_clusters(self, rows, spherical), spherical)
        settings = self.init, self.search, self.n_init, self.random_state, self.max_iter, self.tol
        return run_kmeans(problem, *settings)

    def _on_sphere(self, rows: Rows) -> KMeansResult:
        if rows.dtype == np.float32 or not fit_in_single(rows):
            return self._cluster(rows.mapped(unit_length))
        # Samples go by the rows' bits, so a float64 copy of float32 rows must round as they do.
        found = self._cluster(rows.mapped(single_unit_length))
        return relabel(Problem(rows.mapped(unit_length), len(found.sizes)), found)

    @lazy_on_dask
    def predict(self, X: Any) -> Array:
        """The nearest centre of each row, ties going to the lowest number."""
        X, completeness = split_known(X)
        with inputs.naming_columns(X):
            return completeness.labels(
                label_by_index(self._rows(X), self.cluster_centers_).collect("labels")
            )

    @lazy_on_dask
    def transform(self, X: Any) -> Array:
        """The distance from each row to each centre."""
        with inputs.naming_columns(X):
            return distances_to(
                self._rows(X), self.cluster_centers_, scale_among(self.cluster_centers_)
            )

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Cluster the rows, and return their distances to the centres."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus J of these rows."""
        X, completeness = split_known(X, sample_weight)
        rows, centers = (
            self._rows(X, completeness.weights),
            self.cluster_centers_.astype(np.float64, "C"),
        )
        scale = scale_among(centers)
        with inputs.naming_columns(X):
            return (
                -float(cluster_errors(label_by_index(rows, centers), centers, scale).sum())
                / scale
                / scale
            )

    def _rows(self, X: Any, sample_weight: Any = None) -> Rows:
        inputs.require_fitted(self, "cluster_centers_")
        rows = inputs.as_rows(self, X, sample_weight, reset=False, blockwise=True)
        return rows.mapped(unit_length) if self.metric == "cosine" else rows

    def _check_parameters(self) -> None:
        check_count("n_clusters", self.n_clusters, also=["auto"])
        check_choice("search", self.search, SEARCH.choices)
        check_choice("metric", self.metric, METRIC.choices)
        check_choice("algorithm", self.algorithm, ("lloyd", "elkan"))
        check_count("n_init", self.n_init, also=["auto"])
        check_count("max_iter", self.max_iter)
        check_number("tol", self.tol)
        check_jobs(self.n_jobs)

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
