"""What the estimators with k centres share: choosing k, finding the nearest, and saved fields."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from densemeans.engine.per_row import map_rows
from densemeans.engine.rows import Array, ArrayRows, Block, Rows, frozen, require_finite
from densemeans.engine.sparse import SparseValues
from densemeans.errors import InputError
from densemeans.estimators import inputs
from densemeans.estimators.base import Clusterer
from densemeans.estimators.completeness import split_known
from densemeans.fields import Count, Doubles, Field, Flag, Floats, Group, Integers, Number
from densemeans.geometry.distance_table import distances_to
from densemeans.geometry.nearest import scale_among
from densemeans.neighbors.exact import nearest_neighbors
from densemeans.parameters import check_count, check_enough_rows
from densemeans.selection.n_clusters import Clarity, Selection, choose_k

# The distances of sparse rows that are held at once.
_TABLE_CELLS = 2**20

CENTER_FIELDS: dict[str, Field] = Clusterer._saved | {
    "n_clusters_": Count(1, "clusters"),
    "cluster_centers_": Floats("clusters", "features"),
    "initial_centers_": Floats(None, "features", finite=False),
    "n_iter_": Count(),
    "selection_": Group(
        Selection,
        optional=True,
        candidates=Integers("candidates"),
        silhouettes=Doubles("candidates", finite=False),
        calinski_harabasz=Doubles("candidates", finite=False),
        n_clusters=Count(1),
        runner_up=Count(1, optional=True),
        clarity=Group(Clarity, silhouette=Number(finite=False), clear=Flag()),
    ),
}


class NearestCenters:
    """Gives `nearest` to an estimator whose ``_rows`` lie in the space of its centres."""

    cluster_centers_: Array
    _rows: Callable[..., Rows]

    def nearest(self, X: Any, n: int = 1) -> tuple[Array, Array]:
        """The ``n`` nearest centres of each row, nearest first, and their distances.

        Both have the shape (n_samples, n), and ties go to the lowest number. A row in which
        `TablePreparer` found no value gets -1 and NaN.

        Examples
        --------
        >>> from densemeans import KMeans
        >>> model = KMeans(3, init=[[0], [4], [10]]).fit([[0], [4], [10]])
        >>> [found.tolist() for found in model.nearest([[3], [9]], n=2)]
        [[[1, 0], [2, 1]], [[1.0, 3.0], [1.0, 5.0]]]
        """
        check_count("n", n)
        X, completeness = split_known(X)
        with inputs.naming_columns(X):
            rows, centers = self._rows(X), frozen(self.cluster_centers_)
            if n > len(centers):
                raise InputError(f"n is {n}, and there are {len(centers)} centres; ask for fewer")
            both = rows.fill(_nearest_step, (2, int(n)), np.float64, centers)
        if completeness.known is not None:
            both = map_rows(_without_empty, both, completeness.known)
        return map_rows(lambda b: b[:, 0].astype(np.int32), both), map_rows(lambda b: b[:, 1], both)


def _nearest_step(block: Block, out: Array, centers: Array) -> None:
    require_finite(block)
    values, n = block.values, out.shape[2]
    if not isinstance(values, SparseValues):
        out[:, 0], out[:, 1] = nearest_neighbors(*_alike(centers, values), n, 1)
        return
    step = max(_TABLE_CELLS // len(centers), 1)
    for part in (slice(at, at + step) for at in range(0, len(values), step)):
        table = distances_to(ArrayRows(values[part], None, 1), centers, scale_among(centers))
        out[part, 0] = order = np.argsort(table, kind="stable")[:, :n]
        out[part, 1] = np.take_along_axis(table, order, 1)


def _alike(centers: Array, values: Array) -> tuple[Array, Array]:
    dtype = np.result_type(centers, values)
    return frozen(centers, dtype), frozen(values, dtype)


def _without_empty(both: Array, known: Array) -> Array:
    return np.where(known[:, None, None] > 0, both, np.array([[-1], [np.nan]]))


def resolve_n_clusters(estimator: Any, rows: Rows, spherical: bool = False) -> int:
    """The estimator's ``n_clusters`` as a number. Choosing it sets ``selection_``."""
    vars(estimator).pop("selection_", None)
    if estimator.n_clusters != "auto":
        check_enough_rows(estimator.n_clusters, rows.n_rows)
        return int(estimator.n_clusters)
    if not isinstance(estimator.init, str) and not callable(estimator.init):
        raise InputError("an array as init fixes the number of clusters; give it as n_clusters")
    if rows.sparse:
        raise InputError(
            "n_clusters='auto' needs dense rows; give a number, "
            "or reduce the columns with TruncatedSVD"
        )
    estimator.selection_ = choose_k(rows, spherical)
    return estimator.selection_.n_clusters


def wanted_clusters(estimator: Any) -> int:
    """The number that `resolve_n_clusters` gave."""
    chosen = estimator.n_clusters == "auto"
    return estimator.selection_.n_clusters if chosen else int(estimator.n_clusters)


def warn_if_fewer(found: int, wanted: int) -> None:
    """Warn, on behalf of a ``fit``, that there were too few distinct rows."""
    if found < wanted:
        message = f"there are only {found} distinct rows, so {found} clusters, not {wanted}"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
