"""How firmly rows belong to their clusters: each one's distance, and its second choice."""

from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from densemeans.engine.rows import Array, frozen
from densemeans.errors import Argument, InputError
from densemeans.estimators.methods import METHODS, Method
from densemeans.estimators.pipelines import ModelView
from densemeans.geometry.distances import unit_length


def require_details(method: Method) -> None:
    """Refuse a method that has nothing to measure a distance from."""
    if not _has_details(method):
        able = ", ".join(name for name, other in METHODS.items() if _has_details(other))
        raise InputError(
            f"{method.name} has no centres to measure from; drop ",
            Argument("details"),
            f", or use one of {able}",
        )


def _has_details(method: Method) -> bool:
    return method.centers or method.prototypes


def details_of(model: ModelView, rows: Any, labels: Array, degrees: Any) -> dict[str, Array]:
    """``distance``, ``second_cluster`` and ``second_distance`` of prepared rows.

    The second choice has the highest of the other ``degrees``, if there are any, and otherwise
    is the nearest. What a row lacks is NaN, or -1.
    """
    clusters, distances = _candidates(model, rows)
    own = clusters == labels[:, None]
    rivals = ~own & (labels >= 0)[:, None]
    if degrees is not None:
        rivals &= degrees == np.where(rivals, degrees, -np.inf).max(axis=1, keepdims=True)
    others = np.where(rivals, distances, np.inf)
    second, has_second = (np.arange(len(labels)), others.argmin(axis=1)), rivals.any(axis=1)
    return {
        "distance": np.where(labels < 0, np.nan, np.where(own, distances, np.inf).min(axis=1)),
        "second_cluster": np.where(has_second, clusters[second], -1).astype(np.int32),
        "second_distance": np.where(has_second, others[second], np.nan),
    }


def _candidates(model: ModelView, rows: Any) -> tuple[Array, Array]:
    """For each row, the clusters of some centres and its distances from those."""
    estimator = model.estimator
    if model.method.nearest_center:
        return estimator.nearest(rows, min(2, estimator.n_clusters_))
    points = frozen(np.asarray(rows), np.float64)
    points = unit_length(points) if model.is_spherical else points
    if model.method.prototypes:
        found = estimator._prototypes
        owners, distances = found.owners, cdist(found.projection(points), found.centers)
    else:
        owners = np.arange(len(estimator.cluster_centers_))
        distances = cdist(points, estimator.cluster_centers_)
    return np.broadcast_to(owners, distances.shape), distances
