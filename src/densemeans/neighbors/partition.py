"""Splitting points into compact parts, by cutting each part in two along one column."""

import operator

import numpy as np

from densemeans.engine.compiling import inner, kernel
from densemeans.engine.rows import Array, frozen
from densemeans.engine.threads import fold_tasks
from densemeans.geometry.codes import TILE

# A cut is chosen from about this many rows, which is cheap and seldom catches an outlier.
_SAMPLED = 16
# Parts this small are cut so as to fill their tiles, if columns are many enough to repay it.
_PACKED_ROWS, _PACKED_COLUMNS = 8 * TILE, 6
# Below this many rows, cutting costs less than handing it to a thread.
_SHARED_ROWS = 2**12


def kd_partition(
    rows: Array, n_jobs: int | None = 1, full: bool = False, n_numbers: int | None = None
) -> tuple[Array, Array]:
    """Cut rows until each part fits a tile. Returns their order, and the cuts for a tree.

    If ``full``, every part but the last fills its tile. Columns from ``n_numbers`` on hold the
    codes of categories. A cut's position is kept at its part's slot: the last position of a left
    part, or the first of a right one, which no two parts share (Karras 2012). Other slots hold 0.
    """
    rows, (n_rows, n_columns) = frozen(rows, np.float64), rows.shape
    order, spare, cuts = np.arange(n_rows), np.empty(n_rows, int), np.zeros(n_rows, int)
    rule = full, n_columns if n_numbers is None else int(n_numbers)
    parts = [(0, n_rows, 0)]
    if n_jobs == 1 or n_rows < _SHARED_ROWS:
        _divide(rows, order, spare, cuts, parts[0], TILE, rule)
        return order, cuts
    # Each wave cuts its parts in parallel, down to a size that gives the next one more parts.
    for size in n_rows - 1, n_rows // 16, TILE:

        def divide(at: int, parts: list = parts, size: int = size) -> list:
            return _divide(rows, order, spare, cuts, parts[at], size, rule)

        parts = fold_tasks(divide, len(parts), n_jobs, operator.iadd, [])
    return order, cuts


@kernel
def _divide(
    rows: Array, order: Array, spare: Array, cuts: Array, part: tuple, size: int, rule: tuple
) -> list:
    """Cut a part (start, stop, slot) into parts of up to ``size`` rows; give those over a tile."""
    pending, finished = [part], []
    while len(pending):
        start, stop, slot = pending.pop()
        if stop - start > size:
            middle = cuts[slot] = _cut(rows, order, spare, start, stop, rule)
            pending.append((middle, stop, middle))
            pending.append((start, middle, middle - 1))
        elif stop - start > TILE:
            finished.append((start, stop, slot))
    return finished


@inner
def _cut(rows: Array, order: Array, spare: Array, start: int, stop: int, rule: tuple) -> int:
    """Part the rows halfway along their most varied column, which often falls between clusters."""
    full, n_numbers = rule
    half = start + (stop - start + TILE) // (2 * TILE) * TILE
    column, most = 0, 0.0
    for stride in (stop - start) // _SAMPLED, 1:
        for j in range(rows.shape[1]):
            spread = _spread(rows, order[start:stop], stride, j, j < n_numbers)
            if spread > most:
                column, most = j, spread
        if most:
            break
    low, high = _extent(rows, order, start, stop, stride, column)
    wide = rows.shape[1] >= _PACKED_COLUMNS
    packed = full or (wide and stop - start <= _PACKED_ROWS)
    while low < high:
        middle = _move_left(rows, order, spare, start, stop, column, _between(low, high))
        # Heavy tails would shed a few rows at each cut, into tiles that are nearly empty.
        packed |= wide and min(middle - start, stop - middle) < TILE
        if not packed or middle == half:
            return middle
        start, stop = (middle, stop) if middle < half else (start, middle)
        low, high = _extent(rows, order, start, stop, 1, column)
    return half


@inner
def _extent(
    rows: Array, order: Array, start: int, stop: int, stride: int, column: int
) -> tuple[float, float]:
    low, high = np.inf, -np.inf
    while start < stop:
        value = rows[np.uint64(order[np.uint64(start)]), np.uint64(column)]
        low, high = value if value < low else low, value if value > high else high
        start += stride
    return low, high


@inner
def _spread(rows: Array, part: Array, stride: int, column: int, numeric: bool) -> float:
    """The summed differences of successive rows. Category codes differ by 1, if above 0."""
    spread, j = 0.0, np.uint64(column)
    before = rows[np.uint64(part[0]), j]
    for at in range(stride, len(part), stride):
        value = rows[np.uint64(part[np.uint64(at)]), j]
        spread += abs(value - before) if numeric else (value != before) * (before > 0)
        before = value
    return spread


@inner
def _between(low: float, high: float) -> float:
    middle = (low + high) / 2
    return middle if middle < high else low


@inner
def _move_left(
    rows: Array, order: Array, spare: Array, start: int, stop: int, column: int, value: float
) -> int:
    """Move rows up to ``value`` to the front, without branches, keeping each side in order."""
    left = right = np.uint64(start)
    for at in range(np.uint64(start), np.uint64(stop)):
        row = order[at]
        order[left] = spare[right] = row
        lower = np.uint64(rows[np.uint64(row), np.uint64(column)] <= value)
        left += lower
        right += np.uint64(1) - lower
    for at in range(right - np.uint64(start)):
        order[left + at] = spare[np.uint64(start) + at]
    return np.int64(left)  # type: ignore[return-value]


def split_cells(points: Array, least: int) -> tuple[Array, Array]:
    """At least ``least`` cells of float64 points, or a cell for each point if they are fewer.

    Cell ``c`` holds the points ``order[bounds[c]:bounds[c + 1]]``; returns ``order, bounds``.
    `kd_partition` cannot serve here: the cells must be of one size, which may be far from a tile's,
    and their cuts show in results, since a cell's mean stands for its points.
    """
    n_points = len(points)
    order, bounds = np.arange(n_points), np.array([0, n_points])
    if n_points <= least:
        return order, np.arange(n_points + 1)
    while (count := len(bounds) - 1) < least:
        order = order[_places(frozen(points), order, bounds).argsort()]
        bounds = np.unique(n_points * np.arange(2 * count + 1) // (2 * count))
    return order, bounds


@kernel
def _places(points: Array, order: Array, bounds: Array) -> Array:
    """Keys that keep the cells apart, and sort each along its column of greatest variance."""
    n_columns = points.shape[1]
    keys, sums, squares = np.empty(len(order)), np.empty(n_columns), np.empty(n_columns)
    for cell in range(len(bounds) - 1):
        first, stop = bounds[cell], bounds[cell + 1]
        for j in range(n_columns):
            sums[j] = squares[j] = 0.0
        for at in range(first, stop):
            for j in range(n_columns):
                step = points[np.uint64(order[at]), j] - points[np.uint64(order[first]), j]
                sums[j] += step
                squares[j] += step * step
        widest, most = 0, 0.0
        for j in range(n_columns):
            scatter = squares[j] - sums[j] ** 2 / (stop - first)
            if scatter > most:
                widest, most = j, scatter
        reach = 4 * np.sqrt(squares[widest]) + 1e-300
        for at in range(first, stop):
            keys[at] = cell + (points[order[at], widest] - points[order[first], widest]) / reach
    return keys
