"""Tiles: up to 32 points stored column after column, so that each vector lane follows one point.

The tile of ``size`` points from position ``start`` on begins at ``values[start * n_columns]``, and
its columns lie ``size`` apart. So tiles take no more memory than their points do, and where all
are full, the values form an array of tile, column and lane.
"""

from typing import Any, NamedTuple

import numpy as np

from densemeans.engine.compiling import kernel
from densemeans.engine.rows import Array, frozen
from densemeans.engine.threads import fold_tasks
from densemeans.geometry.codes import TILE

_TASK_VALUES = 2**18  # Well under a millisecond of copying, but more than a thread costs.
_NO_ORIGINS = np.empty((0, 0))


class Tiles(NamedTuple):
    """Points in tiles."""

    values: Array
    members: Array  # The point at each position.
    boxes: Array  # For each tile, a line of its least values and a line of its greatest.


def lay_out(
    points: Array,
    members: Array,
    bounds: Array,
    dtype: Any = np.float64,
    origins: Array = _NO_ORIGINS,
    scale: float = 1.0,
    n_jobs: int | None = 1,
) -> Tiles:
    """Put the points ``members[bounds[t]:bounds[t + 1]]`` in tile t, as ``(x - origin) * scale``.

    ``origins`` has a line for each tile, one for all, or none.
    """
    points, n_tiles, n_columns = frozen(points, np.float64), len(bounds) - 1, points.shape[1]
    values = np.empty(len(members) * n_columns + TILE, dtype)
    values[-TILE:] = 0  # A whole vector can be read from the last column.
    boxes, step = np.empty((n_tiles, 2, n_columns), dtype), _TASK_VALUES // (TILE * n_columns) + 1
    parts = points, members, bounds, origins, scale, values, boxes
    if n_tiles <= step:
        _fill(parts, 0, n_tiles)
    else:
        fold_tasks(lambda at: _fill(parts, at * step, (at + 1) * step), -(-n_tiles // step), n_jobs)
    return Tiles(values, members, boxes)


def full_tiles(
    points: Array, order: Array, dtype: Any = np.float64, origins: Array = _NO_ORIGINS
) -> Tiles:
    """``points[order]`` as an array of tile, column and lane. The last fills any spare lanes."""
    bounds = np.arange(0, len(order) + TILE, TILE)
    members = order.take(np.arange(bounds[-1]), mode="clip")
    values, _, boxes = lay_out(points, members, bounds, dtype, origins)
    return Tiles(values[:-TILE].reshape(-1, points.shape[1], TILE), members, boxes)


@kernel
def _fill(parts: tuple, first: int, stop: int) -> None:
    points, members, bounds, origins, scale, values, boxes = parts
    for t in range(first, min(stop, len(boxes))):
        start, size = bounds[t], bounds[t + 1] - bounds[t]
        for j in range(points.shape[1]):
            low, high, line = np.inf, -np.inf, start * points.shape[1] + j * size
            origin = origins[min(t, len(origins) - 1), j] if len(origins) else 0.0
            for lane in range(size):
                point = np.uint64(members[np.uint64(start + lane)])
                value = values[np.uint64(line + lane)] = (points[point, j] - origin) * scale
                low, high = value if value < low else low, value if value > high else high
            boxes[t, 0, j], boxes[t, 1, j] = low, high
