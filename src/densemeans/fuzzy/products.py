"""The two products of an iteration: rows by centres, and weighted memberships by rows.

Each keeps a patch of results in registers. At an uneven end, the last centre or column is taken
again. Distances come from differences, which never cancel; beside a product a difference costs
little or no time.
"""

import numpy as np

from densemeans.engine.compiling import inner
from densemeans.engine.lanes import (
    ROOMY,
    convert,
    fma,
    load,
    load_part,
    minimum,
    prefetch,
    splat,
    store,
    total,
)
from densemeans.engine.rows import Array
from densemeans.fuzzy.tiles import LANES, read_rows

_FARTHEST, _HALF = 1e300, LANES // 2
_STRIP = LANES if ROOMY else 8  # Four strips of sums fit in registers. The bits are the same.
# Measured: from this many columns, sums along the rows beat sums across a tile's lanes.
_MANY_COLUMNS = 48


@inner
def _next_three(a: int, k: int) -> tuple:
    return np.uint64(min(a + 1, k - 1)), np.uint64(min(a + 2, k - 1)), np.uint64(min(a + 3, k - 1))


@inner
def square_distances(
    rows: Array, first: int, count: int, place: tuple, tile: Array, out: Array
) -> None:
    """Read rows into ``tile``, and write each centre's squared distances to its line of ``out``.

    ``place`` is what ``Units.place`` gives.
    """
    origin, scale, centers = place
    read_rows(rows, first, count, origin, scale, tile)
    ahead, next_size = 0, count * rows.shape[1]
    for at in range(0, count, _STRIP):
        for a in range(0, len(centers), 4):
            b, c, d = _next_three(a, len(centers))
            to_a = to_b = to_c = to_d = splat(0.0, _STRIP)
            for j in range(centers.shape[1]):
                prefetch(rows, (first + count, ahead))  # The next tile's rows.
                ahead = min(ahead + 8, next_size)
                values = load(tile, (j, at), _STRIP)
                steps = values - centers[np.uint64(a), j]
                to_a, steps = fma(steps, steps, to_a), values - centers[b, j]
                to_b, steps = fma(steps, steps, to_b), values - centers[c, j]
                to_c, steps = fma(steps, steps, to_c), values - centers[d, j]
                to_d = fma(steps, steps, to_d)
            store(out, (a, at), minimum(to_a, _FARTHEST))
            store(out, (b, at), minimum(to_b, _FARTHEST))
            store(out, (c, at), minimum(to_c, _FARTHEST))
            store(out, (d, at), minimum(to_d, _FARTHEST))


@inner
def add_weighted(
    rows: Array, first: int, count: int, place: tuple, tile: Array, weighted: Array, sums: Array
) -> None:
    """Add up, for each centre, the rows' offsets from it times their weighted memberships.

    The lines of ``sums`` have ``LANES`` spare places. The last takes the memberships' total.
    """
    for c in range(len(weighted)):
        lanes = splat(0.0, LANES)
        for at in range(0, count, LANES):
            lanes = lanes + load(weighted, (c, at), LANES)
        weighted[c, -1] = total(lanes)
        sums[c, -1] += weighted[c, -1]
    if rows.shape[1] < _MANY_COLUMNS:
        _add_offsets(tile, count, weighted, place[2], sums)
    else:
        _add_rows(rows, first, count, place, weighted, sums)


@inner
def _add_offsets(tile: Array, count: int, weighted: Array, centers: Array, sums: Array) -> None:
    """Two centres and two columns share each load."""
    k, n_columns = centers.shape
    for a in range(0, k, 2):
        b = min(a + 1, k - 1)
        for i in range(0, n_columns, 2):
            j = min(i + 1, n_columns - 1)
            ai = aj = bi = bj = splat(0.0, _HALF)
            for at in range(0, count, _HALF):
                first, second = load(tile, (i, at), _HALF), load(tile, (j, at), _HALF)
                on_a, on_b = load(weighted, (a, at), _HALF), load(weighted, (b, at), _HALF)
                ai, aj = fma(on_a, first - centers[a, i], ai), fma(on_a, second - centers[a, j], aj)
                bi, bj = fma(on_b, first - centers[b, i], bi), fma(on_b, second - centers[b, j], bj)
            for_a = sums[a, i] + total(ai), sums[a, j] + total(aj)
            for_b = sums[b, i] + total(bi), sums[b, j] + total(bj)
            sums[a, i], sums[a, j] = for_a
            sums[b, i], sums[b, j] = for_b


@inner
def _add_rows(
    rows: Array, first: int, count: int, place: tuple, weighted: Array, sums: Array
) -> None:
    """Sum the rows, and take the centres off afterwards, which errs by a centre's last few bits.

    The last place of each line of ``weighted`` holds its total.
    """
    origin, scale, centers = place
    k, n_columns = centers.shape
    for j in range(0, n_columns, _STRIP):
        room = n_columns - j
        shifts = load_part(origin, j, _STRIP, room, 0)
        for a in range(0, k, 4):
            b, c, d = _next_three(a, k)
            on_a = on_b = on_c = on_d = splat(0.0, _STRIP)
            for i in range(count):
                row = convert(load_part(rows, (first + i, j), _STRIP, room, 0), np.float64)
                row = row - shifts
                on_a = fma(row, weighted[np.uint64(a), i], on_a)
                on_b = fma(row, weighted[b, i], on_b)
                on_c, on_d = fma(row, weighted[c, i], on_c), fma(row, weighted[d, i], on_d)
            for step in range(min(4, k - a)):
                line, center = (a + step, j), load_part(centers, (a + step, j), _STRIP, room, 0)
                offsets = fma(center, -weighted[a + step, -1], on_a * scale)
                store(sums, line, load(sums, line, _STRIP) + offsets)
                on_a, on_b, on_c = on_b, on_c, on_d
