"""Rows together with what every distance computation on them needs to know."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from densemeans.engine.rows import Array, ArrayRows, Rows
from densemeans.geometry.codes import Quantizer, float_quantizer, integer_quantizer, suits_integers
from densemeans.geometry.survey import Box, Spread, bounding_box, spread_about


@dataclass(frozen=True)
class Space:
    """Finite rows and their quantiser. If ``spherical``, rows and centres have unit length."""

    rows: Rows
    quantizer: Quantizer
    spherical: bool
    spread: Callable[[], Spread]  # About the quantiser's origin. The first call costs a pass.


def make_space(
    rows: Rows, landmarks: Array, n_centers: int, spherical: bool = False, box: Box | None = None
) -> Space:
    """A space for ``n_centers`` centres that stay among the rows and the ``landmarks``."""
    box = box or bounding_box(rows)
    # Centring would make sparse rows dense.
    around = np.zeros((1, rows.n_columns)) if rows.sparse else landmarks
    quantizer = float_quantizer(around, box.scale)
    origin = quantizer.origin[: rows.n_columns]
    np.minimum(np.maximum(origin, box.low), box.high, out=origin)
    spread = cache(partial(spread_about, rows, quantizer.origin, box.scale))
    if not rows.sparse and suits_integers(rows.n_columns, n_centers):
        farthest, variance = spread()
        if spherical:  # Centres leave the rows' hull for the sphere.
            farthest = ((1.001 + float(np.sqrt((origin * origin).sum()))) * box.scale) ** 2
        outermost = spread_about(ArrayRows(landmarks), quantizer.origin, box.scale).farthest
        quantizer = integer_quantizer(quantizer, max(farthest, outermost), variance)
    return Space(rows, quantizer, spherical, spread)
