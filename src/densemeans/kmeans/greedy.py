"""Picking centres one at a time, each the best of a few candidate rows."""

from typing import Any

import numpy as np

from densemeans.engine.compiling import inner, kernel
from densemeans.engine.lanes import fma, load, minimum, splat, store, total
from densemeans.engine.progress import announce
from densemeans.engine.rows import Array
from densemeans.engine.sparse import SparseValues, by_storage, cell, cell_span
from densemeans.geometry.codes import (
    GROUP,
    TILE,
    Quantizer,
    aligned_lines,
    code_length,
    fill_tile,
    line_of,
    tile_distances,
)
from densemeans.geometry.quantized_filter import Room, center_codes, screen_sparse, tile_room
from densemeans.geometry.samples import Sample
from densemeans.geometry.sketches import sketch

# Column-by-column distances per compiled call: about a tenth of a second, so Ctrl-C is noticed.
_CALL_COST = 4e9
# More candidates than this gave no lower J after the search.
_CANDIDATES = 8
# Sketches this wide are right to about 4% in a squared distance, and bound the memory for tiles.
_SKETCH_COLUMNS = 1024


def spread_centers(
    sample: Sample,
    quantizer: Quantizer,
    n_centers: int,
    rng: np.random.Generator,
    n_candidates: int = _CANDIDATES,
    sketch_columns: int = _SKETCH_COLUMNS,
) -> Array:
    """Pick ``n_centers`` distinct rows of the sample, or all if it has no more.

    Candidates are drawn in proportion to w·d², where d is the distance to the nearest row picked
    so far, and the one that lowers the sum of w·d² most is picked. Dense rows with over twice
    ``sketch_columns`` are judged by sketches of that width.
    """
    if len(sample.values) <= n_centers:
        return sample.values[np.arange(len(sample.values))].astype(np.float64)
    draws, judged = rng.random((n_centers, n_candidates)), sample
    if sample.values.shape[1] > 2 * sketch_columns and not isinstance(sample.values, SparseValues):
        judged, quantizer = sketch(sample, quantizer, sketch_columns)
    return sample.values[_pick_rows(judged, quantizer, draws)].astype(np.float64)


def _pick_rows(sample: Sample, quantizer: Quantizer, draws: Array) -> Array:
    n_centers = len(draws)
    n_rows, width = len(sample.values), sample.rows().width
    shares = np.zeros(-(-n_rows // TILE) * TILE, np.float32)
    shares[:n_rows] = sample.weights / sample.weights.sum()
    nearest = np.ones(len(shares), np.float32)
    everyone = np.arange(n_rows, dtype=np.int32)
    sparse = isinstance(sample.values, SparseValues)
    tiles = everyone if sparse else _tiles(sample.values, everyone, quantizer)
    picks = np.empty(len(draws), np.int64)
    stride = int(_CALL_COST / (n_rows * (width + 8) * draws.shape[1])) + 1
    for first in range(0, len(draws), stride):
        announce("Seeding", first, len(draws))
        stop = min(first + stride, len(draws))
        _pick((sample.values, tiles, shares, quantizer), nearest, draws, picks, first, stop)
    if len(distinct := dict.fromkeys(picks.tolist())) < n_centers:
        # The rows that are left are too near those picked for their codes to tell them apart.
        picks = np.array([*(distinct | dict.fromkeys(range(n_centers)))][:n_centers])
    return picks


@kernel
def _tiles(rows: Array, everyone: Array, quantizer: Quantizer) -> Array:
    n_codes, n_tiles = code_length(rows.shape[1], quantizer), -(-len(rows) // TILE)
    lines, tiles = aligned_lines(TILE, n_codes), aligned_lines(n_tiles * n_codes + 16, TILE)
    for t in range(n_tiles):
        fill_tile(rows, everyone, t * TILE, quantizer, lines, tiles[t * n_codes :])
    return tiles


@inner
def _screen_transposed(
    rows: Any, tiles: Array, first: int, codes: Array, quantizer: Quantizer, room: Room
) -> Any:
    n_codes = code_length(rows.shape[1], quantizer)
    tile = tiles[first // TILE * n_codes :]
    return tile_distances(tile, n_codes, codes, room[3], quantizer, room[2])


# Dense rows are transposed once for all the picks. Sparse rows come with their numbers instead.
_screen_kept = by_storage(_screen_transposed, screen_sparse)


@kernel
def _pick(data: tuple, nearest: Array, draws: Array, picks: Array, first: int, stop: int) -> None:
    rows, tiles, shares, quantizer = data
    n_tiles, n_candidates = len(shares) // TILE, draws.shape[1]
    span, room = (n_candidates + GROUP - 1) & -GROUP, tile_room(rows, n_candidates, quantizer)
    distances = aligned_lines(n_tiles * span + 16, TILE)
    candidates, places = np.empty((n_candidates, rows.shape[1])), np.empty(n_candidates, np.int64)
    running, left = np.empty(n_tiles), np.empty((n_candidates, TILE), np.float32)
    for step in range(first, stop):
        mass = 0.0
        for t in range(n_tiles):
            mass += total(load(shares, t * TILE, TILE) * load(nearest, t * TILE, TILE))
            running[t] = mass
        for c in range(n_candidates):
            places[c] = min(_locate(draws[step, c] * mass, running, shares, nearest), len(rows) - 1)
            for j in range(rows.shape[1]):
                candidates[c, j] = 0
            for at in range(*cell_span(rows, places[c])):
                column, value = cell(rows, places[c], at)
                candidates[c, column] = value
            store(left, (c, 0), splat(np.float32(0), TILE))
        codes = center_codes(rows, candidates, quantizer)
        if step == 0:
            for i in range(len(nearest)):
                nearest[i] = np.inf
        for t in range(n_tiles):
            into = room[0], room[1], distances[t * span :], n_candidates
            _screen_kept(rows, tiles, t * TILE, codes, quantizer, into)
            share, before = load(shares, t * TILE, TILE), load(nearest, t * TILE, TILE)
            for c in range(n_candidates):
                after = minimum(line_of(distances, t * span + c), before)
                store(left, (c, 0), fma(share, after, load(left, (c, 0), TILE)))
        best = 0
        for c in range(1, n_candidates):
            if total(load(left, (c, 0), TILE)) < total(load(left, (best, 0), TILE)):
                best = c
        picks[step] = places[best]
        for t in range(n_tiles):
            after = minimum(line_of(distances, t * span + best), load(nearest, t * TILE, TILE))
            store(nearest, t * TILE, after)


@inner
def _locate(target: float, running: Array, shares: Array, nearest: Array) -> int:
    """The row at which the running sum of w·d², known for whole tiles, passes ``target``."""
    low, high = 0, len(running) - 1
    while low < high:
        middle = (low + high) >> 1
        low, high = (low, middle) if running[middle] > target else (middle + 1, high)
    mass, place = running[low - 1] if low else 0.0, low * TILE
    for i in range(low * TILE, (low + 1) * TILE):
        if mass <= target and shares[i] * nearest[i] > 0:
            mass, place = mass + shares[i] * nearest[i], i
    return place
