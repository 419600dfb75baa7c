"""Rows together with what every distance computation on them needs to know."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from densemeans.engine.rows import Array, ArrayRows, Rows
from densemeans.geometry.screen import Screen, float_screen, integer_screen, suits_integers
from densemeans.geometry.survey import Box, Spread, bounding_box, spread_about


@dataclass(frozen=True)
class Space:
    """Finite rows and their screen. If ``spherical``, rows and centres have unit length."""

    rows: Rows
    screen: Screen
    spherical: bool = False

    @cached_property
    def spread(self) -> Spread:
        """The rows' squared distances from the screen's origin, in scaled units."""
        return spread_about(self.rows, self.screen.origin, self.screen.scale)


def make_space(
    rows: Rows, landmarks: Array, n_centers: int, spherical: bool = False, box: Box | None = None
) -> Space:
    """A space for ``n_centers`` centres that stay among the rows and the ``landmarks``."""
    box = box or bounding_box(rows)
    if rows.sparse:  # Centring would make them dense.
        return Space(rows, float_screen(np.zeros((1, rows.n_columns)), box.scale), spherical)
    screen = float_screen(landmarks, box.scale)
    origin = screen.origin[: rows.n_columns]
    np.minimum(np.maximum(origin, box.low), box.high, out=origin)
    space = Space(rows, screen, spherical)
    if not suits_integers(rows.n_columns, n_centers):
        return space
    outermost = spread_about(ArrayRows(landmarks), screen.origin, box.scale).farthest
    if spherical:
        radius = (1.001 + float(np.sqrt((origin * origin).sum()))) * box.scale
        screen = integer_screen(screen, max(radius**2, outermost), space.spread.variance)
    else:
        farthest = max(space.spread.farthest, outermost)
        screen = integer_screen(screen, farthest, space.spread.variance)
    finer = replace(space, screen=screen)
    finer.__dict__["spread"] = space.spread  # The origin is the same: spare a second pass.
    return finer
