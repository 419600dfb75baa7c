"""Moving single rows between clusters (Hartigan 1975).

A move counts how both means would shift, so it finds gains where Lloyd's loop sees none.
"""

from typing import Any

import numpy as np

from densemeans.engine.compiling import inner, kernel
from densemeans.engine.lanes import bits, load, lowest_bit, minimum, splat, store, where
from densemeans.engine.rows import Array
from densemeans.engine.sparse import by_storage, cell, cell_span
from densemeans.geometry.codes import TILE, Quantizer, line_of
from densemeans.geometry.distances import center_distance
from densemeans.geometry.quantized_filter import center_codes, screen_tile, tile_room
from densemeans.geometry.samples import Sample
from densemeans.geometry.space import Space
from densemeans.kmeans.lloyd import Solution

# A row is looked at again only if moving it would cost at most this many times what staying does.
_CLOSE = 1.5
_PASSES = 20


def move_rows(sample: Sample, space: Space, solution: Solution, least_gain: float) -> Array:
    """Move rows while a pass lowers J by more than ``least_gain``, and return the means."""
    means, masses, quantizer = solution.centers.copy(), solution.weights.copy(), space.quantizer
    if space.spherical:  # The mean of unit rows lies inside the sphere, by half their mean error.
        means *= 1 - (solution.errors / masses / quantizer.scale**2 / 2)[:, None]
    labels = solution.rows.collect("labels").copy()
    picks = np.arange(len(labels), dtype=np.int32)
    data = sample.values, sample.weights, labels
    for _ in range(_PASSES):
        gain, n_close = _sweep(data, picks, means, masses, quantizer)
        picks = picks[:n_close]
        if gain <= least_gain:
            break
    return means


@kernel
def _sweep(
    data: tuple, picks: Array, means: Array, masses: Array, quantizer: Quantizer
) -> tuple[float, int]:
    """The quantised filter proposes a cluster for each picked row, and exact distances decide."""
    rows, weights, labels = data
    codes = center_codes(rows, means, quantizer)
    room, memo = tile_room(rows, len(means), quantizer), np.zeros(len(means))
    homes, targets = np.empty(TILE, np.int32), np.empty(TILE, np.int32)
    shares, home_shares = np.empty(TILE, np.float32), np.empty(TILE, np.float32)
    unit, gain, n_close = 1 / masses[0], 0.0, 0
    for first in range(0, len(picks), TILE):
        screen_tile(rows, picks, first, codes, quantizer, room)
        for lane in range(TILE):
            i = picks[min(first + lane, len(picks) - 1)]
            homes[lane], shares[lane] = labels[i], weights[i] * unit
            home_shares[lane] = masses[labels[i]] * unit
        home, share = load(homes, 0, TILE), load(shares, 0, TILE)
        target, stay, join = home, splat(np.float32(0), TILE), splat(np.float32(np.inf), TILE)
        for c in range(len(means)):
            distance, other = line_of(room[2], c), masses[c] * unit
            stay = where(home == c, distance, stay)
            cost = where(home == c, np.inf, distance * (other / (share + other)))
            target, join = where(cost < join, c, target), minimum(cost, join)
        stay = stay / (1 - share / load(home_shares, 0, TILE))
        store(targets, 0, target)
        close = bits(join < stay * _CLOSE) & ((1 << min(len(picks) - first, TILE)) - 1)
        tempted = bits(join < stay * 1.001)
        while close:
            lane = lowest_bit(close)
            close &= close - 1
            i, a, b = picks[first + lane], homes[lane], targets[lane]
            picks[n_close], n_close, w = i, n_close + 1, weights[i]
            if not tempted >> lane & 1 or masses[a] - w <= 1e-6 * w:
                continue
            leave = center_distance(rows, i, means, a, quantizer.scale, memo) / (1 - w / masses[a])
            enter = center_distance(rows, i, means, b, quantizer.scale, memo) / (1 + w / masses[b])
            if enter < leave * (1 - 1e-9):
                gain, labels[i] = gain + w * (leave - enter), b
                for cluster, weight in (a, -w), (b, w):
                    masses[cluster], memo[cluster] = masses[cluster] + weight, 0
                    _shift_mean(rows, i, means, cluster, weight / masses[cluster])
    return gain, n_close


@inner
def _shift_dense(rows: Any, i: int, means: Array, c: int, share: float) -> None:
    for j in range(rows.shape[1]):
        means[c, j] += (rows[i, j] - means[c, j]) * share


@inner
def _shift_sparse(rows: Any, i: int, means: Array, c: int, share: float) -> None:
    for j in range(rows.shape[1]):
        means[c, j] -= means[c, j] * share
    for at in range(*cell_span(rows, i)):
        column, value = cell(rows, i, at)
        means[c, column] += value * share


# Move a mean a share of the way toward a row.
_shift_mean = by_storage(_shift_dense, _shift_sparse)
