"""The products of an EM step on a tile: Mahalanobis distances, and weighted moments.

All work on differences from a component's mean, so that no digits cancel however far apart the
components lie. Results have the same bits for either size of patch.
"""

import numpy as np

from densemeans.engine.compiling import inner
from densemeans.engine.lanes import ROOMY, fma, load, splat, store, total
from densemeans.engine.rows import Array
from densemeans.fuzzy.tiles import LANES

PATCH = 4  # Lines of results that are kept in registers together.
WIDTH = 16  # Means, and the lines of a scatter matrix, are padded to a multiple of this.
_STRIP, _RUN = (LANES, WIDTH) if ROOMY else (8, 8)
_HALF = LANES // 2


@inner
def _whitened(tile: Array, at: int, mean: Array, factor: Array, i: int) -> tuple:
    """Coordinates ``i`` to ``i + 3`` of ``factor @ (row - mean)``. The factor is triangular."""
    a = b = c = d = splat(0.0, _STRIP)
    one, two, three, four = np.uint64(i), np.uint64(i + 1), np.uint64(i + 2), np.uint64(i + 3)
    for column in range(min(i + PATCH, len(tile))):
        j = np.uint64(column)
        steps = load(tile, (j, at), _STRIP) - mean[j]
        a, b = fma(steps, factor[one, j], a), fma(steps, factor[two, j], b)
        c, d = fma(steps, factor[three, j], c), fma(steps, factor[four, j], d)
    return a, b, c, d


@inner
def whiten(tile: Array, count: int, mean: Array, factor: Array, out: Array) -> None:
    """Write ``factor @ (row - mean)``. ``out`` has a line for each of the factor's."""
    for at in range(0, count, _STRIP):
        for i in range(0, len(tile), PATCH):
            a, b, c, d = _whitened(tile, at, mean, factor, i)
            store(out, (i, at), a)
            store(out, (i + 1, at), b)
            store(out, (i + 2, at), c)
            store(out, (i + 3, at), d)


@inner
def full_distances(tile: Array, count: int, means: Array, factors: Array, out: Array) -> None:
    """Each component's squared distances, under its own triangular factor."""
    for component in range(len(out)):
        mean, factor = means[component], factors[component]
        for at in range(0, count, _STRIP):
            squares = splat(0.0, _STRIP)
            for i in range(0, len(tile), PATCH):
                a, b, c, d = _whitened(tile, at, mean, factor, i)
                squares = squares + (fma(a, a, b * b) + fma(c, c, d * d))
            store(out, (component, at), squares)


@inner
def diagonal_distances(tile: Array, count: int, means: Array, factors: Array, out: Array) -> None:
    """Each component's squared distances, with a factor for each column."""
    for at in range(0, count, LANES):
        for c in range(len(out)):
            squares = splat(0.0, LANES)
            for j in range(len(tile)):
                steps = (load(tile, (j, at), LANES) - means[c, j]) * factors[c, j]
                squares = fma(steps, steps, squares)
            store(out, (c, at), squares)


@inner
def add_moments(tile: Array, count: int, weighted: Array, means: Array, sums: Array) -> None:
    """Add to ``sums[0]`` the weighted offsets from each mean, and to ``sums[1]`` their squares."""
    for c in range(len(weighted)):
        for j in range(len(tile)):
            offsets = squares = splat(0.0, _HALF)
            for at in range(0, count, _HALF):
                steps = load(tile, (j, at), _HALF) - means[c, j]
                part = steps * load(weighted, (c, at), _HALF)
                offsets, squares = offsets + part, fma(part, steps, squares)
            sums[0, c, j] += total(offsets)
            sums[1, c, j] += total(squares)


@inner
def subtract_expected(tile: Array, count: int, shares: Array, means: Array) -> None:
    """Take from each row the average of the means under its memberships."""
    for at in range(0, count, LANES):
        for j in range(len(tile)):
            rest = load(tile, (j, at), LANES)
            for c in range(len(shares)):
                rest = fma(load(shares, (c, at), LANES), -means[c, j], rest)
            store(tile, (j, at), rest)


@inner
def add_scatter(
    table: Array, count: int, weights: Array, mean: Array, room: tuple, out: Array
) -> None:
    """Add the weighted outer products of ``row - mean`` to the lower triangle of ``out``.

    Rows without weight are passed over, and where components lie apart those are most rows.
    """
    chosen, plain, scaled = room
    n_chosen = 0
    for row in range(count):
        chosen[np.uint64(n_chosen)] = row
        n_chosen += weights[row] > 0
    for at in range(n_chosen):
        source = chosen[at]
        for j in range(0, len(out), _RUN):
            steps = load(table, (source, j), _RUN) - load(mean, j, _RUN)
            store(plain, (at, j), steps)
            store(scaled, (at, j), steps * weights[source])
    for i in range(0, len(out), PATCH):
        one, two, three, four = np.uint64(i), np.uint64(i + 1), np.uint64(i + 2), np.uint64(i + 3)
        for j in range(0, i + PATCH, _RUN):
            a = b = c = d = splat(0.0, _RUN)
            for at in range(n_chosen):
                steps = load(plain, (at, j), _RUN)
                a, b = fma(steps, scaled[at, one], a), fma(steps, scaled[at, two], b)
                c, d = fma(steps, scaled[at, three], c), fma(steps, scaled[at, four], d)
            store(out, (one, j), load(out, (one, j), _RUN) + a)
            store(out, (two, j), load(out, (two, j), _RUN) + b)
            store(out, (three, j), load(out, (three, j), _RUN) + c)
            store(out, (four, j), load(out, (four, j), _RUN) + d)
