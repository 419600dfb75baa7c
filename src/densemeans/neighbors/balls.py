"""What lies within a radius of each point, and the radius that holds a given weight."""

import numpy as np

from densemeans.engine.compiling import inner, kernel
from densemeans.engine.lanes import (
    bits,
    fma,
    load,
    lowest_bit,
    minimum,
    splat,
    sqrt,
    store,
    total,
    where,
)
from densemeans.engine.rows import Array
from densemeans.geometry.codes import TILE
from densemeans.neighbors.pairs import ROUNDING, TiledPoints, box_distance, fill_panel, sweep

#: Points whose lines of distances are held at once.
BATCH = 8
FULL_WORD = 2**TILE - 1
# Line b holds the bits of the byte b, as 0.0 and 1.0.
_BYTE_BITS = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(np.float64)


def ball_sums(tiled: TiledPoints, radii: Array, n_jobs: int | None) -> tuple[Array, Array]:
    """For each of the falling radii and each point: the weight within it, and Σ weight·distance."""
    masses, sums = np.zeros((2, len(radii), len(tiled.weights)))
    sweep(_sum_balls, tiled, n_jobs, radii * (1 + ROUNDING), masses, sums)
    return masses[:, : tiled.n_points], sums[:, : tiled.n_points]


@kernel
def _sum_balls(
    tiled: TiledPoints, first: int, stop: int, radii: Array, masses: Array, sums: Array
) -> None:
    panel = np.empty((TILE, TILE))
    for t in range(first, stop):
        for u in range(len(tiled.tiles)):
            if box_distance(tiled, t, tiled, u) > radii[0] * radii[0]:
                continue
            fill_panel(tiled.tiles, t, tiled.points, u * TILE, panel, 0)
            least = splat(np.inf, TILE)
            for i in range(TILE):
                least = minimum(load(panel, (i, 0), TILE), least)
            least = sqrt(least)
            for r in range(len(radii)):
                if not bits(least <= radii[r]):
                    break
                mass, summed = load(masses, (r, t * TILE), TILE), load(sums, (r, t * TILE), TILE)
                for i in range(TILE):
                    distances = load(panel, (i, 0), TILE)
                    if r == 0:
                        distances = sqrt(distances)
                        store(panel, (i, 0), distances)
                    inside = where(
                        distances <= radii[r], splat(tiled.weights[u * TILE + i], TILE), 0
                    )
                    mass, summed = mass + inside, fma(inside, distances, summed)
                store(masses, (r, t * TILE), mass)
                store(sums, (r, t * TILE), summed)


@kernel
def fill_ball_bits(tiled: TiledPoints, batch: Array, radius: float, out: Array) -> None:
    """The ball around each of ``BATCH`` points as a bit set, with a uint32 word for each tile."""
    panel, limit = np.empty((BATCH, TILE)), (radius * (1 + ROUNDING)) ** 2
    for t in range(len(tiled.tiles)):
        fill_panel(tiled.tiles, t, batch, 0, panel, 0)
        for i in range(BATCH):
            out[i, t] = bits(load(panel, (i, 0), TILE) <= limit)


@kernel
def shared_weight(weights: Array, first: Array, second: Array) -> float:
    """The weight of the points that are in both bit sets."""
    sums = splat(0.0, 8)
    for t in range(len(first)):
        word = np.int64(first[t] & second[t])
        if word:
            part = splat(0.0, 8)
            for at in range(0, TILE, 8):
                chosen = load(_BYTE_BITS, (word >> at & 255, 0), 8)
                part = fma(chosen, load(weights, t * TILE + at, 8), part)
            sums = sums + part
    return total(sums)


def radii_holding(tiled: TiledPoints, weight: float, n_jobs: int | None) -> Array:
    """For each point, the least radius within which ``weight`` lies, its own included."""
    squares = np.empty(len(tiled.weights))
    sweep(_select_radii, tiled, n_jobs, min(weight, tiled.weights.sum()) * (1 - ROUNDING), squares)
    return np.sqrt(squares[: tiled.n_points])


@kernel
def _select_radii(tiled: TiledPoints, first: int, stop: int, wanted: float, out: Array) -> None:
    size = len(tiled.weights)
    lines, values, weights = np.empty((BATCH, size)), np.empty(size), np.empty(size)
    guess = np.inf
    for start in range(first * TILE, stop * TILE, BATCH):
        for t in range(len(tiled.tiles)):
            fill_panel(tiled.tiles, t, tiled.points, start, lines, t * TILE)
        for i in range(BATCH):
            # The point before is near, so a little more than its answer leaves few to choose from.
            growth = 1.1
            while True:
                guess *= growth
                count, mass = _gather(lines, i, tiled.weights, guess, values, weights)
                if mass >= wanted or guess == np.inf:
                    break
                guess, growth = guess if guess else np.inf, growth * growth
            guess = out[start + i] = _weighted_select(values, weights, count, wanted)


@inner
def _gather(
    lines: Array, i: int, given: Array, limit: float, values: Array, weights: Array
) -> tuple[int, float]:
    count, mass = 0, 0.0
    for at in range(0, len(given), TILE):
        word = bits(load(lines, (i, at), TILE) <= limit)
        while word:
            place = np.uint64(at + lowest_bit(word))
            word &= word - 1
            values[np.uint64(count)], weights[np.uint64(count)] = lines[i, place], given[place]
            count, mass = count + 1, mass + given[place]
    return count, mass


@inner
def _weighted_select(values: Array, weights: Array, count: int, wanted: float) -> float:
    """The least value at or below which the weights reach ``wanted``. Overwrites both arrays."""
    pivot = 0.0
    while count:
        pivot, below, level = values[(count * 40503) >> 16], 0.0, 0.0
        for at in range(np.uint64(count)):
            below += weights[at] * (values[at] < pivot)
            level += weights[at] * (values[at] == pivot)
        if below < wanted <= below + level:
            break
        side = 1.0 if below < wanted else -1.0
        if side > 0:
            wanted -= below + level
        kept = 0
        for at in range(np.uint64(count)):
            value = values[at]
            values[np.uint64(kept)], weights[np.uint64(kept)] = value, weights[at]
            kept += (value - pivot) * side > 0
        count = kept
    return pivot
