"""The nearest centre of each row: screened quickly, with near-ties settled exactly."""

import math

import numpy as np

from densemeans.engine.compiling import inner, kernel
from densemeans.engine.lanes import bits, lowest_bit, maximum, minimum, splat, sqrt, store, where
from densemeans.engine.rows import Array, Block, Rows, State, frozen, require_finite, unit_weights
from densemeans.engine.sparse import SparseValues
from densemeans.geometry.codes import (
    TILE,
    Quantizer,
    float_quantizer,
    integer_quantizer,
    line_of,
    relative_error,
    suits_integers,
)
from densemeans.geometry.distances import center_distance, scale_for, squared_distance
from densemeans.geometry.quantized_filter import center_codes, screen_tile, tile_room
from densemeans.geometry.survey import moments

_FEW_ROWS = 4


@kernel
def find_nearest(
    rows: Array,
    picks: Array,
    centers: Array,
    codes: Array,
    quantizer: Quantizer,
    found: Array,
    margins: Array,
) -> None:
    """Find the nearest centre of each picked row, ties going to the lowest index.

    Each margin is a lower bound, in the codes' units, on how much farther the next centre is.
    The outputs need a tile's length to spare. A row with no finite distance gets -1.
    """
    n_centers, room = len(centers), tile_room(rows, len(centers), quantizer)
    distances, exact, memo = room[2], np.empty(TILE), np.zeros(n_centers)
    error = relative_error(len(room[1]), quantizer)
    for first in range(0, len(picks), TILE):
        error_bound = screen_tile(rows, picks, first, codes, quantizer, room)
        label, best, second = two_least(distances, n_centers)
        reach = sqrt(best) * (1 + error) + error_bound + error_bound
        margin = sqrt(second) * (1 - error) - reach
        store(found, first, label)
        store(margins, first, margin)
        unsure = ~bits(margin > 0) & ((1 << min(len(picks) - first, TILE)) - 1)
        if unsure:
            for lane in range(TILE):
                exact[lane] = np.inf
            limit = reach * reach * (1 + 4 * error)
            for c in range(n_centers):
                rivals = unsure & ~bits(line_of(distances, c) > limit)
                while rivals:
                    lane = lowest_bit(rivals)
                    rivals &= rivals - 1
                    i = picks[first + lane]
                    distance = center_distance(rows, i, centers, c, quantizer.scale, memo)
                    if distance < exact[lane]:
                        exact[lane], found[first + lane] = distance, c


@inner
def two_least(distances: Array, n_centers: int) -> tuple[Array, Array, Array]:
    """For each lane: the line with the least distance, that distance, and the next least."""
    best = second = splat(np.float32(np.inf), TILE)
    label = splat(np.int32(-1), TILE)
    for c in range(n_centers):
        distance = line_of(distances, c)
        label = where(distance < best, c, label)
        second = minimum(maximum(best, distance), second)
        best = minimum(distance, best)
    return label, best, second


def label_rows(rows: Rows, centers: Array) -> Rows:
    """The rows, with their nearest centres as ``labels`` in the state. Cells must be finite."""
    rows = rows.fresh()
    rows.fold(_label_step, centers)
    return rows


def _label_step(block: Block, state: State, centers: Array) -> None:
    state["labels"] = label_block(block, centers)


def label_block(block: Block, centers: Array) -> Array:
    """The nearest centre of each row of a block. Raises if a cell is not finite."""
    return _label(block, centers)[0]


def labels_and_gaps(block: Block, centers: Array) -> tuple[Array, Array]:
    """As `label_block`, with a lower bound on how much farther each row's next centre is."""
    labels, margins, zoom = _label(block, centers)
    return labels, np.divide(margins, zoom, dtype=np.float64)


def _label(block: Block, centers: Array) -> tuple[Array, Array, float]:
    values, n_rows, zoom = block.values, len(block.values), 1.0
    found, margins = np.empty(n_rows + TILE, np.int32), np.empty(n_rows + TILE, np.float32)
    if n_rows <= _FEW_ROWS and not isinstance(values, SparseValues):
        all_found, margins[:] = _label_few(values, frozen(centers), found), 0
    else:
        centers = np.array(centers, np.float64, order="C")
        quantizer = _quantizer_for(block, centers)
        picks, zoom = np.arange(n_rows, dtype=np.int32), quantizer.zoom
        codes = center_codes(values, centers, quantizer)
        find_nearest(values, picks, centers, codes, quantizer, found, margins)
        all_found = found[:n_rows].min() >= 0
    if not all_found:
        require_finite(block)
        np.maximum(found, 0, out=found)  # So far away that all the centres tie.
    return found[:n_rows], margins[:n_rows], zoom


def scale_among(centers: Array) -> float:
    """A scale for the distances of any rows to these centres."""
    return scale_for(float(np.ptp(centers, axis=0).max() or np.abs(centers).max() or 1.0))


def _quantizer_for(block: Block, centers: Array) -> Quantizer:
    if isinstance(block.values, SparseValues):
        return float_quantizer(centers[:1] * 0, scale_for(np.abs(centers).max() or 1.0))
    quantizer = float_quantizer(centers, scale := scale_among(centers))
    if not suits_integers(centers.shape[1], len(centers) // 2):  # It costs one more pass here.
        return quantizer
    offsets = np.zeros(len(quantizer.origin))
    (inmost, weight, squares), (outmost, _, _) = (
        moments(frozen(points), unit_weights(len(points)), quantizer.origin, scale, offsets)
        for points in (block.values, centers)
    )
    return integer_quantizer(quantizer, max(inmost, outmost), squares / weight)


@kernel
def _label_few(rows: Array, centers: Array, found: Array) -> bool:
    """Label rows by exact distances alone, which spares encoding the centres."""
    all_found = True
    for i in range(len(rows)):
        extent = 0.0
        for j in range(rows.shape[1]):
            extent = max(extent, abs(np.float64(rows[i, j]) - centers[0, j]))
        scale = math.ldexp(1.0, min(-math.frexp(extent)[1] + 300, 1000))
        least, found[i] = np.inf, -1
        for c in range(len(centers)):
            distance = squared_distance(rows, i, centers, c, scale)
            if distance < least:
                least, found[i] = distance, c
        all_found &= found[i] >= 0
    return all_found
