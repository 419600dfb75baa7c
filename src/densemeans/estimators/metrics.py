"""The metrics of the density methods. Cosine distance is half the squared chord of unit rows."""

from typing import Any

import numpy as np

from densemeans.engine.rows import Array, ArrayRows, frozen
from densemeans.errors import InputError
from densemeans.fields import Text
from densemeans.geometry.distances import unit_length
from densemeans.geometry.survey import bounding_box

SAVED_METRIC = Text(("euclidean", "l2", "minkowski", "cosine"))


def check_metric(name: str, metric: Any, metric_params: Any, p: Any = None) -> None:
    """Accept scikit-learn's ways to say Euclidean or cosine."""
    plain = metric in ("euclidean", "l2", "cosine") and not metric_params
    options = {"p": 2 if p is None else p, **(metric_params or {})}
    if not plain and (metric, options) != ("minkowski", {"p": 2}):
        power = "" if p is None else f"p={p!r} and "
        raise InputError(
            f"{name} measures Euclidean or cosine distance only, not metric={metric!r} with "
            f"{power}metric_params={metric_params!r}; use sklearn.cluster.{name} for other metrics"
        )


def measured(rows: ArrayRows, metric: str, fitting: bool = False) -> tuple[ArrayRows, Array]:
    """The rows between which the metric is a Euclidean distance, and which of them it can place.

    A row of zeros has no direction, so under the cosine it has no weight, and is noise.
    """
    if metric != "cosine":
        return rows, np.ones(rows.n_rows, bool)
    bounding_box(rows)  # Names a cell that is not finite before it spoils its whole row.
    values = frozen(unit_length(frozen(rows.values, np.float64)))
    placed = np.asarray(values.any(axis=1))
    weights = rows.weights * placed
    if fitting and not weights.any():
        raise InputError("every row is all zeros, so none has a direction for metric='cosine'")
    return ArrayRows(values, weights, rows.n_jobs), placed
