"""What the estimators with k centres share: choosing k, and the fields that they save."""

import warnings
from typing import Any

from sklearn.exceptions import ConvergenceWarning

from densemeans.engine.rows import Rows
from densemeans.errors import InputError
from densemeans.estimators.base import Clusterer
from densemeans.fields import Count, Doubles, Field, Flag, Floats, Group, Integers, Number
from densemeans.parameters import check_enough_rows
from densemeans.selection.n_clusters import Clarity, Selection, choose_k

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
