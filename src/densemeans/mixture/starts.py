"""The parts of a start that a user may give, checked."""

from typing import Any, NamedTuple

import numpy as np

from densemeans.engine.rows import Array, frozen
from densemeans.errors import Argument, InputError
from densemeans.mixture.model import DIAGONAL, KINDS, invert_roots

_SLACK = 1e-6  # For sums and symmetry, which may have passed through float32.


class Start(NamedTuple):
    """Parameters in the rows' units. Covariances are stacked as in a `Mixture`."""

    weights: Array | None = None
    means: Array | None = None
    covariances: Array | None = None

    @property
    def given(self) -> bool:
        return any(part is not None for part in self)


def checked_start(
    weights: Any, means: Any, precisions: Any, covariance_type: str, k: int | None, d: int
) -> Start:
    """The start for ``k`` components of ``d`` columns, from arrays in scikit-learn's shapes."""
    if k is None:
        if Start(weights, means, precisions).given:
            raise InputError(
                "a given start fixes the number of components; give it as ",
                Argument("n_components"),
            )
        return Start()
    shapes = {"full": (k, d, d), "tied": (d, d), "diag": (k, d), "spherical": (k,)}
    weights, means = _array("weights_init", weights, (k,)), _array("means_init", means, (k, d))
    precisions = _array("precisions_init", precisions, shapes[covariance_type])
    if weights is not None and (weights.min() < 0 or abs(weights.sum() - 1) > _SLACK):
        raise InputError(Argument("weights_init"), " must be shares of 0 or more that sum to 1")
    if precisions is None:
        return Start(weights, means)
    if KINDS[covariance_type] == DIAGONAL:
        if precisions.min() <= 0:
            raise InputError(Argument("precisions_init"), " must be positive")
        return Start(weights, means, np.ones((k, d)) / precisions.reshape(k, -1))
    return Start(weights, means, _inverses(precisions.reshape(-1, d, d)))


def _array(name: str, value: Any, shape: tuple[int, ...]) -> Array | None:
    if value is None:
        return None
    try:
        array = np.array(value, np.float64, order="C")
    except (TypeError, ValueError):
        raise InputError(Argument(name), " must be an array of numbers") from None
    if array.shape != shape:
        raise InputError(Argument(name), f" must have shape {shape}, not {array.shape}")
    if not np.isfinite(array).all():
        raise InputError(Argument(name), " must hold no NaN or infinity")
    return array


def _inverses(precisions: Array) -> Array:
    factors, roots = np.zeros(precisions.shape), np.sqrt(abs(precisions.diagonal(0, 1, 2)))
    skew = abs(precisions - precisions.swapaxes(1, 2)) > _SLACK * roots[:, None] * roots[:, :, None]
    # Unit diagonals keep the test of definiteness apart from the columns' units.
    roots = np.where(roots > 0, roots, 1.0)[:, None]
    definite = invert_roots(frozen(precisions / roots / roots.swapaxes(1, 2)), factors)
    if skew.any() or not definite.all():
        raise InputError(Argument("precisions_init"), " must be symmetric and positive definite")
    factors /= roots
    return factors.swapaxes(1, 2) @ factors
