"""The quantised filter: screening a tile of dense or sparse rows against all centres."""

from typing import Any

import numpy as np

from densemeans.engine.compiling import inner, kernel
from densemeans.engine.lanes import (
    fma,
    load,
    maximum,
    minimum,
    prefetch,
    reinterpret,
    splat,
    sqrt,
    store,
    transpose,
)
from densemeans.engine.rows import Array
from densemeans.engine.sparse import by_storage, cell, cell_span
from densemeans.geometry.codes import (
    TILE,
    Quantizer,
    aligned_lines,
    code_length,
    encode,
    encode_centers,
    fill_tile,
    line_of,
    tile_distances,
)
from densemeans.geometry.distances import squared_length

# Rows up to this size are fetched a tile ahead. The processor streams longer ones by itself.
_PREFETCHED_BYTES = 1024
# Lines of codes, a tile, a line of distances per centre, and the number of centres.
Room = tuple[Array, Array, Array, int]


@kernel
def _dense_codes(rows: Any, centers: Array, quantizer: Quantizer) -> Array:
    return encode_centers(centers, quantizer)


@kernel
def _sparse_codes(rows: Any, centers: Array, quantizer: Quantizer) -> Array:
    """A line per column with every centre's value, and a last line of squared lengths."""
    n_centers, n_columns = centers.shape
    width = (n_centers + TILE - 1) & -TILE
    codes, lines = aligned_lines(n_columns + 1, width), aligned_lines(16, n_columns)
    for first in range(0, width, 16):
        for c in range(first, min(first + 16, n_centers)):
            encode(centers, c, quantizer, lines, c - first)
        for at in range(0, n_columns, 16):
            transpose(lines, (0, at), codes, (at, first), 16)
    for c in range(n_centers):
        codes[n_columns, c] = np.float32(squared_length(centers, c, quantizer.zoom)).view(np.int32)
    return codes


@kernel
def _dense_room(rows: Any, n_centers: int, quantizer: Quantizer) -> Room:
    n_codes = code_length(rows.shape[1], quantizer)
    lines, tile = aligned_lines(TILE, n_codes), aligned_lines(n_codes, TILE)
    return lines, tile, aligned_lines(n_centers, TILE), n_centers


@kernel
def _sparse_room(rows: Any, n_centers: int, quantizer: Quantizer) -> Room:
    lines = aligned_lines(TILE, n_centers + TILE)
    return lines, aligned_lines(1, TILE), aligned_lines(n_centers, TILE), n_centers


@inner
def _screen_dense(
    rows: Any, picks: Array, first: int, codes: Array, quantizer: Quantizer, room: Room
) -> Any:
    lines, tile, distances, n_centers = room
    fill_tile(rows, picks, first, quantizer, lines, tile)
    if rows.shape[1] * rows.itemsize <= _PREFETCHED_BYTES:
        for ahead in range(first + TILE, min(first + 2 * TILE, len(picks))):
            for j in range(0, rows.shape[1], 64 // rows.itemsize):
                prefetch(rows, (picks[np.uint64(ahead)], j))
    n_codes = code_length(rows.shape[1], quantizer)
    return tile_distances(tile, n_codes, codes, n_centers, quantizer, distances)


@inner
def screen_sparse(
    rows: Any, picks: Array, first: int, codes: Array, quantizer: Quantizer, room: Room
) -> Any:
    """|x|² + |c|² - 2x·c over the stored cells, with the centres in the lanes; then transposed."""
    lines, errors, distances, n_centers = room
    last, longest = rows.shape[1], 0.0
    for c in range(n_centers):
        longest = max(longest, float(np.int32(codes[last, c]).view(np.float32)))
    for lane in range(TILE):
        i = picks[min(first + lane, len(picks) - 1)]
        start, stop = cell_span(rows, i)
        length = 0.0
        for c in range(0, n_centers, TILE):
            products, length = splat(np.float32(0), TILE), 0.0
            for at in range(start, stop):
                column, value = cell(rows, i, at)
                across = reinterpret(load(codes, (column, c), TILE), np.float32)
                products = fma(across, value * quantizer.zoom, products)
                length += (value * quantizer.zoom) ** 2
            lengths = reinterpret(load(codes, (last, c), TILE), np.float32) + length
            store(lines, (lane, c), reinterpret(maximum(0, fma(products, -2, lengths)), np.int32))
        bound = (stop - start + 12) * (2.0**-24 * (length + longest) + 1e-37)
        errors[0, lane] = np.float32(bound).view(np.int32)
    for c in range(0, n_centers, 16):
        for lane in range(0, TILE, 16):
            transpose(lines, (lane, c), distances, (c, lane), 16)
    error, least = line_of(errors, 0), line_of(distances, 0)
    for c in range(1, n_centers):
        least = minimum(line_of(distances, c), least)
    return error / sqrt(maximum(least, error))  # An error in the square, as one in the distance.


# The centres, made ready for `screen_tile`.
center_codes = by_storage(_dense_codes, _sparse_codes)
# The room that `screen_tile` works in. Its third part receives the squared distances.
tile_room = by_storage(_dense_room, _sparse_room)
# Screen the rows `picks[first : first + TILE]`, and return each lane's error bound.
screen_tile = by_storage(_screen_dense, screen_sparse)
