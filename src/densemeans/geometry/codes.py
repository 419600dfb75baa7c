"""Quantised distances with a known error bound, between a tile of 32 rows and many centres.

Rows are centred, scaled and rounded to 32-bit codes: a code is one float32 or, for many columns,
two int16 values, which the processor multiplies twice as fast. A tile holds the codes transposed,
so that each vector lane follows one row. Rounding moves a point by a bounded amount, so the
triangle inequality bounds the error of each distance.
"""

import math
from typing import NamedTuple

import numpy as np

from densemeans.engine.compiling import inner, kernel
from densemeans.engine.lanes import (
    ROOMY,
    convert,
    every,
    fma,
    load,
    load_part,
    pair_products,
    reinterpret,
    repeat,
    splat,
    splat_column,
    sqrt,
    store,
    transpose,
)
from densemeans.engine.rows import Array

TILE = 32
# Measured: the centres that go at a time, enough to keep the multipliers busy.
GROUP, _FLOAT_GROUP = (8, 4) if ROOMY else (2, 2)
_GROUP_LANES, _FLOAT_LANES = GROUP * TILE, _FLOAT_GROUP * TILE
# Two rounded points within this radius have a squared distance that fits in int32.
_INTEGER_RADIUS = 23_000
# Measured: with fewer columns or centres, int16 saves less than its extra near-ties cost.
_INTEGER_COLUMNS, _INTEGER_CENTERS = 32, 32
# Rows this many times farther out than usual would leave int16 too coarse for the others.
_INTEGER_TAIL = 8
# Measured: up to this many columns, copying cells one by one beats transposing whole squares.
_FEW_COLUMNS = 3


class Quantizer(NamedTuple):
    """How rows become codes. It changes the speed of finding a nearest centre, not the result."""

    origin: Array  # Padded with zeros to a multiple of 32.
    scale: float  # The power of two for exact distances.
    zoom: float  # The factor from the rows' units to the codes'.
    integer: bool


def float_quantizer(points: Array, scale: float) -> Quantizer:
    """A float32 quantiser around the median of some points, which far outliers do not shift."""
    origin = np.zeros(-(-points.shape[1] // TILE) * TILE)
    few = points[:: len(points) // 64 + 1]
    origin[: points.shape[1]] = np.sort(few, axis=0)[len(few) // 2]
    return Quantizer(origin, scale, scale, False)


def suits_integers(n_columns: int, n_centers: int) -> bool:
    """Whether the shape is one for which ``integer_quantizer`` may pay."""
    return n_columns >= _INTEGER_COLUMNS and n_centers >= _INTEGER_CENTERS


def integer_quantizer(quantizer: Quantizer, farthest: float, typical: float) -> Quantizer:
    """The int16 form, if points whose scaled squared offsets reach ``farthest`` allow it."""
    if not 0 < farthest <= _INTEGER_TAIL**2 * typical < math.inf:
        return quantizer
    room = _INTEGER_RADIUS - math.sqrt(len(quantizer.origin))
    # Coarse steps, so that the last bits of `farthest` cannot matter.
    fraction, exponent = math.frexp(room / math.sqrt(farthest))
    zoom = math.ldexp(math.floor(fraction * 4) * quantizer.scale, exponent - 2)
    return quantizer._replace(zoom=zoom, integer=True)


@inner
def code_length(n_columns: int, quantizer: Quantizer) -> int:
    """The codes that a row takes."""
    return (n_columns + 1) // 2 if quantizer.integer else n_columns


@kernel
def aligned_lines(n_lines: int, width: int) -> Array:
    """Room for lines of codes, each starting on a cache line. Both sizes are rounded up to 16."""
    n_lines, width = (n_lines + 15) & -16, (width + 15) & -16
    room = np.empty(n_lines * width + 16, np.int32)
    skip = (-np.int64(room.ctypes.data) >> 2) & 15
    return room[skip : skip + n_lines * width].reshape((n_lines, width))


@inner
def encode(rows: Array, i: int, quantizer: Quantizer, codes: Array, line: int) -> None:
    """Write the codes of ``rows[i]`` to a line of ``codes``."""
    n_columns, origin, zoom = rows.shape[1], quantizer.origin, quantizer.zoom
    if rows.itemsize == 2:  # Rows of int16 are codes already.
        for at in range(0, n_columns, 32):
            # These rows come in no order, so what `load_part` fetches ahead would be wasted.
            left = n_columns - at
            part = load(rows, (i, at), 32) if left >= 32 else load_part(rows, (i, at), 32, left, 0)
            store(codes, (line, at >> 1), reinterpret(convert(part, np.int16), np.int32))
    elif quantizer.integer:
        for at in range(0, n_columns, 32):
            wide = convert(load_part(rows, (i, at), 32, n_columns - at, 0), np.float64)
            pairs = convert((wide - load(origin, at, 32)) * zoom, np.int16)
            store(codes, (line, at >> 1), reinterpret(pairs, np.int32))
    else:
        for at in range(0, n_columns, 16):
            values = convert(load_part(rows, (i, at), 16, n_columns - at, 0), np.float64)
            singles = convert((values - load(origin, at, 16)) * zoom, np.float32)
            store(codes, (line, at), reinterpret(singles, np.int32))


@kernel
def encode_centers(centers: Array, quantizer: Quantizer) -> Array:
    """A line of codes for each centre, followed, for int16, by its squared length."""
    n_codes = code_length(centers.shape[1], quantizer)
    codes = aligned_lines(len(centers), n_codes + 1)
    for c in range(len(centers)):
        encode(centers, c, quantizer, codes, c)
        if quantizer.integer:
            length = 0
            for at in range(n_codes):
                length += np.int64(np.int16(codes[c, at])) ** 2 + (codes[c, at] >> 16) ** 2
            codes[c, n_codes] = length
    return codes


@inner
def fill_tile(
    rows: Array, picks: Array, first: int, quantizer: Quantizer, lines: Array, tile: Array
) -> None:
    """Transpose the rows from ``picks[first]`` on into a tile; the last one fills any spare lanes.

    The picks are in rising order.
    """
    stop = len(picks)
    if rows.shape[1] <= _FEW_COLUMNS:
        if first + TILE <= stop and picks[first + TILE - 1] - picks[first] == TILE - 1:
            _deinterleave(rows, picks[first], quantizer, tile)
            return
        for j in range(rows.shape[1]):
            origin = quantizer.origin[j]
            for lane in range(TILE):
                value = rows[np.uint32(picks[np.uint64(min(first + lane, stop - 1))]), j]
                tile[j, lane] = np.float32((value - origin) * quantizer.zoom).view(np.int32)
        return
    for lane in range(TILE):
        encode(rows, picks[np.uint64(min(first + lane, stop - 1))], quantizer, lines, lane)
    for at in range(0, code_length(rows.shape[1], quantizer), 16):
        for lane in range(0, TILE, 16):
            transpose(lines, (lane, at), tile, (at, lane), 16)


@inner
def _deinterleave(rows: Array, i: int, quantizer: Quantizer, tile: Array) -> None:
    """Fill a tile with the consecutive rows from ``i`` on, which have up to three columns."""
    if rows.shape[1] == 1:
        _put_column(tile, np.int64(0), load(rows, (i, 0), TILE), quantizer)
    elif rows.shape[1] == 2:
        pairs = load(rows, (i, 0), 64)
        _put_column(tile, np.int64(0), every(pairs, 0, 2), quantizer)
        _put_column(tile, np.int64(1), every(pairs, 1, 2), quantizer)
    else:
        triples = load(rows, (i, 0), 96)
        _put_column(tile, np.int64(0), every(triples, 0, 3), quantizer)
        _put_column(tile, np.int64(1), every(triples, 1, 3), quantizer)
        _put_column(tile, np.int64(2), every(triples, 2, 3), quantizer)


@inner
def _put_column(tile: Array, j: int, values: Array, quantizer: Quantizer) -> None:
    offsets = convert(values, np.float64) - quantizer.origin[j]
    _put(tile, j, convert(offsets * quantizer.zoom, np.float32))


@inner
def tile_distances(
    tile: Array, n_codes: int, centers: Array, n_centers: int, quantizer: Quantizer, out: Array
) -> Array:
    """Write each centre's squared distances to a line of ``out``, as the bits of float32.

    Returns each lane's error bound: distances are right to ``bound + relative_error * distance``.
    Both ``centers`` and ``out`` need lines up to a multiple of ``GROUP``.
    """
    if quantizer.integer:
        lengths = splat(np.int32(0), TILE)
        for at in range(n_codes):
            pairs = load(tile, (at, 0), TILE)
            lengths = lengths + pair_products(pairs, pairs)
        for c in range(0, n_centers, GROUP):
            products = splat(np.int32(0), _GROUP_LANES)
            for at in range(np.uint64(n_codes)):
                pairs = repeat(load(tile, (at, 0), TILE), GROUP)
                theirs = splat_column(centers, (c, at), GROUP, TILE)
                products = products + pair_products(pairs, theirs)
            # In integers, |x|² + |c|² - 2x·c is exact: nothing cancels.
            both = repeat(lengths, GROUP) + splat_column(centers, (c, n_codes), GROUP, TILE)
            _put(out, c, convert(both - products - products, np.float32))
        # Row and centre each move by up to half a unit in every column.
        return splat(np.float32(1.001 * math.sqrt(2 * n_codes)), TILE)
    # With a constant count, the loop over columns disappears: it would cost more than its body.
    if n_codes == 2:
        return _float_distances(tile, np.int64(2), centers, n_centers, out)
    if n_codes == 3:
        return _float_distances(tile, np.int64(3), centers, n_centers, out)
    return _float_distances(tile, n_codes, centers, n_centers, out)


@inner
def _float_distances(
    tile: Array, n_codes: int, centers: Array, n_centers: int, out: Array
) -> Array:
    squares = splat(np.float32(0), TILE)
    for at in range(n_codes):
        squares = fma(line_of(tile, at), line_of(tile, at), squares)
    for c in range(0, n_centers, _FLOAT_GROUP):
        sums = splat(np.float32(0), _FLOAT_LANES)
        for at in range(np.uint64(n_codes)):
            codes = splat_column(centers, (c, at), _FLOAT_GROUP, TILE)
            steps = repeat(line_of(tile, at), _FLOAT_GROUP) - reinterpret(codes, np.float32)
            sums = fma(steps, steps, sums)
        _put(out, c, sums)
    # Rounding is relative to the row's length; the constant covers squares that underflow.
    return fma(sqrt(squares), 2.0**-22, 1e-18 * math.sqrt(n_codes))


@inner
def relative_error(n_codes: int, quantizer: Quantizer) -> float:
    """The part of a quantised distance's error that grows with it: float32's sums and roots."""
    return (16 if quantizer.integer else 16 + n_codes) * 2.0**-24


@inner
def line_of(codes: Array, line: int) -> Array:
    """A line of a tile, or of its distances, as float32 lanes."""
    return reinterpret(load(codes, (line, 0), TILE), np.float32)


@inner
def _put(codes: Array, line: int, values: Array) -> None:
    store(codes, (line, 0), reinterpret(values, np.int32))
