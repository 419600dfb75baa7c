"""Moving single rows between clusters (Hartigan 1975).

A row that leaves a cluster lets its centre retreat, and pulls the centre of the one that it joins.
Counting both, a move can lower J even though the row's own centre is the nearest, so this escapes
solutions at which Lloyd's loop stops. It matters most where clusters are small or columns many.
"""

import numpy as np

from densemeans.engine.compiling import kernel
from densemeans.engine.lanes import bits, load, lowest_bit, minimum, splat, store, where
from densemeans.engine.rows import Array
from densemeans.geometry.distances import squared_distance
from densemeans.geometry.samples import Sample
from densemeans.geometry.screen import (
    TILE,
    Screen,
    aligned_words,
    encode_centers,
    fill_tile,
    line_of,
    tile_distances,
    word_count,
)
from densemeans.kmeans.lloyd import Solution

# A row is looked at again only if moving it would cost at most this many times what staying does.
_CLOSE = 1.5
_PASSES = 20


def move_rows(sample: Sample, screen: Screen, solution: Solution, least_gain: float) -> Array:
    """Move rows while a pass lowers J by more than ``least_gain``, and return the centres."""
    centers, masses = solution.centers.copy(), solution.weights.copy()
    labels = solution.rows.collect("labels").copy()
    picks = np.arange(len(labels), dtype=np.int32)
    for _ in range(_PASSES):
        words = encode_centers(centers, screen)
        gain, n_close = _sweep(
            sample.values, sample.weights, picks, labels, centers, words, masses, screen
        )
        picks = picks[:n_close]
        if gain <= least_gain:
            break
    return centers


@kernel
def _sweep(
    rows: Array,
    weights: Array,
    picks: Array,
    labels: Array,
    centers: Array,
    words: Array,
    masses: Array,
    screen: Screen,
) -> tuple[float, int]:
    """The screen proposes a cluster for each picked row, and exact distances decide."""
    n_centers, n_words = len(centers), word_count(rows.shape[1], screen)
    lines, tile = aligned_words(TILE, n_words), aligned_words(n_words, TILE)
    distances = aligned_words(n_centers, TILE)
    homes, loads = np.empty((2, TILE), np.int32), np.empty((2, TILE), np.float32)
    unit = 1 / masses[0]
    gain, n_close = 0.0, 0
    for first in range(0, len(picks), TILE):
        fill_tile(rows, picks, first, len(picks), screen, lines, tile)
        tile_distances(tile, n_words, words, n_centers, screen, distances)
        for lane in range(TILE):
            i = picks[min(first + lane, len(picks) - 1)]
            homes[0, lane], loads[0, lane] = labels[i], weights[i] * unit
            loads[1, lane] = masses[labels[i]] * unit
        home, weight, mass = (
            load(homes, (0, 0), TILE),
            load(loads, (0, 0), TILE),
            load(loads, (1, 0), TILE),
        )
        target, stay = home, splat(np.float32(0), TILE)
        join = splat(np.float32(np.inf), TILE)
        for c in range(n_centers):
            distance, other = line_of(distances, c), masses[c] * unit
            stay = where(home == c, distance, stay)
            cost = where(home == c, np.inf, distance * (other / (weight + other)))
            target, join = where(cost < join, c, target), minimum(cost, join)
        stay = stay * (mass / (mass - weight))
        store(homes, (1, 0), target)
        close = bits(join < stay * _CLOSE) & ((1 << min(len(picks) - first, TILE)) - 1)
        tempted = bits(join < stay * 1.01)
        while close:
            lane = lowest_bit(close)
            close &= close - 1
            i, a, b = picks[first + lane], homes[0, lane], homes[1, lane]
            picks[n_close], n_close, w = i, n_close + 1, weights[i]
            if not tempted >> lane & 1 or masses[a] - w <= 1e-6 * w:
                continue
            leave = squared_distance(rows, i, centers, a, screen.scale) * (
                masses[a] / (masses[a] - w)
            )
            enter = squared_distance(rows, i, centers, b, screen.scale) * (
                masses[b] / (masses[b] + w)
            )
            if enter < leave * (1 - 1e-9):
                gain += w * (leave - enter)
                labels[i], masses[a], masses[b] = b, masses[a] - w, masses[b] + w
                away, toward = w / masses[a], w / masses[b]
                for j in range(rows.shape[1]):
                    centers[a, j] -= (rows[i, j] - centers[a, j]) * away
                for j in range(rows.shape[1]):
                    centers[b, j] += (rows[i, j] - centers[b, j]) * toward
    return gain, n_close
